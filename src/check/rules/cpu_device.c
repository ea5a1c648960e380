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

void rule_cpu_device(RuleContext *context) {
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind == EVENT_ON_CPU && !is_part_of_another(context, event)) {
      report_event(context, event, "on-cpu");
    }
  }
}
