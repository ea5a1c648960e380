#include "check/vector.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

enum { FIRST_ROOM = 16, PAGE = 4096, HUGE_PAGE = 2 << 20 };
// glibc takes no larger block from its heap.
enum { LARGEST_BLOCK = 32 << 20, HEAP_BLOCKS = 4 };

static void *with_huge_pages(void *block, size_t size) {
  size_t offset = (uintptr_t)block % PAGE;
  if (size >= HUGE_PAGE) madvise((char *)block - offset, size + offset, MADV_HUGEPAGE);
  return block;
}

// The blocks are never touched, so they cost addresses only.
static void stretch_heap(void) {
  mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
  mallopt(M_TRIM_THRESHOLD, 2 * HEAP_BLOCKS * LARGEST_BLOCK);
  void *blocks[HEAP_BLOCKS];
  for (int i = 0; i < HEAP_BLOCKS; i++) {
    blocks[i] = g_try_malloc(LARGEST_BLOCK - PAGE);
    if (blocks[i]) with_huge_pages(blocks[i], LARGEST_BLOCK - PAGE);
  }
  for (int i = 0; i < HEAP_BLOCKS; i++) g_free(blocks[i]);
}

void heap_prepare_for_tables(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, stretch_heap);
}

void *table_new(size_t count, size_t item_size) {
  size_t size = MAX(count, 1) * item_size;
  return memset(with_huge_pages(g_malloc(size), size), 0, size);
}

void vector_reserve(Vector *vector, size_t count, size_t item_size) {
  if (count <= vector->room) return;
  vector->room = MAX(MAX(count, FIRST_ROOM), 2 * (size_t)vector->room);
  size_t size = vector->room * item_size;
  vector->data = with_huge_pages(g_realloc(vector->data, size), size);
}

void vector_add_blanks(Vector *vector, size_t count, size_t item_size) {
  if (count == 0) return;
  vector_reserve(vector, vector->len + count, item_size);
  memset(vector->data + vector->len * item_size, 0, count * item_size);
  vector->len += count;
}

void vector_clear(Vector *vector) {
  g_free(vector->data);
  *vector = (Vector){0};
}
