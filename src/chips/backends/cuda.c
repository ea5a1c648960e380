#include "chips/backends/cuda.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

extern const char chips_cuda_score[], chips_cuda_search[], chips_cuda_rules[];
extern const size_t chips_cuda_score_size, chips_cuda_search_size, chips_cuda_rules_size;

static const char *const KERNEL_NAMES[] = {"score_in_shared", "score_in_global", "hand_over",
                                           "breed",           "crown",           "choose_test",
                                           "update_rows",     "publish"};

enum {
  MIN_SHARED_WARPS = 4,  // with fewer, global memory and its many warps do better
  GLOBAL_BLOCK_WARPS = 4,
  GLOBAL_BLOCKS_PER_MULTIPROCESSOR = 8,
  NAPS_PER_HEALTH_CHECK = 1000,
  MAX_SLOT_BYTES = 1 << 30,
};

bool cuda_check(const Cuda *cuda, CuResult result, const char *doing, gg_chips_error *error) {
  GpuError cause;
  return gpu_check(&cuda->gpu, result, doing, &cause) || FAIL(error, "%s", cause.message);
}

CuResult cuda_launch(const Cuda *cuda, Kernel kernel, uint32_t blocks, uint32_t width,
                     uint32_t height, uint32_t shared_bytes, void *argument) {
  return cuda->gpu.cu->launch(cuda->kernels[kernel], blocks, 1, 1, width, height, 1, shared_bytes,
                              cuda->stream, &argument, NULL);
}

// A GPU that has faulted writes nothing, so a long silence is checked with the driver.
CuResult cuda_await(const Cuda *cuda, const uint64_t *pinned, uint64_t count,
                    long nap_nanoseconds) {
  for (int naps = 1; __atomic_load_n(pinned, __ATOMIC_ACQUIRE) <= count; naps++) {
    nanosleep(&(struct timespec){0, nap_nanoseconds}, NULL);
    if (naps < NAPS_PER_HEALTH_CHECK) continue;
    naps = 0;
    CuResult health = cuda->gpu.cu->stream_query(cuda->stream);
    if (health != DRIVER_SUCCESS && health != DRIVER_NOT_READY) return health;
  }
  return DRIVER_SUCCESS;
}

static bool prepare(Cuda *cuda, GpuError *error) {
  const Gpu *gpu = &cuda->gpu;
  if (!gpu_load_kernels(gpu, chips_cuda_score, chips_cuda_score_size, KERNEL_NAMES, BREED,
                        &cuda->modules[0], cuda->kernels, error) ||
      !gpu_load_kernels(gpu, chips_cuda_search, chips_cuda_search_size, KERNEL_NAMES + BREED,
                        CHOOSE_TEST - BREED, &cuda->modules[1], cuda->kernels + BREED, error) ||
      !gpu_load_kernels(gpu, chips_cuda_rules, chips_cuda_rules_size, KERNEL_NAMES + CHOOSE_TEST,
                        KERNEL_COUNT - CHOOSE_TEST, &cuda->modules[2], cuda->kernels + CHOOSE_TEST,
                        error)) {
    return false;
  }
  CuResult result = gpu->cu->function_set_attribute(
      cuda->kernels[SCORE_IN_SHARED], DRIVER_FUNCTION_MAX_DYNAMIC_SHARED, gpu->max_shared_bytes);
  if (!result) result = gpu->cu->stream_create(&cuda->stream, DRIVER_STREAM_NON_BLOCKING);
  return gpu_check(gpu, result, "preparing the CUDA device", error);
}

static bool cuda_open(gg_chips_engine *engine, const gg_chips_engine_options *options,
                      gg_chips_error *error) {
  (void)options;
  Cuda *cuda = engine->state = chips_alloc(1, sizeof *cuda, error);
  if (!cuda) return false;
  GpuError cause;
  if (!gpu_open(&cuda->gpu, 0, &cause)) return FAIL(error, "%s", cause.message);
  snprintf(engine->adapter, sizeof engine->adapter, "%s", cuda->gpu.name);
  const KernelSource kernels[] = {{chips_cuda_score, chips_cuda_score_size},
                                  {chips_cuda_search, chips_cuda_search_size},
                                  {chips_cuda_rules, chips_cuda_rules_size}};
  engine_hash_kernels(engine, kernels, COUNT_OF(kernels));
  bool switched = gpu_enter(&cuda->gpu), ok = prepare(cuda, &cause);
  gpu_leave(&cuda->gpu, switched);
  return ok || FAIL(error, "%s", cause.message);
}

static void cuda_close(gg_chips_engine *engine) {
  Cuda *cuda = engine->state;
  if (cuda->gpu.context) {
    const Driver *cu = cuda->gpu.cu;
    bool switched = gpu_enter(&cuda->gpu);
    if (cuda->correct.address) cu->free(cuda->correct.address);
    if (cuda->slots.address) cu->free(cuda->slots.address);
    if (cuda->rules.address) cu->free(cuda->rules.address);
    if (cuda->handed) cu->free_host(cuda->handed);
    if (cuda->rule_journal) cu->free_host(cuda->rule_journal);
    if (cuda->stream) cu->stream_destroy(cuda->stream);
    for (size_t i = 0; i < COUNT_OF(cuda->modules); i++) {
      if (cuda->modules[i]) cu->module_unload(cuda->modules[i]);
    }
    gpu_leave(&cuda->gpu, switched);
    gpu_close(&cuda->gpu);
  }
  free(cuda);
}

// A copy from pageable memory has left `bytes` by the time it returns.
static bool cuda_upload(gg_chips_engine *engine, const void *bytes, size_t size, Buffer *buffer,
                        gg_chips_error *error) {
  const Cuda *cuda = engine->state;
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = cuda->gpu.cu->alloc(&buffer->address, size);
  if (!result) result = cuda->gpu.cu->upload_async(buffer->address, bytes, size, cuda->stream);
  gpu_leave(&cuda->gpu, switched);
  return cuda_check(cuda, result, "copying to the GPU", error);
}

static void cuda_release(gg_chips_engine *engine, Buffer buffer) {
  const Cuda *cuda = engine->state;
  bool switched = gpu_enter(&cuda->gpu);
  if (buffer.address) cuda->gpu.cu->free(buffer.address);
  gpu_leave(&cuda->gpu, switched);
}

CuResult cuda_reserve(const Cuda *cuda, Arena *arena, size_t size) {
  if (size <= arena->size) return DRIVER_SUCCESS;
  if (arena->address) cuda->gpu.cu->free(arena->address);
  *arena = (Arena){0};
  CuResult result = cuda->gpu.cu->alloc(&arena->address, size);
  if (!result) arena->size = size;
  return result;
}

static CuResult launch_in_global(Cuda *cuda, ScoreLaunch *job) {
  size_t block_bytes = (size_t)GLOBAL_BLOCK_WARPS * job->slot_count * TILE_BYTES;
  size_t blocks = divide_up((size_t)job->tiles * job->chips, GLOBAL_BLOCK_WARPS);
  blocks = MIN_OF(blocks, (size_t)cuda->gpu.multiprocessors * GLOBAL_BLOCKS_PER_MULTIPROCESSOR);
  blocks = MIN_OF(blocks, divide_up(MAX_SLOT_BYTES, block_bytes));
  CuResult result = cuda_reserve(cuda, &cuda->slots, blocks * block_bytes);
  job->slots = device_pointer(cuda->slots.address);
  return result ? result
                : cuda_launch(cuda, SCORE_IN_GLOBAL, blocks, WARP, GLOBAL_BLOCK_WARPS, 0, job);
}

static CuResult launch_score(Cuda *cuda, ScoreLaunch *job) {
  uint32_t room = cuda->gpu.max_shared_bytes / TILE_BYTES, warp_tiles = job->slot_count + 1;
  uint32_t warps = room > job->features ? (room - job->features) / warp_tiles : 0;
  if (warps < MIN_SHARED_WARPS) return launch_in_global(cuda, job);
  warps = MIN_OF(warps, MAX_SCORE_WARPS);
  size_t blocks = MIN_OF((size_t)job->tiles * job->chips, (size_t)cuda->gpu.multiprocessors);
  return cuda_launch(cuda, SCORE_IN_SHARED, blocks, WARP, warps,
                     (job->features + warps * warp_tiles) * TILE_BYTES, job);
}

static CuResult reserve_counts(Cuda *cuda, size_t bytes) {
  if (bytes <= cuda->correct.size) return DRIVER_SUCCESS;
  const Driver *cu = cuda->gpu.cu;
  if (cuda->handed) cu->free_host(cuda->handed);
  cuda->handed = NULL;
  CuResult result = cuda_reserve(cuda, &cuda->correct, bytes);
  if (!result) result = cu->alloc_host((void **)&cuda->handed, bytes, DRIVER_HOST_MAPPED);
  return result ? result : cu->memset_async(cuda->correct.address, 0, bytes, cuda->stream);
}

static bool cuda_score(const gg_chips_batch *batch, const gg_chips_resident *data,
                       uint32_t *correct, gg_chips_error *error) {
  Cuda *cuda = batch->engine->state;
  const Driver *cu = cuda->gpu.cu;
  size_t bytes = batch->shape.chips * sizeof *correct;
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = reserve_counts(cuda, bytes);
  ScoreLaunch job = {.ops = device_pointer(batch->ops.address),
                     .starts = device_pointer(batch->starts.address),
                     .bits = device_pointer(data->bits.address),
                     .correct = device_pointer(cuda->correct.address),
                     .handed = cuda->handed,
                     .chips = batch->shape.chips,
                     .features = data->features,
                     .slot_count = batch->shape.slots,
                     .tiles = data->stride / TILE_WORDS};
  uint32_t blocks = divide_up(job.chips, (size_t)WARP * HAND_OVER_WARPS);
  if (!result) result = launch_score(cuda, &job);
  if (!result) result = cuda_launch(cuda, HAND_OVER, blocks, WARP, HAND_OVER_WARPS, 0, &job);
  if (!result) result = cu->stream_synchronize(cuda->stream);
  if (!result) memcpy(correct, cuda->handed, bytes);
  if (result) cuda->correct.size = 0;  // the counts may not be 0
  gpu_leave(&cuda->gpu, switched);
  return cuda_check(cuda, result, "scoring on the GPU", error);
}

const Backend CUDA_BACKEND = {"cuda",          cuda_open,     cuda_close,       cuda_upload,
                              cuda_release,    cuda_score,    cuda_search_open, cuda_search_close,
                              cuda_search_run, cuda_rules_run};
