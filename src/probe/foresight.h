// Between two launches from one site, a framework pushes the probe's tables out of the caches, and
// each look-up then waits for the one before. But programs repeat their calls in order. So a call
// notes what it read under the site before it, and that site's next call fetches it ahead of time.
// The addresses are only ever prefetched, so stale ones do no harm.
#pragma once

#include <stdint.h>

typedef enum {
  AHEAD_OWN_ENTRY,
  AHEAD_SHAPE_SLOT,
  AHEAD_SHAPE,
  AHEAD_SHAPE_END,
  AHEAD_SITE_SLOT,
  AHEAD_SCHEDULE,
  AHEAD_KERNEL,
  AHEAD_PARAMETERS,
  AHEAD_COUNT,
} Ahead;

enum { FORESEEN_SITES = 2048, CACHE_LINE = 64 };

typedef struct {
  uint32_t last;
  const void *room[(FORESEEN_SITES + 1) * AHEAD_COUNT];
} Foresight;

// Each site's entry is one cache line.
static inline const void **foresight_entry(Foresight *foresight, uint32_t site) {
  const void **entry = &foresight->room[(size_t)site % FORESEEN_SITES * AHEAD_COUNT];
  return entry + -(uintptr_t)entry % CACHE_LINE / sizeof *entry;
}

static inline void foresight_note(Foresight *foresight, Ahead what, const void *address) {
  foresight_entry(foresight, foresight->last)[what] = address;
}

// Ends the call at this site.
static inline void foresight_advance(Foresight *foresight, uint32_t site) {
  const void **next = foresight_entry(foresight, site);
  foresight_note(foresight, AHEAD_OWN_ENTRY, next);
  foresight->last = site;
  for (int what = 0; what < AHEAD_COUNT; what++) __builtin_prefetch(next[what]);
}
