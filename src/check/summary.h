// What is kept of a file once it has been read: its outline, and what evaluating its functions
// gave. This is all that the project-wide steps see, and it is plain data, so the cache stores it
// as it is.
#pragma once

#include <glib.h>

#include "check/knowledge/roots.h"
#include "check/knowledge/value.h"
#include "check/query.h"

#define SPAN(type, name) \
  struct {               \
    const type *at;      \
    size_t count;        \
  }(name);

enum { NONE = -1 };

typedef uint32_t StringRef;  // an offset into the `strings` beside it
typedef uint32_t TermRef;    // 0 for an expression of which nothing is known

// After the loops, a later kind is a stronger reason not to report.
typedef enum {
  REGION_FUNCTION,
  REGION_PROVED_LOOP,  // a loop over steps, whatever things are named
  REGION_STEP_LOOP,    // one that looks like a training, sampling or serving loop
  REGION_REPEAT_LOOP,  // repeats many times, with no sign of what for
  REGION_WORK_LOOP,    // runs a model, or goes on from its last turn: in a program, its steps
  REGION_ITEM_LOOP,    // goes over a collection
  REGION_SIDE_LOOP,    // the same, to prepare or report on a model run that is outside it
  REGION_EPOCH_LOOP,   // its steps are further in
  REGION_USUAL,        // a branch that most steps take, such as what follows an early return
  REGION_AFTER_LOOP,   // the rest of the block after a REPEAT loop
  REGION_SCRIPT,       // `if __name__ == "__main__"`
  REGION_LIKELY,       // more often taken than not: what is left when a test for one value fails
  REGION_BRANCH,       // nothing shows how often it is taken
  REGION_CHOICE,       // one of many arms
  REGION_UNSET,        // taken while an attribute is None: at first, or in some configurations
  REGION_RARE,         // an error path, one-time set-up, every hundredth step
  REGION_MARKED_HOT,
  REGION_OFF,     // another back end's, or marked `gpu-cold`
  REGION_ABSENT,  // a test, or left out of GPU builds: even its calls say nothing
} RegionKind;

// A stretch of a function that runs more or less often than what is around it. Regions are in
// source order.
typedef struct {
  uint32_t kind;   // RegionKind
  int32_t parent;  // the region around it, which for a function is in another function
  int32_t function;
  uint32_t start, end;
  int32_t line, end_line;
} Region;

// What a function's own text says of it.
typedef enum {
  FUNCTION_PLAIN,
  FUNCTION_ENTRY,     // named like one that a framework calls on every step
  FUNCTION_MARKED,    // `gpu-hot`
  FUNCTION_OPERATOR,  // named like a part of a step
  FUNCTION_SETUP,     // cold, unless a step calls it
  FUNCTION_COLD,      // cold, unless every step calls it
  FUNCTION_KEPT,      // its result is kept, so it runs once whoever calls it
  FUNCTION_OFF,       // as REGION_OFF
  FUNCTION_ABSENT,    // as REGION_ABSENT
} FunctionRole;

// Function 0 is the code outside any function.
typedef struct {
  NameHash name;
  StringRef title;  // "Class.method"
  int32_t class;    // or NONE
  int32_t region;
  uint32_t task;
  uint32_t first_parameter, parameter_count, required_count;  // without `self`
  uint32_t
      first_input;  // one for each parameter; then, if it `gathers`, for `*args` and `**kwargs`
  uint32_t first_output, return_count;  // the value, then the parts of a tuple
  TermRef returned;
  uint8_t role;  // FunctionRole
  uint8_t root;  // Root, from a decorator or from what the function does

  bool is_main : 1;
  bool is_private : 1;
  bool is_exported : 1;  // its file lists it in `__all__`; in Rust, it is `pub`
  bool is_property : 1;
  bool is_setter : 1;  // of a property
  bool is_constructor : 1;
  bool is_traced : 1;
  bool is_variadic : 1;
  bool gathers : 1;
  bool takes_self : 1;
  bool has_step_loop : 1;
  bool runs_model : 1;
  bool trains : 1;  // it computes gradients
  bool saves : 1;   // it writes a file, or draws
} Function;

static inline uint32_t function_input_count(const Function *function) {
  return function->parameter_count + 2 * function->gathers;
}

// What is evaluated as one: a function at the top of its file or class, with all that is defined
// in it. Values cross its border through numbered slots. The slots of a Function, Call or Field
// count from their task's first.
typedef struct {
  int32_t function;
  uint32_t first_input, input_count, first_output, output_count;
} Task;

// A parameter, an argument, or a field of a record. A positional argument has no name.
typedef struct {
  NameHash name;
  uint64_t term;
} Named;

typedef struct {
  NameHash name;
  uint32_t first_field, field_count;  // in `record_fields`
  uint32_t is_declared;               // here, rather than only given methods
  uint32_t is_tuple;                  // a named one
} Class;

typedef struct {
  NameHash name;
  uint32_t class;
  TermRef term;
} Base;

// An expression that may be a function, class, object or module of the project. A container is
// taken for its elements.
typedef enum {
  TERM_VARIABLE,  // a local one, or a call's result
  TERM_FOREIGN,   // a library's
  TERM_FUNCTION,  // number `of`
  TERM_CLASS,     // number `of`
  TERM_SUPER,     // the bases of class `of`
  TERM_INSTANCE,  // an object of the class in term `of`, or of a subclass
  TERM_PACKAGE,   // where an import starts: `name`, or `of` folders up
  TERM_GLOBAL,    // `name` at the top of the file; in Rust and C, of the nearest file that has it
  TERM_MEMBER,    // `name` in term `of`
  TERM_IMPLICIT,  // in C++, the same if there is such a member, and else a global
  TERM_PATH,      // in Rust and C++, `name` in the class or namespace of global term `of`
} TermKind;

typedef struct {
  NameHash name;
  uint32_t of;
  uint8_t kind;          // TermKind
  uint8_t is_needed;     // what it may be matters to a call, or to another term
  bool is_assigned : 1;  // for a global: this file defines it
  bool is_private : 1;   // and only for itself, as by `static`
  uint8_t is_common;     // its name is too common to tell a callee by
} Term;

// A function in a namespace is also a global of this name, which tells it from its namesakes.
// A syntax error may hide which one it is in.
enum { UNKNOWN_SPACE = 1 };
static inline NameHash name_within(NameHash space, NameHash name) {
  return space * 31 + name;
}

// The target may be whatever the source is.
typedef struct {
  TermRef target, source;
} Alias;

// Where a field is given the value that it has unless somebody chooses another.
typedef enum { PRESET_NONE, PRESET_IN_CLASS, PRESET_ON_COMMAND_LINE } Preset;

// A member or a global whose value a task reads or writes.
typedef struct {
  TermRef term;
  uint32_t task;
  int32_t input, output;  // NONE if it is not read, or not written
  uint8_t preset;         // Preset
  uint8_t is_converted;   // a constructor computes it from what it held, as `__post_init__` may
  uint8_t is_assigned;    // as a whole, rather than given elements
  uint8_t position;       // in a named tuple, from 1; the term's name is then BY_POSITION
} Field;

#define BY_POSITION "[]"

// Reading a field may call a property, and storing in it the property's setter.
typedef struct {
  uint32_t field : 31, is_store : 1;
  int32_t region, line;
} FieldUse;

typedef struct {
  TermRef callee, result;
  int32_t region, line;
  uint32_t first_argument, argument_count;
  uint32_t first_output;               // one for each argument, then one for `*items`
  uint32_t first_input, result_count;  // the value, then the parts that are unpacked
  bool passes_self : 1;
  bool has_spread : 1, has_keyword_spread : 1;
  bool forwards_keywords : 1;  // it passes on the `**kwargs` of its function
  bool only_binds : 1;         // as `partial` does: the callee gets these arguments, but later
} Call;

// Something that is handed to code which may not be the project's, to be called later.
typedef struct {
  TermRef term;
  int32_t call;  // the call that it is an argument of, or NONE
  int32_t region, line;
  uint16_t root;       // Root, if the tables know when it is called
  uint16_t is_traced;  // it is called there and then, to record what it does
} Callback;

typedef struct {
  int32_t line, column, first_line, last_line;
  StringRef reason;
} SuppressionFact;

typedef struct {
  uint32_t language;
  uint32_t input_count, output_count;
  StringRef refusal;    // why the file was not read, if it was not
  int32_t stream_line;  // where it declares a stream for all its functions, or 0
  bool has_syntax_errors;
  bool is_cpu_only;   // it names no device but the CPU, where it would have to
  bool skips_checks;  // it switches a library's checks of arguments off
  bool is_script;
} OutlineHead;

#define OUTLINE_SPANS(X)                                                            \
  X(OutlineHead, head)                                                              \
  X(char, strings)                                                                  \
  X(Function, functions)                                                            \
  X(Task, tasks)                                                                    \
  X(Named, parameters)                                                              \
  X(Class, classes)                                                                 \
  X(Base, bases)                                                                    \
  X(NameHash, record_fields)                                                        \
  X(Term, terms)                                                                    \
  X(Alias, aliases)                                                                 \
  X(Alias, imports) /* a global and its source, followed only if it is looked up */ \
  X(TermRef, star_imports)                                                          \
  X(Field, fields)                                                                  \
  X(FieldUse, field_uses)                                                           \
  X(Region, regions)                                                                \
  X(Call, calls)                                                                    \
  X(Named, arguments)                                                               \
  X(Callback, callbacks)                                                            \
  X(NameHash, removed_modules) /* as by `#[cfg(test)] mod name;` */                 \
  X(SuppressionFact, suppressions)

typedef struct {
  OUTLINE_SPANS(SPAN)
} Outline;

typedef enum {
  WHEN_HOT,
  WHEN_IN_STEP,   // a function that merely looks hot is not enough
  WHEN_INFERRED,  // a listed file is not enough
  WHEN_IN_LOOP,   // it seldom waits, so it is a note but in a listed file's loops
  WHEN_REPEATED,  // it acts on one of several things, so a loop over them is not enough
  WHEN_TIMING,    // a stopwatch needs it, so it is at most a note
  WHEN_FREE,      // it costs nothing unless more is done with it, so it is at most a note
  WHEN_LARGE,     // its size is not known, so it is a note but in a listed file's loops
  WHEN_ALWAYS,    // where it is not hot, as a note
  WHEN_WRONG,     // it gives a wrong result, however seldom it runs
  WHEN_ASKED,     // only if every use of the default stream is wanted
} StallCondition;

// What would be a finding, if its code is hot.
typedef struct {
  uint8_t rule;  // index into CHECK_RULES
  uint8_t certainty;
  uint8_t when;                 // StallCondition
  bool anywhere_if_listed : 1;  // in cold code too
  bool is_check : 1;            // of arguments, which a program can switch off
  bool is_assumed : 1;          // nothing in its function is seen to be on the device
  uint16_t advice;
  uint16_t library;
  int32_t region;
  int32_t line, column, end_line, end_column;
  int32_t related_line;  // where the data came down, or the own stream is used; or 0
  StringRef code, source;
} Stall;

// What values show of a region.
typedef enum {
  SHOWN_TAKEN,       // its condition holds with the defaults, and with what callers pass
  SHOWN_SKIPPED,     // it does not
  SHOWN_OPTIONAL,    // it needs an option that nothing is seen to switch on
  SHOWN_ON_MENU,     // that option is one of many, each with a function of its own
  SHOWN_FOR_ARRAYS,  // it is where an argument that may have several types is an array
  SHOWN_COMPUTES,    // the function does GPU work on what it is given
  SHOWN_INSPECTS,    // but it returns no array on the device
  SHOWN_NO_PERIOD,   // it runs every N steps, and N is 1
} Shown;

typedef struct {
  int32_t region;
  uint32_t shown;  // Shown
} RegionFact;

// What a task gives for one set of inputs: one row of its summary. In the same block of memory
// follow its outputs, its inputs, its region facts, its stalls and their strings.
typedef struct {
  uint64_t key;  // a hash of the task's number and its inputs
  uint32_t size, task, output_count, input_count, fact_count, stall_count;
} Evaluation;

static inline const Value *evaluation_outputs(const Evaluation *evaluation) {
  return (const Value *)(evaluation + 1);
}
static inline const Value *evaluation_inputs(const Evaluation *evaluation) {
  return evaluation_outputs(evaluation) + evaluation->output_count;
}
static inline const RegionFact *evaluation_facts(const Evaluation *evaluation) {
  return (const RegionFact *)(evaluation_inputs(evaluation) + evaluation->input_count);
}
static inline const Stall *evaluation_stalls(const Evaluation *evaluation) {
  return (const Stall *)(evaluation_facts(evaluation) + evaluation->fact_count);
}
static inline const char *evaluation_strings(const Evaluation *evaluation) {
  return (const char *)(evaluation_stalls(evaluation) + evaluation->stall_count);
}

// The places that may call a function are numbered: first the calls, then the uses of fields, then
// the callbacks.
typedef struct {
  int32_t region, line;
} CallSite;
CallSite outline_site(const Outline *outline, uint32_t site);

// Appends to a pool of strings that starts with the empty one.
StringRef strings_add(GArray *strings, const char *text, size_t size);
// The innermost region at a byte offset.
int32_t outline_region_at(const Outline *outline, uint32_t offset);
// The same for a line, where a header belongs to the code around its body. NONE past the end.
int32_t outline_region_on_line(const Outline *outline, int line);

static inline bool region_is_loop(RegionKind kind) {
  return kind > REGION_FUNCTION && kind <= REGION_EPOCH_LOOP;
}

void outline_clear(Outline *outline);
