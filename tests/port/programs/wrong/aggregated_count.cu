// One atomic for each warp, from a divergent branch.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (in[i] % 3) {
    unsigned active = __activemask();  // expect: wave-ballot critical
    int leader = __ffs(active) - 1;
    if (threadIdx.x % 32 == leader) atomicAdd(&out[i / 32], __popc(active));
  }
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
