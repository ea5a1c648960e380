// The public search: one of the two methods, and what they share. That is holding rows out,
// stopping when they no longer improve, and the frame of the saved state.
#pragma once

#include "chips/model/encoding.h"
#include "chips/rules/rules.h"

struct gg_chips_search {
  CircuitSearch *circuit;  // one of these two
  RuleSearch *rules;
  uint32_t features;
  uint32_t *offered;   // for each of a circuit's features, which of the data's it is
  Encoding *encoding;  // or NULL
  uint32_t patience;   // 0 is endless
  uint64_t improved;   // the last generation at which a circuit's validation did
  bool framed;         // made by gg_chips_fit_new
};

// Writes the features worth offering a circuit, in order, from these samples of the data: the few
// cuts of each numeric column that part the classes best, and all else. Returns how many, or 0 if
// memory runs out.
uint32_t choose_thresholds(const gg_chips_data *data, const uint32_t *samples, size_t count,
                           uint32_t *features, gg_chips_error *error);

bool can_hold_out(const gg_chips_data *train);
// The same on every back end. GG_CHIPS_METHOD_AUTO on failure.
gg_chips_method choose_method(gg_chips_engine *engine, const gg_chips_fit_options *options,
                              gg_chips_error *error);
