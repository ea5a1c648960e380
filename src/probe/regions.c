// Hot regions that the program marks, through gpuguard/hot.h or NVTX.
#include <errno.h>

#include "probe/probe.h"

static const CallRow BEGIN = {.name = "gg_hot_begin", .op = OP_HOT_BEGIN};
static const CallRow END = {.name = "gg_hot_end", .op = OP_HOT_END};
static atomic_int open_count;

bool regions_open(void) {
  return atomic_load_explicit(&open_count, memory_order_relaxed) > 0;
}

unsigned regions_open_count(void) {
  int count = open_count;
  return count > 0 ? count : 0;
}

uint32_t region_begin(Thread *thread, const char *name) {
  uint32_t id = log_string(name);
  open_count++;
  record_mark(thread, &BEGIN, id);
  return id;
}

void region_end(Thread *thread, uint32_t name) {
  record_mark(thread, &END, name);
  open_count--;
}

void region_push(Thread *thread, const char *name) {
  if (thread->region_depth < MAX_REGION_DEPTH) {
    thread->regions[thread->region_depth] = region_begin(thread, name);
  }
  thread->region_depth++;
}

void region_pop(Thread *thread) {
  if (thread->region_depth && --thread->region_depth < MAX_REGION_DEPTH) {
    region_end(thread, thread->regions[thread->region_depth]);
  }
}

void regions_forked(void) {
  open_count = 0;
}

// Opens a region, or with NULL closes this thread's innermost one.
EXPORT void gg_probe_hot(const char *name) {
  int saved_errno = errno;
  Thread *thread = thread_enter();
  if (thread) {
    name ? region_push(thread, name) : region_pop(thread);
    thread_leave(thread);
  }
  errno = saved_errno;
}
