// What the code around a stall does with it. This only chooses the hint.
#pragma once

#include "check/knowledge/advice.h"
#include "check/values/events.h"

enum { FURTHEST_FACT = 400 };  // how far to look, so that time grows only with the file

Use use_of_event(const Facts *facts, const Event *event);

// The last name of what a call calls: `item` for `x.item()`, `max` for `std::max(a, b)`.
const char *call_last_name(const Facts *facts, Fact *call);
