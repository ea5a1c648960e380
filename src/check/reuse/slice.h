// The part of a file's outline that linking depends on, or that gets anything from it. Most edits
// leave it as it is: what they add or remove works on arrays, or calls a library.
#pragma once

#include "check/project/project.h"
#include "check/vector.h"

// Two outlines with one hash link alike, and the items of their lists correspond.
typedef struct {
  uint64_t hash;                   // 0 if the slice could not be found
  Vector functions, sites, tasks;  // of uint32_t, as are the others
  Vector inputs, outputs;          // counted from the file's first
} Slice;

// Adds the names that the file reads, stores, or defines at its top.
void slice_note_names(const Outline *outline, Lexicon lexicon);
Slice slice_new(const Outline *outline, uint32_t module, Lexicon lexicon);
void slice_clear(Slice *slice);

static inline uint32_t slice_item(const Vector *list, uint32_t position) {
  return g_array_index(list, uint32_t, position);
}
