#include "check/present/overview.h"

#include <string.h>

#include "check/query.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"

enum { FIRST_FINDINGS = 10, FIRST_FOLDERS = 10, CODE_SHOWN = 80 };

typedef struct {
  char *name;
  size_t counts[SEVERITY_ERROR + 1];
} Tally;

static void tally_free(void *tally) {
  g_free(((Tally *)tally)->name);
  g_free(tally);
}

static size_t failing(const Tally *tally) {
  return tally->counts[SEVERITY_ERROR] + tally->counts[SEVERITY_WARNING];
}

static int compare_tallies(const void *left, const void *right) {
  const Tally *a = *(Tally *const *)left, *b = *(Tally *const *)right;
  if (failing(a) != failing(b)) return failing(a) < failing(b) ? 1 : -1;
  size_t a_notes = a->counts[SEVERITY_NOTE], b_notes = b->counts[SEVERITY_NOTE];
  return a_notes != b_notes ? (a_notes < b_notes) - (a_notes > b_notes) : strcmp(a->name, b->name);
}

static char *rule_of(const Finding *finding) {
  return g_strdup(finding->rule);
}

static char *folder_of(const Finding *finding) {
  return g_path_get_dirname(path_shorten(finding->path));
}

// The largest first.
static GPtrArray *count_by(const Report *report, char *(*name_of)(const Finding *finding)) {
  GPtrArray *tallies = g_ptr_array_new_with_free_func(tally_free);
  g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    g_autofree char *name = name_of(finding);
    Tally *tally = g_hash_table_lookup(by_name, name);
    if (!tally) {
      g_ptr_array_add(tallies, tally = g_new0(Tally, 1));
      tally->name = g_steal_pointer(&name);
      g_hash_table_insert(by_name, tally->name, tally);
    }
    tally->counts[finding->severity]++;
  }
  g_ptr_array_sort(tallies, compare_tallies);
  return tallies;
}

static void append_row(GString *out, const Tally *tally) {
  g_string_append_printf(out, "%8zu %8zu %6zu  ", tally->counts[SEVERITY_ERROR],
                         tally->counts[SEVERITY_WARNING], tally->counts[SEVERITY_NOTE]);
  append_terminal_text(out, tally->name);
  g_string_append_c(out, '\n');
}

static void append_table(GString *out, const char *heading, const GPtrArray *tallies, guint most) {
  g_string_append_printf(out, "%s  errors warnings  notes  %s\n", out->len ? "\n" : "", heading);
  guint shown = tallies->len > most + 1 ? most : tallies->len;
  g_autofree char *others = g_strdup_printf("(%u others)", tallies->len - shown);
  Tally rest = {.name = others};
  for (guint i = 0; i < tallies->len; i++) {
    const Tally *tally = tallies->pdata[i];
    if (i < shown) append_row(out, tally);
    for (size_t j = 0; i >= shown && j < G_N_ELEMENTS(rest.counts); j++)
      rest.counts[j] += tally->counts[j];
  }
  if (shown < tallies->len) append_row(out, &rest);
}

// Not in a finding's form, or an editor would list it twice.
static void append_entry(GString *out, int number, const Finding *finding, guint alike) {
  g_string_append_printf(out, "%3d. ", number);
  append_terminal_text(out, path_shorten(finding->path));
  if (finding->cell) g_string_append_printf(out, ":cell %d", finding->cell);
  g_string_append_printf(out, ":%d  %s, %s", finding->line, finding->rule,
                         severity_name(finding->severity));
  if (finding->cost.measured) {
    g_string_append(out, ", ");
    append_cost(out, &finding->cost);
  } else if (finding->priority.frequency != FREQUENCY_NEVER) {
    g_string_append_printf(out, ", %s", frequency_name((Frequency)finding->priority.frequency));
  }
  if (alike) g_string_append_printf(out, "; %u more of the same cause", alike);
  g_autofree char *code = g_strstrip(g_utf8_make_valid(finding->source ? finding->source : "", -1));
  bool is_long = g_utf8_strlen(code, -1) > CODE_SHOWN;
  if (is_long) *g_utf8_offset_to_pointer(code, CODE_SHOWN) = '\0';
  g_string_append(out, "\n       ");
  append_terminal_text(out, code);
  g_string_append(out, is_long ? "…\n" : "\n");
}

static bool share_line(const Finding *a, const Finding *b) {
  return a->line == b->line && a->cell == b->cell && strcmp(a->path, b->path) == 0;
}

void overview_open(Report *report) {
  size_t count = report->findings->len - report_count(report, SEVERITY_NOTE);
  if (count <= FIRST_FINDINGS) return;
  Finding *const *findings = (Finding *const *)report->findings->pdata;
  g_string_append_printf(report->headline, "Of %zu errors and warnings, fix these first:\n", count);
  const Finding *listed[FIRST_FINDINGS];
  for (guint i = 0, next = 0, shown = 0; i < count && shown < FIRST_FINDINGS; i = next) {
    while (next < count && findings[next]->priority.cause == findings[i]->priority.cause) next++;
    bool is_listed = false;
    for (guint j = 0; j < shown; j++) is_listed |= share_line(listed[j], findings[i]);
    if (is_listed) continue;
    listed[shown++] = findings[i];
    append_entry(report->headline, (int)shown, findings[i], next - i - 1);
  }
  g_autoptr(GPtrArray) rules = count_by(report, rule_of), folders = count_by(report, folder_of);
  append_table(report->headline, "rule", rules, rules->len);
  append_table(report->headline, "folder", folders, FIRST_FOLDERS);
}

static json_t *tallies_to_json(const GPtrArray *tallies, const char *key) {
  json_t *list = json_array();
  for (guint i = 0; i < tallies->len; i++) {
    const Tally *tally = tallies->pdata[i];
    json_array_append_new(list, json_pack("{so sI sI sI}", key, json_text(tally->name), "errors",
                                          (json_int_t)tally->counts[SEVERITY_ERROR], "warnings",
                                          (json_int_t)tally->counts[SEVERITY_WARNING], "notes",
                                          (json_int_t)tally->counts[SEVERITY_NOTE]));
  }
  return list;
}

void overview_add_statistics(Report *report) {
  g_autoptr(GPtrArray) rules = count_by(report, rule_of), folders = count_by(report, folder_of);
  json_object_set_new(report->summary, "statistics",
                      json_pack("{so so}", "rules", tallies_to_json(rules, "rule"), "folders",
                                tallies_to_json(folders, "folder")));
  if (!rules->len) return;
  append_table(report->headline, "rule", rules, rules->len);
  append_table(report->headline, "folder", folders, folders->len);
}
