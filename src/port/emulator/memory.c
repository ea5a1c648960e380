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

enum { PAGE = 64 * 1024 };  // a multiple of every page size

typedef struct {
  char *start;
  size_t size;
} Allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *allocations, *reported_lines;  // search trees
static uint64_t download_checksum;

static int compare_ranges(const void *left, const void *right) {
  const Allocation *a = left, *b = right;
  return a->start + a->size <= b->start ? -1 : a->start >= b->start + b->size;
}

// A page with no access follows each allocation, so that a far overrun crashes.
void *emu_allocate(size_t size) {
  if (size > (size_t)1 << 36) return NULL;
  size = (size / PAGE + 1) * PAGE;
  char *start = mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Allocation *allocation = start == MAP_FAILED ? NULL : malloc(sizeof *allocation);
  if (!allocation) return NULL;
  mprotect(start + size, PAGE, PROT_NONE);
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

int emu_free(void *pointer) {
  pthread_mutex_lock(&lock);
  Allocation *allocation = allocation_of(pointer);
  bool known = allocation && allocation->start == pointer;
  if (known) {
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

// FNV-1a. The emulator is compiled on the user's machine, where no hashing library is certain.
void emu_note_download(const void *bytes, size_t size) {
  pthread_mutex_lock(&lock);
  uint64_t hash = download_checksum ? download_checksum : 0xcbf29ce484222325;
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
  download_checksum = hash;
  pthread_mutex_unlock(&lock);
}

void emu_note_shared_memory(void) {
  static bool noted;
  if (!noted) emu_report("shares memory");
  noted = true;
}

__attribute__((destructor)) static void report_downloads(void) {
  if (download_checksum) emu_report("downloads %016llx", (unsigned long long)download_checksum);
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
