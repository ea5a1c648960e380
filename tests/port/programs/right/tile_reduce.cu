// Cooperative groups, with tiles of 32 and of 8.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "../harness.cuh"

namespace cg = cooperative_groups;

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> tile = cg::tiled_partition<32>(block);
  auto eight = cg::tiled_partition<8>(block);
  out[i] =
      cg::reduce(tile, in[i], cg::plus<int>()) + eight.shfl(in[i], 3) + eight.ballot(in[i] & 1);
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
