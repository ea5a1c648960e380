// A stencil launched tile by tile; fixed, the tiles are a CUDA graph.
#include "turns.cuh"

__global__ void relax(float *tile) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
  tile[i] = (tile[i - 1] + tile[i + 1]) / 2;
}

__global__ void exchange(float *field) {
  field[threadIdx.x * 1024] = field[threadIdx.x * 1024 + 1];
}

static void sweep(float *field, cudaStream_t stream) {
  for (int tile = 0; tile < 200; tile++)
    relax<<<2, 256, 0, stream>>>(field + tile * 1024);  // expect: launch-bound
  exchange<<<1, 200, 0, stream>>>(field);
}

int main(int argc, char **) {
  float *field;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t tiles = nullptr;
  cudaMalloc(&field, 201 * 1024 * sizeof *field);
  cudaStreamCreate(&stream);
  if (argc > 1) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    sweep(field, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&tiles, graph);
  }
  Turn turn(500);
  for (int step = 0; step < turn.steps; step++) {
    tiles ? (void)cudaGraphLaunch(tiles, stream) : sweep(field, stream);
    turn.tick();
  }
}
