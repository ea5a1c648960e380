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

typedef enum {
#define KERNEL(constant, name, threads, follows) constant,
#include "replay/kernels.def"
  KERNEL_COUNT
} Kernel;

static const char *const kernel_names[] = {
#define KERNEL(constant, name, threads, follows) #name,
#include "replay/kernels.def"
};

static const struct {
  unsigned threads;
  bool follows;
} kernel_shapes[] = {
#define KERNEL(constant, name, threads, follows) {threads, follows},
#include "replay/kernels.def"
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
  bool overlaps;  // a kernel may be launched before the one ahead of it ends
  CuStream transfers;
  Latest eager, captured;
  CuEvent bridge, fence;  // for cuda_order and cuda_fence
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

// The kernels must have been compiled to wait, and before 12.3 a driver can't capture such a
// launch.
static bool can_overlap(const Cuda *cuda) {
  int compiled_for = 0, driver = 0;
  cuda->gpu.cu->function_attribute(&compiled_for, DRIVER_FUNCTION_PTX_VERSION,
                                   cuda->kernels[SAMPLE]);
  cuda->gpu.cu->version(&driver);
  return compiled_for >= 90 && driver >= 12030;
}

static gg_replay_result allocate_in_context(gg_replay *buffer, Cuda *cuda) {
  const Driver *cu = cuda->gpu.cu;
  GpuError error;
  if (!gpu_load_kernels(&cuda->gpu, replay_kernels, replay_kernels_size, kernel_names, KERNEL_COUNT,
                        &cuda->module, cuda->kernels, &error)) {
    return FAIL(GG_REPLAY_DEVICE_ERROR, "%s", error.message);
  }
  cuda->overlaps = can_overlap(cuda);
  CuPointer memory = 0;
  CuResult result = cu->stream_create(&cuda->transfers, DRIVER_STREAM_NON_BLOCKING);
  CuEvent *events[] = {&cuda->eager.event, &cuda->captured.event, &cuda->bridge, &cuda->fence};
  for (size_t i = 0; !result && i < sizeof events / sizeof *events; i++) {
    result = cu->event_create(events[i], DRIVER_EVENT_DISABLE_TIMING);
  }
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
    CuEvent events[] = {cuda->eager.event, cuda->captured.event, cuda->bridge, cuda->fence};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
      if (events[i]) cu->event_destroy(events[i]);
    }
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
  CuLaunchAttribute overlap = {.id = DRIVER_LAUNCH_OVERLAPS, .value = {1}};
  CuLaunchConfig config = {.grid = {blocks, rows, 1},
                           .block = {kernel_shapes[kernel].threads, 1, 1},
                           .stream = stream,
                           .attributes = &overlap,
                           .attribute_count = cuda->overlaps && kernel_shapes[kernel].follows};
  if (!result) result = cuda->gpu.cu->launch_with(&config, cuda->kernels[kernel], arguments, NULL);
  gpu_leave(&cuda->gpu, switched);
  return check(cuda, result, kernel_names[kernel]);
}

static gg_replay_result cuda_add(gg_replay *buffer, const AddCall *call, void *stream) {
  const Cuda *cuda = buffer->device;
  int64_t words = call->count * divide_up(buffer->entry_bytes, 16);
  int64_t blocks = at_most(divide_up(words, 2 * THREADS), 8 * cuda->gpu.multiprocessors);
  return launch(buffer, ADD, blocks, buffer->store.column_count + 1, call, stream);
}

static gg_replay_result cuda_add_to_tracks(gg_replay *buffer, const TrackCall *call, void *stream) {
  return launch(buffer, ADD_TRACKS, call->members, 1, call, stream);
}

// A small batch of large entries would leave most of the card idle at one block an entry.
static int32_t parts_for(int64_t count, int64_t most) {
  return count < MIN_POSTS && most > 1 ? (int32_t)at_most(most, MIN_POSTS / count) : 1;
}

static int32_t gather_parts(const gg_replay *buffer, int64_t count) {
  int64_t tasks = 0;
  for (int i = 0; i < buffer->store.column_count; i++) {
    tasks += cut_column(&buffer->store, &buffer->tables.columns[i]).tasks;
  }
  return parts_for(count, divide_up(tasks, WIDE_THREADS / 32));
}

static gg_replay_result cuda_get(gg_replay *buffer, const GatherCall *call, void *stream) {
  GatherCall split = *call;
  split.sample.parts = gather_parts(buffer, call->sample.count);
  return launch(buffer, GET, (int64_t)split.sample.count * split.sample.parts, 1, &split, stream);
}

static gg_replay_result cuda_sample(gg_replay *buffer, const SampleCall *call, void *stream) {
  if (call->scale_by_buffer) {
    int64_t groups = level_length(buffer, 0) / GROUP_SIZE;
    TRY(launch(buffer, LOWEST, divide_up(groups, THREADS), 1, &groups, stream));
  }
  if (has_tracks(&buffer->store)) {
    GatherCall gather = {.sample = *call, .into = buffer->batch};
    gather.sample.parts = gather_parts(buffer, call->count);
    return launch(buffer, SAMPLE_TRACKS, call->count * gather.sample.parts + 1, 1, &gather, stream);
  }
  if (!buffer->store.wide_count) {
    return launch(buffer, SAMPLE, divide_up(call->count, THREADS / 32) + 1, 1, call, stream);
  }
  SampleCall split = *call;
  split.parts =
      parts_for(call->count, divide_up(buffer->entry_bytes, 16 * WIDE_THREADS * WIDE_WORDS));
  return launch(buffer, SAMPLE_WIDE, split.count * split.parts + 1, 1, &split, stream);
}

static gg_replay_result cuda_update(gg_replay *buffer, const UpdateCall *call, void *stream) {
  Kernel kernel = has_tracks(&buffer->store) ? UPDATE_TRACKS : UPDATE;
  for (int64_t done = 0; done < call->count; done += UPDATE_CHUNK) {
    UpdateCall chunk = {call->ids + done, call->errors + done,
                        at_most(call->count - done, UPDATE_CHUNK)};
    TRY(launch(buffer, kernel, divide_up(chunk.count, UPDATE_SHARE), 1, &chunk, stream));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result cuda_combine(gg_replay *buffer, const StepsCall *call, void *stream) {
  return launch(buffer, COMBINE, divide_up(call->count, THREADS / 32), 1, call, stream);
}

static gg_replay_result cuda_clear(gg_replay *buffer, const ClearCall *call, void *stream) {
  const Cuda *cuda = buffer->device;
  int64_t blocks = at_most(divide_up(call->count, THREADS), 8 * cuda->gpu.multiprocessors);
  return launch(buffer, CLEAR, blocks, 1, call, stream);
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

// An event may not cross the edge of a capture. A graph's inputs are its user's to order.
static gg_replay_result cuda_order(gg_replay *buffer, void *first, void *then) {
  Cuda *cuda = buffer->device;
  CuResult result = DRIVER_SUCCESS;
  bool switched = gpu_enter(&cuda->gpu);
  if (first != then && capture_of(cuda, first) == capture_of(cuda, then)) {
    result = cuda->gpu.cu->event_record(cuda->bridge, first);
    if (!result) result = cuda->gpu.cu->stream_wait_event(then, cuda->bridge, 0);
  }
  gpu_leave(&cuda->gpu, switched);
  return check(cuda, result, "ordering two streams");
}

static gg_replay_result cuda_fence(gg_replay *buffer, void *stream, int32_t *passed) {
  Cuda *cuda = buffer->device;
  const Driver *cu = cuda->gpu.cu;
  bool switched = gpu_enter(&cuda->gpu);
  // A query would spoil a capture.
  CuResult result = capture_of(cuda, stream) ? DRIVER_NOT_READY : cu->event_query(cuda->fence);
  if (!result) result = follow_latest(cuda, stream);
  if (!result) result = cu->event_record(cuda->fence, stream);
  gpu_leave(&cuda->gpu, switched);
  *passed = result == DRIVER_SUCCESS;
  return check(cuda, result == DRIVER_NOT_READY ? DRIVER_SUCCESS : result, "placing a fence");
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
                              .add_to_tracks = cuda_add_to_tracks,
                              .sample = cuda_sample,
                              .get = cuda_get,
                              .combine = cuda_combine,
                              .clear = cuda_clear,
                              .update = cuda_update,
                              .set_beta = cuda_set_beta,
                              .leave_stream = cuda_leave_stream,
                              .order = cuda_order,
                              .fence = cuda_fence,
                              .is_capturing = cuda_is_capturing,
                              .read = cuda_read,
                              .write = cuda_write};
