// What one process's result says of it as a rank. None of it depends on another rank or its clock.
#pragma once

#include "log/rank_records.h"
#include "run/profile/shape.h"

// As in LogRank. Without a `size`, the process is no rank.
typedef struct {
  int rank, size, local_rank, device;
  uint32_t launcher;
  uint64_t job, world;
  uint64_t monotonic_ns, realtime_ns;
  const char *host, *bus;
} RankPlace;

// The collectives of one collective_key().
typedef struct {
  uint32_t key;
  const char *kernel;
  const Frame *place;
  double calls, us;
  double quick_us;  // for one: within this, a tenth of some segment's were done
  double alone_us;  // when the device ran nothing else
} CollectiveTotals;

// Sums over the rounds of swings.h: of a line's time, and of that times the round's collectives'.
typedef struct {
  double us, by_collectives;
} Swing;

#define GPU_WORK_CAUSE "gpu-work"

// The host's time at one line under one rule, whether or not the GPU was idle in it. For
// GPU_WORK_CAUSE, only the swing of the line's work on the device.
typedef struct {
  const char *key;
  const char *cause;  // the rule, or the name of a phase outside the steps
  Finding *finding;
  double us;
  Swing swing;
} HostTotals;

// No collective takes longer than one of these in a replay; the last is no limit.
enum { CAP_COUNT = 10 };
extern const double COLLECTIVE_CAPS_US[CAP_COUNT];

// The key of the Entry that is charged with the time in which only collectives run.
#define COLLECTIVES_ENTRY "straggler"

// Sums over the steps of a loop that has collectives.
typedef struct {
  GArray *collectives;  // of CollectiveTotals
  GArray *host;         // of HostTotals
  // For each cap: the steps' time, and that of their collectives.
  double played_us[CAP_COUNT], capped_us[CAP_COUNT];
  // The same where the cap is on the part of each in which nothing else ran.
  double alone_played_us[CAP_COUNT], alone_capped_us[CAP_COUNT];
  double rounds, rounds_us;  // how many, and their collectives' time
} PeerTotals;

extern const Shape RANK_PLACE_SHAPE, PEER_SHAPE, COLLECTIVE_SHAPE, HOST_SHAPE;

RankPlace rank_place_of(const Process *process);
// False if what the two know shows them to be of different jobs.
bool places_share_job(const RankPlace *first, const RankPlace *second);
bool peer_totals_are_sound(const PeerTotals *totals);
