// Takes the present stretch of a process through the rules, and gives its Result.
#pragma once

#include "run/profile/fold.h"
#include "run/profile/result.h"
#include "run/rules/memory/memory.h"
#include "run/rules/race/races.h"
#include "run/rules/waste.h"
#include "run/timeline/durations.h"

typedef struct {
  const StepLine *step;  // or NULL
  bool stalls_only;
  bool only_abort;  // nothing but the calls that --abort-on stopped
  // Whether every use of a default stream in this source file is reported.
  bool (*default_streams)(const char *path);
  // Removes the findings that are accepted, so that savings don't count on their fixes.
  bool (*filter)(Report *report, GError **error);
  size_t stretch_bytes;
  uint64_t max_log;            // bytes
  uint64_t from_ns, until_ns;  // the window; 0 for an open end
  bool unended;                // the program may go on past the end of its logs
  unsigned skim_period;        // for tests: only one stretch in so many is folded
} FoldOptions;

// What one stretch leaves to the next.
typedef struct {
  Process *process;
  Kernels *kernels;
  guint kernels_until;   // of the process's lasting records
  Durations *durations;  // or NULL
  Handover handover;
  // These need every call from the process's first, so they may be NULL.
  Races *races;
  Waste *waste;
  Memory *memory;
} Carry;

// `folder` has the kernels' code.
Carry carry_new(Process *process, const char *folder, bool from_start, const FoldOptions *options);
void carry_clear(Carry *carry);
// Calls went unrecorded.
void carry_note_gap(Carry *carry);

typedef enum {
  DEPTH_FULL,
  DEPTH_SKIM,     // only calls, steps, stalls and memory, which is several times as fast
  DEPTH_PREVIEW,  // the calls will come again, so no races, waste or memory, and nothing is carried
                  // on
  DEPTH_UNSEEN,   // before the window: only what later stretches need; it has no steps
} Depth;

// After its steps have been found. `earlier` is the sum of the stretches before.
Result *stretch_analyse(Carry *carry, const Result *earlier, const FoldOptions *options,
                        Depth depth, bool last);
