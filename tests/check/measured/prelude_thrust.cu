#include <thrust/adjacent_difference.h>
#include <thrust/binary_search.h>
#include <thrust/count.h>
#include <thrust/device_free.h>
#include <thrust/device_malloc.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/gather.h>
#include <thrust/host_vector.h>
#include <thrust/inner_product.h>
#include <thrust/logical.h>
#include <thrust/merge.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

struct positive {
  __host__ __device__ bool operator()(int x) const {
    return x > 0;
  }
};

// Large enough that a sort needs temporary memory.
const int n = 1 << 16;
thrust::device_vector<int> v, w, twice;
thrust::host_vector<int> host;
cudaStream_t stream;

__global__ void spin() {
  for (long long start = clock64(); clock64() - start < 60000000;) {
  }
}

extern "C" void prepare() {
  host.resize(n);
  v.resize(n);
  w.resize(n);
  twice.resize(2 * n);
  cudaStreamCreate(&stream);
}
extern "C" void occupy() {
  spin<<<1, 1>>>();
}
extern "C" void drain() {
  cudaDeviceSynchronize();
}
