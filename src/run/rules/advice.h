// The hint for a finding, by the rows of advice.def.
#pragma once

#include "run/symbols/stacks.h"

const char *advice_for(const Finding *finding, const Stack *stack, const char *otherwise);
// The source text of the place's call, as far as it is on one line; NULL if that can't be read.
char *place_call_text(const Frame *place);
