// Logs which rank the process is. A launcher's variables say so, unless a communicator has more
// ranks than the launcher knows of, as with mp.spawn.
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "probe/driver.h"
#include "probe/probe.h"
#include "probe/ranks.h"

static const struct {
  Launcher id;
  const char *rank, *size, *local_rank, *job[2];
} LAUNCHERS[] = {
#define LAUNCHER(id, name, rank, size, local_rank, local_size, ...) \
  {LAUNCHER_##id, rank, size, local_rank, {__VA_ARGS__}},
#include "log/launchers.def"
#undef LAUNCHER
};

// These are under the log's lock.
static LogRank own = {.device = -1};
static struct {
  uint64_t identity;
  int rank, size;
  bool shared;  // the process is several of its ranks
} largest;
static atomic_bool logged, has_device;

// -1 unless the variable is a whole number.
static int number_in(const char *variable) {
  const char *text = getenv(variable);
  char *end = NULL;
  long value = text && *text ? strtol(text, &end, 10) : -1;
  return end && !*end && value >= 0 && value <= INT_MAX ? (int)value : -1;
}

static uint64_t job_hash(const char *const variables[2]) {
  uint64_t hash = 0;
  for (int i = 0; i < 2; i++) {
    const char *text = variables[i] ? getenv(variables[i]) : NULL;
    if (text) hash = hash_mix(hash, XXH3_64bits(text, strlen(text))) | 1;
  }
  return hash;
}

// sbatch gives its one script the variables of the job's first task.
static bool is_batch_script(void) {
  const char *kind = getenv("ENVIRONMENT");
  return kind && strcmp(kind, "BATCH") == 0 && !getenv("SLURM_STEP_ID");
}

static void find_place(void) {
  own.launcher = LAUNCHER_NONE;
  own.job = own.rank = own.size = 0;
  own.local_rank = -1;
  for (size_t i = 0; !own.launcher && i < sizeof LAUNCHERS / sizeof *LAUNCHERS; i++) {
    int rank = number_in(LAUNCHERS[i].rank), size = number_in(LAUNCHERS[i].size);
    if (rank < 0 || rank >= size || (LAUNCHERS[i].id == LAUNCHER_SLURM && is_batch_script()))
      continue;
    own.launcher = LAUNCHERS[i].id;
    own.rank = rank;
    own.size = size;
    own.local_rank = number_in(LAUNCHERS[i].local_rank);
    own.job = job_hash(LAUNCHERS[i].job);
  }
  if (largest.size > own.size && !largest.shared) {
    own.launcher = LAUNCHER_NCCL;
    own.rank = largest.rank;
    own.size = largest.size;
    own.local_rank = -1;
  }
  own.world = largest.size == own.size ? largest.identity : 0;
}

// A script may set the variables itself, so they are read anew each time.
static OFF_LAUNCH_PATH void log_rank(int device) {
  char bus[sizeof own.bus] = "";
  if (device >= 0) DRIVER_CALL(cuDeviceGetPCIBusId, bus, sizeof bus - 1, device);
  log_lock();
  if (device >= 0) {
    own.device = device;
    memcpy(own.bus, bus, sizeof bus);
    has_device = true;
  }
  find_place();
  gethostname(own.host, sizeof own.host - 1);
  logged = true;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  own.monotonic_ns = now_ns();
  own.realtime_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
  log_write(LOG_RANK, &own, sizeof own);
  log_unlock();
}

LogRank rank_identity(void) {
  if (!logged) find_place();
  return own;
}

LogRank rank_known(void) {
  return own;
}

void rank_note_communicator(uint64_t identity, int rank, int size) {
  log_lock();
  largest.shared |= identity == largest.identity && rank != largest.rank;
  if (size > largest.size) largest = (__typeof__(largest)){identity, rank, size, false};
  bool is_largest = identity == largest.identity;
  log_unlock();
  int device = -1;
  if (is_largest) log_rank(DRIVER_CALL(cuCtxGetDevice, &device) == 0 ? device : -1);
}

void rank_before(ProbeCall *call) {
  if (!logged || (!has_device && call->stream))
    log_rank(call->stream ? call->stream->info.device : -1);
}

void rank_after(ProbeCall *call) {
  (void)call;
}

void rank_forked(void) {
  own = (LogRank){.device = -1};
  memset(&largest, 0, sizeof largest);
  logged = has_device = false;
  communicators_forked();
}
