// What a process's memory does, from stretch to stretch. holdings.c follows what each line has
// allocated and not freed, growth.c is the rule `memory-growth`, and out_of_memory.c says what held
// a full card.
#pragma once

#include "run/rules/memory/growth.h"
#include "run/rules/memory/out_of_memory.h"

typedef struct {
  Holdings *holdings;
  GHashTable *growths;  // Loop.key → Growth
  Refusal refusal;
} Memory;

Memory *memory_new(const Process *process);
void memory_free(Memory *memory);
// Takes the present stretch, after steps_find().
void memory_add_stretch(Memory *memory);
// Frees went unrecorded, so what is held is counted anew.
void memory_note_gap(Memory *memory);
// Adds the findings for all the steps so far of the loop with this key.
void memory_report_growth(const Memory *memory, uint64_t loop, Report *report);
