// Ampere's reduction, over all lanes and over some.
#include "../harness.cuh"

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = __reduce_add_sync(~0u, in[i]);  // expect: wave-reduction
  unsigned odd = __ballot_sync(~0u, in[i] & 1);
  if (in[i] & 1) out[i] += __reduce_min_sync(odd, in[i]);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
