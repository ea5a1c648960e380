// Hints that fit the library and the use, from data/check/hints.txt.
#pragma once

#include <stdint.h>

// What a stall is for, or what it sends up. data/check/README.md describes them.
#define USES(USE)            \
  USE(TOTAL, "total")        \
  USE(RECORD, "record")      \
  USE(PRINT, "print")        \
  USE(CHECK, "check")        \
  USE(GUARD, "guard")        \
  USE(FILL, "fill")          \
  USE(STOP, "stop")          \
  USE(SKIP, "skip")          \
  USE(BRANCH, "branch")      \
  USE(SIZE, "size")          \
  USE(INDEX, "index")        \
  USE(ITERATE, "iterate")    \
  USE(ARITHMETIC, "operand") \
  USE(REDUCE, "reduce")      \
  USE(NUMPY, "numpy")        \
  USE(RETURN, "return")      \
  USE(CONSTANT, "constant")  \
  USE(FIELD, "field")        \
  USE(FACTORY, "factory")    \
  USE(RANDOM, "random")      \
  USE(TIMING, "timing")

typedef enum {
  USE_NONE,
#define USE(name, word) USE_##name,
  USES(USE)
#undef USE
} Use;

// What handing a value to a function or method of this name says, by data/check/uses.txt.
Use use_of_call(const char *name);

// The advice with the hint of the first row that fits; itself if none does.
uint16_t advice_fitted(uint16_t advice, const char *library, Use use);
