// What is ordered before what, by the driver's rules, as a process's calls go by.
#pragma once

#include "log/hook_records.h"
#include "log/race_records.h"
#include "log/recording.h"
#include "run/rules/race/lanes.h"

typedef struct Order Order;

// Where a call stands. Host calls have the host's clock, and an epoch of 0.
typedef struct {
  Epoch epoch;
  const Clock *before;  // what is done when it starts; valid until the next call on the Order
  // It is behind a wait for a value, which anything may release, even work that is queued later.
  bool gated;
  bool may_be_held;  // see Origin
  bool calls_host;   // it is, or holds, a host function
} Position;

// `streams` holds LogStream, by id, and may grow.
Order *order_new(const StreamTable *streams);
void order_free(Order *order);

// For each call that ran: order_enter(), then any questions about it, then order_leave().
// `stall` is the id of the stall that the call was counted under, or 0.
void order_enter(Order *order, const Event *event, uint32_t stall, Position *position);
void order_leave(Order *order, const Event *event, uint32_t stall);

// Before order_enter(): whoever makes this call has heard from the host functions that have
// started.
void order_heed_signals(Order *order, const Event *event);

// In place of those, for calls that go unjudged. order_restart() must follow the last.
void order_skim(Order *order, const Event *event);
// Starts all clocks again, so every Epoch from before is void. With `missed_calls`, some were not
// even skimmed.
void order_restart(Order *order, bool missed_calls);
// The stalls' ids are about to be given out again.
void order_forget_stalls(Order *order);

// Takes the records about host functions and graphs, before the call that they came with.
void order_add_record(Order *order, const LogHead *record);
// The stream's later work waits for something that we can't see.
void order_add_gate(Order *order, uint32_t stream);
bool order_has_several_lanes(const Order *order);
// The host may see, unknown to us, that the stream has come this far.
void order_may_signal(Order *order, uint32_t stream);

const Clock *order_host(const Order *order);
// The wait by which the host learned of `epoch` in `view`, but not in the next; zeros if forgotten.
Reliance order_reliance(const Order *order, Epoch epoch, View view);

typedef enum {
  BLOCKS_NEVER,
  BLOCKS_FOR_EARLIER_WORK,  // and may return before the call's own work is done
  BLOCKS_IN_PRACTICE,
  BLOCKS_UNTIL_DONE,
} Blocking;

// How a copy or memset holds up the host.
Blocking transfer_blocking(const Event *event);
