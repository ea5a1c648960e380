// A file's summary has every set of inputs that its tasks met while the project was solved. If an
// edited file gives the outputs that it gave for each, solving again would take the same course.
#include "check/reuse/kept.h"
#include "check/values/evaluate.h"

// For each number of the earlier outline, 1 + the present one, or 0 if it is not in the slice.
static uint32_t *successors(size_t count, const Vector *before, const Vector *after) {
  uint32_t *map = g_new0(uint32_t, count + 1);
  for (uint32_t i = 0; i < before->len; i++) map[slice_item(before, i)] = 1 + slice_item(after, i);
  return map;
}

typedef struct {
  Project *project;
  const Edit *edit;
  Evaluator *evaluator;
  const uint32_t *inputs, *outputs;  // successors
} Replay;

static const Evaluation *evaluate_with(const Replay *replay, uint32_t task, const Value *inputs) {
  Evaluation *evaluation = evaluate_task(replay->evaluator, task, inputs);
  unit_use(replay->edit->unit, evaluation->key, evaluation);
  return evaluation;
}

// NULL if an output differs.
static const Evaluation *evaluate_again(const Replay *replay, const Evaluation *earlier,
                                        uint32_t task) {
  const Task *before = &replay->edit->earlier->outline.tasks.at[earlier->task];
  const Task *after = &replay->edit->unit->summary.outline.tasks.at[task];
  g_autofree Value *inputs = g_new0(Value, after->input_count + 1);
  for (uint32_t i = 0; i < before->input_count; i++) {
    uint32_t input = replay->inputs[before->first_input + i];
    if (input) inputs[input - 1 - after->first_input] = evaluation_inputs(earlier)[i];
  }
  const Evaluation *evaluation = evaluate_with(replay, task, inputs);
  for (uint32_t i = 0; i < before->output_count; i++) {
    uint32_t output = replay->outputs[before->first_output + i];
    if (output && value_bits(evaluation_outputs(earlier)[i]) !=
                      value_bits(evaluation_outputs(evaluation)[output - 1 - after->first_output]))
      return NULL;
  }
  return evaluation;
}

static bool take_edited(Reuse *reuse, const Edit *edit) {
  Unit *unit = edit->unit;
  const Outline *before = &edit->earlier->outline, *after = &unit->summary.outline;
  const KeptUnit *kept = kept_unit(reuse, unit);
  if (summary_evaluations_hash(edit->earlier) != kept->evaluations_hash) return false;
  if (!unit->program) return after->tasks.count == 0;
  g_autofree uint32_t *tasks =
      successors(before->tasks.count, &edit->before.tasks, &edit->after.tasks);
  g_autofree uint32_t *inputs =
      successors(before->head.at->input_count, &edit->before.inputs, &edit->after.inputs);
  g_autofree uint32_t *outputs =
      successors(before->head.at->output_count, &edit->before.outputs, &edit->after.outputs);
  g_autoptr(Evaluator) evaluator = evaluator_new(unit->program, after, NULL);
  Replay replay = {reuse->project, edit, evaluator, inputs, outputs};
  const Evaluation **latest = reuse->project->latest + unit->first_task;
  FOR_EACH_IN(Row, row, edit->earlier->rows) {
    const Evaluation *earlier = row_evaluation(edit->earlier, row);
    if (!tasks[earlier->task]) continue;
    const Evaluation *evaluation = evaluate_again(&replay, earlier, tasks[earlier->task] - 1);
    if (!evaluation) return false;
    if (earlier->key == reuse->kept.latest_keys.at[kept->first_task + earlier->task])
      latest[evaluation->task] = evaluation;
  }
  // Nothing flows into the tasks outside the slice.
  g_autofree Value *nothing = g_new0(Value, after->head.at->input_count + 1);
  for (uint32_t task = 0; task < after->tasks.count; task++) {
    if (!latest[task]) latest[task] = evaluate_with(&replay, task, nothing);
  }
  return true;
}

static bool take_unedited(Reuse *reuse, Unit *unit) {
  const KeptUnit *kept = kept_unit(reuse, unit);
  uint64_t hash = 0;
  vector_reserve(&unit->used, unit->summary.rows.count, sizeof(UsedRow));
  FOR_EACH_IN(Row, row, unit->summary.rows) {
    const Evaluation *evaluation = row_evaluation(&unit->summary, row);
    unit_use(unit, row->key, evaluation);
    hash += row->key;
    if (row->key == reuse->kept.latest_keys.at[kept->first_task + row->task])
      reuse->project->latest[unit->first_task + row->task] = evaluation;
  }
  return hash == kept->evaluations_hash;
}

bool reuse_values(Reuse *reuse) {
  Project *project = reuse->project;
  bool holds = true;
  for (guint i = 0; holds && i < reuse->edits->len; i++)
    holds = take_edited(reuse, &g_array_index(reuse->edits, Edit, i));
  FOR_EACH_UNIT(unit, project) {
    if (holds && unit->summary.content_hash == kept_unit(reuse, unit)->content_hash)
      holds = take_unedited(reuse, unit);
  }
  if (!holds) {
    FOR_EACH_UNIT(unit, project) unit_drop_evaluations(unit);
  }
  return reuse->has_values = holds;
}
