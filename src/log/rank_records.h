// The records that say which rank of a job a process is, and which collectives it called.
#pragma once

#include "log/format.h"

typedef enum {
  LOG_RANK = 104,         // LogRank; a later one replaces an earlier
  LOG_COLLECTIVE_CALL,    // LogCollective, written before NCCL gets the call
  LOG_COLLECTIVE_LAUNCH,  // LogCollectiveLaunch, attached to the launch that carries it out
} RankLogType;

// Who said which rank the process is.
typedef enum {
  LAUNCHER_NONE,
  LAUNCHER_NCCL,  // its largest communicator
#define LAUNCHER(id, ...) LAUNCHER_##id,
#include "log/launchers.def"
#undef LAUNCHER
  LAUNCHER_COUNT,
} Launcher;

typedef struct {
  int32_t rank, size;  // 0 and 0 with LAUNCHER_NONE
  int32_t local_rank;  // or -1
  int32_t device;      // or -1
  uint32_t launcher;   // Launcher
  uint32_t unused;
  // Each is equal in all the ranks of a job, or 0 where it is not known: a hash of the launcher's
  // name for the job, and the first communicator that has all the ranks.
  uint64_t job, world;
  uint64_t monotonic_ns, realtime_ns;  // one instant, by the log's clock and by the host's calendar
  char bus[16];                        // the device's PCI address, or ""
  char host[72];
} LogRank;

typedef enum {
#define COLLECTIVE(name, ...) COLLECTIVE_##name,
#include "log/collectives.def"
#undef COLLECTIVE
  COLLECTIVE_COUNT,
} CollectiveKind;

// Communicators of one rank have none.
typedef struct {
  uint64_t communicator;  // equal in all its ranks
  // From 1, over all the communicator's collectives. Sends count apart for each peer, as do
  // receives, so that a send has the number of its receive.
  uint64_t sequence;
  uint64_t time_ns;
  uint64_t bytes;      // of the count that it was given
  int32_t rank, size;  // in the communicator
  int32_t peer;        // or the root; else -1
  uint16_t kind;       // CollectiveKind
  uint16_t thread;     // as in LogCall
} LogCollective;

// The last call that the launch carries out: those of a group may share one.
typedef struct {
  uint64_t communicator, sequence;
  uint64_t kind;   // CollectiveKind
  uint64_t bytes;  // of all the group's calls
} LogCollectiveLaunch;

static inline bool collective_is_pairwise(CollectiveKind kind) {
  return kind == COLLECTIVE_Send || kind == COLLECTIVE_Recv;
}

// NCCL's function, such as "ncclAllReduce".
static inline const char *collective_name(unsigned kind) {
  static const char *const NAMES[] = {
#define COLLECTIVE(name, ...) "nccl" #name,
#include "log/collectives.def"
#undef COLLECTIVE
  };
  return kind < COLLECTIVE_COUNT ? NAMES[kind] : "an unknown collective";
}

static inline const char *launcher_name(unsigned launcher) {
  static const char *const NAMES[] = {
      "none",
      "NCCL",
#define LAUNCHER(id, name, ...) name,
#include "log/launchers.def"
#undef LAUNCHER
  };
  return NAMES[launcher < LAUNCHER_COUNT ? launcher : LAUNCHER_NONE];
}
