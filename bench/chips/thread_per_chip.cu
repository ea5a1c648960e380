// The baseline: a thread takes one chip through every sample, a gate at a time.
#include "workload.h"

extern "C" __global__ void thread_per_chip(Workload *work) {
  uint32_t chip = blockIdx.x * blockDim.x + threadIdx.x, correct = 0;
  uint8_t signals[FEATURES + GATES];
  for (int s = 0; s < SAMPLES; s++) {
    for (int f = 0; f < FEATURES; f++) signals[f] = work->samples[s] >> f & 1;
    for (int g = 0; g < GATES; g++) {
      PlainGate gate = work->gates[chip][g];
      int a = signals[gate.inputs[0]], b = signals[gate.inputs[1]], c = signals[gate.inputs[2]];
      signals[FEATURES + g] = gate.k == 0 ? !a : a + b + c >= gate.k;
    }
    correct += signals[FEATURES + GATES - 1] == work->labels[s];
  }
  work->correct[chip] = correct;
}
