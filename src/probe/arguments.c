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
static _Atomic uint64_t lowest_allocated = ADDRESS_END;
static _Atomic uint64_t allocated[REGIONS / 64];  // regions of the address space, folded

static OFF_LAUNCH_PATH void mark_allocated(uint64_t address, uint64_t bytes) {
  uint64_t start = address >> REGION_SHIFT << REGION_SHIFT, lowest = lowest_allocated;
  while (start < lowest && !atomic_compare_exchange_weak(&lowest_allocated, &lowest, start))
    continue;
  uint64_t first = address >> REGION_SHIFT, last = (address + bytes) >> REGION_SHIFT;
  for (uint64_t region = first; region <= last && region - first < REGIONS; region++)
    allocated[region % REGIONS / 64] |= (uint64_t)1 << region % 64;
}

// The range comes first, so that a pair of small numbers touches no page of the table.
static inline bool may_be_pointer(uint64_t word) {
  uint64_t lowest = atomic_load_explicit(&lowest_allocated, memory_order_relaxed);
  uint64_t region = word >> REGION_SHIFT;
  return word - lowest < ADDRESS_END - lowest && region &&
         allocated[region % REGIONS / 64] >> region % 64 & 1;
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

static size_t add_scalar(LogArgument *words, size_t count, const uint8_t *bytes, uint32_t offset) {
  uint32_t scalar;
  memcpy(&scalar, bytes, sizeof scalar);
  words[count] = argument(scalar, offset, false);
  return count + (scalar != 0);
}

// Pointers, and the other 32-bit words that aren't zero. SMALL_PARAMETERS bytes can't fill `words`.
static size_t scan_all(LogArgument *words, size_t count, const uint8_t *bytes, uint32_t offset,
                       uint32_t size) {
  uint32_t at = -offset % 4;
  if ((offset + at) % 8 && at + 4 <= size) {
    count = add_scalar(words, count, bytes + at, offset + at);
    at += 4;
  }
  for (uint64_t word; at + 8 <= size; at += 8) {
    memcpy(&word, bytes + at, sizeof word);
    if (may_be_pointer(word)) {
      words[count++] = argument(word, offset + at, true);
    } else {
      count = add_scalar(words, count, bytes + at, offset + at);
      count = add_scalar(words, count, bytes + at + 4, offset + at + 4);
    }
  }
  return at + 4 <= size ? add_scalar(words, count, bytes + at, offset + at) : count;
}

// Most of a large block is not pointers, and is passed over four words at a time.
static size_t scan_pointers(LogArgument *words, size_t count, const uint8_t *bytes, uint32_t offset,
                            uint32_t size) {
  uint64_t lowest = atomic_load_explicit(&lowest_allocated, memory_order_relaxed);
  uint64_t span = ADDRESS_END - lowest;
  for (uint32_t at = -offset % 8; at + 8 <= size && count < MAX_ARGUMENT_WORDS;) {
    uint64_t four[4], word;
    if (at + sizeof four <= size) {
      memcpy(four, bytes + at, sizeof four);
      if (!((four[0] - lowest < span) | (four[1] - lowest < span) | (four[2] - lowest < span) |
            (four[3] - lowest < span))) {
        at += sizeof four;
        continue;
      }
    }
    memcpy(&word, bytes + at, sizeof word);
    if (may_be_pointer(word)) words[count++] = argument(word, offset + at, true);
    at += sizeof word;
  }
  return count;
}

static const uint8_t *packed_parameters(void **extra) {
  for (; extra && extra[0]; extra += 2)
    if ((uintptr_t)extra[0] == EXTRA_BUFFER) return extra[1];
  return NULL;
}

// The parameters of one launch, with the words that were found among them.
typedef struct {
  Kernel *kernel;
  const LogGeometry *geometry;
  void **params;
  const uint8_t *packed;
  const LogArgument *words, *words_end;
} Given;

static const uint8_t *parameter_at(const Given *given, uint32_t index) {
  return given->params ? given->params[index]
                       : given->packed + given->kernel->parameters[index].offset;
}

// Of all but the pointers. It calls nothing, since a launch pays for each cache line of code.
static uint64_t hash_of_the_rest(const Given *given) {
  const LogArgument *next = given->words;
  uint64_t hash = 0;
  for (int axis = 0; axis < 3; axis++)
    hash =
        hash_mix(hash, (uint64_t)given->geometry->grid[axis] << 32 | given->geometry->block[axis]);
  for (uint32_t i = 0; i < given->kernel->count; i++) {
    const uint8_t *bytes = parameter_at(given, i);
    uint32_t offset = given->kernel->parameters[i].offset, size = given->kernel->parameters[i].size;
    for (uint32_t at = 0, step; at < size; at += step) {
      uint64_t word = 0, place = offset + at;
      step = place % 8 == 0 && at + 8 <= size ? 8 : at + 4 <= size && place % 4 == 0 ? 4 : 1;
      if (step == 8) memcpy(&word, bytes + at, 8);
      if (step == 4) memcpy(&word, bytes + at, 4);
      if (step == 1) word = bytes[at];
      while (next < given->words_end && (next->offset < place || !next->is_pointer)) next++;
      if (next < given->words_end && next->offset == place) word = 0;
      hash += hash_mix((place + 1) * 0xd6e8feb86659fd93, word);
    }
  }
  return hash;
}

static OFF_LAUNCH_PATH bool log_the_rest(const Given *given, uint64_t key) {
  Kernel *kernel = given->kernel;
  ParameterBuffer set = {key, *given->geometry, {0}};
  for (uint32_t i = 0; i < kernel->count; i++)
    memcpy(set.bytes + kernel->parameters[i].offset, parameter_at(given, i),
           kernel->parameters[i].size);
  for (const LogArgument *word = given->words; word < given->words_end; word++)
    if (word->is_pointer) memset(set.bytes + word->offset, 0, sizeof(uint64_t));
  return parameters_log(&set, kernel->size, &kernel->logged_sets);
}

static uint64_t key_of_the_rest(const Given *given) {
  if (!given->kernel->whole || !given->geometry->block[0] || !parameters_wanted())
    return PARAMETERS_LEFT_OUT;
  uint64_t key = hash_of_the_rest(given) >> 16 | 1;
  return parameters_seen(key) || log_the_rest(given, key) ? key : PARAMETERS_LEFT_OUT;
}

size_t arguments_collect(ArgumentBuffer *out, uint64_t function, const LogGeometry *geometry,
                         void **params, void **extra) {
  Kernel *kernel = kernel_of(function);
  const uint8_t *packed = params ? NULL : packed_parameters(extra);
  size_t count = 0;
  out->kernel = kernel ? kernel->id : 0;
  out->blocks = geometry->grid[0] * geometry->grid[1] * geometry->grid[2];
  uint32_t parameters = kernel && (params || packed) ? kernel->count : 0;
  for (uint32_t i = 0; i < parameters; i++) {
    uint32_t offset = kernel->parameters[i].offset;
    uint32_t size = kernel->parameters[i].size;
    const uint8_t *bytes = params ? params[i] : packed + offset;
    count = kernel->size <= SMALL_PARAMETERS
                ? scan_all(out->words, count, bytes, offset, size)
                : scan_pointers(out->words, count, bytes, offset, size);
  }
  Given given = {kernel, geometry, params, packed, out->words, out->words + count};
  if (count == MAX_ARGUMENT_WORDS)  // some pointers were left out
    out->words[count - 1] = argument(PARAMETERS_LEFT_OUT, PARAMETERS_KEY_OFFSET, false);
  else if (parameters)
    out->words[count++] = argument(key_of_the_rest(&given), PARAMETERS_KEY_OFFSET, false);
  return sizeof(LogArguments) + count * sizeof(LogArgument);
}

void arguments_before(ProbeCall *call) {
  parameters_note_call(&call->record);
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
