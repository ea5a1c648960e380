// A tile of 32 whose leader is picked by warpSize.
#include <cooperative_groups.h>

#include "../harness.cuh"

namespace cg = cooperative_groups;

__global__ void kernel(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  auto tile = cg::tiled_partition<32>(cg::this_thread_block());  // expect: wave-tile
  int odd = __popc(tile.ballot(in[i] & 1));
  if (threadIdx.x % warpSize == 0) out[blockIdx.x * 4 + tile.meta_group_rank()] = odd;
}

int main() {
  return run([=](const int *in, int *out) { kernel<<<N / 128, 128>>>(in, out); });
}
