// The host memory that queued work may still be using, at one point of a function.
#pragma once

#include "check/values/events.h"

enum { MOST_IN_FLIGHT = 16, MOST_LAST_WAITS = 3 };

typedef enum {
  FLIGHT_NONE,
  FLIGHT_DOWNLOAD,
  FLIGHT_UPLOAD,  // the device only reads it
  FLIGHT_KERNEL,  // a kernel was given it; if the host touches it too, it is managed or mapped
} FlightKind;

// One that the function queues, or gets from a call or a caller.
typedef struct {
  Fact *fact, *landing;
  Certainty certainty;
  Library library;
  bool is_own, is_parameter;
  bool is_awaited;  // its wait has been found
  // The earliest use that nothing has waited for.
  Fact *use;
  Certainty use_certainty;
} Download;

typedef struct {
  FlightKind kind;
  // How sure it is that nothing has waited since: known on every path, likely on some, and possible
  // after a call that we cannot see into.
  Certainty unwaited;
  Download *download;
  Text name;                      // the expression that holds it
  Event *waits[MOST_LAST_WAITS];  // the last on each path
  bool is_collection, is_mapping;
  bool has_older;  // the collection also holds what earlier turns put there
} Flight;

typedef struct {
  Flight at[MOST_IN_FLIGHT];
  int count;
  bool is_left;  // by a return, a raise or a jump
} Flights;

Flight *flights_find(Flights *flights, Text name);
// With FLIGHT_NONE, the name only ceases to hold what it did.
void flights_bind(Flights *flights, Text name, Flight flight);
// `wait` is NULL for one that is no event.
void flights_wait(Flights *flights, Event *wait);
void flights_doubt(Flights *flights);
// What holds after one path or the other. With `trusts_wait`, a wait on either counts for both.
void flights_join(Flights *into, const Flights *other, bool trusts_wait);
// `buffers[i]` is another buffer in a loop's next turn.
void flights_forget_indexed(Flights *flights);
