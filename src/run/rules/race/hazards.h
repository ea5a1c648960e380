// The races of one process, as they are found and as they are reported.
#pragma once

#include "run/rules/analysis.h"
#include "run/rules/race/flag_waits.h"
#include "run/rules/race/order.h"

typedef enum {
  HAZARD_UNORDERED,         // two accesses, and nothing orders them
  HAZARD_ORDERED_BY_LUCK,   // only a call that happens to block does
  HAZARD_MAY_BE_SIGNALLED,  // only a signal that we can't see might
  HAZARD_HOST_TOO_EARLY,    // the host's code uses a download that it doesn't know to be done
  HAZARD_USED_AFTER_FREE,
  HAZARD_FREED,              // the host frees memory that is in use
  HAZARD_SOURCE_REWRITTEN,   // the host changes pinned memory while its upload is in flight
  HAZARD_PAGEABLE_SOURCE,    // the same, were the memory pinned
  HAZARD_RESULT_TOUCHED,     // the host uses what a kernel writes, without a wait
  HAZARD_PAGEABLE_DOWNLOAD,  // nothing waits for a download; it just happens to block
} HazardKind;

// The finding stands at `later`. Where the host's own line is unknown, the work is both.
typedef struct {
  HazardKind kind;
  Severity severity;
  Access earlier, later;
  uint32_t lucky_site;  // with HAZARD_ORDERED_BY_LUCK, if known
  int64_t count;
  Doubt doubt;  // of an error, which it may lower
} Hazard;

typedef struct Hazards Hazards;

Hazards *hazards_new(void);
void hazards_free(Hazards *hazards);
// Hazards of one kind and severity between the same two sites are counted as one.
void hazards_add(Hazards *hazards, Hazard hazard);
// A collective runs on this stream. On two, they may meet, here or through another rank.
void hazards_note_collective(Hazards *hazards, uint32_t stream);
// The call at this site is a download that stalls. Its hint says when to use its own result.
void hazards_note_readback(Hazards *hazards, uint32_t site, uint32_t stall);
// Notes that a stall is all that prevents this hazard. The first for each stall is kept.
void hazards_add_guarded(Hazards *hazards, uint32_t stall, Hazard hazard);
// Adds findings for those seen since the last time, and tells the stalls' findings what they guard.
void hazards_report(Hazards *hazards, Analysis *analysis, const Process *process, Kernels *kernels);
