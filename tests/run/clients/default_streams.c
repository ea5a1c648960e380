// Each scenario has one call on a forbidden stream, after some that are allowed.
#include "client.h"

#define LEGACY ((CUstream)DRIVER_STREAM_LEGACY)
#define PER_THREAD ((CUstream)DRIVER_STREAM_PER_THREAD)

SCENARIO(null_launch) {
  launch_spin(stream, 0);
  CHECK(cuStreamSynchronize(NULL));
  CHECK(cuLaunchKernel(empty, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));  // expect: default-stream
}

SCENARIO(per_thread_launch) {
  __typeof__(cuLaunchKernel) *launch = NULL;
  CHECK(cuGetProcAddress("cuLaunchKernel", (void **)&launch, 12000, 2));
  CHECK(launch(empty, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
  CHECK(launch(empty, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));  // expect: default-stream
}

SCENARIO(configured_launch) {
  FullLaunchConfig config = {{{1, 1, 1}, {1, 1, 1}, 0, (uintptr_t)stream}, NULL, 0};
  CHECK(cuLaunchKernelEx(&config, empty, NULL, NULL));
  config.start.stream = DRIVER_STREAM_LEGACY;
  CHECK(cuLaunchKernelEx(&config, empty, NULL, NULL));  // expect: default-stream
}

SCENARIO(legacy_copy) {
  CHECK(cuMemcpyAsync(device, device + 64, 64, LEGACY));  // expect: default-stream
}

SCENARIO(copy_without_a_stream) {
  CHECK(cuMemcpyDtoD_v2(device, device + 64, 64));  // expect: default-stream
}

SCENARIO(per_thread_memset) {
  CHECK(cuMemsetD8Async(device, 0, 64, PER_THREAD));  // expect: default-stream
}

SCENARIO(null_prefetch) {
  CUdeviceptr managed = 0;
  CHECK(cuMemAllocManaged(&managed, 4096, 1));
  CHECK(cuMemPrefetchAsync(managed, 4096, 0, NULL));  // expect: default-stream
}

SCENARIO(null_event_record) {
  CHECK(cuEventRecord(event, NULL));  // expect: default-stream
}

SCENARIO(null_allocation) {
  CUdeviceptr pooled = 0;
  CHECK(cuMemAllocAsync(&pooled, 64, NULL));  // expect: default-stream
}
