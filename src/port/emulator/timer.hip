// Linked into a program that runs on a real AMD GPU, around its launches and copies.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

extern "C" hipError_t __real_hipLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t);
extern "C" hipError_t __real_hipMemcpy(void *, const void *, size_t, hipMemcpyKind);

static struct Totals {
  double kernel_ms, copy_ms, copy_bytes;

  ~Totals() {
    const char *path = getenv("GPUGUARD_REPORT");
    FILE *report = path ? fopen(path, "w") : nullptr;
    if (!report) return;
    fprintf(report, "kernel_ms %g\ncopy_ms %g\ncopy_bytes %g\n", kernel_ms, copy_ms, copy_bytes);
    fclose(report);
  }
} totals;

extern "C" hipError_t __wrap_hipLaunchKernel(const void *kernel, dim3 grid, dim3 block,
                                             void **arguments, size_t shared, hipStream_t stream) {
  hipFuncAttributes attributes;  // asking for them loads the code, which is not to be timed
  hipEvent_t start, stop;
  bool timed = !hipFuncGetAttributes(&attributes, kernel) && !hipEventCreate(&start) &&
               !hipEventCreate(&stop) && !hipEventRecord(start, stream);
  hipError_t error = __real_hipLaunchKernel(kernel, grid, block, arguments, shared, stream);
  float ms;
  if (timed && !error && !hipEventRecord(stop, stream) && !hipEventSynchronize(stop) &&
      !hipEventElapsedTime(&ms, start, stop) && !hipEventDestroy(start) && !hipEventDestroy(stop)) {
    totals.kernel_ms += ms;
  }
  return error;
}

extern "C" hipError_t __wrap_hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind kind) {
  auto start = std::chrono::steady_clock::now();
  hipError_t error = __real_hipMemcpy(to, from, size, kind);
  std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  totals.copy_ms += taken.count();
  totals.copy_bytes += size;
  return error;
}
