// What is known about a value: what it is, and where it lives. Where several values meet, their
// possibilities are united in a ValueSet, and the set is then read as one Value.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

// The last four are the linker's: a caller left the argument out, callers that we cannot see may
// pass anything, a function of the project gave the value, and a caller passes `**kwargs`.
enum {
  MARK_BIT_EMPTY,
  MARK_BIT_FEW,
  MARK_BIT_MANY,
  MARK_BIT_MIXED,  // an array from some callers, where others pass a number or a text
  MARK_BIT_OMITTED,
  MARK_BIT_VARIES,
  MARK_BIT_OWN,
  MARK_BIT_SPREAD,
};
#define MARKED(name) (1U << MARK_BIT_##name)

// What a table row says of its result for another row to ask about; data/check/README.md lists
// them. A value is of one sort. Where several meet, the first in this list holds.
// clang-format off
#define SORTS(X) \
  X(PLAIN, "") X(ON_HOST, "on-host") X(POOLED, "pooled") X(NOSYNC, "nosync") X(WAITS, "waits") \
  X(UPLOADS, "uploads") X(DOWNLOADS, "downloads") X(ENCODER, "encoder") X(DECODER, "decoder") \
  X(TRANSFORMER, "transformer") X(FUSED, "fused") X(SCALER, "scaler") X(LOGGER, "logger") \
  X(PREPARED, "prepared") X(CHECKED_NORMAL, "checked-normal") X(NORMAL, "normal") \
  X(VALIDATES, "validates") X(UNCHECKED, "unchecked") \
  X(REDUCTION, "reduction") X(KERNEL, "kernel") \
  X(QUEUE, "queue") /* a container that only gives its elements out one by one */ \
  X(STREAM, "stream") X(POINTER, "pointer") X(ACCELERATOR, "accelerator") X(SENT, "") /* a batch, or a part of one */ \
  X(MADE_REDUCTION, "") X(MADE_KERNEL, "") /* a function's, by its decorator */ \
  X(HANDED_BACK, "") /* a function's result that is only its argument */ \
  X(ALIAS, "") /* the result of a macro that names an API call, whose row is the constant */
#define X(name, word) SORT_##name,
typedef enum { SORTS(X) SORT_COUNT } Sort;
#undef X
// clang-format on
#define SORTED(name) (1U << SORT_##name)

// Small whole numbers follow False and True, which are 0 and 1. Of a larger one only its power of
// two is kept, and of a text only a hash.
enum {
  CONSTANT_UNKNOWN,
  CONSTANT_NONE,
  CONSTANT_FALSE,
  CONSTANT_TRUE,
  FIRST_POWER_CONSTANT = 1 << 14,
  FIRST_TEXT_CONSTANT = FIRST_POWER_CONSTANT + 64,
};

enum { RANK_UNKNOWN = 7, MOST_NESTING = 3 };

// With `nesting`, it is a container, and the other fields describe its elements.
typedef struct {
  uint32_t kind : 3;     // ValueKind
  uint32_t place : 3;    // Place
  uint32_t library : 5;  // Library
  uint32_t rank : 3;     // 0 for a single element
  uint32_t nesting : 2;
  uint32_t mapping : 1;      // the outer container is a dictionary
  uint32_t mask : 1;         // it holds booleans
  uint32_t pinned : 1;       //
  uint32_t unsure : 1;       // it may be something other than an array
  uint32_t downloaded : 1;   // it was computed from data that this function read back
  uint32_t from_caller : 1;  // it was computed from this function's arguments
  uint32_t tuple : 1;        // the outer container is one; with `mapping`, it is a set
  uint32_t some_sure : 1;    // though unsure, at least one element is an array
  uint32_t fallback : 1;     // it stands in for the array that callers usually pass
  uint32_t by_name : 1;      // only a name suggests that it is an array
  uint32_t initial : 1;      // a field starts with it, until a method stores something else
  uint32_t guessed : 1;      // only being a parameter suggests that it is an array
  // Only between functions, for `stream-race`: it is a download that nothing has waited for.
  uint32_t queued : 1, maybe_queued : 1;
  uint32_t chosen : 1;    // as an option: a default or a caller is seen to switch it on
  uint32_t grounded : 1;  // it comes from a model, from a step's input, or from a named device
  uint8_t marks;
  uint8_t sort;  // Sort
  uint16_t constant;
} Value;

static inline uint64_t value_bits(Value value) {
  uint64_t bits;
  _Static_assert(sizeof bits == sizeof value, "a value is one word");
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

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

// `sorts` has a bit for each.
static inline bool value_is_among(Value value, uint32_t sorts) {
  return sorts >> value.sort & 1;
}

// Does going through it give keys, of which nothing is known?
static inline bool value_has_keys(Value value) {
  return value.mapping && !value.tuple;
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

// What some of a group of values have. A bit that none lacks is one that all have.
typedef struct {
  uint64_t some, lacked;  // as the bits of a Value
  uint32_t libraries, device_libraries;
  uint32_t shapes;  // a bit for each pair of nesting and kind
  uint32_t places, sorts;
} Possibilities;

// A set of values, empty when zeroed. Every field is a set of bits and union is `or`, so no result
// depends on the order in which values are added.
typedef struct {
  Possibilities arrays, stand_ins, others, nothings;
} ValueSet;

void value_set_add(ValueSet *set, Value value);
ValueSet value_set_union(ValueSet a, const ValueSet *b);
// For alternatives, of which it is not known which is taken.
Value value_set_read(const ValueSet *set);
// For what callers pass: one that passes a device array is enough for a stall.
Value value_set_read_any(const ValueSet *set);
// The container of these elements.
Value value_set_read_elements(const ValueSet *set);

// The reading of the set of these two.
Value value_either(Value a, Value b);
// Where the result of an operation on arrays in these two places lives.
Place place_combined(Place a, Place b);

Value value_list_of(Value element);
// The container, with one more element.
Value value_with_element(Value container, Value element);
// What taking one item gives.
Value value_element(Value value);
// What going through it gives on one turn: of a dictionary, a key.
Value value_iterated(Value all);
// What going through all of them gives, where one array is enough for a stall.
Value value_each(Value all);
