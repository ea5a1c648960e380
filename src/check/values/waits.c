// Explicit waits and allocations, some of which are what the code around them needs.
#include "check/values/evaluator.h"

enum { FURTHEST_LOOK = 20000, LINES_TO_CLOCK = 2 };

static bool is_same_text(const Facts *facts, const Fact *a, const Fact *b) {
  Text left = fact_text(facts, a), right = fact_text(facts, b);
  return left.size == right.size && memcmp(left.start, right.start, left.size) == 0;
}

// An event that is recorded only after the wait for it is the last step's, and has long passed.
static bool awaits_last_step(Evaluator *ev, Fact *wait, const Fact *event) {
  Fact *code = ev->function_fact ? ev->function_fact : ev->facts->root;
  for (Fact *call = code; call < code + MIN(code->size, FURTHEST_LOOK); call++) {
    const ApiRow *row = callee_row(ev, call);
    if (!row || !row_has(row, TRAIT_RECORDS)) continue;
    Fact *recorded = call[1].tag ? fact_child(call, ROLE_ARGUMENT) : fact_first(call + 1);
    // One before the loop only starts things off.
    bool is_in_turn = !ev->loop || (call > ev->loop && call < ev->loop + ev->loop->size);
    if (recorded && is_in_turn && is_same_text(ev->facts, recorded, event)) return call > wait;
  }
  return false;
}

void note_wait(Evaluator *ev, const ApiRow *row, Fact *call, const Operands *operands,
               Certainty certainty) {
  Fact *resource = operands->count > 0 ? operands->at[0].fact : NULL;
  if (ev->is_rehearsal || (row_has(row, TRAIT_POLLS) && !ev->in_loop_condition)) return;
  if (row_has(row, TRAIT_AWAITS) && resource && awaits_last_step(ev, call, resource)) return;
  Event *event =
      add_event(ev, row->effect == EFFECT_SYNC ? EVENT_SYNC : EVENT_ALLOC, call, certainty, row);
  // A loop of `cudaMalloc(&buffers[i], …)` is set-up, and a poll's own loop does not make it hot.
  while (fact_is(resource, FACT_UNARY) || fact_is(resource, FACT_ATTRIBUTE))
    resource = fact_first(resource);
  bool is_one_of_several =
      (fact_is(resource, FACT_INDEX) && !ev->has_launched) || row_has(row, TRAIT_POLLS);
  if (event && event->when == WHEN_HOT && is_one_of_several) event->when = WHEN_REPEATED;
}

void note_clock(Evaluator *ev, Fact *call) {
  // To time the steps of a training loop in this way is to slow them.
  if (ev->is_rehearsal || ev->events->len == 0 || ev->outline->functions.at[ev->function].trains)
    return;
  Event *last = &g_array_index(ev->events, Event, ev->events->len - 1);
  int distance = facts_line_at(ev->facts, call->start) - facts_line_at(ev->facts, last->fact->end);
  if (last->kind == EVENT_SYNC && distance <= LINES_TO_CLOCK) last->when = WHEN_TIMING;
}
