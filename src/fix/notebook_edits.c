// The JSON library gives no positions. The file is known to be valid, so a pass over its brackets
// and strings is enough to find where each byte of each cell's source was written.
#include "fix/notebook_edits.h"

#include <stdlib.h>
#include <string.h>

enum { DEPTH_OF_DOCUMENT = 1, DEPTH_OF_CELL = 3 };

typedef struct {
  GString *text;    // any byte outside ASCII may be wrong, but not their number
  GArray *offsets;  // of size_t: where in the file each byte starts
  size_t end;       // where in the file the last string ends
  GArray *lines;    // of `text`, once it is needed
} Source;

static void source_clear(void *element) {
  Source *source = element;
  g_string_free(source->text, TRUE);
  g_array_unref(source->offsets);
  g_clear_pointer(&source->lines, g_array_unref);
}

// `start` and `end` are the offsets of the string's quotes.
static void source_append(Source *source, const char *file, size_t start, size_t end) {
  for (size_t at = start + 1; at < end;) {
    size_t written = file[at] != '\\' ? 1 : file[at + 1] == 'u' ? strlen("\\u0000") : 2;
    unsigned long code = written == 1 ? file[at] & 0x7F : file[at + 1] == 'n' ? '\n' : ' ';
    if (written > 2) {
      char digits[5] = {0};
      code = strtoul(memcpy(digits, file + at + 2, 4), NULL, 16);
    }
    bool is_half_of_pair = code >= 0xD800 && code <= 0xDFFF;
    int size = is_half_of_pair ? 2 : g_unichar_to_utf8((gunichar)code, NULL);
    for (int i = 0; i < size; i++) {
      g_string_append_c(source->text, code == '\n' ? '\n' : ' ');
      g_array_append_val(source->offsets, at);
    }
    at += written;
  }
  source->end = end;
}

static size_t closing_quote(const char *file, size_t at) {
  for (at++; file[at] != '"'; at++) at += file[at] == '\\';
  return at;
}

// An array with a Source for every cell.
static GArray *find_sources(Text file) {
  GArray *sources = g_array_new(FALSE, FALSE, sizeof(Source));
  g_array_set_clear_func(sources, source_clear);
  int depth = 0;
  bool in_cells = false, in_source = false;
  for (size_t at = 0; at < file.size; at++) {
    char byte = file.start[at];
    depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    if (byte == '{' && in_cells && depth == DEPTH_OF_CELL) {
      Source source = {g_string_new(""), g_array_new(FALSE, FALSE, sizeof(size_t)), at, NULL};
      g_array_append_val(sources, source);
    }
    if (byte != '"') continue;
    size_t end = closing_quote(file.start, at);
    Text string = {file.start + at + 1, end - at - 1};
    if (file.start[end + 1 + strspn(file.start + end + 1, " \t\r\n")] == ':') {
      if (depth == DEPTH_OF_DOCUMENT) in_cells = text_is(string, "cells");
      in_source = in_cells && depth == DEPTH_OF_CELL && text_is(string, "source");
    } else if (in_source && sources->len) {
      source_append(&g_array_index(sources, Source, sources->len - 1), file.start, at, end);
    }
    at = end;
  }
  return sources;
}

// 0 if the file has no such place.
static size_t offset_in_file(const Notebook *notebook, const GArray *code_lines, GArray *sources,
                             size_t offset) {
  guint index = lines_find(code_lines, offset);
  size_t at = offset - lines_offset(code_lines, index);
  int line = (int)index + 1;
  guint cell = (guint)notebook_locate(notebook, &line) - 1;
  if (cell >= sources->len) return 0;
  Source *source = &g_array_index(sources, Source, cell);
  if (!source->lines)
    source->lines = text_split_lines((Text){source->text->str, source->text->len});
  if ((guint)line > source->lines->len) return 0;
  at += lines_offset(source->lines, (guint)line - 1);
  return at < source->offsets->len ? g_array_index(source->offsets, size_t, at) : source->end;
}

static bool holds_code(const GString *file, const GString *code) {
  g_autoptr(GBytes) content = g_bytes_new_static(file->str, file->len);
  g_autoptr(GBytes) expected = g_bytes_new_static(code->str, code->len);
  g_autoptr(Notebook) notebook = notebook_parse("", content, NULL);
  return notebook && g_bytes_equal(notebook->code, expected);
}

GString *notebook_apply_edits(const Notebook *notebook, Text file, GArray *edits) {
  Text code = text_of_bytes(notebook->code);
  g_autoptr(GArray) code_lines = text_split_lines(code);
  g_autoptr(GArray) sources = find_sources(file);
  g_autoptr(GArray) in_file = edits_new();
  for (guint i = 0; i < edits->len; i++) {
    const Edit *edit = &g_array_index(edits, Edit, i);
    json_auto_t *text = json_string(edit->text);
    g_autofree char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    if (!quoted) return NULL;
    quoted[strlen(quoted) - 1] = '\0';
    edits_add(in_file, offset_in_file(notebook, code_lines, sources, edit->start),
              offset_in_file(notebook, code_lines, sources, edit->end), quoted + 1);
  }
  g_autoptr(GString) fixed = edits_apply(in_file, file);
  g_autoptr(GString) fixed_code = edits_apply(edits, code);
  return holds_code(fixed, fixed_code) ? g_steal_pointer(&fixed) : NULL;
}
