// Findings are paired with entries in passes, from the closest likeness to the loosest, so that
// when a line is copied it is the copy that counts as new.
#include "report/baseline.h"

#include <string.h>
#include <sys/stat.h>

#include "report/error.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/hidden_text.h"
#include "report/rules.h"
#include "report/source_text.h"
#include "report/writers.h"

struct Baseline {
  json_t *document;
  GPtrArray *calls;
  char *path;
};

typedef enum { SAME_FUNCTION, SAME_FILE, SAME_ASCII, LIKENESS_COUNT } Likeness;

static const char *text_of(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key));
}

static bool check_saved_report(const json_t *document, const char *path, const char *tool,
                               GError **error) {
  const json_t *schema = json_object_get(document, "schema");
  const json_t *findings = json_object_get(document, "findings");
  const char *writer = text_of(document, "tool");
  if (!json_is_integer(schema) || !writer) {
    return error_set(error, "%s is not a gpuguard JSON report or baseline", path);
  }
  if (json_integer_value(schema) != REPORT_SCHEMA) {
    return error_set(error, "%s is from another version of gpuguard: its schema is %lld, not %d",
                     path, json_integer_value(schema), REPORT_SCHEMA);
  }
  if (strcmp(writer, tool) != 0) {
    return error_set(error, "%s was written by `%s`, not by `gpuguard %s`", path, writer, tool);
  }
  if (!json_is_array(findings)) return error_set(error, "%s has no list of findings", path);
  for (size_t i = 0; i < json_array_size(findings); i++) {
    json_t *entry = json_array_get(findings, i);
    if (!text_of(entry, "rule") || !text_of(entry, "path")) {
      return error_set(error, "%s: finding %zu lacks its rule or path", path, i + 1);
    }
    g_autofree char *typed = g_strstrip(g_strdup(text_of(entry, "rule")));
    const Rule *rule = rule_find_as_typed(typed);
    if (!rule)
      return error_set(error, "%s: finding %zu has the unknown rule '%s'", path, i + 1, typed);
    json_object_set_new(entry, "rule", json_string(rule->id));
  }
  return true;
}

json_t *saved_report_load(const char *path, const char *tool, GError **error) {
  json_auto_t *document = file_read_json(path, error);
  bool good = document && check_saved_report(document, path, tool, error);
  return good ? json_incref(document) : NULL;
}

static bool read_calls(Baseline *baseline, const char *path, GError **error) {
  const json_t *calls = json_object_get(baseline->document, "calls");
  if (!calls) return true;
  if (!json_is_array(calls)) return error_set(error, "%s: its calls are not a list", path);
  baseline->calls = calls_new();
  for (size_t i = 0; i < json_array_size(calls); i++) {
    if (calls_add_from_json(baseline->calls, json_array_get(calls, i))) continue;
    return error_set(error, "%s: call %zu lacks its path, scope, callee_path, callee or source",
                     path, i + 1);
  }
  return true;
}

Baseline *baseline_parse(const char *path, GBytes *content, const char *tool, GError **error) {
  g_autoptr(Baseline) baseline = g_new0(Baseline, 1);
  baseline->document = json_parse_file_text(path, content, error);
  // A report that was itself held to a baseline lists apart what that accepted.
  json_t *compared = json_object_get(json_object_get(baseline->document, "summary"), "baseline");
  json_array_extend(json_object_get(baseline->document, "findings"),
                    json_object_get(compared, "accepted"));
  bool good = baseline->document && check_saved_report(baseline->document, path, tool, error) &&
              read_calls(baseline, path, error);
  return good ? g_steal_pointer(&baseline) : NULL;
}

Baseline *baseline_load(const char *path, const char *tool, GError **error) {
  g_autoptr(GBytes) content = file_read(path, error);
  Baseline *baseline = content ? baseline_parse(path, content, tool, error) : NULL;
  if (baseline) baseline->path = realpath(path, NULL);
  return baseline;
}

// The first bytes of a regular file; empty for anything else.
static char *start_of(const char *path) {
  enum { SIZE = 4096 };
  char *start = g_malloc0(SIZE);
  bool is_file = g_file_test(path, G_FILE_TEST_IS_REGULAR) && !g_str_has_prefix(path, "/dev/std");
  FILE *file = is_file ? fopen(path, "re") : NULL;
  if (!file) return start;
  start[fread(start, 1, SIZE - 1, file)] = '\0';
  fclose(file);
  return start;
}

bool file_is_baseline(const char *path) {
  g_autofree char *start = start_of(path);
  return strstr(start, "\"baseline\": true") != NULL;
}

bool baseline_check_replaceable(const char *path, const char *tool, GError **error) {
  g_autofree char *start = start_of(path);
  if (!start[strspn(start, " \t\r\n")]) return true;
  g_auto(GStrv) parts =
      g_regex_split_simple("\"tool\": *\"(check|run|port)\"", start, G_REGEX_RAW, 0);
  if (parts[1] && tool && !g_str_equal(parts[1], tool)) {
    return error_set(error, "--write-baseline would overwrite %s, which `%s` wrote", path,
                     parts[1]);
  }
  return parts[1] || file_is_baseline(path) ||
         error_set(error, "--write-baseline would overwrite %s, which is not a baseline", path);
}

void baseline_free(Baseline *baseline) {
  json_decref(baseline->document);
  g_clear_pointer(&baseline->calls, g_ptr_array_unref);
  free(baseline->path);
  g_free(baseline);
}

const char *baseline_path(const Baseline *baseline) {
  return baseline->path;
}

const GPtrArray *baseline_calls(const Baseline *baseline) {
  return baseline->calls;
}

const json_t *baseline_document(const Baseline *baseline) {
  return baseline->document;
}

static bool is_ascii(char byte) {
  return !(byte & 0x80);
}

static bool is_visible(char byte) {
  return !g_ascii_isspace(byte);
}

static void keep_only(char *text, bool (*keeps)(char byte)) {
  char *end = text;
  for (const char *at = text; *at; at++) {
    if (keeps(*at)) *end++ = *at;
  }
  *end = '\0';
}

char *line_fingerprint(const char *source) {
  char *text = text_normalize(source ? source : "");
  keep_only(text, is_visible);
  return text;
}

static char *key_of(Likeness likeness, const char *rule, const char *path, const char *scope,
                    const char *source) {
  g_autofree char *line = line_fingerprint(source);
  if (likeness == SAME_ASCII) keep_only(line, is_ascii);
  g_autofree char *key = g_strjoin("\n", rule, path ? path : "",
                                   scope && likeness == SAME_FUNCTION ? scope : "", line, NULL);
  return text_normalize(key);
}

// Key to a queue of the entries that are not yet taken.
static GHashTable *index_entries(const json_t *entries, GHashTable *taken, Likeness likeness) {
  GHashTable *index =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
  for (size_t i = 0; i < json_array_size(entries); i++) {
    json_t *entry = json_array_get(entries, i);
    if (g_hash_table_contains(taken, entry)) continue;
    // 0.1.0 wrote U+FFFD for the letters of a file that has a coding line.
    if (likeness == SAME_ASCII && !strstr(text_of(entry, "source") ?: "", "\uFFFD")) continue;
    g_autofree char *key = key_of(likeness, text_of(entry, "rule"), text_of(entry, "path"),
                                  text_of(entry, "scope"), text_of(entry, "source"));
    GQueue *alike = g_hash_table_lookup(index, key);
    if (!alike) g_hash_table_insert(index, g_steal_pointer(&key), alike = g_queue_new());
    g_queue_push_tail(alike, entry);
  }
  return index;
}

static bool is_hidden(const json_t *fields) {
  return json_is_true(json_object_get(fields, SOURCE_HIDDEN_FIELD));
}

// For a line of which one side has only the kept copy, without its strings and comments.
static json_t *hidden_match(const json_t *entries, GHashTable *taken, const Finding *finding,
                            const char *path, Likeness likeness) {
  const char *own = finding->source ?: "";
  for (size_t i = 0; i < json_array_size(entries); i++) {
    json_t *entry = json_array_get(entries, i);
    const char *source = text_of(entry, "source") ?: "", *scope = text_of(entry, "scope") ?: "";
    if (g_hash_table_contains(taken, entry) || strcmp(text_of(entry, "rule"), finding->rule) != 0 ||
        g_strcmp0(text_of(entry, "path"), path) != 0 ||
        (likeness == SAME_FUNCTION && strcmp(scope, finding->scope ?: "") != 0))
      continue;
    if (is_hidden(finding->extra) ? hidden_line_matches(own, source)
                                  : is_hidden(entry) && hidden_line_matches(source, own))
      return entry;
  }
  return NULL;
}

static void match_hidden(GPtrArray *matches, const json_t *entries, GHashTable *taken,
                         const Report *report, const char **names) {
  bool any = false;
  for (size_t i = 0; i < json_array_size(entries); i++)
    any |= is_hidden(json_array_get(entries, i));
  for (Likeness likeness = SAME_FUNCTION; likeness <= SAME_FILE; likeness++) {
    for (guint i = 0; i < report->findings->len; i++) {
      const Finding *finding = report->findings->pdata[i];
      if (matches->pdata[i] || !(any || is_hidden(finding->extra))) continue;
      matches->pdata[i] = hidden_match(entries, taken, finding, names[i], likeness);
      g_hash_table_add(taken, matches->pdata[i]);
    }
  }
}

static guint count_known(GHashTable *known, const Report *report, const char *folder) {
  guint count = 0;
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    g_autofree char *key =
        key_of(SAME_FILE, finding->rule, path_from(folder, finding->path), NULL, finding->source);
    count += g_hash_table_contains(known, key);
  }
  return count;
}

// A report's paths are relative to a folder that it doesn't name. That is this one, unless another
// explains more of the findings: one above their files, or one elsewhere, which left them absolute.
static char *folder_of_report(const json_t *entries, const Report *report) {
  g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) known = index_entries(entries, taken, SAME_FILE);
  g_hash_table_add(folders, g_strdup("/dev/null"));  // no path is below it
  for (guint i = 0; i < report->findings->len; i++) {
    const char *path = ((const Finding *)report->findings->pdata[i])->path;
    for (const char *at = path; at && (at = strchr(at, '/')); at++)
      g_hash_table_add(folders, g_strndup(path, MAX(at - path, 1)));
  }
  const char *best = working_directory();
  guint most = count_known(known, report, best);
  g_autofree const char **all = (const char **)g_hash_table_get_keys_as_array(folders, NULL);
  for (const char **folder = all; *folder; folder++) {
    guint count = count_known(known, report, *folder);
    if (count > most) best = *folder;
    most = MAX(most, count);
  }
  return g_strdup(best);
}

// Each finding's path, as the baseline would have it. `check` may have read only a part of the
// project, in which a file's namesake would pass for it.
static const char **names_in(const json_t *document, const Report *report, PathNamer name_of) {
  bool is_report = !json_is_true(json_object_get(document, "baseline"));
  g_autofree char *folder = is_report && g_str_equal(report->tool, "run")
                                ? folder_of_report(json_object_get(document, "findings"), report)
                                : NULL;
  const char **names = g_new0(const char *, report->findings->len + 1);
  for (guint i = 0; i < report->findings->len; i++) {
    const char *path = ((const Finding *)report->findings->pdata[i])->path;
    names[i] = is_report ? path_from(folder, path) : name_of(path);
  }
  return names;
}

GPtrArray *baseline_match(const Baseline *baseline, const Report *report, PathNamer name_of) {
  const json_t *entries = json_object_get(baseline->document, "findings");
  g_autofree const char **names = names_in(baseline->document, report, name_of);
  GPtrArray *matches = g_ptr_array_new();
  g_ptr_array_set_size(matches, (int)report->findings->len);
  g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
  for (Likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
    g_autoptr(GHashTable) index = index_entries(entries, taken, likeness);
    for (guint i = 0; g_hash_table_size(index) && i < report->findings->len; i++) {
      if (matches->pdata[i]) continue;
      const Finding *finding = report->findings->pdata[i];
      g_autofree char *key =
          key_of(likeness, finding->rule, names[i], finding->scope, finding->source);
      GQueue *alike = g_hash_table_lookup(index, key);
      matches->pdata[i] = alike ? g_queue_pop_head(alike) : NULL;
      g_hash_table_add(taken, matches->pdata[i]);
    }
  }
  match_hidden(matches, entries, taken, report, names);
  return matches;
}

static bool has_match(G_GNUC_UNUSED Finding *finding, size_t index, void *matches) {
  return ((GPtrArray *)matches)->pdata[index] != NULL;
}

size_t baseline_apply(const Baseline *baseline, Report *report, PathNamer name_of) {
  g_autoptr(GPtrArray) matches = baseline_match(baseline, report, name_of);
  return report_drop(report, has_match, matches);
}

static char *entry_of(const Finding *finding, PathNamer name_of) {
  g_autofree char *source = g_strdup(finding->source ? finding->source : "");
  json_auto_t *entry = json_pack("{so so ss so}", "path", json_text(name_of(finding->path)),
                                 "scope", json_text(finding->scope), "rule", finding->rule,
                                 "source", json_text(g_strstrip(source)));
  if (is_hidden(finding->extra)) json_object_set_new(entry, SOURCE_HIDDEN_FIELD, json_true());
  return json_dumps(entry, 0);
}

static int compare_texts(const void *left, const void *right) {
  return strcmp(*(char *const *)left, *(char *const *)right);
}

// Sets `old` to NULL if there is no such file yet.
static bool load_old(const char *path, const char *tool, Baseline **old, GError **error) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return true;
  *old = baseline_load(path, tool, error);
  if (!*old) g_prefix_error(error, "cannot keep the entries of the files that were not checked: ");
  return *old != NULL;
}

static void keep_old_entries(GPtrArray *entries, const Baseline *old, const char *key,
                             BaselineCovers covers, void *data) {
  if (!old || !covers) return;
  const json_t *list = json_object_get(old->document, key);
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *entry = json_array_get(list, i);
    if (!covers(text_of(entry, "path"), data)) g_ptr_array_add(entries, json_dumps(entry, 0));
  }
}

static void append_sorted(GString *out, GPtrArray *entries) {
  g_ptr_array_sort(entries, compare_texts);
  for (guint i = 0; i < entries->len; i++) {
    g_string_append_printf(out, "%s\n  %s", i ? "," : "", (char *)entries->pdata[i]);
  }
}

// A file that was not checked gains only the calls that lead to the findings now accepted.
static void append_calls(GString *out, const GPtrArray *calls, PathNamer name_of,
                         const Baseline *old, BaselineCovers covers, void *data) {
  g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free);
  keep_old_entries(entries, old, "calls", covers, data);
  g_autofree CallNovelty *novelty =
      old && old->calls ? calls_compare(calls, old->calls, name_of) : NULL;
  for (guint i = 0; i < calls->len; i++) {
    const StallingCall *call = calls->pdata[i];
    bool is_covered = !novelty || !covers || covers(name_of(call->path), data);
    if (!is_covered && (novelty[i] == CALL_KNOWN || !call->leads_to_asked)) continue;
    json_auto_t *entry = call_to_json(call, name_of);
    g_ptr_array_add(entries, json_dumps(entry, 0));
  }
  g_string_append(out, "\n], \"calls\": [");
  append_sorted(out, entries);
}

bool baseline_save(const char *path, const Report *report, PathNamer name_of, GError **error) {
  return baseline_save_part(path, report, name_of, NULL, NULL, error);
}

// Sorted, one entry a line and without line numbers, so that the file changes only with the
// findings, and merges well.
bool baseline_save_part(const char *path, const Report *report, PathNamer name_of,
                        BaselineCovers covers, void *data, GError **error) {
  g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free);
  g_autoptr(Baseline) old = NULL;
  if (!baseline_check_replaceable(path, report->tool, error)) return false;
  if (covers && !load_old(path, report->tool, &old, error)) return false;
  keep_old_entries(entries, old, "findings", covers, data);
  for (guint i = 0; i < report->findings->len; i++) {
    g_ptr_array_add(entries, entry_of(report->findings->pdata[i], name_of));
  }
  g_autoptr(GString) out = g_string_new("");
  g_string_printf(out, "{\"schema\": %d, \"tool\": \"%s\", \"baseline\": true, \"findings\": [",
                  REPORT_SCHEMA, report->tool);
  append_sorted(out, entries);
  if (report->calls) append_calls(out, report->calls, name_of, old, covers, data);
  g_string_append(out, "\n]}\n");
  return file_write(path, out->str, out->len, error);
}
