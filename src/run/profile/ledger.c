#include "run/profile/ledger.h"

#include <string.h>

#include "report/files.h"
#include "run/symbols/frame_names.h"

// A difference under this share of the steady state is beyond the method.
static const double negligible = 0.02;

static const struct {
  const char *rule, *phrase;
} STALL_PHRASES[] = {{"readback", "drains the queue"},
                     {"sync", "drains the queue"},
                     {"blocking-upload", "waits for a copy"},
                     {"hot-alloc", "allocates or frees"}};

static char *call_text(const Finding *finding) {
  enum { LONGEST = 32 };
  const char *line = source_line(g_intern_string(finding->path), finding->line);
  if (!line || !finding->column || finding->end_line != finding->line ||
      !g_utf8_validate(line, -1, NULL) || finding->end_column <= finding->column ||
      finding->end_column > g_utf8_strlen(line, -1) + 1 ||
      finding->end_column - finding->column > LONGEST)
    return NULL;
  return g_utf8_substring(line, finding->column - 1, finding->end_column - 1);
}

static char *stall_phrase(const Finding *finding) {
  const char *phrase = "holds the host";
  for (size_t i = 0; i < G_N_ELEMENTS(STALL_PHRASES); i++)
    if (strcmp(STALL_PHRASES[i].rule, finding->rule) == 0) phrase = STALL_PHRASES[i].phrase;
  const char *inner = json_string_value(json_object_get(finding->extra, "library_line"));
  g_autofree char *subject = inner ? g_strdup(file_label(inner)) : call_text(finding);
  if (!subject) return g_strdup(phrase);
  return g_strdup_printf(inner ? "%s %s" : "`%s` %s", subject, phrase);
}

// Without lines, a program's name alone would be the place of all its rows.
static char *place_of(const Finding *finding) {
  const json_t *offset = json_object_get(finding->extra, "offset");
  if (!finding->line && !json_integer_value(offset)) return g_strdup(path_shorten(finding->path));
  return frame_describe(
      &(Frame){finding->path, .line = finding->line, .offset = json_integer_value(offset)});
}

static LedgerRow row_for(const Analysis *analysis, const Profile *profile, const Stall *stall) {
  const Finding *finding = stall->finding;
  const char *phrase = stall->phrase;
  LedgerRow row = {stall,
                   finding->rule,
                   g_intern_string(finding->path),
                   finding->line,
                   (uint32_t)json_integer_value(json_object_get(finding->extra, "offset")),
                   place_of(finding),
                   phrase ? g_strdup(phrase) : stall_phrase(finding),
                   0,
                   g_new0(double, profile->devices->len)};
  for (guint id = 1; id < analysis->stalls->len; id++) {
    if (id != stall->id && ((Stall *)analysis->stalls->pdata[id])->part_of != stall->id) continue;
    row.idle_us += profile_charged_us(profile, NULL, id);
    for (guint i = 0; i < profile->devices->len; i++)
      row.device_idle_us[i] += profile_charged_us(profile, profile_device(profile, i), id);
  }
  return row;
}

static void row_clear(void *element) {
  LedgerRow *row = element;
  g_free(row->place);
  g_free(row->phrase);
  g_free(row->device_idle_us);
}

static int most_idle_first(const void *a, const void *b) {
  double first = ((const LedgerRow *)a)->idle_us, second = ((const LedgerRow *)b)->idle_us;
  return (first < second) - (first > second);
}

static void find_idlest_other(Ledger *ledger, const Ranks *ranks) {
  enum { SHARE = 4 };
  for (guint i = 0; i < ledger->job->results->len; i++) {
    const Result *other = job_result(ledger->job, i);
    const LoopTotals *loop = other == ledger->result ? NULL : result_main_loop(other);
    if (!loop || !loop->profile || loop->profile->all.us * SHARE < ledger->profile->all.us)
      continue;
    const RankRow *row = ranks_row_of(ranks, other);
    double percent = profile_worst_idle_percent(loop->profile) -
                     100 * ranks_transfer_alone_us(ranks, loop) / MAX(loop->profile->all.us, 1);
    if (row && row->follows_server) percent = 100 * (1 - row->busy_us / MAX(row->step_us, 1e-9));
    if (ledger->idlest_other && percent <= ledger->other_idle_percent) continue;
    ledger->idlest_other = other;
    ledger->other_idle_percent = percent;
  }
}

Ledger *ledger_new(Analysis *analysis, const Job *job, const Ranks *ranks, const Result *result) {
  const LoopTotals *loop = result_main_loop(result);
  if (!loop || !loop->profile) return NULL;
  const Profile *profile = loop->profile;
  Ledger *ledger = g_new(Ledger, 1);
  *ledger = (Ledger){profile,
                     job,
                     result,
                     loop,
                     profile_per_step(profile, profile->all.us),
                     profile_per_step(profile, profile->all.idle_us),
                     g_array_new(FALSE, FALSE, sizeof(LedgerRow)),
                     .together = g_ptr_array_new()};
  g_array_set_clear_func(ledger->rows, row_clear);
  ledger->collectives = result_collectives_id(result);
  find_idlest_other(ledger, ranks);
  ledger->stalls = analysis->stalls;
  result_phases(result, ledger->phase_us);
  for (guint id = 1; id < analysis->stalls->len; id++) {
    const Stall *stall = analysis->stalls->pdata[id];
    if (!stall->finding) continue;
    LedgerRow row = row_for(analysis, profile, stall);
    stall->finding->cost.idle_us = row.idle_us;
    g_array_append_val(ledger->rows, row);
  }
  g_array_sort(ledger->rows, most_idle_first);
  return ledger;
}

void ledger_free(Ledger *ledger) {
  g_array_unref(ledger->rows);
  g_ptr_array_unref(ledger->together);
  g_free(ledger);
}

const LedgerRow *ledger_row_of(const Ledger *ledger, uint32_t stall) {
  const Stall *own = stall < ledger->stalls->len ? ledger->stalls->pdata[stall] : NULL;
  if (own && own->part_of) stall = own->part_of;
  for (guint i = 0; i < ledger->rows->len; i++)
    if (ledger_row(ledger, i)->stall->id == stall) return ledger_row(ledger, i);
  return NULL;
}

double ledger_unexplained_us(const Ledger *ledger, int device) {
  double us = device < 0 ? ledger->idle_us
                         : profile_per_step(ledger->profile,
                                            profile_device(ledger->profile, device)->idle_us);
  for (guint i = 0; i < ledger->rows->len; i++)
    us -=
        device < 0 ? ledger_row(ledger, i)->idle_us : ledger_row(ledger, i)->device_idle_us[device];
  return MAX(us, 0);
}

double ledger_even_wait_us(const Ledger *ledger, int device) {
  if (!ledger->collectives || ledger_row_of(ledger, ledger->collectives)) return 0;
  return profile_charged_us(ledger->profile,
                            device < 0 ? NULL : profile_device(ledger->profile, device),
                            ledger->collectives);
}

static int race_rank(const Finding *finding) {
  if (g_str_equal(finding->rule, "hang")) return 2 * (int)finding->severity;
  return g_str_equal(finding->rule, "stream-race") ? (int)finding->severity : 0;
}

// Wrong results come before slow ones. Idle time decides between fixes that pay only together.
static int most_valuable_first(const void *a, const void *b) {
  const Finding *first = *(Finding *const *)a, *second = *(Finding *const *)b;
  if (race_rank(first) != race_rank(second)) return race_rank(second) - race_rank(first);
  if (first->cost.saving_us != second->cost.saving_us)
    return first->cost.saving_us < second->cost.saving_us ? 1 : -1;
  return (first->cost.idle_us < second->cost.idle_us) -
         (first->cost.idle_us > second->cost.idle_us);
}

// While one wait remains, the host can't run ahead, and removing the others gains little.
static void find_group(Ledger *ledger, const Savings *savings) {
  double steps = (double)ledger->loop->steps;
  ledger->together_us = savings->stalls_us / steps;
  for (guint i = 0; i < ledger->rows->len; i++) {
    const LedgerRow *row = ledger_row(ledger, i);
    if (rule_is_idle_cause(row->rule)) continue;
    Worth worth = savings->stalls[row->stall->id];
    ledger->one_by_one_us += worth.alone_us / steps;
    if (row->stall->finding && worth.last_us > 1.5 * worth.alone_us &&
        (worth.last_us - worth.alone_us) / steps > negligible * ledger->step_us)
      g_ptr_array_add(ledger->together, (void *)row);
  }
  if (ledger->together->len < 2 || ledger->together_us <= 1.25 * ledger->one_by_one_us)
    ledger->together->len = 0;
}

void ledger_value(Ledger *ledger, Analysis *analysis, const Savings *savings) {
  for (guint id = 1; id < analysis->stalls->len; id++) {
    Finding *finding = ((Stall *)analysis->stalls->pdata[id])->finding;
    if (!finding) continue;
    finding->cost.saving_us = savings->stalls[id].alone_us;
    finding->cost.saving_with_others_us = savings->stalls[id].last_us;
  }
  g_ptr_array_sort(analysis->report->findings, most_valuable_first);
  if (!ledger) return;
  ledger->predicted_us =
      MAX(ledger->step_us - savings->in_steps_us / (double)ledger->loop->steps, 0);
  find_group(ledger, savings);
}
