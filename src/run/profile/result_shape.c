// The fields of a Result, and how each adds up over time.
#include "run/profile/result.h"

// clang-format off
const Shape NAME_COUNT_SHAPE = SHAPE(NameCount, NULL,
    FIELD(NameCount, name, KEY),
    FIELD(NameCount, count, SUM));

static const Shape TALLY_SHAPE = SHAPE(StallTally, NULL,
    FIELD(StallTally, entry, KEY),
    FIELD(StallTally, loop, KEY),
    FIELD(StallTally, cause, KEY),
    FIELD(StallTally, count, SUM),
    FIELD(StallTally, bytes, SUM),
    FIELD(StallTally, blocked_ns, SUM),
    FIELD(StallTally, first_step, LEAST),
    FIELD(StallTally, last_step, MOST),
    FIELD(StallTally, steps_hit, SUM),
    FIELD(StallTally, paced, SUM),
    LIST(StallTally, in_regions, SUM, NAME_COUNT_SHAPE));

static const Shape STEP_SHAPE = SHAPE(StepCost, NULL,
    FIELD(StepCost, step, FIRST),
    FIELD(StepCost, us, FIRST),
    FIELD(StepCost, idle_us, FIRST),
    FIELD(StepCost, cause, FIRST),
    FIELD(StepCost, cause_us, FIRST));

static const Shape DEVICE_SHAPE = SHAPE(DeviceTotals, device_totals_join,
    FIELD(DeviceTotals, state.device, KEY),
    FIELD(DeviceTotals, busy_us, SUM),
    FIELD(DeviceTotals, idle_us, SUM),
    FIELD(DeviceTotals, charged_us, BY_JOIN));

static const Shape PROFILE_SHAPE = SHAPE(Profile, profile_join,
    LIST(Profile, devices, SUM, DEVICE_SHAPE),
    FIELD(Profile, probe_us, SUM),
    REALS(Profile, phase_us, SUM),
    REALS(Profile, all, BY_JOIN),
    REALS(Profile, by_length, BY_JOIN),
    REALS(Profile, series, BY_JOIN),
    FIELD(Profile, steps_in_bin, BY_JOIN),
    STRUCTS(Profile, slowest, BY_JOIN, STEP_SHAPE, SLOWEST_STEPS));

static const Shape GPU_TIME_SHAPE = SHAPE(GpuTime, NULL,
    FIELD(GpuTime, name, KEY),
    FIELD(GpuTime, place, FIRST),
    FIELD(GpuTime, us, SUM),
    FIELD(GpuTime, calls, SUM));

const Shape LOOP_SHAPE = SHAPE(LoopTotals, NULL,
    FIELD(LoopTotals, key, KEY),
    FIELD(LoopTotals, anchor, LAST),
    FIELD(LoopTotals, region, FIRST),
    FIELD(LoopTotals, loop, FIRST),
    FIELD(LoopTotals, inner_loop, FIRST),
    FIELD(LoopTotals, rival, FIRST),
    FIELD(LoopTotals, inner_turns, FIRST),
    FIELD(LoopTotals, by_optimizer, FIRST),
    FIELD(LoopTotals, trains, FIRST),
    FIELD(LoopTotals, runs_model, FIRST),
    FIELD(LoopTotals, fills, FIRST),
    FIELD(LoopTotals, wanted, FIRST),
    FIELD(LoopTotals, steps, SUM),
    FIELD(LoopTotals, warm_steps, SUM),
    FIELD(LoopTotals, ns, SUM),
    FIELD(LoopTotals, rival_ns, FIRST),
    FIELD(LoopTotals, first_ns, FIRST),
    FIELD(LoopTotals, last_ns, LAST),
    FIELD(LoopTotals, visits, SUM),
    FIELD(LoopTotals, led, FIRST),
    FIELD(LoopTotals, stretches, SUM),
    FIELD(LoopTotals, led_steps, SUM),
    FIELD(LoopTotals, folded_steps, SUM),
    REALS(LoopTotals, counts, SUM),
    POINTER(LoopTotals, profile, PROFILE_SHAPE),
    LIST(LoopTotals, by_line, SUM, GPU_TIME_SHAPE),
    LIST(LoopTotals, by_kernel, SUM, GPU_TIME_SHAPE),
    POINTER(LoopTotals, peers, PEER_SHAPE),
    FIELD(LoopTotals, saving_us, SUM));

const Shape HOT_LINE_SHAPE = SHAPE(HotLine, NULL,
    FIELD(HotLine, place, KEY),
    FIELD(HotLine, calls, SUM));

const Shape RACE_COVERAGE_SHAPE = SHAPE(RaceCoverage, NULL,
    FIELD(RaceCoverage, launches, SUM),
    FIELD(RaceCoverage, unjudged, SUM),
    FIELD(RaceCoverage, unknown_graphs, SUM),
    FIELD(RaceCoverage, lost_code, SUM));

const Shape VERDICT_SHAPE = SHAPE(StallVerdict, NULL,
    FIELD(StallVerdict, entry, KEY),
    FIELD(StallVerdict, severity, MOST),
    FIELD(StallVerdict, count, SUM),
    FIELD(StallVerdict, bytes, SUM),
    FIELD(StallVerdict, blocked_ns, SUM),
    FIELD(StallVerdict, steps, SUM),
    LIST(StallVerdict, in_regions, SUM, NAME_COUNT_SHAPE));

static const Shape HELD_SHAPE = SHAPE(Held, NULL,
    FIELD(Held, kind, KEY),
    FIELD(Held, device, KEY),
    FIELD(Held, bytes, LAST),
    FIELD(Held, card_bytes, LAST));
// clang-format on

// The most severe part gives the wording; of equal ones, that with most idle time, or the first.
static void entry_join(void *to_entry, const void *from_entry, G_GNUC_UNUSED void *context) {
  Entry *to = to_entry;
  const Entry *from = from_entry;
  const Finding *old = to->finding, *new = from->finding;
  if (!new) return;
  Cost cost = old ? cost_sum(old->cost, new->cost) : new->cost;
  bool better = !old || new->severity > old->severity ||
                (new->severity == old->severity &&
                 (from->weight > to->weight || (json_object_get(new->extra, "guards") &&
                                                !json_object_get(old->extra, "guards"))));
  if (better) {
    g_clear_pointer(&to->finding, finding_free);
    to->finding = finding_copy(new);
    to->phrase = from->phrase;
    to->weight = from->weight;
  }
  to->finding->cost = cost;
}

// clang-format off
const Shape ENTRY_SHAPE = SHAPE(Entry, entry_join,
    FIELD(Entry, key, KEY),
    FIELD(Entry, kind, FIRST),
    FIELD(Entry, finding, BY_JOIN),
    FIELD(Entry, fixable, FIRST),
    FIELD(Entry, phrase, BY_JOIN),
    FIELD(Entry, weight, BY_JOIN));

const Shape RESULT_SHAPE = SHAPE(Result, NULL,
    FIELD(Result, pid, FIRST),
    FIELD(Result, command, FIRST),
    STRUCTS(Result, place, LAST, RANK_PLACE_SHAPE, 1),
    FIELD(Result, state, LAST),
    FIELD(Result, error, LAST),
    FIELD(Result, timed, LAST),
    FIELD(Result, ended, LAST),
    FIELD(Result, start_ns, FIRST),
    FIELD(Result, end_ns, LAST),
    FIELD(Result, stretches, SUM),
    FIELD(Result, calls, SUM),
    FIELD(Result, seen_calls, SUM),
    FIELD(Result, lost_calls, LAST),
    FIELD(Result, serves, LAST),
    FIELD(Result, windowed, LAST),
    LIST(Result, calls_by_name, SUM, NAME_COUNT_SHAPE),
    LIST(Result, region_entries, SUM, NAME_COUNT_SHAPE),
    LIST(Result, unwatched, LAST, NAME_COUNT_SHAPE),
    LIST(Result, limitations, LAST, NAME_COUNT_SHAPE),
    LIST(Result, entries, BY_JOIN, ENTRY_SHAPE),
    LIST(Result, withdrawn, BY_JOIN, NAME_COUNT_SHAPE),
    LIST(Result, tallies, SUM, TALLY_SHAPE),
    LIST(Result, loops, SUM, LOOP_SHAPE),
    LIST(Result, hot_lines, SUM, HOT_LINE_SHAPE),
    REALS(Result, phase_us, SUM),
    FIELD(Result, saving_us, SUM),
    FIELD(Result, stalls_saving_us, SUM),
    STRUCTS(Result, race_coverage, SUM, RACE_COVERAGE_SHAPE, 1),
    STRUCTS(Result, bookmark, BY_JOIN, BOOKMARK_SHAPE, 1),
    FIELD(Result, knows_memory, LAST),
    LIST(Result, held, LAST, HELD_SHAPE),
    FIELD(Result, went_on, LAST),
    FIELD(Result, out_of_memory, LAST),
    FIELD(Result, out_of_memory_text, LAST));
// clang-format on
