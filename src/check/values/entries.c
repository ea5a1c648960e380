// A container has one value for all its entries. Where only some are device arrays, its constant
// says which are not: a bit for each position of a tuple, or a Bloom filter of a dictionary's keys.
// So a key that collides is only missed. Whatever else changes the container drops the constant,
// and to a condition it is as good as a text: neither None nor empty.
#include <xxhash.h>

#include "check/values/evaluator.h"

enum { ENTRY_BITS = 15, HAS_ENTRIES = 1 << ENTRY_BITS, ANY_ENTRY = HAS_ENTRIES - 1, KEY_BITS = 3 };
_Static_assert((int)HAS_ENTRIES >= FIRST_TEXT_CONSTANT, "they must not be taken for a number");

EntryKey entry_at(size_t position) {
  return position < ENTRY_BITS ? 1 << position : ANY_ENTRY;
}

static EntryKey entry_named(const char *name, size_t size) {
  uint64_t hash = XXH3_64bits(name, size);
  EntryKey key = 0;
  for (int i = 0; i < KEY_BITS; i++, hash /= ENTRY_BITS) key |= 1 << hash % ENTRY_BITS;
  return key;
}

static bool is_quote(char c) {
  return c == '"' || c == '\'';
}

static EntryKey entry_of_text(const Evaluator *ev, const Fact *key) {
  if (!fact_is(key, FACT_STRING)) return ANY_ENTRY;
  Text quoted = fact_text(ev->facts, key);
  return quoted.size >= 2 && is_quote(*quoted.start)
             ? entry_named(quoted.start + 1, quoted.size - 2)
             : ANY_ENTRY;
}

EntryKey entry_of_key(const Evaluator *ev, Value all, const Fact *key) {
  const char *text = fact_name(ev->facts, key);
  if (!all.mapping)
    return key->kind == FACT_NUMBER && g_ascii_isdigit(*text) && !text[1] ? entry_at(*text - '0')
                                                                          : ANY_ENTRY;
  return entry_of_text(ev, key);
}

static bool is_device_array(Value value) {
  return value_is_sure_array(value) && place_is_device(value.place);
}

EntryKey entry_if_other(EntryKey key, Value entry) {
  return is_device_array(entry) ? 0 : key;
}

EntryKey literal_entry_if_other(const Evaluator *ev, Fact *literal, Fact *item, size_t position,
                                Value entry) {
  if (item->kind == FACT_SPREAD || literal->kind == FACT_LIST) return ANY_ENTRY;
  if (is_device_array(entry)) return 0;
  return literal->kind == FACT_TUPLE
             ? entry_at(position)
             : entry_of_text(ev, item[-1].role == ROLE_KEY ? item - 1 : NULL);
}

static bool may_have_entries(Value all) {
  return all.kind == KIND_ARRAY && all.nesting == 1 && all.mapping != all.tuple;
}

Value value_with_entries(const Evaluator *ev, Value all, EntryKey others) {
  bool is_mixed = others && others != ANY_ENTRY && may_have_entries(all) && is_python(ev) &&
                  !place_is_host(all.place) && (all.some_sure || !all.unsure);
  all.constant = is_mixed ? HAS_ENTRIES | others : CONSTANT_UNKNOWN;
  return all;
}

static EntryKey other_entries(Value all) {
  if (all.nesting == 1 && all.kind == KIND_NOTHING) return 0;
  if (!may_have_entries(all)) return ANY_ENTRY;
  if (all.constant & HAS_ENTRIES) return all.constant & ANY_ENTRY;
  return is_device_array(value_element(all)) ? 0 : ANY_ENTRY;
}

void note_stored_entry(Evaluator *ev, Fact *target, Value before, Value entry) {
  if (!value_has_keys(before) || (target[1].kind != FACT_NAME && !target[1].link)) return;
  EntryKey stored = entry_if_other(entry_of_key(ev, before, fact_last(target)), entry);
  Value all = variable_read(ev, target + 1);
  Value marked = value_with_entries(ev, all, other_entries(before) | stored);
  if (may_have_entries(all) && marked.constant) variable_write(ev, target + 1, marked);
}

void note_removed_entry(Evaluator *ev, Fact *table) {
  Value all = variable_read(ev, table);
  if (!all.some_sure) return;
  all.some_sure = false;
  variable_write(ev, table, all);
}

Value value_of_keywords(const Evaluator *ev, Value all, const Operands *operands) {
  EntryKey others = operands->has_spread || operands->has_keyword_spread ? ANY_ENTRY : 0;
  for (const Operand *at = operands->at; at < operands->at + operands->count; at++) {
    others |= at->keyword ? entry_if_other(entry_named(at->keyword, strlen(at->keyword)), at->value)
                          : ANY_ENTRY;
  }
  return value_with_entries(ev, all, operands->count < MOST_OPERANDS ? others : ANY_ENTRY);
}

Value value_entry(Value all, EntryKey key) {
  Value entry = value_element(all);
  if (!may_have_entries(all) || !(all.constant & HAS_ENTRIES) || key == ANY_ENTRY ||
      (all.constant & key) == key || place_is_host(all.place) || all.marks & MARKED(MIXED))
    return entry;
  entry.unsure = entry.downloaded = false;
  entry.place = PLACE_LIKELY_DEVICE;
  return entry;
}
