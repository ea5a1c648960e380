// Device or pinned memory is allocated or freed.
#include "check/rules/rules.h"

void rule_hot_alloc(RuleContext *context) {
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind == EVENT_ALLOC) report_event(context, event, "alloc");
  }
}
