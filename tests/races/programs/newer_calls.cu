// Calls that came with CUDA 13.2, on a driver that has them; see suite.cuh.
#include <cuda.h>

#include <cstdlib>

#include "suite.cuh"

template <typename... Arguments>
static auto newer(const char *name) {
  void *function = nullptr;
  cudaGetDriverEntryPointByVersion(name, &function, 13020, cudaEnableDefault, nullptr);
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version < 13020 || !function) {
    fputs("needs a driver for CUDA 13.2\n", stderr);
    exit(77);
  }
  return reinterpret_cast<CUresult (*)(Arguments...)>(function);
}

CASE(pair_host_function_with_a_mode) {
  auto queue = newer<cudaStream_t, void (*)(void *), void *, unsigned>("cuLaunchHostFunc");
  float *a = device();
  static int calls;
  cudaMemsetAsync(a, 0, BYTES, one);
  if (queue(
          one, [](void *count) { ++*static_cast<int *>(count); }, &calls, 0))
    exit(3);
  if (fixed) order(one, two);
  cudaMemsetAsync(a, 1, BYTES, two);  // expect: stream-race
  cudaStreamSynchronize(one);
  if (calls != 1) exit(3);
}

#if CUDA_VERSION >= 13000
CASE(pair_copy_with_attributes) {
  auto copy = newer<void *, void *, size_t, CUmemcpyAttributes *, cudaStream_t>(
      "cuMemcpyWithAttributesAsync");
  CUmemcpyAttributes source = {fixed ? CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL
                                     : CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  float *a = device(), *host = pinned();
  if (copy(a, host, 1024, &source, one)) exit(3);  // expect: stream-race
  memset(host, 1, 1024);
}
#endif
