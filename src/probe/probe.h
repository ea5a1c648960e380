// What the parts of the probe share. It lives inside the watched program as libcuda.so.1:
//
//   shim.c       the exports, and cuGetProcAddress
//   intercept.c  the path of one call
//   decode.c     arguments to a record
//   streams.c    stream handles to ids; capture
//   sites.c      a call's stack to an id, from unwind.c and python.c
//   sampler.c    what threads do between calls, from sample_python.c and sample_native.c
//   census.c     what all of a server's threads do, from threads.c, listeners.c and coroutines.c
//   pulse.c      --hang; see pulse.h
//   regions.c    hot regions; nvtx.c feeds it
//   callbacks.c  waits that make no driver call
//   policy.c     --abort-on
//   log.c        the file
//   fork_gate.c  what fork() waits for
#pragma once

#include "log/effects.h"
#include "probe/call.h"
#include "probe/foresight.h"
#include "probe/map.h"
#include "probe/stacks.h"

#define EXPORT __attribute__((visibility("default")))

enum { MAX_POLLS = 4, MAX_REGION_DEPTH = 32, COLD_NAMES = 64 };

// A run of "not ready" answers to one query. The first is in the log, and `held` more are not.
typedef struct {
  LogCall first;
  uint64_t held;
} Poll;

typedef struct {
  uint64_t returned_ns;  // when its last call did; the sampler reads this, and `inside`
  unsigned calls;
  bool inside;          // watched calls pass straight through
  bool watched, feeds;  // by the sampler; it has queued work
  uint16_t id;
  Effect last_effect;

  // The stream of the last call, good while `stream_generation` is the current one.
  ProbeStream *stream;
  uint64_t stream_generation;

  size_t attached_size;
  unsigned poll_count;

  Map sites;  // a cache of the process's table
  NativeCache native;
  LastCall last_call;
  PythonCache python;

  Poll polls[MAX_POLLS];

  unsigned region_depth;
  uint32_t regions[MAX_REGION_DEPTH];  // their names
  unsigned nvtx_depth;
  uint64_t nvtx_hot;               // bit n: the range at depth n is a hot region
  uint64_t nvtx_cold[COLD_NAMES];  // hashes of names that were found not to be

  struct Caller *caller;  // with --hang

  _Alignas(8) uint8_t attached[LOG_MAX_RECORD];
  Foresight foresight;
} Thread;

// shim.c. Looks up every function of the driver's that the probe may call.
void driver_find_all(void);

// intercept.c
int intercept(const CallRow *row, void *real, const uint64_t *arguments);
int invoke(void *real, const uint64_t *arguments);
// The calling thread's state, with `inside` set. NULL if it was set already, or memory ran out.
Thread *thread_enter(void);
void thread_leave(Thread *thread);
// Around the probe's own allocations, as thread_enter() and thread_leave() do. They nest.
void probe_ignore_leaks(void);
void probe_heed_leaks(void);
// Logs a record that stands for no driver call.
void record_mark(Thread *thread, const CallRow *row, uint64_t handle);

// callbacks.c
int invoke_host_function(void *real, const ProbeCall *call);

// host_touches.c: the first and the last thing that a call does, with --host-reads.
void host_touches_enter(const Thread *thread);
void host_touches_leave(const Thread *thread, const ProbeCall *call);
void host_touches_forked(void);

// decode.c
void decode_arguments(Thread *thread, ProbeCall *call);
void decode_results(ProbeCall *call);
// Makes the call describe one item of its batch.
void decode_item(Thread *thread, ProbeCall *call, size_t item);

// streams.c. `context` 0 means the current one. NULL if the driver doesn't know the handle.
ProbeStream *stream_find(Thread *thread, uint64_t handle, bool per_thread, uint64_t context);
void streams_before(ProbeCall *call);
void streams_after(Thread *thread, ProbeCall *call);
void streams_forked(void);

// sites.c
uint32_t site_here(Thread *thread, const CallRow *row, uint64_t handle);
// The stack of a site without Python frames, if it has a shape; else NULL. It is never freed.
const NativeStack *site_native_stack(uint32_t site);
// As module_at(), for a return address.
bool native_frame_describe(uintptr_t address, bool may_close, LogNativeFrame *out);
void sites_forked(void);

// sampler.c
void sampler_notice(Thread *thread, Op op);
void sampler_forget(const Thread *thread);
void sampler_forked(void);

// regions.c
uint32_t region_begin(Thread *thread, const char *name);
void region_end(Thread *thread, uint32_t name);
// The same, for regions that nest on one thread.
void region_push(Thread *thread, const char *name);
void region_pop(Thread *thread);
bool regions_open(void);
unsigned regions_open_count(void);
void regions_forked(void);

// nvtx.c
void nvtx_forked(void);

// policy.c
// The id of the rule that forbids the call, or NULL.
const char *policy_broken_rule(Thread *thread, const ProbeCall *call);
// Called once the forbidden call is in the log. Aborts, unless a handler says not to.
void policy_enforce(const ProbeCall *call, const char *rule);

// log.c. One lock guards the log and the tables whose ids follow its order. It is recursive.
void log_lock(void);
void log_unlock(void);
bool log_recording(void);
// Whether the command will report a call that was logged just now.
bool log_is_read(void);
// Appends whole records, which stay together.
void log_append(const void *records, size_t size);
// Writes the head and padding around a payload that is in place, and returns log_record_size().
size_t log_frame_record(void *record, uint8_t type, size_t size);
// Tells the report what the probe cannot see in this process.
void log_limitation(const char *text);
void log_forked(void);

static inline size_t log_record_size(size_t payload_size) {
  return sizeof(LogHead) + (payload_size + 7) / 8 * 8;
}

// settings.c. The value of the next line with this name after `previous` (NULL for the first).
const char *probe_setting_after(const char *name, const char *previous);
