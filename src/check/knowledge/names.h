// What a name suggests, from the word lists in data/check/names.txt, which describes each class.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// clang-format off
#define NAME_CLASSES(X) \
  X(ENTRY) X(STEP_METHOD) X(STEPPER) X(LOSS) X(OPERATOR) X(COLD) X(SETUP) X(TEST) \
  X(OTHER_BACKEND) X(COLD_FOLDER) X(EXAMPLE_FOLDER) X(COLD_FILE) X(TEST_CLASS) \
  X(SETUP_CLASS) X(RANGE) X(EPOCH_CALL) X(STEP_COUNTER) X(IS_MISSING) X(IS_PRESENT) X(TRACED) \
  X(CACHED) X(STEP) X(EPOCH) X(REPEAT) X(STEP_CALL) X(MODEL) X(COUNTER) X(INTERVAL) \
  X(ACCUMULATION) X(RARELY_TRUE) X(RARELY_FALSE) X(ON_GPU) X(OFF_GPU) X(STORE) X(FAILURE) \
  X(ONCE_CALL) X(TENSOR) X(MASK) X(PLAIN) X(DEVICE) X(GPU) X(HOST) X(PINNED) X(LOADER) X(STREAM) \
  X(SAMPLER) X(INITIALISER) X(LOGGER) X(ACCELERATOR) X(REGISTRY) \
  X(LOOP_CALL) X(ERROR) X(SUCCESS) X(SEQUENCE) X(POSITION) X(TOKENIZER) X(EXTENT) X(DEVICE_INDEX) \
  X(BUILDER) X(CONSTRUCTOR) X(HOST_FOLDER) X(USUALLY_TRUE) X(OTHER_PLATFORM) X(COMMON_METHOD)
// clang-format on

enum {
#define X(name) NAME_BIT_##name,
  NAME_CLASSES(X)
#undef X
      NAME_CLASS_COUNT
};

typedef uint64_t NameClasses;
_Static_assert(NAME_CLASS_COUNT <= 64, "each class is a bit");
#define NAMED(name) ((NameClasses)1 << NAME_BIT_##name)

typedef uint64_t NameHash;  // 0 for no name
NameHash name_hash(const char *name);

NameClasses name_classes(const char *name);
// The class that the tables spell as `word`.
NameClasses name_class_called(const char *word);
