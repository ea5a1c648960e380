// Runs through a file's code with what is known about each value in place of the value.
#pragma once

#include "check/outline/program.h"
#include "check/summary.h"

typedef struct {
  const Fact *fact;
  Value value;
  bool is_proved;
} Observation;

typedef struct Evaluator Evaluator;

// With `observed`, an Observation of each expression is added there.
Evaluator *evaluator_new(Program *program, const Outline *outline, GArray *observed);
uint64_t evaluation_key(uint32_t task, const Value *inputs, uint32_t count);
void evaluator_free(Evaluator *ev);
// A pure function of the program and the inputs, which is what lets the cache keep the result. The
// caller sets its key, and frees it.
Evaluation *evaluate_task(Evaluator *ev, uint32_t task, const Value *inputs);
// Sets `is_proved`, once all tasks are evaluated.
void evaluator_prove(Evaluator *ev);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluator, evaluator_free)
