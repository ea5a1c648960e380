// Races, wasted copies and savings, on the test driver only: its kernels are known by name alone.
// The marks here are of these three rules; stalls are not marked.
#include <string.h>
#include <time.h>

#include "client.h"

static CUfunction named(const char *name) {
  CUfunction function = NULL;
  CHECK(cuModuleGetFunction(&function, NULL, name));
  return function;
}

#define LAUNCH(kernel, on, ...)                                                                   \
  do {                                                                                            \
    CUdeviceptr pointers[2] = {__VA_ARGS__};                                                      \
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, on, (void *[]){&pointers[0], &pointers[1]}, \
                         NULL));                                                                  \
  } while (0)

static CUfunction fill, look;

static void load_kernels(void) {
  fill = named("_Z4fillPf");
  look = named("_Z4lookPKf");
}

static void order(CUstream first, CUstream second) {
  CHECK(cuEventRecord(event, first));
  CHECK(cuStreamWaitEvent(second, event, 0));
}

static const char *setting(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value ? value : otherwise;
}

static void host_work(long ns) {
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  do {
    clock_gettime(CLOCK_MONOTONIC, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < ns);
}

SCENARIO(race_in_a_loop_is_one_finding) {
  load_kernels();
  REPEAT(step, STEPS) {
    LAUNCH(fill, stream, device);
    LAUNCH(look, other_stream, device);  // expect: stream-race
  }
}

SCENARIO(events_both_ways_order_a_loop) {
  load_kernels();
  REPEAT(step, STEPS) {
    LAUNCH(fill, stream, device);
    order(stream, other_stream);
    LAUNCH(look, other_stream, device);
    order(other_stream, stream);
  }
}

SCENARIO(readers_and_neighbours_do_not_race) {
  load_kernels();
  LAUNCH(look, stream, device);
  LAUNCH(look, other_stream, device);
  LAUNCH(fill, stream, device + 512);
  LAUNCH(fill, other_stream, device + 1024);
  CHECK(cuMemsetD8Async(device + 513, 0, 511, other_stream));
}

SCENARIO(ranges_race_by_one_byte) {
  CHECK(cuMemsetD8Async(device, 0, 100, stream));
  CHECK(cuMemcpyDtoHAsync_v2(pinned, device + 100, 100, other_stream));
  CHECK(cuMemcpyDtoHAsync_v2(pinned, device + 99, 100, other_stream));  // expect: stream-race
}

SCENARIO(kernel_inside_a_range) {
  load_kernels();
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, SIZE, stream));
  LAUNCH(look, other_stream, device + SIZE / 2);  // expect: stream-race
}

static Copy3D columns(size_t first, size_t width) {
  CopySide3D host = {
      .memory = {DRIVER_MEMORYTYPE_HOST, .host = (uintptr_t)pinned}, .pitch = 256, .height = 8};
  CopySide3D matrix = {first, .memory = {DRIVER_MEMORYTYPE_DEVICE, .device = device}, .pitch = 256,
                       .height = 8};
  return (Copy3D){host, matrix, width, 8, 2};
}

SCENARIO(columns_race_only_where_they_meet) {
  Copy3D left = columns(0, 128), right = columns(128, 128), middle = columns(127, 1);
  CHECK(cuMemcpy3DAsync_v2(&left, stream));
  CHECK(cuMemcpy3DAsync_v2(&right, other_stream));
  CHECK(cuMemcpy3DAsync_v2(&middle, other_stream));  // expect: stream-race
}

SCENARIO(only_a_successful_query_orders) {
  do {
    launch_spin(stream, 300000000);
    CHECK(cuMemsetD8Async(device, 0, 16, stream));
  } while (cuStreamQuery(stream) != DRIVER_NOT_READY);  // unless this thread was held up that long
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));   // expect: stream-race
  while (cuStreamQuery(stream)) continue;
  CHECK(cuMemsetD8Async(device + 8, 0, 8, NULL));
}

SCENARIO(pooled_memory) {
  load_kernels();
  CUdeviceptr memory;
  CHECK(cuMemAllocAsync(&memory, SIZE, stream));
  order(stream, other_stream);
  LAUNCH(look, other_stream, memory);
  CHECK(cuMemFreeAsync(memory, stream));  // expect: stream-race
}

SCENARIO(frees_of_memory_in_use) {
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, SIZE, stream));
  CHECK(cuMemFreeHost(pinned));  // expect: stream-race
  CHECK(cuMemAlloc_v2(&device, SIZE));
  CHECK(cuMemsetD8Async(device, 0, SIZE, other_stream));
  CHECK(cuMemFree_v2(device));  // note: stream-race
}

SCENARIO(pinned_source_rewritten_late) {
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, SIZE, stream));  // expect: stream-race
  host_work(5000000);  // long after the copy is done, but nothing says so
  memset(pinned, 7, SIZE);
  CHECK(cuStreamSynchronize(stream));
}

SCENARIO(two_pinned_buffers_take_turns) {
  CUevent used[2];
  REPEAT(i, 2) CHECK(cuEventCreate(&used[i], 0));
  REPEAT(step, STEPS) {
    char *buffer = pinned + step % 2 * SIZE / 2;
    CHECK(cuEventSynchronize(used[step % 2]));
    memset(buffer, step, SIZE / 2);
    CHECK(cuMemcpyHtoDAsync_v2(device, buffer, SIZE / 2, stream));
    CHECK(cuEventRecord(used[step % 2], stream));
  }
  REPEAT(i, 2) CHECK(cuEventDestroy_v2(used[i]));
}

SCENARIO(the_stream_itself_refills_the_source) {
  CHECK(cuMemsetD8Async(device, 9, SIZE, stream));
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 64, stream));
  CHECK(cuMemcpyDtoHAsync_v2(pinned, device + 64, 64, stream));
  CHECK(cuStreamSynchronize(stream));
}

SCENARIO(right_only_because_pageable) {
  REPEAT(step, 3) {
    pageable[0] = (char)step;
    CHECK(cuMemcpyHtoDAsync_v2(device, pageable, 8, stream));  // expect: stream-race
  }
  CHECK(cuMemcpyDtoHAsync_v2(pageable + 64, device, 8, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuMemcpyDtoHAsync_v2(pageable + 64, device + 64, 8, stream));  // expect: stream-race
}

SCENARIO(race_accepted_by_a_comment) {
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // gpu-ok: both write zeros
}

SCENARIO(wait_that_also_orders_streams) {
  REPEAT(step, STEPS) {
    CHECK(cuMemsetD8Async(device + step, 0, 1, stream));
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuMemsetD8Async(device + step, 0, 1, other_stream));
  }
}

SCENARIO(kernel_handle_given_out_again_after_a_reset) {
  CHECK(cuDevicePrimaryCtxReset_v2(0));
  LAUNCH(named("_Z4fillPf"), stream, device);
  CHECK(cuCtxSynchronize());
  CHECK(cuDevicePrimaryCtxReset_v2(0));
  look = named("_Z4lookPKf");
  LAUNCH(look, stream, device);
  LAUNCH(look, other_stream, device);
}

SCENARIO(same_bytes_again) {
  load_kernels();
  REPEAT(step, STEPS) {
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, SIZE, stream));  // expect: redundant-copy
    LAUNCH(look, stream, device);
  }
}

SCENARIO(same_bytes_to_reset_a_buffer) {
  load_kernels();
  REPEAT(step, STEPS) {
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, SIZE, stream));
    LAUNCH(fill, stream, device);
  }
}

SCENARIO(one_byte_differs_between_the_samples) {
  REPEAT(step, STEPS) {
    pageable[1000] = (char)step;
    CHECK(cuMemcpyHtoD_v2(device, pageable, SIZE));
    launch_spin(stream, 1);
  }
}

SCENARIO(down_and_up_again) {
  REPEAT(step, STEPS) {
    CHECK(cuMemsetD8_v2(device, step, SIZE));
    CHECK(cuMemcpyDtoH_v2(pageable, device, SIZE));
    memcpy(pinned, pageable, SIZE);
    CHECK(cuMemcpyHtoD_v2(device, pinned, SIZE));  // expect: round-trip
  }
}

SCENARIO(down_and_up_without_a_wait) {
  REPEAT(step, STEPS) {
    CHECK(cuMemsetD8Async(device, step, SIZE, stream));
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, SIZE, stream));
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, SIZE, stream));  // expect: round-trip
  }
}

SCENARIO(down_changed_and_up) {
  REPEAT(step, STEPS) {
    CHECK(cuMemsetD8Async(device, step, SIZE, stream));
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, SIZE, stream));
    CHECK(cuStreamSynchronize(stream));
    pinned[1000]++;
    CHECK(cuMemcpyHtoD_v2(device, pinned, SIZE));
  }
}

// STALLS lists the waits that the run has: a, b or both.
SCENARIO(host_and_device_take_turns) {
  const char *stalls = setting("STALLS", "ab");
  REPEAT(step, STEPS) {
    host_work(2000000);
    launch_spin(stream, 3000000);
    if (strchr(stalls, 'a')) CHECK(cuStreamSynchronize(stream));
    launch_spin(stream, 1000);
    if (strchr(stalls, 'b')) CHECK(cuMemcpyDtoHAsync_v2(pinned, device, 4, stream));
    if (strchr(stalls, 'b')) CHECK(cuCtxSynchronize());
  }
  CHECK(cuCtxSynchronize());
}

static void do_nothing(void *data) {
  (void)data;
}

SCENARIO(a_host_function_refills_the_source_late) {
  CHECK(cuLaunchHostFunc(stream, do_nothing, NULL));
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 64, stream));
  pinned[0]++;  // as the function would, on a driver that runs it later
  CHECK(cuStreamSynchronize(stream));
}

SCENARIO(work_around_a_host_function_is_judged) {
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuLaunchHostFunc(stream, do_nothing, NULL));
  CHECK(cuMemsetD8Async(device + 8, 0, 8, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));      // expect: stream-race
  CHECK(cuMemsetD8Async(device + 8, 0, 8, other_stream));  // expect: stream-race
}

// Ten calls a step, for as many steps as LONG_RUN_STEPS says: a million make a large log.
SCENARIO(long_run_on_two_streams) {
  int steps = (int)strtol(setting("LONG_RUN_STEPS", "40"), NULL, 10);
  CUfunction scale = named("_Z5scalePKfPf");
  REPEAT(step, steps) {
    CUdeviceptr batch = device + step % 64 * 4096;
    CHECK(cuMemcpyHtoDAsync_v2(batch, pinned, 256, other_stream));
    order(other_stream, stream);
    LAUNCH(scale, stream, batch, batch + 256);
    LAUNCH(scale, stream, batch + 256, batch + 512);
    LAUNCH(scale, stream, batch + 512, batch + 768);
    LAUNCH(scale, stream, batch + 768, batch + 1024);
    LAUNCH(scale, stream, batch + 1024, batch + 1280);
    CHECK(cuMemcpyDtoHAsync_v2(pinned + 256, batch + 1280, 4, stream));
    CHECK(cuStreamSynchronize(stream));
  }
}
