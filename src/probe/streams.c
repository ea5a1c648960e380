// Gives each stream an id, logs it at first sight, and keeps track of capture.
#include <stdlib.h>

#include "probe/driver.h"
#include "probe/probe.h"

static Map streams;  // stream_key() → ProbeStream; under the log's lock
static uint32_t stream_count;
static _Atomic uint64_t generation = 1;  // changes when a handle loses its meaning
static atomic_int captures;

bool captures_active(void) {
  return atomic_load_explicit(&captures, memory_order_relaxed) > 0;
}

static StreamKind kind_of(uint64_t handle) {
  if (handle == DRIVER_STREAM_LEGACY) return STREAM_LEGACY;
  return handle == DRIVER_STREAM_PER_THREAD ? STREAM_PER_THREAD : STREAM_CREATED;
}

// Real handles are aligned pointers, so odd keys are free for the default streams.
static uint64_t stream_key(const Thread *thread, uint64_t handle, uint64_t context) {
  if (kind_of(handle) == STREAM_CREATED) return handle;
  return hash_mix(hash_mix(1, context), handle == DRIVER_STREAM_LEGACY ? 0 : thread->id) | 1;
}

// A green context is a part of its primary one, and a wait for that covers it.
static void look_past_green_context(LogStream *info) {
  bool by_context = info->kind != STREAM_CREATED;
  if (by_context && DRIVER_CALL(cuCtxPushCurrent_v2, info->context) != DRIVER_SUCCESS) return;
  uint64_t primary = 0, green = 0;
  if (DRIVER_CALL(cuStreamGetCtx_v2, info->handle, &primary, &green) == DRIVER_SUCCESS && green)
    info->context = primary;
  if (by_context) DRIVER_CALL(cuCtxPopCurrent_v2, &green);
}

// Asks the driver, so no lock may be held: it may be waiting for a thread that wants ours.
static bool describe(uint64_t handle, uint64_t context, LogStream *info) {
  *info = (LogStream){.handle = handle, .context = context, .kind = kind_of(handle)};
  if (info->kind == STREAM_CREATED) {
    unsigned flags = 0;
    if (DRIVER_CALL(cuStreamGetFlags, handle, &flags) != DRIVER_SUCCESS) return false;
    info->non_blocking = flags & DRIVER_STREAM_NON_BLOCKING;
    DRIVER_CALL(cuStreamGetCtx, handle, &info->context);
  }
  look_past_green_context(info);
  DRIVER_CALL(cuCtxGetDevice, &info->device);
  return true;
}

static ProbeStream *lookup(uint64_t key) {
  log_lock();
  ProbeStream *stream = as_pointer(map_get(&streams, key));
  log_unlock();
  return stream;
}

static ProbeStream *add(uint64_t key, const LogStream *info) {
  log_lock();
  ProbeStream *stream = lookup(key);
  if (!stream && (stream = calloc(1, sizeof *stream))) {
    stream->id = ++stream_count;
    stream->info = *info;
    map_put(&streams, key, (uintptr_t)stream);
    log_write(LOG_STREAM, info, sizeof *info);
  }
  log_unlock();
  return stream;
}

static void forget(uint64_t handle) {
  log_lock();
  if (map_get(&streams, handle)) map_put(&streams, handle, 0);
  generation++;
  log_unlock();
}

static __attribute__((noinline)) ProbeStream *find_or_add(const Thread *thread, uint64_t handle,
                                                          uint64_t context) {
  uint64_t key = stream_key(thread, handle, context);
  ProbeStream *stream = lookup(key);
  LogStream info;
  return !stream && describe(handle, context, &info) ? add(key, &info) : stream;
}

ProbeStream *stream_find(Thread *thread, uint64_t handle, bool per_thread, uint64_t context) {
  if (!handle) handle = per_thread ? DRIVER_STREAM_PER_THREAD : DRIVER_STREAM_LEGACY;
  bool created = kind_of(handle) == STREAM_CREATED;
  if (!created && !context) DRIVER_CALL(cuCtxGetCurrent, &context);

  uint64_t now = atomic_load_explicit(&generation, memory_order_acquire);
  const ProbeStream *last = thread->stream;
  if (!last || thread->stream_generation != now || last->info.handle != handle ||
      (!created && last->info.context != context)) {
    thread->stream = find_or_add(thread, handle, context);
    thread->stream_generation = now;
  }
  return thread->stream;
}

// A stream also joins a capture by waiting for a captured event, so only the driver knows.
static bool is_capturing(const ProbeStream *stream) {
  int status = 0;
  if (stream->info.kind != STREAM_LEGACY) {
    DRIVER_CALL(cuStreamIsCapturing, stream->info.handle, &status);
  }
  return status != 0;
}

void streams_before(ProbeCall *call) {
  ProbeStream *stream = call->stream;
  if (!stream) return;
  Op op = call->row->op;
  if (op == OP_CAPTURE_BEGIN) {
    if (!atomic_exchange(&stream->began_capture, true)) captures++;
  } else if (op == OP_STREAM_DESTROY) {
    forget(stream->info.handle);
  } else if (op != OP_CAPTURE_END && captures_active() && is_capturing(stream)) {
    call->record.flags |= CALL_CAPTURED;
  }
}

void streams_after(Thread *thread, ProbeCall *call) {
  Op op = call->row->op;
  if (op == OP_STREAM_CREATE && call->result == DRIVER_SUCCESS) {
    // The handle may be that of a stream that went with its context.
    forget(call->record.handle);
    call->stream = stream_find(thread, call->record.handle, false, 0);
    call->record.stream = call->stream ? call->stream->id : 0;
  }
  ProbeStream *stream = call->stream;
  if (!stream) return;
  if (op == OP_STREAM_WAIT_EVENT && captures_active() && is_capturing(stream)) {
    call->record.flags |= CALL_CAPTURED;
  }
  bool may_end = op == OP_CAPTURE_BEGIN || op == OP_CAPTURE_END;
  if ((op == OP_STREAM_DESTROY || (may_end && !is_capturing(stream))) &&
      atomic_exchange(&stream->began_capture, false)) {
    captures--;
  }
}

void streams_forked(void) {
  streams = (Map){0};
  stream_count = 0;
  captures = 0;
  generation++;
}
