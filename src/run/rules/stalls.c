// Tallies the stalls of each loop by line and cause, drops those that belong to warm-up or don't
// recur, and makes one finding of what is left for each line and rule.
#include <math.h>
#include <string.h>

#include "run/rules/advice.h"
#include "run/rules/analysis.h"
#include "run/symbols/known_code.h"
#include "run/symbols/stacks.h"
#include "run/timeline/repetition.h"
#include "run/timeline/waits.h"

static const struct {
  const char *rule;
  Severity severity;
  const char *message, *hint;
} CAUSES[] = {
#define CAUSE(name, rule, severity, message, hint) {rule, SEVERITY_##severity, message, hint},
#include "run/timeline/causes.def"
#undef CAUSE
};

enum { NOT_HOT = -1 };

typedef struct {
  uint32_t id;  // from 1
  Process *process;
  Occurrence first;
  uint64_t count, bytes, blocked_ns;
  uint32_t last_step, steps_hit;
  uint64_t last_work, paced;  // how often fresh work had been queued since the time before
  GHashTable *in_regions;
  int severity;
  uint32_t stall;
} Tally;

typedef struct {
  Process *process;
  GPtrArray *tallies;    // by id; element 0 is NULL
  GHashTable *by_place;  // "loop cause place" → Tally
  Tally **by_site;       // the tally that each site and cause went to last
} Tallies;

static void tally_free(void *element) {
  Tally *tally = element;
  if (tally) g_hash_table_unref(tally->in_regions);
  g_free(tally);
}

static void add_to(GHashTable *counts, const char *name, size_t count) {
  count += GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name));
  g_hash_table_insert(counts, (char *)name, GSIZE_TO_POINTER(count));
}

static bool is_poll_loop(const Process *process, uint32_t site) {
  const Stack *stack = site_stack(process, site);
  for (unsigned i = 0; i < stack->place; i++) {
    if (function_traits(stack->frames[i].function) & CODE_ASKS_ONCE) return false;
  }
  return stack->frames[stack->place].owner != OWNER_RUNTIME;
}

// A library's own threads wait all the time, at nobody's cost. But autograd's holds up backward(),
// and an allocation holds up the device whoever makes it.
static bool stalls_the_program(const Process *process, const Occurrence *occurrence) {
  const LogSite *site = process_site(process, occurrence->site)->record;
  if (site_is_background(process, occurrence->site)) return false;
  if (occurrence->cause == CAUSE_POLL && !is_poll_loop(process, occurrence->site)) return false;
  if (!site->borrowed_count || site->in_backward) return true;
  const Stack *stack = site_outline(process, occurrence->site);
  if (stack->place + site->borrowed_count < stack->count) return true;
  return occurrence->cause == CAUSE_AWAITED_DOWNLOAD || occurrence->cause == CAUSE_AWAITED_ARRAY ||
         strcmp(CAUSES[occurrence->cause].rule, "hot-alloc") == 0;
}

static Tally *tally_for(Tallies *tallies, const Occurrence *occurrence) {
  Tally **cached = &tallies->by_site[occurrence->site * CAUSE_COUNT + occurrence->cause];
  if (*cached && (*cached)->first.loop == occurrence->loop) return *cached;
  bool counts = stalls_the_program(tallies->process, occurrence);
  g_autofree char *key =
      g_strdup_printf("%u %d %s", occurrence->loop, occurrence->cause,
                      counts ? site_cause_key(tallies->process, occurrence->site) : "");
  Tally *tally = g_hash_table_lookup(tallies->by_place, key);
  if (!tally) {
    tally = g_new(Tally, 1);
    *tally = (Tally){tallies->tallies->len, tallies->process, *occurrence,
                     .in_regions = g_hash_table_new(NULL, NULL), .severity = counts ? 0 : NOT_HOT};
    g_ptr_array_add(tallies->tallies, tally);
    g_hash_table_insert(tallies->by_place, g_steal_pointer(&key), tally);
  }
  return *cached = tally;
}

static void count_regions(Tally *tally, const Occurrence *occurrence) {
  const uint32_t *names = occurrence->regions;
  for (size_t i = 0; i < G_N_ELEMENTS(occurrence->regions) && names[i]; i++) {
    bool again = false;
    for (size_t j = 0; j < i; j++) again |= names[j] == names[i];
    if (!again) add_to(tally->in_regions, process_string(tally->process, names[i]), 1);
  }
}

static void count_occurrence(void *data, const Occurrence *occurrence) {
  enum { SOME_WORK = 3 };
  Tally *tally = tally_for(data, occurrence);
  tally->steps_hit += !tally->count++ || occurrence->step != tally->last_step;
  tally->last_step = occurrence->step;
  tally->bytes += occurrence->bytes;
  tally->blocked_ns += occurrence->blocked_ns;
  tally->paced += occurrence->work_before >= tally->last_work + SOME_WORK;
  tally->last_work = occurrence->work_before;
  count_regions(tally, occurrence);
  tally->process->stall_at[occurrence->event] = tally->id;
  tally->process->stall_at[occurrence->wait_event] = tally->id;
}

static const Loop *loop_of(const Tally *tally) {
  return &g_array_index(tally->process->loops, Loop, tally->first.loop);
}

// An error if it is in most steps while it lasts; a note if it is as rare as logging should be.
static int severity_by_frequency(const Tally *tally) {
  enum { WARM_UP_STEPS = 3, WARM_UP_SHARE = 10, A_WHILE = 5, INNER_LOOP = 8, OFTEN = 5 };
  uint32_t steps = loop_of(tally)->steps->len, hit = tally->steps_hit;
  if (loop_of(tally)->region) {
    bool fills_a_cache = strcmp(CAUSES[tally->first.cause].rule, "hot-alloc") == 0 &&
                         steps >= MIN_STEPS && tally->last_step <= 1;
    return fills_a_cache ? SEVERITY_NOTE : SEVERITY_ERROR;
  }
  uint32_t span = tally->last_step - tally->first.step + 1;
  bool ends_early =
      tally->last_step < MAX(WARM_UP_STEPS, steps / WARM_UP_SHARE) && tally->last_step + 2 < steps;
  if (tally->first.step <= 1 && ends_early) return NOT_HOT;
  if (hit >= MIN_STEPS && 2 * hit > span && (hit >= A_WHILE || 2 * hit >= steps)) {
    return SEVERITY_ERROR;
  }
  if (tally->paced >= (uint64_t)INNER_LOOP * hit && tally->last_step > 0) return SEVERITY_WARNING;
  if (hit < MIN_STEPS) return NOT_HOT;
  return OFTEN * hit > steps && hit >= A_WHILE ? SEVERITY_WARNING : SEVERITY_NOTE;
}

static void tally_process(Process *process, GPtrArray *all) {
  Tallies tallies = {process, all, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_new0(Tally *, (size_t)process->sites->len * CAUSE_COUNT)};
  guint first = all->len;
  process->stall_at = g_new0(uint32_t, process->event_count + 1);
  waits_find(process, count_occurrence, &tallies);
  for (guint id = first; id < all->len; id++) {
    Tally *tally = all->pdata[id];
    if (tally->severity == NOT_HOT) continue;
    tally->severity = MIN(severity_by_frequency(tally), (int)CAUSES[tally->first.cause].severity);
  }
  g_hash_table_unref(tallies.by_place);
  g_free(tallies.by_site);
}

static void add_wait_to_trace(Finding *finding, const Tally *tally) {
  if (!tally->first.wait_site) return;
  const Frame *wait = site_place(tally->process, tally->first.wait_site);
  if (wait->line != finding->line || strcmp(wait->path, finding->path) != 0) {
    finding_add_trace(finding, wait->path, wait->line, "the wait that completes the copy");
  }
}

static Stall *stall_new(Analysis *analysis, const Tally *tally) {
  Cause cause = tally->first.cause;
  Finding *finding =
      finding_at(tally->process, tally->first.site, CAUSES[cause].rule, tally->severity);
  const Frame *inner = site_library_line(tally->process, tally->first.site);
  g_autofree char *file = inner ? g_path_get_basename(inner->path) : NULL;
  finding->message = inner
                         ? g_strdup_printf("in %s:%d, %s", file, inner->line, CAUSES[cause].message)
                         : g_strdup(CAUSES[cause].message);
  finding->hint = g_strdup(
      advice_for(finding, site_stack(tally->process, tally->first.site), CAUSES[cause].hint));
  finding->cost.measured = true;
  add_wait_to_trace(finding, tally);
  return analysis_add_stall(analysis, finding);
}

// The steps of the loops that a stall is in, each loop counted once.
typedef struct {
  Stall *stall;
  GHashTable *loops;
  uint64_t steps;
} Merged;

static void merged_free(void *element) {
  g_hash_table_unref(((Merged *)element)->loops);
  g_free(element);
}

static void merge(Merged *merged, Tally *tally) {
  Stall *stall = merged->stall;
  Cost *cost = &stall->finding->cost;
  tally->stall = stall->id;
  cost->count += (int64_t)tally->count;
  cost->bytes = (int64_t)MIN((uint64_t)cost->bytes + MIN(tally->bytes, INT64_MAX), INT64_MAX);
  cost->blocked_us += (double)tally->blocked_ns / 1e3;
  if (g_hash_table_add(merged->loops, (void *)loop_of(tally))) {
    merged->steps += loop_of(tally)->steps->len;
  }
  stall->per_step = (double)cost->count / (double)merged->steps;
  GHashTableIter regions;
  g_hash_table_iter_init(&regions, tally->in_regions);
  for (void *name, *count; g_hash_table_iter_next(&regions, &name, &count);) {
    add_to(stall->in_regions, g_intern_string(name), GPOINTER_TO_SIZE(count));
  }
}

static void finish_message(const Stall *stall) {
  Finding *finding = stall->finding;
  json_object_set_new(finding->extra, "per_step", json_real(round(stall->per_step * 1e4) / 1e4));
  g_autofree char *message = finding->message;
  if (stall->per_step < 0.5) {
    finding->message = g_strdup_printf("%s (once in %.0f steps)", message, 1 / stall->per_step);
  } else {
    finding->message =
        g_strdup_printf("%s (%g per step)", message, round(stall->per_step * 10) / 10);
  }
}

static int most_severe_first(const void *a, const void *b) {
  const Tally *first = *(Tally *const *)a, *second = *(Tally *const *)b;
  if (first->severity != second->severity) return second->severity - first->severity;
  return (int)first->first.cause - (int)second->first.cause;
}

static int most_blocked_first(const void *a, const void *b) {
  double first = (*(Finding *const *)a)->cost.blocked_us;
  double second = (*(Finding *const *)b)->cost.blocked_us;
  return (first < second) - (first > second);
}

static void make_findings(Analysis *analysis, const GPtrArray *tallies) {
  g_autoptr(GPtrArray) hot = g_ptr_array_new();
  for (guint id = 1; id < tallies->len; id++) {
    if (((Tally *)tallies->pdata[id])->severity != NOT_HOT)
      g_ptr_array_add(hot, tallies->pdata[id]);
  }
  g_ptr_array_sort(hot, most_severe_first);
  g_autoptr(GHashTable) by_line =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, merged_free);
  for (guint i = 0; i < hot->len; i++) {
    Tally *tally = hot->pdata[i];
    g_autofree char *key = g_strconcat(CAUSES[tally->first.cause].rule,
                                       site_cause_key(tally->process, tally->first.site), NULL);
    Merged *merged = g_hash_table_lookup(by_line, key);
    if (!merged) {
      merged = g_new(Merged, 1);
      *merged = (Merged){stall_new(analysis, tally), g_hash_table_new(NULL, NULL), 0};
      g_hash_table_insert(by_line, g_steal_pointer(&key), merged);
    }
    merge(merged, tally);
  }
  for (guint id = 1; id < analysis->stalls->len; id++) finish_message(analysis->stalls->pdata[id]);
  g_ptr_array_sort(analysis->report->findings, most_blocked_first);
}

void stalls_find(Analysis *analysis) {
  const GPtrArray *processes = analysis->recording->processes;
  g_autoptr(GPtrArray) tallies = g_ptr_array_new_with_free_func(tally_free);
  g_ptr_array_add(tallies, NULL);
  for (guint i = 0; i < processes->len; i++) tally_process(processes->pdata[i], tallies);
  make_findings(analysis, tallies);
  for (guint i = 0; i < processes->len; i++) {
    const Process *process = processes->pdata[i];
    for (uint32_t *at = process->stall_at; at < process->stall_at + process->event_count; at++) {
      if (*at) *at = ((Tally *)tallies->pdata[*at])->stall;
    }
  }
}
