// What a program's memory does. holdings.c follows what each line has allocated and not freed,
// growth.c is the rule `memory-growth`, and out_of_memory.c says what held a full card.
#pragma once

#include "run/rules/analysis.h"

void memory_analyse(Analysis *analysis);
