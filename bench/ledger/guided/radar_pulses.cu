// A matched filter on radar pulses that are uploaded one by one; fixed, in one copy.
#include <vector>

#include "turns.cuh"

constexpr int PULSES = 512, GATES = 1024, TAPS = 256;

__global__ void compress(const float *echoes, size_t pitch, float *power) {
  int gate = blockIdx.x * blockDim.x + threadIdx.x;
  const float *pulse = echoes + blockIdx.y * pitch / sizeof *echoes;
  float sum = 0;
  for (int tap = 0; tap < TAPS; tap++) sum += pulse[(gate + tap) % GATES] * cosf(0.01f * tap * tap);
  atomicAdd(&power[gate], sum * sum);
}

int main(int argc, char **) {
  std::vector<float> received(PULSES * GATES), profile(GATES);
  for (float &sample : received) sample = rand() / float(RAND_MAX) - 0.5f;
  char *echoes;
  float *power;
  size_t pitch, bytes = GATES * sizeof(float);
  cudaMallocPitch(&echoes, &pitch, bytes, PULSES);
  cudaMalloc(&power, bytes);
  Turn turn(400);
  for (int step = 0; step < turn.steps; step++) {
    if (argc > 1) {
      cudaMemcpy2D(echoes, pitch, received.data(), bytes, bytes, PULSES, cudaMemcpyHostToDevice);
    } else {
      for (int pulse = 0; pulse < PULSES; pulse++) {
        const float *from = &received[pulse * GATES];
        char *to = echoes + pulse * pitch;
        cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice);  // expect: blocking-upload
      }
    }
    cudaMemset(power, 0, bytes);
    compress<<<dim3(GATES / 256, PULSES), 256>>>(reinterpret_cast<float *>(echoes), pitch, power);
    cudaMemcpy(profile.data(), power, bytes, cudaMemcpyDeviceToHost);
    if (step % 100 == 0) printf("nearest gate: %.1f\n", profile[0]);
    turn.tick();
  }
}
