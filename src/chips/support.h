// What every part of the library needs: errors and memory.
#pragma once

#include <gpuguard/chips.h>

#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline size_t divide_up(size_t value, size_t unit) {
  return (value + unit - 1) / unit;
}

// The binary digits of a class's number.
static inline uint32_t class_digits(uint32_t classes) {
  return 32 - __builtin_clz(classes - 1);
}

// How many of them stand after the features in the samples: see data/data.h.
static inline uint32_t label_rows(uint32_t classes) {
  return classes > 2 ? class_digits(classes) : 0;
}

// Control characters in the message, which may quote a user's file, become '?'.
void chips_set_error(gg_chips_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define FAIL(error, ...) (chips_set_error(error, __VA_ARGS__), false)

// Zeroed, and aligned for the widest vector. Release with free().
void *chips_alloc(size_t count, size_t size, gg_chips_error *error);
// Makes room for `needed` items in the array that `items` points to.
bool chips_reserve(void *items, size_t *capacity, size_t needed, size_t size,
                   gg_chips_error *error);
