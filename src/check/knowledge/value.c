#include "check/knowledge/value.h"

#include <glib.h>

enum {
  KIND_COUNT = 8,
  DEVICE_PLACES = 1 << PLACE_LIKELY_DEVICE | 1 << PLACE_DEVICE,
  HOST_PLACES = 1 << PLACE_LIKELY_HOST | 1 << PLACE_HOST,
  // These hold only if they hold of every possibility; the other marks, if of any.
  SHARED_MARKS = MARKED(EMPTY) | MARKED(FEW),
};

static Value value_from_bits(uint64_t bits) {
  Value value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static void unite(Possibilities *into, const Possibilities *more) {
  into->some |= more->some;
  into->lacked |= more->lacked;
  into->libraries |= more->libraries;
  into->device_libraries |= more->device_libraries;
  into->shapes |= more->shapes;
  into->places |= more->places;
  into->sorts |= more->sorts;
}

void value_set_add(ValueSet *set, Value value) {
  uint64_t bits = value_bits(value);
  if (bits == 0) return;
  Possibilities *group = value.kind == KIND_NOTHING ? &set->nothings
                         : value.fallback           ? &set->stand_ins
                         : value.kind == KIND_ARRAY ? &set->arrays
                                                    : &set->others;
  unite(group, &(Possibilities){
                   .some = bits,
                   .lacked = ~bits,
                   .libraries = 1U << value.library,
                   .device_libraries = place_is_device(value.place) ? 1U << value.library : 0,
                   .shapes = 1U << (value.nesting * KIND_COUNT + value.kind),
                   .places = 1U << value.place,
                   .sorts = 1U << value.sort & ~SORTED(PLAIN),
               });
}

ValueSet value_set_union(ValueSet a, const ValueSet *b) {
  unite(&a.arrays, &b->arrays);
  unite(&a.stand_ins, &b->stand_ins);
  unite(&a.others, &b->others);
  unite(&a.nothings, &b->nothings);
  return a;
}

static bool is_single(uint32_t bits) {
  return (bits & (bits - 1)) == 0;
}

static Place place_among(uint32_t places) {
  if (is_single(places)) return __builtin_ctz(places);
  if (!(places & ~DEVICE_PLACES)) return PLACE_LIKELY_DEVICE;
  return places & ~HOST_PLACES ? PLACE_UNKNOWN : PLACE_LIKELY_HOST;
}

Place place_combined(Place a, Place b) {
  if (place_is_device(a) || place_is_device(b)) return MAX(a, b);
  return place_among(1U << a | 1U << b);
}

// What the group has in common, in the shape given by its bit.
static Value read_group(const Possibilities *group, int shape) {
  Value some = value_from_bits(group->some), value = value_from_bits(~group->lacked);
  uint32_t libraries = group->device_libraries ? group->device_libraries : group->libraries;
  value.kind = shape % KIND_COUNT;
  value.nesting = shape / KIND_COUNT;
  value.place = place_among(group->places);
  value.library = libraries > 1 ? __builtin_ctz(libraries & ~1U) : 0;
  if (some.rank != value.rank) value.rank = RANK_UNKNOWN;
  if (value.nesting > 0) value.unsure = some.unsure;
  value.tuple = some.tuple && value.nesting > 0;
  value.some_sure = some.some_sure && value.nesting > 0;
  value.fallback = some.fallback;
  value.downloaded = some.downloaded;
  value.from_caller = some.from_caller;
  value.grounded = some.grounded;
  value.maybe_queued = some.maybe_queued;
  return value;
}

static Value read_arrays(const Possibilities *arrays, const Possibilities *others) {
  Value value = read_group(arrays, __builtin_ctz(arrays->shapes));
  if (!others->shapes && is_single(arrays->shapes)) return value;
  value.some_sure |= value.nesting > 0 && !value.unsure;
  value.unsure = true;
  value.downloaded |= value_from_bits(others->some).downloaded && !place_is_device(value.place);
  if (place_is_device(value.place)) {
    value.place = PLACE_LIKELY_DEVICE;
  } else if (others->shapes & 1U << KIND_UNKNOWN) {
    value.place = PLACE_UNKNOWN;
  }
  return value;
}

static Value read_others(const Possibilities *others) {
  int first = __builtin_ctz(others->shapes);
  // `"cuda" if available else "cpu"` is the GPU, for someone who is looking for GPU stalls.
  uint32_t on_device = others->places & DEVICE_PLACES;
  bool is_device = on_device && others->shapes & 1U << KIND_DEVICE;
  if (is_single(others->shapes) || is_device) {
    Value value = read_group(others, is_device ? KIND_DEVICE : first);
    if (on_device) value.place = g_bit_nth_msf(on_device, -1);
    return value;
  }
  Value unknown = value_unknown_from(value_from_bits(others->some));
  unknown.nesting = first / KIND_COUNT;
  unknown.grounded = value_from_bits(others->some).grounded;
  unknown.fallback = value_from_bits(others->some).fallback;
  return unknown;
}

static Value read_kind(const ValueSet *set) {
  Possibilities others = set->others;
  bool has_array = set->arrays.shapes & 1U << KIND_ARRAY;
  if (!has_array && set->stand_ins.shapes & 1U << KIND_ARRAY)
    return read_arrays(&set->stand_ins, &others);
  if (!has_array) unite(&others, &set->stand_ins);
  if (set->arrays.shapes) {
    // A container of arrays says nothing where the value may be no container at all.
    int nesting = __builtin_ctz(set->arrays.shapes) / KIND_COUNT;
    if (!(others.shapes & ((1U << nesting * KIND_COUNT) - 1)))
      return read_arrays(&set->arrays, &others);
    unite(&others, &set->arrays);
    others.places &= ~set->arrays.places;
    others.places |= 1U << PLACE_UNKNOWN;
  }
  if (others.shapes) return read_others(&others);
  if (!set->nothings.shapes) return value_of(KIND_NOTHING);
  return read_group(&set->nothings, g_bit_nth_msf(set->nothings.shapes, -1));
}

Value value_set_read(const ValueSet *set) {
  Value value = read_kind(set);
  Possibilities all = set->arrays;
  unite(&all, &set->stand_ins);
  unite(&all, &set->others);
  uint16_t shared = value_from_bits(~all.lacked).marks & value_from_bits(all.some).marks;
  // The linker's marks are not values, so they do not count against a constant.
  Value nothing = value_from_bits(set->nothings.some);
  if (nothing.constant || nothing.nesting) {
    all.some |= value_bits((Value){.constant = nothing.constant});
    all.lacked |= ~value_bits((Value){.constant = nothing.nesting ? 0 : nothing.constant});
  }
  Value some = value_from_bits(all.some), every = value_from_bits(~all.lacked);
  value.constant = some.constant == every.constant ? some.constant : CONSTANT_UNKNOWN;
  value.chosen = some.chosen || nothing.chosen;
  value.marks = ((some.marks | nothing.marks) & ~SHARED_MARKS) | shared;
  uint32_t sorts = all.sorts | set->nothings.sorts;
  value.sort = sorts ? __builtin_ctz(sorts) : SORT_PLAIN;
  return value;
}

Value value_set_read_any(const ValueSet *set) {
  Value value = value_set_read(set);
  if (value.kind != KIND_ARRAY || !(set->arrays.places & DEVICE_PLACES)) return value;
  value.place = MAX(value.place, PLACE_LIKELY_DEVICE);
  bool some_is_sure = value_from_bits(set->arrays.lacked).unsure;
  if (some_is_sure && set->arrays.shapes == 1U << KIND_ARRAY) value.unsure = false;
  if (set->others.shapes >> value.nesting * KIND_COUNT & (1U << KIND_NUMBER | 1U << KIND_TEXT))
    value.marks |= MARKED(MIXED);
  return value;
}

Value value_set_read_elements(const ValueSet *set) {
  Value all = value_list_of(value_set_read(set));
  bool some_is_sure = value_from_bits(set->arrays.lacked).unsure;
  all.some_sure = all.unsure && (some_is_sure || value_from_bits(set->arrays.some).some_sure);
  all.downloaded =
      value_from_bits(set->arrays.some | set->others.some | set->stand_ins.some).downloaded;
  all.fallback = set->stand_ins.shapes != 0;
  return all;
}

Value value_either(Value a, Value b) {
  if (value_bits(a) == value_bits(b) || !value_bits(b)) return a;
  if (!value_bits(a)) return b;
  ValueSet set = {0};
  value_set_add(&set, a);
  value_set_add(&set, b);
  return value_set_read(&set);
}

Value value_list_of(Value element) {
  if (element.nesting < MOST_NESTING) element.nesting++;
  element.mapping = element.tuple = false;
  element.constant = CONSTANT_UNKNOWN;
  element.marks &= ~MARKED(FEW);
  return element;
}

Value value_with_element(Value container, Value element) {
  ValueSet set = {0};
  if (container.kind != KIND_NOTHING || container.nesting > 1)
    value_set_add(&set, value_element(container));
  value_set_add(&set, element);
  Value all = value_set_read_elements(&set);
  all.some_sure |= all.unsure && container.some_sure;
  all.downloaded |= container.downloaded;
  all.mapping = container.mapping;
  all.tuple = container.tuple;
  if (container.sort == SORT_QUEUE) all.sort = SORT_QUEUE;
  return all;
}

Value value_element(Value value) {
  value.mapping = value.tuple = value.some_sure = false;
  value.constant = CONSTANT_UNKNOWN;
  if (value.sort == SORT_QUEUE) value.sort = SORT_PLAIN;
  if (value.nesting > 0) {
    value.nesting--;
    if (value.kind == KIND_NOTHING && value.nesting == 0) return value_of(KIND_UNKNOWN);
  } else if (value.kind == KIND_ARRAY) {
    value.rank = value.rank == 0 || value.rank == RANK_UNKNOWN ? RANK_UNKNOWN : value.rank - 1;
  } else if (value.kind != KIND_TEXT && value.kind != KIND_MODULE) {
    return value_unknown_from(value);
  }
  return value;
}

Value value_iterated(Value all) {
  return value_has_keys(all) ? value_of(KIND_UNKNOWN) : value_element(all);
}

Value value_each(Value all) {
  Value item = value_element(all);
  if (all.some_sure && !(all.marks & MARKED(MIXED)) && value_is(item, KIND_ARRAY) &&
      place_is_device(item.place)) {
    item.unsure = false;
    item.place = PLACE_LIKELY_DEVICE;
  }
  return item;
}
