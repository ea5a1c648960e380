// The findings of `memory-growth`: one for each line and kind of memory.
#pragma once

#include "run/rules/memory/stairs.h"

typedef struct {
  const Store *store;  // at the last reading
  uint32_t site;
  bool by_step;  // else it came after the last step, and its steps are launches
  bool of_line;  // `from` and `to` are the line's, and not the store's
  int64_t from, to;
  double steps, seconds;  // from the first reading to the last
  Pace pace;              // of the line
  double store_step_bytes;
} Leak;

typedef struct {
  const Process *process;
  GPtrArray *found, *keys;  // of Finding, and a key for each
} Leaks;

Leaks leaks_new(const Process *process);
// The more urgent one of a line stays, but one after the last step replaces none of the steps.
void leaks_add(Leaks *leaks, const Leak *leak);
// Gives the findings to the report, and frees the rest.
void leaks_finish(Leaks *leaks, Report *report);
// Of the findings at one line, in several processes or on several cards, the highest is shown.
double leak_urgency(const Finding *finding);
