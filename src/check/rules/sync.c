// The host waits for a device, a stream or an event.
#include "check/rules/rules.h"

void rule_sync(RuleContext *context) {
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind == EVENT_SYNC) report_event(context, event, "sync");
  }
}
