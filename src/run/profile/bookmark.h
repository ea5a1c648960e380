// Where in its log a saved profile ends, and what a reader must know to go on from there.
#pragma once

#include "run/profile/shape.h"

typedef struct {
  uint64_t offset, lasting;  // as in LogPlace
  uint64_t open_loop;        // see planner_open_loop()
  // As in Process.
  uint32_t threads;
  bool has_regions;
  GArray *open_regions, *clock_marks;
} Bookmark;

extern const Shape BOOKMARK_SHAPE;

// These two copy the fields that are as in Process.
void bookmark_set(Bookmark *bookmark, const Process *process);
void bookmark_apply(const Bookmark *bookmark, Process *process);
