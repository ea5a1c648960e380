// What a process's memory does, from stretch to stretch. holdings.c follows what each line has
// allocated and not freed, growth.c, stairs.c and leak.c are the rule `memory-growth`, and
// out_of_memory.c says what held a full card.
#pragma once

#include "run/rules/memory/growth.h"
#include "run/rules/memory/out_of_memory.h"

typedef struct {
  Holdings *holdings;    // as far as the steps are known
  GHashTable *growths;   // Loop.key → Growth
  uint64_t main;         // the key of the main loop, once it has begun
  Growth *afterwards;    // since its latest step; NULL until there is a launch outside its steps
  GPtrArray *trainings;  // the Growths of loops that train
  GHashTable *saves;     // site → whether it writes a checkpoint, plus 1
  Holdings *latest;      // as far as the log has been read
  uint32_t ahead;        // how many events of the present stretch, and beyond, that is
  Refusal refusal;       // likewise
} Memory;

Memory *memory_new(const Process *process);
void memory_free(Memory *memory);
// Takes the present stretch, after steps_find(). `main` is the key of the main loop so far, or 0.
void memory_add_stretch(Memory *memory, uint64_t main);
// Takes what is new in the present stretch, which will come again, into `latest` and `refusal`.
void memory_look_ahead(Memory *memory);
// Frees went unrecorded, so what is held is counted anew.
void memory_note_gap(Memory *memory);
// Adds the findings for the whole run so far.
void memory_report_growth(const Memory *memory, Report *report);
