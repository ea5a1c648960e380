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
}

// The stream's next work would depend on just the node that the launch has added.
static OFF_LAUNCH_PATH void mark_captured_collective(const ProbeCall *launch) {
  uint64_t stream = launch->stream->info.handle, id = 0;
  const uint64_t *nodes = NULL;
  void *graph = NULL, *edges = NULL;
  size_t count = 0;
  int status = 0;
  int result =
      DRIVER_CALL(cuStreamGetCaptureInfo_v3, stream, &status, &id, &graph, &nodes, &edges, &count);
  if (result == DRIVER_NOT_SUPPORTED)
    result = DRIVER_CALL(cuStreamGetCaptureInfo_v2, stream, &status, &id, &graph, &nodes, &count);
  if (result != DRIVER_SUCCESS || count != 1) return;
  call_attach(LOG_CAPTURED_NODE, nodes, sizeof *nodes);
  collectives_attach(launch);
}

void order_marks_after(ProbeCall *call) {
  if (call->record.flags & CALL_FAILED) return;
  bool is_launch = call->record.head.op == OP_LAUNCH;
  if (call->record.flags & CALL_CAPTURED) {
    if (is_launch && collectives_pending) mark_captured_collective(call);
  } else if (is_launch) {
    if (call->attributes && call->attributes->count) attach_launch_events(call->attributes);
    if (collectives_pending) collectives_attach(call);
  } else {
    mark_other_call(call);
  }
}

void order_marks_forked(void) {}
