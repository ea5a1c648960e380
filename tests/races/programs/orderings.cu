// The rarer ways in which the driver orders work, and memory's end; see suite.cuh.
#include <cuda.h>
#include <unistd.h>

#include <cstdlib>

#include "suite.cuh"

#define DRIVER(name, ...)                                                                  \
  do {                                                                                     \
    void *function = nullptr;                                                              \
    cudaGetDriverEntryPointByVersion(#name, &function, 12050, cudaEnableDefault, nullptr); \
    if (CUresult result = reinterpret_cast<decltype(&name)>(function)(__VA_ARGS__)) {      \
      fprintf(stderr, #name ": error %d\n", result);                                       \
      exit(3);                                                                             \
    }                                                                                      \
  } while (0)

__global__ void slow_fill(float *out) {
  for (long long start = clock64(); clock64() - start < 200'000'000;) continue;
  out[thread_index()] = 1;
}
__global__ void scale_after_dependency(const float *in, float *out) {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  out[thread_index()] = 2 * in[thread_index()];
}

static CUdeviceptr address(void *pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

// Time orders nothing, but keeps a real fault from ending the program.
static void let_the_device_finish() {
  sleep(2);
}

static void fill_with_event(float *out, cudaLaunchAttributeID kind) {
  cudaLaunchAttribute attribute = {kind};
  attribute.val.programmaticEvent = {ready};
  cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, one, &attribute, 1};
  cudaLaunchKernelEx(&config, fill, out, 1.0f);
}

// Loading a kernel may wait for the device, which a waiting stream would never let end.
CASE(clean_kernels_are_loaded) {
  float *a = device();
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  scale<<<BLOCKS, THREADS, 0, one>>>(a, a);
}

CASE(clean_peer_copy_on_the_null_stream) {
  float *a = device(), *b = device();
  CUcontext context;
  DRIVER(cuCtxGetCurrent, &context);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  DRIVER(cuMemcpyPeer, address(b), context, address(a), context, BYTES);
  scale<<<BLOCKS, THREADS, 0, two>>>(b, a);
}

CASE(clean_graph_records_an_event) {
  float *a = device(), *b = device();
  cudaGraph_t graph;
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  cudaEventRecordWithFlags(ready, one, cudaEventRecordExternal);
  cudaStreamEndCapture(one, &graph);
  launch_once(graph, one);
  cudaStreamWaitEvent(two, ready);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);
}

CASE(pair_graph_waits_for_an_event) {
  float *a = device(), *b = device();
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaEventRecord(ready, two);
  cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
  cudaStreamWaitEvent(one, ready, cudaEventWaitExternal);
  scale<<<BLOCKS, THREADS, 0, one>>>(a, b);
  cudaStreamEndCapture(one, &graph);
  cudaGraphInstantiate(&exec, graph);
  fill<<<BLOCKS, THREADS, 0, two>>>(a, 1);
  if (fixed) cudaEventRecord(ready, two);
  cudaGraphLaunch(exec, one);  // expect: stream-race
}

CASE(pair_event_as_a_launch_attribute) {
  float *a = device(), *b = device();
  fill_with_event(
      a, fixed ? cudaLaunchAttributeProgrammaticEvent : cudaLaunchAttributeLaunchCompletionEvent);
  cudaStreamWaitEvent(two, ready);
  scale_after_dependency<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_green_context) {
  float *a = device(), *host = pinned();
  CUdevResource all, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUstream stream;
  unsigned groups = 1;
  DRIVER(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
  DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, nullptr, 0, 16);
  DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
  DRIVER(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  DRIVER(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
  cudaMemsetAsync(a, 0, BYTES, stream);
  if (fixed) cudaDeviceSynchronize();
  cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, two);  // expect: stream-race
  cudaStreamSynchronize(stream);
}

#if CUDART_VERSION >= 13000
CASE(pair_source_order_of_a_batch) {
  void *to[] = {device()}, *from[] = {pinned()};
  size_t sizes[] = {1024}, first = 0;
  cudaMemcpyAttributes order = {fixed ? cudaMemcpySrcAccessOrderDuringApiCall
                                      : cudaMemcpySrcAccessOrderStream};
  cudaMemcpyBatchAsync(to, from, sizes, 1, &order, &first, 1, one);  // expect: stream-race
  memset(from[0], 1, sizes[0]);
}
#endif

CASE(clean_wait_for_a_value_written_later) {
  float *a = device(), *b = device(), *flag = device();
  cudaMemset(flag, 0, 4);
  cudaDeviceSynchronize();
  DRIVER(cuStreamWaitValue32, two, address(flag), 1, CU_STREAM_WAIT_VALUE_GEQ);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  DRIVER(cuStreamWriteValue32, one, address(flag), 1, 0);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);
}

CASE(clean_wait_for_a_host_flag) {
  float *a = device(), *host = pinned();
  auto *flag = reinterpret_cast<volatile unsigned *>(pinned());
  DRIVER(cuStreamWaitValue32, two, address((void *)flag), 1, CU_STREAM_WAIT_VALUE_GEQ);
  cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, two);
  memset(host, 1, BYTES);
  *flag = 1;
}

CASE(pair_host_function_that_has_not_run) {
  float *a = device(), *b = device();
  slow_fill<<<1, THREADS, 0, one>>>(a);
  cudaLaunchHostFunc(
      one, [](void *) {}, nullptr);
  if (fixed) order(one, two);
  scale<<<BLOCKS, THREADS, 0, two>>>(a, b);  // expect: stream-race
}

CASE(pair_copy_from_inside_a_kernels_range) {
  float *a = device(), *host = pinned();
  fill<<<BLOCKS - 1, THREADS, 0, one>>>(a, 1);
  float *from = a + N - THREADS - (fixed ? 0 : 1);
  cudaMemcpyAsync(host, from, sizeof(float), cudaMemcpyDeviceToHost, two);  // expect: stream-race
}

CASE(pair_used_after_its_free) {
  float *a, *b = device();
  cudaMallocAsync(&a, BYTES, one);
  if (!fixed) cudaFreeAsync(a, one);
  scale<<<BLOCKS, THREADS, 0, one>>>(a, b);  // expect: stream-race
  if (fixed) cudaFreeAsync(a, one);
}

CASE(pair_pooled_memory_freed_without_a_stream) {
  float *a;
  cudaMallocAsync(&a, BYTES, one);
  fill<<<BLOCKS, THREADS, 0, one>>>(a, 1);
  if (fixed) cudaStreamSynchronize(one);
  let_the_device_finish();
  cudaFree(a);  // expect: stream-race
}

CASE(pair_unmapped_while_in_use) {
  constexpr size_t size = 2 << 20;
  CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr start;
  DRIVER(cuMemCreate, &handle, size, &kind, 0);
  DRIVER(cuMemAddressReserve, &start, size, 0, 0, 0);
  DRIVER(cuMemMap, start, size, 0, handle, 0);
  DRIVER(cuMemSetAccess, start, size, &access, 1);
  fill<<<BLOCKS, THREADS, 0, one>>>(reinterpret_cast<float *>(start), 1);
  if (fixed) cudaStreamSynchronize(one);
  let_the_device_finish();
  DRIVER(cuMemUnmap, start, size);  // expect: stream-race
}

CASE(pair_host_reads_after_the_wrong_wait) {
  float *a = device(), *host = pinned();
  slow_fill<<<1, THREADS, 0, one>>>(a);
  cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, one);
  cudaStreamSynchronize(fixed ? one : two);
  if (host[5] < 0) abort();  // expect: stream-race
}
