#include "run/profile/retire.h"

#include "run/profile/ranks/ranks.h"
#include "run/profile/verdicts.h"

enum { FEW = 16 };

// They run side by side, so a finding is worth the most that it saves in any one.
static void add_entries(Result *sum, const Result *result, double scale) {
  g_autoptr(GArray) one = g_array_new(FALSE, FALSE, sizeof(Entry));
  g_array_set_size(one, 1);
  for (guint i = 0; i < result->entries->len; i++) {
    Entry entry = *result_entry(result, i);
    if (!entry.finding || entry.kind == ENTRY_IDLE) continue;
    Cost own = entry.finding->cost;
    Finding unvalued = *entry.finding;
    unvalued.cost.saving_us = unvalued.cost.saving_with_others_us = 0;
    entry.finding = &unvalued;
    g_array_index(one, Entry, 0) = entry;
    guint place = 0;
    shape_add_list(&ENTRY_SHAPE, sum->entries, one, &place, NULL);
    Cost *cost = &result_entry(sum, place)->finding->cost;
    cost->saving_us = MAX(cost->saving_us, own.saving_us * scale);
    cost->saving_with_others_us =
        MAX(cost->saving_with_others_us, own.saving_with_others_us * scale);
  }
}

static void add_process(Result *sum, const Result *result) {
  double scale = result_saving_scale(result);
  add_entries(sum, result, scale);
  verdicts_add(sum->retired->verdicts, result);
  g_array_append_vals(sum->retired->processes,
                      &(ProcessName){result->pid, result->command, result->calls}, 1);
  for (guint i = 0; i < result->region_entries->len; i++) {
    const char *region = g_array_index(result->region_entries, NameCount, i).name;
    name_counts_add(sum->region_entries, region, result_steps_in_region(result, region));
  }
  shape_add_list(&NAME_COUNT_SHAPE, sum->calls_by_name, result->calls_by_name, NULL, NULL);
  shape_add_list(&NAME_COUNT_SHAPE, sum->unwatched, result->unwatched, NULL, NULL);
  shape_add_list(&NAME_COUNT_SHAPE, sum->limitations, result->limitations, NULL, NULL);
  shape_add_list(&HOT_LINE_SHAPE, sum->hot_lines, result->hot_lines, NULL, NULL);
  shape_add(&RACE_COVERAGE_SHAPE, &sum->race_coverage, &result->race_coverage, false, NULL);
  sum->calls += result->calls;
  sum->seen_calls += result->seen_calls;
  sum->windowed |= result->windowed;
  sum->stalls_saving_us = MAX(sum->stalls_saving_us, result->stalls_saving_us * scale);
}

static Result *sum_in(Job *job) {
  if (job_result(job, 0)->retired) return job_result(job, 0);
  Result *sum = result_new();
  sum->command = g_intern_string("");
  sum->ended = true;
  sum->stretches = 1;
  Retired retired = {g_array_new(FALSE, FALSE, sizeof(ProcessName)), verdicts_new()};
  sum->retired = g_memdup2(&retired, sizeof retired);
  g_ptr_array_insert(job->results, 0, sum);
  return sum;
}

typedef struct {
  Result *result;
  const LoopTotals *loop;
} Ended;

// As job_main_result() ranks them.
static int longest_first(const void *a, const void *b) {
  const Ended *first = a, *second = b;
  uint64_t ns[] = {first->loop ? first->loop->ns + 1 : 0, second->loop ? second->loop->ns + 1 : 0};
  if (ns[0] != ns[1]) return ns[0] < ns[1] ? 1 : -1;
  return (first->result->calls < second->result->calls) -
         (first->result->calls > second->result->calls);
}

// The report names each of these.
static bool is_remarkable(const Result *result) {
  return !result->ended || result->lost_calls || (result->out_of_memory && !result->went_on) ||
         (result->state != LOG_RECORDING && result->state != LOG_STOPPED_ON_REQUEST);
}

static bool takes_part(const Result *result) {
  return result_is_rank(result) && (result->place.world || result_main_loop(result));
}

// Ranks are compared within the longest attempt, and the latest may yet become that.
static bool is_needed_as_rank(const Result *result, const Result *longest, const Result *latest) {
  return takes_part(result) && (places_share_job(&result->place, &longest->place) ||
                                places_share_job(&result->place, &latest->place));
}

// The ledger is of the longest, and --max-idle asks for the idlest of those that are about as long.
static void choose_kept(GArray *all, bool all_ranks, GHashTable *kept) {
  const Ended *first = (const Ended *)(void *)all->data, *end = first + all->len;
  const Result *latest = NULL, *longest = NULL;
  for (const Ended *one = first; one < end; one++)
    if (takes_part(one->result)) latest = one->result;
  g_array_sort(all, longest_first);
  double most_idle = -1;
  bool any_wanted = false;
  for (const Ended *one = first; one < end; one++) {
    const Result *result = one->result;
    if (!longest && takes_part(result)) longest = result;
    double idle = one->loop && one->loop->profile && !takes_part(result)
                      ? profile_worst_idle_percent(one->loop->profile)
                      : -1;
    bool wanted = one->loop && one->loop->wanted;
    if (one < first + FEW || idle > most_idle || (wanted && !any_wanted) || is_remarkable(result) ||
        (all_ranks ? result_is_rank(result) : is_needed_as_rank(result, longest, latest)))
      g_hash_table_add(kept, one->result);
    most_idle = MAX(most_idle, idle);
    any_wanted |= wanted;
  }
}

void job_retire(Job *job, guint recent, bool all_ranks) {
  guint count = job->results->len - MIN(recent, job->results->len);
  if (count <= 2 * FEW) return;
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Ended));
  for (guint i = 0; i < count; i++) {
    Result *result = job_result(job, i);
    if (!result->retired) g_array_append_vals(all, &(Ended){result, result_main_loop(result)}, 1);
  }
  g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
  choose_kept(all, all_ranks, kept);
  if (g_hash_table_size(kept) == all->len) return;
  Result *sum = sum_in(job);
  for (guint i = 1; i < job->results->len - recent;) {
    Result *result = job_result(job, i);
    if (g_hash_table_contains(kept, result)) {
      i++;
      continue;
    }
    add_process(sum, result);
    g_ptr_array_remove_index(job->results, i);
  }
}
