// Progress is work that is queued, memory or code that changes hands, a wait that ends, and queued
// work that the device gets through. Asking the same question again is none.
#include "probe/pulse.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "log/settings.h"
#include "probe/fork_gate.h"
#include "probe/own_threads.h"
#include "probe/ranks.h"
#include "probe/threads.h"

enum { MILLISECOND = 1000 * 1000, SECOND = 1000 * MILLISECOND, LOOKS_IN_LIMIT = 8 };

static Caller callers[MAX_CALLERS];
static _Atomic(Pulse *) pulse;
static atomic_bool tried;
static uint64_t period_ns;

static uint64_t last_progress(void) {
  return __atomic_load_n(&atomic_load(&pulse)->head.progress_ns, __ATOMIC_RELAXED);
}

static void note_progress(uint64_t now) {
  Pulse *file = atomic_load_explicit(&pulse, memory_order_relaxed);
  if (file) __atomic_store_n(&file->head.progress_ns, now, __ATOMIC_RELAXED);
}

static void publish_snapshot(PulseSnapshot *made) {
  Pulse *file = pulse;
  __atomic_fetch_add(&file->head.edition, 1, __ATOMIC_SEQ_CST);
  if (made) file->snapshot = *made;
  file->head.still = made != NULL;
  __atomic_fetch_add(&file->head.edition, 1, __ATOMIC_SEQ_CST);
}

// Only then is a context sure to be there.
static bool device_is_awaited(void) {
  for (const Caller *caller = callers; caller < callers + MAX_CALLERS; caller++) {
    if (caller->tid && (caller->inside || now_ns() - caller->polled_ns < period_ns)) return true;
  }
  return false;
}

// A thread apart, since the driver needs the program's descriptors, and may be stuck itself.
static void watch_device(void) {
  unsigned unfinished = 0;
  for (uint64_t seen = 0; own_thread_sleep(period_ns); seen = last_progress()) {
    unsigned before = unfinished;
    bool asks = seen == last_progress() && device_is_awaited();
    unfinished = asks ? timing_count_unfinished() : 0;
    if (asks && unfinished < before) note_progress(now_ns());
  }
}

static void watch_host(void) {
  static PulseSnapshot snapshot;
  PulseHead *head = &atomic_load(&pulse)->head;
  own_thread_detach_files();
  for (uint64_t seen = 0; own_thread_sleep(period_ns);) {
    log_lock();
    head->rank = rank_known();
    log_unlock();
    uint64_t now = last_progress();
    bool still = now == seen;
    seen = now;
    if (still) pulse_snapshot(&snapshot, callers, period_ns);
    if (still || head->still) publish_snapshot(still ? &snapshot : NULL);
  }
}

static Pulse *map_file(void) {
  UNDISTURBED;
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%d-XXXXXX" PULSE_SUFFIX, probe_folder(), getpid());
  int file = mkostemps(path, strlen(PULSE_SUFFIX), O_CLOEXEC);
  if (file < 0) return NULL;
  void *mapped = MAP_FAILED;
  if (file_may_reach(sizeof(Pulse)) && posix_fallocate(file, 0, sizeof(Pulse)) == 0)
    mapped = mmap(NULL, sizeof(Pulse), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return mapped == MAP_FAILED ? NULL : mapped;
}

Pulse *pulse_start(void) {
  const char *limit_ms = tried ? NULL : probe_setting(SETTING_HANG);
  if (!limit_ms) {
    tried = true;
    return pulse;
  }
  log_lock();
  Pulse *file = tried ? NULL : map_file();
  if (file) {
    period_ns = strtoull(limit_ms, NULL, 10) * MILLISECOND / LOOKS_IN_LIMIT;
    period_ns = period_ns < SECOND ? period_ns : SECOND;
    file->head.pid = getpid();
    file->head.rank = rank_identity();
    memcpy(file->head.magic, PULSE_MAGIC, sizeof file->head.magic);
    pulse = file;
  }
  bool first = !atomic_exchange(&tried, true);
  log_unlock();
  if (first) listeners_find_inherited();
  if (first && !(file && own_thread_start(watch_host) && own_thread_start(watch_device)))
    log_limitation("no file or thread could be made for --hang, so a hang would go unseen");
  return pulse;
}

static OFF_LAUNCH_PATH Caller *take_slot(void) {
  for (Caller *caller = callers; caller < callers + MAX_CALLERS; caller++) {
    pid_t none = 0;
    if (!atomic_compare_exchange_strong(&caller->tid, &none, gettid())) continue;
    caller->progress_ns = 0;
    caller->polled_ns = 0;
    caller->work_site = 0;
    caller->frame_count = 0;
    return caller;
  }
  return NULL;
}

#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

void pulse_before(Thread *thread, const ProbeCall *call) {
  if (!thread->caller && !(pulse_start() && (thread->caller = take_slot()))) return;
  SET(thread->caller->inside, call->row);
  SET(thread->caller->site, call->record.head.value);
  SET(thread->caller->base, atomic_load_explicit(&thread->last_call.base, memory_order_relaxed));
}

static bool is_progress(Caller *caller, const ProbeCall *call) {
  const LogCall *record = &call->record;
  Op op = record->head.op;
  // A launcher asks how many devices there are, and never uses one.
  if (call->result != DRIVER_SUCCESS || op == OP_INIT) return false;
  if (op == OP_COPY && caller && is_host_memory(record->dst_kind) && record->bytes <= 8) {
    bool again = caller->last_download == record->src;
    caller->last_download = record->src;
    return !again || record->duration_ns > period_ns;
  }
  return op_is_work(op) || op == OP_ALLOC || op == OP_FREE || op == OP_MODULE_LOAD ||
         op == OP_GRAPH_INSTANTIATE || record->duration_ns > period_ns;
}

void pulse_after(Thread *thread, const ProbeCall *call) {
  Caller *caller = thread->caller;
  uint64_t now = thread->returned_ns;
  bool progress = is_progress(caller, call);
  if (progress) note_progress(now);
  if (!caller) return;
  SET(caller->inside, NULL);
  if (call->result == DRIVER_NOT_READY) {
    SET(caller->polling, call->row);
    SET(caller->polled_ns, now);
  }
  if (!progress) return;
  SET(caller->progress_ns, now);
  SET(caller->work_site, call->record.head.value);
  if (now - caller->walked_ns < MILLISECOND || !thread->python.has_interpreter ||
      interpreter.is_finalizing())
    return;
  caller->walked_ns = now;
  caller->frame_count = python_frames(NULL, (uintptr_t)interpreter.this_thread_state(),
                                      caller->frames, MAX_PYTHON_FRAMES);
}

void pulse_forget(Thread *thread) {
  if (thread->caller) thread->caller->tid = 0;
}

void pulse_forked(void) {
  tried = false;
  if (!pulse) return;
  munmap(pulse, sizeof(Pulse));
  for (Caller *caller = callers; caller < callers + MAX_CALLERS; caller++) caller->tid = 0;
  pulse = NULL;
  pulse_collectives_forked();
}
