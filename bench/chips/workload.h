// The size of the scoring benchmark, and the form in which the baseline kernel takes it.
#pragma once

#include <stdint.h>

enum { CHIPS = 4096, GATES = 64, SAMPLES = 65536, FEATURES = 32, FAN_IN = 3 };

// True when at least k inputs are; k of 0 stands for NOT of the first.
typedef struct {
  uint8_t k, inputs[FAN_IN];
} PlainGate;

typedef struct {
  PlainGate gates[CHIPS][GATES];
  uint32_t samples[SAMPLES];  // a bit for each feature
  uint8_t labels[SAMPLES];
  uint32_t correct[CHIPS];
} Workload;
