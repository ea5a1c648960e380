#pragma once

#include "base/pool.h"
#include "chips/rules/rules.h"

// A back end's `rules_run`, on a pool of `threads`.
bool cpu_rules_run_on(Pool *pool, uint32_t threads, RuleSearch *search, const SearchRun *run,
                      gg_chips_error *error);
