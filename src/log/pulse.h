// Under --hang, each process keeps a small mapped file up to date: whether it makes progress, the
// collectives that it has called, and, once it stands still, its threads. The file names nothing in
// the log, so it works whatever becomes of that. The command keeps a copy of each pulse in a hang.
#pragma once

#include "log/census.h"
#include "log/rank_records.h"

#define PULSE_MAGIC "ggpulse1"
#define PULSE_SUFFIX ".ggpulse"
#define HANG_SUFFIX ".gghang"

enum {
  PULSE_FRAMES = 1024,
  PULSE_TEXT = 24 * 1024,
  PULSE_THREADS = 48,
  PULSE_COMMUNICATORS = 16,
  PULSE_CALLS = 256,                // of each communicator
  PULSE_PEERS = 16,                 // pairs of a peer and a direction, likewise
  PULSE_JOINS = COLLECTIVE_COUNT,   // as a kind of call: it makes the communicator
  PULSE_NATIVE_FRAME = UINT16_MAX,  // as a frame's column: `path` is a module, `line` an address
};

// Frames of a PulseStacks, innermost first.
typedef struct {
  uint16_t first, count;
} PulseStack;

// `text` holds strings that end in a NUL, and their ids count from 1.
typedef struct {
  uint32_t frame_count, text_size;
  LogPythonFrame frames[PULSE_FRAMES];
  char text[PULSE_TEXT];
} PulseStacks;

typedef struct {
  uint64_t sequence, bytes;
  int32_t peer;
  uint32_t kind;  // CollectiveKind
  PulseStack stack;
} PulseCall;

typedef struct {
  uint64_t identity;  // 0 in a free slot
  uint64_t used_ns;
  int32_t rank, size;
  uint32_t joining;  // it is still in the call that makes the communicator
  PulseStack joined_at;
  uint64_t count;
  PulseCall calls[PULSE_CALLS];  // each at its sequence number, modulo their number
  PulseCall pairs[PULSE_PEERS];  // the last send to each peer, and the last receive from it
} PulseCommunicator;

// Beside these, CENSUS_LISTENS, CENSUS_READS, CENSUS_FEEDS and CENSUS_SUSPENDED.
typedef enum {
  PULSE_MAIN = 1 << 8,
  PULSE_BUSY = 1 << 9,  // it uses the processor more than a loop that sleeps and polls would
  PULSE_READS_INPUT = 1 << 10,
  PULSE_LOADS_CODE = 1 << 11,    // in the driver, which may compile it
  PULSE_READS_CLIENT = 1 << 12,  // on a connection that came in, and that the process answers
} PulseFlag;

typedef struct {
  int32_t tid;
  uint16_t state, flags;  // ThreadState, PulseFlag
  uint32_t call;          // the string id of the driver function that it waits or polls in, or 0
  PulseStack stack;
  PulseStack last_work;  // where it was, at or just before its last progress
  uint64_t progress_ns;
} PulseThread;

typedef struct {
  uint32_t thread_count;      // 0 unless the process stands still
  uint32_t device_is_behind;  // some thread waits for it, or polls
  PulseThread threads[PULSE_THREADS];
  PulseStacks stacks;
} PulseSnapshot;

typedef enum { HANG_LASTS, HANG_JOB_WENT_ON, HANG_JOB_SUCCEEDED } HangEnd;

// What the command adds to its copy.
typedef struct {
  uint64_t from_ns, until_ns;  // CLOCK_REALTIME
  uint32_t exited;             // before the hang
  uint32_t ended;              // HangEnd
  uint32_t thread;             // the one that matters, as an index plus 1; or 0
  uint32_t in_loop;            // that thread is inside the loop that feeds the GPU
  uint32_t silent_rank;        // one of this node that has made no CUDA call, plus 1; or 0
} PulseVerdict;

typedef struct {
  char magic[8];
  int32_t pid;
  uint32_t edition;      // odd while `snapshot` is being written
  uint64_t progress_ns;  // changes with any progress; 0 if the process has not used the GPU
  uint32_t still;        // `snapshot` is of the time since then
  PulseVerdict verdict;
  LogRank rank;
} PulseHead;

typedef struct {
  PulseHead head;
  PulseSnapshot snapshot;
  PulseCommunicator communicators[PULSE_COMMUNICATORS];
  PulseStacks call_stacks;
} Pulse;
