#include "check/project/meet.h"

enum { MOST_REMEMBERED = 3, MEMORY_BITS = 10 };

// Unused where the first value is zero.
typedef struct Met {
  uint64_t values[MOST_REMEMBERED];
  Value result;
} Met;

Meeting meeting_new(void) {
  return (Meeting){.memory = g_new0(Met, MEET_COUNT << MEMORY_BITS)};
}

void meeting_clear(Meeting *meeting) {
  vector_clear(&meeting->values);
  g_free(meeting->memory);
}

// What a method stores replaces what the constructor began with, as `self.t = self.t.to(d)` does.
// What is not known does not blur what another method does know, but it may be any constant.
static Value read_pool(const Value *values, uint32_t count, bool is_option) {
  ValueSet all = {0}, first = {0}, later = {0};
  for (uint32_t i = 0; i < count; i++) {
    Value value = values[i];
    bool is_initial = value.initial;
    value.initial = value.from_caller = false;
    value_set_add(&all, value);
    if (!value_is(value, KIND_UNKNOWN)) value_set_add(is_initial ? &first : &later, value);
  }
  Value value = value_set_read(&later), any = value_set_read(&all);
  if (value.kind == KIND_NOTHING || value.kind == KIND_UNKNOWN ||
      (value.unsure && value_is_sure_array(value_set_read(&first)))) {
    ValueSet both = value_set_union(first, &later);
    value = value_set_read(&both);
  }
  value.constant = any.marks & MARKED(VARIES) ? CONSTANT_UNKNOWN : any.constant;
  value.marks &= ~MARKED(VARIES);
  value.chosen = any.chosen;
  if (is_option) return (Value){.constant = value.constant, .chosen = value.chosen};
  return value;
}

static Value read_values(const Value *values, uint32_t count, MeetKind kind) {
  if (kind >= MEET_FIELD) return read_pool(values, count, kind == MEET_OPTION);
  ValueSet set = {0};
  for (uint32_t i = 0; i < count; i++) value_set_add(&set, values[i]);
  if (kind == MEET_GATHERED) {
    Value all = value_set_read_elements(&set);
    return all.kind == KIND_ARRAY ? all : value_of(KIND_NOTHING);
  }
  return kind == MEET_PARAMETER ? value_set_read_any(&set) : value_set_read(&set);
}

Value meeting_read(Meeting *meeting, MeetKind kind) {
  const Value *values = (const Value *)meeting->values.data;
  uint32_t count = meeting->values.len;
  meeting->values.len = 0;
  if (count == 0 || count > MOST_REMEMBERED) return read_values(values, count, kind);
  uint64_t key[MOST_REMEMBERED], hash = 0;
  for (uint32_t i = 0; i < MOST_REMEMBERED; i++) {
    key[i] = i < count ? value_bits(values[i]) : 0;
    hash = (hash ^ hash >> 32 ^ key[i]) * 0x9e3779b97f4a7c15ULL;
  }
  Met *met = &meeting->memory[kind << MEMORY_BITS | hash >> (64 - MEMORY_BITS)];
  bool is_same = true;
  for (uint32_t i = 0; i < MOST_REMEMBERED; i++) {
    is_same &= met->values[i] == key[i];
    met->values[i] = key[i];
  }
  if (!is_same) met->result = read_values(values, count, kind);
  return met->result;
}
