// The lines that idle time is charged to under the rules of idle_causes.def, and their findings.
#pragma once

#include "run/rules/analysis.h"
#include "run/timeline/samples.h"

typedef enum {
#define IDLE(name, ...) IDLE_##name,
#include "run/rules/idle_causes.def"
#undef IDLE
  IDLE_UNKNOWN
} IdleKind;

// What the host was doing: at a sampled stack, or else at a site's.
typedef struct {
  IdleKind kind;
  uint32_t node, site;
} Activity;

typedef struct Blames Blames;

Blames *blames_new(Analysis *analysis, const Process *process, Samples *samples);
void blames_free(Blames *blames);
// The id of the Stall for the activity's rule and line, which has no finding yet; 0 if unknown.
// The heaviest of its activities will speak for it.
uint32_t blames_add(Blames *blames, Activity activity, double weight);
// The Stall's line has queued this work.
void blames_count_work(Blames *blames, uint32_t id, Op op, double device_us);
// Corrects all those device times, as the report's GPU time is corrected.
void blames_scale_work(Blames *blames, double scale);
// The Stall has taken time in this step; steps come in order.
void blames_note_step(Blames *blames, uint32_t id, uint32_t step);

// What the finding would be, for the caller to keep; NULL for a Stall that is not one of these.
Finding *blames_describe(const Blames *blames, uint32_t id, double steps);
// Makes the findings. `idle_us` has the idle time in a step, by Stall id. Lines of under a
// hundredth of the step become part of one finding for their rule.
void blames_report(Blames *blames, const double *idle_us, double step_us, double steps);
bool rule_is_idle_cause(const char *rule);

// A cause with less than this share of a step gets no finding.
static const double negligible_share = 0.001;
