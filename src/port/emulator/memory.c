// Device memory, and the report that tells gpuguard what the program did.
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lanes.h"

enum { PAGE = 64 * 1024, HUGE_PAGE = 2 << 20 };  // the first is a multiple of every page size

typedef struct {
  char *start;
  size_t size;
} Allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *allocations, *reported_lines;  // search trees
static uint64_t download_checksum, freed_checksum;

static int compare_ranges(const void *left, const void *right) {
  const Allocation *a = left, *b = right;
  return a->start + a->size <= b->start ? -1 : a->start >= b->start + b->size;
}

// A page with no access follows each allocation, so that a far overrun crashes.
void *emu_allocate(size_t size) {
  if (size > (size_t)1 << 36) return NULL;
  size = (size / PAGE + 1) * PAGE;
  // The same addresses on every run, since programs print them and store them in device memory.
  static uintptr_t next_place = (uintptr_t)1 << 44;
  uintptr_t place =
      __atomic_fetch_add(&next_place, (size / HUGE_PAGE + 2) * HUGE_PAGE, __ATOMIC_RELAXED);
  char *start = mmap((void *)place, size + PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Allocation *allocation = start == MAP_FAILED ? NULL : malloc(sizeof *allocation);
  if (!allocation) return NULL;
  mprotect(start + size, PAGE, PROT_NONE);
  madvise(start, size, MADV_HUGEPAGE);
  *allocation = (Allocation){start, size};
  pthread_mutex_lock(&lock);
  tsearch(allocation, &allocations, compare_ranges);
  pthread_mutex_unlock(&lock);
  return start;
}

static Allocation *allocation_of(const void *pointer) {
  Allocation **found = tfind(&(Allocation){(char *)pointer, 1}, &allocations, compare_ranges);
  return found ? *found : NULL;
}

static inline uint64_t mix(uint64_t hash, const char *bytes, size_t size) {
  uint64_t word = 0;
  memcpy(&word, bytes, size);
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32;
}

// The emulator is compiled on the user's machine, where no hashing library is certain. Zeros give
// 0.
static uint64_t checksum(uint64_t hash, const char *bytes, size_t size) {
  uint64_t b = 0, c = 0, d = 0;  // four at a time, for speed
  const char *end = bytes + size;
  for (; end - bytes >= 32; bytes += 32) {
    hash = mix(hash, bytes, 8), b = mix(b, bytes + 8, 8);
    c = mix(c, bytes + 16, 8), d = mix(d, bytes + 24, 8);
  }
  for (; bytes < end; bytes++) hash = mix(hash, bytes, 1);
  return hash + 3 * b + 5 * c + 7 * d;
}

// Under the lock. twalk_r() could carry it, but is newer than glibc 2.28.
static uint64_t walked_sum;

static void add_contents(const void *node, VISIT visit, int depth) {
  (void)depth;
  const Allocation *allocation = *(Allocation *const *)node;
  if (visit == postorder || visit == leaf)
    walked_sum = checksum(walked_sum, allocation->start, allocation->size);
}

uint64_t emu_memory_checksum(void) {
  pthread_mutex_lock(&lock);
  walked_sum = 0;
  twalk(allocations, add_contents);
  uint64_t sum = walked_sum;
  pthread_mutex_unlock(&lock);
  return sum;
}

int emu_free(void *pointer) {
  pthread_mutex_lock(&lock);
  Allocation *allocation = allocation_of(pointer);
  bool known = allocation && allocation->start == pointer;
  if (known) {
    if (!download_checksum) freed_checksum = checksum(freed_checksum, pointer, allocation->size);
    tdelete(allocation, &allocations, compare_ranges);
    munmap(pointer, allocation->size + PAGE);
    free(allocation);
  }
  pthread_mutex_unlock(&lock);
  return known;
}

int emu_is_allocated(const void *pointer) {
  pthread_mutex_lock(&lock);
  bool known = allocation_of(pointer) != NULL;
  pthread_mutex_unlock(&lock);
  return known;
}

void emu_note_download(const void *bytes, size_t size) {
  pthread_mutex_lock(&lock);
  download_checksum = checksum(download_checksum + 1, bytes, size);
  pthread_mutex_unlock(&lock);
}

void emu_note_shared_memory(void) {
  static bool noted;
  if (!noted) emu_report("shares memory");
  noted = true;
}

// A program that copies nothing back is known by what it leaves in device memory.
__attribute__((destructor)) static void report_results(void) {
  uint64_t results = download_checksum ? download_checksum : freed_checksum + emu_memory_checksum();
  if (results) emu_report("results %016llx", (unsigned long long)results);
}

static int compare_lines(const void *a, const void *b) {
  return strcmp(a, b);
}

// Each line is written once.
void emu_report(const char *format, ...) {
  char line[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  const char *path = getenv("GPUGUARD_REPORT");
  if (!path || tfind(line, &reported_lines, compare_lines)) return;
  tsearch(strdup(line), &reported_lines, compare_lines);
  int file = open(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
  if (file < 0) return;
  dprintf(file, "%s\n", line);
  close(file);
}

void emu_lacks(const char *what) {
  emu_report("lacks %s", what);
  _exit(EXIT_FAILURE);
}
