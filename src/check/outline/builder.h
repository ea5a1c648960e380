// What the files of this folder share while they make an outline.
#pragma once

#include "check/map.h"
#include "check/outline/outline.h"

enum { FOREIGN_TERM = 1 };

// What the walk knows of a name.
typedef struct {
  TermRef local;      // the variable in scope, or 0
  TermRef import;     // what it is imported as, or 0
  bool is_variable;   // the file's own code assigns it
  bool is_static;     // a C++ local that outlasts the call
  bool starts_true;   // it was last set to true, outside any step loop
  uint8_t when_true;  // the RegionKind of a branch that needs it, if what it holds shows that
  bool has_namesakes;
  Fact *helper;          // in Rust and C++, the file's function of this name
  int32_t anomalies_in;  // 1 + the function where it holds the places of NaNs or the like
  uint8_t hook_place;    // as a function: it calls the method that this argument names, from 1
  uint32_t type;         // as an annotation: the link of its first use, so that it is read once
  bool is_exported;
  uint16_t type_tag;
  TermRef type_term;
} NameState;

typedef struct {
  Program *program;
  Facts *facts;
#define X(type, name) GArray *name;
  OUTLINE_SPANS(X)
#undef X
  OutlineHead totals;
  Map index;  // of classes, terms and fields
  NameState *names;
  GArray *shadowed;           // of Alias: a name, and the local that it had outside this function
  TermRef import_term_count;  // the first terms are those of the imports
  TermRef *call_terms;        // by fact
  GArray *heat_markers;
  TermRef tabled_methods;  // of class `tabled_class - 1`, as term_of_methods_in_texts() gave them
  int32_t tabled_class;
  int next_marker;
  uint16_t text_advice;  // of the rows that turn their arguments into text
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
  uint32_t task;
  uint32_t counter;      // the name that counts the turns of the step loop, or 0
  Fact *function_fact;   // NULL outside any function
  NameHash space;        // the innermost C++ namespace or Rust module in the file, or 0
  Fact *class_fact;      // NULL outside any class
  bool is_nameless;      // in a C++ namespace that has no name
  bool in_class_body;    // and not yet in one of its methods
  bool runs_model;       // the function does, somewhere
  bool trains;           // or computes gradients
  bool in_step_loop;     // the innermost loop is one, or repeats
  bool in_work_loop;     // it is a REGION_WORK_LOOP
  bool is_absent;        // as REGION_ABSENT
  bool is_rare;          // as REGION_RARE
  FunctionRole imposed;  // on the functions in here, by a marker or an attribute
  int marker;            // the innermost one that applies, or NONE
} Scope;

#define BUILT(builder, array, type, index) (&g_array_index((builder)->array, type, index))

static inline NameHash hash_of(Builder *builder, const Fact *fact) {
  return fact ? program_name(builder->program, fact)->hash : 0;
}

static inline bool builds_python(const Builder *builder) {
  return builder->facts->language == LANGUAGE_PYTHON;
}

enum { LARGEST_GUARD = 200 };  // in facts; a longer condition is not judged

// walk.c
void walk(Builder *builder, Fact *fact, Scope scope);
// True if early returns let few steps get to the end.
bool walk_children(Builder *builder, Fact *parent, Scope scope);

// control.c: the first two give the kind of region that the rest of the block is in.
RegionKind walk_loop(Builder *builder, Fact *loop, Scope scope);
RegionKind walk_if(Builder *builder, Fact *fact, Fact *rest_end, Scope scope);
// One that is read in place, in a region of this kind.
void walk_closure(Builder *builder, Fact *closure, RegionKind kind, Scope scope);
void walk_comprehension(Builder *builder, Fact *fact, Scope scope);
void walk_match(Builder *builder, Fact *match, Fact *arms, Scope scope);
void walk_operator(Builder *builder, Fact *fact, Scope scope);

// regions.c: these give the scope inside the new region.
Scope add_region(Builder *builder, Scope scope, RegionKind kind, uint32_t start, uint32_t end);
// REGION_FUNCTION stands for no change.
Scope enter(Builder *builder, Scope scope, RegionKind kind, const Fact *fact);
Scope enter_markers(Builder *builder, Scope scope, const Fact *fact);
void read_markers(Builder *builder);

// definitions.c
Scope add_function(Builder *builder, Function function, Fact *fact, Scope scope);
void walk_function(Builder *builder, Fact *fact, Fact *decorators, Scope scope);
void walk_class(Builder *builder, Fact *fact, Fact *decorators, Scope scope);
// How many parts of a tuple are followed through a call; 0 for anything else.
uint32_t tuple_parts(Fact *fact);
// These take the next slots of the scope's task.
uint32_t take_inputs(Builder *builder, const Scope *scope, uint32_t count);
uint32_t take_outputs(Builder *builder, const Scope *scope, uint32_t count);

// roles.c
// `decorators` is the first of those just before the function, or the function itself.
void read_role(Builder *builder, Function *function, Fact *fact, Fact *decorators,
               const Scope *scope);
// Does an attribute such as #[cfg(test)] take what it applies to out of GPU builds?
bool decorator_removes(const Facts *facts, const Fact *decorator);
bool class_is_test(Builder *builder, Fact *class);

// loops.c
RegionKind loop_kind(Builder *builder, Fact *loop, Fact *body, const Scope *scope);
RegionKind item_loop_kind(Builder *builder, Fact *body, const Scope *scope);
bool computes_gradients(Builder *builder, Fact *code);
bool runs_model(Builder *builder, Fact *code);
// The function then runs the model itself, in no loop, and removes the hook or drops the model.
bool hooks_one_run(Builder *builder, Fact *function, const Fact *registration);
// The name that counts the loop's turns, or 0.
uint32_t loop_counter(Builder *builder, Fact *loop);

// branches.c
// A kind of region for each side, or REGION_FUNCTION where nothing shows how often it is taken.
typedef struct {
  RegionKind taken, not_taken;
} Branches;
// `rest_end` is the end of the block that the `if` is in.
Branches judge_if(Builder *builder, Fact *fact, Fact *rest_end, const Scope *scope);
// With nothing known of what the branches do.
Branches judge_condition(Builder *builder, Fact *condition, const Scope *scope);
// The branch that a variable with this value leads to. A callee's name says too little there.
RegionKind judge_variable(Builder *builder, Fact *value, const Scope *scope);
// After `match self.cache { Some(kept) => return kept, … }`, what fills the cache is rare.
RegionKind judge_after_match(Builder *builder, Fact *match, Fact *rest_end, const Scope *scope);
RegionKind judge_arm(Builder *builder, Fact *match, Fact *arm, const Scope *scope);

// periods.c
bool counts_steps(Builder *builder, Fact *fact, const Scope *scope);
// The same, or a field that the function adds one to.
bool is_step_count(Builder *builder, Fact *fact, const Scope *scope);
// `step % 100`
bool is_period(Builder *builder, Fact *fact, const Scope *scope);
// `is_due(step, config.eval_interval)` is `step % interval == 0` in a helper.
bool asks_period(Builder *builder, Fact *call, const Scope *scope);
// For `drawn < bound`, as in `random() < 0.01`.
bool is_small_chance(Builder *builder, Fact *drawn, Fact *bound);
// `match step % 100 { 0 => … }`
bool arm_is_for_few_steps(Builder *builder, Fact *value, Fact *pattern, const Scope *scope);

// switches.c
// `#if` and `if constexpr`, where they add a part that the function does without.
bool is_build_switch(const Facts *facts, Fact *choice, const Scope *scope);
// For a macro or a template's parameter in such a condition.
Branches judge_build_switch(Builder *builder, Fact *name);
// Is it true only if a variable of the environment is set?
bool reads_environment(Builder *builder, Fact *condition);
// The kind of the branch that a condition such as `cfg!(…)` leads to, or REGION_FUNCTION.
RegionKind judge_rust_macro(const Facts *facts, Fact *condition);
// For a condition or a branch.
bool is_declared_unlikely(const Facts *facts, Fact *fact);

// closures.c
void note_helpers(Builder *builder);
// Does the call store it, for other code to run?
bool keeps_closure(Builder *builder, Fact *call, const Fact *closure);
// The region of one that is read in place, or REGION_FUNCTION.
RegionKind closure_kind(Builder *builder, Fact *call, Fact *closure, const Scope *scope);

// exceptions.c
bool is_false_literal(const Facts *facts, const Fact *fact);
// Is it a call whose first row has this trait?
bool call_has(Builder *builder, Fact *call, Trait trait);
Fact *last_statement(Fact *body);
bool finds_anomaly(Builder *builder, Fact *fact);
// The same, also by way of variables, as after `bad = isnan(x)`.
bool holds_anomalies(Builder *builder, Fact *fact, const Scope *scope);
bool finds_no_anomaly(Builder *builder, Fact *fact);
// REGION_RARE, or REGION_FUNCTION if the ending shows nothing.
RegionKind judge_ending(Builder *builder, Fact *body, const Scope *scope);

// scopes.c
// Gives a variable to each name that the function binds, and returns what `leave_locals` takes.
guint enter_locals(Builder *builder, Fact *function);
void leave_locals(Builder *builder, guint outside);
void note_globals(Builder *builder);
void note_import(Builder *builder, Fact *import);

// terms.c
TermRef add_variable(Builder *builder);
// Equal terms are one.
TermRef add_term(Builder *builder, TermKind kind, uint32_t of, NameHash name);
void add_alias(Builder *builder, TermRef target, TermRef source);
// Either of the two.
TermRef join_terms(Builder *builder, TermRef a, TermRef b);
// The calls in the fact must have been walked.
TermRef term_of(Builder *builder, Fact *fact, const Scope *scope);
// For a name that stands in no fact, with dots between its parts.
TermRef term_of_path(Builder *builder, const char *path, const Scope *scope);
// Objects of the classes that an annotation names.
TermRef term_of_type(Builder *builder, Fact *type, const Scope *scope);
// What a definition or an assignment of this name in this scope gives a value to.
TermRef term_defined(Builder *builder, Fact *name, const Scope *scope);
// Gives each name or member in the target what the source may be.
void bind_target(Builder *builder, Fact *target, TermRef source, const Scope *scope);
// Lets the value of a member or a global cross from one task to another.
void link_field(Builder *builder, Fact *fact, TermRef term, bool is_written, const Scope *scope);

// Marks the terms that are needed, and drops the aliases that no call can depend on.
void prune_terms(Builder *builder);

// indirect.c
// One that may run somewhere else becomes a FACT_FUNCTION with no name.
void walk_lambda(Builder *builder, Fact *lambda, bool is_kept, Scope scope);
void outline_implicit_call(Builder *builder, Implicit implicit, Fact *object, const Scope *scope);
void outline_subscript(Builder *builder, Fact *index, const Scope *scope);
// `print(meter)` and `str(meter)` run its `__str__`.
void outline_texts(Builder *builder, Fact *call, const ApiRow *row, const Scope *scope);
// Finds the file's decorators that put what they decorate in a table.
void note_registries(Builder *builder);
// Is it one of those, or named like one?
bool decorator_registers(Builder *builder, const char *path);
// What a function's decorators return runs as often as the function does.
void outline_wrappers(Builder *builder, Fact *first, Fact *function, const Scope *outside,
                      const Scope *inside);
// Finds the file's functions that call a method whose name they are given.
void note_dispatchers(Builder *builder);
// The method that a call such as `self.fire("on_step_end")` leads to, or 0.
TermRef term_of_hook(Builder *builder, Fact *call);
// The methods of its class that `getattr(self, "build_" + part)` may be, or 0.
TermRef term_of_prefixed_methods(Builder *builder, Fact *self, Fact *name, const Scope *scope);

// members.c
// Lets the linker find the property, or its setter, that a linked member may be.
void note_member_use(Builder *builder, const Fact *member, bool is_store, const Scope *scope);
// What `getattr(owner, "name")` reads; 0 if the name is no literal.
TermRef term_of_named_member(Builder *builder, Fact *owner, Fact *name, const Scope *scope);
// `setattr(owner, "name", value)`
void outline_member_store(Builder *builder, Fact *call, const Scope *scope);
// Links the fact to the first of `count` fields, one for each position from `first` on.
void link_positions(Builder *builder, Fact *fact, TermRef tuple, uint32_t first, uint32_t count,
                    const Scope *scope);
// `pair[0]`
void outline_position(Builder *builder, Fact *index, const Scope *scope);
// The class that `namedtuple("Pair", "first second")` makes.
TermRef term_of_tuple_class(Builder *builder, Fact *call);

// lifetimes.c
// C++ makes an object of this type.
void outline_creation(Builder *builder, Text type, const Fact *where, const Scope *scope);
// In C++, a local object's constructor and destructor.
void outline_lifetime(Builder *builder, Fact *declaration, Fact *declarator, const Scope *scope);
// In Rust, the `drop` of `let _guard = …`.
void outline_guard(Builder *builder, Fact *declaration, const Scope *scope);

// options.c
void outline_option(Builder *builder, Fact *call, const Scope *scope);

// calls.c
// Looks the callee up in the API tables, before its parts are walked.
void resolve_callee(Builder *builder, Fact *call, const Scope *scope);
// Records the call if it may lead into the project, after its parts are walked.
void outline_call(Builder *builder, Fact *call, uint32_t unpacked, const Scope *scope);
// A call whose arguments are not known. Returns its result.
TermRef outline_blind_call(Builder *builder, TermRef callee, const Fact *where, const Scope *scope);
// Is a lambda among its arguments run there and then, as a key for sorting is?
bool runs_lambdas_at_once(Builder *builder, Fact *call);
// A function that is defined or passed on in a step is there to be called in it.
void add_callback(Builder *builder, Callback callback, const Fact *where, const Scope *scope);
// A decorator such as `@MODELS.register()` is given what it decorates.
void outline_decorators(Builder *builder, Fact *first, Fact *end, TermRef decorated,
                        const Scope *scope);
// `Ops ops = {read, .close = finish}` is as good as a call of the class.
void outline_initializers(Builder *builder, Fact *declaration, const Scope *scope);
// Writes a decorator's dotted name to the builder's path, and says whether it has arguments.
bool read_decorator(Builder *builder, const Fact *decorator);
