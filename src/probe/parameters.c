// Logs what a launch is given besides pointers, so that the analysis can work out how far the
// kernel reaches. A program repeats the same few sets, so each is logged once and named by a hash.
#include "probe/hook_support.h"

enum {
  SEEN = 8192,
  // A process that does this many launches on one stream seldom races, and is spared the cost
  // until it uses another.
  FIRST_LAUNCHES = 8192,
  // Random seeds and padding make some kernels' sets all differ. Past a kernel's first few, they
  // share this much of the log.
  FREE_SETS = 32,
  FREE_BYTES = 4 << 20,
  NS_PER_BYTE = 4000,
};

static _Atomic uint64_t seen[SEEN];
static _Atomic uint64_t first_ns, logged_bytes;

static struct {
  _Atomic uint32_t launches, stream;
  atomic_bool may_race;
} process;

void parameters_note_call(const LogCall *call) {
  if (atomic_load_explicit(&process.may_race, memory_order_relaxed)) return;
  Op op = call->head.op;
  bool is_work = op == OP_LAUNCH || op == OP_COPY;
  if (is_work && !process.stream) process.stream = call->stream;
  if ((is_work && call->stream != process.stream) || op == OP_STREAM_WAIT_EVENT ||
      op == OP_GRAPH_INSTANTIATE || (op == OP_FREE && (call->flags & CALL_ASYNC || call->bytes)))
    process.may_race = true;
  if (op == OP_LAUNCH && process.launches <= FIRST_LAUNCHES)
    atomic_store_explicit(&process.launches, process.launches + 1, memory_order_relaxed);
}

bool parameters_wanted(void) {
  return process.may_race || process.launches <= FIRST_LAUNCHES;
}

bool parameters_seen(uint64_t key) {
  return atomic_load_explicit(&seen[key / 2 % SEEN], memory_order_relaxed) == key;
}

bool parameters_log(const ParameterBuffer *set, size_t bytes, _Atomic uint32_t *kernel_sets) {
  size_t size = sizeof(LogParameters) + bytes;
  uint64_t now = now_ns();
  if (!first_ns) first_ns = now;
  if (*kernel_sets < FREE_SETS)
    ++*kernel_sets;
  else if (logged_bytes > FREE_BYTES + (now > first_ns ? now - first_ns : 0) / NS_PER_BYTE)
    return false;
  logged_bytes += size;
  log_write(LOG_PARAMETERS, set, size);
  seen[set->key / 2 % SEEN] = set->key;
  return true;
}

void parameters_forget(void) {
  for (size_t i = 0; i < SEEN; i++) atomic_store_explicit(&seen[i], 0, memory_order_relaxed);
}
