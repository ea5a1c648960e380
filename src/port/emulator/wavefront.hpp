// Barriers, shuffles and votes, each as its vendor defines it.
#pragma once

namespace emu {
using Mask = EMU_EITHER(unsigned, unsigned long long);

// Small integers are promoted, as the vendors' overloads do.
template <class T>
using Shuffled = std::conditional_t<std::is_integral<T>::value && sizeof(T) < sizeof(int), int, T>;

// Numbers and half precision. Any other class is for a program's own overload.
template <class T>
using IfShuffled = std::enable_if_t<!std::is_class_v<T> || sizeof(T) <= 4, int>;

template <class T>
Shuffled<T> from_lane(uint64_t mask, T value, int source) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a shuffle moves at most 8 bytes");
  return bits<T>(emu_shuffle(mask, bits<uint64_t>(value), source));
}

// NVIDIA's hardware reads five bits of each operand. HIP up to 5 wraps no source lane into its
// group, so a port that relies on wrapping is wrong there.
inline int operand(int value) {
  return EMU_HIP ? value : value & 31;
}

template <class T>
Shuffled<T> shuffle(uint64_t mask, T value, int source, int width) {
  return from_lane(mask, value, (emu_lane() & -width) + (EMU_HIP ? source : source & (width - 1)));
}

template <class T>
Shuffled<T> shuffle_up(uint64_t mask, T value, int delta, int width) {
  int self = emu_lane(), source = self - operand(delta);
  return from_lane(mask, value, source < (self & -width) ? self : source);
}

template <class T>
Shuffled<T> shuffle_from_below_end(uint64_t mask, T value, int source, int width) {
  int self = emu_lane();
  return from_lane(mask, value, source >= (self & -width) + width ? self : source);
}

template <class T>
Shuffled<T> shuffle_down(uint64_t mask, T value, int delta, int width) {
  return shuffle_from_below_end(mask, value, emu_lane() + operand(delta), width);
}

template <class T>
Shuffled<T> shuffle_xor(uint64_t mask, T value, int flipped, int width) {
  return shuffle_from_below_end(mask, value, emu_lane() ^ operand(flipped), width);
}

inline Mask ballot(uint64_t mask, int predicate) {
  return emu_match(mask, predicate != 0, 1);
}

template <class T>
Mask match(uint64_t mask, T value) {
  return emu_match(mask, bits<uint64_t>(value), bits<uint64_t>(value));
}

template <class T, class Combine>
T reduce(uint64_t mask, uint64_t members, T value, Combine combine) {
  T total = from_lane(mask, value, __builtin_ctzll(members));
  while (members &= members - 1) {
    total = combine(total, (T)from_lane(mask, value, __builtin_ctzll(members)));
  }
  return total;
}

#if EMU_HIP
// HIP 6.2 and later insist on a 64-bit mask that names exactly the active lanes.
template <class M>
uint64_t checked(M mask) {
  static_assert(sizeof(M) == 8, "HIP's *_sync functions need a 64-bit mask");
  uint64_t active = ballot(0, 1);
  assert(active == (emu_width() == 32 ? (uint32_t)mask : mask) &&
         "the mask is not the active lanes");
  return 0;
}
#else
inline uint64_t checked(unsigned mask) {
  return mask;
}
#endif
}  // namespace emu

// clang-format off
EMU_IN_PLACE void __syncthreads() { emu_barrier(0); }
EMU_IN_PLACE int __syncthreads_count(int predicate) { return emu_barrier(predicate); }
EMU_IN_PLACE int __syncthreads_or(int predicate) { return emu_barrier(predicate) != 0; }
EMU_IN_PLACE int __syncthreads_and(int predicate) { return emu_barrier(!predicate) == 0; }

#define EMU_SHUFFLE(name, function)                                                         \
  template <class T, emu::IfShuffled<T> = 0> auto name(T value, int lane, int width = emu_width()) { \
    return emu::function(0, value, lane, width);                                            \
  }                                                                                         \
  template <class M, class T, emu::IfShuffled<T> = 0> auto name##_sync(M mask, T value, int lane, int width = emu_width()) { \
    return emu::function(emu::checked(mask), value, lane, width);                           \
  }
EMU_SHUFFLE(__shfl, shuffle) EMU_SHUFFLE(__shfl_up, shuffle_up)
EMU_SHUFFLE(__shfl_down, shuffle_down) EMU_SHUFFLE(__shfl_xor, shuffle_xor)

inline emu::Mask __ballot(int predicate) { return emu::ballot(0, predicate); }
inline int __any(int predicate) { return __ballot(predicate) != 0; }
inline int __all(int predicate) { return __ballot(!predicate) == 0; }
inline emu::Mask __activemask() { return __ballot(1); }
template <class M> emu::Mask __ballot_sync(M mask, int p) { return emu::ballot(emu::checked(mask), p) & mask; }
template <class M> int __any_sync(M mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
template <class M> int __all_sync(M mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
template <class M, class T> emu::Mask __match_any_sync(M mask, T value) {
  return emu::match(emu::checked(mask), value);
}
template <class M, class T> emu::Mask __match_all_sync(M mask, T value, int *same) {
  emu::Mask members = __ballot_sync(mask, 1);
  *same = __match_any_sync(mask, value) == members;
  return *same ? members : 0;
}

#if EMU_HIP
inline unsigned __lane_id() { return emu_lane(); }
inline uint64_t __lanemask_lt() { return (1ull << emu_lane()) - 1; }
template <class T> emu::Mask __match_any(T value) { return emu::match(0, value); }
inline void __builtin_amdgcn_wave_barrier() { emu_match(0, 0, 0); }
inline void __builtin_amdgcn_fence(int, const char *) {}
#else
inline void __syncwarp(unsigned mask = ~0u) { emu_match(mask, 0, 0); }
inline int __uni_sync(unsigned mask, int p) { return __all_sync(mask, p) | !__any_sync(mask, p); }
inline void __trap() { __builtin_trap(); }
#define EMU_REDUCE(name, result)                                                               \
  template <class T> emu::Shuffled<T> __reduce_##name##_sync(unsigned mask, T value) {         \
    using U = emu::Shuffled<T>;                                                                \
    return emu::reduce(mask, emu::ballot(mask, 1), (U)value, [](U a, U b) { return result; }); \
  }
EMU_REDUCE(add, a + b) EMU_REDUCE(min, min(a, b)) EMU_REDUCE(max, max(a, b))
EMU_REDUCE(and, a & b) EMU_REDUCE(or, a | b) EMU_REDUCE(xor, a ^ b)

// PTX's lane registers.
namespace emu {
inline unsigned laneid() { return emu_lane(); }
inline unsigned lanemask_eq() { return 1u << emu_lane(); }
inline unsigned lanemask_lt() { return lanemask_eq() - 1; }
inline unsigned lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline unsigned lanemask_gt() { return ~lanemask_le(); }
inline unsigned lanemask_ge() { return ~lanemask_lt(); }
}  // namespace emu
#endif
// clang-format on
