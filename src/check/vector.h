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

// With small pages, most of a look-up in a large table is spent finding the page, and each step of
// the analysis would fault in what the last one gave back. This keeps the heap, on huge pages.
void heap_prepare_for_tables(void);
// Zeroed, and on huge pages if it is large. Free it with g_free().
void *table_new(size_t count, size_t item_size);
// Makes room for at least `count` items.
void vector_reserve(Vector *vector, size_t count, size_t item_size);
void vector_add_blanks(Vector *vector, size_t count, size_t item_size);
void vector_clear(Vector *vector);

#define VECTOR_ADD(vector, item)                                                                  \
  do {                                                                                            \
    __typeof__(item) added = (item);                                                              \
    if ((vector)->len == (vector)->room) vector_reserve(vector, (vector)->len + 1, sizeof added); \
    memcpy((vector)->data + (vector)->len++ * sizeof added, &added, sizeof added);                \
  } while (0)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Vector, vector_clear)
