// One file's facts, with its names looked up in the API tables.
//
// Resolving and outlining leave their answers on the facts:
//   NAME, ATTRIBUTE   tag: the API row of the whole path, if it is one
//   ATTRIBUTE, NAME   link: 1 + the Field that it reads or writes (STRING and KEYWORD too)
//   TUPLE, NUMBER     link: 1 + the Field of the first position that it takes from a named tuple
//   TYPE              link: 1 + its place in `types`; tag: its API row
//   CALL              link: 1 + its Call
//   FUNCTION          link: its Function
//   IF                link: 1 + its place in `branches`
//   a branch of an IF  is_off_branch: a GPU never takes it
#pragma once

#include "check/knowledge/api.h"
#include "syntax/facts.h"

typedef struct {
  NameClasses classes;
  const ApiRow *methods, *attributes;  // the rows of ".name" and "@.name"
  const char *import;                  // the path that the file binds it to, or NULL
  NameHash hash;
  Fact *definition;  // as a function at the top of the file
  bool is_function;  // somewhere in the file
  bool is_jitted;    // the file compiles a function of this name with JAX
  bool is_choice;    // it may also be something other than its import
  bool looked_up;
} NameInfo;

enum { MOST_TUPLE_PARTS = 8 };  // that are followed from one function to another

// The regions that an `if` leads to, or 0.
typedef struct {
  int32_t taken, not_taken;
} BranchRegions;

typedef struct {
  Facts *facts;
  const Api *api;
  NameInfo *names;
  GHashTable *imports;    // from a name to its path
  unsigned libraries;     // a bit for each that the file uses
  Library array_library;  // that of an array of unknown origin
  bool uses_gpu_arrays;
  Place default_place;  // of an array made with no device
  GArray *types;        // of Value
  GArray *branches;     // of BranchRegions
  GPtrArray *tasks;     // the fact of each
} Program;

// Takes the facts.
Program *program_new(Facts *facts, const Api *api);
void program_free(Program *program);

const NameInfo *program_name(Program *program, const Fact *fact);
// Those of a NAME's or ATTRIBUTE's last part, or of what a call or an index applies to.
NameClasses program_classes(Program *program, Fact *fact);
// Those of all the names at or below the fact.
NameClasses program_classes_below(Program *program, Fact *fact);

// Writes a dotted name with its first part replaced by what that was imported from.
void program_expand(const Program *program, const char *name, GString *path);
// Writes a chain of attributes as a dotted path, with imports followed. False if it is no such
// chain, or in Python does not start at an import.
bool program_path(Program *program, Fact *fact, GString *path);
// The first row from `row` on that is for this file's language and libraries, or NULL.
const ApiRow *program_usable_row(const Program *program, const ApiRow *row);
// The row of a dotted path. `prefix` is "" for a call, "@" for a value and ":" for a type.
const ApiRow *program_find_path(const Program *program, const char *prefix, const char *path);

// The first row of what a call names, before anything is known of its receiver, or NULL.
const ApiRow *program_call_row(Program *program, Fact *call, GString *path);

// What `table[a][b]` or `table.setdefault(a, [])` is a part of; anything else is given back.
Fact *program_container(Program *program, Fact *part);

// What an annotation says about a value, and the row of its outermost type.
Value program_read_type(Program *program, const char *annotation, const ApiRow **row);

static inline Value type_value(const Program *program, const Fact *type) {
  return type && type->link ? g_array_index(program->types, Value, type->link - 1)
                            : value_of(KIND_UNKNOWN);
}

static inline bool fact_is_self(const Facts *facts, const Fact *fact) {
  return fact_is(fact, FACT_NAME) &&
         (fact_named(facts, fact, "self") || fact_named(facts, fact, "this"));
}

static inline bool fact_may_be_field(const Fact *fact) {
  return fact->kind == FACT_NAME || fact->kind == FACT_ATTRIBUTE || fact->kind == FACT_STRING ||
         fact->kind == FACT_KEYWORD;
}

// Was it a lambda, before the outline made it a function?
static inline bool fact_is_lambda(Fact *function) {
  return function->kind == FACT_FUNCTION && function->link && !fact_child(function, ROLE_TARGET);
}

// The fact whose children are a function's name and parameters. In C a returned pointer is between.
Fact *function_head(Fact *function);
// The parameter of a function that a name stands for, or NULL. The function may be NULL too.
Fact *function_parameter(Fact *function, const Fact *name);
// Is this child of a function's head a parameter that callers pass one argument for?
bool is_passed_parameter(const Facts *facts, Fact *parameter);
