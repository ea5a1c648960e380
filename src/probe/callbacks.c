// JAX never waits in the driver: it queues a host function, and sleeps until that has run. So in a
// process with XLA, each host function first logs where Python is at that moment.
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "probe/driver.h"
#include "probe/probe.h"

typedef struct {
  void (*function)(void *);
  void *data;
} Callback;

static const CallRow WAKE = {.name = "block_until_ready", .op = OP_WAKE};
static bool has_xla;

static int is_xla(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size, (void)data;
  return strstr(module->dlpi_name, "xla_cuda_plugin") != NULL;
}

static void look_for_xla(void) {
  has_xla = dl_iterate_phdr(is_xla, NULL);
}

static void run_callback(void *data) {
  Callback callback = *(Callback *)data;
  free(data);
  int saved_errno = errno;
  Thread *thread = thread_enter();
  if (thread) {
    record_mark(thread, &WAKE, 0);
    thread_leave(thread);
  }
  errno = saved_errno;
  callback.function(callback.data);
}

// A captured function runs many times, so it is left alone.
int invoke_host_function(void *real, const ProbeCall *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, look_for_xla);
  const uint64_t *given = call->arguments;
  bool watched = has_xla && given[1] && log_recording() && !(call->record.flags & CALL_CAPTURED) &&
                 strcmp(call->row->name, "cuLaunchHostFunc") == 0;
  Callback *callback = watched ? malloc(sizeof *callback) : NULL;
  if (!callback) return invoke(real, given);
  *callback = (Callback){as_pointer(given[1]), as_pointer(given[2])};
  uint64_t arguments[MAX_ARGUMENTS] = {given[0], (uintptr_t)run_callback, (uintptr_t)callback};
  int result = invoke(real, arguments);
  if (result != DRIVER_SUCCESS) free(callback);
  return result;
}
