// The vector clocks of a process's streams and of its host. order.c says what each call does to
// them.
#pragma once

#include "log/stream_table.h"
#include "run/rules/race/clock.h"

enum { MAX_LANES = 512, NEAR_PLACES = 64, RELIANCES = 16 };

// A host wait that only some views count.
typedef struct {
  uint32_t site, stall;
} Reliance;

typedef struct {
  uint32_t tick;
  View last;
  Reliance wait;
} Learned;

typedef struct {
  Clock clock;
  uint32_t index, ticks, stream;
  uint64_t host_version;           // of the host's clock, when it was last joined
  uint32_t first_gate, last_gate;  // ticks around its open gates, or 0
  uint32_t last_host_function;
  bool destroyed;
  Learned learned[RELIANCES];
  uint32_t learned_count;
} Lane;

typedef struct {
  const StreamTable *streams;             // it may grow
  GHashTable *places;                     // by stream id
  struct StreamPlace *near[NEAR_PLACES];  // the last that was used, by the id modulo their number
  GQueue destroyed;                       // ids, the oldest first
  GHashTable *contexts;
  Lane at[MAX_LANES];
  uint32_t count, gated_count;
  Clock host;
  Clock barrier;  // all later work comes after it, though the host doesn't know it done
  uint64_t host_version;
  // The streams before these may hold a gate, or a host function, that was not seen.
  uint32_t gated_streams, held_streams;
} Lanes;

void lanes_init(Lanes *lanes, const StreamTable *streams);
void lanes_clear(Lanes *lanes);

static inline const LogStream *lanes_stream(const Lanes *lanes, uint32_t stream) {
  return stream_table_at(lanes->streams, stream);
}

Lane *lanes_of(Lanes *lanes, uint32_t stream);
// Starts an action on a stream: it comes after what the host knows, and after implicit order.
Lane *lanes_begin(Lanes *lanes, uint32_t stream);
// Ends one: the streams that implicitly wait for this one now wait for that too.
void lanes_publish(Lanes *lanes, uint32_t stream);
void lanes_destroy(Lanes *lanes, uint32_t stream);
void lanes_join_all(const Lanes *lanes, Clock *clock);

static inline void lane_tick(Lane *lane) {
  clock_set(&lane->clock, (Epoch){lane->index, ++lane->ticks});
}

void lanes_add_gate(Lanes *lanes, Lane *lane);
bool lanes_behind_gate(const Lanes *lanes, const Clock *clock);

// The host's wait shows this much done, in the views up to `last`.
void lanes_host_learns(Lanes *lanes, const Clock *clock, View last, Reliance wait);
// The same for all work in a stream's context. Stream 0 stands for every context.
void lanes_host_learns_context(Lanes *lanes, uint32_t stream, View last, Reliance wait);
// Its wait may have been for anything, and shows no gate passed.
void lanes_host_joins_all(Lanes *lanes, Reliance wait);
Reliance lanes_reliance(const Lanes *lanes, Epoch epoch, View view);
