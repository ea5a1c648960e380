// What is kept of a file once it has been read: its outline, and what evaluating it gave. This is
// all that the project-wide steps see, and it is plain data, so the cache stores it as it is.
#pragma once

#include <glib.h>

#include "check/knowledge/value.h"
#include "check/query.h"

#define SPAN(type, name) \
  struct {               \
    const type *at;      \
    size_t count;        \
  }(name);

enum { NONE = -1 };

typedef uint64_t NameHash;   // 0 for no name
typedef uint32_t StringRef;  // an offset into the `strings` beside it

typedef enum {
  REGION_FUNCTION,
  REGION_STEP_LOOP,    // a training, sampling or serving loop
  REGION_REPEAT_LOOP,  // repeats many times, with no sign of what for
  REGION_ITEM_LOOP,    // goes over a collection
  REGION_SIDE_LOOP,    // the same, to prepare or report on a model run that is outside it
  REGION_EPOCH_LOOP,   // its steps are further in
  REGION_AFTER_LOOP,   // the rest of the block after a REPEAT loop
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

typedef enum {
  FUNCTION_PLAIN,
  FUNCTION_ENTRY,     // a framework calls it on every step
  FUNCTION_MARKED,    // `gpu-hot`
  FUNCTION_OPERATOR,  // named like a part of a step
  FUNCTION_SETUP,     // cold, unless a step calls it
  FUNCTION_COLD,      // cold, whoever calls it
  FUNCTION_OFF,       // as REGION_OFF
  FUNCTION_ABSENT,    // as REGION_ABSENT
} FunctionRole;

// Function 0 is the code outside any function.
typedef struct {
  NameHash name;
  StringRef title;  // "Class.method"
  int32_t class;    // or NONE
  int32_t region;
  uint32_t first_parameter, parameter_count;  // without `self`
  uint32_t first_return, return_count;        // the value, then the parts of a tuple
  uint8_t role;                               // FunctionRole
  bool is_nested;
  bool has_step_loop;
  bool is_main;
} Function;

typedef struct {
  NameHash name;
  uint32_t first_base, base_count;
} Class;

// A field of `self`. Or, with NONE for its class: a field of an object of class `owner`, or in C
// any field.
typedef struct {
  NameHash name, owner;
  int64_t class;
} Attribute;

typedef enum {
  CALLEE_LOCAL,     // a function of this file
  CALLEE_PASSED,    // the same, only handed over or defined here: it may be called later
  CALLEE_GLOBAL,    // a bare name that this file does not define
  CALLEE_PATH,      // `owner.name`, where the owner is a module or a class
  CALLEE_SELF,      // a method of the caller's class
  CALLEE_SUPER,     // a method of its bases
  CALLEE_METHOD,    // a method of an object, whose class may be `owner`
  CALLEE_INSTANCE,  // an object of class `owner`, called itself
} CalleeKind;

typedef struct {
  NameHash name, owner;
  NameHash package;         // where an absolute import starts
  uint16_t kind;            // CalleeKind
  uint8_t is_library_name;  // only the library itself can be defining it
  uint8_t is_common_name;   // too common to tell the callee by
  int32_t local;            // the function, for CALLEE_LOCAL
  int32_t region, line;
  uint32_t first_argument, argument_count;
  uint32_t first_result, result_count;  // the value, then the parts that are unpacked
} Call;

typedef struct {
  int32_t line, column, first_line, last_line;
  StringRef reason;
} SuppressionFact;

typedef struct {
  uint32_t language;
  uint32_t result_count, return_count;
  StringRef refusal;  // why the file was not read, if it was not
  uint16_t has_syntax_errors;
  uint16_t is_cpu_only;  // it names the CPU again and again, and no other device
} OutlineHead;

#define OUTLINE_SPANS(X)                                                          \
  X(OutlineHead, head)                                                            \
  X(char, strings)                                                                \
  X(Function, functions)                                                          \
  X(NameHash, parameters)                                                         \
  X(Class, classes)                                                               \
  X(NameHash, bases)                                                              \
  X(Attribute, attributes)                                                        \
  X(Region, regions)                                                              \
  X(Call, calls)                                                                  \
  X(NameHash, keywords)        /* one for each argument; 0 if it is positional */ \
  X(NameHash, removed_modules) /* as by `#[cfg(test)] mod name;` */               \
  X(SuppressionFact, suppressions)

typedef enum {
  WHEN_HOT,
  WHEN_IN_STEP,   // a function that merely looks hot is not enough
  WHEN_INFERRED,  // a listed file is not enough
  WHEN_IN_LOOP,   // hot code with no loop around it is worth only a note
  WHEN_REPEATED,  // it acts on one of several things, so a loop over them is not enough
  WHEN_ALWAYS,    // where it is not hot, as a note
  WHEN_ASKED,     // only if every use of the default stream is wanted
} StallCondition;

// What would be a finding, if its code is hot.
typedef struct {
  uint8_t rule;  // index into CHECK_RULES
  uint8_t certainty;
  uint8_t when;             // StallCondition
  bool anywhere_if_listed;  // in cold code too
  uint16_t advice;
  uint16_t library;
  int32_t region;
  int32_t line, column, end_line, end_column;
  int32_t related_line;  // where the data came down, or the own stream is used; or 0
  StringRef code, source;
} Stall;

#define EVALUATION_SPANS(X)                                                 \
  X(uint64_t, key) /* a hash of the inputs that it was made from */         \
  X(Value, outputs)                                                         \
  X(bool, computes) /* by function: it does GPU work on what it is given */ \
  X(Stall, stalls)                                                          \
  X(char, strings)

typedef struct {
  OUTLINE_SPANS(SPAN)
} Outline;

typedef struct {
  EVALUATION_SPANS(SPAN)
} Evaluation;

// Values cross function borders through numbered slots. A file's inputs are its parameters, then
// its attributes, then its calls' results; its outputs are its calls' arguments, then what it
// stores in attributes, then what its functions return.
static inline size_t attribute_input(const Outline *outline, size_t attribute) {
  return outline->parameters.count + attribute;
}
static inline size_t result_input(const Outline *outline, size_t result) {
  return attribute_input(outline, outline->attributes.count) + result;
}
static inline size_t input_count(const Outline *outline) {
  return result_input(outline, outline->head.at->result_count);
}
static inline size_t attribute_output(const Outline *outline, size_t attribute) {
  return outline->keywords.count + attribute;
}
static inline size_t return_output(const Outline *outline, size_t returned) {
  return attribute_output(outline, outline->attributes.count) + returned;
}
static inline size_t output_count(const Outline *outline) {
  return return_output(outline, outline->head.at->return_count);
}

NameHash name_hash(const char *name);
// Appends to a pool of strings that starts with the empty one.
StringRef strings_add(GArray *strings, const char *text, size_t size);
// The innermost region at a byte offset.
int32_t outline_region_at(const Outline *outline, uint32_t offset);
// The same for a line, where a header belongs to the code around its body. NONE past the end.
int32_t outline_region_on_line(const Outline *outline, int line);

void outline_clear(Outline *outline);
void evaluation_clear(Evaluation *evaluation);
