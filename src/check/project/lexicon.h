// What each name is used for anywhere in a project. Names share entries, so a use that it denies is
// surely absent, and one that it affirms may be.
#pragma once

#include <glib.h>

#include "check/knowledge/names.h"
#include "check/map.h"

typedef enum {
  NAME_HOLDS_OBJECT = 1,  // a member or a global of this name may be a function, class or object
  NAME_HOLDS_VALUE = 2,   // something is stored in one
  NAME_IS_PROPERTY = 4,
  NAME_IS_READ = 8,
  NAME_IS_OPTION = 16,  // a class or a command line has a default for it
  NAME_IS_IMPORTED = 32,  // as of the last link
  GLOBAL_IS_LOOKED_UP = 64,  // for a lexicon_global()
} NameUse;

typedef struct {
  uint8_t *uses;
  size_t count;  // a power of two
} Lexicon;

static inline Lexicon lexicon_new(size_t term_count) {
  enum { LEAST_ROOM = 1 << 12 };
  size_t count = (size_t)1 << g_bit_storage(term_count / 2 + LEAST_ROOM);
  return (Lexicon){g_malloc0(count), count};
}

// Stands for a name in one module.
static inline NameHash lexicon_global(uint32_t module, NameHash name) {
  return map_key(0, module, name);
}

static inline void lexicon_add(Lexicon lexicon, NameHash name, unsigned uses) {
  lexicon.uses[name & (lexicon.count - 1)] |= uses;
}

static inline bool lexicon_has(Lexicon lexicon, NameHash name, NameUse use) {
  return lexicon.uses[name & (lexicon.count - 1)] & use;
}
