// What evaluating a function saw happen between the host and the device. Rules read these.
#pragma once

#include "check/outline/program.h"
#include "check/summary.h"

typedef enum {
  EVENT_DOWNLOAD,  // the host needs data from the device
  EVENT_UPLOAD,
  EVENT_SYNC,
  EVENT_ALLOC,
  EVENT_ON_CPU,
  EVENT_DEFAULT_STREAM,
  EVENT_OWN_STREAM,
  EVENT_QUEUED_DOWNLOAD,  // into pinned memory, without a wait
} EventKind;

typedef struct {
  EventKind kind;
  Fact *fact;
  Fact *landing;  // of a queued download; NULL if that is its result
  Certainty certainty;
  StallCondition when;
  bool anywhere_if_listed;
  bool is_check;
  bool is_assumed;  // as in Stall
  uint16_t advice;  // 0 for the rule's own
  Library library;
  bool is_unused;   // nothing reads what was transferred
  bool sends_back;  // an upload of data that had come down
  bool is_claimed;  // by a more specific rule
} Event;

static inline bool event_is_inside(const Event *inner, const Event *outer) {
  return inner != outer && inner->fact >= outer->fact &&
         inner->fact < outer->fact + outer->fact->size;
}
