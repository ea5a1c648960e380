// CUDA's own syntax, recognized in tokens: launches, kernels and inline PTX.
#pragma once

#include "port/sources/ptx.h"

// kernel<<<grid, block>>>(arguments). All are token indices.
typedef struct {
  int callee;  // the first token of the kernel's expression
  int name;    // its name, or -1
  int open;    // <<< is this token and the next
  int close;   // and >>> likewise
  int end;     // the ) after the arguments, or the last token of >>> if a macro leaves them out
} Launch;

// Whether the <<< of a launch starts at `i`.
bool launch_at(const Tokens *tokens, int i, Launch *launch);
// The grid is argument 0 and the block 1. Gives the range of tokens, or false.
bool launch_argument(const Tokens *tokens, const Launch *launch, int index, int *first, int *last);

typedef struct {
  int name;
  int body;    // its {, or -1 for a declaration
  int bounds;  // its __launch_bounds__, or -1
} Kernel;

// Whether the __global__ of a kernel is at `i`.
bool kernel_at(const Tokens *tokens, int i, Kernel *kernel);
