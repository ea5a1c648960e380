// The CPU back end. To score, a thread copies one tile of the samples next to its slots, where the
// whole of it stays in the first-level cache, and runs a group of chips over it. To search, a
// thread takes an individual through its whole generation.
#include "chips/backends/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "base/pool.h"
#include "chips/backends/backend.h"
#include "chips/backends/cpu_rules.h"
#include "chips/data/data.h"

extern const char chips_cpu_score[], chips_cpu_search[], chips_cpu_rules[];
extern const size_t chips_cpu_score_size, chips_cpu_search_size, chips_cpu_rules_size;

enum { CHIPS_PER_GROUP = 256, MAX_THREADS = 256, TILE_BYTES = TILE_WORDS * sizeof(uint32_t) };

typedef struct {
  const char *name;
  const CpuKernels *kernels;
  bool supported;
} Simd;

typedef struct {
  Simd simd;
  uint32_t threads;
  Pool *pool;
} Cpu;

static bool choose_simd(const char *name, Simd *chosen, gg_chips_error *error) {
  const Simd all[] = {
#ifdef __x86_64__
      {"avx512", &AVX512_KERNELS,
       __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vpopcntdq")},
      {"avx2", &AVX2_KERNELS, __builtin_cpu_supports("avx2")},
#endif
      {"portable", &PORTABLE_KERNELS, true},
  };
  for (size_t i = 0; i < COUNT_OF(all); i++) {
    *chosen = all[i];
    if (all[i].supported && (!name || strcmp(name, all[i].name) == 0)) return true;
  }
  return FAIL(error, "this processor cannot run '%s'; the paths are avx512, avx2 and portable",
              name);
}

static bool cpu_open(gg_chips_engine *engine, const gg_chips_engine_options *options,
                     gg_chips_error *error) {
  Cpu *cpu = engine->state = chips_alloc(1, sizeof *cpu, error);
  if (!cpu || !choose_simd(options->simd, &cpu->simd, error)) return false;
  cpu->threads = options->threads ? options->threads : usable_cores();
  cpu->threads = MIN_OF(cpu->threads, MAX_THREADS);
  cpu->pool = pool_new(cpu->threads);
  snprintf(engine->adapter, sizeof engine->adapter, "CPU (%s, %u thread%s)", cpu->simd.name,
           cpu->threads, cpu->threads == 1 ? "" : "s");
  const KernelSource kernels[] = {{chips_cpu_score, chips_cpu_score_size},
                                  {chips_cpu_search, chips_cpu_search_size},
                                  {chips_cpu_rules, chips_cpu_rules_size}};
  engine_hash_kernels(engine, kernels, COUNT_OF(kernels));
  return true;
}

static void cpu_close(gg_chips_engine *engine) {
  Cpu *cpu = engine->state;
  pool_free(cpu->pool);
  free(cpu);
}

static bool cpu_upload(gg_chips_engine *engine, const void *bytes, size_t size, Buffer *buffer,
                       gg_chips_error *error) {
  (void)engine;
  buffer->pointer = chips_alloc(size, 1, error);
  if (buffer->pointer) memcpy(buffer->pointer, bytes, size);
  return buffer->pointer != NULL;
}

static void cpu_release(gg_chips_engine *engine, Buffer buffer) {
  (void)engine;
  free(buffer.pointer);
}

static void copy_tile(uint32_t *to, const uint32_t *bits, size_t stride, size_t rows, size_t tile) {
  for (size_t row = 0; row < rows; row++) {
    memcpy(to + row * TILE_WORDS, bits + row * stride + tile * TILE_WORDS, TILE_BYTES);
  }
}

typedef struct {
  const CpuKernels *kernels;
  const gg_chips_batch *batch;
  const gg_chips_resident *data;
  size_t groups;
  uint32_t *scratch;  // for each thread: two rows of labels, the features, the slots
  size_t scratch_words;
  uint32_t *correct;
} Scoring;

static void score_group(void *context, size_t item, uint32_t worker) {
  const Scoring *job = context;
  const gg_chips_resident *data = job->data;
  const uint32_t *bits = data->bits.pointer, *starts = job->batch->starts.pointer;
  const Op *ops = job->batch->ops.pointer;
  uint32_t *labels = job->scratch + worker * job->scratch_words, *rows = labels + 2 * TILE_WORDS;
  size_t tile = item / job->groups, first = item % job->groups * CHIPS_PER_GROUP;
  copy_tile(labels, bits + (size_t)data->features * data->stride, data->stride, 2, tile);
  copy_tile(rows, bits, data->stride, data->features, tile);
  for (size_t i = first; i < MIN_OF(first + CHIPS_PER_GROUP, job->batch->shape.chips); i++) {
    const uint32_t *output = job->kernels->run(ops + starts[i], starts[i + 1] - starts[i], rows);
    __atomic_fetch_add(&job->correct[i], job->kernels->count_correct(output, labels),
                       __ATOMIC_RELAXED);
  }
}

static bool cpu_score(const gg_chips_batch *batch, const gg_chips_resident *data, uint32_t *correct,
                      gg_chips_error *error) {
  const Cpu *cpu = batch->engine->state;
  ProgramShape shape = batch->shape;
  Scoring job = {.kernels = cpu->simd.kernels,
                 .batch = batch,
                 .data = data,
                 .groups = divide_up(shape.chips, CHIPS_PER_GROUP),
                 .scratch_words = (size_t)(2 + shape.features + shape.slots) * TILE_WORDS,
                 .correct = correct};
  size_t items = job.groups * (data->stride / TILE_WORDS);
  // One item needs one thread's scratch, whichever thread would have taken it.
  job.scratch =
      chips_alloc((items > 1 ? cpu->threads : 1) * job.scratch_words, sizeof(uint32_t), error);
  if (!job.scratch) return false;
  memset(correct, 0, shape.chips * sizeof *correct);
  pool_run(items > 1 ? cpu->pool : NULL, items, score_group, &job);
  free(job.scratch);
  return true;
}

bool gg_chip_predict(const gg_chip *chip, const gg_chips_data *data, uint8_t *outputs,
                     gg_chips_error *error) {
  if (gg_chip_features(chip) != data->features) {
    return FAIL(error, "the chip has %u features, but the data has %u", gg_chip_features(chip),
                data->features);
  }
  Simd simd;
  Program program;
  uint32_t *rows = NULL;
  bool ok = program_compile_classifier(&program, chip, error) && choose_simd(NULL, &simd, error);
  if (ok) rows = chips_alloc(data->features + program.shape.slots, TILE_BYTES, error);
  for (size_t first = 0; rows && first < data->samples; first += TILE_WORDS * 32) {
    copy_tile(rows, data->bits, data->stride, data->features, first / (TILE_WORDS * 32));
    simd.kernels->run(program.ops, program.op_count, rows);
    size_t count = MIN_OF(data->samples - first, TILE_WORDS * 32);
    memset(outputs + first, 0, count);
    for (uint32_t d = 0; d < class_digits(program.shape.classes); d++) {
      size_t row = program.ops[program.digits[d]].code >> OP_TARGET_SHIFT;
      for (size_t s = 0; s < count; s++)
        outputs[first + s] |= row_bit(rows + row * TILE_WORDS, s) << d;
    }
  }
  ok = rows != NULL;
  free(rows);
  program_clear(&program);
  return ok;
}

static size_t search_scratch_words(const CircuitSearch *search) {
  return (size_t)(MEASURE_EXTRA_ROWS + most_nodes(&search->rules)) * MEASURE_WORDS;
}

static bool cpu_search_open(CircuitSearch *search, gg_chips_error *error) {
  const Cpu *cpu = search->engine->state;
  search->state = chips_alloc(cpu->threads * search_scratch_words(search), sizeof(uint32_t), error);
  return search->state != NULL;
}

static void cpu_search_close(CircuitSearch *search) {
  free(search->state);
}

static void breed_individual(void *context, size_t individual, uint32_t worker) {
  CircuitSearch *search = context;
  const CpuKernels *kernels = ((const Cpu *)search->engine->state)->simd.kernels;
  uint32_t *scratch = (uint32_t *)search->state + worker * search_scratch_words(search);
  Genome *genome = &search->offspring[individual];
  uint64_t random = search_inherit(search, individual);
  Move move = {0};
  Counts counts;
  for (int step = 0; step < STEPS_PER_GENERATION; step++) {
    propose_move(&search->rules, genome, &move, &random);
    kernels->measure(&search->rules, genome, &move, search->train, scratch, &counts);
    search_finish_move(search, individual, &move, &counts, &random);
  }
  propose_nothing(genome, &move);
  kernels->measure(&search->rules, genome, &move, search->validate, scratch, &counts);
  genome->score.validate_errors = counts.errors[0][0];
}

static bool cpu_breed(CircuitSearch *search, gg_chips_error *error) {
  (void)error;
  const Cpu *cpu = search->engine->state;
  pool_run(cpu->pool, search->rules.population, breed_individual, search);
  return true;
}

static bool cpu_search_run(CircuitSearch *search, const SearchRun *run, gg_chips_error *error) {
  return search_run_on_host(search, run, cpu_breed, error);
}

static bool cpu_rules_run(RuleSearch *search, const SearchRun *run, gg_chips_error *error) {
  const Cpu *cpu = search->engine->state;
  return cpu_rules_run_on(cpu->pool, cpu->threads, search, run, error);
}

const Backend CPU_BACKEND = {"cpu",          cpu_open,     cpu_close,       cpu_upload,
                             cpu_release,    cpu_score,    cpu_search_open, cpu_search_close,
                             cpu_search_run, cpu_rules_run};
