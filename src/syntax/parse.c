#include "syntax/parse.h"

#include <string.h>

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

SourceTree *source_tree_parse(Language language, const char *text, size_t size) {
  TSParser *parser = ts_parser_new();
  ts_parser_set_language(parser, language_grammar(language));
  TSTree *tree = ts_parser_parse_string(parser, NULL, text, size);
  ts_parser_delete(parser);
  if (!tree) return NULL;
  SourceTree *source = g_new(SourceTree, 1);
  *source = (SourceTree){language, text, size, tree};
  return source;
}

void source_tree_free(SourceTree *source) {
  ts_tree_delete(source->tree);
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
