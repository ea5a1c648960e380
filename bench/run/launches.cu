// A loop of empty launches. Prints the time for each, and the process's peak memory.
// Usage: launches COUNT [mixed]
// With `mixed`, every other call records an event, and one in a thousand waits.
#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void empty() {}

int main(int argc, char **argv) {
  long count = atol(argv[1]);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaEvent_t event;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  for (int i = 0; i < 2000; i++) empty<<<1, 1, 0, stream>>>();
  cudaDeviceSynchronize();
  auto start = std::chrono::steady_clock::now();
  for (long i = 0; i < count; i++) {
    if (argc == 2 || i % 2 == 0) {
      empty<<<1, 1, 0, stream>>>();
    } else if (i % 1000 == 999) {
      cudaStreamSynchronize(stream);
    } else {
      cudaEventRecord(event, stream);
    }
  }
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%f %ld\n", time.count() / count, usage.ru_maxrss);
  fflush(stdout);
}
