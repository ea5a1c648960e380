#include "check/vector.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_ROOM = 64, HUGE_PAGE = 2 << 20 };

void *table_new(size_t count, size_t item_size) {
  size_t size = MAX(count, 1) * item_size;
  if (size < HUGE_PAGE / 2) return g_aligned_alloc0(size, 1, sizeof(uint64_t));
  size_t pages = (size + HUGE_PAGE - 1) / HUGE_PAGE;
  void *table = g_aligned_alloc(pages, HUGE_PAGE, HUGE_PAGE);
  madvise(table, pages * HUGE_PAGE, MADV_HUGEPAGE);
  return memset(table, 0, size);
}

void vector_reserve(Vector *vector, size_t count, size_t item_size) {
  if (count <= vector->room) return;
  vector->room = MAX(MAX(count, FIRST_ROOM), 2 * (size_t)vector->room);
  char *data = table_new(vector->room, item_size);
  if (vector->len) memcpy(data, vector->data, vector->len * item_size);
  g_aligned_free(vector->data);
  vector->data = data;
}

void vector_clear(Vector *vector) {
  g_aligned_free(vector->data);
  *vector = (Vector){0};
}
