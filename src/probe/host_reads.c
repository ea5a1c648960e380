// With --host-reads, the pages that a queued download fills are protected until the host may know
// that it is done. The first access to them is logged, and the analysis decides whether it raced.
//
// A system call on a protected page fails instead of faulting, so no wait may leave a
// download protected: after every call by which the host may learn of progress, each download that
// really is done gets its pages back. The device's own writes don't go through the host's page
// tables.
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "log/settings.h"
#include "probe/hook_support.h"
#include "probe/probe.h"

enum { GUARDS = 64, MAX_RETRIES = 4096, FAULT_WAS_WRITE = 2 };

typedef struct {
  uint64_t address, bytes;  // of the download
  uint64_t first, end;      // its pages, or those that were last protected from this slot
  bool active;
  void *done;  // a CUevent, recorded after it
} Guard;

static const CallRow ACCESS = {.name = "the host", .op = OP_WAKE};
static Guard guards[GUARDS];
static unsigned next_guard;
static atomic_int active_count;
static atomic_flag busy;  // a mutex may not be taken in a signal handler
static struct sigaction previous;

static void lock(void) {
  while (atomic_flag_test_and_set_explicit(&busy, memory_order_acquire)) sched_yield();
}

static void unlock(void) {
  atomic_flag_clear_explicit(&busy, memory_order_release);
}

// Neighbours on the same pages lose their guard too, which can hide a race but harms nothing.
static void allow(Guard *guard) {
  if (!guard->active) return;
  mprotect(as_pointer(guard->first), guard->end - guard->first, PROT_READ | PROT_WRITE);
  guard->active = false;
  active_count--;
}

static void allow_range(uint64_t address, uint64_t bytes) {
  if (!active_count) return;
  lock();
  for (Guard *guard = guards; guard < guards + GUARDS; guard++)
    if (address < guard->end && guard->first < address + bytes) allow(guard);
  unlock();
}

void host_reads_allow_all(void) {
  allow_range(0, UINT64_MAX);
}

static void pass_on(int number, siginfo_t *info, void *context) {
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    sigaction(number, &previous, NULL);
    if (info->si_code <= 0) raise(number);  // a fault comes again by itself
  } else if (previous.sa_flags & SA_SIGINFO) {
    previous.sa_sigaction(number, info, context);
  } else {
    previous.sa_handler(number);
  }
}

static void on_fault(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  uint64_t address = (uintptr_t)info->si_addr;
  bool known = false, guarded = false, in_download = false;
  lock();
  for (Guard *guard = guards; info->si_code == SEGV_ACCERR && guard < guards + GUARDS; guard++) {
    if (address < guard->first || address >= guard->end) continue;
    known = true;
    guarded |= guard->active;
    in_download |= guard->active && address - guard->address < guard->bytes;
    allow(guard);
  }
  unlock();
  // The driver and the probe's hashes read these pages too, from inside a watched call.
  Thread *thread = in_download ? thread_enter() : NULL;
  if (thread) {
    bool writes = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] & FAULT_WAS_WRITE;
    LogHostAccess access = {address, site_here(thread, &ACCESS, 0), writes};
    log_write(LOG_HOST_ACCESS, &access, sizeof access);
    thread_leave(thread);
  }
  // Another thread may have lifted the guard since the fault. A fault that is none of ours comes
  // again and again.
  static _Atomic uint64_t retried;
  static atomic_int retries;
  if (guarded || atomic_exchange(&retried, address) != address) retries = 0;
  bool ours = guarded || (known && ++retries < MAX_RETRIES);
  errno = saved_errno;
  if (!ours) pass_on(number, info, context);
}

// The program may have put a handler of its own in place since the last download. Ours
// stays off the alternate stack, which may be too small to walk frames on.
static bool take_faults(void) {
  struct sigaction current, ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
  if (sigaction(SIGSEGV, NULL, &current) != 0) return false;
  if (current.sa_sigaction == on_fault) return true;
  previous = current;
  return sigaction(SIGSEGV, &ours, NULL) == 0;
}

static void protect(const ProbeCall *download) {
  const LogCall *copy = &download->record;
  uint64_t page = getpagesize();
  void *done = NULL;
  if (DRIVER_CALL(cuEventCreate, &done, (unsigned)DRIVER_EVENT_DISABLE_TIMING) != 0) return;
  if (DRIVER_CALL(cuEventRecord, done, download->stream->info.handle) == 0) {
    lock();
    Guard *guard = &guards[next_guard++ % GUARDS];
    allow(guard);
    void *old = guard->done;
    *guard = (Guard){
        copy->dst, copy->bytes, copy->dst & -page, (copy->dst + copy->bytes + page - 1) & -page,
        false,     done};
    guard->active = take_faults() &&
                    mprotect(as_pointer(guard->first), guard->end - guard->first, PROT_NONE) == 0;
    active_count += guard->active;
    unlock();
    done = old;
  }
  if (done) DRIVER_CALL(cuEventDestroy_v2, done);
}

// Asking about an event makes no access to these pages, so the lock may be held.
static void allow_finished(void) {
  lock();
  for (Guard *guard = guards; guard < guards + GUARDS; guard++)
    if (guard->active &&
        (captures_active() || DRIVER_CALL(cuEventQuery, guard->done) != DRIVER_NOT_READY))
      allow(guard);
  unlock();
}

void host_reads_before(ProbeCall *call) {
  const LogCall *record = &call->record;
  Op op = record->head.op;
  if (op == OP_COPY) allow_range(record->src, record->bytes);
  // A graph or a stream's write may signal the host unseen; after the rest, the pages may be gone.
  if (op == OP_GRAPH_LAUNCH || op == OP_STREAM_MEMORY_OP || op == OP_FREE ||
      op == OP_MODULE_UNLOAD || op == OP_CAPTURE_BEGIN)
    host_reads_allow_all();
  if (op != OP_MODULE_UNLOAD || record->handle) return;
  lock();
  for (Guard *guard = guards; guard < guards + GUARDS; guard++) guard->done = NULL;
  unlock();
}

void host_reads_after(ProbeCall *call) {
  static atomic_int wanted = -1;
  if (wanted < 0) wanted = probe_setting(SETTING_HOST_READS) != NULL;
  if (!wanted || !call_ran(call)) return;
  const LogCall *record = &call->record;
  Op op = record->head.op;
  Effect effect = call_effect(op, record->flags, record->dst_kind, record->src_kind);
  if (effect == EFFECT_QUEUED_DOWNLOAD) {
    if (call->stream && record->bytes && !(record->flags & CALL_STRIDED) && !captures_active())
      protect(call);
  } else if (active_count && (call_is_wait(call) || op == OP_STREAM_QUERY || op == OP_EVENT_QUERY ||
                              op == OP_COPY || op == OP_MEMSET)) {
    allow_finished();
  }
}

void host_reads_forked(void) {
  unlock();
  host_reads_allow_all();
  for (Guard *guard = guards; guard < guards + GUARDS; guard++) guard->done = NULL;
}
