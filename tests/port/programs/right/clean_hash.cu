// Rotations by 5, a table of 32, and a plane that is not a lane.
#include "../harness.cuh"

__constant__ int table[32] = {3, 1, 4, 1, 5, 9, 2, 6};

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned hash = in[i], plane = i / 32;
  for (int round = 0; round < 16; round++)
    hash = (hash << 5 | hash >> (32 - 5)) * 31 + table[i % 32];
  out[i] = hash + plane;
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
