// Cooperative groups within one block.
#pragma once

// clang-format off
namespace cooperative_groups {

// The block, or the lanes of one wavefront that `lanes` names.
class thread_group {
 public:
  explicit thread_group(uint64_t lanes = 0) : lanes(lanes) {}
  unsigned size() const { return lanes ? __popcll(lanes) : blockDim.x * blockDim.y * blockDim.z; }
  unsigned num_threads() const { return size(); }
  unsigned thread_rank() const {
    if (lanes) return __popcll(lanes & ((1ull << emu_lane()) - 1));
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  }
  void sync() const { lanes ? (void)emu_match(awaited(), 0, 0) : __syncthreads(); }
  uint64_t awaited() const { return EMU_HIP ? 0 : lanes; }
  uint64_t lanes;
};

struct thread_block : thread_group {
  dim3 group_index() const { return blockIdx; }
  dim3 thread_index() const { return threadIdx; }
  dim3 group_dim() const { return blockDim; }
  dim3 dim_threads() const { return blockDim; }
};

struct grid_group {
  size_t size() const { return thread_block().size() * size_t{gridDim.x} * gridDim.y * gridDim.z; }
  size_t thread_rank() const {
    size_t block = blockIdx.x + gridDim.x * (blockIdx.y + size_t{gridDim.y} * blockIdx.z);
    return block * thread_block().size() + thread_block().thread_rank();
  }
  void sync() const { emu_lacks("a barrier across the grid"); }
};

class coalesced_group : public thread_group {
 public:
  using thread_group::thread_group;
  template <class T> T shfl(T value, unsigned rank) const { return from_rank(value, rank % size()); }
  template <class T> T shfl_down(T value, unsigned by) const { return from_rank(value, thread_rank() + by); }
  template <class T> T shfl_up(T value, unsigned by) const { return from_rank(value, thread_rank() - by); }
  template <class T> T shfl_xor(T value, unsigned bits) const { return from_rank(value, thread_rank() ^ bits); }
  emu::Mask ballot(int predicate) const { return by_rank(emu::ballot(awaited(), predicate)); }
  int any(int predicate) const { return ballot(predicate) != 0; }
  int all(int predicate) const { return ballot(!predicate) == 0; }
  template <class T> emu::Mask match_any(T value) const { return by_rank(emu::match(awaited(), value)); }

 private:
  // With no loop where it can, since lanes wait for each other in every turn of one.
  static int lane_of(uint64_t lanes, unsigned rank) {
    uint64_t run = lanes >> __builtin_ctzll(lanes);
    if (!(run & (run + 1))) return __builtin_ctzll(lanes) + rank;
    for (; rank; rank--) lanes &= lanes - 1;
    return __builtin_ctzll(lanes);
  }
  template <class T> T from_rank(T value, unsigned rank) const {
    int words[(sizeof(T) + 3) / 4] = {}, lane = lane_of(lanes, rank < size() ? rank : thread_rank());
    memcpy(words, (void *)&value, sizeof value);
    for (int &word : words) word = emu::from_lane(awaited(), word, lane);
    memcpy((void *)&value, words, sizeof value);
    return value;
  }
  emu::Mask by_rank(uint64_t votes) const {
    uint64_t packed = 0, bit = 1;
    for (uint64_t rest = lanes; rest; rest &= rest - 1, bit <<= 1) packed |= votes & rest & -rest ? bit : 0;
    return packed;
  }
};

inline uint64_t tile_lanes(unsigned size) {
  if (size > (unsigned)emu_width()) emu_lacks("a tile wider than a wavefront");
  return ~0ull >> (64 - size) << (emu_lane() & -size);
}

template <unsigned Size, class Parent = void>
struct thread_block_tile : coalesced_group {
  explicit thread_block_tile(thread_group parent) : coalesced_group(tile_lanes(Size)), parent(parent) {}
  template <class Other> thread_block_tile(thread_block_tile<Size, Other> tile) : thread_block_tile(tile.parent) {}
  static constexpr unsigned size() { return Size; }
  unsigned meta_group_rank() const { return parent.thread_rank() / Size; }
  unsigned meta_group_size() const { return (parent.size() + Size - 1) / Size; }
  thread_group parent;
};

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
inline thread_group tiled_partition(const thread_group &, unsigned size) { return thread_group(tile_lanes(size)); }
template <unsigned Size, class Parent> thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
  return thread_block_tile<Size, Parent>(parent);
}
template <class Group> void sync(const Group &group) { group.sync(); }

#if !EMU_HIP
template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };
template <class T, class Combine = plus<T>> T inclusive_scan(const coalesced_group &group, T value, Combine combine = {}) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T other = group.shfl_up(value, by);
    if (group.thread_rank() >= by) value = combine(other, value);
  }
  return value;
}
template <class T, class Combine = plus<T>> T exclusive_scan(const coalesced_group &group, T value, Combine combine = {}) {
  T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? before : T();
}
template <class T, class Combine> T reduce(const coalesced_group &group, T value, Combine combine) {
  unsigned size = group.size();
  if (size & (size - 1)) return group.shfl(inclusive_scan(group, value, combine), size - 1);
  for (unsigned bits = size / 2; bits; bits /= 2) value = combine(value, group.shfl_xor(value, bits));
  return value;
}
#endif

}  // namespace cooperative_groups
// clang-format on
