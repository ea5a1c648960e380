// A host function may tell other threads that its stream has come so far, so each first logs that
// it has started. JAX never waits in any other way: in a process with XLA, each also logs where
// Python is at that moment.
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "probe/hook_support.h"
#include "probe/modules.h"
#include "probe/probe.h"

typedef struct {
  void *function, *data;
  LogHostFunction record;
} Callback;

static const CallRow WAKE = {.name = "block_until_ready", .op = OP_WAKE};
static bool has_xla;

static void look_for_xla(void) {
  has_xla = module_is_loaded("xla_cuda_plugin");
}

static Callback announce(void *data, bool wakes) {
  Callback callback = *(Callback *)data;
  int saved_errno = errno;
  Thread *thread = thread_enter();
  free(data);
  host_reads_allow_all();
  if (callback.record.ticket) log_write(LOG_HOST_STARTED, &callback.record, sizeof callback.record);
  if (thread) {
    if (wakes) record_mark(thread, &WAKE, 0);
    thread_leave(thread);
  }
  errno = saved_errno;
  return callback;
}

static void run_function(void *data) {
  Callback callback = announce(data, has_xla);
  ((void (*)(void *))callback.function)(callback.data);
}

static void run_stream_callback(void *stream, int status, void *data) {
  Callback callback = announce(data, false);
  ((void (*)(void *, int, void *))callback.function)(stream, status, callback.data);
}

// A captured function runs many times, so it is left alone.
int invoke_host_function(void *real, const ProbeCall *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static _Atomic uint32_t tickets;
  pthread_once(&once, look_for_xla);
  const uint64_t *given = call->arguments;
  bool watched = (has_xla || call->hooked) && given[1] && log_recording() &&
                 !(call->record.flags & CALL_CAPTURED);
  Callback *callback = watched ? malloc(sizeof *callback) : NULL;
  if (!callback) return invoke(real, given);
  LogHostFunction record = {call->hooked ? ++tickets : 0, call->record.stream};
  *callback = (Callback){as_pointer(given[1]), as_pointer(given[2]), record};
  if (record.ticket) call_attach(LOG_HOST_QUEUED, &record, sizeof record);
  uintptr_t wrapper = strcmp(call->row->name, "cuStreamAddCallback") == 0
                          ? (uintptr_t)run_stream_callback
                          : (uintptr_t)run_function;
  uint64_t arguments[MAX_ARGUMENTS] = {given[0], wrapper, (uintptr_t)callback, given[3]};
  int result = invoke(real, arguments);
  if (result != DRIVER_SUCCESS) free(callback);
  return result;
}
