// The host waits for device data.
#include "check/rules/rules.h"

static bool is_alike(const Event *a, const Event *b) {
  return a->advice == b->advice || (a->fact->kind == FACT_INDEX && b->fact->kind == FACT_INDEX);
}

// Does the later one run only where the earlier one has?
static bool is_on_its_path(const Outline *outline, const Event *later, const Event *earlier) {
  return later->fact->start <
         outline->regions.at[outline_region_at(outline, earlier->fact->start)].end;
}

void rule_readback(RuleContext *context) {
  const Event *last = NULL;
  int last_line = 0;
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind != EVENT_DOWNLOAD) continue;
    // `x[int(a):int(b)]` and `x[m] = y[m]` are each one thing to rewrite.
    int line = facts_line_at(context->facts, event->fact->end);
    bool is_repeat =
        last && line == last_line && is_alike(event, last) && event->certainty <= last->certainty;
    if (is_repeat && is_on_its_path(context->outline, event, last)) continue;
    report_event(context, event, "download");
    last = event;
    last_line = line;
  }
}
