// A loop that earlier stretches have shown, and how to find it again in the present one.
#pragma once

#include "run/follow/plan.h"
#include "run/timeline/call_tree.h"

enum { SOME_STEPS = 8 };

typedef enum { SITE_OUTSIDE, SITE_RARE, SITE_COMMON } Membership;

typedef struct {
  uint64_t key, anchor;
  GArray *sites;  // of uint8_t, by site: its Membership
  GArray *rates;  // of float, by site: its calls in a step, when the step was last chosen
} Known;

Known known_new(uint64_t key, uint64_t anchor);
void known_clear(void *known);
// Notes which sites the loop's whole steps use, and which of them most steps do. With a tree, all
// of whose calls are the loop's, a few steps are enough to look at.
void known_learn_sites(Known *known, const Process *process, const Loop *loop,
                       const CallTree *tree);
// Its part of what is offered, which has no steps if there is none. If it `continues`, that part
// starts with the offer.
Loop known_follow(Known *known, const LoopTotals *totals, const CallTree *tree, Offer offer,
                  bool continues);
// Whether its steps now make other calls, or some much more or less often, than when this last said
// so. It says so the first time.
bool known_has_changed(Known *known, const CallTree *tree, const Loop *loop);
// Where a training loop first interrupts the loop; else 0.
uint32_t known_gives_way_at(const Known *known, const CallTree *tree, const Loop *loop);

static inline uint32_t start_of(const Loop *loop, guint step) {
  return g_array_index(loop->steps, uint32_t, step);
}
