// The rarer ways in which work is ordered, and memory's end. As in races_and_savings.c, these run
// on the test driver only.
#include <string.h>

#include "client.h"

static void nothing(void *data) {
  (void)data;
}

SCENARIO(peer_copy_orders_only_on_the_null_stream) {
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuMemcpyPeer(device + 8, context, device, context, 8));
  CHECK(cuMemsetD8Async(device, 0, 16, other_stream));
  CHECK(cuMemcpyPeerAsync(device, context, device, context, 8, stream));  // expect: stream-race
}

SCENARIO(an_elapsed_time_shows_that_its_end_has_passed) {
  CUevent end = NULL;
  float ms = 0;
  CHECK(cuEventCreate(&end, 0));
  CHECK(cuEventRecord(event, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuEventRecord(end, stream));
  CHECK(cuMemsetD8Async(device + 8, 0, 8, stream));
  while (cuEventElapsedTime(&ms, event, end)) continue;
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
  CHECK(cuMemsetD8Async(device + 8, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(a_value_may_be_written_after_its_wait) {
  CHECK(cuStreamWaitValue32_v2(other_stream, device + 64, 1, 0));
  CHECK(cuMemcpyDtoHAsync_v2(pinned, device, 8, other_stream));
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuStreamWriteValue32_v2(stream, device + 64, 1, 0));
  CHECK(cuStreamSynchronize(other_stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
  CHECK(cuMemsetD8Async(device, 0, 8, stream));  // expect: stream-race
}

SCENARIO(writing_a_value_waits_for_nothing) {
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuStreamWriteValue32_v2(other_stream, device + 64, 1, 0));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(source_filled_before_a_host_flag_is_set) {
  CHECK(cuStreamWaitValue32_v2(stream, (uintptr_t)pinned + 64, 1, 0));
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 8, stream));
  memset(pinned, 1, 68);
  CHECK(cuStreamSynchronize(stream));
}

SCENARIO(each_item_of_a_batch_has_its_source_order) {
  CopyAttributes orders[] = {{.order = DRIVER_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL},
                             {.order = 1}};
  CUdeviceptr to[] = {device, device + 8}, from[] = {(uintptr_t)pinned, (uintptr_t)pinned + 8};
  size_t sizes[] = {8, 8}, firsts[] = {0, 1};
  CHECK(cuMemcpyBatchAsync_v2(to, from, sizes, 2, orders, firsts, 2, stream));
  pinned[0]++;
  CHECK(cuMemcpyWithAttributesAsync(to[0], from[0], 8, &orders[0], stream));
  pinned[0]++;
  CHECK(cuMemcpyWithAttributesAsync(to[0], from[0], 8, &orders[1], stream));  // expect: stream-race
  pinned[0]++;
  CHECK(cuStreamSynchronize(stream));
}

SCENARIO(a_finished_host_function_excuses_no_upload) {
  CHECK(cuLaunchHostFunc_v2(stream, nothing, NULL, 0));
  CHECK(cuStreamSynchronize(stream));
  CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 8, stream));  // expect: stream-race
  pinned[0]++;
  CHECK(cuStreamSynchronize(stream));
}

SCENARIO(event_as_a_launch_attribute) {
  LaunchAttribute attribute = {DRIVER_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT, {(uintptr_t)event}};
  FullLaunchConfig config = {{{1, 1, 1}, {1, 1, 1}, 0, (uintptr_t)stream}, &attribute, 1};
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuLaunchKernelEx(&config, empty, NULL, NULL));
  CHECK(cuStreamWaitEvent(other_stream, event, 0));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));
}

SCENARIO(host_function_that_has_run) {
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuLaunchHostFunc_v2(stream, nothing, NULL, 0));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(semaphore_that_has_run) {
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuSignalExternalSemaphoresAsync(NULL, NULL, 0, stream));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(host_function_that_has_not_run) {
  launch_spin(stream, 600000000000);
  CHECK(cuMemsetD8Async(device, 0, 8, stream));
  CHECK(cuLaunchHostFunc_v2(stream, nothing, NULL, 0));
  CHECK(cuMemsetD8Async(device, 0, 8, other_stream));  // expect: stream-race
}

SCENARIO(unmapped_while_in_use) {
  CHECK(cuMemMap(device, 4096, 0, 1, 0));
  CHECK(cuMemMap(device + 4096, 4096, 0, 2, 0));
  CHECK(cuMemsetD8Async(device + 5000, 0, 8, stream));
  CHECK(cuMemUnmap(device, 8192));  // expect: stream-race
}

SCENARIO(used_after_it_is_unmapped) {
  CHECK(cuMemMap(device, 4096, 0, 1, 0));
  CHECK(cuMemUnmap(device, 4096));
  CHECK(cuMemsetD8Async(device + 100, 0, 8, stream));  // expect: stream-race
  CHECK(cuMemAddressFree(device, 4096));
  CHECK(cuMemsetD8Async(device + 100, 0, 8, stream));
}

SCENARIO(pooled_memory_freed_without_a_stream) {
  CUdeviceptr memory;
  CHECK(cuMemAllocAsync(&memory, SIZE, stream));
  CHECK(cuMemFree_v2(memory));  // expect: stream-race
}

SCENARIO(wait_before_the_host_uses_a_download) {
  REPEAT(step, STEPS) {
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, 8, stream));
    launch_spin(stream, KERNEL_NS);
    CHECK(cuStreamSynchronize(stream));
  }
}
