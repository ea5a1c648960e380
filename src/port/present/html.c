#include "port/present/present.h"
#include "port/tree.h"
#include "report/escape.h"
#include "report/files.h"
#include "syntax/edit.h"

extern const char port_page_style[];

enum { CONTEXT_LINES = 3 };

static void put_element(GString *out, const char *tag, const char *text) {
  g_string_append_printf(out, "<%s>", tag);
  append_html_text(out, text);
  g_string_append_printf(out, "</%s>\n", tag);
}

// A line's number and text, or two empty cells if `present` is false.
static void put_side(GString *out, const GPtrArray *lines, size_t index, bool present,
                     const char *style) {
  if (!present || index >= lines->len) {
    g_string_append(out, "<td></td><td></td>");
    return;
  }
  g_string_append_printf(out, "<td class=\"number\">%zu</td><td class=\"%s\">", index + 1, style);
  append_html_text(out, lines->pdata[index]);
  g_string_append(out, "</td>");
}

typedef struct {
  GString *out;
  GPtrArray *before, *after;  // lines
} Table;

static void put_rows(const Table *table, LineChange rows, bool changed) {
  for (size_t i = 0; i < MAX(rows.removed, rows.added); i++) {
    g_string_append(table->out, "<tr>");
    put_side(table->out, table->before, rows.before + i, i < rows.removed,
             changed ? "old" : "same");
    put_side(table->out, table->after, rows.after + i, i < rows.added, changed ? "new" : "same");
    g_string_append(table->out, "</tr>\n");
  }
}

static void put_unchanged(const Table *table, size_t before, size_t after, size_t count) {
  if (count <= 2 * CONTEXT_LINES + 1) {
    put_rows(table, (LineChange){before, count, after, count}, false);
    return;
  }
  size_t last = count - CONTEXT_LINES;
  put_rows(table, (LineChange){before, CONTEXT_LINES, after, CONTEXT_LINES}, false);
  g_string_append_printf(table->out,
                         "<tr><td class=\"gap\" colspan=\"4\">%zu unchanged lines</td></tr>\n",
                         last - CONTEXT_LINES);
  put_rows(table, (LineChange){before + last, CONTEXT_LINES, after + last, CONTEXT_LINES}, false);
}

static void put_diff(GString *out, const char *name, const char *left, const char *right,
                     Text before, Text after) {
  g_autoptr(GArray) changes = diff_lines(before, after);
  if (!changes->len) return;
  g_autoptr(GPtrArray) old_lines = text_lines(before.start, before.size);
  g_autoptr(GPtrArray) new_lines = text_lines(after.start, after.size);
  Table table = {out, old_lines, new_lines};
  g_string_append(out, "<details>");
  put_element(out, "summary", name);
  g_string_append_printf(out,
                         "<table><col class=\"number\"><col><col class=\"number\"><col>\n"
                         "<tr><th colspan=\"2\">%s</th><th colspan=\"2\">%s</th></tr>\n",
                         left, right);
  size_t old_at = 0, new_at = 0;
  for (unsigned i = 0; i < changes->len; i++) {
    LineChange change = g_array_index(changes, LineChange, i);
    put_unchanged(&table, old_at, new_at, change.before - old_at);
    put_rows(&table, change, true);
    old_at = change.before + change.removed;
    new_at = change.after + change.added;
  }
  put_unchanged(&table, old_at, new_at, MAX(old_lines->len, old_at) - old_at);
  g_string_append(out, "</table></details>\n");
}

// One file of the project, and the findings in it.
typedef struct {
  const char *path;
  const PortFile *source;  // or NULL
  const OtherFile *build;  // or NULL
  GPtrArray *left, *fixed;
} Section;

static void section_free(Section *section) {
  g_ptr_array_unref(section->left);
  g_ptr_array_unref(section->fixed);
  g_free(section);
}

static Section *section_of(GPtrArray *sections, GHashTable *by_path, const char *path) {
  Section *section = g_hash_table_lookup(by_path, path);
  if (section) return section;
  section = g_new(Section, 1);
  *section = (Section){path, .left = g_ptr_array_new(), .fixed = g_ptr_array_new()};
  g_ptr_array_add(sections, section);
  g_hash_table_insert(by_path, (char *)path, section);
  return section;
}

// Files that need hand work come first.
static int compare_sections(const void *left, const void *right) {
  const Section *a = *(Section *const *)left, *b = *(Section *const *)right;
  return (!a->left->len - !b->left->len) ?: g_strcmp0(a->path, b->path);
}

static GPtrArray *sections_of(const Report *report, const Sources *sources) {
  GPtrArray *sections = g_ptr_array_new_with_free_func((GDestroyNotify)section_free);
  g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
  FOR_EACH(Finding, finding, report->findings) {
    Section *section = section_of(sections, by_path, finding->path);
    g_ptr_array_add(finding_is_fixed(finding) ? section->fixed : section->left, finding);
  }
  FOR_EACH(PortFile, file, sources->files) {
    if (g_hash_table_contains(by_path, file->path) || (file->changes && file->changes->len))
      section_of(sections, by_path, file->path)->source = file;
  }
  FOR_EACH(OtherFile, other, sources->others) {
    if (other->ported) section_of(sections, by_path, other->path)->build = other;
  }
  g_ptr_array_sort(sections, compare_sections);
  return sections;
}

static const char *status_of(const Section *section) {
  if (!section->source) return "";
  Status status = section->source->verdict.status;
  return status ? status_name(status) : "not tried";
}

static unsigned changes_of(const Section *section) {
  const GArray *changes = section->source  ? section->source->changes
                          : section->build ? section->build->changes
                                           : NULL;
  return changes ? changes->len : 0;
}

static void put_overview(GString *out, const GPtrArray *sections) {
  g_string_append(out,
                  "<table class=\"files\"><tr><th>File</th><th>Needs hand "
                  "work</th><th>Risks fixed</th><th>Changes</th><th>Verification</th></tr>\n");
  for (unsigned i = 0; i < sections->len; i++) {
    const Section *section = sections->pdata[i];
    g_string_append_printf(out, "<tr><td><a href=\"#file-%u\">", i);
    append_html_text(out, path_shorten(section->path));
    g_string_append_printf(out, "</a></td><td>%u</td><td>%u</td><td>%u</td><td>%s</td></tr>\n",
                           section->left->len, section->fixed->len, changes_of(section),
                           status_of(section));
  }
  g_string_append(out, "</table>\n");
}

static int compare_lines(const void *a, const void *b) {
  return (*(Finding *const *)a)->line - (*(Finding *const *)b)->line;
}

static void put_findings(GString *out, const char *title, GPtrArray *findings) {
  if (!findings->len) return;
  g_ptr_array_sort(findings, compare_lines);
  g_string_append_printf(out, "<h3>%s (%u)</h3>\n<ul>\n", title, findings->len);
  FOR_EACH(Finding, finding, findings) {
    bool fixed = finding_is_fixed(finding);
    const char *risk = risk_name(fixed ? ((const Risk *)finding)->level : finding->severity);
    g_string_append_printf(out, "<li><b class=\"%s\">%s</b> %s, line %d: ", fixed ? "fixed" : risk,
                           risk, finding->rule, finding->line);
    put_element(out, "span", finding->message);
    if (finding->source && *finding->source) put_element(out, "pre", finding->source);
    if (!fixed) put_element(out, "i", finding->hint);
    g_string_append(out, "</li>\n");
  }
  g_string_append(out, "</ul>\n");
}

static void put_section(GString *out, const Section *section, unsigned number) {
  g_string_append_printf(out, "<section id=\"file-%u\">", number);
  put_element(out, "h2", path_shorten(section->path));
  put_findings(out, "Needs hand work", section->left);
  put_findings(out, "Fixed", section->fixed);
  const PortFile *file = section->source;
  if (file && file->ported) {
    Text ported = text_of_string(file->ported);
    put_diff(out, "Changes", "CUDA", "HIP", file->tokens->source, ported);
    g_autofree char *second = optimized_name(file->name);
    if (file->optimized)
      put_diff(out, second, "HIP", "Optimized", ported, text_of_string(file->optimized));
  }
  if (section->build)
    put_diff(out, "Changes", "CUDA", "HIP", text_of_bytes(section->build->content),
             text_of_string(section->build->ported));
  g_string_append(out, "</section>\n");
}

GString *present_html(const Report *report, const Sources *sources) {
  GString *out = g_string_new("");
  g_string_append_printf(
      out,
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\"><title>gpuguard port</title>\n"
      "<style>%s</style></head><body>\n<h1>From CUDA to HIP</h1>\n",
      port_page_style);
  if (report->headline->len) put_element(out, "pre", report->headline->str);
  g_autoptr(GPtrArray) sections = sections_of(report, sources);
  put_overview(out, sections);
  for (unsigned i = 0; i < sections->len; i++) put_section(out, sections->pdata[i], i);
  if (report->footer->len) put_element(out, "pre", report->footer->str);
  return g_string_append(out, "</body></html>\n");
}
