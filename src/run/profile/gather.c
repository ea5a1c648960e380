// Counts add up over the processes. They run side by side, so a finding is worth the most that it
// saves in any one.
#include "run/profile/gather.h"

#include <math.h>

#include "report/escape.h"
#include "run/profile/ledger.h"
#include "run/profile/verdicts.h"

// What the processes have of one line and rule.
typedef struct {
  Stall *stall;
  EntryKind kind;
  const Entry *wording;
  Cost cost;
  Worth worth;
  int severity;
  double steps;  // of the loops that it stalls in
  guint order;
} Line;

typedef struct {
  Analysis *analysis;
  GPtrArray *lines;  // of Line, by Stall id; element 0 is NULL
  GHashTable *by_key;
  guint seen;
} Gathering;

static Line *line_for(Gathering *gathering, const Entry *entry, bool own) {
  Line *line = own ? NULL : g_hash_table_lookup(gathering->by_key, entry->key);
  if (line) return line;
  line = g_new(Line, 1);
  *line = (Line){analysis_add_stall(gathering->analysis, NULL), entry->kind, .severity = NOT_HOT};
  line->stall->key = entry->key;
  g_ptr_array_add(gathering->lines, line);
  g_hash_table_insert(gathering->by_key, (void *)entry->key, line);
  return line;
}

static bool is_worth_a_finding(const Result *result, guint id) {
  const LoopTotals *loop = result_main_loop(result);
  const Profile *profile = loop ? loop->profile : NULL;
  return profile && profile_charged_us(profile, NULL, id) >
                        negligible_share * profile_per_step(profile, profile->all.us);
}

static bool words_better(const Line *line, const Entry *entry) {
  const Finding *old = line->wording ? line->wording->finding : NULL, *new = entry->finding;
  if (!old || new->severity != old->severity) return !old || new->severity > old->severity;
  if (entry->kind == ENTRY_MEMORY) return entry->weight > line->wording->weight;
  return json_object_get(new->extra, "guards") && !json_object_get(old->extra, "guards");
}

static void add_entries(Gathering *gathering, const Result *result, bool is_main) {
  double scale = result_saving_scale(result);
  for (guint i = 0; i < result->entries->len; i++) {
    const Entry *entry = result_entry(result, i);
    if (!entry->finding || entry->kind == ENTRY_FORBIDDEN ||
        (entry->kind == ENTRY_IDLE && !(is_main && is_worth_a_finding(result, i + 1))))
      continue;
    Line *line = line_for(gathering, entry, false);
    if (!line->wording) line->order = gathering->seen++;
    if (words_better(line, entry)) line->wording = entry;
    Cost cost = entry->finding->cost;
    line->worth.alone_us = MAX(line->worth.alone_us, cost.saving_us * scale);
    line->worth.last_us = MAX(line->worth.last_us, cost.saving_with_others_us * scale);
    cost.saving_us = cost.saving_with_others_us = 0;
    line->cost = cost_sum(line->cost, cost);
  }
}

static void add_verdicts(const Gathering *gathering, const Job *job) {
  g_autoptr(GArray) verdicts = verdicts_new();
  for (guint i = 0; i < job->results->len; i++) verdicts_add(verdicts, job_result(job, i));
  for (guint i = 0; i < verdicts->len; i++) {
    const StallVerdict *verdict = &g_array_index(verdicts, StallVerdict, i);
    Line *line = g_hash_table_lookup(gathering->by_key, verdict->entry);
    if (!line) continue;
    line->severity = verdict->severity;
    line->steps = (double)verdict->steps;
    Cost cost = {true, (int64_t)MIN(verdict->count, INT64_MAX),
                 (int64_t)MIN(verdict->bytes, INT64_MAX),
                 .blocked_us = (double)verdict->blocked_ns / 1e3};
    line->cost = cost_sum(line->cost, cost);
    shape_add_list(&NAME_COUNT_SHAPE, line->stall->in_regions, verdict->in_regions, NULL, NULL);
  }
}

static void state_rate(const Line *line) {
  Stall *stall = line->stall;
  Finding *finding = stall->finding;
  finding->severity = line->severity;
  stall->per_step = (double)line->cost.count / line->steps;
  json_object_set_new(finding->extra, "per_step", json_real(round(stall->per_step * 1e4) / 1e4));
  g_autofree char *message = finding->message;
  if (stall->per_step < 0.5) {
    finding->message = g_strdup_printf("%s (once in %.0f steps)", message, 1 / stall->per_step);
  } else {
    finding->message =
        g_strdup_printf("%s (%g per step)", message, round(stall->per_step * 10) / 10);
  }
}

static int in_report_order(const void *a, const void *b) {
  const Line *first = *(Line *const *)a, *second = *(Line *const *)b;
  if (first->kind != second->kind) return (int)first->kind - (int)second->kind;
  if (first->cost.blocked_us != second->cost.blocked_us)
    return first->cost.blocked_us < second->cost.blocked_us ? 1 : -1;
  return (int)first->order - (int)second->order;
}

static void absorb(const Gathering *gathering, Line *speaker, Line *line) {
  speaker->cost = cost_sum(speaker->cost, line->cost);
  speaker->worth.alone_us += line->worth.alone_us;
  speaker->worth.last_us += line->worth.last_us;
  line->wording = NULL;
  for (guint id = 1; id < gathering->lines->len; id++) {
    Stall *stall = ((Line *)gathering->lines->pdata[id])->stall;
    if (stall == line->stall || stall->part_of == line->stall->id)
      stall->part_of = speaker->stall->id;
  }
}

// One entry, whose key is the rule, speaks for its small lines. But a line may have been small in
// some stretches only.
static void join_small_causes(const Gathering *gathering, const Result *main) {
  const LoopTotals *loop = result_main_loop(main);
  if (!loop || !loop->profile) return;
  double small_us = folded_share * profile_per_step(loop->profile, loop->profile->all.us);
  for (int pass = 0; pass < 2; pass++) {
    for (guint id = 1; id <= main->entries->len; id++) {
      Line *line = gathering->lines->pdata[id];
      if (line->kind != ENTRY_IDLE || !line->wording) continue;
      const Finding *own = line->wording->finding;
      Line *rest = g_hash_table_lookup(gathering->by_key, g_intern_string(own->rule));
      if (!rest || rest == line || !rest->wording || !g_str_has_prefix(line->stall->key, own->rule))
        continue;
      const Finding *other = rest->wording->finding;
      if (!pass && profile_charged_us(loop->profile, NULL, id) < small_us)
        absorb(gathering, rest, line);
      if (pass && own->line && own->line == other->line && g_str_equal(own->path, other->path))
        absorb(gathering, line, rest);
    }
  }
}

static void make_findings(const Gathering *gathering) {
  g_autoptr(GPtrArray) shown = g_ptr_array_new();
  for (guint id = 1; id < gathering->lines->len; id++) {
    Line *line = gathering->lines->pdata[id];
    if (line->wording && (line->kind != ENTRY_STALL || line->severity != NOT_HOT))
      g_ptr_array_add(shown, line);
  }
  g_ptr_array_sort(shown, in_report_order);
  for (guint i = 0; i < shown->len; i++) {
    const Line *line = shown->pdata[i];
    Finding *finding = finding_copy(line->wording->finding);
    finding->cost = line->cost;
    report_add(gathering->analysis->report, finding);
    if (!line->wording->fixable) continue;
    line->stall->finding = finding;
    line->stall->phrase = line->wording->phrase;
    if (line->kind == ENTRY_STALL) state_rate(line);
  }
}

static Savings sum_savings(const Gathering *gathering, const Job *job, const Result *main) {
  Savings savings = {.stalls = g_new0(Worth, gathering->lines->len)};
  for (guint id = 1; id < gathering->lines->len; id++)
    savings.stalls[id] = ((Line *)gathering->lines->pdata[id])->worth;
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    double scale = result_saving_scale(result);
    double all_us = result == main ? result->saving_us : result->stalls_saving_us;
    savings.all_us = MAX(savings.all_us, all_us * scale);
    savings.stalls_us = MAX(savings.stalls_us, result->stalls_saving_us * scale);
  }
  const LoopTotals *loop = result_main_loop(main);
  savings.in_steps_us = loop ? loop->saving_us * result_saving_scale(main) : 0;
  return savings;
}

Savings job_gather(const Job *job, const Result *main, Analysis *analysis) {
  g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
  Gathering gathering = {analysis, lines, by_key, 0};
  g_ptr_array_add(lines, NULL);
  for (guint i = 0; i < main->entries->len; i++) line_for(&gathering, result_entry(main, i), true);
  for (guint i = 0; i < job->results->len; i++)
    add_entries(&gathering, job_result(job, i), job_result(job, i) == main);
  add_verdicts(&gathering, job);
  if (main->stretches > 1) join_small_causes(&gathering, main);
  make_findings(&gathering);
  return sum_savings(&gathering, job, main);
}

void job_gather_forbidden(const Job *job, Report *report, GString *text) {
  g_autoptr(GHashTable) findings = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < job->results->len; i++) {
    for (guint j = 0; j < job_result(job, i)->entries->len; j++) {
      const Entry *entry = result_entry(job_result(job, i), j);
      if (entry->kind != ENTRY_FORBIDDEN || !entry->finding) continue;
      Finding *finding = g_hash_table_lookup(findings, entry->key);
      if (finding) {
        finding->cost = cost_sum(finding->cost, entry->finding->cost);
        continue;
      }
      report_add(report, finding = finding_copy(entry->finding));
      g_hash_table_insert(findings, (void *)entry->key, finding);
      append_terminal_lines(text, entry->phrase);
    }
  }
}
