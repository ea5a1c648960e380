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
  return call->geometry.grid[0] * call->geometry.grid[1] * call->geometry.grid[2];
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

// Fills in the record of a launch, and returns its size.
size_t arguments_collect(ArgumentBuffer *out, uint64_t function, const LogGeometry *geometry,
                         void **params, void **extra);

// Room for a LogParameters.
typedef struct {
  uint64_t key;
  LogGeometry geometry;
  uint8_t bytes[MAX_LOGGED_PARAMETERS];
} ParameterBuffer;

// Whether the log has this set.
bool parameters_seen(uint64_t key);
// Whether the log has room for one more. `kernel_sets` counts those logged for its kernel.
bool parameters_afford(size_t bytes, _Atomic uint32_t *kernel_sets);
void parameters_log(const ParameterBuffer *set, size_t bytes);
// The log starts afresh.
void parameters_forget(void);

// Gives a launch the ranges of the collectives that it carries out, if any are pending.
extern atomic_int collectives_pending;
void collectives_attach(const ProbeCall *launch);

// The host may have learned that any download is done. Makes no driver call.
void host_reads_allow_all(void);

// Saves the machine code that holds a function, unless that is done. Returns the string id of the
// file's name, or 0.
uint32_t images_save_for(uint64_t kernel, bool is_library_kernel);
