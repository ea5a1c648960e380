// Transposes a 32 by 32 matrix.
// prints: 241440254
#include "../../harness.cuh"

#define TILE 32

__global__ void k(const int *in, int *out) {
  __shared__ int tile[TILE][TILE + 1];
  int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
  for (int j = y; j < TILE; j += 8) tile[j][x] = in[j * TILE + x];
  __syncthreads();
  for (int j = y; j < TILE; j += 8) out[j * TILE + x] = tile[x][j];
}

int main() {
  return run([](const int *in, int *out) { k<<<1, 256>>>(in, out); });
}
