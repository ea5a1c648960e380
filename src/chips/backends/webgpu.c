// The WebGPU back end. In a search the device measures, which is nearly all of the arithmetic, and
// the host selects and edits, taking the whole population through each step together.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chips/backends/backend.h"
#include "chips/backends/cpu_rules.h"
#include "chips/backends/webgpu_device.h"

extern const char chips_webgpu_score[], chips_webgpu_search[];
extern const size_t chips_webgpu_score_size, chips_webgpu_search_size;

enum {
  TEAMS_PER_WORKGROUP = 4,
  MAX_TEAMS = 8192,
  MAX_SLOT_BYTES = 1 << 26,
  // Keeps a dispatch short of a driver's watchdog, and of Mesa's limit of 65,535 loop iterations.
  OPS_PER_DISPATCH = 1 << 14,
  STRETCH_WORDS = 256,
  STAKE_ROWS = 5,
};

_Static_assert(sizeof(Genome) == 24 + 8 * 1024 && sizeof(Move) == 32 + 1024 &&
                   sizeof(Counts) == 16 * STRETCH_WORDS,
               "webgpu_search.wgsl mirrors these");

typedef struct {
  WebGpu gpu;
  WGPUComputePipeline score;
  WGPUBuffer slots, correct;
} Scorer;

// Looking for an adapter loads every Vulkan driver, which is slow, and some of them print.
static bool has_card(void) {
  return access("/dev/dri", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0 ||
         access("/dev/dxg", F_OK) == 0;
}

static bool webgpu_open(gg_chips_engine *engine, const gg_chips_engine_options *options,
                        gg_chips_error *error) {
  if (engine_is_automatic(options) && !has_card()) return FAIL(error, "there is no graphics card");
  Scorer *scorer = engine->state = chips_alloc(1, sizeof *scorer, error);
  if (!scorer || !webgpu_device_open(&scorer->gpu, error)) return false;
  engine->emulated = scorer->gpu.emulated;
  snprintf(engine->adapter, sizeof engine->adapter, "%s", scorer->gpu.name);
  const KernelSource kernels[] = {{chips_webgpu_score, chips_webgpu_score_size},
                                  {chips_webgpu_search, chips_webgpu_search_size}};
  engine_hash_kernels(engine, kernels, COUNT_OF(kernels));
  scorer->score = webgpu_compile(&scorer->gpu, chips_webgpu_score, "score");
  return webgpu_check(&scorer->gpu, error);
}

static WebGpu *device_of(const gg_chips_engine *engine) {
  return &((Scorer *)engine->state)->gpu;
}

static void webgpu_close(gg_chips_engine *engine) {
  Scorer *scorer = engine->state;
  webgpu_release_buffer(&scorer->gpu, scorer->slots);
  webgpu_release_buffer(&scorer->gpu, scorer->correct);
  webgpu_release_pipeline(&scorer->gpu, scorer->score);
  webgpu_device_close(&scorer->gpu);
  free(scorer);
}

static bool webgpu_upload(gg_chips_engine *engine, const void *bytes, size_t size, Buffer *buffer,
                          gg_chips_error *error) {
  WGPUBuffer made = NULL;
  webgpu_write(device_of(engine), &made, bytes, size);
  buffer->pointer = made;
  return webgpu_check(device_of(engine), error);
}

static void webgpu_release(gg_chips_engine *engine, Buffer buffer) {
  webgpu_release_buffer(device_of(engine), buffer.pointer);
}

static bool webgpu_score(const gg_chips_batch *batch, const gg_chips_resident *data,
                         uint32_t *correct, gg_chips_error *error) {
  Scorer *scorer = batch->engine->state;
  ProgramShape shape = batch->shape;
  uint32_t tiles = data->stride / TILE_WORDS;
  size_t pairs = (size_t)tiles * shape.chips;
  size_t team_bytes = (size_t)shape.slots * TILE_WORDS * sizeof(uint32_t);
  uint32_t teams = MIN_OF(MIN_OF(pairs, MAX_TEAMS), divide_up(MAX_SLOT_BYTES, team_bytes));
  uint32_t rounds = MAX_OF(OPS_PER_DISPATCH / shape.longest, 1);
  memset(correct, 0, shape.chips * sizeof *correct);
  webgpu_write(&scorer->gpu, &scorer->correct, correct, shape.chips * sizeof *correct);
  webgpu_reserve(&scorer->gpu, &scorer->slots, teams * team_bytes);
  const WGPUBuffer buffers[] = {batch->ops.pointer, batch->starts.pointer, data->bits.pointer,
                                scorer->slots, scorer->correct};
  for (size_t pair = 0; pair < pairs; pair += (size_t)teams * rounds) {
    for (uint32_t op = 0; op < shape.longest; op += OPS_PER_DISPATCH) {
      const uint32_t job[WEBGPU_JOB_WORDS] = {
          shape.chips,        shape.features, shape.slots, tiles, pair / shape.chips,
          pair % shape.chips, teams,          rounds,      op,    OPS_PER_DISPATCH};
      webgpu_dispatch(&scorer->gpu, scorer->score, job, buffers,
                      divide_up(teams, TEAMS_PER_WORKGROUP));
    }
  }
  return webgpu_read(&scorer->gpu, scorer->correct, correct, shape.chips * sizeof *correct, error);
}

typedef enum { TRAIN, VALIDATE, GENOMES, MOVES, SCRATCH, COUNTS, PART_COUNT } Part;

typedef struct {
  WGPUComputePipeline measure;
  WGPUBuffer parts[PART_COUNT];
  // One of each for every individual.
  uint64_t *randoms;
  Move *moves;
  Counts *counts;
} Breeder;

static bool webgpu_search_open(CircuitSearch *search, gg_chips_error *error) {
  WebGpu *gpu = device_of(search->engine);
  const Rules *rules = &search->rules;
  Breeder *breeder = search->state = chips_alloc(1, sizeof *breeder, error);
  if (!breeder) return false;
  breeder->randoms = chips_alloc(rules->population, sizeof *breeder->randoms, error);
  breeder->moves = chips_alloc(rules->population, sizeof *breeder->moves, error);
  breeder->counts = chips_alloc(rules->population, sizeof *breeder->counts, error);
  if (!breeder->randoms || !breeder->moves || !breeder->counts) return false;
  breeder->measure = webgpu_compile(gpu, chips_webgpu_search, "measure");
  WGPUBuffer *parts = breeder->parts;
  webgpu_write(gpu, &parts[TRAIN], search->train.bits, samples_bytes(rules, search->train));
  if (search->validate.words) {
    webgpu_write(gpu, &parts[VALIDATE], search->validate.bits,
                 samples_bytes(rules, search->validate));
  }
  size_t rows = (size_t)rules->population * (STAKE_ROWS + most_nodes(rules));
  webgpu_reserve(gpu, &parts[SCRATCH], rows * STRETCH_WORDS * sizeof(uint32_t));
  webgpu_reserve(gpu, &parts[COUNTS], rules->population * sizeof(Counts));
  return webgpu_check(gpu, error);
}

static void webgpu_search_close(CircuitSearch *search) {
  const WebGpu *gpu = device_of(search->engine);
  Breeder *breeder = search->state;
  for (Part part = 0; part < PART_COUNT; part++) webgpu_release_buffer(gpu, breeder->parts[part]);
  webgpu_release_pipeline(gpu, breeder->measure);
  free(breeder->randoms);
  free(breeder->moves);
  free(breeder->counts);
  free(breeder);
}

static bool measure_all(CircuitSearch *search, Part samples, uint32_t words,
                        gg_chips_error *error) {
  WebGpu *gpu = device_of(search->engine);
  const Rules *rules = &search->rules;
  Breeder *breeder = search->state;
  WGPUBuffer *parts = breeder->parts;
  webgpu_write(gpu, &parts[GENOMES], search->offspring, rules->population * sizeof(Genome));
  webgpu_write(gpu, &parts[MOVES], breeder->moves, rules->population * sizeof(Move));
  const WGPUBuffer buffers[] = {parts[GENOMES], parts[MOVES], parts[samples], parts[SCRATCH],
                                parts[COUNTS]};
  for (uint32_t first = 0; first < words; first += STRETCH_WORDS) {
    const uint32_t job[WEBGPU_JOB_WORDS] = {rules->first_node, STAKE_ROWS + most_nodes(rules),
                                            words, first, MIN_OF(words - first, STRETCH_WORDS)};
    webgpu_dispatch(gpu, breeder->measure, job, buffers, rules->population);
  }
  return webgpu_read(gpu, parts[COUNTS], breeder->counts, rules->population * sizeof(Counts),
                     error);
}

static bool mutate_all(CircuitSearch *search, gg_chips_error *error) {
  Breeder *breeder = search->state;
  for (uint32_t i = 0; i < search->rules.population; i++) {
    propose_move(&search->rules, &search->offspring[i], &breeder->moves[i], &breeder->randoms[i]);
  }
  if (!measure_all(search, TRAIN, search->train.words, error)) return false;
  for (uint32_t i = 0; i < search->rules.population; i++) {
    search_finish_move(search, i, &breeder->moves[i], &breeder->counts[i], &breeder->randoms[i]);
  }
  return true;
}

static bool validate_all(CircuitSearch *search, gg_chips_error *error) {
  Breeder *breeder = search->state;
  for (uint32_t i = 0; i < search->rules.population; i++) {
    propose_nothing(&search->offspring[i], &breeder->moves[i]);
  }
  if (!measure_all(search, VALIDATE, search->validate.words, error)) return false;
  for (uint32_t i = 0; i < search->rules.population; i++) {
    search->offspring[i].score.validate_errors = breeder->counts[i].errors[0][0];
  }
  return true;
}

static bool webgpu_breed(CircuitSearch *search, gg_chips_error *error) {
  Breeder *breeder = search->state;
  for (uint32_t i = 0; i < search->rules.population; i++)
    breeder->randoms[i] = search_inherit(search, i);
  for (int step = 0; step < STEPS_PER_GENERATION; step++) {
    if (!mutate_all(search, error)) return false;
  }
  return !search->validate.words || validate_all(search, error);
}

static bool webgpu_search_run(CircuitSearch *search, const SearchRun *run, gg_chips_error *error) {
  return search_run_on_host(search, run, webgpu_breed, error);
}

// Rules are ranked in 64 bits, which WGSL lacks, so the host learns them.
static bool host_rules_run(RuleSearch *search, const SearchRun *run, gg_chips_error *error) {
  uint32_t threads = usable_cores();
  Pool *pool = pool_new(threads);
  bool ok = cpu_rules_run_on(pool, threads, search, run, error);
  pool_free(pool);
  return ok;
}

const Backend WEBGPU_BACKEND = {
    "webgpu",     webgpu_open,        webgpu_close,        webgpu_upload,     webgpu_release,
    webgpu_score, webgpu_search_open, webgpu_search_close, webgpu_search_run, host_rules_run};
