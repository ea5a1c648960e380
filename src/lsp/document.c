#include "lsp/document.h"

#include <string.h>

#include "fix/fix.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/rules.h"
#include "report/writers.h"
#include "workspace/notebook.h"

// The file may not have been saved yet.
static char *resolve(const char *path) {
  char *resolved = realpath(path, NULL);
  if (resolved) return resolved;
  g_autofree char *folder = g_path_get_dirname(path);
  g_autofree char *name = g_path_get_basename(path);
  g_autofree char *real_folder = realpath(folder, NULL);
  return g_canonicalize_filename(name, real_folder ? real_folder : folder);
}

static void set_text(Document *document, const char *text, size_t size) {
  GString *copy = g_string_new_len(text, (gssize)size);
  // To the protocol, a carriage return ends a line even with no line feed after it.
  for (char *at = copy->str; (at = memchr(at, '\r', copy->str + size - at)); at++) {
    if (at[1] != '\n') *at = '\n';
  }
  g_clear_pointer(&document->content, g_bytes_unref);
  g_clear_pointer(&document->lines, g_array_unref);
  document->content = g_string_free_to_bytes(copy);
  const char *own = g_bytes_get_data(document->content, NULL);
  document->lines = text_split_lines((Text){own, size});
  Text after_last_newline = {own + size, 0};
  if (!size || own[size - 1] == '\n') g_array_append_val(document->lines, after_last_newline);
}

Document *document_new(const char *uri) {
  g_autofree char *path = g_filename_from_uri(uri, NULL, NULL);
  if (!path || language_of_file(path) == LANGUAGE_NONE || path_is_notebook(path)) return NULL;
  Document *document = g_new(Document, 1);
  *document = (Document){.uri = g_strdup(uri), .path = resolve(path)};
  set_text(document, "", 0);
  return document;
}

void document_set_report(Document *document, Report *report) {
  g_clear_pointer(&document->report, report_free);
  g_clear_pointer(&document->checked, g_bytes_unref);
  document->report = report;
  document->checked = report ? g_bytes_ref(document->content) : NULL;
}

void document_invalidate(Document *document) {
  document_set_report(document, NULL);
  g_clear_pointer(&document->discovery, discovery_free);
}

void document_free(Document *document) {
  document_invalidate(document);
  g_bytes_unref(document->content);
  g_array_unref(document->lines);
  g_free(document->uri);
  g_free(document->path);
  g_free(document);
}

static Text line_at(const Document *document, json_int_t index) {
  return g_array_index(document->lines, Text,
                       CLAMP(index, 0, (json_int_t)document->lines->len - 1));
}

static size_t line_offset(const Document *document, json_int_t index) {
  return lines_offset(document->lines, CLAMP(index, 0, (json_int_t)document->lines->len - 1));
}

// A character is one UTF-16 unit, or two if it takes four bytes in UTF-8.
static int units_of(char byte) {
  return ((byte & 0xC0) != 0x80) + ((byte & 0xF8) == 0xF0);
}

static json_t *position_at(const Document *document, size_t offset) {
  guint line = lines_find(document->lines, offset);
  const char *text = line_at(document, 0).start;
  int units = 0;
  for (size_t at = line_offset(document, line); at < offset; at++) units += units_of(text[at]);
  return json_pack("{si si}", "line", (int)line, "character", units);
}

static size_t offset_at(const Document *document, const json_t *position) {
  json_int_t index = json_integer_value(json_object_get(position, "line"));
  json_int_t units = MAX(json_integer_value(json_object_get(position, "character")), 0);
  if (index >= (json_int_t)document->lines->len) return g_bytes_get_size(document->content);
  Text line = line_at(document, index);
  size_t at = 0;
  for (; at < line.size && line.start[at] != '\r' && line.start[at] != '\n'; at++) {
    if ((units -= units_of(line.start[at])) < 0) break;
  }
  return line_offset(document, index) + at;
}

void document_change(Document *document, const json_t *change) {
  const json_t *range = json_object_get(change, "range");
  const json_t *text = json_object_get(change, "text");
  if (!json_is_string(text)) return;
  Text old = text_of_bytes(document->content);
  bool is_whole = !json_is_object(range);
  size_t start = is_whole ? 0 : offset_at(document, json_object_get(range, "start"));
  size_t end = is_whole ? old.size : offset_at(document, json_object_get(range, "end"));
  end = MAX(start, end);
  g_autoptr(GString) changed = g_string_new_len(old.start, (gssize)start);
  g_string_append_len(changed, json_string_value(text), (gssize)json_string_length(text));
  g_string_append_len(changed, old.start + end, (gssize)(old.size - end));
  set_text(document, changed->str, changed->len);
}

static json_t *range_of(const Document *document, Span span) {
  return json_pack("{so so}", "start", position_at(document, span.start), "end",
                   position_at(document, span.end));
}

static json_t *related_of(const Finding *finding) {
  json_t *related = json_array();
  for (guint i = 0; i < finding->trace->len; i++) {
    const TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    g_autofree char *uri = step->path ? g_filename_to_uri(step->path, NULL, NULL) : NULL;
    if (!uri) continue;
    json_t *start =
        json_pack("{si si}", "line", step->cell ? 0 : MAX(step->line - 1, 0), "character", 0);
    json_array_append_new(
        related, json_pack("{s{ss s{sO so}} so}", "location", "uri", uri, "range", "start", start,
                           "end", start, "message", json_text(step->note)));
  }
  return related;
}

static json_t *diagnostic_of(const Document *document, const Finding *finding) {
  static const int severities[] = {
      [SEVERITY_ERROR] = 1, [SEVERITY_WARNING] = 2, [SEVERITY_NOTE] = 3};
  g_autofree char *message = finding_full_message(finding);
  return json_pack("{so si ss ss so so}", "range",
                   range_of(document, finding_span(finding, document->lines)), "severity",
                   severities[finding->severity], "code", finding->rule, "source", "gpuguard",
                   "message", json_text(message), "relatedInformation", related_of(finding));
}

json_t *document_diagnostics(const Document *document) {
  json_t *diagnostics = json_array();
  for (guint i = 0; i < document->report->findings->len; i++) {
    json_array_append_new(diagnostics,
                          diagnostic_of(document, document->report->findings->pdata[i]));
  }
  return diagnostics;
}

// The words quote the user's code, so they are an indented block, where nothing is markup.
static char *hover_text(const Rule *rule, const char *words, bool markdown) {
  g_autoptr(GString) shown = g_string_new("\n");
  g_string_append(shown, words);
  if (markdown) g_string_replace(shown, "\n", "\n    ", 0);
  if (!rule) return g_strdup(shown->str + 1);
  if (markdown) {
    return g_strdup_printf("**%s**: %s.\n%s\n%s", rule->id, rule->summary, shown->str,
                           rule->explanation);
  }
  g_autoptr(GRegex) fence = g_regex_new("^```.*\\n", G_REGEX_MULTILINE, 0, NULL);
  g_autofree char *page = g_regex_replace_literal(fence, rule->explanation, -1, 0, "", 0, NULL);
  return g_strdup_printf("%s: %s.\n%s\n%s", rule->id, rule->summary, shown->str, page);
}

static json_t *hover_of(const Document *document, Span span, const Rule *rule, const char *words,
                        bool markdown) {
  g_autofree char *text = hover_text(rule, words, markdown);
  return json_pack("{s{ss so} so}", "contents", "kind", markdown ? "markdown" : "plaintext",
                   "value", json_text(text), "range", range_of(document, span));
}

int document_line_at(const Document *document, const json_t *position) {
  return (int)lines_find(document->lines, offset_at(document, position)) + 1;
}

json_t *document_hover(const Document *document, const json_t *position,
                       const Explanation *explanation, bool markdown) {
  size_t offset = offset_at(document, position);
  int line = document_line_at(document, position);
  for (guint i = document->report->findings->len; i-- > 0;) {
    const Finding *finding = document->report->findings->pdata[i];
    Span span = finding_span(finding, document->lines);
    if (offset < span.start || offset >= span.end) continue;
    g_autoptr(GString) words = g_string_new("");
    if (explanation && finding->line == line) {
      g_string_append(words, explanation->text->str);
    } else {
      write_text_finding(words, finding, false);
    }
    return hover_of(document, span, rule_find(finding->rule), words->str, markdown);
  }
  if (!explanation || !explanation->concerns_gpu) return json_null();
  Text text = line_at(document, line - 1);
  size_t start = line_offset(document, line - 1);
  while (text.size && g_ascii_isspace(text.start[text.size - 1])) text.size--;
  return hover_of(document, (Span){start, start + text.size}, NULL, explanation->text->str,
                  markdown);
}

static json_t *action_of(const Document *document, const Finding *finding, const char *title,
                         const GArray *edits, bool preferred) {
  json_t *changes = json_array();
  for (guint i = 0; i < edits->len; i++) {
    const Edit *edit = &g_array_index(edits, Edit, i);
    json_array_append_new(
        changes, json_pack("{so so}", "range", range_of(document, (Span){edit->start, edit->end}),
                           "newText", json_text(edit->text)));
  }
  return json_pack("{ss ss s[o] sb s{s{so}}}", "title", title, "kind", "quickfix", "diagnostics",
                   diagnostic_of(document, finding), "isPreferred", preferred, "edit", "changes",
                   document->uri, changes);
}

// The outermost string or comment that the start of this line is inside, or a null node.
static TSNode text_around(const Document *document, const SourceTree *source, json_int_t index) {
  uint32_t offset = (uint32_t)line_offset(document, index);
  TSNode around = {0};
  TSNode node = ts_node_descendant_for_byte_range(ts_tree_root_node(source->tree), offset, offset);
  for (; !ts_node_is_null(node); node = ts_node_parent(node)) {
    bool is_text = strstr(ts_node_type(node), "string") || strstr(ts_node_type(node), "comment");
    if (is_text && ts_node_start_byte(node) < offset && offset < ts_node_end_byte(node))
      around = node;
  }
  return around;
}

// The comment has no reason yet, so it is itself reported until the user writes one.
static json_t *suppress_action(const Document *document, const SourceTree *source,
                               const Finding *finding) {
  json_int_t index = finding->line - 1;
  for (TSNode text; !ts_node_is_null(text = text_around(document, source, index));)
    index = lines_find(document->lines, ts_node_start_byte(text));
  Text line = line_at(document, index);
  Text above = line_at(document, index - 1);
  g_autofree char *above_text = g_strchomp(g_strndup(above.start, above.size));
  if (index > 0 && g_str_has_suffix(above_text, "\\")) return NULL;
  g_autofree char *comment =
      g_strdup_printf("%.*s%s gpu-ok: %s", (int)strspn(line.start, " \t"), line.start,
                      language_of_file(document->path) == LANGUAGE_PYTHON ? "#" : "//",
                      memchr(line.start, '\r', line.size) ? "\r\n" : "\n");
  g_autoptr(GArray) edits = edits_new();
  size_t start = line_offset(document, index);
  edits_add(edits, start, start, comment);
  return action_of(document, finding, "Accept with a gpu-ok comment", edits, false);
}

static void add_actions(const Document *document, const SourceTree *source, const GArray *fixes,
                        const Finding *finding, json_t *actions) {
  Span span = finding_span(finding, document->lines);
  for (guint i = 0; finding_is_fixable(finding) && i < fixes->len; i++) {
    const Fix *fix = &g_array_index(fixes, Fix, i);
    if (!fix_answers(fix, span)) continue;
    json_array_append_new(actions, action_of(document, finding, fix->title, fix->edits, true));
  }
  if (strcmp(finding->rule, "bad-suppression") != 0) {
    json_array_append_new(actions, suppress_action(document, source, finding));
  }
}

// Actions are offered from anywhere on a finding's lines.
static bool is_in_range(const Finding *finding, const json_t *range) {
  json_int_t first = json_integer_value(json_object_get(json_object_get(range, "start"), "line"));
  json_int_t last = json_integer_value(json_object_get(json_object_get(range, "end"), "line"));
  return finding->line - 1 <= last && finding->end_line - 1 >= first;
}

bool document_has_fixable(const Document *document, const json_t *range) {
  for (guint i = 0; i < document->report->findings->len; i++) {
    const Finding *finding = document->report->findings->pdata[i];
    if (is_in_range(finding, range) && finding_is_fixable(finding)) return true;
  }
  return false;
}

json_t *document_code_actions(const Document *document, const json_t *range,
                              const Evidence *evidence) {
  g_autoptr(SourceTree) source = NULL;
  g_autoptr(GArray) fixes = NULL;
  json_t *actions = json_array();
  for (guint i = 0; i < document->report->findings->len; i++) {
    const Finding *finding = document->report->findings->pdata[i];
    if (!is_in_range(finding, range)) continue;
    if (!source) {
      source = source_tree_parse(language_of_file(document->path), line_at(document, 0).start,
                                 g_bytes_get_size(document->content));
      if (!source) break;
      fixes = fixes_find(source, document->path, evidence);
    }
    add_actions(document, source, fixes, finding, actions);
  }
  return actions;
}
