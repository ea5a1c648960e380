// What a slot holds, given the values that flow into it. Few different values are about, so the
// answers are remembered.
#pragma once

#include "check/knowledge/value.h"
#include "check/vector.h"

// MEET_GATHERED is for `*args` and `**kwargs`.
typedef enum {
  MEET_INPUT,
  MEET_PARAMETER,
  MEET_GATHERED,
  MEET_FIELD,
  MEET_OPTION,
  MEET_COUNT
} MeetKind;

typedef struct {
  Vector values;
  struct Met *memory;
} Meeting;

Meeting meeting_new(void);
void meeting_clear(Meeting *meeting);
// Reads the values that were added since the last time.
Value meeting_read(Meeting *meeting, MeetKind kind);

// Neither the order of values counts, nor how often one comes, nor a value that is all zero.
static inline void meeting_add(Meeting *meeting, Value value) {
  enum { LOOK_BACK = 4 };
  uint32_t count = meeting->values.len;
  bool is_known = value_bits(value) == 0;
  for (uint32_t i = count - MIN(count, LOOK_BACK); i < count; i++)
    is_known |= value_bits(g_array_index(&meeting->values, Value, i)) == value_bits(value);
  if (!is_known) VECTOR_ADD(&meeting->values, value);
}
