// What held the memory when the driver refused an allocation, and the program did not go on for
// long.
#pragma once

#include "run/rules/memory/holdings.h"

// Starts as zeros.
typedef struct {
  Store store;  // as it was then; `by_site` is NULL while nothing stands refused
  uint32_t site;
  uint64_t bytes, time_ns;
  bool got_memory, got_as_much;  // since then
  uint64_t launches;
  bool went_on;  // it may have got over it, or be saving what it can before it fails
} Refusal;

// `asked` is what holdings_add_event() made of the event.
void refusal_add_event(Refusal *refusal, const Event *event, const Store *asked);
void refusal_clear(Refusal *refusal);
// An element of the summary's `out_of_memory`, with its lines for people appended to `text`. NULL
// if nothing stands refused.
json_t *refusal_describe(const Refusal *refusal, const Process *process, int rank, GString *text);
