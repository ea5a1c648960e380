// Native stacks. A real unwind costs microseconds, so it is done once for each stack, and notes
// where the return addresses lie: the stack's shape. From the same base, equal addresses in those
// slots mean the same stack, as each return address fixes the size of its frame and so the next
// slot. Reading them takes a few nanoseconds.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>
#include <xxhash.h>

#include "probe/driver.h"
#include "probe/probe.h"

enum { MAX_SHAPES = 1 << 15 };

typedef struct {
  const uintptr_t *base;
  const void *last;
  NativeStack *stack;
  bool regular;  // every return address lies where a call instruction leaves it
  uint32_t slots[MAX_NATIVE_FRAMES];
  const NativeCache *cache;
} Walk;

void native_cache_init(NativeCache *cache) {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void *low = NULL;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  cache->low = (uintptr_t)low;
  cache->high = cache->low + size;
}

// A coroutine's stack may be gone or shorter next time, so shapes stay within the thread's own.
static bool on_own_stack(const NativeCache *cache, const uintptr_t *slot) {
  return (uintptr_t)slot >= cache->low && (uintptr_t)slot < cache->high;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *state) {
  Walk *walk = state;
  NativeStack *stack = walk->stack;
  uintptr_t address = _Unwind_GetIP(context);
  const uintptr_t *slot = (const uintptr_t *)as_pointer(_Unwind_GetCFA(context)) - 1;
  if (!address) return _URC_END_OF_STACK;
  if (!stack->count && slot < walk->base) return _URC_NO_REASON;
  walk->regular &= slot >= walk->base && on_own_stack(walk->cache, slot) && *slot == address;
  walk->slots[stack->count] = slot - walk->base;
  stack->addresses[stack->count++] = address;
  bool last = walk->last && _Unwind_GetRegionStart(context) == (uintptr_t)walk->last;
  return last || stack->count == MAX_NATIVE_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

// Under the log's lock. Shapes are shared by all threads, and never freed.
static Map shapes;

static const StackShape *intern_shape(const uint32_t *slots, uint32_t count) {
  size_t size = count * sizeof *slots;
  uint64_t key = XXH3_64bits(slots, size) | 1;
  log_lock();
  StackShape *shape = as_pointer(map_get(&shapes, key));
  if (!shape && shapes.count < MAX_SHAPES && (shape = malloc(sizeof *shape + size))) {
    shape->count = count;
    memcpy(shape->slots, slots, size);
    map_put(&shapes, key, (uintptr_t)shape);
  }
  log_unlock();
  return shape;
}

void native_unwind(const NativeCache *cache, const uintptr_t *base, const void *last,
                   NativeStack *stack) {
  Walk walk = {base, last, stack, on_own_stack(cache, base), .cache = cache};
  stack->count = 0;
  _Unwind_Backtrace(visit_frame, &walk);
  stack->shape = walk.regular && stack->count ? intern_shape(walk.slots, stack->count) : NULL;
}

void native_forked(void) {
  shapes = (Map){0};
}

// A shape that doesn't fit reads other words of the stack, which is harmless.
__attribute__((no_sanitize("address", "thread"))) uint64_t native_shape_hash(
    const StackShape *shape, const uintptr_t *base) {
  // The products don't wait for each other, as a chain of hashes would.
  uint64_t sum = (uintptr_t)shape;
  for (uint32_t i = 0; i < shape->count; i++) {
    uint64_t product = (base[shape->slots[i]] ^ (uint64_t)i << 48) * 0x9e3779b97f4a7c15;
    sum += product ^ product >> 32;
  }
  return sum;
}
