// Logs what a launch is given besides pointers, so that the analysis can work out how far the
// kernel reaches. A program repeats the same few sets, so each is logged once and named by a hash.
#include "probe/hook_support.h"

enum {
  SEEN = 8192,
  // Random seeds and padding make some kernels' sets all differ. Past a kernel's first few, they
  // share this much of the log.
  FREE_SETS = 32,
  FREE_BYTES = 4 << 20,
  NS_PER_BYTE = 4000,
};

static _Atomic uint64_t seen[SEEN];
static _Atomic uint64_t first_ns, logged_bytes;

bool parameters_seen(uint64_t key) {
  call_foresee(AHEAD_PARAMETERS, &seen[key / 2 % SEEN]);
  return atomic_load_explicit(&seen[key / 2 % SEEN], memory_order_relaxed) == key;
}

bool parameters_afford(size_t bytes, _Atomic uint32_t *kernel_sets) {
  uint64_t now = now_ns();
  if (!first_ns) first_ns = now;
  if (*kernel_sets < FREE_SETS)
    ++*kernel_sets;
  else if (logged_bytes > FREE_BYTES + (now > first_ns ? now - first_ns : 0) / NS_PER_BYTE)
    return false;
  logged_bytes += sizeof(LogParameters) + bytes;
  return true;
}

void parameters_log(const ParameterBuffer *set, size_t bytes) {
  log_write(LOG_PARAMETERS, set, sizeof(LogParameters) + bytes);
  seen[set->key / 2 % SEEN] = set->key;
}

void parameters_forget(void) {
  for (size_t i = 0; i < SEEN; i++) atomic_store_explicit(&seen[i], 0, memory_order_relaxed);
}
