// Lattice Boltzmann flow past a cylinder, with a probe read now and then: the GPU is busy.
#include <utility>

#include "turns.cuh"

constexpr int NX = 4096, NY = 2048, CELLS = NX * NY, SPEEDS = 9;
constexpr float INFLOW = 0.05f, RELAXATION = 1.2f;

// Speed q is (q % 3 - 1, q / 3 - 1), so that its opposite is 8 - q.
__device__ float equilibrium(int q, float density, float ux, float uy) {
  int cx = q % 3 - 1, cy = q / 3 - 1;
  float weight = (cx ? 1 : 4) * (cy ? 1 : 4) / 36.0f, along = cx * ux + cy * uy;
  return weight * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
}

__global__ void set_inflow(float *lattice) {
  int cell = (blockIdx.x * blockDim.x + threadIdx.x) * NX + blockIdx.y;
  for (int q = 0; q < SPEEDS; q++) lattice[q * CELLS + cell] = equilibrium(q, 1, INFLOW, 0);
}

__global__ void stream_and_collide(const float *from, float *to, float *probe) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  float arriving[SPEEDS], density = 0, ux = 0, uy = 0;
  for (int q = 0; q < SPEEDS; q++) {
    int cx = q % 3 - 1, cy = q / 3 - 1;
    arriving[q] = from[q * CELLS + (y - cy + NY) % NY * NX + (x - cx + NX) % NX];
    density += arriving[q], ux += cx * arriving[q], uy += cy * arriving[q];
  }
  ux /= density, uy /= density;
  int dx = x - NX / 4, dy = y - NY / 2;
  bool solid = dx * dx + dy * dy < NY * NY / 256;
  for (int q = 0; q < SPEEDS; q++) {
    float relaxed = arriving[q] + RELAXATION * (equilibrium(q, density, ux, uy) - arriving[q]);
    to[q * CELLS + y * NX + x] = solid ? arriving[SPEEDS - 1 - q] : relaxed;
  }
  if (dx == NY / 4 && dy == 0) *probe = ux;
}

int main() {
  float *from, *to, *probe;
  cudaMalloc(&from, sizeof(float) * SPEEDS * CELLS);
  cudaMalloc(&to, sizeof(float) * SPEEDS * CELLS);
  cudaMalloc(&probe, sizeof *probe);
  set_inflow<<<dim3(NY / 256, NX), 256>>>(from);
  Turn turn(8000);
  for (int step = 0; step < turn.steps; step++) {
    stream_and_collide<<<dim3(NX / 256, NY), 256>>>(from, to, probe);
    set_inflow<<<NY / 256, 256>>>(to);
    std::swap(from, to);
    if (step % 500 == 0) {
      float wake;
      cudaMemcpy(&wake, probe, sizeof wake, cudaMemcpyDeviceToHost);
      printf("step %d: speed in the wake %.5f\n", step, wake);
    }
    turn.tick();
  }
}
