// The emulator's CUB and Thrust.
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>

#include <cub/cub.cuh>

#include "cases.cuh"

struct Larger {
  __host__ __device__ unsigned operator()(unsigned a, unsigned b) const { return a < b ? b : a; }
};
struct Odd {
  __host__ __device__ bool operator()(unsigned a) const { return a % 2; }
};
struct Product {
  template <class Pair> __host__ __device__ unsigned operator()(Pair p) const { return thrust::get<0>(p) * thrust::get<1>(p); }
};

#define PRIMITIVE(name, ...) __syncthreads(); __shared__ __VA_ARGS__::TempStorage name##_room[8]; __VA_ARGS__ name
#define PAIR (items[0] * 3ull + items[1])

__global__ void compute(Results *out, const u64 *operands) {
  OPERANDS
  unsigned r, total, warp = threadIdx.x / 32, items[2] = {a, b}, values[2] = {c, a};
  PRIMITIVE(warp_sum, cub::WarpReduce<unsigned>)(warp_sum_room[warp]);
  r = warp_sum.Sum(a);
  CASE("WarpReduce", threadIdx.x % 32 ? 0 : r)
  PRIMITIVE(half_sum, cub::WarpReduce<unsigned, 16>)(half_sum_room[threadIdx.x / 16]);
  r = half_sum.Reduce(a, Larger());
  CASE("WarpReduce:16", threadIdx.x % 16 ? 0 : r)
  PRIMITIVE(warp_scan, cub::WarpScan<unsigned>)(warp_scan_room[warp]);
  warp_scan.InclusiveSum(a, r);
  CASE("WarpScan", r)
  warp_scan.ExclusiveSum(a, r, total);
  CASE("WarpScan:exclusive", r * 3ull + total)
  PRIMITIVE(warp_load, cub::WarpLoad<unsigned, 2>)(warp_load_room[warp]);
  warp_load.Load((const unsigned *)operands + 64 * warp, items);
  CASE("WarpLoad", PAIR)
  PRIMITIVE(sum, cub::BlockReduce<unsigned, 128>)(*sum_room);
  r = sum.Sum(a, 100);
  CASE("BlockReduce", threadIdx.x ? 0 : r)
  PRIMITIVE(scan, cub::BlockScan<unsigned, 128>)(*scan_room);
  scan.ExclusiveSum(a, r, total);
  CASE("BlockScan", r * 3ull + total)
  __syncthreads();
  scan.InclusiveScan(items, items, Larger());
  CASE("BlockScan:items", PAIR)
  PRIMITIVE(load, cub::BlockLoad<unsigned, 128, 2, cub::BLOCK_LOAD_TRANSPOSE>)(*load_room);
  load.Load((const unsigned *)operands, items, 201, 7);
  CASE("BlockLoad", PAIR)
  PRIMITIVE(exchange, cub::BlockExchange<unsigned, 128, 2>)(*exchange_room);
  exchange.BlockedToStriped(items, items);
  CASE("BlockExchange", PAIR)
  __syncthreads();
  exchange.StripedToBlocked(values, values);
  CASE("BlockExchange:back", values[0] * 3ull + values[1])
  __shared__ cub::BlockRadixSort<unsigned, 128, 2, unsigned>::TempStorage sort_room;
  cub::BlockRadixSort<unsigned, 128, 2, unsigned>(sort_room).SortDescending(items, values, 4, 12);
  CASE("BlockRadixSort", PAIR + values[0])
}

static void show(const char *name, const thrust::host_vector<unsigned> &values) {
  u64 sum = 0;
  for (unsigned value : values) sum = sum * 1000003 + value;
  printf("%s %016llx\n", name, sum);
}

static void on_the_host() {
  thrust::host_vector<unsigned> start(500);
  for (unsigned i = 0; i < 500; i++) start[i] = i * 7919 % 101;
  thrust::device_vector<unsigned> keys = start, values(500), more(500), fewer(500);
  thrust::device_vector<char> room(1 << 20);
  unsigned *from = thrust::raw_pointer_cast(keys.data()), *to = thrust::raw_pointer_cast(more.data());
  size_t bytes = room.size();
  cub::DeviceScan::ExclusiveSum(room.data().get(), bytes, from, to, 500);
  show("DeviceScan", more);
  cub::DeviceRadixSort::SortKeys(room.data().get(), bytes, from, to, 500);
  cub::DeviceReduce::Sum(room.data().get(), bytes, from, to, 500);
  show("DeviceRadixSort", more);
  thrust::sequence(values.begin(), values.end());
  thrust::stable_sort_by_key(keys.begin(), keys.end(), values.begin());
  show("sort_by_key", values);
  thrust::reduce_by_key(keys.begin(), keys.end(), values.begin(), fewer.begin(), more.begin());
  show("reduce_by_key", more);
  thrust::exclusive_scan(thrust::device, from, from + 500, to, 5u);
  show("exclusive_scan", more);
  fewer.erase(thrust::copy_if(values.begin(), values.end(), fewer.begin(), Odd()), fewer.end());
  show("copy_if", fewer);
  auto pairs = thrust::make_zip_iterator(thrust::make_tuple(keys.begin(), thrust::make_counting_iterator(1u)));
  more[0] = thrust::transform_reduce(pairs, pairs + 500, Product(), 0u, thrust::plus<unsigned>());
  more[1] = thrust::unique(keys.begin(), keys.end()) - keys.begin();
  more[2] = thrust::reduce(values.begin(), values.end());
  show("transform_reduce", more);
}

int main(int argc, char **) { return on_the_host(), run_cases(argc); }
