// The hint for a finding, by the rows of advice.def.
#pragma once

#include "run/symbols/stacks.h"

#define MANY_SMALL_COPIES "many small copies"

typedef struct {
  const char *hint;   // NULL if no row fits
  bool out_of_reach;  // the user can't change the call
} Advice;

// `measured`, unless NULL, is what the run showed about the calls.
Advice advice_for(const char *rule, const Stack *stack, const char *measured);
// The installed Python package that the place calls into, other than a GPU framework; or NULL. The
// caller frees it.
char *package_called(const Stack *stack);
