// Gravity between bodies, whose places are written out as text; fixed, as they are in memory.
#include <vector>

#include "turns.cuh"

constexpr int BODIES = 16384;

__global__ void pull(const float3 *places, float3 *speeds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float3 own = places[i], speed = speeds[i];
  for (int other = 0; other < BODIES; other++) {
    float x = places[other].x - own.x, y = places[other].y - own.y, z = places[other].z - own.z;
    float near = rsqrtf(x * x + y * y + z * z + 0.01f), force = 1e-6f * near * near * near;
    speed = {speed.x + x * force, speed.y + y * force, speed.z + z * force};
  }
  speeds[i] = speed;
}

__global__ void move(float3 *places, const float3 *speeds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  places[i] = {places[i].x + speeds[i].x, places[i].y + speeds[i].y, places[i].z + speeds[i].z};
}

static void write_text(FILE *file, const std::vector<float3> &places) {
  for (const float3 &place : places)
    fprintf(file, "%f %f %f\n", place.x, place.y, place.z);  // expect: host-work
}

int main(int argc, char **) {
  std::vector<float3> bodies(BODIES);
  for (float3 &body : bodies) body = {float(drand48()), float(drand48()), float(drand48())};
  size_t bytes = BODIES * sizeof(float3);
  float3 *places, *speeds;
  cudaMalloc(&places, bytes);
  cudaMalloc(&speeds, bytes);
  cudaMemcpy(places, bodies.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemset(speeds, 0, bytes);
  FILE *file = fopen("/dev/null", "w");
  Turn turn(80);
  for (int frame = 0; frame < turn.steps; frame++) {
    for (int substep = 0; substep < 4; substep++) {
      pull<<<BODIES / 128, 128>>>(places, speeds);
      move<<<BODIES / 128, 128>>>(places, speeds);
    }
    cudaMemcpy(bodies.data(), places, bytes, cudaMemcpyDeviceToHost);
    argc > 1 ? (void)fwrite(bodies.data(), 1, bytes, file) : write_text(file, bodies);
    turn.tick();
  }
}
