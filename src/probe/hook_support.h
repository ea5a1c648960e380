// What the hooks for savings, races and wasted copies share.
#pragma once

#include "log/effects.h"
#include "log/hook_records.h"
#include "probe/driver.h"
#include "probe/map.h"

static inline bool call_ran(const ProbeCall *call) {
  return !(call->record.flags & (CALL_FAILED | CALL_CAPTURED));
}

static inline bool call_is_wait(const ProbeCall *call) {
  Op op = call->record.head.op;
  return op == OP_STREAM_SYNC || op == OP_EVENT_SYNC || op == OP_CONTEXT_SYNC;
}

static inline uint32_t call_blocks(const ProbeCall *call) {
  return call->grid[0] * call->grid[1] * call->grid[2];
}

static inline void attach_overhead(uint64_t before_ns, uint64_t after_ns) {
  LogOverhead overhead = {before_ns, after_ns};
  call_attach(LOG_OVERHEAD, &overhead, sizeof overhead);
}

// Room for a LogArguments and its words.
typedef struct {
  uint32_t kernel, blocks;
  LogArgument words[MAX_ARGUMENT_WORDS];
} ArgumentBuffer;

// Fills in the kernel and the words of a launch, and returns the record's size.
size_t arguments_collect(ArgumentBuffer *out, uint64_t function, void **params, void **extra);

// Saves the machine code that holds a function, unless that is done. Returns the string id of the
// file's name, or 0.
uint32_t images_save_for(uint64_t kernel, bool is_library_kernel);
