// What is held is read at the start of each step after warm-up. A cache rises too, but ever more
// slowly or in a few jumps, and a buffer that is emptied now and then comes back down. So it is the
// least that is held in each ninth of the steps that must rise, and keep its pace to the end.
// A leak may also begin late, so the steps since the last quiet spell are held to the same test.
// So are the launches after the latest step. A leak with too few rises for it is left to stairs.c.
#include "run/rules/memory/growth.h"

#include <math.h>

#include "report/writers.h"
#include "run/rules/memory/courses.h"
#include "run/rules/memory/stairs.h"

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
  int64_t first_held, held, room;  // at the first step, and at the latest
  GHashTable *first, *last;        // snapshots; NULL for a store that was not there yet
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
    bool is_new_high = step && store->held > trend->highest;
    if (is_new_high) note_rise(growth, trend, step);
    stairs_note(&trend->stairs, store, step, is_new_high);
    trend->highest = MAX(trend->highest, store->held);
    courses_note(trend->courses, store, step);
    trend->held = store->held;
    trend->room = store->room;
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

static bool keeps_rising(const Growth *growth, const Trend *trend) {
  if (trend->rises < (is_whole_loop(growth) ? FEWEST_RISES : FEWEST_LATE_RISES)) return false;
  int64_t floors[WINDOWS];
  find_floors(growth, trend, floors);
  double quarter = (double)(floors[WINDOWS - 1] - floors[0]) / 4;
  for (int window = 2; window < WINDOWS; window += 2) {
    double rise = (double)(floors[window] - floors[window - 2]);
    if (rise <= 0 || rise < quarter * (window == WINDOWS - 1 ? least_final_pace : least_pace))
      return false;
  }
  return trend->held > floors[WINDOWS - 1] || trend->held == trend->highest;
}

static void append_span(GString *out, double seconds) {
  if (seconds < 120)
    append_duration(out, seconds * 1e6);
  else if (seconds < 2 * 3600)
    g_string_append_printf(out, "%.0f minutes", seconds / 60);
  else if (seconds < 48 * 3600)
    g_string_append_printf(out, "%.0f hours", seconds / 3600);
  else
    g_string_append_printf(out, "%.0f days", seconds / (24 * 3600));
}

static void set_whole(Finding *finding, const char *name, double value) {
  json_object_set_new(finding->extra, name, json_integer(llround(MIN(value, 1e18))));
}

typedef struct {
  const Store *store;
  const Trend *trend;
  GrowthClock clock;
  double grown, steps, seconds;  // from the first reading to the last
  Flight flight;                 // if that is the evidence
} Rise;

static void append_rate(GString *text, const Rise *rise, double step_bytes) {
  bool by_step = rise->clock == GROWTH_BY_STEP;
  double steps = rise->flight.count ? rise->flight.period : by_step ? 1 : rise->steps;
  g_autofree char *size = bytes_describe(round(step_bytes * steps));
  if (rise->flight.count)
    g_string_append_printf(text, "%s is allocated here every %.0f steps", size, steps);
  else if (by_step)
    g_string_append_printf(text, "%s a step is allocated here", size);
  else
    g_string_append_printf(text, "%s is allocated here after the last step", size);
}

// `share` is the line's, of the growth.
static void describe(Finding *finding, const Rise *rise, double share) {
  const Trend *trend = rise->trend;
  bool by_step = rise->clock == GROWTH_BY_STEP;
  double step_bytes =
      rise->flight.count ? rise->flight.height / rise->flight.period : rise->grown / rise->steps;
  double step_seconds = rise->seconds / rise->steps;
  g_autofree char *what = store_describe(rise->store);
  g_autofree char *from = bytes_describe((double)trend->first_held);
  g_autofree char *to = bytes_describe((double)trend->held);
  GString *text = g_string_new("");
  append_rate(text, rise, share * step_bytes);
  g_string_append_printf(text, " and stays: %s rose from %s to %s in ", what, from, to);
  if (by_step)
    g_string_append_printf(text, "%.0f steps", rise->steps);
  else
    append_span(text, rise->seconds);
  json_object_set_new(finding->extra, "memory", json_string(store_kind_name(rise->store)));
  if (rise->store->device >= 0) set_whole(finding, "device", rise->store->device);
  if (by_step) set_whole(finding, "bytes_per_step", share * step_bytes);
  set_whole(finding, "bytes_per_second", share * step_bytes / step_seconds);
  set_whole(finding, "held_bytes", (double)trend->held);
  if (trend->room) {
    double left = (double)MAX(trend->room - trend->held, 0) / step_bytes;
    g_string_append(text, ". At this rate the card is full after about ");
    if (by_step) g_string_append_printf(text, "%.0f more, or ", round(left));
    append_span(text, left * step_seconds);
    if (by_step) set_whole(finding, "full_in_steps", left);
    set_whole(finding, "full_in_us", left * step_seconds * 1e6);
  }
  finding->message = g_string_free(text, FALSE);
}

double growth_urgency(const Finding *finding) {
  const json_t *full = json_object_get(finding->extra, "full_in_us");
  return full ? 1 / (1 + json_number_value(full))
              : json_number_value(json_object_get(finding->extra, "bytes_per_second"));
}

static bool is_by_step(const Finding *finding) {
  return json_object_get(finding->extra, "bytes_per_step");
}

// `keys` has one for each of `found`.
static void keep_most_urgent(GPtrArray *found, GPtrArray *keys, Finding *finding, const char *key) {
  guint at = 0;
  if (!g_ptr_array_find(keys, key, &at)) {
    g_ptr_array_add(keys, (void *)key);
    g_ptr_array_add(found, finding);
  } else if (is_by_step(finding) == is_by_step(found->pdata[at]) &&
             growth_urgency(finding) > growth_urgency(found->pdata[at])) {
    finding_free(found->pdata[at]);
    found->pdata[at] = finding;
  } else {
    finding_free(finding);
  }
}

// What an evaluation has given back by now was only its outputs.
static GArray *rising_lines(const Process *process, const Rise *rise) {
  const Trend *trend = rise->trend;
  GHashTable *now = rise->clock == GROWTH_BY_STEP ? trend->last : rise->store->by_site;
  GArray *holders = holders_list(process, now, trend->first);
  courses_keep_rising(trend->courses, holders, (uint64_t)rise->steps,
                      (uint64_t)(rise->flight.count ? 1.5 * rise->flight.period : rise->steps / 4));
  return holders;
}

static double bytes_gained(const GArray *holders) {
  double bytes = 0;
  for (guint i = 0; i < holders->len; i++)
    bytes += (double)MAX(g_array_index(holders, Holder, i).bytes, 0);
  return bytes;
}

static void report_lines(const Process *process, const Rise *rise, GPtrArray *found,
                         GPtrArray *keys) {
  g_autoptr(GArray) holders = rising_lines(process, rise);
  double gained = bytes_gained(holders), whole = rise->flight.count ? gained : rise->grown;
  if (!gained || (rise->clock == GROWTH_BY_LAUNCH && 2 * gained < whole)) return;
  for (guint i = 0; i < holders->len; i++) {
    const Holder *holder = &g_array_index(holders, Holder, i);
    if (i && (double)holder->bytes < least_share * whole) break;
    g_autofree char *key =
        g_strdup_printf("%d %s", rise->store->kind, site_place_key(process, holder->site));
    Finding *finding = finding_at(process, holder->site, "memory-growth", SEVERITY_WARNING);
    describe(finding, rise, (double)holder->bytes / whole);
    finding->hint = g_strdup(
        process->runs_python
            ? "look for what keeps each step's arrays, such as a list, or a sum of losses without "
              "`.detach()`; keep a small summary, or move them to the host"
            : "free it in each step, or allocate it once before the loop");
    keep_most_urgent(found, keys, finding, g_intern_string(key));
  }
}

static void report_trends(const Growth *growth, GPtrArray *found, GPtrArray *keys) {
  for (guint i = 0; growth->steps >= WINDOWS && i < growth->trends->len; i++) {
    const Trend *trend = &g_array_index(growth->trends, Trend, i);
    Rise rise = {growth->holdings->stores->pdata[i],
                 trend,
                 growth->clock,
                 (double)(trend->held - trend->first_held),
                 (double)growth->steps - 1,
                 .seconds = MAX((double)growth->last_ns - (double)growth->first_ns, 1) / 1e9};
    if (!is_much(rise.grown, rise.steps) || (growth->clock == GROWTH_BY_STEP && !trend->last))
      continue;
    bool rises = keeps_rising(growth, trend);
    if (!rises && is_whole_loop(growth)) rise.flight = stairs_flight(&trend->stairs, growth->steps);
    if (rises || is_much(rise.flight.height * rise.flight.count, rise.steps))
      report_lines(growth->holdings->process, &rise, found, keys);
  }
  if (growth->late && is_spell(growth, growth->late->steps))
    report_trends(growth->late, found, keys);
}

void growth_report(const Growth *steps, const Growth *afterwards, Report *report) {
  g_autoptr(GPtrArray) found = g_ptr_array_new(), keys = g_ptr_array_new();
  if (steps) report_trends(steps, found, keys);
  if (afterwards) report_trends(afterwards, found, keys);
  for (guint i = 0; i < found->len; i++) report_add(report, found->pdata[i]);
}
