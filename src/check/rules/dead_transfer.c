// A transfer whose result is never used.
#include "check/rules/rules.h"

void rule_dead_transfer(RuleContext *context) {
  FOR_EACH_UNCLAIMED(event, context) {
    if (!event->is_unused || (event->kind != EVENT_DOWNLOAD && event->kind != EVENT_UPLOAD))
      continue;
    report_event(context, event, "dead-transfer")->advice = advice_called("dead-transfer");
  }
}
