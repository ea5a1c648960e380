// Inline PTX, and the C++ that does the same.
#pragma once

#include "port/sources/tokens.h"

typedef struct {
  int open, end;     // its ( and )
  int last_string;   // of its code
  const char *lane;  // "laneid", "lanemask_lt"... if it only reads that register; else NULL
  Text output;       // where that value goes
} Ptx;

// Whether an asm statement that holds PTX, not host code, starts at `i`.
bool ptx_at(const Tokens *tokens, int i, Ptx *ptx);

// Gives the text that an operand's tokens are to have, which the caller frees.
typedef char *(*OperandText)(void *context, int first, int last);

// An expression over gpuguard_ptx.h, or NULL if there is none. `text` may be NULL.
char *ptx_as_cpp(const Tokens *tokens, const Ptx *ptx, OperandText text, void *context);
// For a statement that has none: the opcode that is in the way, and what to use instead.
char *ptx_obstacle(const Tokens *tokens, const Ptx *ptx, const char **advice);
