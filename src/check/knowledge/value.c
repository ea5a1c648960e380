#include "check/knowledge/value.h"

#include <glib.h>

Place place_either(Place a, Place b) {
  if (a == b) return a;
  if (place_is_device(a) && place_is_device(b)) return PLACE_LIKELY_DEVICE;
  return place_is_host(a) && place_is_host(b) ? PLACE_LIKELY_HOST : PLACE_UNKNOWN;
}

Place place_combined(Place a, Place b) {
  if (place_is_device(a) || place_is_device(b)) return MAX(a, b);
  return place_either(a, b);
}

static Value either_of_same_kind(Value a, Value b) {
  Value both = a;
  both.place = place_either(a.place, b.place);
  // `"cuda" if available else "cpu"` is the GPU, for someone who is looking for GPU stalls.
  if (a.kind != KIND_ARRAY && place_is_device(MAX(a.place, b.place)))
    both.place = MAX(a.place, b.place);
  both.library = place_is_device(b.place) && !place_is_device(a.place) ? b.library : a.library;
  both.rank = a.rank == b.rank ? a.rank : RANK_UNKNOWN;
  both.mapping = a.mapping && b.mapping;
  both.tuple = a.tuple || b.tuple;
  both.some_sure = a.some_sure || b.some_sure;
  both.fallback = a.fallback || b.fallback;
  both.proved = a.proved && b.proved;
  both.mask = a.mask && b.mask;
  both.pinned = a.pinned && b.pinned;
  both.unsure = a.nesting > 0 ? a.unsure || b.unsure : a.unsure && b.unsure;
  both.downloaded = a.downloaded || b.downloaded;
  both.from_caller = a.from_caller || b.from_caller;
  return both;
}

Value value_either(Value a, Value b) {
  if (a.kind != b.kind) a.proved = b.proved = false;
  if (a.kind == KIND_NOTHING) return b.kind == KIND_NOTHING && a.nesting > b.nesting ? a : b;
  if (b.kind == KIND_NOTHING) return a;
  if (a.fallback != b.fallback && value_is(a.fallback ? b : a, KIND_ARRAY))
    return a.fallback ? b : a;
  if (a.kind == b.kind && a.nesting == b.nesting) return either_of_same_kind(a, b);
  if (value_is(b, KIND_ARRAY) || (b.kind == KIND_DEVICE && a.kind != KIND_ARRAY)) {
    Value first = a;
    a = b;
    b = first;
  }
  if (value_is(a, KIND_ARRAY)) {
    a.unsure = true;
    a.place = place_either(a.place, place_is_device(a.place) ? PLACE_LIKELY_DEVICE
                                    : b.kind == KIND_UNKNOWN ? PLACE_UNKNOWN
                                                             : a.place);
    return a;
  }
  if (value_is(a, KIND_DEVICE) && place_is_device(a.place)) return a;
  Value unknown = value_of(KIND_UNKNOWN);
  unknown.nesting = MIN(a.nesting, b.nesting);
  unknown.downloaded = a.downloaded || b.downloaded;
  return unknown;
}

Value value_list_of(Value element) {
  if (element.nesting < MOST_NESTING) element.nesting++;
  element.mapping = element.tuple = false;
  return element;
}

Value value_with_element(Value container, Value element) {
  bool is_empty = container.kind == KIND_NOTHING && container.nesting <= 1;
  Value held = is_empty ? value_of(KIND_NOTHING) : value_element(container);
  Value all = value_list_of(value_either(held, element));
  all.some_sure = all.unsure && (container.some_sure || value_is_sure_array(held) ||
                                 value_is_sure_array(element));
  all.downloaded = container.downloaded || element.downloaded;
  all.fallback = container.fallback || element.fallback;
  all.mapping = container.mapping;
  all.tuple = container.tuple;
  return all;
}

Value value_element(Value value) {
  value.mapping = value.tuple = value.some_sure = false;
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
