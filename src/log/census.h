// What all the threads and coroutines of a server were doing at one time. A thread's own samples
// start with its first GPU work, and say nothing of the requests that other threads hold.
#pragma once

#include "log/samples.h"

enum { LOG_CENSUS = 112 };  // LogCensus

enum { MAX_CENSUS_ENTRIES = 128 };

typedef enum {
  CENSUS_LISTENS = 1 << 0,    // asleep until a connection comes, or on one a feeder's next request
  CENSUS_READS = 1 << 1,      // asleep until there is something to read
  CENSUS_FEEDS = 1 << 2,      // it has queued GPU work
  CENSUS_LATEST = 1 << 3,     // of those, it made the last call
  CENSUS_SUSPENDED = 1 << 4,  // no thread, but a coroutine and those that it awaits
  CENSUS_EVENT_LOOP = 1 << 5,
  CENSUS_COLLECTING = 1 << 6,
} CensusFlag;

typedef struct {
  uint32_t node;   // as in LogSample
  uint16_t state;  // ThreadState
  uint16_t flags;  // CensusFlag
} LogCensusEntry;

// It holds until the next one's `before_ns`: a census that finds nothing new is seldom logged.
typedef struct {
  uint64_t time_ns;
  uint64_t before_ns;  // the time of the census before, logged or not
  LogCensusEntry entries[];
} LogCensus;

static inline const LogCensusEntry *census_end(const LogHead *head) {
  return (const void *)((const char *)log_payload(head) + head->value);
}
