// Prices Asian options from normal numbers that the host draws; fixed, the kernel draws them.
#include <curand_kernel.h>

#include <random>
#include <vector>

#include "turns.cuh"

constexpr int PATHS = 8192, DAYS = 64, STRIKES = 256;

__global__ void draw(float *normals, int seed) {
  int path = blockIdx.x * blockDim.x + threadIdx.x;
  curandStatePhilox4_32_10_t state;
  curand_init(seed, path, 0, &state);
  for (int day = 0; day < DAYS; day++) normals[day * PATHS + path] = curand_normal(&state);
}

__global__ void price(const float *normals, float *prices) {
  int path = blockIdx.x * blockDim.x + threadIdx.x;
  float spot = 100, mean = 0, strike = 80 + 40.0f * blockIdx.y / STRIKES;
  for (int day = 0; day < DAYS; day++) {
    spot *= expf(1e-4f + 0.02f * normals[day * PATHS + path]);
    mean += spot / DAYS;
  }
  atomicAdd(&prices[blockIdx.y], fmaxf(mean - strike, 0) / PATHS);
}

int main(int argc, char **) {
  std::vector<float> drawn(PATHS * DAYS), quotes(STRIKES);
  std::mt19937 engine(1);
  std::normal_distribution<float> normal;
  float *normals, *prices;
  cudaMalloc(&normals, drawn.size() * sizeof *normals);
  cudaMalloc(&prices, STRIKES * sizeof *prices);
  Turn turn(120);
  for (int step = 0; step < turn.steps; step++) {
    if (argc > 1) {
      draw<<<PATHS / 256, 256>>>(normals, step);
    } else {
      for (float &value : drawn) value = normal(engine);  // expect: host-work
      cudaMemcpy(normals, drawn.data(), drawn.size() * sizeof *normals, cudaMemcpyHostToDevice);
    }
    cudaMemset(prices, 0, STRIKES * sizeof *prices);
    price<<<dim3(PATHS / 256, STRIKES), 256>>>(normals, prices);
    cudaMemcpy(quotes.data(), prices, STRIKES * sizeof *prices, cudaMemcpyDeviceToHost);
    if (step % 40 == 0) printf("at the money: %.3f\n", quotes[STRIKES / 2]);
    turn.tick();
  }
}
