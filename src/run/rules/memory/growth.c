// What is held is read at the start of each step after warm-up. A cache rises too, but ever more
// slowly or in a few jumps, and a buffer that is emptied now and then comes back down. So it is the
// least that is held in each ninth of the steps that must rise, and keep its pace to the end.
// A leak may also begin late, so the steps since the last quiet spell are held to the same test.
// So are the launches after the latest step. What fails it is left to stairs.c, as a whole and line
// by line.
#include "run/rules/memory/growth.h"

#include "run/rules/memory/courses.h"

enum {
  WINDOWS = 9,
  BINS = WINDOWS * 1024,
  FEWEST_RISES = 8,  // steps that start with more than any before
  // Less is a list of losses, or the like.
  LEAST_BYTES = 1 << 20,
  LEAST_BYTES_PER_STEP = 1 << 10,
  BYTES_AT_ANY_RATE = 256 << 20,
  // A quiet spell, and a late rise, last for this share of the steps, or else for so many.
  SPELL_SHARE = 10,
  LONG_SPELL = 10000,
  FEWEST_LATE_RISES = 32,
};

// Of the mean rise in a quarter of the steps, what each must have, and what the last.
static const double least_pace = 0.25, least_final_pace = 0.6;
// Of the growth, what a further line must have for a finding.
static const double least_share = 0.1;

typedef struct {
  int64_t *lows;  // the least that was held in each bin of steps
  int64_t highest;
  uint64_t rises, last_rise;
  int64_t first_held;
  Store latest;              // at the latest step, but for its `by_site`
  GHashTable *first, *last;  // snapshots; NULL for a store that was not there yet
  Courses *courses;
  Stairs stairs;
} Trend;

struct Growth {
  const Holdings *holdings;
  GrowthClock clock;
  uint64_t steps, steps_in_bin;
  uint64_t first_ns, last_ns;
  GArray *trends;  // of Trend, as the stores
  Growth *late;    // from the last rise that ended a quiet spell, or NULL
  bool is_late;
};

static void trend_clear(void *element) {
  Trend *trend = element;
  g_free(trend->lows);
  courses_free(trend->courses);
  g_clear_pointer(&trend->first, g_hash_table_unref);
  g_clear_pointer(&trend->last, g_hash_table_unref);
}

Growth *growth_new(const Holdings *holdings, GrowthClock clock) {
  Growth growth = {holdings, clock, 0, 1, .trends = g_array_new(FALSE, TRUE, sizeof(Trend))};
  g_array_set_clear_func(growth.trends, trend_clear);
  return g_memdup2(&growth, sizeof growth);
}

void growth_free(Growth *growth) {
  g_clear_pointer(&growth->late, growth_free);
  g_array_unref(growth->trends);
  g_free(growth);
}

static void widen_bins(Growth *growth) {
  growth->steps_in_bin *= 2;
  for (guint i = 0; i < growth->trends->len; i++) {
    int64_t *lows = g_array_index(growth->trends, Trend, i).lows;
    for (size_t bin = 0; bin < BINS / 2; bin++) lows[bin] = MIN(lows[2 * bin], lows[2 * bin + 1]);
  }
}

static bool is_spell(const Growth *growth, uint64_t steps) {
  return steps >= CLAMP(growth->steps / SPELL_SHARE, WINDOWS, LONG_SPELL);
}

static void note_rise(Growth *growth, Trend *trend, uint64_t step) {
  if (!growth->is_late && is_spell(growth, step - trend->last_rise)) {
    g_clear_pointer(&growth->late, growth_free);
    growth->late = growth_new(growth->holdings, growth->clock);
    growth->late->is_late = true;
  }
  trend->rises++;
  trend->last_rise = step;
}

void growth_start_step(Growth *growth, uint64_t time_ns, bool last) {
  uint64_t step = growth->steps++;
  if (step == growth->steps_in_bin * BINS) widen_bins(growth);
  *(step ? &growth->last_ns : &growth->first_ns) = time_ns;
  for (guint i = 0; i < growth->holdings->stores->len; i++) {
    if (i == growth->trends->len)
      g_array_append_vals(growth->trends,
                          &(Trend){.lows = g_new0(int64_t, BINS),
                                   .courses = courses_new(growth->holdings->process)},
                          1);
    const Store *store = growth->holdings->stores->pdata[i];
    Trend *trend = &g_array_index(growth->trends, Trend, i);
    int64_t *low = &trend->lows[step / growth->steps_in_bin];
    *low = step % growth->steps_in_bin ? MIN(*low, store->held) : store->held;
    if (step && store->held > trend->highest) note_rise(growth, trend, step);
    stairs_note(&trend->stairs, store->held, store, (Moment){step, time_ns});
    trend->highest = MAX(trend->highest, store->held);
    courses_note(trend->courses, store, (Moment){step, time_ns});
    trend->latest = *store;
    if (!step) trend->first_held = store->held;
    if (!step) trend->first = store_snapshot(store);
    if (last) g_clear_pointer(&trend->last, g_hash_table_unref);
    if (last) trend->last = store_snapshot(store);
  }
  if (growth->late) growth_start_step(growth->late, time_ns, last);
}

static void find_floors(const Growth *growth, const Trend *trend, int64_t *floors) {
  for (int window = 0; window < WINDOWS; window++) floors[window] = INT64_MAX;
  for (uint64_t step = 0; step < growth->steps; step += growth->steps_in_bin) {
    int64_t *floor = &floors[step * WINDOWS / growth->steps];
    *floor = MIN(*floor, trend->lows[step / growth->steps_in_bin]);
  }
}

static bool is_much(double grown, double steps) {
  return grown >= LEAST_BYTES &&
         (grown >= BYTES_AT_ANY_RATE || grown >= LEAST_BYTES_PER_STEP * steps);
}

static bool is_whole_loop(const Growth *growth) {
  return growth->clock == GROWTH_BY_STEP && !growth->is_late;
}

// A model is loaded with a launch or two for each block, and then run without any.
static bool was_loading(const Growth *growth, const Trend *trend) {
  enum { SPACINGS = 4, FEW_LAUNCHES = 8 };
  uint64_t since = growth->steps - trend->last_rise;
  return since > FEW_LAUNCHES + SPACINGS * trend->last_rise / trend->rises;
}

static bool keeps_rising(const Growth *growth, const Trend *trend) {
  if (trend->rises < (is_whole_loop(growth) ? FEWEST_RISES : FEWEST_LATE_RISES)) return false;
  if (growth->clock == GROWTH_BY_LAUNCH && was_loading(growth, trend)) return false;
  int64_t floors[WINDOWS];
  find_floors(growth, trend, floors);
  double quarter = (double)(floors[WINDOWS - 1] - floors[0]) / 4;
  for (int window = 2; window < WINDOWS; window += 2) {
    double rise = (double)(floors[window] - floors[window - 2]);
    if (rise <= 0 || rise < quarter * (window == WINDOWS - 1 ? least_final_pace : least_pace))
      return false;
  }
  return trend->latest.held > floors[WINDOWS - 1] || trend->latest.held == trend->highest;
}

static double bytes_gained(const GArray *holders) {
  double bytes = 0;
  for (guint i = 0; i < holders->len; i++)
    bytes += (double)MAX(g_array_index(holders, Holder, i).bytes, 0);
  return bytes;
}

// `all` is the leak of the whole store. What an evaluation has given back by now was its outputs.
static void share_out(const Trend *trend, const Store *now, Leak all, bool by_stairs,
                      Leaks *leaks) {
  g_autoptr(GArray) holders =
      holders_list(leaks->process, all.by_step ? trend->last : now->by_site, trend->first);
  courses_keep_rising(trend->courses, holders, (uint64_t)all.steps,
                      (uint64_t)(by_stairs ? 1.5 * all.pace.steps : all.steps / 4));
  double gained = bytes_gained(holders), whole = by_stairs ? gained : (double)(all.to - all.from);
  if (!gained || (!all.by_step && 2 * gained < whole)) return;
  for (guint i = 0; i < holders->len; i++) {
    const Holder *holder = &g_array_index(holders, Holder, i);
    Leak own = all;
    own.site = holder->site;
    own.pace.bytes *= (double)holder->bytes / whole;
    if (i && (double)holder->bytes < least_share * whole) break;
    leaks_add(leaks, &own);
  }
}

static double step_bytes(Pace pace) {
  return pace.steps ? pace.bytes / pace.steps : 0;
}

static void judge_lines(const Trend *trend, Moment latest, Leak leak, Leaks *leaks) {
  g_autoptr(GArray) climbers = courses_climbing(trend->courses, &trend->latest, latest);
  leak.store_step_bytes = 0;
  for (guint i = 0; i < climbers->len; i++)
    leak.store_step_bytes += step_bytes(g_array_index(climbers, Climber, i).pace);
  leak.of_line = true;
  for (guint i = 0; i < climbers->len; i++) {
    const Climber *line = &g_array_index(climbers, Climber, i);
    if (i && step_bytes(line->pace) < least_share * leak.store_step_bytes) break;
    leak.site = line->site;
    leak.pace = line->pace;
    leak.from = line->first;
    leak.to = line->held;
    if (is_much((double)(leak.to - leak.from), leak.steps)) leaks_add(leaks, &leak);
  }
}

static void judge_store(const Growth *growth, const Trend *trend, const Store *now, Leaks *leaks) {
  Moment latest = {growth->steps - 1, growth->last_ns};
  double grown = (double)(trend->latest.held - trend->first_held), steps = (double)latest.step;
  Leak leak = {&trend->latest,
               .by_step = growth->clock == GROWTH_BY_STEP,
               .from = trend->first_held,
               .to = trend->latest.held,
               .steps = steps,
               .seconds = MAX((double)growth->last_ns - (double)growth->first_ns, 1) / 1e9,
               .pace = {grown / steps, 1}};
  if (leak.by_step && !trend->last) return;
  bool rises = is_much(grown, steps) && keeps_rising(growth, trend);
  if (!rises && !is_whole_loop(growth)) return;
  if (!rises) leak.pace = stairs_pace(&trend->stairs, &trend->latest, latest);
  if (!leak.pace.steps) leak.pace = stairs_closing_pace(trend->stairs, now, latest);
  leak.store_step_bytes = step_bytes(leak.pace);
  if (rises || (is_much(grown, steps) && is_much(leak.store_step_bytes * steps, steps)))
    share_out(trend, now, leak, !rises, leaks);
  else
    judge_lines(trend, latest, leak, leaks);
}

static void judge(const Growth *growth, Leaks *leaks) {
  for (guint i = 0; growth->steps >= WINDOWS && i < growth->trends->len; i++) {
    judge_store(growth, &g_array_index(growth->trends, Trend, i),
                growth->holdings->stores->pdata[i], leaks);
  }
}

void growth_judge(const Growth *growth, Leaks *leaks) {
  judge(growth, leaks);
  if (growth->late && is_spell(growth, growth->late->steps)) judge(growth->late, leaks);
}
