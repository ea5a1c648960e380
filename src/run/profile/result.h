// What was learned from a stretch of one process, or from all its stretches so far. It names places
// and causes, so it needs no log. Results add up over time, and their size doesn't grow with it.
// Each field has a row in result_shape.c.
#pragma once

#include "run/profile/bookmark.h"
#include "run/profile/detail.h"
#include "run/profile/gpu_time.h"
#include "run/profile/ranks/totals.h"
#include "run/profile/shape.h"

#define PROFILE_SUFFIX ".ggprofile"
#define DETAILS_SUFFIX ".ggsteps"
// While the process runs: its profile with a preview of the rest, for readers on other hosts.
#define SO_FAR_SUFFIX ".ggsofar"

// In the order of a report that is not ranked.
typedef enum {
  ENTRY_STALL,  // its counts and severity come from the tallies
  ENTRY_OTHER,
  ENTRY_IDLE,    // a cause of idle time
  ENTRY_MEMORY,  // speaks of the whole run so far, so it is replaced and not added to
  ENTRY_FORBIDDEN,
} EntryKind;

// A line under a rule. Its id, by which a Profile names it, is its index plus 1.
typedef struct {
  const char *key;
  EntryKind kind;
  Finding *finding;    // its `cost` holds the sums; NULL if it was withdrawn
  bool fixable;        // idle time can be charged to it
  const char *phrase;  // for the ledger, or NULL; of a forbidden call, the backtrace
  double weight;       // how much idle time the wording was taken from; of a leak, its urgency
} Entry;

enum { LAUNCHES, GRAPH_LAUNCHES, UPLOADS, DOWNLOADS, WAITS, ALLOCATIONS, COUNTER_COUNT };

typedef struct {
  uint64_t key, anchor;  // as in Loop
  const char *region;
  const Frame *loop, *inner_loop, *rival;  // as in StepSource and Loop; may be NULL
  double inner_turns;
  bool by_optimizer, trains, runs_model, fills, wanted;
  uint64_t steps, warm_steps, ns, rival_ns;
  uint64_t first_ns, last_ns;  // when it first began, and last ended
  uint64_t visits;             // how often it began; a main loop that comes back only goes on
  bool led;                    // it was the main loop of some stretch; the rest is over those
  uint64_t stretches, led_steps, folded_steps;
  double counts[COUNTER_COUNT];
  Profile *profile;             // NULL if none was folded
  GArray *by_line, *by_kernel;  // of GpuTime, as sums
  double saving_us;             // in its steps, with every fix
  PeerTotals *peers;            // NULL without collectives
  Detail *details[DETAIL_KINDS];
} LoopTotals;

typedef struct {
  const Frame *place;
  uint64_t calls;
} HotLine;

// Memory that the process holds from the driver.
typedef struct {
  const char *kind;  // "device", "pinned" or "managed"
  int device;        // or -1
  uint64_t bytes, card_bytes;
} Held;

// The stalls at one entry that count.
typedef struct {
  const char *entry;
  int severity;
  uint64_t count, bytes, blocked_ns;
  uint64_t steps;      // of the loops that it stalls in
  GArray *in_regions;  // of NameCount
} StallVerdict;

typedef struct {
  int pid;
  const char *command;
  uint64_t calls;
} ProcessName;

// See retire.h.
typedef struct {
  GArray *processes;  // of ProcessName
  GArray *verdicts;   // of StallVerdict
} Retired;

typedef struct {
  int pid;
  const char *command;
  RankPlace place;
  LogState state;
  int error;
  bool timed;                 // it has more than --stalls-only gives
  bool ended;                 // nothing more will be added
  uint64_t start_ns, end_ns;  // CLOCK_MONOTONIC, on its host
  uint64_t stretches;
  // Of `calls`, every stall is counted; only `seen_calls` were folded for all the rest.
  uint64_t calls, seen_calls, lost_calls;
  bool serves;    // it was seen to be a server
  bool windowed;  // --after or --for left calls out
  GArray *calls_by_name, *region_entries, *unwatched, *limitations;  // of NameCount
  GArray *entries;                                                   // of Entry
  GArray *withdrawn;             // as in Analysis; adding uses it up
  GArray *tallies;               // of StallTally
  GArray *loops;                 // of LoopTotals
  GArray *hot_lines;             // of HotLine
  double phase_us[PHASE_COUNT];  // the time that no loop's profile has
  double saving_us, stalls_saving_us;
  RaceCoverage race_coverage;
  bool knows_memory;  // else the memory's entries and the next four say nothing
  GArray *held;       // of Held
  json_t *out_of_memory;
  const char *out_of_memory_text;
  bool went_on;             // after that refusal, which then counts only if the job failed
  Bookmark bookmark;        // of a saved profile
  const char *loaded_from;  // the profile whose details have not been read yet
  // NULL unless it stands for many processes. Then it has no loops, and is never added or saved.
  Retired *retired;
} Result;

Result *result_new(void);
void result_free(Result *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, result_free)
// Adds a later part of the same process.
void result_add(Result *to, const Result *later);
void result_drop_details(Result *result);
// The loop whose turns are the steps; NULL without a steady state.
const LoopTotals *result_main_loop(const Result *result);
// Whether the loop is loading or warm-up, by what came after its stretch.
bool result_loop_is_start_up(const Result *result, const LoopTotals *loop);
// Whether the main loop ran both before the loop and after it, as around an evaluation.
bool result_loop_is_aside(const Result *result, const LoopTotals *loop);
bool loop_outranks(const LoopTotals *loop, const LoopTotals *other);
const LoopTotals *result_loop(const Result *result, uint64_t key);
// Steps that were only counted are taken to gain as much as the others.
double result_saving_scale(const Result *result);
// The time of each phase, from the first call on.
void result_phases(const Result *result, double phase_us[PHASE_COUNT]);

static inline Entry *result_entry(const Result *result, guint index) {
  return &g_array_index(result->entries, Entry, index);
}

static inline LoopTotals *result_loop_at(const Result *result, guint index) {
  return &g_array_index(result->loops, LoopTotals, index);
}

// result_shape.c
extern const Shape RESULT_SHAPE, ENTRY_SHAPE, LOOP_SHAPE, HOT_LINE_SHAPE, NAME_COUNT_SHAPE,
    RACE_COVERAGE_SHAPE, VERDICT_SHAPE;
