// Its own names look like those of CUDA.
// prints: 3668211769
#include "../../harness.cuh"

// Not __ballot_sync(0xffffffff, x), nor cudaMalloc.
struct Road {
  int lanes, cudaCount;
};
__device__ int ballot(int voter) {
  return voter % 32;
}

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Road road = {32, 5};
  unsigned votes = ballot(in[i]);
  out[i] = __popc(votes) + road.lanes + road.cudaCount;
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
