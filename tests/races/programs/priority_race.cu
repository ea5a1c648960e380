// One stream computes TD errors while another turns them into priorities; `--fixed` uses one
// stream.
#include <cstdio>
#include <cstring>

__global__ void compute_errors(float *errors, int step) {
  for (long long t = clock64(); clock64() - t < 400000;) {
  }
  errors[threadIdx.x] = step;
}

__global__ void update_priorities(const float *errors, int step, int *wrong) {
  if (threadIdx.x == 0 && errors[0] != step) ++*wrong;
}

int main(int argc, char **argv) {
  bool fixed = argc > 1 && !strcmp(argv[1], "--fixed");
  cudaStream_t trainer, replay;
  cudaStreamCreateWithFlags(&trainer, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&replay, cudaStreamNonBlocking);
  float *errors;
  int *wrong, count;
  cudaMalloc(&errors, 256 * sizeof(float));
  cudaMalloc(&wrong, sizeof(int));
  cudaMemsetAsync(wrong, 0, sizeof(int), trainer);
  cudaStreamSynchronize(trainer);
  for (int step = 1; step <= 100; step++) {
    compute_errors<<<1, 256, 0, trainer>>>(errors, step);
    cudaStream_t second = fixed ? trainer : replay;
    update_priorities<<<1, 256, 0, second>>>(errors, step, wrong);  // expect: stream-race
  }
  cudaDeviceSynchronize();
  cudaMemcpyAsync(&count, wrong, sizeof count, cudaMemcpyDeviceToHost, trainer);
  cudaStreamSynchronize(trainer);
  printf("wrong=%d\n", count);
}
