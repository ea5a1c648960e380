// Half ported: 64 on AMD, with a ballot still kept in 32 bits.
// prints: 1762639391
#include "../../harness.cuh"

#ifdef __HIP_PLATFORM_AMD__
#define WAVE 64
#else
#define WAVE 32
#endif

__global__ void k(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned votes = __ballot_sync(0xffffffff, in[i] & 2);  // expect: wave
  if (threadIdx.x % WAVE == 0) atomicAdd(out, __popc(votes));
}

int main() {
  return run([](const int *in, int *out) { k<<<N / 128, 128>>>(in, out); });
}
