// Data goes down to the host and comes back up. The finding stands at the upload. A download inside
// the same expression is part of it; one further up is a wait of its own, and is pointed to.
#include "check/rules/rules.h"

enum { FURTHEST_LOOK = 64 };

void rule_round_trip(RuleContext *context) {
  FOR_EACH_UNCLAIMED(upload, context) {
    if (upload->kind != EVENT_UPLOAD || !upload->sends_back) continue;
    const Event *origin = NULL;
    for (Event *earlier = upload;
         earlier-- > context->events && upload - earlier < FURTHEST_LOOK;) {
      if (earlier->kind != EVENT_DOWNLOAD) continue;
      if (!origin) origin = earlier;
      if (!event_is_inside(earlier, upload)) break;
      upload->anywhere_if_listed |= earlier->anywhere_if_listed;
      earlier->is_claimed = true;
    }
    Stall *stall = report_event(context, upload, "round-trip");
    if (upload->library != LIBRARY_NUMBA || origin) stall->advice = advice_called("round-trip");
    if (origin) stall->related_line = facts_line_at(context->facts, origin->fact->end);
  }
}
