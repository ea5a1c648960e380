#include "syntax/scratch.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <tree_sitter/api.h>

// Each allocation has its size in front of it.
enum { BLOCK_SIZE = 8 << 20, HUGE_PAGE = 2 << 20, HEADER = sizeof(size_t) };

static _Thread_local char *block, *next, *end;
static _Thread_local bool has_overflowed;

static bool is_in_block(const void *memory) {
  return (uintptr_t)memory >= (uintptr_t)block && (uintptr_t)memory < (uintptr_t)end;
}

static void *allocate(size_t size) {
  size_t needed = HEADER + (size + HEADER - 1) / HEADER * HEADER;
  if (!block || needed >= (size_t)(end - next)) {
    has_overflowed = true;
    return g_malloc(size);
  }
  memcpy(next, &size, HEADER);
  next += needed;
  return next - needed + HEADER;
}

static void *allocate_zeroed(size_t count, size_t size) {
  return count ? memset(allocate(count * size), 0, count * size) : NULL;
}

static void *reallocate(void *memory, size_t size) {
  if (!memory) return allocate(size);
  if (!is_in_block(memory)) return g_realloc(memory, size);
  size_t old_size;
  memcpy(&old_size, (char *)memory - HEADER, HEADER);
  return size <= old_size ? memory : memcpy(allocate(size), memory, old_size);
}

static void release(void *memory) {
  if (!is_in_block(memory)) g_free(memory);
}

// Before any thread can be parsing.
__attribute__((constructor)) static void install(void) {
  ts_set_allocator(allocate, allocate_zeroed, reallocate, release);
}

// With small pages, faults add a sixth to the first large file's time.
static void *block_new(void) {
  void *memory = aligned_alloc(HUGE_PAGE, BLOCK_SIZE);
  if (memory) madvise(memory, BLOCK_SIZE, MADV_HUGEPAGE);
  return memory;
}

void scratch_begin(void) {
  static GPrivate kept = G_PRIVATE_INIT(free);
  if (!g_private_get(&kept)) g_private_set(&kept, block_new());
  block = next = g_private_get(&kept);
  end = block ? block + BLOCK_SIZE : NULL;
  has_overflowed = false;
}

bool scratch_holds_all(void) {
  return block && !has_overflowed;
}

void scratch_end(void) {
  block = next = end = NULL;
}
