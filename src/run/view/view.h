// A run as a web page, and as a trace for Perfetto.
#pragma once

#include "run/profile/savings.h"
#include "run/symbols/kernel/kernels.h"

typedef struct {
  const Analysis *analysis;
  const Replay *replay;  // NULL without a steady state
  Kernels *kernels;
} Scene;

void view_html(GString *out, const Scene *scene);
// In the Trace Event format.
void view_trace(GString *out, const Scene *scene);

// One typical step, now and as predicted, for the page's script.
json_t *typical_step_json(const Scene *scene);

// What a task's work is called: its kernel, or else its driver call.
const char *task_name(const Scene *scene, const Task *task);
// The finding that asks for the task's wait to go, or NULL.
const Finding *task_finding(const Scene *scene, const Task *task);
