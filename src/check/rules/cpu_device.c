// Hot code builds tensors on the CPU, or falls back to it silently.
#include "check/rules/rules.h"

enum { FURTHEST_LOOK = 8 };

// `x.to_device(&Device::Cpu)` is a readback, and `zeros(4).to(device)` an upload.
static bool is_part_of_another(const RuleContext *context, const Event *event) {
  const Event *end = MIN(event + FURTHEST_LOOK, context->events + context->count);
  for (const Event *later = event + 1; later < end; later++) {
    if (later->kind < EVENT_DEFAULT_STREAM && event_is_inside(event, later)) return true;
  }
  return false;
}

// `tensor(data, device="cpu").to(device, non_blocking=True)` is how to upload without a wait.
static bool is_staged_for_upload(const RuleContext *context, const Event *event) {
  for (Fact *call = event->fact; call - context->facts->root >= 2;) {
    call -= 2;
    if (call->kind != FACT_CALL || call[1].kind != FACT_ATTRIBUTE) return false;
    FOR_EACH_CHILD(argument, call) {
      if (argument->kind == FACT_KEYWORD && fact_named(context->facts, argument, "non_blocking"))
        return true;
    }
  }
  return false;
}

void rule_cpu_device(RuleContext *context) {
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind == EVENT_ON_CPU && !is_part_of_another(context, event) &&
        !is_staged_for_upload(context, event)) {
      report_event(context, event, "on-cpu");
    }
  }
}
