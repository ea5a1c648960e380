// How each line's part of a store goes from step to step. Beside a leak, a buffer that is emptied
// now and then, or a queue that has filled, also holds more at the end than at the start.
#pragma once

#include "run/rules/memory/stairs.h"

typedef struct Courses Courses;

Courses *courses_new(const Process *process);
void courses_free(Courses *courses);
// At the start of each step, always with the same store.
void courses_note(Courses *courses, const Store *store, Moment now);

typedef struct {
  uint32_t site;
  int64_t first, held;
  Pace pace;
} Climber;

// Of Climber: the lines whose own stairs are a leak's, the fastest first.
GArray *courses_climbing(const Courses *courses, const Store *store, Moment latest);
// Removes the Holders whose lines did not rise in the last `recent` steps, unless none did.
void courses_keep_rising(const Courses *courses, GArray *holders, uint64_t steps, uint64_t recent);
