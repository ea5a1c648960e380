// Runs through a file's code with what is known about each value in place of the value.
#pragma once

#include "check/outline/program.h"
#include "check/summary.h"

typedef struct {
  const Fact *fact;
  Value value;
} Observation;

// A pure function of the program and its inputs, which is what lets the cache keep the result.
Evaluation evaluate_program(Program *program, const Outline *outline, const Value *inputs,
                            uint64_t key, GArray *observed);
