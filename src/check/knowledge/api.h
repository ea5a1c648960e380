// What each library call does. data/check/README.md describes the tables that this reads.
#pragma once

#include "check/check.h"
#include "check/knowledge/names.h"
#include "check/knowledge/value.h"
#include "syntax/parse.h"

// LIBRARY(NAME, table, languages, whether it has GPU arrays, words that show a file uses it).
// Where a file uses several libraries of arrays, an array of unknown origin is the first one's.
#define LIBRARIES(LIBRARY)                                          \
  LIBRARY(PYTHON, python, IN_PYTHON, false, NULL)                   \
  LIBRARY(TORCH, torch, IN_PYTHON | IN_CUDA, true, "torch", "at::") \
  LIBRARY(CUPY, cupy, IN_PYTHON, true, "cupy")                      \
  LIBRARY(JAX, jax, IN_PYTHON, true, "jax")                         \
  LIBRARY(NUMBA, numba, IN_PYTHON, false, "numba")                  \
  LIBRARY(NUMPY, numpy, IN_PYTHON, false, "numpy")                  \
  LIBRARY(DISTRIBUTED, distributed, IN_PYTHON, false, NULL)         \
  LIBRARY(LOGGERS, loggers, IN_PYTHON, false, NULL)                 \
  LIBRARY(ARRAYS, arrays, IN_PYTHON | IN_CUDA, false, NULL)         \
  LIBRARY(TCH, tch, IN_RUST, true, "tch")                           \
  LIBRARY(CANDLE, candle, IN_RUST, true, NULL)                      \
  LIBRARY(CUDARC, cudarc, IN_RUST, false, NULL)                     \
  LIBRARY(WGPU, wgpu, IN_RUST, false, NULL)                         \
  LIBRARY(RUST, rust, IN_RUST, false, NULL)                         \
  LIBRARY(CUDA, cuda, IN_CUDA, false, NULL)                         \
  LIBRARY(THRUST, thrust, IN_CUDA, true, "thrust")

typedef enum {
  LIBRARY_USER,
#define LIBRARY(name, ...) LIBRARY_##name,
  LIBRARIES(LIBRARY)
#undef LIBRARY
      LIBRARY_COUNT
} Library;

typedef struct {
  unsigned languages;  // a bit for each Language
  bool has_gpu_arrays;
  const char *mentions[3];  // with none, every file may use it
  const char *name;         // of its table
} LibraryInfo;

extern const LibraryInfo LIBRARY_INFO[LIBRARY_COUNT];

// clang-format off
#define EFFECTS(X) \
  X(NONE, "-") X(READBACK, "readback") X(DOWNLOAD, "download") X(UPLOAD, "upload") \
  X(SYNC, "sync") X(ALLOC, "alloc") X(MOVE, "move") X(BUILD, "build") X(COPY, "copy") \
  X(LAUNCH, "launch") X(ROUND_TRIP, "round-trip") X(DEFAULT_STREAM, "default-stream") \
  X(CPU_DEVICE, "cpu-device") X(APPEND, "append") X(REGISTER, "register") \
  X(DEFAULT_DEVICE, "default-device") X(TYPE_TEST, "type-test") X(OPTION, "option") X(FIELDS, "fields") \
  X(STORE, "store") X(TUPLE_CLASS, "tuple-class")

#define RESULTS(X) \
  X(UNKNOWN, "-") X(NUMBER, "number") X(TEXT, "text") X(OBJECT, "object") X(MODULE, "module") \
  X(ARRAY, "array") X(NEW, "new") X(NEW_BESIDE, "new-beside") X(GPU_ARRAY, "gpu-array") \
  X(LIKELY_GPU_ARRAY, "likely-gpu-array") X(HOST_ARRAY, "host-array") X(BATCH, "batch") \
  X(GPU, "gpu") X(CPU, "cpu") X(DEVICE, "device") X(SUBJECT, "subject") X(ELEMENT, "element") \
  X(EITHER, "either") X(NOTHING, "nothing")

#define TRAITS(X) \
  X(LIST, "list") X(MAPPING, "mapping") X(TUPLE, "tuple") X(MASK, "mask") \
  X(KEEPS_MASK, "keeps-mask") X(SAME_RANK, "same-rank") X(SHAPED, "shaped") \
  X(REDUCES, "reduces") X(PINNED, "pinned") X(ITERATES, "iterates") X(PROVES, "proves") \
  X(SUGGESTS, "suggests") X(ANY_RECEIVER, "any-receiver") X(INFERRED, "inferred") \
  X(ANYWHERE, "anywhere") X(ASYNC, "async") X(NO_STREAM, "no-stream") \
  X(ANY_OPERAND, "any-operand") X(ZIPS, "zips") X(ENUMERATES, "enumerates") \
  X(OWN_STREAM, "own-stream") X(IN_STEP, "in-step") X(IN_LOOP, "in-loop") \
  X(TRANSFER, "transfer") X(UNSURE, "unsure") X(NAMESPACE, "namespace") \
  X(POLLS, "polls") X(SAVES, "saves") X(TRAINS, "trains") X(HOLDS, "holds") X(CHAINS, "chains") \
  X(SUPER, "super") X(MEMBER, "member") X(CHECKS, "checks") X(SKIPS_CHECKS, "skips-checks") \
  X(CLOCK, "clock") X(RECORDS, "records") X(AWAITS, "awaits") X(BY_POLICY, "by-policy") \
  X(MAPS, "maps") X(QUEUED, "queued") X(MAYBE, "maybe") X(PRESET, "preset") X(WARNS, "warns") X(NEEDS_HOST, "needs-host") X(ASSERTS, "asserts") X(ANOMALY, "anomaly") X(FINITE, "finite") X(ASKS, "asks") \
  X(EXPLAINS, "explains") X(DRAWS, "draws") X(PICKS_DEVICE, "picks-device") X(PICKS_LIBRARY, "picks-library") \
  X(TRACES, "traces") X(MAKES, "makes") X(CALLS, "calls") X(BINDS, "binds") X(DEFERS, "defers") X(REMOVES, "removes")

#define X(name, word) EFFECT_##name,
typedef enum { EFFECTS(X) } Effect;
#undef X
#define X(name, word) RESULT_##name,
typedef enum { RESULTS(X) } ResultKind;
#undef X
#define X(name, word) TRAIT_##name,
typedef enum { TRAITS(X) } Trait;
#undef X
// clang-format on

// An argument, by position, keyword or either. A method's receiver is at position 0.
typedef struct {
  int8_t first, last;   // positions, or -1
  const char *keyword;  // or NULL
} ArgumentRef;

enum { MOST_SCALAR_ARGUMENTS = 5 };

typedef struct ApiRow {
  uint16_t id;
  const struct ApiRow *next;  // another row of the same name
  Library library;
  Effect effect;
  ResultKind result;
  uint64_t traits;
  Sort sort;  // of its result
  int rank;
  uint16_t advice;
  ArgumentRef subject, source, device, stream, out, size, factory;
  ArgumentRef scalars[MOST_SCALAR_ARGUMENTS];  // those that it turns into host numbers
  int scalar_count;
  // The row applies only if each of these that is set holds.
  bool has_conditions;
  ArgumentRef given, absent, switched_off, not_switched_off, array, no_array, on_host, not_on_host;
  ArgumentRef switched_on, pinned, not_pinned, marked, not_marked, equal, number, mask, matrix;
  ArgumentRef on_device;
  uint32_t wanted_sorts, unwanted_sorts;
  const char *constants;  // that `equal` may be, with commas between
  int arity;
  const char *text, *no_text;
  const char *outside;  // the functions that it does not apply in, with commas between
  NameClasses receiver;
} ApiRow;

// Why a call stalls, with `%s` for the code, and what to write instead.
typedef struct {
  const char *why, *hint;
  const char *native_hint;  // for Rust and C++, or empty if the hint suits them too
} Advice;

typedef struct Api Api;

// The built-in tables, and in front of them the user's rows.
Api *api_new(const CheckApiRow *user_rows, size_t count, GError **error);
void api_free(Api *api);

// The first row of a name as the tables spell it, or NULL. It may be for another language.
const ApiRow *api_find(const Api *api, const char *name);
// NULL for 0.
const ApiRow *api_row(const Api *api, uint16_t id);
bool api_row_is_for(const Api *api, const ApiRow *row, Language language);

// The library of the arrays that the row makes: its own, if that has arrays.
Library api_array_library(const ApiRow *row, Library otherwise);
// What the row gives where that does not depend on its arguments, or else an unknown value.
Value api_fixed_value(const ApiRow *row, Library otherwise);
// Applies the traits that describe the result, such as `mask` and `list`.
Value api_wrap_result(const ApiRow *row, Value value);

// Has the user given a row for a function or method of this name?
bool api_is_configured(const Api *api, const char *name);

uint16_t advice_called(const char *key);
const Advice *advice_at(uint16_t index);

static inline bool row_has(const ApiRow *row, Trait trait) {
  return row->traits >> trait & 1;
}

// Does it pass its other arguments on to the first?
static inline bool row_forwards(const ApiRow *row) {
  return row && (row_has(row, TRAIT_CALLS) || row_has(row, TRAIT_BINDS));
}

static inline bool argument_is_set(ArgumentRef argument) {
  return argument.first >= 0 || argument.keyword;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Api, api_free)
