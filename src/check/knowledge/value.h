// What is known about a value: what it is, and where it lives.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  KIND_NOTHING,  // None, or not yet assigned; it gives way to any other value
  KIND_UNKNOWN,
  KIND_NUMBER,
  KIND_TEXT,
  KIND_ARRAY,
  KIND_DEVICE,  // such as torch.device; its place is the one that it names
  KIND_MODULE,  // a layer or model: calling it gives an array
  KIND_OBJECT,  // anything else
} ValueKind;

typedef enum {
  PLACE_UNKNOWN,
  PLACE_HOST,
  PLACE_LIKELY_HOST,
  PLACE_LIKELY_DEVICE,
  PLACE_DEVICE,
} Place;

enum { RANK_UNKNOWN = 7, MOST_NESTING = 3 };

// With `nesting`, it is a container, and the other fields describe its elements.
typedef struct {
  uint32_t kind : 3;     // ValueKind
  uint32_t place : 3;    // Place
  uint32_t library : 4;  // Library
  uint32_t rank : 3;     // 0 for a single element
  uint32_t nesting : 2;
  uint32_t mapping : 1;      // the outer container is a dictionary
  uint32_t mask : 1;         // it holds booleans
  uint32_t pinned : 1;       //
  uint32_t unsure : 1;       // it may be something other than an array
  uint32_t downloaded : 1;   // it was computed from data that this function read back
  uint32_t from_caller : 1;  // it was computed from this function's arguments
  uint32_t tuple : 1;        // the outer container is one
  uint32_t some_sure : 1;    // though unsure, at least one element is an array
  uint32_t fallback : 1;     // it stands in for the array that callers usually pass
  uint32_t by_name : 1;      // only a name suggests that it is an array
  uint32_t proved : 1;       // its kind rests on no name and no caller
  uint32_t unused_bits : 6;
} Value;

static inline Value value_of(ValueKind kind) {
  return (Value){.kind = kind, .rank = kind == KIND_NOTHING ? 0 : RANK_UNKNOWN};
}

static inline Value value_array(int library, Place place) {
  return (Value){.kind = KIND_ARRAY, .place = place, .library = library, .rank = RANK_UNKNOWN};
}

// All that is known of something computed from the value.
static inline Value value_unknown_from(Value value) {
  return (Value){.kind = KIND_UNKNOWN, .rank = RANK_UNKNOWN, .downloaded = value.downloaded};
}

// Is it of this kind itself, rather than a container of such values?
static inline bool value_is(Value value, ValueKind kind) {
  return value.kind == kind && value.nesting == 0;
}

static inline bool value_is_sure_array(Value value) {
  return value_is(value, KIND_ARRAY) && !value.unsure;
}

static inline bool value_is_open(Value value) {
  return value.nesting == 0 && (value.kind <= KIND_UNKNOWN || value.unsure);
}

static inline bool place_is_device(Place place) {
  return place >= PLACE_LIKELY_DEVICE;
}

static inline bool place_is_host(Place place) {
  return place == PLACE_HOST || place == PLACE_LIKELY_HOST;
}

// Where it is one of two things.
Place place_either(Place a, Place b);
Value value_either(Value a, Value b);
// Where the result of an operation on arrays in these two places lives.
Place place_combined(Place a, Place b);

Value value_list_of(Value element);
// The container, with one more element.
Value value_with_element(Value container, Value element);
// What iterating over it, or taking one item, gives.
Value value_element(Value value);
