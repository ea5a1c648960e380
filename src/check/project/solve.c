// Finds the values in all the slots, as a fixed point. In each round, every task whose inputs have
// changed gives new outputs, all from the same state, and then each input becomes the union of what
// flows into it. So nothing depends on the order of files or functions, or on a chain's length. A
// task is evaluated only for inputs that neither this run nor a cached one has seen.
#include "check/lists.h"
#include "check/project/meet.h"
#include "check/project/project.h"
#include "check/values/evaluate.h"
#include "check/worklist.h"

// A slot on a cycle may go back and forth. After this many changes it only gains, then it rests.
enum { MOST_FREE_CHANGES = 8, MOST_CHANGES = 16 };

// The evaluations of a task are a list, which ends with 0.
typedef struct {
  UsedRow row;
  uint32_t next;
  bool is_used;
} Known;

typedef struct {
  Unit *unit;
  uint32_t first_input, input_count, first_output, output_count;  // among the project's slots
  uint32_t first_known;
} TaskState;

typedef struct {
  uint32_t task : 25, changes : 5, kind : 2;  // a MeetKind
} InputState;

typedef struct {
  Project *project;
  Lists sources, users;
  TaskState *tasks;
  InputState *inputs;
  Worklist stale_pools, stale_inputs, due;
  Vector known;
  Vector round;  // of uint32_t: the tasks that were due
  Meeting meeting;
} Solver;

static void remember(Solver *solver, uint32_t task, UsedRow row, bool is_used) {
  VECTOR_ADD(&solver->known, ((Known){row, solver->tasks[task].first_known, is_used}));
  solver->tasks[task].first_known = solver->known.len - 1;
}

static bool recall(Solver *solver, uint32_t index) {
  const TaskState *task = &solver->tasks[index];
  uint64_t key = evaluation_key(index - task->unit->first_task,
                                solver->project->slots + task->first_input, task->input_count);
  Known *all = (Known *)solver->known.data, *known = all + task->first_known;
  while (known != all && known->row.key != key) known = all + known->next;
  if (known == all) return false;
  solver->project->latest[index] = known->row.evaluation;
  if (!known->is_used) unit_use(task->unit, key, known->row.evaluation);
  known->is_used = true;
  return true;
}

static void evaluate_unit(Project *project, Unit *unit) {
  if (!unit->program && !unit_parse_again(project, unit)) {
    g_atomic_int_set(&project->changed_meanwhile, true);
    return;
  }
  const Outline *outline = &unit->summary.outline;
  g_autoptr(Evaluator) evaluator = evaluator_new(unit->program, outline, NULL);
  for (uint32_t i = 0; i < unit->due.len; i++) {
    uint32_t task = g_array_index(&unit->due, uint32_t, i);
    Evaluation *evaluation = evaluate_task(
        evaluator, task, project->slots + unit->first_input + outline->tasks.at[task].first_input);
    unit_use(unit, evaluation->key, evaluation);
    project->latest[unit->first_task + task] = evaluation;
  }
  unit->needs_saving = true;
}

static void evaluate_due(Solver *solver) {
  Project *project = solver->project;
  g_autoptr(GPtrArray) units = g_ptr_array_new();
  solver->round.len = 0;
  for (uint32_t task; worklist_take(&solver->due, &task);) {
    VECTOR_ADD(&solver->round, task);
    if (recall(solver, task)) continue;
    Unit *unit = solver->tasks[task].unit;
    if (unit->due.len == 0) g_ptr_array_add(units, unit);
    VECTOR_ADD(&unit->due, task - unit->first_task);
  }
  if (units->len > 0)
    for_each_unit(project, (Unit **)units->pdata, units->len, evaluate_unit, false);
  for (guint i = 0; i < units->len && !project->changed_meanwhile; i++) {
    Unit *unit = units->pdata[i];
    for (uint32_t j = 0; j < unit->due.len; j++) {
      uint32_t task = unit->first_task + g_array_index(&unit->due, uint32_t, j);
      remember(solver, task, (UsedRow){project->latest[task]->key, project->latest[task]}, true);
    }
    unit->due.len = 0;
  }
}

// Inputs are read from outputs and pools, and pools from outputs.
static inline void set_source(Solver *solver, uint32_t slot, Value value) {
  Project *project = solver->project;
  if (value_bits(project->slots[slot]) == value_bits(value)) return;
  project->slots[slot] = value;
  FOR_EACH_LISTED(user, solver->users, slot)
  worklist_add(*user >= project->first_pool ? &solver->stale_pools : &solver->stale_inputs, *user);
}

static Value read_sources(Solver *solver, uint32_t slot, MeetKind kind) {
  FOR_EACH_LISTED(source, solver->sources, slot)
  meeting_add(&solver->meeting, solver->project->slots[*source]);
  return meeting_read(&solver->meeting, kind);
}

static void refresh(Solver *solver) {
  Project *project = solver->project;
  for (uint32_t pool; worklist_take(&solver->stale_pools, &pool);) {
    MeetKind kind = pool >= project->first_option ? MEET_OPTION : MEET_FIELD;
    set_source(solver, pool, read_sources(solver, pool, kind));
  }
  for (uint32_t slot; worklist_take(&solver->stale_inputs, &slot);) {
    InputState *input = &solver->inputs[slot - project->first_input];
    if (input->changes >= MOST_CHANGES) continue;
    if (input->changes >= MOST_FREE_CHANGES) meeting_add(&solver->meeting, project->slots[slot]);
    Value value = read_sources(solver, slot, input->kind);
    if (value_bits(project->slots[slot]) == value_bits(value)) continue;
    project->slots[slot] = value;
    input->changes++;
    worklist_add(&solver->due, input->task);
  }
}

static void take_outputs(Solver *solver) {
  enum { LOOK_AHEAD = 8, LINE = 64 };
  const uint32_t *round = (const uint32_t *)solver->round.data;
  const Evaluation **latest = solver->project->latest;
  for (uint32_t i = 0; i < solver->round.len; i++) {
    if (i + LOOK_AHEAD < solver->round.len) {
      const char *next = (const char *)evaluation_outputs(latest[round[i + LOOK_AHEAD]]);
      size_t size = solver->tasks[round[i + LOOK_AHEAD]].output_count * sizeof(Value);
      for (size_t at = 0; at < size; at += LINE) __builtin_prefetch(next + at);
    }
    const TaskState *task = &solver->tasks[round[i]];
    const Value *outputs = evaluation_outputs(latest[round[i]]);
    for (uint32_t j = 0; j < task->output_count; j++)
      set_source(solver, task->first_output + j, outputs[j]);
  }
}

static void add_unit(Solver *solver, Unit *unit) {
  const Outline *outline = &unit->summary.outline;
  InputState *inputs = solver->inputs + (unit->first_input - solver->project->first_input);
  FOR_EACH_IN(Task, task, outline->tasks) {
    uint32_t index = unit->first_task + (task - outline->tasks.at);
    solver->tasks[index] = (TaskState){unit,
                                       unit->first_input + task->first_input,
                                       task->input_count,
                                       unit->first_output + task->first_output,
                                       task->output_count,
                                       0};
    for (uint32_t i = 0; i < task->input_count; i++)
      inputs[task->first_input + i] = (InputState){.task = index, .kind = MEET_INPUT};
    worklist_add(&solver->due, index);
  }
  FOR_EACH_IN(Function, function, outline->functions) {
    uint32_t first = outline->tasks.at[function->task].first_input + function->first_input;
    for (uint32_t i = 0; i < function_input_count(function); i++)
      inputs[first + i].kind = i < function->parameter_count ? MEET_PARAMETER : MEET_GATHERED;
  }
  vector_reserve(&unit->used, unit->summary.rows.count, sizeof(UsedRow));
  FOR_EACH_IN(Row, row, unit->summary.rows) {
    remember(solver, unit->first_task + row->task,
             (UsedRow){row->key, row_evaluation(&unit->summary, row)}, false);
  }
}

static void solve(Solver *solver) {
  vector_add_blanks(&solver->known, 1, sizeof(Known));
  FOR_EACH_UNIT(unit, solver->project) add_unit(solver, unit);
  set_source(solver, SLOT_OBJECT, value_of(KIND_OBJECT));
  set_source(solver, SLOT_MODULE, value_of(KIND_MODULE));
  set_source(solver, SLOT_OMITTED, (Value){.marks = MARKED(OMITTED)});
  set_source(solver, SLOT_VARIES, (Value){.marks = MARKED(VARIES)});
  set_source(solver, SLOT_OWN, (Value){.marks = MARKED(OWN)});
  set_source(solver, SLOT_SPREAD, (Value){.marks = MARKED(SPREAD)});
  for (;;) {
    refresh(solver);
    evaluate_due(solver);
    if (solver->round.len == 0 || solver->project->changed_meanwhile) return;
    take_outputs(solver);
  }
}

void project_solve(Project *project) {
  size_t count = project->slot_count;
  project->slots = table_new(count, sizeof(Value));
  Solver solver = {project,
                   .sources = lists_of_flows(count, &project->flows, true),
                   .users = lists_of_flows(count, &project->flows, false),
                   .tasks = g_new(TaskState, project->task_count + 1),
                   .inputs = g_new(InputState, project->first_pool - project->first_input + 1),
                   .stale_pools = worklist_new(count),
                   .stale_inputs = worklist_new(count),
                   .due = worklist_new(project->task_count),
                   .meeting = meeting_new()};
  solve(&solver);
  lists_clear(&solver.sources);
  lists_clear(&solver.users);
  g_free(solver.tasks);
  g_free(solver.inputs);
  worklist_clear(&solver.stale_pools);
  worklist_clear(&solver.stale_inputs);
  worklist_clear(&solver.due);
  vector_clear(&solver.known);
  vector_clear(&solver.round);
  meeting_clear(&solver.meeting);
  g_clear_pointer(&project->slots, g_free);
}

void project_observe(const Project *project, const Unit *unit, GArray *observed) {
  g_autoptr(Evaluator) evaluator = evaluator_new(unit->program, &unit->summary.outline, observed);
  for (uint32_t task = 0; task < unit->summary.outline.tasks.count; task++)
    g_free(evaluate_task(evaluator, task,
                         evaluation_inputs(project->latest[unit->first_task + task])));
  evaluator_prove(evaluator);
}
