// The hint for a finding, by the rows of advice.def.
#pragma once

#include "run/symbols/stacks.h"

// A hint with these words gets no further advice.
#define OUT_OF_REACH "nothing in your code can remove it"

#define MANY_SMALL_COPIES "many small copies"

// NULL if no row fits. `measured`, unless NULL, is what the run showed about the calls.
const char *advice_for(const char *rule, const Stack *stack, const char *measured);
// The installed Python package that the place calls into, other than a GPU framework; or NULL. The
// caller frees it.
char *package_called(const Stack *stack);
// The source text of the place's call, as far as it is on one line; NULL if that can't be read.
char *place_call_text(const Frame *place);
