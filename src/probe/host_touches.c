// With --host-reads, hardware breakpoints watch a few bytes of a result that host_reads.c
// can't protect: a download into pageable memory, whose pages hold other data, and host memory that
// a kernel is given, which it may only read.
//
// A breakpoint raises no signal and fails no system call. It writes one sample to a mapped page,
// which each watched call looks at before it does anything else. It sees only its own thread.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/fork_gate.h"
#include "probe/hook_support.h"
#include "probe/probe.h"

enum {
  POINTS = 4,  // as many as the processor has
  SITES = 1024,
  FIRST_CALLS = 8,  // of a site are watched, and then one in PERIOD
  PERIOD = 509,
  MAX_POINTERS = 16,
};

typedef struct {
  uint64_t address, bytes;  // 1, 2, 4 or 8, and aligned
} Spot;

typedef struct {
  uint64_t address;
  const struct perf_event_mmap_page *pages;  // or NULL; the samples are on the second
  const Thread *owner;
  bool owner_inside;  // the driver and the probe touch it too
} Point;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Point points[POINTS];
static unsigned next_point;
static atomic_int armed;
static atomic_uint calls_at[SITES];
static bool refused;

static size_t mapping_size(void) {
  return 2 * (size_t)getpagesize();
}

static void disarm(Point *point) {
  if (!point->pages) return;
  munmap((void *)point->pages, mapping_size());
  point->pages = NULL;
  armed--;
}

// The mapping keeps the breakpoint, so no descriptor stays open.
static void *open_breakpoint(Spot spot) {
  UNDISTURBED;
  struct perf_event_attr wanted = {.type = PERF_TYPE_BREAKPOINT,
                                   .size = sizeof wanted,
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_IP,
                                   .disabled = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1,
                                   .bp_type = HW_BREAKPOINT_RW,
                                   .bp_addr = spot.address,
                                   .bp_len = spot.bytes};
  int file = (int)syscall(SYS_perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (file < 0) return NULL;
  void *pages = mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (pages != MAP_FAILED) ioctl(file, PERF_EVENT_IOC_REFRESH, 1);  // for one hit
  close(file);
  return pages == MAP_FAILED ? NULL : pages;
}

static void arm(const Thread *thread, Spot spot) {
  static bool has_worked;
  Point *point = NULL;
  for (Point *each = points; each < points + POINTS; each++) {
    if (each->pages && each->address == spot.address && each->owner == thread) return;
    if (!each->pages) point = each;
  }
  if (refused) return;
  if (!point) disarm(point = &points[next_point++ % POINTS]);
  *point = (Point){spot.address, open_breakpoint(spot), thread, false};
  armed += point->pages != NULL;
  has_worked |= point->pages != NULL;
  refused = !has_worked;
  if (refused)
    log_limitation(
        "the system allows no hardware breakpoints, so --host-reads sees only downloads into "
        "pinned memory");
}

static bool is_hit(const Point *point) {
  return point->pages && __atomic_load_n(&point->pages->data_head, __ATOMIC_ACQUIRE);
}

static void log_touch(const Point *point) {
  const uint64_t *sample = (const void *)((const char *)point->pages + getpagesize());
  LogHostTouch touch = {.address = point->address};
  if (native_frame_describe(sample[1], true, &touch.by))
    log_write(LOG_HOST_TOUCH, &touch, sizeof touch);
}

OFF_LAUNCH_PATH void host_touches_enter(const Thread *thread) {
  if (!armed) return;
  pthread_mutex_lock(&lock);
  for (Point *point = points; point < points + POINTS; point++) {
    if (is_hit(point)) {
      if (!point->owner_inside) log_touch(point);
      disarm(point);
    }
    point->owner_inside |= point->owner == thread;
  }
  pthread_mutex_unlock(&lock);
}

static bool host_can_reach(uint64_t address) {
  int attributes[] = {DRIVER_POINTER_ATTRIBUTE_MEMORY_TYPE, DRIVER_POINTER_ATTRIBUTE_IS_MANAGED};
  unsigned type = 0, managed = 0;
  DRIVER_CALL(cuPointerGetAttributes, 2U, attributes, (void *[]){&type, &managed}, address);
  return managed || type == DRIVER_MEMORYTYPE_HOST;
}

// Evenly from the first byte to the last, which covers a small result whole.
static size_t spread_spots(uint64_t start, uint64_t bytes, Spot spots[POINTS]) {
  size_t count = 0;
  for (uint64_t i = 0; bytes && i < POINTS; i++) {
    uint64_t at = start + (bytes - 1) * i / (POINTS - 1), size = sizeof(uint64_t);
    while ((at & -size) < start || (at & -size) + size > start + bytes) size /= 2;
    spots[count++] = (Spot){at & -size, size};
  }
  return count;
}

static size_t find_results(const ProbeCall *call, Spot results[POINTS]) {
  const LogCall *record = &call->record;
  bool downloads = call_effect(record->head.op, record->flags, record->dst_kind,
                               record->src_kind) == EFFECT_STAGED_DOWNLOAD;
  bool launches = record->head.op == OP_LAUNCH && !collectives_pending;
  if (!call->hooked || !call_ran(call) || !(downloads || launches)) return 0;
  unsigned number = calls_at[record->head.value % SITES]++;
  if (number >= FIRST_CALLS && number % PERIOD) return 0;
  if (downloads)
    return spread_spots(record->dst,
                        record->flags & CALL_STRIDED ? call->shape.width : record->bytes, results);
  ArgumentBuffer found;
  size_t size =
      arguments_collect(&found, record->handle, &call->geometry, call->params, call->extra);
  size_t words = (size - sizeof(LogArguments)) / sizeof(LogArgument), count = 0;
  for (size_t i = 0, asked = 0; i < words && asked < MAX_POINTERS && count < POINTS; i++) {
    asked += found.words[i].is_pointer;
    if (found.words[i].is_pointer && host_can_reach(found.words[i].value))
      results[count++] = (Spot){found.words[i].value, 1};
  }
  return count;
}

OFF_LAUNCH_PATH void host_touches_leave(const Thread *thread, const ProbeCall *call) {
  Spot results[POINTS];
  size_t count = find_results(call, results);
  if (!armed && !count) return;
  pthread_mutex_lock(&lock);
  for (Point *point = points; point < points + POINTS; point++) {
    if (point->owner != thread) continue;
    if (is_hit(point)) disarm(point);
    point->owner_inside = false;
  }
  for (size_t i = 0; i < count; i++) arm(thread, results[i]);
  pthread_mutex_unlock(&lock);
}

// A child has none of the mappings.
void host_touches_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  for (Point *point = points; point < points + POINTS; point++) point->pages = NULL;
  armed = 0;
}
