// Gives each distinct pair of driver function and stack an id, and logs it the first time.
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "probe/driver.h"
#include "probe/fork_gate.h"
#include "probe/modules.h"
#include "probe/probe.h"
#include "probe/python_memory.h"

enum {
  WAYS = 4,  // shapes kept for each hint
  // Bounds on the probe's memory. Past the first, new stacks have no frames; past the second, a
  // thread's cache starts again.
  MAX_SITES = 1 << 18,
  MAX_CACHED = 1 << 16,
};

// Under the log's lock.
static Map sites, modules, native_stacks;

static uint32_t module_id(const Module *module) {
  uint64_t key = module_key(module);
  uint32_t id = map_get(&modules, key);
  if (id || !map_put(&modules, key, modules.count + 1)) return id;
  char *path = module_path(module);
  LogModule record = {.path = log_string(path ?: "")};
  free(path);
  module_read_build_id(module, &record);
  log_write(LOG_MODULE, &record, sizeof record);
  return modules.count;
}

bool native_frame_describe(uintptr_t address, bool may_close, LogNativeFrame *out) {
  Module module;
  if (!module_at(address - 1, may_close, &module)) return false;
  log_lock();
  *out = (LogNativeFrame){module_id(&module), address - module.base};
  log_unlock();
  return true;
}

static unsigned describe_native(const NativeStack *stack, LogNativeFrame *out) {
  unsigned count = 0;
  for (unsigned i = 0; i < stack->count; i++) {
    count += native_frame_describe(stack->addresses[i], false, &out[count]);
  }
  return count;
}

static void keep_native_stack(uint32_t site, const NativeStack *native) {
  size_t size = offsetof(NativeStack, addresses) + native->count * sizeof *native->addresses;
  NativeStack *copy = malloc(size);
  if (copy && !map_put(&native_stacks, site, (uintptr_t)memcpy(copy, native, size))) free(copy);
}

const NativeStack *site_native_stack(uint32_t site) {
  log_lock();
  const NativeStack *stack = site ? as_pointer(map_get(&native_stacks, site)) : NULL;
  log_unlock();
  return stack;
}

static void log_site(const CallRow *row, const NativeStack *native, const PythonCache *python) {
  LogSite *site = malloc(sizeof *site + MAX_NATIVE_FRAMES * sizeof(LogNativeFrame) +
                         2 * MAX_PYTHON_FRAMES * sizeof(LogPythonFrame));
  if (!site) {
    log_write(LOG_SITE, &(LogSite){0}, sizeof(LogSite));
    return;
  }
  LogNativeFrame *native_frames = (void *)(site + 1);
  *site = (LogSite){log_string(row->name), describe_native(native, native_frames), 0, 0, 0};
  LogPythonFrame *python_frames = (void *)(native_frames + site->native_count);
  unsigned own = python_describe(&python->own, false, python_frames);
  site->borrowed_count = python_describe(&python->borrowed, true, python_frames + own);
  site->python_count = own + site->borrowed_count;
  site->in_backward = python_in_backward(&python->borrowed);
  log_write(LOG_SITE, site, (char *)(python_frames + site->python_count) - (char *)site);
  free(site);
}

static uint32_t intern_site(const CallRow *row, const NativeStack *native,
                            const PythonCache *python, uint64_t seed) {
  uint64_t key = XXH3_64bits_withSeed(native->addresses, native->count * sizeof(uintptr_t), seed);
  log_lock();
  uint32_t id = map_get(&sites, key);
  if (!id && sites.count < MAX_SITES && map_put(&sites, key, sites.count + 1)) {
    id = sites.count;
    log_site(row, native, python);
    if (native->shape && !python->has_interpreter) keep_native_stack(id, native);
  }
  log_unlock();
  return id;
}

static void remember(Thread *thread, uint64_t hint, const StackShape *shape, uint64_t key,
                     uint32_t site) {
  Map *shapes = &thread->native.shapes;
  if (thread->sites.count > MAX_CACHED || shapes->count > MAX_CACHED) {
    map_clear(&thread->sites);
    map_clear(shapes);
  }
  map_put(&thread->sites, key, site);
  unsigned way = 0;
  for (uint64_t known; way < WAYS && (known = map_get(shapes, hint + way)); way++) {
    if (known == (uintptr_t)shape) return;
  }
  if (way == WAYS) way = thread->native.next_way++ % WAYS;
  map_put(shapes, hint + way, (uintptr_t)shape);
}

static uint64_t seed_of(const Thread *thread, const CallRow *row) {
  return hash_mix(python_hash(&thread->python), (uintptr_t)row->name);
}

static OFF_LAUNCH_PATH uint32_t find_slowly(Thread *thread, const CallRow *row,
                                            const uintptr_t *base, uint64_t seed, uint64_t hint) {
  UNDISTURBED;
  NativeStack native;
  bool confirmed = python_confirm(&thread->python);
  const void *last = thread->python.own.count ? interpreter.eval_function : NULL;
  native_unwind(&thread->native, base, last, &native);
  uint32_t site = intern_site(row, &native, &thread->python, seed_of(thread, row));
  if (site && native.shape && confirmed) {
    remember(thread, hint, native.shape, seed ^ native_shape_hash(native.shape, base), site);
  }
  return site;
}

// A launch or an event can't stall, so it may use a borrowed stack that was read earlier.
static bool may_stall(Op op) {
  return op == OP_COPY || op == OP_ALLOC || op == OP_FREE || op == OP_STREAM_SYNC ||
         op == OP_CONTEXT_SYNC || op == OP_EVENT_SYNC || op == OP_WAKE;
}

static inline uint64_t look_up(Thread *thread, Ahead what, const Map *map, uint64_t key) {
  if (!map->slots) return 0;
  const struct MapSlot *slot = map_slot(map, key);
  foresight_note(&thread->foresight, what, slot);
  return slot->value;
}

__attribute__((noinline)) uint32_t site_here(Thread *thread, const CallRow *row, uint64_t handle) {
  const uintptr_t *base = __builtin_frame_address(0);
  python_walk(&thread->python, may_stall(row->op));
  uint64_t seed = seed_of(thread, row);
  // Whatever tells stacks apart cheaply makes it likelier that the first shape fits.
  uint64_t hint = hash_mix(seed + (row->op == OP_LAUNCH ? handle : 0), (uintptr_t)base);
  uint32_t site = 0;
  for (unsigned way = 0; way < WAYS && !site; way++) {
    const StackShape *shape =
        as_pointer(look_up(thread, AHEAD_SHAPE_SLOT, &thread->native.shapes, hint + way));
    if (!shape) break;
    foresight_note(&thread->foresight, AHEAD_SHAPE, shape);
    foresight_note(&thread->foresight, AHEAD_SHAPE_END, &shape->slots[shape->count - 1]);
    site = look_up(thread, AHEAD_SITE_SLOT, &thread->sites, seed ^ native_shape_hash(shape, base));
  }
  if (!site) site = find_slowly(thread, row, base, seed, hint);
  atomic_store_explicit(&thread->last_call.base, (uintptr_t)base, memory_order_relaxed);
  atomic_store_explicit(&thread->last_call.site, site, memory_order_relaxed);
  return site;
}

void sites_forked(void) {
  sites = modules = native_stacks = (Map){0};
  native_forked();
}
