// Some steps, call by call, for the page and the trace. They carry the names of what they mention,
// so they need no log. Once exported they never change, and results share them.
#pragma once

#include "run/rules/analysis.h"
#include "run/symbols/kernel/kernels.h"
#include "run/timeline/timeline.h"

typedef enum {
  DETAIL_TYPICAL,
  DETAIL_FIRST,
  DETAIL_LATEST,
  DETAIL_SLOWEST,
  DETAIL_KINDS
} DetailKind;

typedef struct {
  const char *name;    // interned, or NULL
  const Frame *place;  // of a site
} Label;

typedef struct {
  Timeline *timeline;
  // Of Label, by the timeline's numbers: driver calls, kernels, streams, and the keys of entries.
  GArray *sites, *kernels, *lanes, *fixes;
  uint64_t first_step;  // the number, in the whole loop, of the timeline's first
  uint64_t step;        // of the one that it was kept for,
  double step_us;       // and for the slowest, its time
} Detail;

// Of the tasks from `first` to before `end`. It has no `fixes` yet.
Detail *detail_new(const Timeline *timeline, guint first, guint end, const Process *process,
                   Kernels *kernels);
// With an empty timeline, and no labels.
Detail *detail_new_empty(void);
Detail *detail_ref(Detail *detail);
void detail_unref(Detail *detail);
// A copy of its timeline in which fixes are the analysis's Stalls.
Timeline *detail_timeline_for(const Detail *detail, const Analysis *analysis);

// detail_json.c. NULL if it is damaged.
json_t *detail_to_json(const Detail *detail);
Detail *detail_from_json(const json_t *json);

static inline const Label *detail_label(const GArray *labels, uint32_t index) {
  return &g_array_index(labels, Label, index);
}

// What work is called: its kernel, or else its driver call.
static inline const char *detail_work_name(const Detail *detail, const Task *task) {
  const char *name = detail_label(detail->kernels, task->kernel)->name;
  return name ? name : detail_label(detail->sites, task->site)->name;
}
