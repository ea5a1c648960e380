#include "run/profile/ledger.h"

#include <string.h>

#include "report/files.h"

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
  g_autofree char *subject = inner ? g_path_get_basename(inner) : call_text(finding);
  if (!subject) return g_strdup(phrase);
  return g_strdup_printf(inner ? "%s %s" : "`%s` %s", subject, phrase);
}

static LedgerRow row_for(const Analysis *analysis, const Folded *folded, const Stall *stall) {
  const Profile *profile = folded->profile;
  const Finding *finding = stall->finding;
  const char *phrase = blames_phrase(folded->blames, stall->id);
  LedgerRow row = {stall,
                   finding->rule,
                   g_intern_string(finding->path),
                   finding->line,
                   g_strdup_printf("%s%s%.0d", path_shorten(finding->path),
                                   finding->line ? ":" : "", finding->line),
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

static const Folded *idlest_other(const Folded *all, guint count, const Folded *main) {
  enum { SHARE = 4 };
  const Folded *idlest = NULL;
  for (const Folded *one = all; one < all + count; one++) {
    if (one == main || !one->profile || one->profile->all.us * SHARE < main->profile->all.us)
      continue;
    if (!idlest ||
        profile_worst_idle_percent(one->profile) > profile_worst_idle_percent(idlest->profile))
      idlest = one;
  }
  return idlest;
}

Ledger *ledger_new(Analysis *analysis, const Folded *all) {
  guint count = analysis->recording->processes->len;
  const Folded *folded = all;
  while (folded < all + count && !folded->blames) folded++;
  if (folded == all + count) return NULL;
  const Profile *profile = folded->profile;
  Ledger *ledger = g_new(Ledger, 1);
  *ledger = (Ledger){profile,
                     folded->process,
                     process_loop(folded->process, folded->process->main_loop),
                     profile_per_step(profile, profile->all.us),
                     profile_per_step(profile, profile->all.idle_us),
                     g_array_new(FALSE, FALSE, sizeof(LedgerRow)),
                     idlest_other(all, count, folded),
                     .together = g_ptr_array_new()};
  g_array_set_clear_func(ledger->rows, row_clear);
  g_autofree double *idle_us = g_new0(double, analysis->stalls->len);
  for (guint id = 1; id < analysis->stalls->len; id++)
    idle_us[id] = profile_charged_us(profile, NULL, id);
  blames_report(folded->blames, idle_us, ledger->step_us, profile->all.steps);
  for (guint id = 1; id < analysis->stalls->len; id++) {
    const Stall *stall = analysis->stalls->pdata[id];
    if (!stall->finding) continue;
    LedgerRow row = row_for(analysis, folded, stall);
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

const LedgerRow *ledger_row_of(const Ledger *ledger, const Analysis *analysis, uint32_t stall) {
  const Stall *own = analysis->stalls->pdata[stall];
  for (guint i = 0; own && i < ledger->rows->len; i++)
    if (ledger_row(ledger, i)->stall->id == (own->part_of ? own->part_of : stall))
      return ledger_row(ledger, i);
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

static int race_rank(const Finding *finding) {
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
  double steps = ledger->loop->steps->len;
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
  ledger->predicted_us = MAX(ledger->step_us - savings->in_steps_us / ledger->loop->steps->len, 0);
  find_group(ledger, savings);
}
