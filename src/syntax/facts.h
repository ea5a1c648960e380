// A source file as language-neutral facts: a small tree with the same few kinds of node for
// Python, Rust and CUDA. The nodes lie in one array, each followed by its descendants.
#pragma once

#include <stdint.h>

#include "syntax/parse.h"

enum { FACTS_MAX_DEPTH = 2000 };

// After each kind: what its name is, and the roles of its children.
typedef enum {
  FACT_OTHER,          // any children, in order
  FACT_NAME,           // an identifier, or a Rust or C++ path with dots for `::`
  FACT_NUMBER,         // its text
  FACT_STRING,         // its text if short or one word; what is interpolated
  FACT_BOOL,           // its text
  FACT_NONE,           //
  FACT_TYPE,           // the text of an annotation
  FACT_ATTRIBUTE,      // the attribute; SUBJECT
  FACT_CALL,           // SUBJECT, a FACT_LAUNCH if it is a kernel's, ARGUMENTs
  FACT_LAUNCH,         // what stands between <<< and >>>
  FACT_KEYWORD,        // the keyword or field; VALUE
  FACT_SPREAD,         // what is unpacked
  FACT_INDEX,          // SUBJECT, ARGUMENTs
  FACT_SLICE,          // the bounds
  FACT_OPERATOR,       // the operator; two or more operands
  FACT_UNARY,          // the operator; one operand
  FACT_LIST,           // the elements
  FACT_TUPLE,          // the elements
  FACT_DICT,           // the values, and KEYs
  FACT_COMPREHENSION,  // KEY, VALUE, FACT_LOOPs without a body, CONDITIONs
  FACT_LAMBDA,         // PARAMETERs, BODY
  FACT_BLOCK,          // statements; its value is the last one's
  FACT_STATEMENT,      // an expression whose value is dropped
  FACT_ASSIGN,         // the operator, if any; TARGET, TYPE, VALUE
  FACT_DECLARE,  // "unwraps" for `let Some(x)`; TYPE, TARGETs (in C each may be a FACT_ASSIGN),
                 // VALUE
  FACT_IF,     // CONDITION, BODY, ELSE; in a preprocessor branch, several BODY, and the name after
               // `#ifdef`
  FACT_LOOP,   // TARGET and VALUE, or CONDITION; BODY
  FACT_MATCH,  // VALUE, FACT_ARMs
  FACT_ARM,    // TARGET, BODY
  FACT_WITH,   // the context managers, BODY
  FACT_HANDLER,    // an `except` or `catch` clause
  FACT_RETURN,     // the value, if any
  FACT_RAISE,      //
  FACT_JUMP,       // `break` or `continue`
  FACT_ASSERT,     // CONDITION, and the message as ELSE
  FACT_FUNCTION,   // TARGET (its name), PARAMETERs, TYPE, BODY
  FACT_CLASS,      // the name; bases as ARGUMENTs, BODY
  FACT_DECORATOR,  // a decorator or attribute of the node after it; only its text counts
  FACT_IMPORT,     // the name that it binds; a FACT_NAME with the dotted path
} FactKind;

typedef enum {
  ROLE_NONE,
  ROLE_SUBJECT,
  ROLE_ARGUMENT,
  ROLE_TARGET,
  ROLE_VALUE,
  ROLE_TYPE,
  ROLE_CONDITION,
  ROLE_BODY,
  ROLE_ELSE,
  ROLE_PARAMETER,
  ROLE_KEY,  // of a dictionary, if it is computed or a text; a text has no name here
} FactRole;

typedef struct {
  uint8_t kind;            // FactKind
  uint8_t role : 7;        // FactRole
  bool is_off_branch : 1;  // starts as 0; for the reader's own use
  uint16_t tag;            // likewise
  uint32_t link;           // likewise
  uint32_t name;           // index into Facts.names; 0 is ""
  uint32_t size;           // nodes in its subtree, itself included
  uint32_t start, end;     // byte offsets
} Fact;

typedef struct {
  Language language;
  const char *text;  // borrowed
  size_t size;
  Fact *root;
  GPtrArray *names;  // each distinct name once
  GStringChunk *name_storage;
  GArray *line_starts;
  GArray *markers;  // of Marker
  bool has_syntax_errors;
  bool is_respelled;  // as in SourceTree
  GBytes *decoded;    // holds `text` if the file is not in UTF-8
} Facts;

// The text must outlive the facts. NULL, with a static reason, for a text that is past a limit.
// LANGUAGE_NONE is for a script without an ending, which is Python.
Facts *facts_read(Language language, const char *text, size_t size, const char **refusal);
// With its lines, and no nodes or markers yet.
Facts *facts_new(Language language, const char *text, size_t size);
void facts_free(Facts *facts);

#define FOR_EACH_CHILD(child, parent) \
  for (Fact * (child) = (parent) + 1; (child) < (parent) + (parent)->size; (child) += (child)->size)
#define FOR_EACH_IN_TREE(node, top) \
  for (Fact * (node) = (top); (node) < (top) + (top)->size; (node)++)

// The first child with the role, or NULL.
Fact *fact_child(Fact *fact, FactRole role);
// These two give NULL where there are no children.
Fact *fact_first(Fact *fact);
Fact *fact_last(Fact *fact);
size_t fact_child_count(Fact *fact);
// The first FACT_NAME at or below the fact, or NULL.
Fact *fact_first_name(Fact *fact);

static inline bool fact_is(const Fact *fact, FactKind kind) {
  return fact && fact->kind == kind;
}

static inline const char *fact_name(const Facts *facts, const Fact *fact) {
  return g_ptr_array_index(facts->names, fact ? fact->name : 0);
}

static inline bool fact_named(const Facts *facts, const Fact *fact, const char *name) {
  return strcmp(fact_name(facts, fact), name) == 0;
}

Text fact_text(const Facts *facts, const Fact *fact);
bool fact_text_starts(const Facts *facts, const Fact *fact, const char *word);
bool fact_text_contains(const Facts *facts, const Fact *fact, const char *word);

// Lines and columns start at 1, and columns count characters.
int facts_line_at(const Facts *facts, uint32_t offset);
int facts_column_at(const Facts *facts, uint32_t offset);
// The offset where a line starts; past the last line, the text's size.
uint32_t facts_line_start(const Facts *facts, int line);
// Without its line end.
Text facts_line_text(const Facts *facts, int line);
