// Evaluates the project in rounds. Each round gives every file the values that the others put out
// in the round before. A file whose inputs have been seen, in this run or a cached one, is not
// evaluated again.
#include <xxhash.h>

#include "check/project/project.h"
#include "check/values/evaluate.h"

static uint64_t key_of(const Project *project, const Unit *unit) {
  size_t count = input_count(&unit->summary.outline);
  return count ? XXH3_64bits(project->inputs + unit->first_input, count * sizeof(Value)) : 0;
}

static const Evaluation *find_evaluation(const Summary *summary, uint64_t key) {
  for (size_t i = 0; summary && i < summary->evaluation_count; i++) {
    if (*summary->evaluations[i].key.at == key) return &summary->evaluations[i];
  }
  return NULL;
}

static void keep(Unit *unit, Evaluation evaluation) {
  unit->summary.evaluations[unit->summary.evaluation_count] = evaluation;
  unit->latest = &unit->summary.evaluations[unit->summary.evaluation_count++];
}

static bool reuse_evaluation(const Project *project, Unit *unit) {
  uint64_t key = key_of(project, unit);
  unit->latest = find_evaluation(&unit->summary, key);
  const Evaluation *cached = unit->latest ? NULL : find_evaluation(unit->cached, key);
  if (cached) keep(unit, *cached);
  return unit->latest != NULL;
}

static void evaluate_unit(Project *project, Unit *unit) {
  if (!unit->program && !unit_parse_again(project, unit)) {
    g_atomic_int_set(&project->changed_meanwhile, true);
    return;
  }
  unit->own_evaluations |= 1U << unit->summary.evaluation_count;
  unit->needs_saving = true;
  keep(unit, evaluate_program(unit->program, &unit->summary.outline,
                              project->inputs + unit->first_input, key_of(project, unit), NULL));
}

// One caller that passes a device array is enough for a stall.
static Value value_from_any(Value a, Value b) {
  Value both = value_either(a, b);
  bool has_device = place_is_device(a.place) || place_is_device(b.place);
  if (both.kind == KIND_ARRAY && has_device) both.place = MAX(both.place, PLACE_LIKELY_DEVICE);
  return both;
}

static void pass_values(Project *project, Value *outputs) {
  for (const Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    if (!unit->latest) continue;
    memcpy(outputs + unit->first_output, unit->latest->outputs.at,
           unit->latest->outputs.count * sizeof(Value));
  }
  memset(project->inputs, 0, project->input_count * sizeof(Value));
  for (const Flow *flow = project->flows; flow < project->flows + project->flow_count; flow++) {
    Value *input = &project->inputs[flow->input], output = outputs[flow->output];
    bool is_new = !value_is(*input, KIND_NOTHING) && memcmp(input, &output, sizeof output) != 0;
    *input = is_new ? value_from_any(*input, output) : output;
  }
}

static void give_constructed_objects(Project *project) {
  for (guint i = 0; i < project->constructions->len; i++) {
    project->inputs[g_array_index(project->constructions, uint32_t, i)] = value_of(KIND_OBJECT);
  }
}

void project_evaluate(Project *project) {
  g_autofree Value *outputs = g_new0(Value, project->output_count + 1);
  g_autofree Unit **due = g_new(Unit *, project->unit_count);
  project->inputs = g_new0(Value, project->input_count + 1);
  for (int round = 0; round < ROUNDS && !project->changed_meanwhile; round++) {
    if (round > 0) pass_values(project, outputs);
    give_constructed_objects(project);
    size_t count = 0;
    for (Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
      if (unit->summary.outline.functions.count > 0 && !reuse_evaluation(project, unit))
        due[count++] = unit;
    }
    for_each_unit(project, due, count, evaluate_unit, false);
  }
}

void project_observe(const Project *project, const Unit *unit, GArray *observed) {
  Evaluation again = evaluate_program(unit->program, &unit->summary.outline,
                                      project->inputs + unit->first_input, 0, observed);
  evaluation_clear(&again);
}
