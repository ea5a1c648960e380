// Source text to a tree-sitter tree, and the small questions that every reader of a tree asks.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <tree_sitter/api.h>

// C and C++ are read with the CUDA grammar, which includes both.
typedef enum { LANGUAGE_NONE, LANGUAGE_PYTHON, LANGUAGE_RUST, LANGUAGE_CUDA } Language;

typedef struct {
  Language language;
  const char *text;  // borrowed: it must outlive the tree
  size_t size;
  TSTree *tree;
  bool is_respelled;  // the tree is of a text without what the grammar lacks
} SourceTree;

// A piece of source text. It is not NUL-terminated.
typedef struct {
  const char *start;
  size_t size;
} Text;

Language language_of_path(const char *path);
// The same, but a file with no known ending is opened to see whether it is a Python script.
Language language_of_file(const char *path);
const TSLanguage *language_grammar(Language language);

// Safe to call from several threads. Returns NULL if the parser needs more than 3 s of processor
// time, and 2 s for each megabyte.
SourceTree *source_tree_parse(Language language, const char *text, size_t size);
void source_tree_free(SourceTree *source);

// Empty for a null node.
Text node_text(const SourceTree *source, TSNode node);
bool node_is(TSNode node, const char *type);
TSNode node_field(TSNode node, const char *field);
bool text_is(Text text, const char *word);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceTree, source_tree_free)
