// Control flow. A branch on something unknown makes two paths. The one at the lower address runs
// first, so they meet again, and what they disagree on becomes unknown. A loop whose end is
// unknown goes round until that changes nothing more.
#include <string.h>

#include "run/symbols/kernel/emulate/machine.h"

enum { INSTRUCTION_BYTES = 16, MAX_PATHS = 24, MAX_LOOPS = 8, MAX_CALL_DEPTH = 3 };
enum { PATIENT_STEPS = 8000 };

typedef enum { UNLISTED, PLAIN, BRANCH, SWITCH, CALL, RETURN, EXIT } Control;

typedef struct {
  Instruction *run;
  uint8_t control, lost_registers, lost_predicates;
} Row;

static const Row rows[512] = {
#define DOES(code, function) [code] = {function, PLAIN, 0, 0},
#define LOSES(code, registers, predicates) [code] = {NULL, PLAIN, registers, predicates},
#define STEERS(code, control) [code] = {NULL, control, 0, 0},
#include "run/symbols/kernel/emulate/instructions.def"
};

typedef struct {
  size_t at, from;  // where it goes on, and the branch that made it
  State *state;
} Path;

// One function's run.
typedef struct {
  Machine *m;
  uint32_t max_steps;
  int depth;
  bool entered_surely;
  bool ended;  // on some path, which may have been the real one
  Path waiting[MAX_PATHS];
  Path loops[MAX_LOOPS];  // `at` is the branch back; the state is all that was seen there
  int waiting_count, loop_count;
  State *returned;
} Run;

static State *copy_of(const State *state) {
  return g_memdup2(state, sizeof *state);
}

static bool merge_values(Value *into, const Value *from, size_t count) {
  bool changed = false;
  for (size_t i = 0; i < count; i++) {
    if (memcmp(&into[i], &from[i], sizeof *into) == 0) continue;
    Value merged = either(into[i], from[i]);
    changed |= merged.known != into[i].known || merged.pointer != into[i].pointer;
    into[i] = merged;
  }
  return changed;
}

// Returns whether `into` knows less than before.
static bool merge(Machine *m, State *into, const State *from) {
  enum { STEPS_PER_MERGE = 32 };
  m->result.steps += STEPS_PER_MERGE;
  bool changed = merge_values(into->registers, from->registers, REGISTERS);
  changed |= merge_values(into->locals, from->locals, LOCAL_WORDS);
  for (int i = 0; i < PREDICATES; i++) {
    if (into->predicates[i] == from->predicates[i] || into->predicates[i] == MAYBE) continue;
    into->predicates[i] = MAYBE;
    changed = true;
  }
  return changed;
}

static void give_up_path(Run *run) {
  run->m->result.incomplete = true;
  run->ended = true;
}

static void postpone(Run *run, size_t at, size_t from, const State *state) {
  for (Path *path = run->waiting; path < run->waiting + run->waiting_count; path++) {
    if (path->at != at) continue;
    merge(run->m, path->state, state);
    path->from = MAX(path->from, from);
    return;
  }
  if (run->waiting_count == MAX_PATHS)
    give_up_path(run);
  else
    run->waiting[run->waiting_count++] = (Path){at, from, copy_of(state)};
}

// The address at which the first path waits, or SIZE_MAX.
static size_t first_waiting(const Run *run) {
  size_t first = SIZE_MAX;
  for (int i = 0; i < run->waiting_count; i++) first = MIN(first, run->waiting[i].at);
  return first;
}

// Loops that wait for other threads have more ways in and out than may_have_left() can tell. So
// once a thread has run long on paths that it may not take, every loop counts as one of unknown
// end.
static bool is_overdue(const Run *run) {
  return run->m->result.steps > PATIENT_STEPS &&
         (run->waiting_count || run->ended || run->m->reached);
}

static Path take_first_path(Run *run) {
  int first = 0;
  for (int i = 1; i < run->waiting_count; i++)
    if (run->waiting[i].at < run->waiting[first].at) first = i;
  Path path = run->waiting[first];
  bool keeps_loops = is_overdue(run) && !run->m->reached;
  run->waiting[first] = run->waiting[--run->waiting_count];
  for (int i = run->loop_count; !keeps_loops && i-- > 0;) {
    if (run->loops[i].at >= path.at) continue;
    g_free(run->loops[i].state);
    run->loops[i] = run->loops[--run->loop_count];
  }
  return path;
}

// Whether a path has left the loop from `start` to `end` on a condition that is unknown.
static bool may_have_left(const Run *run, size_t start, size_t end) {
  for (const Path *path = run->waiting; path < run->waiting + run->waiting_count; path++)
    if (path->at > end && path->from >= start && path->from <= end) return true;
  return false;
}

// Returns whether another round can show anything new.
static bool widen(Run *run, size_t branch, State *state) {
  for (Path *loop = run->loops; loop < run->loops + run->loop_count; loop++) {
    if (loop->at != branch) continue;
    bool changed = merge(run->m, loop->state, state);
    *state = *loop->state;
    return changed;
  }
  if (run->loop_count == MAX_LOOPS) {
    give_up_path(run);
    return false;
  }
  run->loops[run->loop_count++] = (Path){branch, 0, copy_of(state)};
  return true;
}

static size_t target_of(const Machine *m, size_t at) {
  int64_t words = signed_field(m, 34, 30);
  if (m->launch->code->arch >= 90) words = words * 256 + field(m, 16, 8);
  return at + INSTRUCTION_BYTES + (size_t)(words * 4);
}

static const Row *fetch(Machine *m, size_t at) {
  enum { S2UR = 0x1c3, REDUX = 0x1c4, VOTEU = 0x086, UNIFORM_TWIN = 0x80 };
  memcpy(&m->bits, m->launch->code->text + at, sizeof m->bits);
  uint32_t code = field(m, 0, 9);
  bool twin = code >= UNIFORM_TWIN && code < UNIFORM_TWIN + 0x40;
  bool crosses = code == S2UR || code == REDUX || code == VOTEU;  // its guard may be of either kind
  m->uniform = twin || crosses;
  m->guard = crosses && field(m, 12, 4) != ALWAYS ? MAYBE : predicate_at(m, 12);
  return twin && !rows[code].control ? &rows[code - UNIFORM_TWIN] : &rows[code];
}

static void carry_out(Machine *m, const Row *row) {
  if (row->run) row->run(m);
  for (uint32_t word = 0; word < row->lost_registers; word++)
    set(m, register_at(m, 16), word, (Value){0});
  for (int i = 0; i < row->lost_predicates; i++) set_predicate_at(m, 81 + 3 * i, MAYBE);
}

// Where the path goes on, or SIZE_MAX. Both ways of a branch on the warp's convergence do the same.
static size_t branch(Run *run, size_t at, Truth taken) {
  enum { IF_DIVERGED = 2 };
  size_t target = target_of(run->m, at), next = at + INSTRUCTION_BYTES;
  if (field(run->m, 32, 2) == IF_DIVERGED) return next;
  if (taken == MAYBE) postpone(run, MAX(target, next), at, run->m->state);
  if (target > at) return taken == MAYBE ? next : target;
  bool end_is_known = !may_have_left(run, target, at) && !is_overdue(run);
  if (run->m->reached && !end_is_known) run->m->reached[at / INSTRUCTION_BYTES] = true;
  return end_is_known || widen(run, at, run->m->state) ? target : SIZE_MAX;
}

static bool run_function(Run *run, size_t start, State *state);

// NOLINTNEXTLINE(misc-no-recursion): to MAX_CALL_DEPTH
static size_t call(Run *run, size_t at, Truth taken) {
  Machine *m = run->m;
  State *state = m->state;
  if (taken == MAYBE) postpone(run, at + INSTRUCTION_BYTES, at, state);
  if (run->depth == MAX_CALL_DEPTH) {
    give_up_path(run);
    return SIZE_MAX;
  }
  Run callee = {m, run->max_steps, run->depth + 1, .entered_surely = m->certain && taken == YES};
  bool returned = run_function(&callee, target_of(m, at), state);
  m->state = state;
  run->ended |= callee.ended;
  return returned ? at + INSTRUCTION_BYTES : SIZE_MAX;
}

// NOLINTNEXTLINE(misc-no-recursion)
static size_t steer(Run *run, Control control, size_t at) {
  Machine *m = run->m;
  Truth taken = control == UNLISTED ? m->guard : both(m->guard, predicate_at(m, 87));
  if (taken == NO) return at + INSTRUCTION_BYTES;
  if (control == BRANCH) return branch(run, at, taken);
  Value entry = get(m, field(m, 24, 8), 0);  // of a table of jumps
  if (control == SWITCH && taken == YES && entry.known)
    return target_of(m, at) + (int32_t)entry.bits;
  if (control == CALL) return call(run, at, taken);
  if (control == RETURN && run->depth) {
    if (run->returned)
      merge(m, run->returned, m->state);
    else
      run->returned = copy_of(m->state);
  } else {
    m->result.incomplete |= control != EXIT;
    run->ended = true;
  }
  return taken == MAYBE ? at + INSTRUCTION_BYTES : SIZE_MAX;
}

// Runs until the path ends, or catches up with another.
// NOLINTNEXTLINE(misc-no-recursion)
static void run_path(Run *run, size_t at) {
  Machine *m = run->m;
  size_t size = m->launch->code->size;
  for (size_t other = first_waiting(run); at != SIZE_MAX;) {
    if (at >= other) {
      postpone(run, at, 0, m->state);
      return;
    }
    if (size < INSTRUCTION_BYTES || at > size - INSTRUCTION_BYTES ||
        ++m->result.steps > run->max_steps) {
      give_up_path(run);
      return;
    }
    const Row *row = fetch(m, at);
    if (m->reached && m->guard != NO && row->control != BRANCH)
      m->reached[at / INSTRUCTION_BYTES] = true;
    m->certain = run->entered_surely && !run->ended && !run->waiting_count && !run->returned;
    if (m->guard == NO || row->control == PLAIN) {
      if (m->guard != NO) carry_out(m, row);
      at += INSTRUCTION_BYTES;
    } else {
      at = steer(run, row->control, at);
      other = first_waiting(run);
    }
  }
}

// Returns whether any path returned; `state` is then what they have in common.
// NOLINTNEXTLINE(misc-no-recursion)
static bool run_function(Run *run, size_t start, State *state) {
  run->m->state = state;
  run_path(run, start);
  while (run->waiting_count) {
    Path path = take_first_path(run);
    run->m->state = path.state;
    run_path(run, path.at);
    g_free(path.state);
  }
  for (int i = 0; i < run->loop_count; i++) g_free(run->loops[i].state);
  g_autofree State *returned = run->returned;
  if (returned) *state = *returned;
  return returned != NULL;
}

static Emulated emulate(Machine machine, uint32_t max_steps) {
  enum { STEPS_TO_START = 16 };
  State state = {0};
  machine.result.steps = STEPS_TO_START;
  run_function(&(Run){&machine, max_steps, .entered_surely = true}, 0, &state);
  return machine.result;
}

Emulated emulate_thread(const EmulatedLaunch *launch, ThreadIndex thread, uint32_t max_steps,
                        AccessFunc found, void *data) {
  return emulate((Machine){launch, thread, found, .data = data}, max_steps);
}

Emulated emulate_all_threads(const EmulatedLaunch *launch, uint32_t max_steps, bool *reached) {
  return emulate((Machine){launch, .reached = reached}, max_steps);
}
