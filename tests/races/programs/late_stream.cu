// A process that has long used one stream makes a second; see suite.cuh.
#include "suite.cuh"

CASE(pair_second_stream_made_late) {
  float *a = device(), *host = pinned();
  for (int step = 0; step < 20000; step++) fill<<<BLOCKS - step / 19999, THREADS>>>(a, 1);
  if (fixed) cudaDeviceSynchronize();
  cudaMemcpyAsync(host, a + 7, 4, cudaMemcpyDeviceToHost, two);  // expect: stream-race
}
