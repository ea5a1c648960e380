#include "syntax/parse.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "report/source_text.h"
#include "syntax/python_newer.h"
#include "syntax/scratch.h"

const TSLanguage *tree_sitter_python(void);
const TSLanguage *tree_sitter_rust(void);
const TSLanguage *tree_sitter_cuda(void);

static const struct {
  const char *suffix;
  Language language;
} SUFFIXES[] = {
    {".py", LANGUAGE_PYTHON},    {".rs", LANGUAGE_RUST},  {".cu", LANGUAGE_CUDA},
    {".cuh", LANGUAGE_CUDA},     {".c", LANGUAGE_CUDA},   {".cc", LANGUAGE_CUDA},
    {".cpp", LANGUAGE_CUDA},     {".cxx", LANGUAGE_CUDA}, {".h", LANGUAGE_CUDA},
    {".hh", LANGUAGE_CUDA},      {".hpp", LANGUAGE_CUDA}, {".hip", LANGUAGE_CUDA},
    {".ipynb", LANGUAGE_PYTHON},
};

Language language_of_path(const char *path) {
  const char *suffix = strrchr(path, '.');
  for (size_t i = 0; suffix && i < G_N_ELEMENTS(SUFFIXES); i++) {
    if (g_ascii_strcasecmp(suffix, SUFFIXES[i].suffix) == 0) return SUFFIXES[i].language;
  }
  return LANGUAGE_NONE;
}

Language language_of_file(const char *path) {
  Language language = language_of_path(path);
  if (language != LANGUAGE_NONE || !g_file_test(path, G_FILE_TEST_IS_REGULAR)) return language;
  FILE *file = fopen(path, "re");
  if (!file) return LANGUAGE_NONE;
  char start[256];
  size_t size = fread(start, 1, sizeof start, file);
  fclose(file);
  return source_has_python_shebang(start, size) ? LANGUAGE_PYTHON : LANGUAGE_NONE;
}

const TSLanguage *language_grammar(Language language) {
  switch (language) {
    case LANGUAGE_PYTHON:
      return tree_sitter_python();
    case LANGUAGE_RUST:
      return tree_sitter_rust();
    default:
      return tree_sitter_cuda();
  }
}

static double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

typedef struct {
  double deadline;
  unsigned checks;
} Allowance;

// Recovering from errors can take the parser far longer than reading good code does.
static bool is_overdue(TSParseState *state) {
  Allowance *allowance = state->payload;
  return ++allowance->checks % 64 == 0 && thread_seconds() > allowance->deadline;
}

static const char *read_from(void *source, uint32_t offset, G_GNUC_UNUSED TSPoint point,
                             uint32_t *size) {
  const Text *text = source;
  *size = offset < text->size ? text->size - offset : 0;
  return *size ? text->start + offset : "";
}

static TSTree *parse(Language language, const char *text, size_t size) {
  TSParser *parser = ts_parser_new();
  ts_parser_set_language(parser, language_grammar(language));
  Allowance allowance = {thread_seconds() + 3 + 2e-6 * (double)size, 0};
  TSInput input = {&(Text){text, size}, read_from, TSInputEncodingUTF8, NULL};
  TSTree *tree =
      ts_parser_parse_with_options(parser, NULL, input, (TSParseOptions){&allowance, is_overdue});
  ts_parser_delete(parser);
  return tree;
}

// Compilers let blanks follow the backslash that continues a line of C, and the grammar doesn't.
static bool end_lines_with_backslash(char *text, size_t size) {
  bool is_changed = false;
  for (char *at = text; (at = memchr(at, '\\', size - (at - text))); at++) {
    size_t blanks = strspn(at + 1, " \t");
    if (!blanks || (at[blanks + 1] != '\n' && at[blanks + 1] != '\r')) continue;
    *at = ' ';
    at += blanks;
    *at = '\\';
    is_changed = true;
  }
  return is_changed;
}

SourceTree *source_tree_parse(Language language, const char *text, size_t size) {
  TSTree *tree = parse(language, text, size);
  bool is_respelled = false;
  if (tree && language != LANGUAGE_RUST && ts_node_has_error(ts_tree_root_node(tree))) {
    g_autoptr(GString) older = g_string_new_len(text, (gssize)size);
    if ((language == LANGUAGE_PYTHON ? python_hide_newer_syntax : end_lines_with_backslash)(
            older->str, size)) {
      ts_tree_delete(tree);
      is_respelled = true;
      tree = parse(language, older->str, size);
    }
  }
  if (!tree) return NULL;
  SourceTree *source = g_new(SourceTree, 1);
  *source = (SourceTree){language, text, size, tree, is_respelled};
  return source;
}

void source_tree_free(SourceTree *source) {
  if (!scratch_holds_all()) ts_tree_delete(source->tree);
  g_free(source);
}

Text node_text(const SourceTree *source, TSNode node) {
  if (ts_node_is_null(node)) return (Text){"", 0};
  uint32_t start = ts_node_start_byte(node);
  return (Text){source->text + start, ts_node_end_byte(node) - start};
}

bool node_is(TSNode node, const char *type) {
  return !ts_node_is_null(node) && strcmp(ts_node_type(node), type) == 0;
}

TSNode node_field(TSNode node, const char *field) {
  return ts_node_is_null(node) ? node : ts_node_child_by_field_name(node, field, strlen(field));
}

bool text_is(Text text, const char *word) {
  return text.size == strlen(word) && memcmp(text.start, word, text.size) == 0;
}
