// What the files of the CPU back end share.
#pragma once

#include "base/pool.h"
#include "replay/buffer.h"
#include "replay/cpu_loops.h"

enum {
  RUN = 64,  // draws or updates that go through the stages together
  TASK_BYTES = 256 << 10,
  DRAW_BYTES = 1 << 10,  // a draw takes about as long as copying this
};

typedef struct {
  const CpuLoops *loops;
  Pool *pool;
} Cpu;

// A call's rows, cut into tasks.
typedef struct {
  const gg_replay *buffer;
  const void *call;
  int64_t rows, rows_per_task;
  uint64_t total;  // of the priorities
} Job;

// cpu.c
void run_job(Job *job, PoolTask task, int64_t bytes_per_row);
// Tells the levels above a leaf of its change.
void propagate(const Tree *tree, int64_t slot, uint64_t change);
// Finds each draw's slot in this tree, or -1, and posts its priority.
void draw_slots(const Job *job, const Tree *tree, int64_t first, int64_t count,
                const Random *randoms, int64_t *slots);

// cpu_tracks.c
gg_replay_result cpu_add_to_tracks(gg_replay *buffer, const TrackCall *call, void *stream);
gg_replay_result cpu_get(gg_replay *buffer, const GatherCall *call, void *stream);
void sample_tracks(Job *job);
