// What the code around a stall does with it. This only chooses the hint.
#pragma once

#include "check/knowledge/advice.h"
#include "check/values/events.h"

Use use_of_event(const Facts *facts, const Event *event);

// The fact that holds this one. NULL for the root, and where it is too far back to matter.
Fact *fact_parent_near(const Facts *facts, Fact *fact);
// The last name of what a call calls: `item` for `x.item()`, `max` for `std::max(a, b)`.
const char *call_last_name(const Facts *facts, Fact *call);
