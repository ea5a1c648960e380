// The host uses a download that has only been queued. The walk that finds this also finds the waits
// that a use depends on, and gives them advice that keeps the order. So this rule runs before those
// that report waits.
#include "check/rules/flight/walk.h"

static void report_races(Walk *w) {
  for (guint i = 0; i < w->in_order->len; i++) {
    const Download *download = w->in_order->pdata[i];
    if (!download->use_certainty) continue;
    Event use = {.kind = EVENT_QUEUED_DOWNLOAD,
                 .fact = download->use,
                 .certainty = download->use_certainty,
                 .when = WHEN_WRONG,
                 .library = download->library};
    report_event(w->context, &use, download->is_parameter ? "early-read-given" : "early-read")
        ->related_line = facts_line_at(w->facts, download->fact->start);
  }
}

void rule_stream_race(RuleContext *context) {
  keep_waits_between_streams(context);
  bool matters = context->queued_inputs;
  FOR_EACH_UNCLAIMED(event, context) {
    matters |= event->kind == EVENT_QUEUED_DOWNLOAD || event->kind == EVENT_SYNC;
  }
  if (!matters || context->facts->language == LANGUAGE_RUST) return;
  g_autoptr(GHashTable) waits = g_hash_table_new(NULL, NULL),
                        downloads = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(g_free);
  Walk w = {context, context->facts, waits, downloads, .in_order = in_order};
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind <= EVENT_SYNC) g_hash_table_insert(waits, event->fact, event);
    if (event->kind == EVENT_QUEUED_DOWNLOAD) {
      walk_add_download(&w, (Download){event->fact, event->landing, event->certainty,
                                       event->library, .is_own = true});
    }
  }
  Flights flights = {0};
  walk_enter(&w, &flights);
  FOR_EACH_CHILD(part, context->function) {
    if (context->function->kind != FACT_FUNCTION || part->role == ROLE_BODY)
      walk_fact(&w, &flights, part);
  }
  walk_leave(&w);
  // What was not used here was downloaded for somebody else.
  for (const Flight *left = flights.at; left < flights.at + flights.count; left++) {
    if (left->download && !left->download->is_awaited) walk_hand_over(left);
  }
  report_races(&w);
}
