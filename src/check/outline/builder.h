// What the files of this folder share while they make an outline.
#pragma once

#include "check/outline/outline.h"

typedef struct {
  Program *program;
  Facts *facts;
#define X(type, name) GArray *name;
  OUTLINE_SPANS(X)
#undef X
  OutlineHead totals;
  GHashTable *class_indexes, *attribute_indexes;
  // By name: the class that a variable, or an attribute, was last seen to hold.
  NameHash *variable_classes, *attribute_classes;
  bool *is_rarely_true;  // by name: as the variable was last assigned
  GArray *heat_markers;
  int next_marker;
  Fact **first_types;  // by name, so that each annotation is read once
  GString *path;
} Builder;

// The bytes that a `gpu-hot` or `gpu-cold` applies to.
typedef struct {
  uint32_t start, end;
  bool is_hot;
} HeatMarker;

// Where the walk is.
typedef struct {
  int32_t function, class, region;
  Fact *function_fact;   // NULL outside any function
  Fact *class_fact;      // NULL outside any class
  bool in_class_body;    // and not yet in one of its methods
  bool runs_model;       // the function does, somewhere
  bool in_step_loop;     // the innermost loop is one, or repeats
  bool is_absent;        // as REGION_ABSENT
  FunctionRole imposed;  // on the functions in here, by a marker or an attribute
  int marker;            // the innermost one that applies, or NONE
} Scope;

#define BUILT(builder, array, type, index) (&g_array_index((builder)->array, type, index))

// walk.c
void walk_children(Builder *builder, Fact *parent, Scope scope);

// regions.c: these give the scope inside the new region.
Scope add_region(Builder *builder, Scope scope, RegionKind kind, uint32_t start, uint32_t end);
// REGION_FUNCTION stands for no change.
Scope enter(Builder *builder, Scope scope, RegionKind kind, const Fact *fact);
Scope enter_markers(Builder *builder, Scope scope, const Fact *fact);
void read_markers(Builder *builder);

// definitions.c
Scope add_function(Builder *builder, Function function, Fact *fact, Scope scope);
void walk_function(Builder *builder, Fact *fact, Fact *decorators, Scope scope);
void walk_class(Builder *builder, Fact *fact, Scope scope);
// How many parts of a tuple are followed through a call; 0 for anything else.
uint32_t tuple_parts(Fact *fact);

// roles.c
// `decorators` is the first of those just before the function, or the function itself.
FunctionRole function_role(Builder *builder, Fact *function, Fact *decorators, const Scope *scope);
// Does an attribute such as #[cfg(test)] take what it applies to out of GPU builds?
bool decorator_removes(const Facts *facts, const Fact *decorator);
bool class_is_test(Builder *builder, Fact *class);

// loops.c
RegionKind loop_kind(Builder *builder, Fact *loop, Fact *body, const Scope *scope);
RegionKind item_loop_kind(Builder *builder, Fact *body, const Scope *scope);
bool runs_model(Builder *builder, Fact *code);

// branches.c
// REGION_RARE or REGION_OFF, or REGION_FUNCTION for a branch that is like the code around it.
typedef struct {
  RegionKind taken, not_taken;
} Branches;
// `rest_end` is the end of the block that the `if` is in.
Branches judge_if(Builder *builder, Fact *fact, Fact *rest_end, const Scope *scope);
// With nothing known of what the branches do.
Branches judge_condition(Builder *builder, Fact *condition, const Scope *scope);
// After `match self.cache { Some(kept) => return kept, … }`, what fills the cache is rare.
RegionKind judge_after_match(Builder *builder, Fact *match, Fact *rest_end, const Scope *scope);
RegionKind judge_arm(Builder *builder, Fact *match, Fact *arm, const Scope *scope);

// calls.c
// Resolves the callee, and records the call if it may lead into the project.
void outline_call(Builder *builder, Fact *call, uint32_t unpacked, const Scope *scope);
// Notes which class of object an assignment or a declaration gives its target.
void note_class_of_target(Builder *builder, Fact *fact, const Scope *scope);
void link_attribute(Builder *builder, Fact *name, int32_t class);
void link_field_of_object(Builder *builder, Fact *attribute);
void call_property(Builder *builder, Fact *attribute, const Scope *scope);
// A function that is defined or passed on in a step is there to be called in it.
void call_later(Builder *builder, int32_t function, const Fact *where, const Scope *scope);
