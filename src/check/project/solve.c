// Finds the values in all the slots, as a fixed point. In each round, every task whose inputs have
// changed gives new outputs, all from the same state, and then each input becomes the union of what
// flows into it. So nothing depends on the order of files or functions, or on a chain's length. A
// task is evaluated only for inputs that neither this run nor a cached one has seen.
#include "check/lists.h"
#include "check/project/project.h"
#include "check/values/evaluate.h"
#include "check/vector.h"

// A slot on a cycle may go back and forth. After this many changes it only gains, then it rests.
enum { MOST_FREE_CHANGES = 8, MOST_CHANGES = 16 };

typedef struct {
  Project *project;
  Lists sources, users;
  uint32_t *task_of_input;
  Unit **unit_of_task;
  uint8_t *changes;  // by slot
  bool *is_stale;    // by slot
  bool *is_parameter;
  bool *is_due;  // by task
  GArray *stale_pools, *stale_inputs, *due;
  Map known;  // from a unit and a key to a place in `evaluations`
  GPtrArray *evaluations;
  GByteArray *is_used;  // beside it
} Solver;

static const Task *task_at(const Unit *unit, uint32_t task) {
  return &unit->summary.outline.tasks.at[task];
}

static const Value *inputs_of(const Project *project, const Unit *unit, uint32_t task) {
  return project->slots + unit->first_input + task_at(unit, task)->first_input;
}

static uint64_t key_of(const Project *project, const Unit *unit, uint32_t task) {
  return evaluation_key(task, inputs_of(project, unit, task), task_at(unit, task)->input_count);
}

static void remember(Solver *solver, const Unit *unit, const Evaluation *evaluation,
                     guint8 is_used) {
  g_ptr_array_add(solver->evaluations, (void *)evaluation);
  g_byte_array_append(solver->is_used, &is_used, 1);
  *map_at(&solver->known, map_key(0, unit->first_task, evaluation->key)) = solver->evaluations->len;
}

static bool recall(Solver *solver, Unit *unit, uint32_t task) {
  uint32_t found =
      map_get(&solver->known, map_key(0, unit->first_task, key_of(solver->project, unit, task)));
  if (!found--) return false;
  solver->project->latest[unit->first_task + task] = solver->evaluations->pdata[found];
  if (!solver->is_used->data[found])
    g_ptr_array_add(unit->evaluations, solver->evaluations->pdata[found]);
  solver->is_used->data[found] = true;
  return true;
}

static void evaluate_unit(Project *project, Unit *unit) {
  if (!unit->program && !unit_parse_again(project, unit)) {
    g_atomic_int_set(&project->changed_meanwhile, true);
    return;
  }
  g_autoptr(Evaluator) evaluator = evaluator_new(unit->program, &unit->summary.outline, NULL);
  for (guint i = 0; i < unit->due->len; i++) {
    uint32_t task = g_array_index(unit->due, uint32_t, i);
    Evaluation *evaluation = evaluate_task(evaluator, task, inputs_of(project, unit, task));
    g_ptr_array_add(unit->evaluations, evaluation);
    project->latest[unit->first_task + task] = evaluation;
  }
  unit->needs_saving = true;
}

static void evaluate_due(Solver *solver) {
  Project *project = solver->project;
  g_autoptr(GPtrArray) units = g_ptr_array_new();
  for (guint i = 0; i < solver->due->len; i++) {
    Unit *unit = solver->unit_of_task[g_array_index(solver->due, uint32_t, i)];
    uint32_t task = g_array_index(solver->due, uint32_t, i) - unit->first_task;
    if (recall(solver, unit, task)) continue;
    if (unit->due->len == 0) g_ptr_array_add(units, unit);
    g_array_append_val(unit->due, task);
  }
  if (units->len > 0)
    for_each_unit(project, (Unit **)units->pdata, units->len, evaluate_unit, false);
  for (guint i = 0; i < units->len && !project->changed_meanwhile; i++) {
    Unit *unit = units->pdata[i];
    for (guint j = 0; j < unit->due->len; j++)
      remember(solver, unit,
               project->latest[unit->first_task + g_array_index(unit->due, uint32_t, j)], true);
    g_array_set_size(unit->due, 0);
  }
}

static void make_due(Solver *solver, uint32_t task) {
  if (!solver->is_due[task]) g_array_append_val(solver->due, task);
  solver->is_due[task] = true;
}

static void set_slot(Solver *solver, uint32_t slot, Value value) {
  Project *project = solver->project;
  if (value_bits(project->slots[slot]) == value_bits(value)) return;
  project->slots[slot] = value;
  if (slot >= project->first_input && slot < project->first_pool) {
    solver->changes[slot]++;
    make_due(solver, solver->task_of_input[slot - project->first_input]);
  }
  FOR_EACH_LISTED(user, solver->users, slot) {
    if (!solver->is_stale[*user])
      g_array_append_val(*user >= project->first_pool ? solver->stale_pools : solver->stale_inputs,
                         *user);
    solver->is_stale[*user] = true;
  }
}

// What a method stores replaces what the constructor began with, as `self.t = self.t.to(d)` does.
// What is not known does not blur what another method does know, but it may be any constant.
static Value read_pool(const Solver *solver, uint32_t pool) {
  ValueSet all = {0}, first = {0}, later = {0};
  FOR_EACH_LISTED(source, solver->sources, pool) {
    Value value = solver->project->slots[*source];
    bool is_initial = value.initial;
    value.initial = value.from_caller = false;
    value_set_add(&all, value);
    if (!value_is(value, KIND_UNKNOWN)) value_set_add(is_initial ? &first : &later, value);
  }
  Value value = value_set_read(&later), any = value_set_read(&all);
  if (value.kind == KIND_NOTHING || value.kind == KIND_UNKNOWN ||
      (value.unsure && value_is_sure_array(value_set_read(&first)))) {
    ValueSet both = value_set_union(first, &later);
    value = value_set_read(&both);
  }
  value.constant = any.marks & MARKED(VARIES) ? CONSTANT_UNKNOWN : any.constant;
  value.marks &= ~MARKED(VARIES);
  value.chosen = any.chosen;
  if (pool >= solver->project->first_option)
    return (Value){.constant = value.constant, .chosen = value.chosen};
  return value;
}

static Value read_input(const Solver *solver, uint32_t input) {
  const Value *slots = solver->project->slots;
  if (solver->changes[input] >= MOST_CHANGES) return slots[input];
  ValueSet set = {0};
  if (solver->changes[input] >= MOST_FREE_CHANGES) value_set_add(&set, slots[input]);
  FOR_EACH_LISTED(source, solver->sources, input) value_set_add(&set, slots[*source]);
  return solver->is_parameter[input] ? value_set_read_any(&set) : value_set_read(&set);
}

static void refresh(Solver *solver, GArray *stale, Value (*read)(const Solver *, uint32_t)) {
  for (guint i = 0; i < stale->len; i++) {
    uint32_t slot = g_array_index(stale, uint32_t, i);
    solver->is_stale[slot] = false;
    set_slot(solver, slot, read(solver, slot));
  }
  g_array_set_size(stale, 0);
}

static void take_outputs_of_due(Solver *solver) {
  for (guint i = 0; i < solver->due->len; i++) {
    uint32_t task = g_array_index(solver->due, uint32_t, i);
    const Unit *unit = solver->unit_of_task[task];
    const Evaluation *evaluation = solver->project->latest[task];
    uint32_t first = unit->first_output + task_at(unit, task - unit->first_task)->first_output;
    for (uint32_t j = 0; j < evaluation->output_count; j++)
      set_slot(solver, first + j, evaluation_outputs(evaluation)[j]);
    solver->is_due[task] = false;
  }
  g_array_set_size(solver->due, 0);
}

static void add_unit(Solver *solver, Unit *unit) {
  const Outline *outline = &unit->summary.outline;
  unit->due = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (uint32_t task = 0; task < outline->tasks.count; task++) {
    solver->unit_of_task[unit->first_task + task] = unit;
    uint32_t *owners = solver->task_of_input + unit->first_input - solver->project->first_input +
                       task_at(unit, task)->first_input;
    for (uint32_t i = 0; i < task_at(unit, task)->input_count; i++)
      owners[i] = unit->first_task + task;
    make_due(solver, unit->first_task + task);
  }
  FOR_EACH_IN(Function, function, outline->functions) {
    uint32_t first =
        unit->first_input + task_at(unit, function->task)->first_input + function->first_input;
    memset(solver->is_parameter + first, true, function->parameter_count);
  }
  FOR_EACH_EVALUATION(cached, &unit->summary) remember(solver, unit, cached, false);
}

static void solve(Solver *solver) {
  FOR_EACH_UNIT(unit, solver->project) add_unit(solver, unit);
  set_slot(solver, SLOT_OBJECT, value_of(KIND_OBJECT));
  set_slot(solver, SLOT_MODULE, value_of(KIND_MODULE));
  set_slot(solver, SLOT_OMITTED, (Value){.marks = MARKED(OMITTED)});
  set_slot(solver, SLOT_VARIES, (Value){.marks = MARKED(VARIES)});
  set_slot(solver, SLOT_OWN, (Value){.marks = MARKED(OWN)});
  set_slot(solver, SLOT_SPREAD, (Value){.marks = MARKED(SPREAD)});
  for (;;) {
    refresh(solver, solver->stale_pools, read_pool);
    refresh(solver, solver->stale_inputs, read_input);
    if (solver->due->len == 0) return;
    evaluate_due(solver);
    if (solver->project->changed_meanwhile) return;
    take_outputs_of_due(solver);
  }
}

void project_solve(Project *project) {
  size_t count = project->slot_count;
  project->slots = table_new(count, sizeof(Value));
  g_auto(Lists) sources = lists_of_flows(count, project->flows, true);
  g_auto(Lists) users = lists_of_flows(count, project->flows, false);
  g_autofree uint32_t *task_of_input =
      g_new0(uint32_t, project->first_pool - project->first_input + 1);
  g_autofree Unit **unit_of_task = g_new(Unit *, project->task_count + 1);
  g_autofree uint8_t *changes = g_new0(uint8_t, count);
  g_autofree bool *flags = g_new0(bool, 2 * count + project->task_count);
  g_autoptr(GArray) stale_pools = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_autoptr(GArray) stale_inputs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_autoptr(GArray) due = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_autoptr(GPtrArray) evaluations = g_ptr_array_new();
  g_autoptr(GByteArray) is_used = g_byte_array_new();
  Solver solver = {project,      sources, users,         task_of_input,     unit_of_task,
                   changes,      flags,   flags + count, flags + 2 * count, stale_pools,
                   stale_inputs, due,     {0},           evaluations,       is_used};
  solve(&solver);
  map_clear(&solver.known);
  g_clear_pointer(&project->slots, g_aligned_free);
}

void project_observe(const Project *project, const Unit *unit, GArray *observed) {
  g_autoptr(Evaluator) evaluator = evaluator_new(unit->program, &unit->summary.outline, observed);
  for (uint32_t task = 0; task < unit->summary.outline.tasks.count; task++)
    g_free(evaluate_task(evaluator, task,
                         evaluation_inputs(project->latest[unit->first_task + task])));
  evaluator_prove(evaluator);
}
