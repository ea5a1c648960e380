// Goes through one function in order, with the memory that is in flight. Each step gives the
// Flight that its expression stands for, or NOTHING.
#pragma once

#include "check/rules/flight/flights.h"
#include "check/rules/rules.h"

enum { MOST_CONDITIONS = 8 };

#define NOTHING ((Flight){0})

typedef struct {
  RuleContext *context;
  const Facts *facts;
  GHashTable *waits;      // a fact to its Event
  GHashTable *downloads;  // a fact to its Download
  GPtrArray *in_order;    // the same
  Flight returned;        // a download that it returns
  bool returns_another;
  Text conditions[MOST_CONDITIONS];  // under which a download was queued
  int condition_count;
  Fact *condition;  // of the innermost branch
  int depth, loops;
  unsigned waits_passed;
} Walk;

static inline bool is_python_code(const Walk *w) {
  return w->facts->language == LANGUAGE_PYTHON;
}

// walk.c
Flight walk_fact(Walk *w, Flights *flights, Fact *fact);
// Goes through the children from `first` on, and gives the most urgent of what they hold.
Flight walk_operands(Walk *w, Flights *flights, Fact *parent, Fact *first);
Flight walk_held_by(const Walk *w, Flights *flights, const Fact *fact);
// The host uses the memory: that is a race, or else the last waits are needed.
void walk_touch(const Flight *flight, Fact *use, bool writes);
// Whoever gets it may read it, counting on the waits so far.
void walk_hand_over(const Flight *flight);
void walk_wait(Walk *w, Flights *flights, Event *wait);

Download *walk_add_download(Walk *w, Download download);

// borders.c
// The parameters that callers give downloads for.
void walk_enter(Walk *w, Flights *flights);
// What a call of the project's own function gives, if that is a queued download.
Flight walk_result(Walk *w, Fact *call);
void walk_pass(Walk *w, Fact *call, uint32_t position, const Flight *argument);
void walk_return(Walk *w, const Flight *value);
// Tells the callers what they get.
void walk_leave(Walk *w);

// calls.c
Flight walk_call(Walk *w, Flights *flights, Fact *call);

// streams.c
void keep_waits_between_streams(RuleContext *context);
