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
  AHEAD_SHAPE_MIDDLE,
  AHEAD_SHAPE_END,
  AHEAD_SITE_SLOT,
  AHEAD_SCHEDULE,
  AHEAD_COUNT = 8,
} Ahead;

enum { FORESEEN_SITES = 4096 };

typedef struct {
  uint32_t last;
  const void *after[FORESEEN_SITES][AHEAD_COUNT];
} Foresight;

static inline void foresight_note(Foresight *foresight, Ahead what, const void *address) {
  foresight->after[foresight->last][what] = address;
}

// Ends the call at this site.
static inline void foresight_advance(Foresight *foresight, uint32_t site) {
  const void **next = foresight->after[site % FORESEEN_SITES];
  foresight_note(foresight, AHEAD_OWN_ENTRY, next);
  foresight->last = site % FORESEEN_SITES;
  for (int what = 0; what <= AHEAD_SCHEDULE; what++) __builtin_prefetch(next[what]);
}
