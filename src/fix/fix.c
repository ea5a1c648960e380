#include "fix/fix.h"

#include <string.h>

#include "fix/notebook_edits.h"
#include "fix/rewrite.h"
#include "report/files.h"
#include "report/source_text.h"
#include "report/writers.h"

// A rewrite is a file in this folder and a row here. The first that matches a call is taken.
static const struct {
  const char *title;
  Rewrite *rewrite;
} REWRITES[] = {
    {"Fill the constant in on the device", rewrite_constant_tensor},
    {"Create the tensor on the device", rewrite_moved_factory},
    {"Upload without waiting", rewrite_queued_upload},
};

static void fix_clear(void *fix) {
  g_array_unref(((Fix *)fix)->edits);
}

static void try_rewrites(const Module *module, TSNode call, GArray *fixes) {
  size_t start = ts_node_start_byte(call);
  for (size_t i = 0; i < G_N_ELEMENTS(REWRITES); i++) {
    g_autoptr(GArray) edits = edits_new();
    if (!REWRITES[i].rewrite(module, call, edits)) continue;
    Fix fix = {REWRITES[i].title, start, ts_node_end_byte(call), g_steal_pointer(&edits)};
    g_array_append_val(fixes, fix);
    return;
  }
}

GArray *fixes_find(const SourceTree *source, const char *path, const Evidence *evidence) {
  GArray *fixes = g_array_new(FALSE, FALSE, sizeof(Fix));
  g_array_set_clear_func(fixes, fix_clear);
  if (source->language != LANGUAGE_PYTHON) return fixes;
  Module *module = module_read(source, path, evidence);
  for (guint i = 0; !module->leans_on_waits && i < module->calls->len; i++) {
    TSNode call = g_array_index(module->calls, TSNode, i);
    if (!ts_node_has_error(call)) try_rewrites(module, call, fixes);
  }
  module_free(module);
  return fixes;
}

static size_t offset_of(const GArray *lines, int line, int column) {
  const char *text = g_array_index(lines, Text, 0).start;
  Text row = g_array_index(lines, Text, CLAMP(line, 1, (int)lines->len) - 1);
  size_t at = row.start == text ? bom_size(row.start, row.size) : 0;
  for (; at < row.size; at++) {
    if ((row.start[at] & 0xC0) != 0x80 && --column < 1) break;
  }
  return (size_t)(row.start - text) + at;
}

Span finding_span(const Finding *finding, const GArray *lines) {
  return (Span){offset_of(lines, finding->line, finding->column),
                offset_of(lines, finding->end_line, finding_end_column(finding))};
}

bool finding_is_fixable(const Finding *finding) {
  return strcmp(finding->rule, "blocking-upload") == 0 || strcmp(finding->rule, "cpu-device") == 0;
}

bool fix_answers(const Fix *fix, Span finding) {
  return finding.start < fix->end && fix->start < finding.end;
}

// `notebook` is NULL for a plain file.
static GArray *spans_of(const GPtrArray *findings, Text code, const Notebook *notebook) {
  GArray *spans = g_array_new(FALSE, FALSE, sizeof(Span));
  g_autoptr(GArray) lines = text_split_lines(code);
  for (guint i = 0; lines->len && i < findings->len; i++) {
    Finding finding = *(const Finding *)findings->pdata[i];
    int above = notebook ? notebook_lines_before(notebook, finding.cell) : 0;
    finding.line += above;
    finding.end_line += above;
    Span span = finding_span(&finding, lines);
    g_array_append_val(spans, span);
  }
  return spans;
}

// The edits of the fixes that answer any of the findings.
static GArray *edits_for(const char *path, const Evidence *evidence, Text code, const GArray *spans,
                         size_t *count) {
  GArray *edits = edits_new();
  g_autoptr(SourceTree) source = source_tree_parse(LANGUAGE_PYTHON, code.start, code.size);
  g_autoptr(GArray) fixes = source ? fixes_find(source, path, evidence) : NULL;
  guint first = 0;  // both are in order, so the spans before this one are behind every later fix
  for (guint i = 0; fixes && i < fixes->len; i++) {
    const Fix *fix = &g_array_index(fixes, Fix, i);
    while (first < spans->len && g_array_index(spans, Span, first).end <= fix->start) first++;
    if (first == spans->len || !fix_answers(fix, g_array_index(spans, Span, first))) continue;
    ++*count;
    for (guint j = 0; j < fix->edits->len; j++) {
      const Edit *edit = &g_array_index(fix->edits, Edit, j);
      edits_add(edits, edit->start, edit->end, edit->text);
    }
  }
  return edits;
}

static GBytes *encode_like(GBytes *original, GBytes *text) {
  return source_encode_like(original, g_bytes_get_data(text, NULL), g_bytes_get_size(text));
}

// Some encodings have two ways to write a character, and every other byte must be kept.
static bool survives_encoding(GBytes *original, GBytes *decoded) {
  g_autoptr(GBytes) again = encode_like(original, decoded);
  return again && g_bytes_equal(again, original);
}

// A source file with no ending is a Python script.
static bool fix_file(const GPtrArray *findings, const Evidence *evidence, GString *patch,
                     size_t *count, GError **error) {
  const char *path = ((const Finding *)findings->pdata[0])->path;
  if (language_of_path(path) != LANGUAGE_PYTHON && language_of_path(path) != LANGUAGE_NONE)
    return true;
  g_autoptr(GBytes) content = file_read(path, error);
  if (!content) return false;
  g_autoptr(Notebook) notebook = NULL;
  if (path_is_notebook(path) && !(notebook = notebook_parse(path, content, error))) return false;
  Text text = text_of_bytes(content);
  const char *refusal = NULL;
  g_autoptr(GBytes) decoded = notebook ? NULL : source_decode(text.start, text.size, &refusal);
  Text code = text_of_bytes(notebook ? notebook->code : decoded ? decoded : content);
  g_autoptr(GArray) spans = spans_of(findings, code, notebook);
  size_t made = 0;
  g_autoptr(GArray) edits = edits_for(path, evidence, code, spans, &made);
  if (!made) return true;
  GString *edited =
      notebook ? notebook_apply_edits(notebook, text, edits) : edits_apply(edits, code);
  g_autoptr(GBytes) plain = edited ? g_string_free_to_bytes(edited) : NULL;
  g_autoptr(GBytes) encoded =
      decoded && survives_encoding(content, decoded) ? encode_like(content, plain) : NULL;
  if (!(decoded ? encoded : plain)) return true;
  Text fixed = text_of_bytes(decoded ? encoded : plain);
  *count += made;
  if (!patch) return file_write(path, fixed.start, fixed.size, error);
  diff_append_unified(patch, path_shorten(path), text, fixed);
  return true;
}

bool fix_files(const Report *report, const Evidence *evidence, GString *patch, size_t *count,
               GError **error) {
  g_autoptr(GPtrArray) in_file = g_ptr_array_new();
  const GPtrArray *findings = report->findings;
  for (guint i = 0; i < findings->len; i++) {
    Finding *finding = findings->pdata[i];
    if (finding_is_fixable(finding)) g_ptr_array_add(in_file, finding);
    bool ends_file = i + 1 == findings->len ||
                     strcmp(((Finding *)findings->pdata[i + 1])->path, finding->path) != 0;
    if (!ends_file || !in_file->len) continue;
    if (!fix_file(in_file, evidence, patch, count, error)) return false;
    g_ptr_array_set_size(in_file, 0);
  }
  return true;
}
