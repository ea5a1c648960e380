// What a branch does to the things that its condition reads.
#pragma once

#include "check/outline/builder.h"

// The facts that run on one side of a condition.
typedef struct {
  Fact *start, *end;
} Stretch;

typedef struct {
  Builder *builder;
  const Scope *scope;
  Stretch taken, not_taken;
  bool is_for_build;  // the compiler decides it
} Test;

// A branch that fills what its condition found missing runs once.
bool fills(const Test *test, Fact *condition, Stretch branch);
// Is the name or field assigned where the test holds? With `only_false`, is it cleared there?
bool changes(const Test *test, const Fact *place, bool only_false);
// For `pool.empty()`: does the branch then allocate?
bool allocates_in_place_of(const Test *test, Fact *condition);
