// Filters frames that a slow decoder hands over through a pipe; fixed, the decoder is quick.
#include <unistd.h>

#include <thread>

#include "turns.cuh"

__global__ void blur(float *frame, int seed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int round = 0; round < 300; round++) frame[i] = cosf(frame[i]) + seed;
}

static __attribute__((noinline)) int next_frame(int requests, int frames) {
  char number = 0;
  if (write(requests, &number, 1) != 1) exit(1);
  if (read(frames, &number, 1) != 1) exit(1);  // expect: input-wait
  return number;
}

int main(int argc, char **) {
  int requests[2], frames[2];
  if (pipe(requests) || pipe(frames)) return 1;
  std::thread([&] {
    for (char number; read(requests[0], &number, 1) == 1;) {
      usleep(argc > 1 ? 0 : 4000);
      if (write(frames[1], &number, 1) != 1) break;
    }
  }).detach();
  float *frame;
  cudaMalloc(&frame, (1 << 22) * sizeof *frame);
  Turn turn(200);
  for (int step = 0; step < turn.steps; step++) {
    blur<<<1 << 14, 256>>>(frame, next_frame(requests[1], frames[0]));
    turn.tick();
  }
  _exit(0);
}
