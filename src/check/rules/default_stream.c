// Work on the default stream: always in a function that has a stream of its own too, in the steps
// of a file that has one, and elsewhere on request.
#include "check/rules/rules.h"

void rule_default_stream(RuleContext *context) {
  const Event *own = NULL;
  FOR_EACH_UNCLAIMED(event, context) {
    if (!own && event->kind == EVENT_OWN_STREAM) own = event;
  }
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind != EVENT_DEFAULT_STREAM) continue;
    event->when = own ? WHEN_ALWAYS : WHEN_ASKED;
    event->certainty = CERTAINTY_LIKELY;
    Stall *stall = report_event(context, event, own ? "mixed-streams" : "default-stream");
    stall->related_line = own ? facts_line_at(context->facts, own->fact->start)
                              : context->outline->head.at->stream_line;
  }
}
