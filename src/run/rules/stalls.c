// Tallies the stalls of each loop by line and cause, and makes one finding for each line and rule
// that neither belongs to warm-up nor fails to recur. Its counts are settled when a job is
// reported.
#include <string.h>

#include "run/rules/advice.h"
#include "run/rules/analysis.h"
#include "run/symbols/frame_names.h"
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

typedef struct {
  uint32_t id;  // from 1
  Process *process;
  Occurrence first;
  StallTally totals;  // without an entry if it doesn't stall the program
  uint64_t last_work;
  int severity;
  uint32_t stall;
} Tally;

typedef struct {
  Process *process;
  GPtrArray *tallies;    // by id; element 0 is NULL
  GHashTable *by_place;  // "loop cause place" → Tally
  Tally **by_site;       // the tally that each site and cause went to last
} Tallies;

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

static Tally *tally_new(Tallies *tallies, const Occurrence *occurrence, const char *place) {
  const Loop *loop = process_loop(tallies->process, occurrence->loop);
  g_autofree char *entry = place ? g_strconcat(CAUSES[occurrence->cause].rule, place, NULL) : NULL;
  Tally tally = {tallies->tallies->len,
                 tallies->process,
                 *occurrence,
                 {g_intern_string(entry), loop->key, occurrence->cause,
                  .first_step = loop->steps_before + occurrence->step,
                  .in_regions = place ? g_array_new(FALSE, FALSE, sizeof(NameCount)) : NULL},
                 .severity = NOT_HOT};
  g_ptr_array_add(tallies->tallies, g_memdup2(&tally, sizeof tally));
  return tallies->tallies->pdata[tally.id];
}

static Tally *tally_for(Tallies *tallies, const Occurrence *occurrence) {
  Tally **cached = &tallies->by_site[occurrence->site * CAUSE_COUNT + occurrence->cause];
  if (*cached && (*cached)->first.loop == occurrence->loop) return *cached;
  const char *place = stalls_the_program(tallies->process, occurrence)
                          ? site_cause_key(tallies->process, occurrence->site)
                          : NULL;
  g_autofree char *key =
      g_strdup_printf("%u %d %s", occurrence->loop, occurrence->cause, place ? place : "");
  Tally *tally = g_hash_table_lookup(tallies->by_place, key);
  if (!tally) {
    tally = tally_new(tallies, occurrence, place);
    g_hash_table_insert(tallies->by_place, g_steal_pointer(&key), tally);
  }
  return *cached = tally;
}

static void count_regions(Tally *tally, const Occurrence *occurrence) {
  const uint32_t *names = occurrence->regions;
  for (size_t i = 0; i < G_N_ELEMENTS(occurrence->regions) && names[i]; i++) {
    bool again = false;
    for (size_t j = 0; j < i; j++) again |= names[j] == names[i];
    if (!again)
      name_counts_add(tally->totals.in_regions, process_string(tally->process, names[i]), 1);
  }
}

static void count_occurrence(void *data, const Occurrence *occurrence) {
  enum { SOME_WORK = 3 };
  Tally *tally = tally_for(data, occurrence);
  StallTally *totals = &tally->totals;
  if (!totals->entry) return;
  uint64_t step = process_loop(tally->process, occurrence->loop)->steps_before + occurrence->step;
  totals->steps_hit += !totals->count++ || step != totals->last_step;
  totals->last_step = step;
  totals->bytes += occurrence->bytes;
  totals->blocked_ns += occurrence->blocked_ns;
  totals->paced += occurrence->work_before >= tally->last_work + SOME_WORK;
  tally->last_work = occurrence->work_before;
  count_regions(tally, occurrence);
  tally->process->stall_at[occurrence->event] = tally->id;
  tally->process->stall_at[occurrence->wait_event] = tally->id;
}

// An error if it is in most steps while it lasts; a note if it is as rare as logging should be.
static int severity_by_frequency(const StallTally *tally, uint64_t steps, bool marked) {
  enum { WARM_UP_STEPS = 3, WARM_UP_SHARE = 10, A_WHILE = 5, INNER_LOOP = 8, OFTEN = 5 };
  // However long a job gets, what lasted this many steps was no warm-up.
  enum { LONGEST_WARM_UP = 100 * 1000 };
  uint64_t hit = tally->steps_hit;
  if (marked) {
    bool fills_a_cache = strcmp(CAUSES[tally->cause].rule, "hot-alloc") == 0 &&
                         steps >= MIN_STEPS && tally->last_step <= 1;
    return fills_a_cache ? SEVERITY_NOTE : SEVERITY_ERROR;
  }
  uint64_t span = tally->last_step - tally->first_step + 1;
  bool ends_early =
      tally->last_step < CLAMP(steps / WARM_UP_SHARE, WARM_UP_STEPS, LONGEST_WARM_UP) &&
      tally->last_step + 2 < steps;
  if (tally->first_step <= 1 && ends_early) return NOT_HOT;
  if (hit >= MIN_STEPS && 2 * hit > span && (hit >= A_WHILE || 2 * hit >= steps)) {
    return SEVERITY_ERROR;
  }
  if (tally->paced >= INNER_LOOP * hit && tally->last_step > 0) return SEVERITY_WARNING;
  if (hit < MIN_STEPS) return NOT_HOT;
  return OFTEN * hit > steps && hit >= A_WHILE ? SEVERITY_WARNING : SEVERITY_NOTE;
}

int stall_tally_severity(const StallTally *tally, uint64_t steps, bool marked) {
  if (tally->cause >= CAUSE_COUNT) return NOT_HOT;
  return MIN(severity_by_frequency(tally, steps, marked), (int)CAUSES[tally->cause].severity);
}

static int severity_so_far(const Tally *tally, const GArray *earlier) {
  StallTally all = tally->totals;
  for (guint i = 0; i < earlier->len; i++) {
    const StallTally *old = &g_array_index(earlier, StallTally, i);
    if (old->entry != all.entry || old->loop != all.loop || old->cause != all.cause) continue;
    all.first_step = old->first_step;
    all.steps_hit += old->steps_hit;
    all.paced += old->paced;
  }
  const Loop *loop = process_loop(tally->process, tally->first.loop);
  return stall_tally_severity(&all, loop->steps_before + loop->steps->len, loop->region);
}

// Of a copy that doesn't block by itself: the line that waits for it, if that is another.
static const Frame *wait_elsewhere(const Tally *tally) {
  if (!tally->first.wait_site) return NULL;
  const Frame *wait = site_place(tally->process, tally->first.wait_site);
  const Frame *copy = site_place(tally->process, tally->first.site);
  return wait->line != copy->line || wait->path != copy->path ? wait : NULL;
}

// Such copies cost the host far more than the bus, so pinning them leaves most of their time.
static bool is_many_small_uploads(const StallTally *tally) {
  enum { MANY = 64, SMALL_BYTES = 64 * 1024 };
  return strcmp(CAUSES[tally->cause].rule, "blocking-upload") == 0 &&
         tally->count >= MANY * tally->steps_hit && tally->bytes <= SMALL_BYTES * tally->count;
}

static char *hint_for(Cause cause, const Stack *stack, const Frame *wait, const char *advice,
                      bool gathered) {
  static const char GATHER[] =
      "gather these small copies into one: join the data on the host, upload it once, and slice it "
      "on the device. Upload what never changes before the loop";
  g_autofree char *place = wait ? frame_describe(wait) : NULL;
  if (wait && cause == CAUSE_DOWNLOAD)
    return g_strdup_printf(
        "the wait at %s is needed before the host uses this download. Narrow it: record an event "
        "after the copy, and wait for that just before the use, or one step later",
        place);
  if (wait && cause == CAUSE_UPLOAD)
    return g_strdup_printf(
        "the copy is asynchronous, but %s waits for it. Later work on its stream needs no wait",
        place);
  const char *general = gathered ? GATHER : CAUSES[cause].hint;
  g_autofree char *package = package_called(stack);
  // A framework allocates for the sizes that the program chose.
  if (advice || !package || CAUSES[cause].severity == SEVERITY_NOTE ||
      strcmp(CAUSES[cause].rule, "hot-alloc") == 0)
    return g_strdup(advice ? advice : general);
  return g_strdup_printf(
      "`%s` makes this call. If no option or argument avoids it, only a change there can: %s",
      package, general);
}

static Stall *stall_new(Analysis *analysis, const Tally *tally) {
  Cause cause = tally->first.cause;
  Finding *finding =
      finding_at(tally->process, tally->first.site, CAUSES[cause].rule, tally->severity);
  const Frame *inner = site_library_line(tally->process, tally->first.site);
  const char *file = inner ? file_label(inner->path) : NULL;
  finding->message = inner
                         ? g_strdup_printf("in %s:%d, %s", file, inner->line, CAUSES[cause].message)
                         : g_strdup(CAUSES[cause].message);
  const Frame *wait = wait_elsewhere(tally);
  bool gathered = !wait && is_many_small_uploads(&tally->totals);
  const Stack *stack = site_stack(tally->process, tally->first.site);
  Advice advice = advice_for(CAUSES[cause].rule, stack, gathered ? MANY_SMALL_COPIES : NULL);
  finding->hint = hint_for(cause, stack, wait, advice.hint, gathered);
  finding->cost.measured = true;
  if (wait) finding_add_trace(finding, wait->path, wait->line, "the wait that completes the copy");
  Stall *stall = analysis_add_stall(analysis, finding);
  stall->key = tally->totals.entry;
  stall->tallied = true;
  stall->gathered = gathered;
  stall->out_of_reach = (advice.out_of_reach && !wait) || cause == CAUSE_TIMER_WAIT;
  return stall;
}

static int most_severe_first(const void *a, const void *b) {
  const Tally *first = *(Tally *const *)a, *second = *(Tally *const *)b;
  if (first->severity != second->severity) return second->severity - first->severity;
  return (int)first->first.cause - (int)second->first.cause;
}

static void make_findings(Analysis *analysis, const GPtrArray *tallies) {
  g_autoptr(GPtrArray) hot = g_ptr_array_new();
  for (guint id = 1; id < tallies->len; id++) {
    if (((Tally *)tallies->pdata[id])->severity != NOT_HOT)
      g_ptr_array_add(hot, tallies->pdata[id]);
  }
  g_ptr_array_sort(hot, most_severe_first);
  g_autoptr(GHashTable) by_entry = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < hot->len; i++) {
    Tally *tally = hot->pdata[i];
    Stall *stall = g_hash_table_lookup(by_entry, tally->totals.entry);
    if (!stall) stall = stall_new(analysis, tally);
    g_hash_table_insert(by_entry, (void *)stall->key, stall);
    tally->stall = stall->id;
  }
}

void stalls_find(Analysis *analysis, const GArray *earlier, GArray *totals) {
  Process *process = analysis->process;
  g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(all, NULL);
  Tallies tallies = {process, all, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_new0(Tally *, (size_t)process->sites->len * CAUSE_COUNT)};
  process->stall_at = g_new0(uint32_t, process->event_count + 1);
  waits_find(process, count_occurrence, &tallies);
  g_hash_table_unref(tallies.by_place);
  g_free(tallies.by_site);
  for (guint id = 1; id < all->len; id++) {
    Tally *tally = all->pdata[id];
    if (!tally->totals.entry) continue;
    tally->severity = severity_so_far(tally, earlier);
    g_array_append_val(totals, tally->totals);
  }
  make_findings(analysis, all);
  for (uint32_t *at = process->stall_at; at < process->stall_at + process->event_count; at++) {
    if (*at) *at = ((Tally *)all->pdata[*at])->stall;
  }
}
