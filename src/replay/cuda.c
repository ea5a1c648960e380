// The CUDA back end's host side: it orders streams and launches kernels.cu.
//
// When the stream changes, an event recorded then on the old one orders the new one after it. So
// calls that keep to one stream pay nothing, and the user's reads of a batch are covered too.
// Captured calls are ordered only among those of the same capture, as nothing runs yet.
#include <stdlib.h>

#include "gpu/gpu.h"
#include "replay/buffer.h"
#include "replay/launch.h"

extern const char replay_kernels[];
extern const size_t replay_kernels_size;

typedef enum { ADD, SAMPLE, SAMPLE_WIDE, UPDATE, LOWEST, BETA, KERNEL_COUNT } Kernel;

static const char *const kernel_names[KERNEL_COUNT] = {
    [ADD] = "gg_replay_add_kernel",
    [SAMPLE] = "gg_replay_sample_kernel",
    [SAMPLE_WIDE] = "gg_replay_sample_wide_kernel",
    [UPDATE] = "gg_replay_update_kernel",
    [LOWEST] = "gg_replay_lowest_kernel",
    [BETA] = "gg_replay_beta_kernel",
};
static const unsigned kernel_threads[KERNEL_COUNT] = {
    [ADD] = THREADS,    [SAMPLE] = THREADS, [SAMPLE_WIDE] = WIDE_THREADS,
    [UPDATE] = THREADS, [LOWEST] = THREADS, [BETA] = 1,
};

// The latest of a series of calls.
typedef struct {
  enum { NO_CALL, ON_STREAM, IN_EVENT } place;
  CuStream stream;
  CuEvent event;
  uint64_t capture;
} Latest;

typedef struct {
  Gpu gpu;
  CuModule module;
  CuFunction kernels[KERNEL_COUNT];
  CuStream transfers;
  Latest eager, captured;
} Cuda;

static gg_replay_result check(const Cuda *cuda, CuResult result, const char *doing) {
  GpuError error;
  if (gpu_check(&cuda->gpu, result, doing, &error)) return GG_REPLAY_OK;
  return FAIL(result == DRIVER_OUT_OF_MEMORY ? GG_REPLAY_NO_MEMORY : GG_REPLAY_DEVICE_ERROR, "%s",
              error.message);
}

static gg_replay_result cuda_open(gg_replay *buffer, const gg_replay_config *config,
                                  uint64_t *device_bytes) {
  Cuda *cuda = buffer->device = calloc(1, sizeof *cuda);
  if (!cuda) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  GpuError error;
  if (!gpu_open(&cuda->gpu, config->device_index, &error)) {
    return FAIL(GG_REPLAY_DEVICE_ERROR, "CUDA was asked for, but %s", error.message);
  }
  buffer->device_index = config->device_index;
  *device_bytes = cuda->gpu.memory_bytes;
  return GG_REPLAY_OK;
}

static gg_replay_result allocate_in_context(gg_replay *buffer, Cuda *cuda) {
  const Driver *cu = cuda->gpu.cu;
  GpuError error;
  if (!gpu_load_kernels(&cuda->gpu, replay_kernels, replay_kernels_size, kernel_names, KERNEL_COUNT,
                        &cuda->module, cuda->kernels, &error)) {
    return FAIL(GG_REPLAY_DEVICE_ERROR, "%s", error.message);
  }
  CuPointer memory = 0;
  CuResult result = cu->stream_create(&cuda->transfers, DRIVER_STREAM_NON_BLOCKING);
  if (!result) result = cu->event_create(&cuda->eager.event, DRIVER_EVENT_DISABLE_TIMING);
  if (!result) result = cu->event_create(&cuda->captured.event, DRIVER_EVENT_DISABLE_TIMING);
  if (!result) result = cu->alloc(&memory, buffer->memory_bytes);
  buffer->memory = (char *)memory;
  if (!result) result = cu->memset_async(memory, 0, buffer->memory_bytes, cuda->transfers);
  return check(cuda, result, "allocating the buffer");
}

static gg_replay_result cuda_allocate(gg_replay *buffer) {
  Cuda *cuda = buffer->device;
  bool switched = gpu_enter(&cuda->gpu);
  gg_replay_result result = allocate_in_context(buffer, cuda);
  gpu_leave(&cuda->gpu, switched);
  return result;
}

static void cuda_close(gg_replay *buffer) {
  Cuda *cuda = buffer->device;
  const Driver *cu = cuda->gpu.cu;
  if (cuda->module) {
    bool switched = gpu_enter(&cuda->gpu);
    cu->context_synchronize();
    if (buffer->memory) cu->free((CuPointer)buffer->memory);
    if (cuda->eager.event) cu->event_destroy(cuda->eager.event);
    if (cuda->captured.event) cu->event_destroy(cuda->captured.event);
    if (cuda->transfers) cu->stream_destroy(cuda->transfers);
    cu->module_unload(cuda->module);
    gpu_leave(&cuda->gpu, switched);
  }
  gpu_close(&cuda->gpu);
  free(cuda);
}

// A number for the capture that the stream is in, or 0.
static uint64_t capture_of(const Cuda *cuda, CuStream stream) {
  int status = 0;
  uint64_t id = 0;
  cuda->gpu.cu->capture_info(stream, &status, &id, NULL, NULL, NULL);
  return status ? id + 1 : 0;
}

static CuResult mark(const Cuda *cuda, Latest *latest) {
  if (latest->place != ON_STREAM) return DRIVER_SUCCESS;
  // If the stream has begun a capture since, the event would drag the next stream into it.
  latest->place = capture_of(cuda, latest->stream) == latest->capture ? IN_EVENT : NO_CALL;
  if (latest->place == NO_CALL) return DRIVER_SUCCESS;
  return cuda->gpu.cu->event_record(latest->event, latest->stream);
}

static CuResult follow_latest(Cuda *cuda, CuStream stream) {
  uint64_t capture = capture_of(cuda, stream);
  Latest *latest = capture ? &cuda->captured : &cuda->eager;
  if (latest->capture != capture) latest->place = NO_CALL;
  CuResult result = latest->stream == stream ? DRIVER_SUCCESS : mark(cuda, latest);
  if (!result && latest->place == IN_EVENT) {
    result = cuda->gpu.cu->stream_wait_event(stream, latest->event, 0);
  }
  if (!result) *latest = (Latest){ON_STREAM, stream, latest->event, capture};
  return result;
}

static gg_replay_result launch(gg_replay *buffer, Kernel kernel, int64_t blocks, int rows,
                               const void *call, CuStream stream) {
  Cuda *cuda = buffer->device;
  void *arguments[] = {&buffer->store, (void *)call};
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = follow_latest(cuda, stream);
  if (!result) {
    result = cuda->gpu.cu->launch(cuda->kernels[kernel], blocks, rows, 1, kernel_threads[kernel], 1,
                                  1, 0, stream, arguments, NULL);
  }
  gpu_leave(&cuda->gpu, switched);
  return check(cuda, result, kernel_names[kernel]);
}

static gg_replay_result cuda_add(gg_replay *buffer, const AddCall *call, void *stream) {
  const Cuda *cuda = buffer->device;
  int64_t words = call->count * divide_up(buffer->entry_bytes, 16);
  int64_t blocks = at_most(divide_up(words, 2 * THREADS), 8 * cuda->gpu.multiprocessors);
  return launch(buffer, ADD, blocks, buffer->store.column_count + 1, call, stream);
}

static gg_replay_result cuda_sample(gg_replay *buffer, const SampleCall *call, void *stream) {
  if (call->scale_by_buffer) {
    int64_t groups = level_length(buffer, 0) / GROUP_SIZE;
    TRY(launch(buffer, LOWEST, divide_up(groups, THREADS), 1, &groups, stream));
  }
  if (!buffer->store.wide_count) {
    return launch(buffer, SAMPLE, divide_up(call->count, THREADS / 32) + 1, 1, call, stream);
  }
  // A small batch of large rows would leave most of the card idle at one block an entry.
  SampleCall split = *call;
  int64_t tiles = divide_up(buffer->entry_bytes, 16 * WIDE_THREADS * WIDE_WORDS);
  if (call->count < MIN_POSTS) split.parts = (int32_t)at_most(tiles, MIN_POSTS / call->count);
  return launch(buffer, SAMPLE_WIDE, split.count * split.parts + 1, 1, &split, stream);
}

static gg_replay_result cuda_update(gg_replay *buffer, const UpdateCall *call, void *stream) {
  for (int64_t done = 0; done < call->count; done += UPDATE_CHUNK) {
    UpdateCall chunk = {call->ids + done, call->errors + done,
                        at_most(call->count - done, UPDATE_CHUNK)};
    TRY(launch(buffer, UPDATE, divide_up(chunk.count, UPDATE_SHARE), 1, &chunk, stream));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result cuda_set_beta(gg_replay *buffer, double beta, double increment,
                                      void *stream) {
  _Alignas(16) double schedule[] = {beta, increment};
  return launch(buffer, BETA, 1, 1, schedule, stream);
}

static gg_replay_result cuda_leave_stream(gg_replay *buffer) {
  Cuda *cuda = buffer->device;
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = mark(cuda, &cuda->eager);
  gpu_leave(&cuda->gpu, switched);
  return check(cuda, result, "leaving the stream");
}

static bool cuda_is_capturing(gg_replay *buffer, void *stream) {
  Cuda *cuda = buffer->device;
  bool switched = gpu_enter(&cuda->gpu);
  bool capturing = capture_of(cuda, stream);
  gpu_leave(&cuda->gpu, switched);
  return capturing;
}

// Waits for the whole context, as a graph may be replaying our kernels on any stream.
static gg_replay_result transfer(Cuda *cuda, void *to, const void *from, size_t bytes, bool up) {
  if (bytes == 0) return GG_REPLAY_OK;
  const Driver *cu = cuda->gpu.cu;
  bool switched = gpu_enter(&cuda->gpu);
  CuResult result = cu->context_synchronize();
  if (!result) {
    result = up ? cu->upload_async((CuPointer)to, from, bytes, cuda->transfers)
                : cu->download_async(to, (CuPointer)from, bytes, cuda->transfers);
  }
  if (!result) result = cu->stream_synchronize(cuda->transfers);
  if (!result) cuda->eager.place = NO_CALL;
  gpu_leave(&cuda->gpu, switched);
  return check(cuda, result, up ? "writing to the buffer" : "reading the buffer");
}

static gg_replay_result cuda_read(gg_replay *buffer, void *to, const void *from, size_t bytes) {
  return transfer(buffer->device, to, from, bytes, false);
}

static gg_replay_result cuda_write(gg_replay *buffer, void *to, const void *from, size_t bytes) {
  return transfer(buffer->device, to, from, bytes, true);
}

const Backend cuda_backend = {.fanout_bits = CUDA_FANOUT_BITS,
                              .open = cuda_open,
                              .allocate = cuda_allocate,
                              .close = cuda_close,
                              .add = cuda_add,
                              .sample = cuda_sample,
                              .update = cuda_update,
                              .set_beta = cuda_set_beta,
                              .leave_stream = cuda_leave_stream,
                              .is_capturing = cuda_is_capturing,
                              .read = cuda_read,
                              .write = cuda_write};
