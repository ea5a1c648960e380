// Logs what a call's record has no room for, and decides whether two accesses are ordered.
#include "probe/hook_support.h"

void order_marks_before(ProbeCall *call) {
  (void)call;
}

static OFF_LAUNCH_PATH void attach_launch_events(const LaunchAttributes *list) {
  for (const LaunchAttribute *each = list->items; each < list->items + list->count; each++) {
    bool at_start = each->id == DRIVER_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
    if (at_start || each->id == DRIVER_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
      call_attach(LOG_LAUNCH_EVENT, &(LogLaunchEvent){each->value[0], at_start},
                  sizeof(LogLaunchEvent));
  }
}

static OFF_LAUNCH_PATH void mark_other_call(const ProbeCall *call) {
  const LogCall *record = &call->record;
  // A row without an operation but with a kind of memory gives addresses back; without a range,
  // any.
  if (record->head.op == OP_NONE && call->row->memory)
    log_write(LOG_RELEASED, &(LogRange){record->dst, record->bytes ?: UINT64_MAX, false},
              sizeof(LogRange));
  for (size_t i = 0; record->head.op == OP_GRAPH_EDIT && call->row->roles[i]; i++) {
    Role role = call->row->roles[i];
    LogGraphOrder order = {
        record->handle, call->arguments[i],
        role == ARG_RECORDED_EVENT ? GRAPH_RECORDS_EVENT : GRAPH_WAITS_FOR_EVENT};
    if (role == ARG_RECORDED_EVENT || role == ARG_AWAITED_EVENT)
      log_write(LOG_GRAPH_ORDER, &order, sizeof order);
  }
}

void order_marks_after(ProbeCall *call) {
  if (!call_ran(call)) return;
  if (call->record.head.op != OP_LAUNCH) {
    mark_other_call(call);
    return;
  }
  if (call->attributes && call->attributes->count) attach_launch_events(call->attributes);
  if (collectives_pending) collectives_attach(call);
}

void order_marks_forked(void) {}
