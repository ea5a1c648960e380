// The path of one watched call: decode it, find its site, run the hooks around the real call, and
// log it. The program sees only the driver's result and errno.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "log/settings.h"
#include "probe/cuda_types.h"
#include "probe/fork_gate.h"
#include "probe/own_threads.h"
#include "probe/probe.h"
#include "probe/pulse.h"

// One pointer, so that it fits the room that the loader keeps for libraries opened late.
static _Thread_local Thread *current __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_key, main_key;
static atomic_uint thread_count;
static atomic_bool was_entered;
static bool use_hooks, watch_host, has_pulse;

enum { NEW_CODE_NS = 50 * 1000 };
enum { OWN_TIME_PERIOD = 61 };  // calls; a prime, to stay out of step with the program

// In a program built with LeakSanitizer, what the probe keeps must not fail it.
void __lsan_disable(void) __attribute__((weak, visibility("default")));
void __lsan_enable(void) __attribute__((weak, visibility("default")));

static void append_call(Thread *thread, LogCall *record) {
  bool whole = record->dst || record->src || record->bytes;
  size_t size = whole ? sizeof *record : offsetof(LogCall, dst);
  record->head.words = size / 8;
  if (!thread->attached_size) {
    log_append(record, size);
    return;
  }
  memcpy(thread->attached + thread->attached_size, record, size);
  log_append(thread->attached, thread->attached_size + size);
  thread->attached_size = 0;
}

void *call_attach_begin(size_t size) {
  Thread *thread = current;
  size_t room = sizeof thread->attached - sizeof(LogCall) - thread->attached_size;
  return log_record_size(size) > room ? NULL
                                      : thread->attached + thread->attached_size + sizeof(LogHead);
}

void call_attach_end(uint8_t type, size_t size) {
  Thread *thread = current;
  thread->attached_size += log_frame_record(thread->attached + thread->attached_size, type, size);
}

void call_foresee(Ahead what, const void *address) {
  foresight_note(&current->foresight, what, address);
}

void call_attach(uint8_t type, const void *payload, size_t size) {
  void *room = call_attach_begin(size);
  if (!room) return;
  memcpy(room, payload, size);
  call_attach_end(type, size);
}

// Logs the count of the answers held back from polls that were given up.
static OFF_LAUNCH_PATH void flush_polls(Thread *thread) {
  for (unsigned i = 0; i < thread->poll_count; i++) {
    Poll *poll = &thread->polls[i];
    if (!poll->held) continue;
    poll->first.flags |= CALL_POLLED;
    poll->first.bytes = poll->held;
    poll->first.head.words = sizeof(LogCall) / 8;
    log_append(&poll->first, sizeof(LogCall));
  }
  thread->poll_count = 0;
}

static Poll *find_poll(Thread *thread, const LogCall *query) {
  for (unsigned i = 0; i < thread->poll_count; i++) {
    const LogCall *first = &thread->polls[i].first;
    if (first->head.value == query->head.value && first->handle == query->handle &&
        first->stream == query->stream) {
      return &thread->polls[i];
    }
  }
  return NULL;
}

// A poll loop asks millions of times. Returns false for an answer that is only counted.
static __attribute__((noinline)) bool fold_query(Thread *thread, ProbeCall *call) {
  LogCall *record = &call->record;
  Poll *poll = find_poll(thread, record);
  bool pending = call->result == DRIVER_NOT_READY;
  if (!poll) {
    if (pending && thread->poll_count < MAX_POLLS) {
      thread->polls[thread->poll_count++] = (Poll){*record, 0};
    }
    return true;
  }
  if (pending) {
    poll->held++;
    return false;
  }
  record->flags |= CALL_POLLED;
  record->bytes = poll->held + 1;
  record->duration_ns += record->start_ns - poll->first.start_ns;
  record->start_ns = poll->first.start_ns;
  *poll = thread->polls[--thread->poll_count];
  return true;
}

static void append_item(Thread *thread, ProbeCall *call) {
  if (call->record.flags & CALL_STRIDED) call_attach(LOG_SHAPE, &call->shape, sizeof call->shape);
  append_call(thread, &call->record);
}

static OFF_LAUNCH_PATH void append_further_items(Thread *thread, ProbeCall *call) {
  LogCall *record = &call->record;
  record->flags |= CALL_CONTINUED;
  record->start_ns += record->duration_ns;
  record->duration_ns = 0;
  for (size_t item = 1; item < call->items; item++) {
    decode_item(thread, call, item);
    append_item(thread, call);
  }
}

static void log_call(Thread *thread, ProbeCall *call) {
  Op op = call->record.head.op;
  if (op == OP_EVENT_QUERY || op == OP_STREAM_QUERY) {
    if (!fold_query(thread, call)) return;
  } else if (thread->poll_count) {
    flush_polls(thread);
  }
  append_item(thread, call);
  if (call->items > 1 && call->result == DRIVER_SUCCESS) append_further_items(thread, call);
}

void record_mark(Thread *thread, const CallRow *row, uint64_t handle) {
  flush_polls(thread);
  LogCall record = {
      .head = {.type = LOG_CALL, .op = row->op, .value = site_here(thread, row, 0)},
      .start_ns = now_ns(),
      .thread = thread->id,
      .handle = handle,
  };
  append_call(thread, &record);
}

static OFF_LAUNCH_PATH void forbid(Thread *thread, const ProbeCall *call, const char *rule) {
  LogCall record = call->record;
  record.flags = (record.flags & ~CALL_STRIDED) | CALL_FORBIDDEN | CALL_FAILED;
  record.start_ns = now_ns();
  record.handle = log_string(rule);
  append_call(thread, &record);
  policy_enforce(call, rule);
}

static void hooks_before(ProbeCall *call, bool launch) {
#define HOOK(name, sees_launches) \
  if ((sees_launches) || !launch) name##_before(call);
#include "probe/hooks.def"
#undef HOOK
}

static void hooks_after(ProbeCall *call, bool launch) {
#define HOOK(name, sees_launches) \
  if ((sees_launches) || !launch) name##_after(call);
#include "probe/hooks.def"
#undef HOOK
}

static void before_call(Thread *thread, ProbeCall *call, bool launch) {
  if (watch_host) host_touches_enter(thread);
  decode_arguments(thread, call);
  if (!launch || captures_active()) streams_before(call);
  if (log_recording()) call->record.head.value = site_here(thread, call->row, call->record.handle);
  const char *rule = policy_broken_rule(thread, call);
  if (rule) forbid(thread, call, rule);
  call->hooked = use_hooks && log_recording();
  if (call->hooked && !thread->feeds) sampler_notice(thread, call->row->op);
  if (has_pulse) pulse_before(thread, call);
  if (call->hooked) hooks_before(call, launch);
}

static void after_call(Thread *thread, ProbeCall *call, bool launch) {
  if (call->result != DRIVER_SUCCESS) {
    call->record.flags |= CALL_FAILED;
  } else if (call->row->role_set >= ROLE_BIT(ARG_NEW_HANDLE)) {
    decode_results(call);
  }
  if (!launch) streams_after(thread, call);
  if (call->hooked) hooks_after(call, launch);
  if (has_pulse) pulse_after(thread, call);
  if (call->row->op != OP_NONE) log_call(thread, call);
  if (watch_host) host_touches_leave(thread, call);
}

// Python gives freed code's address to new code, but takes a while to make that.
static OFF_LAUNCH_PATH void confirm_site(Thread *thread, ProbeCall *call) {
  if (log_recording() && !python_confirm(&thread->python))
    call->record.head.value = site_here(thread, call->row, call->record.handle);
}

int intercept(const CallRow *row, void *real, const uint64_t *arguments) {
  int *error = &errno, saved_errno = *error;
  Thread *thread = thread_enter();
  if (!thread) {
    *error = saved_errno;
    return invoke(real, arguments);
  }
  ProbeCall call = {
      .row = row,
      .arguments = arguments,
      .record = {.head = {.type = LOG_CALL, .op = row->op}, .thread = thread->id},
      .items = 1,
  };
  if (++thread->calls % OWN_TIME_PERIOD == 0) call.entered_ns = now_ns();
  bool launch = __builtin_expect(row->op == OP_LAUNCH, true);
  before_call(thread, &call, launch);
  call.record.start_ns = now_ns();
  *error = saved_errno;
  call.result =
      row->op == OP_HOST_FUNCTION ? invoke_host_function(real, &call) : invoke(real, arguments);
  saved_errno = *error;
  uint64_t returned_ns = now_ns();
  if (call.record.start_ns - thread->returned_ns > NEW_CODE_NS || call.entered_ns)
    confirm_site(thread, &call);
  __atomic_store_n(&thread->returned_ns, returned_ns, __ATOMIC_RELAXED);
  call.record.duration_ns = returned_ns - call.record.start_ns;
  after_call(thread, &call, launch);
  foresight_advance(&thread->foresight, call.record.head.value);
  thread_leave(thread);
  *error = saved_errno;
  return call.result;
}

static void thread_free(void *state) {
  Thread *thread = state;
  sampler_forget(thread);
  pulse_forget(thread);
  flush_polls(thread);
  python_cache_clear(&thread->python);
  map_clear(&thread->sites);
  map_clear(&thread->native.shapes);
  free(thread);
  current = NULL;
  own_threads_release();
}

// The main thread keeps the probe's own running, whether or not it calls the driver.
static void main_thread_ends(void *unused) {
  (void)unused;
  own_threads_release();
}

// It frees nothing: another thread may have been changing a table, or the allocator's state.
static void forked(void) {
  fork_gate_forked();
  log_forked();
  nvtx_forked();
  python_forked();
  if (current && !current->inside) {
    current = NULL;
    pthread_setspecific(thread_key, NULL);
  }
  pthread_setspecific(main_key, &main_key);
  own_threads_forked(1 + (current != NULL));
  if (!was_entered) return;
  streams_forked();
  sites_forked();
  regions_forked();
  sampler_forked();
  host_touches_forked();
  pulse_forked();
  thread_count = 0;
#define HOOK(name, sees_launches) name##_forked();
#include "probe/hooks.def"
#undef HOOK
}

static void set_up(void) {
  use_hooks = !probe_setting(SETTING_NO_HOOKS);
  watch_host = use_hooks && probe_setting(SETTING_HOST_READS);
  has_pulse = probe_setting(SETTING_HANG);
  driver_find_all();
  python_find();
  pthread_key_create(&thread_key, thread_free);
  pthread_key_create(&main_key, main_thread_ends);
  pthread_atfork(fork_gate_close, fork_gate_open, forked);
  if (gettid() != getpid()) return;
  own_threads_retain();
  pthread_setspecific(main_key, &main_key);
}

// Looking up a symbol takes the loader's lock, and clears the program's dlerror(). Later, a
// library's constructor may hold that lock while it waits for a thread that calls the driver.
__attribute__((constructor)) static void start_process(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int saved_errno = errno;
  pthread_once(&once, set_up);
  errno = saved_errno;
}

static OFF_LAUNCH_PATH Thread *thread_new(void) {
  start_process();
  was_entered = true;
  probe_ignore_leaks();
  Thread *thread = calloc(1, sizeof *thread);
  probe_heed_leaks();
  if (!thread || pthread_setspecific(thread_key, thread) != 0) {
    free(thread);
    return NULL;
  }
  thread->id = thread_count++ % UINT16_MAX + 1;
  native_cache_init(&thread->native);
  python_cache_init(&thread->python);
  own_threads_retain();
  return thread;
}

void probe_ignore_leaks(void) {
  if (__lsan_disable) __lsan_disable();
}

void probe_heed_leaks(void) {
  if (__lsan_enable) __lsan_enable();
}

Thread *thread_enter(void) {
  if (!current) current = thread_new();
  Thread *thread = current;
  if (!thread || thread->inside) return NULL;
  __atomic_store_n(&thread->inside, true, __ATOMIC_RELAXED);
  probe_ignore_leaks();
  return thread;
}

void thread_leave(Thread *thread) {
  probe_heed_leaks();
  __atomic_store_n(&thread->inside, false, __ATOMIC_RELAXED);
}
