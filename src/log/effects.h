// What a call does to the host, by the driver's documented rules. The stall rules and --abort-on
// both go by this.
#pragma once

#include "log/format.h"

typedef enum {
  EFFECT_NONE,
  EFFECT_WORK,             // it queues work and returns
  EFFECT_QUEUED_DOWNLOAD,  // to pinned memory; it stalls only if a wait follows
  EFFECT_QUEUED_UPLOAD,    // from pinned memory; likewise
  EFFECT_STAGED_UPLOAD,    // "asynchronous", but from pageable memory: it may wait for staging
  EFFECT_STAGED_DOWNLOAD,  // "asynchronous", but to pageable memory: it waits
  EFFECT_DOWNLOAD,
  EFFECT_UPLOAD,
  EFFECT_WAIT,
  EFFECT_ALLOCATION,  // or freeing
  EFFECT_POOLED_ALLOCATION,
} Effect;

static inline bool effect_is_download(Effect effect) {
  return effect == EFFECT_DOWNLOAD || effect == EFFECT_STAGED_DOWNLOAD ||
         effect == EFFECT_QUEUED_DOWNLOAD;
}

static inline bool is_host_memory(MemoryKind kind) {
  return kind == MEMORY_PAGEABLE || kind == MEMORY_PINNED;
}

static inline Effect copy_effect(unsigned flags, MemoryKind dst, MemoryKind src) {
  bool async = flags & CALL_ASYNC;
  if (is_host_memory(dst) && is_host_memory(src)) return async ? EFFECT_WORK : EFFECT_WAIT;
  if (is_host_memory(dst)) {
    if (!async) return EFFECT_DOWNLOAD;
    return dst == MEMORY_PAGEABLE ? EFFECT_STAGED_DOWNLOAD : EFFECT_QUEUED_DOWNLOAD;
  }
  if (is_host_memory(src)) {
    if (!async) return EFFECT_UPLOAD;
    return src == MEMORY_PAGEABLE ? EFFECT_STAGED_UPLOAD : EFFECT_QUEUED_UPLOAD;
  }
  return !async && (flags & CALL_SYNC_MEMOPS) ? EFFECT_WAIT : EFFECT_WORK;
}

static inline Effect call_effect(Op op, unsigned flags, MemoryKind dst, MemoryKind src) {
  if (flags & (CALL_FAILED | CALL_CAPTURED)) return EFFECT_NONE;
  bool async = flags & CALL_ASYNC;
  switch (op) {
    case OP_LAUNCH:
    case OP_GRAPH_LAUNCH:
    case OP_PREFETCH:
      return EFFECT_WORK;
    case OP_COPY:
      return copy_effect(flags, dst, src);
    case OP_MEMSET:
      return !async && (dst != MEMORY_DEVICE || (flags & CALL_SYNC_MEMOPS)) ? EFFECT_WAIT
                                                                            : EFFECT_WORK;
    case OP_STREAM_SYNC:
    case OP_CONTEXT_SYNC:
    case OP_EVENT_SYNC:
      return EFFECT_WAIT;
    case OP_STREAM_QUERY:
    case OP_EVENT_QUERY:
      return flags & CALL_POLLED ? EFFECT_WAIT : EFFECT_NONE;
    case OP_ALLOC:
    case OP_FREE:
      return async ? EFFECT_POOLED_ALLOCATION : EFFECT_ALLOCATION;
    default:
      return EFFECT_NONE;
  }
}

// Whether the call keeps its stream busy for a time.
static inline bool op_is_work(Op op) {
  return op == OP_LAUNCH || op == OP_GRAPH_LAUNCH || op == OP_HOST_FUNCTION || op == OP_COPY ||
         op == OP_MEMSET || op == OP_PREFETCH;
}

// Whether the default-stream rule looks at this call's stream.
static inline bool op_puts_work_on_stream(Op op) {
  return op_is_work(op) || op == OP_EVENT_RECORD || op == OP_ALLOC || op == OP_FREE;
}
