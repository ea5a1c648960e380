// The host uses a download that has only been queued. The walk that finds this also finds the waits
// that a use depends on, and gives them advice that keeps the order. So this rule runs before those
// that report waits.
#include "check/rules/flight/walk.h"

static void report_races(Walk *w) {
  RuleContext *context = w->context;
  for (size_t i = 0; i < context->count; i++) {
    if (!w->races[i].certainty) continue;
    const Event *download = &context->events[i];
    Event use = {.kind = EVENT_QUEUED_DOWNLOAD,
                 .fact = w->races[i].use,
                 .certainty = w->races[i].certainty,
                 .when = WHEN_WRONG,
                 .library = download->library};
    report_event(context, &use, "early-read")->related_line =
        facts_line_at(context->facts, download->fact->start);
  }
}

void rule_stream_race(RuleContext *context) {
  keep_waits_between_streams(context);
  bool matters = false;
  FOR_EACH_UNCLAIMED(event, context) {
    matters |= event->kind == EVENT_QUEUED_DOWNLOAD || event->kind == EVENT_SYNC;
  }
  if (!matters || context->facts->language == LANGUAGE_RUST) return;
  g_autoptr(GHashTable) waits = g_hash_table_new(NULL, NULL),
                        downloads = g_hash_table_new(NULL, NULL);
  FOR_EACH_UNCLAIMED(event, context) {
    if (event->kind <= EVENT_SYNC) g_hash_table_insert(waits, event->fact, event);
    if (event->kind == EVENT_QUEUED_DOWNLOAD) g_hash_table_insert(downloads, event->fact, event);
  }
  g_autofree Race *races = g_new0(Race, context->count);
  g_autofree bool *is_awaited = g_new0(bool, context->count);
  Walk w = {.context = context,
            .facts = context->facts,
            .waits = waits,
            .downloads = downloads,
            .races = races,
            .is_awaited = is_awaited};
  Flights flights = {0};
  FOR_EACH_CHILD(part, context->function) walk_fact(&w, &flights, part);
  // What was not used here was downloaded for somebody else.
  for (const Flight *left = flights.at; left < flights.at + flights.count; left++) {
    if (left->download && !is_awaited[left->download - context->events]) walk_hand_over(&w, left);
  }
  report_races(&w);
}
