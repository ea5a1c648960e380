// Jacobi sweeps, with the residual read after each; fixed, after each hundredth.
#include <utility>

#include "turns.cuh"

constexpr int SIDE = 2048;

__global__ void sweep(const float *from, float *to, float *residual) {
  int x = blockIdx.x * blockDim.x + threadIdx.x + 1, y = blockIdx.y + 1, i = y * SIDE + x;
  if (x >= SIDE - 1) return;
  to[i] = (from[i - 1] + from[i + 1] + from[i - SIDE] + from[i + SIDE] + 1) / 4;
  if (x == y) atomicAdd(residual, fabsf(to[i] - from[i]));
}

int main(int argc, char **) {
  float *from, *to, *residual, left = 1;
  cudaMalloc(&from, SIDE * SIDE * sizeof *from);
  cudaMalloc(&to, SIDE * SIDE * sizeof *to);
  cudaMalloc(&residual, sizeof *residual);
  cudaMemset(from, 0, SIDE * SIDE * sizeof *from);
  cudaMemset(to, 0, SIDE * SIDE * sizeof *to);
  Turn turn(10000);
  for (int step = 0; step < turn.steps && left > 1e-9f; step++) {
    cudaMemsetAsync(residual, 0, sizeof *residual);
    sweep<<<dim3(SIDE / 256, SIDE - 2), 256>>>(from, to, residual);
    std::swap(from, to);
    if (argc == 1 || step % 100 == 0)
      cudaMemcpy(&left, residual, sizeof left, cudaMemcpyDeviceToHost);  // expect: readback
    turn.tick();
  }
}
