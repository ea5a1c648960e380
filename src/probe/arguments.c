// Records which pointers each launch passes. Any aligned word of the parameters counts, inside a
// struct too, if it points near memory that the driver allocated.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "probe/hook_support.h"

enum {
  REGION_SHIFT = 24,
  REGIONS = 1 << 20,
  MAX_PARAMETER_BYTES = 1 << 15,
  EXTRA_BUFFER = 1,  // CU_LAUNCH_PARAM_BUFFER_POINTER
};

typedef struct {
  uint32_t id, count, size;
  struct {
    uint16_t offset, size;
  } parameters[];
} Kernel;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map kernels;  // handle -> Kernel; never freed, as other threads may be reading one
static uint32_t kernel_count;
static _Atomic uint64_t lowest_allocated = (uint64_t)1 << 48;
static _Atomic uint64_t allocated[REGIONS / 64];  // regions of the address space, folded

static void mark_allocated(uint64_t address, uint64_t bytes) {
  uint64_t start = address >> REGION_SHIFT << REGION_SHIFT, lowest = lowest_allocated;
  while (start < lowest && !atomic_compare_exchange_weak(&lowest_allocated, &lowest, start))
    continue;
  uint64_t first = address >> REGION_SHIFT, last = (address + bytes) >> REGION_SHIFT;
  for (uint64_t region = first; region <= last && region - first < REGIONS; region++)
    allocated[region % REGIONS / 64] |= (uint64_t)1 << region % 64;
}

static bool may_be_pointer(uint64_t word) {
  uint64_t region = word >> REGION_SHIFT;
  return region && word >> 48 == 0 && allocated[region % REGIONS / 64] >> region % 64 & 1;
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
  kernel->id = record.id;
  kernel->count = record.count;
  log_write(LOG_KERNEL, &record, offsetof(LogKernel, offsets) + record.count * sizeof(uint16_t));
  return kernel;
}

static const Kernel *kernel_of(uint64_t function) {
  pthread_mutex_lock(&lock);
  Kernel *kernel = as_pointer(map_get(&kernels, function));
  if (!kernel && function && (kernel = describe(function)))
    map_put(&kernels, function, (uintptr_t)kernel);
  pthread_mutex_unlock(&lock);
  return kernel;
}

static size_t scan(LogArgument *words, size_t count, const uint8_t *bytes, uint32_t offset,
                   uint32_t size, bool with_scalars) {
  for (uint32_t at = -offset % 4; at + 4 <= size && count < MAX_ARGUMENT_WORDS; at += 4) {
    uint64_t word = 0;
    uint32_t scalar;
    if ((offset + at) % 8 == 0 && at + 8 <= size) memcpy(&word, bytes + at, 8);
    memcpy(&scalar, bytes + at, 4);
    if (may_be_pointer(word)) {
      words[count++] = (LogArgument){word, offset + at, true};
      at += 4;
    } else if (with_scalars && scalar) {
      words[count++] = (LogArgument){scalar, offset + at, false};
    }
  }
  return count;
}

// Most of a large block is not pointers, and is passed over four words at a time.
static size_t scan_pointers(LogArgument *words, size_t count, const uint8_t *bytes, uint32_t offset,
                            uint32_t size) {
  uint64_t lowest = atomic_load_explicit(&lowest_allocated, memory_order_relaxed);
  uint64_t span = ((uint64_t)1 << 48) - lowest;
  uint32_t at = -offset % 8;
  for (uint64_t four[4]; at + sizeof four <= size; at += sizeof four) {
    memcpy(four, bytes + at, sizeof four);
    if (!((four[0] - lowest < span) | (four[1] - lowest < span) | (four[2] - lowest < span) |
          (four[3] - lowest < span)))
      continue;
    for (uint32_t i = 0; i < 4 && count < MAX_ARGUMENT_WORDS; i++)
      if (four[i] - lowest < span && may_be_pointer(four[i]))
        words[count++] = (LogArgument){four[i], offset + at + 8 * i, true};
  }
  return at < size ? scan(words, count, bytes + at, offset + at, size - at, false) : count;
}

static const uint8_t *packed_parameters(void **extra) {
  for (; extra && extra[0]; extra += 2)
    if ((uintptr_t)extra[0] == EXTRA_BUFFER) return extra[1];
  return NULL;
}

size_t arguments_collect(ArgumentBuffer *out, uint64_t function, void **params, void **extra) {
  const Kernel *kernel = kernel_of(function);
  const uint8_t *packed = params ? NULL : packed_parameters(extra);
  size_t count = 0;
  out->kernel = kernel ? kernel->id : 0;
  for (uint32_t i = 0; kernel && (params || packed) && i < kernel->count; i++) {
    uint32_t offset = kernel->parameters[i].offset;
    uint32_t size = kernel->parameters[i].size;
    const uint8_t *bytes = params ? params[i] : packed + offset;
    count = kernel->size <= SMALL_PARAMETERS
                ? scan(out->words, count, bytes, offset, size, true)
                : scan_pointers(out->words, count, bytes, offset, size);
  }
  return sizeof(LogArguments) + count * sizeof(LogArgument);
}

void arguments_before(ProbeCall *call) {
  if (call->record.head.op != OP_MODULE_UNLOAD) return;
  pthread_mutex_lock(&lock);
  map_clear(&kernels);  // handles may be given out again
  pthread_mutex_unlock(&lock);
}

void arguments_after(ProbeCall *call) {
  const LogCall *record = &call->record;
  if (record->flags & CALL_FAILED) return;
  if (record->head.op == OP_ALLOC && record->dst_kind <= MEMORY_MANAGED)
    mark_allocated(record->dst, record->bytes);
  if (record->head.op != OP_LAUNCH) return;
  ArgumentBuffer buffer;
  buffer.blocks = call_blocks(call);
  size_t size = arguments_collect(&buffer, record->handle, call->params, call->extra);
  call_attach(LOG_ARGUMENTS, &buffer, size);
}

void arguments_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  kernels = (Map){0};
  kernel_count = 0;
}
