// Gives each distinct pair of driver function and stack an id, and logs it the first time.
#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "probe/driver.h"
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

static void read_build_id(const uint8_t *notes, size_t size, LogModule *module) {
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
    const Elf64_Nhdr *note = (const void *)(notes + at);
    size_t content = at + sizeof *note + (note->n_namesz + 3) / 4 * 4;
    at = content + (note->n_descsz + 3) / 4 * 4;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= sizeof module->build_id &&
        at <= size) {
      module->build_id_size = note->n_descsz;
      memcpy(module->build_id, notes + content, note->n_descsz);
    }
  }
}

// Lets the command notice that the file was rebuilt while the program ran.
static void find_build_id(const struct dl_find_object *object, LogModule *module) {
  const Elf64_Ehdr *file = object->dlfo_map_start;
  if (memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 || file->e_phoff != sizeof *file) return;
  const Elf64_Phdr *segments = (const void *)(file + 1);
  for (unsigned i = 0; i < file->e_phnum; i++) {
    if (segments[i].p_type != PT_NOTE) continue;
    const uint8_t *notes = as_pointer(object->dlfo_link_map->l_addr + segments[i].p_vaddr);
    read_build_id(notes, segments[i].p_memsz, module);
  }
}

static uint32_t module_id(const struct dl_find_object *object) {
  const struct link_map *loaded = object->dlfo_link_map;
  const char *name = *loaded->l_name ? loaded->l_name : "/proc/self/exe";
  uint64_t key = XXH3_64bits_withSeed(name, strlen(name), loaded->l_addr) | 1;
  uint32_t id = map_get(&modules, key);
  if (id || !map_put(&modules, key, modules.count + 1)) return id;
  char path[PATH_MAX];
  LogModule module = {.path = log_string(realpath(name, path) ? path : name)};
  find_build_id(object, &module);
  log_write(LOG_MODULE, &module, sizeof module);
  return modules.count;
}

bool native_frame_describe(uintptr_t address, LogNativeFrame *out) {
  struct dl_find_object self, object;
  if (_dl_find_object(&sites, &self) != 0 ||
      _dl_find_object(as_pointer(address - 1), &object) != 0 ||
      object.dlfo_link_map == self.dlfo_link_map) {
    return false;
  }
  log_lock();
  *out = (LogNativeFrame){module_id(&object), address - object.dlfo_link_map->l_addr};
  log_unlock();
  return true;
}

static unsigned describe_native(const NativeStack *stack, LogNativeFrame *out) {
  unsigned count = 0;
  for (unsigned i = 0; i < stack->count; i++) {
    count += native_frame_describe(stack->addresses[i], &out[count]);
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
  map_clear(&sites);
  map_clear(&modules);
  native_stacks = (Map){0};
}
