// Particles whose emitters are sorted on the host before each step; fixed, they are sorted once.
#include <algorithm>
#include <cstring>
#include <vector>

#include "turns.cuh"

__global__ void move(float *places, int count, float shift) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; round < 200 && i < count; round++) places[i] = sinf(places[i]) + shift;
}

static __attribute__((noinline)) float nearest_emitter(int seed) {
  std::vector<float> distances(30000);
  for (float &distance : distances) distance = (seed = seed * 1103515245U + 12345) % 1000;
  std::sort(distances.begin(), distances.end());
  return distances[0];
}

int main(int argc, char **) {
  const int count = 1 << 21;
  float *places, once = nearest_emitter(1);
  cudaMalloc(&places, count * sizeof *places);
  Turn turn(500);
  for (int step = 0; step < turn.steps; step++) {
    float shift = argc > 1 ? once : nearest_emitter(step);  // expect: host-work
    move<<<count / 256, 256>>>(places, count, shift);
    turn.tick();
  }
}
