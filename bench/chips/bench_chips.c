// Scoring speed in gate-samples a second, for every back end that opens, beside two baselines.
// Each result is checked against the others.
//
//   bench_chips               the table
//   bench_chips --blif DIR    also writes the first chips there, for compare_abc.py
#include <gpuguard/chips.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "chips/search/genome.h"
#include "gpu/gpu.h"
#include "workload.h"

enum { REFERENCE_CHIPS = 16, BLIF_CHIPS = 256, GPU_REPEATS = 51, CPU_REPEATS = 7, UNWIRED = 255 };

extern const char thread_per_chip[];
extern const size_t thread_per_chip_size;

static Workload work;
static uint8_t rows[SAMPLES][FEATURES];
static gg_chip *chips[CHIPS];
static uint32_t expected[CHIPS];
static size_t expected_count;
static uint64_t random_state = 1;
static gg_chips_error error;

static void require(bool ok, const char *why) {
  if (ok) return;
  fprintf(stderr, "bench_chips: %s\n", why);
  exit(1);
}

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static uint32_t fan_in(PlainGate gate) {
  return gate.k == 0 ? 1 : FAN_IN;
}

// Each gate takes a free input of a later one, chosen at random, so all feed the output. The inputs
// left over are drawn evenly from the features and the earlier gates.
static void wire_gates(PlainGate *gates) {
  for (uint32_t g = GATES; g-- > 0;) {
    gates[g] = (PlainGate){random_below(&random_state, 4), {UNWIRED, UNWIRED, UNWIRED}};
    while (g < GATES - 1) {
      PlainGate *reader = &gates[g + 1 + random_below(&random_state, GATES - 1 - g)];
      uint8_t *input = &reader->inputs[random_below(&random_state, fan_in(*reader))];
      if (*input != UNWIRED) continue;
      *input = FEATURES + g;
      break;
    }
  }
  for (uint32_t i = 0; i < GATES * FAN_IN; i++) {
    uint8_t *input = &gates[i / FAN_IN].inputs[i % FAN_IN];
    if (*input == UNWIRED) *input = random_below(&random_state, FEATURES + i / FAN_IN);
  }
}

static gg_chip *make_chip(const PlainGate *plain) {
  static const gg_gate_kind KINDS[] = {GG_GATE_NOT, GG_GATE_OR, GG_GATE_THRESH, GG_GATE_AND};
  gg_gate gates[GATES];
  uint32_t inputs[GATES][FAN_IN];
  for (int g = 0; g < GATES; g++) {
    for (int i = 0; i < FAN_IN; i++) inputs[g][i] = plain[g].inputs[i];
    gates[g] = (gg_gate){KINDS[plain[g].k], plain[g].k, fan_in(plain[g]), inputs[g]};
  }
  gg_chip *chip = gg_chip_new(FEATURES, gates, GATES, FEATURES + GATES - 1, &error);
  require(chip, error.message);
  require(gg_chip_live_gates(chip) == GATES, "a gate is dead");
  return chip;
}

static gg_chips_data *make_workload(void) {
  for (int c = 0; c < CHIPS; c++) {
    wire_gates(work.gates[c]);
    chips[c] = make_chip(work.gates[c]);
  }
  for (int s = 0; s < SAMPLES; s++) {
    work.samples[s] = random_next(&random_state);
    work.labels[s] = random_below(&random_state, 2);
    for (int f = 0; f < FEATURES; f++) rows[s][f] = work.samples[s] >> f & 1;
  }
  gg_chips_data *data = gg_chips_data_new(rows[0], work.labels, SAMPLES, FEATURES, &error);
  require(data, error.message);
  return data;
}

// Returns the rate.
static double report(const char *name, const uint32_t *correct, size_t count, double elapsed,
                     double baseline) {
  require(memcmp(correct, expected, expected_count * sizeof *correct) == 0, "the counts differ");
  memcpy(expected, correct, count * sizeof *correct);
  expected_count = count;
  double rate = (double)count * GATES * SAMPLES / elapsed;
  printf("%-52s %10.3f ms %9.2e", name, elapsed * 1e3, rate);
  if (baseline > 0) printf(" %8.0fx", rate / baseline);
  putchar('\n');
  fflush(stdout);
  return rate;
}

static double time_reference(void) {
  uint32_t correct[REFERENCE_CHIPS] = {0};
  uint8_t signals[FEATURES + GATES];
  double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
  for (int c = 0; c < REFERENCE_CHIPS; c++) {
    for (int s = 0; s < SAMPLES; s++) {
      memcpy(signals, rows[s], FEATURES);
      correct[c] += gg_chip_run(chips[c], signals) == work.labels[s];
    }
  }
  return report("reference, on 16 of the chips", correct, REFERENCE_CHIPS,
                seconds(CLOCK_PROCESS_CPUTIME_ID) - start, 0);
}

static double time_thread_per_chip(void) {
  Gpu gpu;
  GpuError why;
  CuModule module;
  CuFunction kernel;
  if (!gpu_open(&gpu, 0, &why)) return 0;
  bool switched = gpu_enter(&gpu);
  require(gpu_load_kernels(&gpu, thread_per_chip, thread_per_chip_size,
                           (const char *[]){"thread_per_chip"}, 1, &module, &kernel, &why),
          why.message);
  CuPointer copy = 0;
  CuResult result = gpu.cu->alloc(&copy, sizeof work);
  if (!result) result = gpu.cu->upload_async(copy, &work, sizeof work, NULL);
  if (!result) result = gpu.cu->context_synchronize();
  double start = seconds(CLOCK_MONOTONIC);
  // One warp a block spreads the threads over the most multiprocessors.
  if (!result)
    result = gpu.cu->launch(kernel, CHIPS / 32, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&copy}, NULL);
  if (!result) result = gpu.cu->context_synchronize();
  double elapsed = seconds(CLOCK_MONOTONIC) - start;
  if (!result) result = gpu.cu->download_async(&work, copy, sizeof work, NULL);
  require(gpu_check(&gpu, result, "thread per chip", &why), why.message);
  gpu_leave(&gpu, switched);
  gpu_close(&gpu);
  return report("thread per chip", work.correct, CHIPS, elapsed, 0);
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The median time of gg_chips_score, which includes fetching the counts. One thread is timed in
// CPU time, and all else by the wall clock.
static void time_engine(gg_chips_engine_options options, const gg_chips_data *data, int repeats,
                        double baseline) {
  gg_chips_engine *engine = gg_chips_engine_new(&options, &error);
  if (!engine) {
    printf("%s: skipped: %s\n", options.backend, error.message);
    return;
  }
  gg_chips_batch *batch = gg_chips_batch_new(engine, (const gg_chip *const *)chips, CHIPS, &error);
  gg_chips_resident *resident = gg_chips_resident_new(engine, data, &error);
  require(batch && resident, error.message);
  clockid_t clock = options.threads == 1 ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
  double times[GPU_REPEATS];
  for (int i = 0; i < repeats; i++) {
    memset(work.correct, 0xff, sizeof work.correct);
    double start = seconds(clock);
    require(gg_chips_score(batch, resident, work.correct, &error), error.message);
    times[i] = seconds(clock) - start;
  }
  qsort(times, repeats, sizeof *times, compare_times);
  char name[300];
  snprintf(name, sizeof name, "%s on %s", options.backend, gg_chips_engine_adapter(engine));
  report(name, work.correct, CHIPS, times[repeats / 2], baseline);
  gg_chips_batch_free(batch);
  gg_chips_resident_free(resident);
  gg_chips_engine_free(engine);
}

static void write_blif(const char *folder) {
  for (int c = 0; c < BLIF_CHIPS; c++) {
    char path[4096], *text = gg_chip_export(chips[c], GG_CHIP_BLIF, NULL, &error);
    snprintf(path, sizeof path, "%s/%d.blif", folder, c);
    FILE *file = fopen(path, "w");
    require(text && file && fputs(text, file) >= 0 && fclose(file) == 0,
            "cannot write a BLIF file");
    free(text);
  }
}

int main(int argc, char **argv) {
  bool blif = argc == 3 && strcmp(argv[1], "--blif") == 0;
  require(argc == 1 || blif, "usage: bench_chips [--blif DIR]");
  gg_chips_data *data = make_workload();
  if (blif) write_blif(argv[2]);
  printf("%-52s %13s %9s %9s\n", "", "time", "rate", "baseline");
  double reference = time_reference();
  const char *const paths[] = {"portable", "avx2", "avx512"};
  for (int i = 0; i < 3; i++)
    time_engine((gg_chips_engine_options){"cpu", paths[i], 1}, data, CPU_REPEATS, reference);
  if (blif) return 0;
  time_engine((gg_chips_engine_options){"cpu", NULL, 0}, data, CPU_REPEATS, reference);
  double per_chip = time_thread_per_chip();
  time_engine((gg_chips_engine_options){.backend = "cuda"}, data, GPU_REPEATS, per_chip);
  time_engine((gg_chips_engine_options){.backend = "webgpu"}, data, CPU_REPEATS, per_chip);
  return 0;
}
