// The analysis is asked while it stands. What became of its findings afterwards, through comments,
// the configuration and the baseline, is read from the report that is left.
#include "check/present/explain.h"

#include <string.h>

#include "report/error.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"
#include "workspace/notebook.h"

enum { MOST_VALUES = 16, CODE_SHOWN = 44, MOST_CALLS = 8 };

// A stall on the line, as the analysis judged it.
typedef struct {
  const char *rule;
  char *code, *why;
  int column;
  bool is_finding;
} Verdict;

typedef struct {
  ExplainedPlace place;
  const Notebook *notebook;
  int code_line;       // counted through all cells
  const char *source;  // its text
  Explanation *explanation;
  GArray *verdicts;
  bool is_read;
} Inquiry;

static void verdict_clear(void *element) {
  g_free(((Verdict *)element)->code);
  g_free(((Verdict *)element)->why);
}

static const char *hedge(Certainty certainty) {
  return certainty == CERTAINTY_LIKELY     ? "likely "
         : certainty == CERTAINTY_POSSIBLE ? "perhaps "
                                           : "";
}

static void append_frequency(const Inquiry *inquiry, const LineFacts *facts) {
  GString *out = inquiry->explanation->text;
  g_string_append_printf(out, "\nHow often: %s%s",
                         facts->frequency == FREQUENCY_UNKNOWN ? "" : hedge(facts->how_often),
                         frequency_name(facts->frequency));
  if (facts->why && *facts->why) g_string_append_printf(out, ": %s", facts->why);
  g_string_append(out, ".\n");
  for (guint i = 0; facts->chain && i < facts->chain->trace->len; i++) {
    TraceStep step = g_array_index(facts->chain->trace, TraceStep, i);
    if (inquiry->notebook && g_strcmp0(step.path, inquiry->place.path) == 0)
      step.cell = notebook_locate(inquiry->notebook, &step.line);
    write_text_step(out, &step, false);
  }
}

static char *describe(const ValueFacts *value) {
  static const char *const nouns[][2] = {
      [HOLDS_UNKNOWN] = {"not known", "values"}, [HOLDS_NUMBER] = {"a number", "numbers"},
      [HOLDS_TEXT] = {"text", "texts"},          [HOLDS_ARRAY] = {"an array", "arrays"},
      [HOLDS_DEVICE] = {"a device", "devices"},  [HOLDS_MODULE] = {"a model or layer", "layers"},
      [HOLDS_OBJECT] = {"an object", "objects"}};
  GString *text = g_string_new(value->is_container ? "a collection of " : "");
  g_string_append(text, nouns[value->holds][value->is_container]);
  if (value->library) g_string_append_printf(text, " of %s", value->library);
  if (value->holds == HOLDS_NUMBER) {
    g_string_append(text, ", on the host");
  } else if (value->lives != LIVES_UNKNOWN) {
    bool names_it = value->holds == HOLDS_DEVICE || value->holds == HOLDS_TEXT;
    g_string_append_printf(text, ", %s%s the %s", hedge(value->lives_surely),
                           names_it ? "naming" : "on",
                           value->lives == LIVES_ON_DEVICE ? "GPU" : "host");
  } else if (value->holds == HOLDS_ARRAY) {
    g_string_append(text, ", in a place that is not known");
  }
  return g_string_free(text, FALSE);
}

// Of a long expression, or one that goes on in later lines, the start and what the line has of its
// end.
static char *code_of(const ValueFacts *value, const char *source) {
  const char *start = source;
  for (int column = 1; *start && column < value->column; column++) start = g_utf8_next_char(start);
  size_t size = value->end - value->start;
  g_autofree char *code = g_utf8_make_valid(start, (gssize)MIN(size, strlen(start)));
  const char *goes_on = size > strlen(start) ? "…" : "";
  long length = g_utf8_strlen(code, -1);
  if (length <= CODE_SHOWN) return g_strconcat(code, goes_on, NULL);
  g_autofree char *head = g_utf8_substring(code, 0, CODE_SHOWN / 2 - 1);
  return g_strconcat(head, "…", g_utf8_offset_to_pointer(code, length - CODE_SHOWN / 2), goes_on,
                     NULL);
}

static bool is_literal(const char *code) {
  return !*code || strchr("\"'-.0123456789", *code) || strcmp(code, "True") == 0 ||
         strcmp(code, "False") == 0 || strcmp(code, "None") == 0;
}

static void append_values(const Inquiry *inquiry, CheckAnalysis *analysis) {
  GString *out = inquiry->explanation->text;
  g_autoptr(GArray) values =
      query_values(analysis, inquiry->place.path, inquiry->code_line, inquiry->code_line);
  g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *source = g_utf8_make_valid(inquiry->source, -1);
  for (guint i = 0; i < values->len && g_hash_table_size(shown) < MOST_VALUES; i++) {
    const ValueFacts *value = &g_array_index(values, ValueFacts, i);
    g_autofree char *code = code_of(value, source), *what = describe(value);
    bool is_named = !strpbrk(code, "([{ ");
    if (is_literal(code) || (value->holds == HOLDS_UNKNOWN && !is_named)) continue;
    if (!g_hash_table_add(shown, g_strconcat(code, "\n", what, NULL))) continue;
    inquiry->explanation->concerns_gpu |=
        value->holds == HOLDS_ARRAY || value->holds == HOLDS_DEVICE;
    g_string_append(out, g_hash_table_size(shown) == 1 ? "\nValues:\n  `" : "  `");
    append_terminal_text(out, code);
    g_string_append_printf(out, "`: %s\n", what);
  }
}

static void append_calls(const Inquiry *inquiry, const GPtrArray *calls) {
  GString *out = inquiry->explanation->text;
  int count = 0;
  for (guint i = 0; i < calls->len && count < MOST_CALLS; i++) {
    const StallingCall *call = calls->pdata[i];
    if (call->line != inquiry->code_line || strcmp(call->path, inquiry->place.path) != 0) continue;
    g_autofree char *text =
        g_strdup_printf("  %s `%s`, in %s", call->is_sure ? "calls" : "may call", call->callee,
                        path_shorten(call->callee_path));
    if (!count++) g_string_append(out, "\nCalls that lead to a stall:\n");
    append_terminal_text(out, text);
    g_string_append_c(out, '\n');
    inquiry->explanation->concerns_gpu = true;
  }
}

// The analysis says how surely the line is hot. Doubt of the stall itself may be what decides.
static char *reason_for(const StallFacts *stall) {
  const char *doubt = "";
  if (stall->stalls == CERTAINTY_LIKELY && stall->reported == CERTAINTY_LIKELY)
    doubt = "; that it stalls is likely, but not proved";
  if (stall->stalls == CERTAINTY_POSSIBLE)
    doubt = "; whether it stalls depends on its data, of which too little is known";
  return g_strconcat(stall->why, doubt, NULL);
}

static void inquire(CheckAnalysis *analysis, G_GNUC_UNUSED Report *report, void *data) {
  Inquiry *inquiry = data;
  g_autoptr(LineFacts) facts = query_line(analysis, inquiry->place.path, inquiry->code_line);
  if (!facts) return;
  inquiry->is_read = true;
  GString *out = inquiry->explanation->text;
  append_terminal_text(out, path_shorten(inquiry->place.path));
  if (inquiry->place.cell) g_string_append_printf(out, ":cell %d", inquiry->place.cell);
  g_string_append_printf(out, ":%d", inquiry->place.line);
  g_autofree char *within = facts->function && *facts->function
                                ? g_strconcat(", in `", facts->function, "`", NULL)
                                : NULL;
  append_terminal_text(out, within ? within : "");
  g_string_append(out, "\n  ");
  append_terminal_text(out, inquiry->source + strspn(inquiry->source, " \t"));
  g_string_append_c(out, '\n');
  append_frequency(inquiry, facts);
  append_values(inquiry, analysis);
  for (guint i = 0; i < facts->stalls->len; i++) {
    const StallFacts *stall = &g_array_index(facts->stalls, StallFacts, i);
    Verdict verdict = {stall->rule, g_strdup(stall->code), reason_for(stall), stall->column,
                       stall->reported != CERTAINTY_NONE};
    g_array_append_val(inquiry->verdicts, verdict);
  }
}

static bool is_at(const Finding *finding, ExplainedPlace place) {
  return finding->line == place.line && finding->cell == place.cell &&
         strcmp(finding->path, place.path) == 0;
}

// Any rule's, since of several at one place only the most specific is reported.
static bool has_finding_for(const Report *report, ExplainedPlace place, const Verdict *verdict) {
  for (guint i = 0; report && i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if (is_at(finding, place) && finding->column == verdict->column) return true;
  }
  return false;
}

static const char *why_dropped(Discovery *discovery, CheckerOptions options, ExplainedPlace place,
                               const Verdict *verdict) {
  const FileSet *set = discovery->sets->pdata[0];
  Finding sample = {.rule = verdict->rule};
  if (!config_adjust(set->config, path_below(set->root, place.path), &sample))
    return "its rule is `off` in " CONFIG_FILE;
  bool has_baseline = options.baseline || (set->config->baseline && !options.no_baseline);
  options.baseline = NULL;
  options.no_baseline = true;
  g_autoptr(Report) bare = has_baseline ? checker_run(discovery, &options, NULL) : NULL;
  return has_finding_for(bare, place, verdict) ? "the baseline accepts it"
                                               : "a `gpu-ok` comment accepts it";
}

static void append_reported(GString *out, const Finding *finding, const GArray *verdicts) {
  g_string_append_printf(out, "\nReported as %s %s [%s]",
                         finding->severity == SEVERITY_ERROR ? "an" : "a",
                         severity_name(finding->severity), finding->rule);
  for (guint i = 0; i < verdicts->len; i++) {
    const Verdict *verdict = &g_array_index(verdicts, Verdict, i);
    if (verdict->column != finding->column || verdict->rule != finding->rule || !verdict->why)
      continue;
    g_string_append_printf(out, ": %s", verdict->why);
    break;
  }
  g_string_append(out, ".");
  g_autofree char *message = finding_full_message(finding);
  g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
  for (char **line = lines; *line; line++) {
    g_string_append(out, "\n  ");
    append_terminal_text(out, *line);
  }
  g_string_append_c(out, '\n');
}

static void append_verdicts(const Inquiry *inquiry, const Report *report, Discovery *discovery,
                            CheckerOptions options) {
  GString *out = inquiry->explanation->text;
  size_t size_before = out->len;
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    if (is_at(finding, inquiry->place)) append_reported(out, finding, inquiry->verdicts);
  }
  for (guint i = 0; i < inquiry->verdicts->len; i++) {
    const Verdict *verdict = &g_array_index(inquiry->verdicts, Verdict, i);
    if (has_finding_for(report, inquiry->place, verdict)) continue;
    g_string_append(out, "\nNot reported: `");
    append_terminal_text(out, verdict->code);
    g_string_append_printf(out, "` [%s]: %s.\n", verdict->rule,
                           verdict->is_finding
                               ? why_dropped(discovery, options, inquiry->place, verdict)
                               : verdict->why);
  }
  inquiry->explanation->concerns_gpu |= out->len > size_before;
  if (out->len == size_before)
    g_string_append(
        out, "\nNot reported: nothing on this line itself is known to make the host wait.\n");
}

// 0 if the notebook has no such line of code.
static int line_in_code(const Notebook *notebook, ExplainedPlace place) {
  int line = notebook_lines_before(notebook, place.cell) + place.line, again = line;
  bool exists = (guint)line <= notebook->lines->len &&
                notebook_locate(notebook, &again) == place.cell && again == place.line;
  return exists ? line : 0;
}

static GPtrArray *lines_of(const FileSet *set, CheckFile file, const CheckerOptions *options,
                           const char *path) {
  GBytes *unsaved = options->unsaved ? g_hash_table_lookup(options->unsaved, path) : NULL;
  if (unsaved) file.content = unsaved;
  return file_set_lines(set, &file);
}

static const char *why_unread(const Report *report, const char *path) {
  for (guint i = 0; i < report->skipped->len; i++) {
    const Skip *skip = &g_array_index(report->skipped, Skip, i);
    if (g_strcmp0(skip->path, path) == 0) return skip->reason;
  }
  return "its path is that of a test, a benchmark, or a conversion or build script; `--hot` makes "
         "it count";
}

bool explain_line(Discovery *discovery, CheckerOptions options, ExplainedPlace place,
                  Explanation *explanation, GError **error) {
  *explanation = (Explanation){.text = g_string_new("")};
  const char *name = path_shorten(place.path);
  const FileSet *set = discovery->sets->len ? discovery->sets->pdata[0] : NULL;
  const CheckFile *file = set ? file_set_find(set, place.path) : NULL;
  if (!file)
    return error_set(error, "%s is not checked: it is excluded, ignored or no source file", name);
  if (path_is_notebook(place.path) != (place.cell > 0)) {
    return error_set(
        error, place.cell ? "%s has no cells" : "name the cell too, as in '%s:cell 2:1'", name);
  }
  g_autoptr(Notebook) notebook = place.cell ? notebook_read(place.path, NULL, error) : NULL;
  if (place.cell && !notebook) return false;
  g_autoptr(GPtrArray) lines =
      notebook ? g_ptr_array_ref(notebook->lines) : lines_of(set, *file, &options, place.path);
  int line = notebook ? line_in_code(notebook, place) : place.line;
  if (line < 1 || (guint)line > lines->len) {
    return error_set(error, "%s has no line %d%s", name, place.line,
                     notebook ? " of code in that cell" : "");
  }
  g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(Verdict));
  g_array_set_clear_func(verdicts, verdict_clear);
  Inquiry inquiry = {place, notebook, line, lines->pdata[line - 1], explanation, verdicts, false};
  CheckerOptions asking = options;
  asking.inspect = inquire;
  asking.inspect_data = &inquiry;
  asking.keeps_calls = true;
  g_autoptr(Report) report = checker_run(discovery, &asking, error);
  if (!report) return false;
  if (!inquiry.is_read)
    return error_set(error, "%s is not read: %s", name, why_unread(report, place.path));
  append_calls(&inquiry, report->calls);
  append_verdicts(&inquiry, report, discovery, options);
  return true;
}

void explanation_clear(Explanation *explanation) {
  if (explanation->text) g_string_free(explanation->text, TRUE);
}
