// Places each call with the vector clocks of order.c, and has uses.c check its accesses. Only order
// counts, never time, so a race is found however it fell.
#include "run/rules/race/races.h"

#include <string.h>

#include "run/rules/race/uses.h"
#include "run/symbols/known_code.h"
#include "run/timeline/waits.h"

// A lane's ticks have 32 bits, and a call seldom takes more than two.
static const uint64_t calls_between_restarts = 1 << 29;

static void start_judging(Races *races) {
  races->history = history_new(order_host(races->order), races->allocations, uses_collide, races);
  races->flag_waits = flag_waits_new(races->kernels, races->index > 0);
  races->staging = staging_new(races->process, races->order, races->hazards, races->flag_waits);
  races->setup = setup_new(races->process, races->allocations, races->history);
  races->restarted_at = races->index;
  races->is_skimming = false;
}

static void stop_judging(Races *races) {
  races->unjudged += history_take_unjudged(races->history);
  setup_free(races->setup);
  staging_free(races->staging);
  history_free(races->history);
  flag_waits_free(races->flag_waits);
}

static void restart(Races *races, bool missed_calls) {
  stop_judging(races);
  order_restart(races->order, missed_calls);
  start_judging(races);
  staging_start_late(races->staging);
}

Races *races_new(const Process *process, Kernels *kernels) {
  Races *races = g_new0(Races, 1);
  races->process = process;
  races->kernels = kernels;
  races->footprints = footprints_new(kernels);
  races->allocations = allocations_new();
  races->order = order_new(process->streams);
  races->hazards = hazards_new();
  races->graphs = graphs_new(process, kernels, races->footprints, races->hazards);
  races->proofs = g_hash_table_new(NULL, NULL);
  start_judging(races);
  return races;
}

void races_free(Races *races) {
  stop_judging(races);
  g_clear_pointer(&races->heeds_signals, g_array_unref);
  g_hash_table_unref(races->proofs);
  graphs_free(races->graphs);
  hazards_free(races->hazards);
  order_free(races->order);
  allocations_free(races->allocations);
  footprints_free(races->footprints);
  g_free(races);
}

void races_gap(Races *races) {
  allocations_forget(races->allocations, 0, UINT64_MAX, false);
  graphs_forget_all(races->graphs);
  restart(races, true);
}

void races_report(Races *races, Analysis *analysis, bool is_last) {
  if (is_last && !races->is_skimming) staging_finish(races->staging);
  hazards_report(races->hazards, analysis, races->process, races->kernels);
  analysis->race_coverage =
      (RaceCoverage){races->launches, races->unjudged + history_take_unjudged(races->history),
                     races->unknown_graphs, kernels_take_lost_files(races->kernels)};
  races->launches = races->unjudged = races->unknown_graphs = 0;
  order_forget_stalls(races->order);
}

// A stream's write, or its signal to a semaphore, waits for nothing. Like a batch that may hold a
// write, it can reach the host.
static void add_memory_operation(Races *races, const Event *event) {
  const char *call = process_site(races->process, event->site)->call;
  bool writes = call && strstr(call, "WriteValue"), signals = call && strstr(call, "Signal");
  Event work = *event;
  if (writes || signals) work.op = OP_PREFETCH;
  order_enter(races->order, &work, 0, &(Position){0});
  order_leave(races->order, &work, 0);
  const Allocation *flag = allocations_at(races->allocations, event->dst);
  if (writes ? flag && flag->kind != MEMORY_DEVICE : !event->dst)
    order_may_signal(races->order, event->stream);
}

// A host function may have told anyone that its stream has come so far, which is a warning. But a
// framework that waits by host functions has heard its own, and so has Python if it slept till
// then.
static bool heeds_signals(Races *races, const Event *event) {
  const Process *process = races->process;
  if (event->op == OP_WAKE && !races->heeds_signals)
    races->heeds_signals = g_array_new(FALSE, TRUE, sizeof(int8_t));
  if (!races->heeds_signals) return false;
  if (event->site >= races->heeds_signals->len)
    g_array_set_size(races->heeds_signals, process->sites->len);
  int8_t *known = &g_array_index(races->heeds_signals, int8_t, event->site);
  if (*known) return *known > 0;
  bool heeds = event->op == OP_WAKE
                   ? site_awaits_array(process, event->site)
                   : site_module_traits(process, event->site) & CODE_WAITS_BY_HOST_FUNCTIONS;
  *known = heeds ? 1 : -1;
  return heeds;
}

// Returns whether the call ran.
static bool take_call(Races *races, const Event *event) {
  races->index++;
  races->event = event;
  races->free_never_waits = races->may_signal = races->is_gate = false;
  if (event->flags & CALL_CAPTURED) graphs_note_captured(races->graphs, event);
  if (event->flags & CALL_CAPTURED && event->op == OP_ALLOC)
    allocations_forget(races->allocations, event->dst, event->bytes, true);
  return event_ran(event);
}

void races_add_event(Races *races, const Event *event) {
  if (races->is_skimming || races->index - races->restarted_at > calls_between_restarts)
    restart(races, false);
  if (!take_call(races, event)) return;
  setup_add_event(races->setup, event);
  if (event->op == OP_STREAM_MEMORY_OP) {
    add_memory_operation(races, event);
    return;
  }
  uint32_t stall = races->process->stall_at[event->index];
  if (heeds_signals(races, event)) order_heed_signals(races->order, event);
  order_enter(races->order, event, stall, &races->position);
  if (races->position.epoch.tick)
    flag_waits_place(races->flag_waits, races->position.epoch, races->position.before);
  uses_add_call(races, stall);
  if (!races->free_never_waits || event->flags & CALL_ASYNC)
    order_leave(races->order, event, stall);
  if (races->is_gate) order_add_gate(races->order, event->stream);
  if (races->may_signal) order_may_signal(races->order, event->stream);
  if (event->op != OP_LAUNCH)
    staging_waited(races->staging, stall, event->op == OP_WAKE ? VIEW_SIGNALLED : VIEW_PROMISED);
}

void races_skim_event(Races *races, const Event *event) {
  races->is_skimming = true;
  if (!take_call(races, event)) return;
  races->position = (Position){0};
  order_skim(races->order, event);
  uses_add_call(races, 0);
}

// What a stream or the host has come to, which means nothing between skimmed calls.
static void add_progress(Races *races, const LogHead *record) {
  const void *payload = log_payload(record);
  const LogHostAccess *access = payload;
  const LogHostTouch *touch = payload;
  if (record->type == LOG_HOST_STARTED) order_add_record(races->order, record);
  if (record->type == LOG_REWRITTEN && record->value == sizeof(uint64_t))
    staging_rewritten(races->staging, *(const uint64_t *)payload);
  if (record->type == LOG_HOST_ACCESS && record->value == sizeof *access && access->site &&
      access->site < races->process->sites->len)
    uses_add_host_access(races, access, 0);
  if (record->type == LOG_HOST_TOUCH && record->value == sizeof *touch) {
    staging_touched(races->staging, touch->address, touch->by.module);
    uses_add_host_access(races, &(LogHostAccess){.address = touch->address}, touch->by.module);
  }
}

void races_add_record(Races *races, const LogHead *record) {
  const LogRange *range = log_payload(record);
  if (!races->is_skimming) add_progress(races, record);
  if (record->type == LOG_GRAPH || record->type == LOG_GRAPH_ORDER)
    order_add_record(races->order, record);
  if (record->type == LOG_PARAMETERS) footprints_add_parameters(races->footprints, record);
  if (record->type == LOG_RELEASED && record->value == sizeof *range)
    allocations_forget(races->allocations, range->address, range->bytes, true);
  graphs_add_record(races->graphs, record);
}
