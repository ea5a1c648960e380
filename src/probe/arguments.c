// Records which pointers each launch passes. Any aligned word of the parameters counts, inside a
// struct too, if it points near memory that the driver allocated.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "probe/hook_support.h"

enum {
  REGION_SHIFT = 24,
  REGIONS = 1 << 20,
  RECENT = 512,
  MAX_PARAMETER_BYTES = 1 << 15,
  EXTRA_BUFFER = 1,  // CU_LAUNCH_PARAM_BUFFER_POINTER
  EXTRA_SIZE = 2,
};

#define ADDRESS_END ((uint64_t)1 << 48)

typedef struct {
  uint64_t function;
  uint32_t id, count, size;
  bool whole;  // no parameter is left out
  _Atomic uint32_t logged_sets;
  struct {
    uint16_t offset, size;
  } parameters[];
} Kernel;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map kernels;  // handle -> Kernel; never freed, as other threads may be reading one
static _Atomic(Kernel *) recent[RECENT];  // of those, to be read without the lock
static uint32_t kernel_count;
static _Atomic uint64_t lowest_allocated = ADDRESS_END, highest_allocated;  // in whole regions
static _Atomic uint64_t allocated[REGIONS / 64];  // regions of the address space, folded

static OFF_LAUNCH_PATH void mark_allocated(uint64_t address, uint64_t bytes) {
  uint64_t start = address >> REGION_SHIFT << REGION_SHIFT, lowest = lowest_allocated;
  while (start < lowest && !atomic_compare_exchange_weak(&lowest_allocated, &lowest, start))
    continue;
  uint64_t first = address >> REGION_SHIFT, last = (address + bytes) >> REGION_SHIFT;
  uint64_t top = (((last + 1) << REGION_SHIFT) - 1) % ADDRESS_END, highest = highest_allocated;
  while (top > highest && !atomic_compare_exchange_weak(&highest_allocated, &highest, top))
    continue;
  for (uint64_t region = first; region <= last && region - first < REGIONS; region++)
    allocated[region % REGIONS / 64] |= (uint64_t)1 << region % 64;
}

static inline bool is_allocated(uint64_t word) {
  uint64_t region = word >> REGION_SHIFT;
  uint64_t bits = atomic_load_explicit(&allocated[region % REGIONS / 64], memory_order_relaxed);
  return region && bits >> region % 64 & 1;
}

static int parameter_info(void *handle, bool in_library, size_t index, size_t place[2]) {
  return in_library ? DRIVER_CALL(cuKernelGetParamInfo, handle, index, &place[0], &place[1])
                    : DRIVER_CALL(cuFuncGetParamInfo, handle, index, &place[0], &place[1]);
}

// A launch takes a CUfunction or a CUkernel, and only the driver can tell which it is.
static Kernel *describe(uint64_t function) {
  void *handle = as_pointer(function);
  const char *name = NULL;
  bool in_library = DRIVER_CALL(cuFuncGetName, &name, handle) != 0;
  if (in_library && DRIVER_CALL(cuKernelGetName, &name, handle) != 0) name = NULL;
  Kernel *kernel = calloc(1, sizeof *kernel + MAX_PARAMETERS * sizeof kernel->parameters[0]);
  if (kernel) kernel->function = function;
  if (!kernel || !name) return kernel;

  LogKernel record = {
      ++kernel_count, log_string(name), images_save_for(function, in_library), 0, {0}};
  size_t place[2];
  while (record.count < MAX_PARAMETERS &&
         !parameter_info(handle, in_library, record.count, place) &&
         place[0] + place[1] < MAX_PARAMETER_BYTES) {
    kernel->parameters[record.count].offset = record.offsets[record.count] = place[0];
    kernel->parameters[record.count++].size = place[1];
    kernel->size = place[0] + place[1];
  }
  kernel->whole = kernel->size <= MAX_LOGGED_PARAMETERS &&
                  parameter_info(handle, in_library, record.count, place) != 0;
  kernel->id = record.id;
  kernel->count = record.count;
  log_write(LOG_KERNEL, &record, offsetof(LogKernel, offsets) + record.count * sizeof(uint16_t));
  return kernel;
}

static OFF_LAUNCH_PATH Kernel *look_up(uint64_t function) {
  pthread_mutex_lock(&lock);
  Kernel *kernel = as_pointer(map_get(&kernels, function));
  if (!kernel && function && (kernel = describe(function)))
    map_put(&kernels, function, (uintptr_t)kernel);
  recent[hash_mix(0, function) % RECENT] = kernel;
  pthread_mutex_unlock(&lock);
  return kernel;
}

static Kernel *kernel_of(uint64_t function) {
  Kernel *kernel = recent[hash_mix(0, function) % RECENT];
  return kernel && kernel->function == function ? kernel : look_up(function);
}

static void forget_recent(void) {
  for (size_t i = 0; i < RECENT; i++) atomic_store_explicit(&recent[i], NULL, memory_order_relaxed);
}

// Compilers set bit-fields one at a time.
static LogArgument argument(uint64_t value, uint64_t offset, uint64_t is_pointer) {
  LogArgument packed;
  memcpy(&packed, &(uint64_t){value | offset << 48 | is_pointer << 63}, sizeof packed);
  return packed;
}

// The parameters of one launch.
typedef struct {
  Kernel *kernel;
  const LogGeometry *geometry;
  void **params;
  const uint8_t *packed;
  size_t packed_size;
} Given;

// One pass finds the pointers, and hashes all else.
typedef struct {
  LogArgument *next, *end;
  uint64_t hash;
  uint64_t lowest, span;  // of all allocations, so that most words touch no page of the table
} Scan;

static OFF_LAUNCH_PATH void read_extra(Given *given, void **extra) {
  for (; extra && extra[0]; extra += 2) {
    if ((uintptr_t)extra[0] == EXTRA_BUFFER) given->packed = extra[1];
    if ((uintptr_t)extra[0] == EXTRA_SIZE && extra[1]) given->packed_size = *(size_t *)extra[1];
  }
}

// A packed buffer may end before the last parameter does, as NCCL's do.
static const uint8_t *parameter_at(const Given *given, uint32_t index, uint32_t *size) {
  size_t offset = given->kernel->parameters[index].offset;
  *size = given->kernel->parameters[index].size;
  if (given->params) return given->params[index];
  if (offset + *size > given->packed_size)
    *size = given->packed_size > offset ? given->packed_size - offset : 0;
  return given->packed + offset;
}

// The terms are added up, so that no multiplication waits for another.
static inline uint64_t term(uint64_t place, uint64_t first, uint64_t second) {
  uint64_t salt = (place + 1) * 0xd6e8feb86659fd93;
  __uint128_t product = (__uint128_t)(first ^ salt) * (second ^ (salt + 0x9e3779b97f4a7c15));
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Returns what is left of the word for the hash.
static inline uint64_t take_pointer(Scan *scan, uint64_t word, uint32_t place) {
  if (word - scan->lowest >= scan->span || !is_allocated(word) || scan->next == scan->end)
    return word;
  *scan->next++ = argument(word, place, true);
  return 0;
}

// SMALL_PARAMETERS bytes can't fill the buffer.
static inline void take_scalar(Scan *scan, uint32_t scalar, uint32_t place) {
  *scan->next = argument(scalar, place, false);
  scan->next += scalar != 0;
}

// A large block goes two words at a time. Returns how many bytes it took.
static inline uint32_t scan_by_pairs(Scan *scan, const uint8_t *bytes, uint32_t place,
                                     uint32_t size) {
  uint32_t at = 0;
  for (uint64_t first, second; at + 16 <= size; at += 16) {
    memcpy(&first, bytes + at, 8);
    memcpy(&second, bytes + at + 8, 8);
    first = take_pointer(scan, first, place + at);
    scan->hash += term(place + at, first, take_pointer(scan, second, place + at + 8));
  }
  return at;
}

// Of a kernel with few parameters, the other 32-bit words that aren't zero are kept too. It calls
// nothing, since a launch pays for each cache line of code.
static inline void scan_parameter(Scan *scan, const uint8_t *bytes, uint32_t offset, uint32_t size,
                                  bool with_scalars) {
  for (uint32_t at = 0, step; at < size; at += step) {
    uint32_t place = offset + at, left = size - at;
    uint64_t word = 0;
    if (place % 8 == 0 && left >= 16 && !with_scalars) {
      step = scan_by_pairs(scan, bytes + at, place, left);
      continue;
    }
    step = place % 8 == 0 && left >= 8 ? 8 : place % 4 == 0 && left >= 4 ? 4 : 1;
    if (step == 8) {
      memcpy(&word, bytes + at, 8);
      word = take_pointer(scan, word, place);
    } else if (step == 4) {
      memcpy(&word, bytes + at, 4);
    } else {
      word = bytes[at];
    }
    if (with_scalars && step > 1) {
      take_scalar(scan, word, place);
      take_scalar(scan, word >> 32, place + 4);
    }
    scan->hash += term(place, word, 0);
  }
}

static OFF_LAUNCH_PATH bool log_the_rest(const Given *given, const LogArgument *words,
                                         const LogArgument *end, uint64_t key) {
  Kernel *kernel = given->kernel;
  if (!parameters_afford(kernel->size, &kernel->logged_sets)) return false;
  ParameterBuffer set;
  set.key = key;
  set.geometry = *given->geometry;
  memset(set.bytes, 0, kernel->size);
  for (uint32_t i = 0, size; i < kernel->count; i++) {
    const uint8_t *bytes = parameter_at(given, i, &size);
    memcpy(set.bytes + kernel->parameters[i].offset, bytes, size);
  }
  for (const LogArgument *word = words; word < end; word++)
    if (word->is_pointer) memset(set.bytes + word->offset, 0, sizeof(uint64_t));
  parameters_log(&set, kernel->size);
  return true;
}

static uint64_t key_of_the_rest(const Given *given, const LogArgument *words, const Scan *scan) {
  const LogGeometry *geometry = given->geometry;
  if (!given->kernel->whole || !geometry->block[0]) return PARAMETERS_LEFT_OUT;
  uint64_t key = scan->hash + given->kernel->size;
  for (int axis = 0; axis < 3; axis++)
    key = hash_mix(key, (uint64_t)geometry->grid[axis] << 32 | geometry->block[axis]);
  key = key >> 16 | 1;
  return parameters_seen(key) || log_the_rest(given, words, scan->next, key) ? key
                                                                             : PARAMETERS_LEFT_OUT;
}

size_t arguments_collect(ArgumentBuffer *out, uint64_t function, const LogGeometry *geometry,
                         void **params, void **extra) {
  Kernel *kernel = kernel_of(function);
  call_foresee(AHEAD_KERNEL, kernel);
  Given given = {kernel, geometry, params, NULL, SIZE_MAX};
  if (!params) read_extra(&given, extra);
  out->kernel = kernel ? kernel->id : 0;
  out->blocks = geometry->grid[0] * geometry->grid[1] * geometry->grid[2];
  if (!kernel || !kernel->count || !(params || given.packed)) return sizeof(LogArguments);
  uint64_t lowest = atomic_load_explicit(&lowest_allocated, memory_order_relaxed);
  uint64_t highest = atomic_load_explicit(&highest_allocated, memory_order_relaxed);
  Scan scan = {out->words, out->words + MAX_ARGUMENT_WORDS, 0, lowest,
               highest >= lowest ? highest - lowest + 1 : 0};
  for (uint32_t i = 0, size; i < kernel->count; i++) {
    const uint8_t *bytes = parameter_at(&given, i, &size);
    scan_parameter(&scan, bytes, kernel->parameters[i].offset, size,
                   kernel->size <= SMALL_PARAMETERS);
  }
  bool is_full = scan.next == scan.end;  // so some pointers may be left out
  uint64_t key = is_full ? PARAMETERS_LEFT_OUT : key_of_the_rest(&given, out->words, &scan);
  scan.next -= is_full;
  *scan.next++ = argument(key, PARAMETERS_KEY_OFFSET, false);
  return sizeof(LogArguments) + (scan.next - out->words) * sizeof(LogArgument);
}

void arguments_before(ProbeCall *call) {
  if (call->record.head.op != OP_MODULE_UNLOAD) return;
  pthread_mutex_lock(&lock);
  map_clear(&kernels);  // handles may be given out again
  forget_recent();
  pthread_mutex_unlock(&lock);
}

void arguments_after(ProbeCall *call) {
  const LogCall *record = &call->record;
  if (record->flags & CALL_FAILED) return;
  if (record->head.op == OP_ALLOC && record->dst_kind <= MEMORY_MANAGED)
    mark_allocated(record->dst, record->bytes);
  ArgumentBuffer *buffer = record->head.op == OP_LAUNCH ? call_attach_begin(sizeof *buffer) : NULL;
  if (!buffer) return;
  call_attach_end(LOG_ARGUMENTS, arguments_collect(buffer, record->handle, &call->geometry,
                                                   call->params, call->extra));
}

void arguments_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  kernels = (Map){0};
  forget_recent();
  kernel_count = 0;
  parameters_forget();
}
