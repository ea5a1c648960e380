// Decides, for each pointer among a launch's arguments, whether the kernel reads or writes it.
#pragma once

#include "run/symbols/kernel/kernels.h"

typedef struct {
  Touch touch;        // without its address and shift
  uint64_t added_to;  // bit i: argument word i is added to every such access
} PointerUse;

// Marks the words that sass_trace() must follow for these arguments. Returns whether any is new.
bool pointer_words_want(Arguments arguments, bool wanted[SASS_WORDS]);

// Fills one element for each argument word. `declared` is what the signature says about each word,
// and is used where the code says nothing. `trace` may be NULL.
void pointer_uses(const SassTrace *trace, Arguments arguments, const uint8_t *declared,
                  PointerUse *uses);
