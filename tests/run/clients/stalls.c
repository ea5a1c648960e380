// Each kind of call that stalls, and its nearest neighbour that doesn't.
#include <string.h>

#include "client.h"

SCENARIO(synchronous_copies) {
  REPEAT(step, STEPS) {
    launch_spin(NULL, KERNEL_NS);
    CHECK(cuMemcpyHtoD_v2(device, pageable, 64));     // expect: blocking-upload
    CHECK(cuMemcpyHtoD_v2(device, pinned, 64));       // expect: blocking-upload
    CHECK(cuMemcpyDtoH_v2(pinned, device, 4));        // expect: readback
    CHECK(cuMemcpy((uintptr_t)pageable, device, 4));  // expect: readback
    CHECK(cuMemcpyDtoD_v2(device, device + 64, 64));
    CHECK(cuMemsetD8_v2(device, 0, 64));
    CHECK(cuMemsetD8_v2((uintptr_t)pinned, 0, 64));  // expect: sync
  }
}

SCENARIO(copy_then_wait) {
  REPEAT(step, STEPS) {
    launch_spin(stream, KERNEL_NS);
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, 4, stream));  // expect: readback
    CHECK(cuStreamSynchronize(stream));
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 8, stream));  // expect: blocking-upload
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyAsync((uintptr_t)pinned, device, 16, stream));  // expect: readback
    CHECK(cuEventRecord(event, stream));
    CHECK(cuEventSynchronize(event));
  }
}

SCENARIO(wait_that_is_not_for_the_copy) {
  REPEAT(step, STEPS) {
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 8, stream));
    launch_spin(stream, KERNEL_NS);
    CHECK(cuStreamSynchronize(stream));  // expect: sync
    launch_spin(other_stream, KERNEL_NS);
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, 4, stream));
    CHECK(cuStreamSynchronize(other_stream));  // expect: sync
  }
}

SCENARIO(pageable_asynchronous_copies) {
  REPEAT(step, STEPS) {
    CHECK(cuMemcpyHtoDAsync_v2(device, pageable, SIZE, stream));  // expect: blocking-upload
    CHECK(cuMemcpyHtoDAsync_v2(device, pageable, 64, stream));    // note: blocking-upload
    launch_spin(stream, KERNEL_NS);
    CHECK(cuMemcpyDtoHAsync_v2(pageable, device, 4, stream));  // expect: readback
  }
}

SCENARIO(registered_memory_is_pinned) {
  static _Alignas(4096) char buffer[SIZE];
  CHECK(cuMemHostRegister_v2(buffer, SIZE, 0));
  REPEAT(step, STEPS) {
    launch_spin(stream, KERNEL_NS);
    CHECK(cuMemcpyDtoHAsync_v2(buffer + 100, device, 4, stream));
  }
  CHECK(cuCtxSynchronize());
}

static void nothing(void *data) {
  (void)data;
}

SCENARIO(all_asynchronous) {
  CUdeviceptr managed = 0;
  CHECK(cuMemAllocManaged(&managed, SIZE, 1));
  REPEAT(step, STEPS) {
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 4096, stream));
    CHECK(cuMemPrefetchAsync(managed, SIZE, 0, stream));
    CHECK(cuMemsetD8Async(device, 0, 64, stream));
    CHECK(cuMemcpyPeerAsync(device + 4096, context, device, context, 64, stream));
    launch_spin(stream, KERNEL_NS);
    CHECK(cuLaunchHostFunc(stream, nothing, NULL));
    CHECK(cuEventRecord(event, stream));
    CHECK(cuStreamWaitEvent(other_stream, event, 0));
    CHECK(cuMemcpyDtoHAsync_v2(pinned + 4096, device + 8192, 4, other_stream));
    cuEventQuery(event);
  }
  CHECK(cuCtxSynchronize());
}

SCENARIO(waits) {
  REPEAT(step, STEPS) {
    launch_spin(stream, KERNEL_NS);
    CHECK(cuStreamSynchronize(stream));  // expect: sync
    CHECK(cuCtxSynchronize());           // expect: sync
    CHECK(cuEventRecord(event, stream));
    CHECK(cuEventSynchronize(event));  // expect: sync
  }
}

SCENARIO(polling) {
  REPEAT(step, STEPS) {
    launch_spin(stream, 10 * KERNEL_NS);
    CHECK(cuEventRecord(event, stream));
    while (cuEventQuery(event)) continue;  // expect: sync
    launch_spin(stream, 10 * KERNEL_NS);
    while (cuStreamQuery(stream)) continue;  // expect: sync
  }
}

SCENARIO(double_buffering) {
  CUevent done[2] = {event, NULL};
  CHECK(cuEventCreate(&done[1], 0));
  REPEAT(step, STEPS) {
    launch_spin(stream, KERNEL_NS);
    CHECK(cuMemcpyDtoHAsync_v2(pinned + step % 2 * 4, device, 4, stream));
    CHECK(cuEventRecord(done[step % 2], stream));
    if (step) CHECK(cuEventSynchronize(done[1 - step % 2]));  // note: sync
  }
}

SCENARIO(allocations) {
  REPEAT(step, STEPS) {
    CUdeviceptr plain = 0, pitched = 0, managed = 0, pooled = 0;
    void *host = NULL;
    size_t pitch = 0;
    CHECK(cuMemAlloc_v2(&plain, 4096));                       // expect: hot-alloc
    CHECK(cuMemAllocPitch_v2(&pitched, &pitch, 100, 10, 4));  // expect: hot-alloc
    CHECK(cuMemAllocManaged(&managed, 4096, 1));              // expect: hot-alloc
    CHECK(cuMemHostAlloc(&host, 4096, 0));                    // expect: hot-alloc
    CHECK(cuMemAllocAsync(&pooled, 4096, stream));            // note: hot-alloc
    launch_spin(stream, KERNEL_NS);
    CHECK(cuMemFreeAsync(pooled, stream));  // note: hot-alloc
    CHECK(cuMemFreeHost(host));             // expect: hot-alloc
    CHECK(cuMemFree_v2(managed));           // expect: hot-alloc
    CHECK(cuMemFree_v2(pitched));           // expect: hot-alloc
    CHECK(cuMemFree_v2(plain));             // expect: hot-alloc
  }
}

SCENARIO(shaped_copies) {
  CopyMemory on_host = {.type = DRIVER_MEMORYTYPE_HOST, .host = (uintptr_t)pageable};
  CopyMemory on_device = {.type = DRIVER_MEMORYTYPE_DEVICE, .device = device};
  Copy2D rows = {{.memory = on_host, .pitch = 64}, {.memory = on_device, .pitch = 512}, 48, 10};
  Copy3D block = {.src = {.memory = on_device, .pitch = 16, .height = 4},
                  .dst = {.memory = on_host, .pitch = 16, .height = 4},
                  .width = 16,
                  .height = 4,
                  .depth = 3};
  REPEAT(step, STEPS) {
    CHECK(cuMemcpy2D_v2(&rows));  // expect: blocking-upload
    launch_spin(stream, KERNEL_NS);
    CHECK(cuMemcpy3DAsync_v2(&block, stream));  // expect: readback
  }
}

// As the runtime does it. The stream is the ninth argument of one version, the eighth of the next.
SCENARIO(functions_by_version) {
  __typeof__(cuGetProcAddress_v2) *find = NULL;
  __typeof__(cuMemcpyBatchAsync) *old_batch = NULL;
  __typeof__(cuMemcpyBatchAsync_v2) *batch = NULL;
  __typeof__(cuCtxSynchronize_v2) *synchronize = NULL;
  CHECK(cuGetProcAddress("cuGetProcAddress", (void **)&find, 12000, 0));
  CHECK(find("cuMemcpyBatchAsync", (void **)&old_batch, 12090, 0, NULL));
  CHECK(find("cuMemcpyBatchAsync", (void **)&batch, 13000, 0, NULL));
  CHECK(find("cuCtxSynchronize", (void **)&synchronize, 13000, 0, NULL));
  CUdeviceptr hosts[] = {(uintptr_t)pinned, (uintptr_t)pinned + 64},
              devices[] = {device, device + 64};
  size_t sizes[] = {8, 24}, first = 0, failed = 0;
  int in_stream_order[8] = {1};
  REPEAT(step, STEPS) {
    CHECK(old_batch(devices, hosts, sizes, 2,  // expect: blocking-upload
                    in_stream_order, &first, 1, &failed, stream));
    CHECK(cuStreamSynchronize(stream));
    launch_spin(stream, KERNEL_NS);
    CHECK(batch(hosts, devices, sizes, 2, in_stream_order, &first, 1, stream));  // expect: readback
    CHECK(cuStreamSynchronize(stream));
    CHECK(synchronize(context));  // expect: sync
  }
}

SCENARIO(captured_calls_do_not_run) {
  CUgraph graph = NULL, exec = NULL;
  CHECK(cuStreamBeginCapture_v2(stream, 0));
  REPEAT(layer, STEPS) {
    CUdeviceptr scratch = 0;
    CHECK(cuMemAllocAsync(&scratch, 4096, stream));
    launch_spin(stream, 1000);
    CHECK(cuMemFreeAsync(scratch, stream));
  }
  CHECK(cuStreamEndCapture(stream, &graph));
  CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
  REPEAT(step, STEPS) {
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuStreamSynchronize(stream));  // expect: sync
  }
}

SCENARIO(failed_calls_do_not_stall) {
  REPEAT(step, STEPS) {
    launch_spin(stream, 1000);
    CHECK(!cuMemAlloc_v2(NULL, 64));
    CHECK(!cuMemcpy2D_v2(NULL));
    CHECK(!cuLaunchKernelEx(NULL, empty, NULL, NULL));
  }
}

SCENARIO(accepted_by_a_comment) {
  REPEAT(step, STEPS) {
    launch_spin(stream, KERNEL_NS);
    CHECK(cuStreamSynchronize(stream));  // gpu-ok: this loop times each step
  }
}
