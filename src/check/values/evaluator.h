// What the files of this folder share while they evaluate a program.
#pragma once

#include "check/map.h"
#include "check/outline/outline.h"
#include "check/values/evaluate.h"
#include "check/values/events.h"
#include "check/vector.h"

// A variable's number is its name's; a Field comes after the names.
typedef struct {
  uint32_t variable;
  Value value;
  bool is_usual;  // from the branch that is known to be taken
} Binding;

typedef struct {
  Fact *call;
  uint32_t next;  // 1 + another with the same key, or 0
} IndexedCall;

typedef struct {
  Fact *code;
  Map first;
  Vector calls;  // of IndexedCall
} CallIndex;

struct Evaluator {
  Program *program;
  Facts *facts;
  const Outline *outline;
  const Value *inputs, *queued_inputs;
  Value *outputs;
  GArray *stalls, *strings, *region_facts;

  Value *variables;
  GArray *trail;          // of Binding: what each assignment replaced, so that it can be undone
  GArray *branch_ends;    // of Binding: what the branches that are being joined assigned
  uint32_t *seen, stamp;  // by variable, to visit each once
  GArray *returned;       // of ValueSet: by part of what the function returns

  int32_t function;
  Fact *function_fact;
  GPtrArray *deferred;  // the functions defined in this one, evaluated after it
  GArray *events;
  CallIndex function_calls, class_calls;
  Fact *taken_for_array;  // the last receiver that only its method shows to be one
  GArray *observed;       // of Observation; usually NULL
  Library library;        // of the array that was last seen
  Place default_place;    // of an array made with no device
  bool computes;          // the function does GPU work on what it is given
  Fact *loop;             // the outermost one under way, or NULL
  Fact *inner_loop;       // the innermost one
  Fact *replaced;         // a dictionary whose entries that loop replaces, or NULL
  Value replacement;
  Value lambda_result;   // of the latest one
  Fact *grounded;        // the latest expression whose value is
  uint32_t host_switch;  // the name of a flag that sends arrays to the host, and is taken to be off
  bool minds_devices;    // the function moves an array, or looks at its device
  bool has_returned;     // a value
  bool in_loop_condition;
  bool in_inner_call;  // for `note_nonlocals`
  bool has_launched;   // since the innermost loop began
  bool is_rehearsal;   // a first pass through a loop, which only finds values
};

enum { MOST_OPERANDS = 32 };

typedef struct {
  Fact *fact;
  Value value;
  const char *keyword;  // NULL if positional
} Operand;

// A method's receiver comes first.
typedef struct {
  Operand at[MOST_OPERANDS];
  int count;
  bool has_spread;          // `*arguments`
  bool has_keyword_spread;  // `**options`
  Value spread;             // an item of either
} Operands;

// parameters.c
void bind_parameters(Evaluator *ev, Fact *fact, const Function *function);

// nonlocals.c
// After a call of an inner function, gives its `nonlocal` variables what it leaves in them.
void note_nonlocals(Evaluator *ev, Fact *callee);

// variables.c
Value variable_read(Evaluator *ev, Fact *fact);
// Does nothing unless the fact is a name or a Field.
void variable_write(Evaluator *ev, Fact *fact, Value value);
// The same for `object.name = value`, which may go to a property's setter.
void variable_assign_member(Evaluator *ev, Fact *member, Value value);
// A named tuple's field, for a target's part or an index that is a number; or nothing.
Value variable_at_position(Evaluator *ev, Fact *fact, uint32_t offset, Value tuple);
void variables_undo(Evaluator *ev, guint trail_length);
// Undoes these assignments alone, and keeps the later ones.
void variables_retract(Evaluator *ev, guint start, guint end);
// Passes on what the function stored in attributes since then.
void variables_export(Evaluator *ev, guint trail_length);
// For a loop that is gone through only once: what it assigns may differ from turn to turn.
void variables_forget_constants(Evaluator *ev, Fact *loop);
// Adds an element to a container, also by way of `table[key]` or `table.setdefault(key, [])`.
// `container` is the value that `place` has now.
void variable_add_element(Evaluator *ev, Fact *place, Value container, Value element);
// The expression that a variable was given shortly before; the fact itself if there is none.
Fact *variable_source(const Evaluator *ev, Fact *fact);
// Fills the gaps in a value with what its name suggests.
Value value_with_name(Evaluator *ev, Fact *named, Value value);

// Alternative branches: start, then for each one evaluate it, end it and undo it, then join.
typedef struct {
  guint trail_length, first_end;
  int count;
  bool is_decided;      // it is known which branch is taken
  bool leans;           // or one is the likelier, which says only where arrays are
  bool kept_on_device;  // at the join, an array that the other branch downloads
} Fork;
Fork fork_start(Evaluator *ev);
void fork_end_branch(Evaluator *ev, Fork *fork, bool reaches_join);
// The same for the branch that is known to be taken: the constants after the join are its own.
void fork_end_usual_branch(Evaluator *ev, Fork *fork, bool reaches_join);
// The same for a branch that is only the likelier one.
void fork_end_likelier_branch(Evaluator *ev, Fork *fork, bool reaches_join);
// A value after the join. An array that only an unusual branch downloads is still on the device.
Value fork_joined_value(Fork *fork, Value joined, Value usual);
void fork_join(Evaluator *ev, Fork *fork);

// expressions.c
Value evaluate(Evaluator *ev, Fact *fact);
Value evaluate_children(Evaluator *ev, Fact *fact);
// For an expression that is evaluated elsewhere too: no events, and unknown if it is large.
Value evaluate_aside(Evaluator *ev, Fact *fact);
// `given` is what its parameters get.
Value evaluate_lambda(Evaluator *ev, Fact *fact, Value given);
// A field or an entry of what JAX computed: it was a tree of arrays, and its leaves are where it
// is. Nothing for any other owner.
Value leaf_of_tree(Evaluator *ev, Value owner, Fact *key);

// entries.c
typedef uint16_t EntryKey;  // the bits that stand for one position or key, or for several
EntryKey entry_at(size_t position);
EntryKey entry_of_key(const Evaluator *ev, Value all, const Fact *key);
// These give 0 for an entry that is a device array.
EntryKey entry_if_other(EntryKey key, Value entry);
EntryKey literal_entry_if_other(const Evaluator *ev, Fact *literal, Fact *item, size_t position,
                                Value entry);
// The container, in which all but the `others` are device arrays.
Value value_with_entries(const Evaluator *ev, Value all, EntryKey others);
// The same for `dict(loss=loss, count=3)`.
Value value_of_keywords(const Evaluator *ev, Value all, const Operands *operands);
// After `table[key] = entry`; `before` is what the table was.
void note_stored_entry(Evaluator *ev, Fact *target, Value before, Value entry);
// After an entry is taken out or overwritten, which may have been the last array there.
void note_removed_entry(Evaluator *ev, Fact *table);
// As `value_element`, where it is known which is taken.
Value value_entry(Value all, EntryKey key);

// constants.c
uint16_t constant_of_literal(const Facts *facts, const Fact *fact);
// These give CONSTANT_TRUE, CONSTANT_FALSE or CONSTANT_UNKNOWN.
uint16_t constant_truth(Value value);
uint16_t constant_negated(uint16_t truth);

uint16_t constant_operation(const char *sign, Value left, Value right);
// For a list or tuple of literals.
uint16_t constant_is_among(const Facts *facts, Value item, Fact *literals);
// Is it `step % interval == 0` with an interval of 1, and nothing else that is seldom true? Or a
// period beside a flag that lets every step through, as in `not quiet or step % 50 == 0`?
bool passes_every_step(Evaluator *ev, Fact *condition);
// MARKED(FEW), MARKED(MANY) or neither, for an array of this shape or size.
uint16_t size_marks(Evaluator *ev, Fact *shape);

// options.c
void declare_option(Evaluator *ev, const ApiRow *row, const Operands *operands);
// What a call such as `settings.get("mode", "fast")` gives if nobody has chosen otherwise.
uint16_t preset_constant(Evaluator *ev, Fact *call, const Operands *operands);
// The row of a Python look-up that has a default; or NULL.
const ApiRow *preset_row(Evaluator *ev, Fact *call);
// `batch.get("is_padded", False)` is a flag, whatever else the container holds.
bool defaults_to_flag(Evaluator *ev, Fact *call, const Operands *operands);
// Lightning keeps a constructor's arguments as `self.hparams.name`.
uint16_t hyperparameter_default(Evaluator *ev, Fact *member);
// A value after a join, with what its usual branch says of it as an option.
Value value_as_usual(Value joined, Value usual);
// For a condition that constants do not decide: CONSTANT_FALSE if it needs an option to be on that
// nothing is seen to switch on, CONSTANT_TRUE if it needs one to be off, or CONSTANT_UNKNOWN.
uint16_t condition_leaning(Evaluator *ev, Fact *condition);
// Is it a flag from outside the function that nothing is seen to switch on?
bool is_unset_flag(Evaluator *ev, Fact *fact);
// The likelier outcome of a condition on settings alone, or CONSTANT_UNKNOWN.
uint16_t setting_leaning(Evaluator *ev, Fact *condition);

// guards.c
// The default of the parameter that a name stands for, or CONSTANT_UNKNOWN.
uint16_t default_of(const Evaluator *ev, const Fact *name);
// Is it a parameter with no default, in a program's own step loop? Any of its modes is then in use.
bool chooses_loops_mode(const Evaluator *ev, const Fact *name);
// The outcomes of a condition that few programs, or few steps, have.
typedef struct {
  bool holds, fails;
} Unlikely;
// The condition must have been evaluated.
Unlikely unlikely_outcomes(Evaluator *ev, Fact *condition);
// For the condition of `"cuda" if … else "cpu"`: is it a setting that is off, in a file that uses
// the GPU whatever its settings are? It then places one part of the work, and that on the host.
bool places_one_part(Evaluator *ev, Fact *condition);
// Does a chain of `elif`s have so many arms that each is unlikely?
bool is_wide_choice(Fact *first);
// Four or more arms, each for one member of an enum and with a callee of its own.
bool picks_function_by_mode(Evaluator *ev, Fact *first);

// waits.c
// Adds the wait, unless the code around it shows that it is needed.
void note_wait(Evaluator *ev, const ApiRow *row, Fact *call, const Operands *operands,
               Certainty certainty);
// A clock is read: a wait just before is there for it.
void note_clock(Evaluator *ev, Fact *call);

// operators.c
bool sign_is_logical(const char *sign);
// The truth of an operand that settles an `and` or an `or`.
uint16_t deciding_truth(const Evaluator *ev, const Fact *fact);
Value evaluate_operator(Evaluator *ev, Fact *fact);
Value evaluate_unary(Evaluator *ev, Fact *fact);
// Returns CONSTANT_TRUE, CONSTANT_FALSE or CONSTANT_UNKNOWN.
uint16_t evaluate_condition(Evaluator *ev, Fact *fact);
Value apply_operator(Evaluator *ev, Fact *fact, const char *sign, const Operand *pair);
// An array computed from those among the operands.
Value array_from(const Operand *operands, int count);

// narrowing.c
// Learns what a condition's outcome says about variables.
void narrow(Evaluator *ev, Fact *condition, bool holds);
// Does it hold where some variable is an array?
bool tests_for_array(Evaluator *ev, Fact *condition);

// statements.c
Value evaluate_statement(Evaluator *ev, Fact *fact);
// Part 0 is the whole value.
void note_returned(Evaluator *ev, uint32_t part, Value value);

// assignments.c
void assign(Evaluator *ev, Fact *target, Value value);
Value evaluate_assignment(Evaluator *ev, Fact *fact);
void evaluate_declaration(Evaluator *ev, Fact *fact);
void assign_each_item(Evaluator *ev, Fact *target, Fact *collection);
// Binds the names of a Python `case`, and evaluates its guard.
void enter_case(Evaluator *ev, Fact *arm, Value matched);
Value value_with_type(Value value, Value declared);

// batches.c
// Does the code use a variable of that name?
bool mentions(Fact *code, const Fact *name);
// After the loop's targets have been given their values.
void note_batches(Evaluator *ev, Fact *loop);
// The same after `batch = next(source)` in a loop.
void note_next_batch(Evaluator *ev, Fact *assignment);
// For a move to a device: is its subject to be taken for host data, though it is not seen to be?
bool sends_host_data(Evaluator *ev, const ApiRow *row, Fact *move, const Operands *operands);

// indexing.c
Value evaluate_index(Evaluator *ev, Fact *fact);
void assign_to_index(Evaluator *ev, Fact *target, Value value);

// arguments.c
void add_operand(Operands *operands, Operand operand);
void evaluate_arguments(Evaluator *ev, Fact *fact, Operands *operands);

// call_index.c
void call_index_clear(CallIndex *index);
typedef void CallVisitor(const Evaluator *ev, const Fact *call, void *data);
// Visits the function's recorded calls of methods of this variable, which may be NULL. False if the
// function is too large for that.
bool each_call_on(Evaluator *ev, const Fact *receiver, CallVisitor *visit, void *data);
// Does its class call this field of `self`, or its function this variable, which has one value?
bool is_called(Evaluator *ev, Fact *variable);

// callers.c
// A number, if the value is one for some callers and `call` and its receiver are given only such.
// For a field, `call` is NULL.
Value value_for_caller(Evaluator *ev, Value value, Fact *receiver, Fact *call);

// calls.c
Value evaluate_call(Evaluator *ev, Fact *fact);
// The first row of a call's callee, whatever its arguments, or NULL.
const ApiRow *callee_row(Evaluator *ev, Fact *call);
// The part of a project function's returned tuple, or nothing.
Value call_result_part(Evaluator *ev, Fact *call, uint32_t part);

// kernels.c
void note_configured_launch(Evaluator *ev, Fact *call, const Operands *operands);
Value kernel_value(Sort sort);
// What `@cuda.reduce` or `@vectorize(target="cuda")` makes of a function, or nothing.
Value decorated_kernel(Evaluator *ev, Fact *function);
Value call_kernel(Evaluator *ev, Fact *call, const Operands *operands, Value kernel);
static inline bool value_is_kernel(Value value) {
  return value_is(value, KIND_OBJECT) && value_is_among(value, SORTED(KERNEL) | SORTED(REDUCTION));
}
// A function that its decorator makes a kernel tells its callers so by returning this.
static inline bool value_is_made_kernel(Value value) {
  return value_is(value, KIND_OBJECT) &&
         value_is_among(value, SORTED(MADE_KERNEL) | SORTED(MADE_REDUCTION));
}

// operands.c
// The first operand that the reference names, or NULL.
const Operand *operand_find(const Operands *operands, ArgumentRef wanted);
bool operand_is_named_by(const Operands *operands, int index, ArgumentRef wanted);
bool row_conditions_hold(Evaluator *ev, const ApiRow *row, Fact *call, const Operands *operands);

// results.c
Value row_result(Evaluator *ev, const ApiRow *row, const Operands *operands);
// The place that the row's `device` argument names; `otherwise` if none is given.
Place place_asked(const ApiRow *row, const Operands *operands, Place otherwise);

// effects.c
// Adds the events of a call, and returns its result.
Value apply_row(Evaluator *ev, const ApiRow *row, Fact *call, const Operands *operands);
void note_stream_use(Evaluator *ev, Fact *call, Fact *stream);

// events.c
// The row may be NULL. Returns NULL if the event is not kept.
Event *add_event(Evaluator *ev, EventKind kind, Fact *fact, Certainty certainty, const ApiRow *row);
Certainty certainty_on_device(Place place);
Certainty certainty_on_host(Value value);
// Is it an array, or a container with one, that may be on the device?
bool holds_device_array(Value value);
// The row of a construct such as "[mask]" for the library of an array, or NULL.
const ApiRow *construct_row(Evaluator *ev, const char *construct, Value array);
// Adds a download if the value is an array on the device and the construct reads it back.
bool needs_on_host(Evaluator *ev, const char *construct, Fact *fact, Value value);
// Adds the transfer, if any, that copying between the two makes.
void note_copy(Evaluator *ev, Fact *fact, Value destination, Value source, const ApiRow *row);
void note_upload(Evaluator *ev, Fact *fact, Certainty certainty, Value source, const ApiRow *row);
// Says that nothing reads an expression's value.
void note_unused(Evaluator *ev, Fact *expression);

static inline void show(Evaluator *ev, int32_t region, Shown shown) {
  if (region && !ev->is_rehearsal)
    g_array_append_val(ev->region_facts, ((RegionFact){region, shown}));
}

static inline void note_gpu_work(Evaluator *ev, Value result) {
  if (result.from_caller && !result.unsure && place_is_device(result.place)) {
    ev->computes = true;
  }
}

// NULL for a call that cannot lead into the project.
static inline const Call *recorded_call(const Evaluator *ev, const Fact *call) {
  return call->link ? &ev->outline->calls.at[call->link - 1] : NULL;
}

static inline bool is_borrowed(const Facts *facts, const Fact *fact) {
  return fact->start > 0 && facts->text[fact->start - 1] == '&';
}

static inline bool is_python(const Evaluator *ev) {
  return ev->facts->language == LANGUAGE_PYTHON;
}
