// Thrust's containers, iterators and common algorithms, as loops on the host.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>
#include <vector>

// clang-format off
namespace thrust {
using std::plus, std::minus, std::multiplies, std::divides, std::modulus, std::negate, std::less, std::greater;
using std::less_equal, std::greater_equal, std::equal_to, std::not_equal_to, std::logical_and, std::logical_or;
using std::bit_and, std::bit_or, std::bit_xor, std::pair, std::make_pair, std::tuple, std::make_tuple, std::get, std::tie;
using std::tuple_element, std::tuple_size, std::advance, std::swap, std::min, std::max, std::distance, std::unary_function, std::binary_function;
template <class T = void> struct maximum { template <class U> U operator()(U a, U b) const { return a < b ? b : a; } };
template <class T = void> struct minimum { template <class U> U operator()(U a, U b) const { return b < a ? b : a; } };
template <class T = void> struct identity { template <class U> U operator()(U a) const { return a; } };

struct minstd_rand {
  uint64_t state;
  explicit minstd_rand(unsigned seed = 1) : state(seed % INT_MAX ? seed % INT_MAX : 1) {}
  unsigned operator()() { return state = state * 48271 % INT_MAX; }
  void discard(uint64_t count) { for (uint64_t by = 48271; count; count /= 2, by = by * by % INT_MAX) if (count % 2) state = state * by % INT_MAX; }
};
using default_random_engine = minstd_rand;
template <class T = double> struct uniform_real_distribution {
  T low, high;
  explicit uniform_real_distribution(T low = 0, T high = 1) : low(low), high(high) {}
  T operator()(minstd_rand &engine) const { return T(engine() - 1) / T(INT_MAX - 1) * (high - low) + low; }
};
template <class T = int> struct uniform_int_distribution : uniform_real_distribution<> {
  explicit uniform_int_distribution(T low = 0, T high = INT_MAX) : uniform_real_distribution(low, high + 1.0) {}
  T operator()(minstd_rand &engine) const { return uniform_real_distribution::operator()(engine); }
};

struct Policy { Policy on(emu::Stream) const { return {}; } };
inline constexpr Policy host, device, seq;
namespace EMU_EITHER(cuda, hip) { inline constexpr Policy par, par_nosync; }

// An iterator is a place, and a way to the item there.
template <class Self, class Value, class Reference> struct Iterator {
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_cv_t<Value>;
  using difference_type = ptrdiff_t;
  using pointer = Value *;
  using reference = Reference;
  ptrdiff_t at = 0;

  Self &self() const { return (Self &)*this; }
  Reference operator*() const { return self().item(at); }
  Reference operator[](ptrdiff_t by) const { return self().item(at + by); }
  Self &operator+=(ptrdiff_t by) { return at += by, self(); }
  Self &operator-=(ptrdiff_t by) { return *this += -by; }
  Self &operator++() { return *this += 1; }
  Self &operator--() { return *this -= 1; }
  Self operator++(int) { return ++*this - 1; }
  Self operator--(int) { return --*this + 1; }
  Self operator+(ptrdiff_t by) const { return Self(self()) += by; }
  Self operator-(ptrdiff_t by) const { return Self(self()) -= by; }
  friend ptrdiff_t operator-(const Self &a, const Self &b) { return a.place() - b.place(); }
#define EMU_ORDER(is) friend bool operator is(const Self &a, const Self &b) { return a - b is 0; }
  EMU_ORDER(==) EMU_ORDER(!=) EMU_ORDER(<) EMU_ORDER(>) EMU_ORDER(<=) EMU_ORDER(>=)
};
template <class It> using ValueOf = typename std::iterator_traits<It>::value_type;
template <class It> using ReferenceOf = typename std::iterator_traits<It>::reference;
template <class It> ptrdiff_t place_of(const It &it) {
  if constexpr (std::is_pointer_v<It>) return (intptr_t)it / (ptrdiff_t)sizeof *it;
  else return it.place();
}

template <class T> struct device_ptr : Iterator<device_ptr<T>, T, T &> {
  T *start;
  device_ptr(T *start = nullptr) : start(start) {}
  template <class U> device_ptr(device_ptr<U> other) : start(other.get()) {}
  T &item(ptrdiff_t i) const { return start[i]; }
  T *get() const { return start + this->at; }
  T *operator->() const { return get(); }
  ptrdiff_t place() const { return place_of(get()); }
};
template <class T> device_ptr<T> device_pointer_cast(T *at) { return at; }
template <class T> T *raw_pointer_cast(T *at) { return at; }
template <class T> T *raw_pointer_cast(device_ptr<T> at) { return at.get(); }

template <class T> struct counting_iterator : Iterator<counting_iterator<T>, T, T> {
  explicit counting_iterator(T first = 0) { this->at = first; }
  T item(ptrdiff_t i) const { return i; }
  ptrdiff_t place() const { return this->at; }
};
template <class T> struct constant_iterator : Iterator<constant_iterator<T>, T, T> {
  T value;
  explicit constant_iterator(T value = T()) : value(value) {}
  T item(ptrdiff_t) const { return value; }
  ptrdiff_t place() const { return this->at; }
};
template <class F, class It, class T = std::decay_t<std::invoke_result_t<F &, ReferenceOf<It>>>>
struct transform_iterator : Iterator<transform_iterator<F, It, T>, T, T> {
  It base;
  mutable F change;
  transform_iterator(It base, F change) : base(base), change(change) {}
  T item(ptrdiff_t i) const { return change(base[i]); }
  ptrdiff_t place() const { return place_of(base) + this->at; }
};
template <class It, class Index> struct permutation_iterator : Iterator<permutation_iterator<It, Index>, ValueOf<It>, ReferenceOf<It>> {
  It base;
  Index index;
  permutation_iterator(It base, Index index) : base(base), index(index) {}
  ReferenceOf<It> item(ptrdiff_t i) const { return base[index[i]]; }
  ptrdiff_t place() const { return place_of(index) + this->at; }
};
template <class Tuple> struct zip_iterator;
template <class... It> struct zip_iterator<tuple<It...>> : Iterator<zip_iterator<tuple<It...>>, tuple<ValueOf<It>...>, tuple<ReferenceOf<It>...>> {
  tuple<It...> bases;
  zip_iterator(tuple<It...> bases) : bases(bases) {}
  auto item(ptrdiff_t i) const { return std::apply([=](auto... base) { return tuple<ReferenceOf<It>...>(base[i]...); }, bases); }
  ptrdiff_t place() const { return place_of(get<0>(bases)) + this->at; }
};
template <class T> auto make_counting_iterator(T first) { return counting_iterator<T>(first); }
template <class T> auto make_constant_iterator(T value) { return constant_iterator<T>(value); }
template <class It, class F> auto make_transform_iterator(It base, F change) { return transform_iterator<F, It>(base, change); }
template <class It, class Index> auto make_permutation_iterator(It base, Index index) { return permutation_iterator<It, Index>(base, index); }
template <class... It> auto make_zip_iterator(tuple<It...> bases) { return zip_iterator<tuple<It...>>(bases); }

// Nothing is copied back that could be compared, so a program with these is known by its output.
template <class T, bool OnDevice> struct Vector : std::vector<T> {
  using Base = std::vector<T>;
  using iterator = std::conditional_t<OnDevice, device_ptr<T>, T *>;
  using const_iterator = std::conditional_t<OnDevice, device_ptr<const T>, const T *>;
  using Base::Base;
  Vector() {}
  template <class U> Vector(const std::vector<U> &other) : Base(other.begin(), other.end()) {}
  iterator data() { return emu_note_shared_memory(), Base::data(); }
  iterator begin() { return data(); }
  iterator end() { return data() + this->size(); }
  const_iterator data() const { return Base::data(); }
  const_iterator begin() const { return data(); }
  const_iterator end() const { return data() + this->size(); }
  void erase(iterator first, iterator last) { Base::erase(Base::begin() + (first - begin()), Base::begin() + (last - begin())); }
};
template <class T> using host_vector = Vector<T, false>;
template <class T> using device_vector = Vector<T, true>;

namespace loops {
using std::copy, std::copy_n, std::fill, std::fill_n, std::generate, std::for_each, std::for_each_n, std::transform, std::count, std::count_if;
using std::find, std::find_if, std::all_of, std::any_of, std::none_of, std::equal, std::min_element, std::max_element, std::minmax_element;
using std::unique, std::unique_copy, std::remove, std::remove_if, std::remove_copy_if, std::replace, std::replace_if, std::reverse, std::stable_sort;
using std::is_sorted, std::merge, std::inner_product, std::adjacent_difference, std::lower_bound, std::upper_bound, std::binary_search, std::copy_if;
using std::stable_partition;
template <class... A> void sort(A... all) { std::stable_sort(all...); }
template <class... A> auto inclusive_scan(A... all) { return std::partial_sum(all...); }
template <class It, class T = ValueOf<It>, class Op = plus<>> T reduce(It first, It last, T start = T(), Op op = {}) { return std::accumulate(first, last, start, op); }
template <class It, class F, class T, class Op> T transform_reduce(It first, It last, F change, T total, Op op) {
  for (; first != last; ++first) total = op(total, T(change(*first)));
  return total;
}
template <class It, class Out, class T = ValueOf<It>, class Op = plus<>> Out exclusive_scan(It first, It last, Out out, T total = T(), Op op = {}) {
  for (T item; first != last; ++first, ++out) item = *first, *out = total, total = op(total, item);
  return out;
}
template <class It, class T = int> void sequence(It first, It last, T start = 0, T step = 1) { for (ptrdiff_t i = 0; i < last - first; i++) first[i] = start + i * step; }
template <class It, class F> void tabulate(It first, It last, F make) { for (ptrdiff_t i = 0; i < last - first; i++) first[i] = make(i); }
template <class Map, class In, class Out> Out gather(Map first, Map last, In in, Out out) { for (; first != last; ++first, ++out) *out = in[*first]; return out; }
template <class In, class Map, class Out> void scatter(In first, In last, Map map, Out out) { for (; first != last; ++first, ++map) out[*map] = *first; }
template <class In, class Stencil, class Out, class Test> Out copy_if(In first, In last, Stencil stencil, Out out, Test test) {
  for (; first != last; ++first, ++stencil) if (test(*stencil)) *out = *first, ++out;
  return out;
}
template <class Keys, class Values, class Less = less<>> void sort_by_key(Keys first, Keys last, Values values, Less before = {}) {
  std::vector<pair<ValueOf<Keys>, ValueOf<Values>>> items;
  for (ptrdiff_t i = 0; i < last - first; i++) items.emplace_back(first[i], values[i]);
  std::stable_sort(items.begin(), items.end(), [&](auto &a, auto &b) { return before(a.first, b.first); });
  for (size_t i = 0; i < items.size(); i++) first[i] = items[i].first, values[i] = items[i].second;
}
template <class... A> void stable_sort_by_key(A... all) { loops::sort_by_key(all...); }
template <class Keys, class Values, class KeysOut, class Out, class Same = equal_to<>, class Op = plus<>>
pair<KeysOut, Out> reduce_by_key(Keys first, Keys last, Values values, KeysOut keys, Out out, Same same = {}, Op op = {}) {
  for (ptrdiff_t i = 0; i < last - first; ++keys, ++out) {
    ValueOf<Keys> key = first[i];
    ValueOf<Values> total = values[i];
    while (++i < last - first && same(first[i - 1], first[i])) total = op(total, values[i]);
    *keys = key, *out = total;
  }
  return {keys, out};
}
template <class Keys, class Values, class Same = equal_to<>> pair<Keys, Values> unique_by_key(Keys first, Keys last, Values values, Same same = {}) {
  return loops::reduce_by_key(first, last, values, first, values, same, [](auto kept, auto) { return kept; });
}
template <class It> void shuffle(It first, It last, minstd_rand engine) { for (ptrdiff_t i = last - first; i > 1; i--) std::iter_swap(first + (i - 1), first + engine() % i); }
}  // namespace loops

// An object, so that the standard library's own calls never find it by their arguments.
#define EMU_ALGORITHM(name)                                                                  \
  inline constexpr struct {                                                                  \
    template <class... A> auto operator()(Policy, A... all) const { return (loops::name)(all...); } \
    template <class... A> auto operator()(A... all) const { return emu_note_shared_memory(), (loops::name)(all...); } \
  } name;
inline namespace algorithms {
EMU_ALGORITHM(copy) EMU_ALGORITHM(copy_n) EMU_ALGORITHM(copy_if) EMU_ALGORITHM(fill) EMU_ALGORITHM(fill_n) EMU_ALGORITHM(generate)
EMU_ALGORITHM(for_each) EMU_ALGORITHM(for_each_n) EMU_ALGORITHM(transform) EMU_ALGORITHM(count) EMU_ALGORITHM(count_if)
EMU_ALGORITHM(find) EMU_ALGORITHM(find_if) EMU_ALGORITHM(all_of) EMU_ALGORITHM(any_of) EMU_ALGORITHM(none_of) EMU_ALGORITHM(equal)
EMU_ALGORITHM(min_element) EMU_ALGORITHM(max_element) EMU_ALGORITHM(minmax_element) EMU_ALGORITHM(unique) EMU_ALGORITHM(unique_copy)
EMU_ALGORITHM(remove) EMU_ALGORITHM(remove_if) EMU_ALGORITHM(remove_copy_if) EMU_ALGORITHM(replace) EMU_ALGORITHM(replace_if)
EMU_ALGORITHM(reverse) EMU_ALGORITHM(sort) EMU_ALGORITHM(stable_sort) EMU_ALGORITHM(is_sorted) EMU_ALGORITHM(merge)
EMU_ALGORITHM(inner_product) EMU_ALGORITHM(adjacent_difference) EMU_ALGORITHM(lower_bound) EMU_ALGORITHM(upper_bound)
EMU_ALGORITHM(binary_search) EMU_ALGORITHM(stable_partition) EMU_ALGORITHM(inclusive_scan) EMU_ALGORITHM(exclusive_scan)
EMU_ALGORITHM(reduce) EMU_ALGORITHM(transform_reduce) EMU_ALGORITHM(sequence) EMU_ALGORITHM(tabulate) EMU_ALGORITHM(gather)
EMU_ALGORITHM(scatter) EMU_ALGORITHM(sort_by_key) EMU_ALGORITHM(stable_sort_by_key) EMU_ALGORITHM(reduce_by_key)
EMU_ALGORITHM(unique_by_key) EMU_ALGORITHM(shuffle)
}  // namespace algorithms
}  // namespace thrust
// clang-format on
