// A growing array for the linker's and the solver's millions of small items, where a GArray's call
// and copy for each would take a fifth of the time. `g_array_index` reads it too.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

// Empty when zeroed.
typedef struct {
  char *data;
  uint32_t len, room;
} Vector;

// Zeroed, and on huge pages if it is large: with small ones, most of a look-up in a large table is
// spent finding the page. Free it with g_aligned_free().
void *table_new(size_t count, size_t item_size);
// Makes room for at least `count` items. New room is zeroed.
void vector_reserve(Vector *vector, size_t count, size_t item_size);
void vector_clear(Vector *vector);

#define VECTOR_ADD(vector, item)                                                                  \
  do {                                                                                            \
    __typeof__(item) added = (item);                                                              \
    if ((vector)->len == (vector)->room) vector_reserve(vector, (vector)->len + 1, sizeof added); \
    memcpy((vector)->data + (vector)->len++ * sizeof added, &added, sizeof added);                \
  } while (0)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Vector, vector_clear)
