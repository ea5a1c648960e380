// A copy to the device makes the host wait.
#include "check/rules/rules.h"

void rule_blocking_upload(RuleContext *context) {
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind == EVENT_UPLOAD) report_event(context, event, "upload");
  }
}
