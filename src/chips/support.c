#include "chips/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

void chips_set_error(gg_chips_error *error, const char *format, ...) {
  if (!error) return;
  gg_chips_error next;  // the arguments may point into *error
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(next.message, sizeof next.message, format, arguments);
  va_end(arguments);
  for (char *c = next.message; *c; c++) {
    if ((unsigned char)*c < ' ' || *c == '\x7f') *c = '?';
  }
  *error = next;
}

void *chips_alloc(size_t count, size_t size, gg_chips_error *error) {
  size_t bytes = 0;
  void *memory = NULL;
  if (__builtin_mul_overflow(count, size, &bytes) ||
      posix_memalign(&memory, ALIGNMENT, MAX_OF(bytes, 1)) != 0) {
    chips_set_error(error, "out of memory");
    return NULL;
  }
  return memset(memory, 0, bytes);
}

bool chips_reserve(void *items, size_t *capacity, size_t needed, size_t size,
                   gg_chips_error *error) {
  if (needed <= *capacity) return true;
  size_t larger = MAX_OF(needed, 2 * *capacity);
  void *array = NULL;
  memcpy(&array, items, sizeof array);
  array = reallocarray(array, larger, size);
  if (!array) return FAIL(error, "out of memory");
  memcpy(items, &array, sizeof array);
  *capacity = larger;
  return true;
}
