// A rule looks at the events of one function and reports those that are its own. Whether their code
// is hot is decided later, for the whole project.
#pragma once

#include "check/values/events.h"

// The most specific first, since an event is claimed only once. Each is a file here.
#define CHECK_RULES(RULE)                  \
  RULE(stream_race, "stream-race")         \
  RULE(dead_transfer, "dead-transfer")     \
  RULE(round_trip, "round-trip")           \
  RULE(readback, "readback")               \
  RULE(blocking_upload, "blocking-upload") \
  RULE(sync, "sync")                       \
  RULE(hot_alloc, "hot-alloc")             \
  RULE(cpu_device, "cpu-device")           \
  RULE(default_stream, "default-stream")

typedef struct {
  Facts *facts;
  const Outline *outline;
  Event *events;  // in the order in which they happen
  size_t count;
  GArray *stalls, *strings;
  int rule;
  Program *program;
  Fact *function;  // or the file's root
  // The task's slots. The inputs are NULL unless one is a queued download.
  const Value *queued_inputs;
  Value *outputs;
} RuleContext;

#define RULE(name, id) void rule_##name(RuleContext *context);
CHECK_RULES(RULE)
#undef RULE

#define FOR_EACH_UNCLAIMED(event, context)                                                  \
  for (Event * (event) = (context)->events; (event) < (context)->events + (context)->count; \
       (event)++)                                                                           \
    if (!(event)->is_claimed)

void apply_rules(RuleContext *context);
const char *check_rule_id(int rule);

// Claims the event for the running rule. `advice` is used if the event has none. The result is
// valid until the next report.
Stall *report_event(RuleContext *context, Event *event, const char *advice);
