// CUB and hipCUB: what each primitive computes, and each vendor's default width.
#pragma once

#include <algorithm>
#include <chrono>  // as the real one does
#include <limits>
#include <vector>

#include "half.hpp"

// clang-format off
#if EMU_HIP
#define HIPCUB_WARP_THREADS EMU_WIDTH
#else
#define CUB_PTX_WARP_THREADS 32
#define CUB_PTX_LOG_WARP_THREADS 5
#endif

namespace EMU_EITHER(cub, hipcub) {
struct NullType {};
template <class K, class V> struct KeyValuePair {
  K key;
  V value;
  KeyValuePair() = default;
  KeyValuePair(K key, V value) : key(key), value(value) {}
};
struct Sum { template <class T> T operator()(const T &a, const T &b) const { return a + b; } };
struct Max { template <class T> T operator()(const T &a, const T &b) const { return a < b ? b : a; } };
struct Min { template <class T> T operator()(const T &a, const T &b) const { return b < a ? b : a; } };
struct ArgMax { template <class P> P operator()(const P &a, const P &b) const { return b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a; } };
struct ArgMin { template <class P> P operator()(const P &a, const P &b) const { return b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a; } };
inline unsigned LaneId() { return emu_lane(); }

namespace inner {
using Add = Sum;
struct Storage { alignas(16) char unused[16]; };
inline int rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
// On NVIDIA's GPUs a shuffle waits for its group.
inline uint64_t group(int width) { return EMU_HIP ? 0 : ~0ull >> (64 - width) << (emu_lane() / width * width); }

template <int Width, class T> T from(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
  for (int &word : words) word = emu::from_lane(group(Width), word, emu_lane() / Width * Width + lane);
  memcpy(&value, words, sizeof value);
  return value;
}

// The first thread works on all the block's items, in place. Blocks run one at a time.
template <class T, class Work> void together(T *items, int count, Work work) {
  static std::vector<char> bytes;
  int total = blockDim.x * blockDim.y * blockDim.z * count;
  __syncthreads();
  if (!rank()) bytes.resize(sizeof(T) * total);
  __syncthreads();
  T *all = (T *)bytes.data();
  memcpy(all + rank() * count, items, sizeof(T) * count);
  __syncthreads();
  if (!rank()) work(all, total);
  __syncthreads();
  memcpy(items, all + rank() * count, sizeof(T) * count);
}

template <class T> constexpr int length = std::extent_v<T> ? std::extent_v<T> : 1;

// A stable sort by some of the keys' bits.
template <class K, class V> void sort(KeyValuePair<K, V> *all, int count, bool descending, int low, int high) {
  auto key = [=](const KeyValuePair<K, V> &item) {
    if constexpr (std::is_integral_v<K>) {
      uint64_t bits = (std::make_unsigned_t<K>)item.key ^ (uint64_t)std::is_signed_v<K> << (8 * sizeof(K) - 1);
      return high > low ? bits << (64 - high) >> (64 - high + low) : 0;
    } else {
      return item.key;
    }
  };
  std::stable_sort(all, all + count, [=](auto &a, auto &b) { return descending ? key(b) < key(a) : key(a) < key(b); });
}

// The forms of a scan, over Self::scan(items, count, combine, total), which is inclusive, and
// Self::shift(items, count), which moves each item to the next place.
template <class Self, class T> struct Scans {
  template <class A, class Op> void InclusiveScan(const A &in, A &out, Op op, T &total) { memmove(&out, &in, sizeof in), Self::scan((T *)&out, length<A>, op, total); }
  template <class A, class Op> void InclusiveScan(const A &in, A &out, Op op) { T total; InclusiveScan(in, out, op, total); }
  template <class A, class Op> void ExclusiveScan(const A &in, A &out, std::common_type_t<T> first, Op op, T &total) {
    InclusiveScan(in, out, op, total);
    bool leads = Self::shift((T *)&out, length<A>);
    for (int i = 0; i < length<A>; i++) ((T *)&out)[i] = leads && !i ? first : op(first, ((T *)&out)[i]);
  }
  template <class A, class Op> void ExclusiveScan(const A &in, A &out, std::common_type_t<T> first, Op op) { T total; ExclusiveScan(in, out, first, op, total); }
  template <class A, class... Total> void InclusiveSum(const A &in, A &out, Total &...total) { InclusiveScan(in, out, Add(), total...); }
  template <class A, class... Total> void ExclusiveSum(const A &in, A &out, Total &...total) { ExclusiveScan(in, out, T(), Add(), total...); }
  template <class... Total> void InclusiveSum(T in, T &out, Total &...total) { InclusiveScan(in, out, Add(), total...); }
  template <class... Total> void ExclusiveSum(T in, T &out, Total &...total) { ExclusiveScan(in, out, T(), Add(), total...); }
};
}  // namespace inner

#define EMU_PRIMITIVE(Name) using TempStorage = inner::Storage; Name() {} Name(TempStorage &) {}

template <class T, int Width = EMU_WIDTH, int = 0> struct WarpScan : inner::Scans<WarpScan<T, Width>, T> {
  EMU_PRIMITIVE(WarpScan)
  template <class Op> static void scan(T *item, int, Op op, T &total) {
    for (int by = 1, lane = emu_lane() % Width; by < Width; by *= 2) {
      T before = inner::from<Width>(*item, lane < by ? lane : lane - by);
      if (lane >= by) *item = op(before, *item);
    }
    total = inner::from<Width>(*item, Width - 1);
  }
  static bool shift(T *item, int) { int lane = emu_lane() % Width; return *item = inner::from<Width>(*item, lane ? lane - 1 : 0), !lane; }
  T Broadcast(T value, unsigned lane) { return inner::from<Width>(value, lane); }
};

template <class T, int Width = EMU_WIDTH, int = 0> struct WarpReduce {
  EMU_PRIMITIVE(WarpReduce)
  template <class Op> T Reduce(T value, Op op, int valid = Width) {
    for (int by = 1, lane = emu_lane() % Width; by < Width; by *= 2) {
      T after = inner::from<Width>(value, lane + by < Width ? lane + by : lane);
      if (lane + by < valid) value = op(value, after);
    }
    return value;
  }
  T Sum(T value, int valid = Width) { return Reduce(value, inner::Add(), valid); }
};

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_RAKING, int Y = 1, int Z = 1> struct BlockReduce {
  EMU_PRIMITIVE(BlockReduce)
  template <class Op> T Reduce(T value, Op op, int valid = X * Y * Z) {
    inner::together(&value, 1, [&](T *all, int count) { for (int i = 1; i < count && i < valid; i++) *all = op(*all, all[i]); });
    return value;
  }
  template <int N, class Op> T Reduce(T (&items)[N], Op op) {
    T own = items[0];
    for (int i = 1; i < N; i++) own = op(own, items[i]);
    return Reduce(own, op);
  }
  T Sum(T value, int valid = X * Y * Z) { return Reduce(value, inner::Add(), valid); }
  template <int N> T Sum(T (&items)[N]) { return Reduce(items, inner::Add()); }
};

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int = 1, int = 1> struct BlockScan : inner::Scans<BlockScan<T, X>, T> {
  EMU_PRIMITIVE(BlockScan)
  template <class Op> static void scan(T *items, int count, Op op, T &total) {
    static T last;
    inner::together(items, count, [&](T *all, int size) { for (int i = 1; i < size; i++) all[i] = op(all[i - 1], all[i]); last = all[size - 1]; });
    total = last;
  }
  static bool shift(T *items, int count) {
    inner::together(items, count, [](T *all, int size) { memmove(all + 1, all, sizeof(T) * (size - 1)); });
    return !inner::rank();
  }
};

// Each algorithm but the striped one gives a thread neighbouring items.
#define EMU_ALGORITHMS(KIND) KIND##_STRIPED, KIND##_DIRECT, KIND##_VECTORIZE, KIND##_TRANSPOSE, KIND##_WARP_TRANSPOSE, KIND##_WARP_TRANSPOSE_TIMESLICED
enum BlockLoadAlgorithm { EMU_ALGORITHMS(BLOCK_LOAD) };
enum BlockStoreAlgorithm { EMU_ALGORITHMS(BLOCK_STORE) };
enum WarpLoadAlgorithm { EMU_ALGORITHMS(WARP_LOAD) };
enum WarpStoreAlgorithm { EMU_ALGORITHMS(WARP_STORE) };
namespace inner {
template <class T, int Threads, int N, bool Blocked> struct Mover {
  static int place(int i) { return Blocked ? rank() % Threads * N + i : i * Threads + rank() % Threads; }
  template <class It> void Load(It from, T (&items)[N], int valid = INT_MAX) { for (int i = 0; i < N; i++) if (place(i) < valid) items[i] = from[place(i)]; }
  template <class It, class U> void Load(It from, T (&items)[N], int valid, U rest) { std::fill_n(items, N, T(rest)), Load(from, items, valid); }
  template <class It> void Store(It to, T (&items)[N], int valid = INT_MAX) { for (int i = 0; i < N; i++) if (place(i) < valid) to[place(i)] = items[i]; }
};
}  // namespace inner
template <class T, int X, int N, BlockLoadAlgorithm A = BLOCK_LOAD_DIRECT, int Y = 1, int Z = 1> struct BlockLoad : inner::Mover<T, X * Y * Z, N, A != 0> { EMU_PRIMITIVE(BlockLoad) };
template <class T, int X, int N, BlockStoreAlgorithm A = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1> struct BlockStore : inner::Mover<T, X * Y * Z, N, A != 0> { EMU_PRIMITIVE(BlockStore) };
template <class T, int N, WarpLoadAlgorithm A = WARP_LOAD_DIRECT, int Width = EMU_WIDTH> struct WarpLoad : inner::Mover<T, Width, N, A != 0> { EMU_PRIMITIVE(WarpLoad) };
template <class T, int N, WarpStoreAlgorithm A = WARP_STORE_DIRECT, int Width = EMU_WIDTH> struct WarpStore : inner::Mover<T, Width, N, A != 0> { EMU_PRIMITIVE(WarpStore) };

template <class T, int X, int N, bool = false> struct BlockExchange {
  EMU_PRIMITIVE(BlockExchange)
  static void transpose(T *in, T *out, int rows) {
    memmove(out, in, sizeof(T) * N);
    inner::together(out, N, [=](T *all, int size) {
      std::vector<T> old(all, all + size);
      for (int i = 0; i < size; i++) all[i] = old[i % rows * (size / rows) + i / rows];
    });
  }
  void BlockedToStriped(T *in, T *out = nullptr) { transpose(in, out ? out : in, N); }
  void StripedToBlocked(T *in, T *out = nullptr) { transpose(in, out ? out : in, X); }
};

template <class T, int X, int = 1, int = 1> struct BlockAdjacentDifference {
  EMU_PRIMITIVE(BlockAdjacentDifference)
  // `side` is -1 for the left neighbour and 1 for the right.
  template <int N, class Out, class Op> static void subtract(T (&in)[N], Out (&out)[N], Op op, int side, T *outer) {
    T neighbours[N];
    memcpy(neighbours, in, sizeof in);
    inner::together(neighbours, N, [=](T *all, int size) { memmove(all + (side < 0), all + (side > 0), sizeof(T) * (size - 1)); });
    int edge = side < 0 ? 0 : blockDim.x * blockDim.y * blockDim.z * N - 1;
    for (int i = 0; i < N; i++) out[i] = inner::rank() * N + i != edge ? op(in[i], neighbours[i]) : outer ? op(in[i], *outer) : in[i];
  }
  template <int N, class Out, class Op> void SubtractLeft(T (&in)[N], Out (&out)[N], Op op) { subtract(in, out, op, -1, nullptr); }
  template <int N, class Out, class Op> void SubtractLeft(T (&in)[N], Out (&out)[N], Op op, T before) { subtract(in, out, op, -1, &before); }
  template <int N, class Out, class Op> void SubtractRight(T (&in)[N], Out (&out)[N], Op op) { subtract(in, out, op, 1, nullptr); }
  template <int N, class Out, class Op> void SubtractRight(T (&in)[N], Out (&out)[N], Op op, T after) { subtract(in, out, op, 1, &after); }
};

template <class K, int X, int N, class V = NullType, int = 4> struct BlockRadixSort {
  EMU_PRIMITIVE(BlockRadixSort)
  static void sort(K *keys, V *values, bool descending, bool striped, int low, int high) {
    KeyValuePair<K, V> items[N];
    for (int i = 0; i < N; i++) items[i] = {keys[i], values ? values[i] : V()};
    inner::together(items, N, [=](auto *all, int size) { inner::sort(all, size, descending, low, high); });
    if (striped) BlockExchange<KeyValuePair<K, V>, X, N>().BlockedToStriped(items);
    for (int i = 0; i < N; i++) if (keys[i] = items[i].key, values) values[i] = items[i].value;
  }
#define EMU_BLOCK_SORT(name, descending, striped)                                                                                  \
  void name(K (&keys)[N], int low = 0, int high = 8 * sizeof(K)) { sort(keys, nullptr, descending, striped, low, high); }          \
  void name(K (&keys)[N], V (&values)[N], int low = 0, int high = 8 * sizeof(K)) { sort(keys, values, descending, striped, low, high); }
  EMU_BLOCK_SORT(Sort, false, false) EMU_BLOCK_SORT(SortDescending, true, false)
  EMU_BLOCK_SORT(SortBlockedToStriped, false, true) EMU_BLOCK_SORT(SortDescendingBlockedToStriped, true, true)
};

// A first call, with no storage, only asks for its size.
#define EMU_DEVICE(name, parameters, ...)                                                          \
  static emu::Error name(void *storage, size_t &bytes, EMU_LIST parameters, emu::Stream = 0) {     \
    if (!storage) return bytes = 16, emu::ok;                                                      \
    __VA_ARGS__;                                                                                   \
    return emu::ok;                                                                                \
  }
#define EMU_LIST(...) __VA_ARGS__
#define EMU_ITEM std::decay_t<decltype(*out)>
struct DeviceReduce {
  template <class In, class Out, class Op, class T> EMU_DEVICE(Reduce, (In in, Out out, size_t count, Op op, T total), for (size_t i = 0; i < count; i++) total = op(total, T(in[i])); *out = total)
  template <class In, class Out> EMU_DEVICE(Sum, (In in, Out out, size_t count), Reduce(storage, bytes, in, out, count, inner::Add(), EMU_ITEM()))
  template <class In, class Out> EMU_DEVICE(Max, (In in, Out out, size_t count), if (count) *out = *std::max_element(in, in + count))
  template <class In, class Out> EMU_DEVICE(Min, (In in, Out out, size_t count), if (count) *out = *std::min_element(in, in + count))
};
struct DeviceScan {
  template <class In, class Out, class Op, class T> EMU_DEVICE(ExclusiveScan, (In in, Out out, Op op, T total, size_t count), for (size_t i = 0; i < count; i++) { T item = in[i]; out[i] = total, total = op(total, item); })
  template <class In, class Out, class Op> EMU_DEVICE(InclusiveScan, (In in, Out out, Op op, size_t count), for (size_t i = 0; i < count; i++) out[i] = i ? op(out[i - 1], EMU_ITEM(in[i])) : EMU_ITEM(in[i]))
  template <class In, class Out> EMU_DEVICE(ExclusiveSum, (In in, Out out, size_t count), ExclusiveScan(storage, bytes, in, out, Sum(), EMU_ITEM(), count))
  template <class In, class Out> EMU_DEVICE(InclusiveSum, (In in, Out out, size_t count), InclusiveScan(storage, bytes, in, out, Sum(), count))
};
struct DeviceSelect {
  template <class In, class Out, class N, class Test> EMU_DEVICE(If, (In in, Out out, N kept, size_t count, Test test), *kept = std::copy_if(in, in + count, out, test) - out)
  template <class In, class Out, class N> EMU_DEVICE(Unique, (In in, Out out, N kept, size_t count), *kept = std::unique_copy(in, in + count, out) - out)
};
struct DeviceRadixSort {
  template <class K, class V> static void sort(const K *in, K *out, const V *values, V *sorted, size_t count, bool descending, int low, int high) {
    std::vector<KeyValuePair<K, V>> items(count);
    for (size_t i = 0; i < count; i++) items[i] = {in[i], values ? values[i] : V()};
    inner::sort(items.data(), count, descending, low, high);
    for (size_t i = 0; i < count; i++) if (out[i] = items[i].key, values) sorted[i] = items[i].value;
  }
#define EMU_DEVICE_SORT(suffix, descending)                                                                                              \
  template <class K> EMU_DEVICE(SortKeys##suffix, (const K *in, K *out, size_t count, int low = 0, int high = 8 * sizeof(K)),            \
                                sort<K, NullType>(in, out, nullptr, nullptr, count, descending, low, high))                              \
  template <class K, class V> EMU_DEVICE(SortPairs##suffix, (const K *in, K *out, const V *values, V *sorted, size_t count, int low = 0, \
                                         int high = 8 * sizeof(K)), sort(in, out, values, sorted, count, descending, low, high))
  EMU_DEVICE_SORT(, false) EMU_DEVICE_SORT(Descending, true)
};
}  // namespace cub or hipcub
// clang-format on
