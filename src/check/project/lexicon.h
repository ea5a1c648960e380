// What each name is used for anywhere in a project, and what linking found in some places. Entries
// are shared, so what it denies is surely absent, and what it affirms may be.
#pragma once

#include "check/map.h"
#include "check/summary.h"

typedef enum {
  NAME_HOLDS_OBJECT = 1,  // a member or a global of this name may be a function, class or object
  NAME_HOLDS_VALUE = 2,   // something is stored in one
  NAME_IS_PROPERTY = 4,
  NAME_IS_READ = 8,
  NAME_IS_OPTION = 16,    // a class or a command line has a default for it
  NAME_HELD_OBJECT = 32,  // NAME_HOLDS_OBJECT, as it was before any edit
  NAME_IS_METHOD = 64,
  NAME_IS_MODULE = 128,
} NameUse;

// What a term may hold, as bits. A library's object only keeps a method from being matched by its
// name.
typedef enum { HOLDS_NOTHING, HOLDS_FOREIGN, HOLDS_OWN, HOLDS_ANY } Holding;

// The first half has a byte of uses for each name, the second a bit for each place.
typedef struct {
  uint8_t *uses;
  size_t count;  // a power of two
} Lexicon;

static inline Lexicon lexicon_new(size_t term_count) {
  enum { LEAST_ROOM = 1 << 12 };
  size_t count = (size_t)1 << g_bit_storage(term_count + LEAST_ROOM);
  return (Lexicon){g_malloc0(count), count};
}

// Each key has two entries, close enough to be read together.
static inline uint8_t *lexicon_entry(Lexicon lexicon, uint64_t key, bool is_second) {
  return lexicon.uses + ((key ^ (is_second ? key >> 58 : 0)) & (lexicon.count / 2 - 1));
}

static inline void lexicon_add(Lexicon lexicon, NameHash name, unsigned uses) {
  *lexicon_entry(lexicon, name, false) |= uses;
  *lexicon_entry(lexicon, name, true) |= uses;
}

static inline bool lexicon_has(Lexicon lexicon, NameHash name, NameUse use) {
  return *lexicon_entry(lexicon, name, false) & *lexicon_entry(lexicon, name, true) & use;
}

// Ends a link.
static inline void lexicon_seal(Lexicon lexicon) {
  const uint64_t in_each_byte = 0x0101010101010101;
  uint64_t *words = (uint64_t *)lexicon.uses;
  for (size_t i = 0; i < lexicon.count / 2 / sizeof *words; i++)
    words[i] |=
        (words[i] & in_each_byte * NAME_HOLDS_OBJECT) * (NAME_HELD_OBJECT / NAME_HOLDS_OBJECT);
}

// A place is known by names, which outlast an edit as numbers would not.
typedef uint64_t LinkedPlace;

static inline unsigned lexicon_shift(LinkedPlace place, bool is_second) {
  return 2 * (place >> (is_second ? 54 : 56) & 3);
}

static inline void lexicon_add_holding(Lexicon lexicon, LinkedPlace place, Holding holding) {
  for (int i = 0; i < 2; i++)
    lexicon_entry(lexicon, place, i)[lexicon.count / 2] |= holding << lexicon_shift(place, i);
}

static inline Holding lexicon_holding(Lexicon lexicon, LinkedPlace place) {
  unsigned holding = HOLDS_ANY;
  for (int i = 0; i < 2; i++)
    holding &= lexicon_entry(lexicon, place, i)[lexicon.count / 2] >> lexicon_shift(place, i);
  return holding;
}

// It has a holding if anything looks the name up in the module.
static inline LinkedPlace place_of_global(uint32_t module, NameHash name) {
  return map_key(0, module, name);
}

static inline LinkedPlace place_of_look_up(uint32_t module, const Outline *outline,
                                           const Term *term) {
  NameHash owner = term->kind == TERM_MEMBER ? outline->terms.at[term->of].name : 0;
  return map_key(1, module, term->name + 3 * owner);
}

static inline LinkedPlace place_of_parameter(uint32_t module, const Function *function,
                                             NameHash name) {
  return map_key(2, module, name + 3 * function->name + function->class);
}

static inline LinkedPlace place_of_result(uint32_t module, const Outline *outline,
                                          const Call *call) {
  const Function *caller = &outline->functions.at[outline->regions.at[call->region].function];
  NameHash callee = outline->terms.at[call->callee].name;
  return map_key(3, module, callee + 3 * caller->name + caller->class);
}
