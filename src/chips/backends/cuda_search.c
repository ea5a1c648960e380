// Evolves on the GPU without ever waiting for it. The host keeps a few generations queued, and
// learns of each from the journal, which the GPU writes into pinned memory. The population crosses
// the bus only at the start and end of a run.
#include <stdlib.h>

#include "chips/backends/cuda.h"

enum {
  NAP_NANOSECONDS = 200000,
  QUEUED_WORDS = 1 << 21,  // bounds the work in the queue, and so the delay in stopping
};

typedef enum { TRAIN, VALIDATE, GENOMES, SCRATCH, PART_COUNT } Part;

typedef struct {
  CuPointer parts[PART_COUNT];  // GENOMES is the champion, then two populations
  Journal *journal;
} DeviceSearch;

static size_t population_bytes(const CircuitSearch *search) {
  return search->rules.population * sizeof(Genome);
}

// Even generations read one population, and odd ones the other.
static CuPointer population_at(const CircuitSearch *search, uint64_t generation) {
  const DeviceSearch *device = search->state;
  return device->parts[GENOMES] + sizeof(Genome) + generation % 2 * population_bytes(search);
}

bool cuda_search_open(CircuitSearch *search, gg_chips_error *error) {
  const Cuda *cuda = search->engine->state;
  const Driver *cu = cuda->gpu.cu;
  const Rules *rules = &search->rules;
  DeviceSearch *device = search->state = chips_alloc(1, sizeof *device, error);
  if (!device) return false;
  const void *contents[PART_COUNT] = {search->train.bits, search->validate.bits};
  const size_t sizes[PART_COUNT] = {
      samples_bytes(rules, search->train), samples_bytes(rules, search->validate),
      sizeof(Genome) + 2 * population_bytes(search),
      (size_t)rules->population * most_nodes(rules) * BREED_THREADS * sizeof(uint32_t)};
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = cu->alloc_host((void **)&device->journal, sizeof(Journal), DRIVER_HOST_MAPPED);
  for (Part part = 0; !result && part < PART_COUNT; part++) {
    if (sizes[part]) result = cu->alloc(&device->parts[part], sizes[part]);
    if (result || !contents[part]) continue;
    result = cu->upload_async(device->parts[part], contents[part], sizes[part], cuda->stream);
  }
  gpu_leave(&cuda->gpu, switched);
  return cuda_check(cuda, result, "setting up the search on the GPU", error);
}

void cuda_search_close(CircuitSearch *search) {
  const Cuda *cuda = search->engine->state;
  DeviceSearch *device = search->state;
  bool switched = gpu_enter(&cuda->gpu);
  for (Part part = 0; part < PART_COUNT; part++) {
    if (device->parts[part]) cuda->gpu.cu->free(device->parts[part]);
  }
  if (device->journal) cuda->gpu.cu->free_host(device->journal);
  gpu_leave(&cuda->gpu, switched);
  free(device);
}

static CuResult queue_generation(const CircuitSearch *search, uint64_t generation) {
  const Cuda *cuda = search->engine->state;
  const DeviceSearch *device = search->state;
  BreedLaunch job = {.rules = search->rules,
                     .train = {device_pointer(device->parts[TRAIN]), search->train.words},
                     .validate = {device_pointer(device->parts[VALIDATE]), search->validate.words},
                     .population = device_pointer(population_at(search, generation)),
                     .offspring = device_pointer(population_at(search, generation + 1)),
                     .champion = device_pointer(device->parts[GENOMES]),
                     .scratch = device_pointer(device->parts[SCRATCH]),
                     .journal = device->journal,
                     .generation = generation};
  CuResult result = cuda_launch(cuda, BREED, job.rules.population, BREED_THREADS, 1, 0, &job);
  return result ? result : cuda_launch(cuda, CROWN, 1, CROWN_THREADS, 1, 0, &job);
}

// Advances *done as generations finish.
static CuResult run_generations(const CircuitSearch *search, const SearchRun *run, uint64_t *done) {
  Journal *journal = ((DeviceSearch *)search->state)->journal;
  size_t words = (size_t)search->train.words * search->rules.population;
  uint64_t depth = MIN_OF(MAX_OF(QUEUED_WORDS / words, 2), JOURNAL_LENGTH);
  uint64_t queued = journal->generations = *done, left = run->generations;
  while (left > 0 || *done < queued) {
    CuResult result = DRIVER_SUCCESS;
    for (; !result && left > 0 && queued - *done < depth; left--) {
      result = queue_generation(search, queued++);
    }
    if (!result)
      result = cuda_await(search->engine->state, &journal->generations, *done, NAP_NANOSECONDS);
    if (result) return result;
    Score champion = journal->champions[*done % JOURNAL_LENGTH];
    if (!search_report(search, run, ++*done, champion)) left = 0;
  }
  return DRIVER_SUCCESS;
}

bool cuda_search_run(CircuitSearch *search, const SearchRun *run, gg_chips_error *error) {
  const Cuda *cuda = search->engine->state;
  const Driver *cu = cuda->gpu.cu;
  CuPointer champion = ((DeviceSearch *)search->state)->parts[GENOMES];
  size_t bytes = population_bytes(search);
  uint64_t done = search->generation;
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = cu->upload_async(champion, &search->champion, sizeof(Genome), cuda->stream);
  if (!result)
    result = cu->upload_async(population_at(search, done), search->population, bytes, cuda->stream);
  if (!result) result = run_generations(search, run, &done);
  if (!result)
    result =
        cu->download_async(search->population, population_at(search, done), bytes, cuda->stream);
  if (!result)
    result = cu->download_async(&search->champion, champion, sizeof(Genome), cuda->stream);
  if (!result) result = cu->stream_synchronize(cuda->stream);
  gpu_leave(&cuda->gpu, switched);
  if (!result) search->generation = done;
  return cuda_check(cuda, result, "evolving on the GPU", error);
}
