// What a name stands for: the macros, constants, variables and functions that the user declared.
// They are read from tokens, so that they also reach through macros and into other files.
#pragma once

#include "port/sources/constructs.h"
#include "port/sources/sources.h"

typedef enum {
  SYMBOL_MACRO,
  SYMBOL_VARIABLE,
  SYMBOL_PARAMETER,
  SYMBOL_FUNCTION,
  SYMBOL_TYPE
} SymbolKind;

// What an expression is computed from. Memory is not followed.
typedef enum {
  FROM_THREAD = 1,  // threadIdx, or a lane number
  FROM_BLOCK_SIZE = 2,
  FROM_WARP_SIZE = 4,   // the built-in
  FROM_32 = 8,          // a division by 32, or its remainder
  FROM_WARP_NAME = 16,  // a constant named after warps or lanes
  FROM_REMAINDER = 32,  // % or &: a place within a group, not the group's number
} Origin;

typedef struct {
  const PortFile *file;
  SymbolKind kind;
  int name;         // tokens, as are the next four
  int declaration;  // where its type starts
  int scope_end;
  int first, last;  // its first value, or the expression that it returns; none if first > last
  bool changes;
  bool is_warp_size;  // defined as 32 for one platform and 64 for another
  bool visiting, origin_known;
  unsigned origin;
} Symbol;

typedef struct Symbols Symbols;

Symbols *symbols_new(const PortFile *file);
void symbols_free(Symbols *symbols);

// What the name at token `i` refers to, in this file or one that it includes. May be NULL.
Symbol *symbol_at(const PortFile *file, int i);
// The same for any name, or a member's, as seen from token `use`.
Symbol *symbol_named(const PortFile *file, Text name, int use);
// Whether one of `words` stands before the name in its declaration. False for NULL.
bool symbol_declared_with(const Symbol *symbol, const char *words);

// The integer that the tokens [first, last] always give.
bool constant_value(const PortFile *file, int first, int last, int64_t *value);
bool constant_is(const PortFile *file, int first, int last, int64_t wanted);
// A set of Origin.
unsigned origin_of(const PortFile *file, int first, int last);
// "lane", "warpId", "WARP_SIZE"; not "plane" or "warpImage".
bool names_lanes(Text name);
// "WARP_SIZE", "kWaveWidth", "WAVE"; not "WARPS_PER_BLOCK".
bool names_warp_size(Text name);

// Words that start the types built into C and CUDA.
extern const char BUILT_IN_TYPES[];

// The threads in each block of a launch, or 0 if that is not a constant.
int64_t launch_threads(const PortFile *file, const Launch *launch);
