// Allocations and copies, which wait when the real driver's do.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

typedef enum { PAGEABLE, PINNED, DEVICE, MANAGED } Kind;

typedef struct Block {
  char *start;
  size_t size;
  Kind kind;
  struct Block *next;
} Block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Block *blocks;
static _Atomic size_t device_bytes;

static char *bytes_at(CUdeviceptr address) {
  return (char *)(uintptr_t)address;
}

static void *add_block(void *start, size_t size, Kind kind) {
  Block *block = malloc(sizeof *block);
  pthread_mutex_lock(&lock);
  *block = (Block){start, size, kind, blocks};
  blocks = block;
  if (kind == DEVICE) device_bytes += size;
  pthread_mutex_unlock(&lock);
  return start;
}

static void *remove_block(void *start) {
  pthread_mutex_lock(&lock);
  Block **link = &blocks;
  while (*link && (*link)->start != start) link = &(*link)->next;
  Block *block = *link;
  if (block) *link = block->next;
  if (block && block->kind == DEVICE) device_bytes -= block->size;
  pthread_mutex_unlock(&lock);
  free(block);
  return start;
}

static Kind kind_of(CUdeviceptr address) {
  Kind kind = PAGEABLE;
  pthread_mutex_lock(&lock);
  for (const Block *block = blocks; block; block = block->next) {
    if (address - (uintptr_t)block->start < block->size) kind = block->kind;
  }
  pthread_mutex_unlock(&lock);
  return kind;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total) {
  const char *size = getenv("TEST_DRIVER_MEMORY");
  *total = size ? strtoull(size, NULL, 10) : (size_t)80 << 30;
  *free_bytes = *total - device_bytes;
  return 0;
}

// A real driver's addresses are high, and the probe takes low ones for numbers. But the heap of a
// program that is not position-independent starts anywhere near zero; a block this large is mapped.
static void *high_memory(size_t size) {
  enum { ALWAYS_MAPPED = 64 << 20 };
  void *start = calloc(1, size);
  if ((uintptr_t)start > UINT32_MAX) return start;
  free(start);
  return calloc(1, size + ALWAYS_MAPPED);
}

static int allocate(void *result, size_t size, Kind kind) {
  enum { OUT_OF_MEMORY = 2 };
  if (!result) return INVALID_VALUE;
  size_t free_bytes, total;
  cuMemGetInfo_v2(&free_bytes, &total);
  if (kind == DEVICE && size > free_bytes) return OUT_OF_MEMORY;
  void *start = add_block(high_memory(size), size, kind);
  memcpy(result, &start, sizeof start);
  return 0;
}

int cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  return allocate(address, size, DEVICE);
}

int cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                       unsigned element) {
  *pitch = (width + 511) / 512 * 512;
  return allocate(address, *pitch * height, DEVICE);
}

int cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
  return allocate(address, size, MANAGED);
}

int cuMemHostAlloc(void **address, size_t size, unsigned flags) {
  return allocate(address, size, PINNED);
}

int cuMemHostRegister_v2(void *address, size_t size, unsigned flags) {
  add_block(address, size, PINNED);
  return 0;
}

int cuMemHostUnregister(void *address) {
  remove_block(address);
  return 0;
}

int cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
  return allocate(address, size, DEVICE);
}

int cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  free(remove_block(bytes_at(address)));
  return 0;
}

int cuMemFree_v2(CUdeviceptr address) {
  cuMemFreeAsync(address, NULL);
  return cuCtxSynchronize();
}

int cuMemFreeHost(void *address) {
  return cuMemFree_v2((uintptr_t)address);
}

int cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                           CUdeviceptr address) {
  static const unsigned TYPES[] = {0, DRIVER_MEMORYTYPE_HOST, DRIVER_MEMORYTYPE_DEVICE,
                                   DRIVER_MEMORYTYPE_DEVICE};
  Kind kind = kind_of(address);
  for (unsigned i = 0; i < count; i++) {
    if (attributes[i] == DRIVER_POINTER_ATTRIBUTE_MEMORY_TYPE) *(unsigned *)values[i] = TYPES[kind];
    if (attributes[i] == DRIVER_POINTER_ATTRIBUTE_IS_MANAGED)
      *(unsigned *)values[i] = kind == MANAGED;
  }
  return 0;
}

int cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
  enum { BYTES_PER_NS = 10 };
  if (!dst || !src) return INVALID_VALUE;
  memmove(bytes_at(dst), bytes_at(src), size);
  enqueue(stream, size / BYTES_PER_NS);
  return kind_of(dst) == PAGEABLE ? cuStreamSynchronize(stream) : 0;
}

int cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t size) {
  int result = cuMemcpyAsync(dst, src, size, NULL);
  return result || (kind_of(dst) >= DEVICE && kind_of(src) >= DEVICE) ? result
                                                                      : cuStreamSynchronize(NULL);
}

int cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t size) {
  return cuMemcpy(dst, (uintptr_t)src, size);
}

int cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t size) {
  return cuMemcpy((uintptr_t)dst, src, size);
}

int cuMemcpyDtoD_v2(CUdeviceptr dst, CUdeviceptr src, size_t size) {
  return cuMemcpy(dst, src, size);
}

int cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
  return cuMemcpyAsync(dst, (uintptr_t)src, size, stream);
}

int cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t size, CUstream stream) {
  return cuMemcpyAsync((uintptr_t)dst, src, size, stream);
}

int cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src,
                      CUcontext src_context, size_t size, CUstream stream) {
  return cuMemcpyAsync(dst, src, size, stream);
}

static CUdeviceptr start_of(const CopyMemory *memory) {
  return memory->type == DRIVER_MEMORYTYPE_HOST ? memory->host : memory->device;
}

int cuMemcpy2D_v2(const Copy2D *copy) {
  if (!copy) return INVALID_VALUE;
  for (size_t y = 0; y < copy->height; y++) {
    cuMemcpy(start_of(&copy->dst.memory) + (copy->dst.y + y) * copy->dst.pitch + copy->dst.x,
             start_of(&copy->src.memory) + (copy->src.y + y) * copy->src.pitch + copy->src.x,
             copy->width);
  }
  return 0;
}

// Only for dense blocks.
int cuMemcpy3DAsync_v2(const Copy3D *copy, CUstream stream) {
  return cuMemcpyAsync(start_of(&copy->dst.memory), start_of(&copy->src.memory),
                       copy->width * copy->height * copy->depth, stream);
}

int cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                          void *attributes, size_t *indexes, size_t attribute_count,
                          CUstream stream) {
  for (size_t i = 0; i < count; i++) cuMemcpyAsync(dsts[i], srcs[i], sizes[i], stream);
  return 0;
}

int cuMemcpyBatchAsync(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                       void *attributes, size_t *indexes, size_t attribute_count, size_t *failed,
                       CUstream stream) {
  *failed = SIZE_MAX;
  return cuMemcpyBatchAsync_v2(dsts, srcs, sizes, count, attributes, indexes, attribute_count,
                               stream);
}

int cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t count, CUstream stream) {
  memset(bytes_at(dst), value, count);
  return 0;
}

int cuMemsetD8_v2(CUdeviceptr dst, unsigned char value, size_t count) {
  cuMemsetD8Async(dst, value, count, NULL);
  return kind_of(dst) == DEVICE ? 0 : cuStreamSynchronize(NULL);
}

int cuMemPrefetchAsync(CUdeviceptr address, size_t size, int device, CUstream stream) {
  return 0;
}
