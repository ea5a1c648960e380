// --max-idle.
#pragma once

#include "run/profile/ledger.h"

// Holds each device of each process to the limit, and says so in the report. Over it, the largest
// cause becomes an error. `ledger` is NULL without a steady state, which fails with a message.
bool idle_limit_apply(double percent, const Ledger *ledger, Analysis *analysis, bool *exceeded,
                      GError **error);
