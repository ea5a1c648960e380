// How a language's parse tree becomes facts. A language is one table of rows, with a few hooks.
#pragma once

#include "syntax/facts.h"

typedef struct Lowering Lowering;

// What a row can do in place of making a fact of some FactKind.
enum {
  LOWER_INLINE = 100,  // its children take its place, and its role
  LOWER_DROP,
};

// A node type that has no row becomes a FACT_OTHER.
typedef struct {
  const char *types;  // tree-sitter's node types, separated by spaces
  int kind;
  bool adopts_siblings;  // what follows it becomes its children, as `elif` needs
  // "FIELD=WHAT ...". FIELD is a field's name, a position among the named children from 1, or `*`
  // for the other children. WHAT is a role in lower case, `name` to take the child's text as the
  // fact's name, or `drop`.
  const char *children;
  const char *name;  // a fixed name; an inlined node gives it to the declaration that it is in
  // Called first. Returns true if it has dealt with the node.
  bool (*hook)(Lowering *lowering, TSNode node, FactRole role);
} LoweringRow;

typedef struct {
  const LoweringRow *rows;  // ends with an empty row
  // Changes a copy of the text, which has a NUL after it, in place into one that parses better. May
  // be NULL.
  void (*prepare)(char *text, size_t size);
  // The same, for a text with syntax errors. Returns true if it changed any. May be NULL.
  bool (*repair)(char *text, size_t size);
} LoweringTable;

extern const LoweringTable PYTHON_LOWERING, RUST_LOWERING, CUDA_LOWERING;

// For hooks.
Text lowering_text(const Lowering *lowering, TSNode node);
// Starts a fact, and returns the handle that ends it. What is added in between is its children.
size_t lowering_open(Lowering *lowering, FactKind kind, FactRole role, TSNode node, Text name);
void lowering_close(Lowering *lowering, size_t handle);
// For a fact that stands for several nodes.
void lowering_set_span(Lowering *lowering, size_t handle, TSNode first, TSNode last);
void lowering_set_bytes(Lowering *lowering, size_t handle, uint32_t start, uint32_t end);
void lowering_add_import(Lowering *lowering, TSNode node, Text name, const char *dotted_path);
// Appends a path such as `a::b<T>::c` as "a.b.c".
void append_dotted(GString *out, Text path);
