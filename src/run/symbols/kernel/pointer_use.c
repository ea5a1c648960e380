// A pointer is known by its upper half, which only moves and additions carry to an address; its
// lower half also feeds alignment arithmetic for other pointers. An access that may go through
// either of two pointers counts for those that the code never uses alone.
#include "run/symbols/kernel/pointer_use.h"

#include "run/symbols/kernel/signature.h"

typedef struct {
  const SassTrace *trace;
  Arguments arguments;
  int word_of[SASS_MAX_SOURCES];  // the argument word that a source is, or is the upper half of
  SourceSet pointers, scalars;
  PointerUse *uses;
} Matcher;

static int find_word(Arguments arguments, uint32_t offset, bool is_pointer) {
  for (uint32_t i = 0; i < arguments.count; i++)
    if (arguments.words[i].offset == offset && arguments.words[i].is_pointer == is_pointer)
      return (int)i;
  return -1;
}

static void match_sources(Matcher *m) {
  for (int i = 0; i < m->trace->source_count; i++) {
    uint32_t offset = m->trace->sources[i].offset;
    int pointer = find_word(m->arguments, offset - 4, true);
    m->word_of[i] = pointer >= 0 ? pointer : find_word(m->arguments, offset, false);
    if (pointer >= 0)
      m->pointers |= (SourceSet)1 << i;
    else if (m->word_of[i] >= 0 && m->word_of[i] < 64)
      m->scalars |= (SourceSet)1 << i;
  }
}

static uint64_t offsets_of(const Matcher *m, const SassUse *use) {
  uint64_t words = 0;
  for (int i = 0; i < m->trace->source_count; i++)
    if ((use->low & m->scalars) >> i & 1) words |= (uint64_t)1 << m->word_of[i];
  return words;
}

// Keeps the strongest kind of access to the pointer, and what all accesses of that kind share.
static void note(Matcher *m, int word, const SassUse *use, bool certain) {
  PointerUse *known = &m->uses[word];
  // A large kernel's scalars aren't recorded, so two launches may differ in an offset unseen.
  certain &= m->trace->parameter_size <= SMALL_PARAMETERS || !(use->low & UNLISTED_SOURCE);
  PointerUse next = {{.kind = touch_kind_of(use->kind), .certain = certain && !use->by_data},
                     offsets_of(m, use)};
  if (!use->by_thread && !use->by_data && use->constant >= 0 && use->constant < 1 << 30) {
    next.touch.first = use->constant;
    next.touch.end = use->constant + use->size;
  }
  if (next.touch.kind > known->touch.kind) *known = next;
  if (next.touch.kind != known->touch.kind) return;
  bool narrow = known->touch.end && next.touch.end;
  known->touch.first = narrow ? MIN(known->touch.first, next.touch.first) : 0;
  known->touch.end = narrow ? MAX(known->touch.end, next.touch.end) : 0;
  known->touch.certain |= next.touch.certain;
  known->added_to &= next.added_to;
}

static bool starts_array(const Matcher *m, int word) {
  for (int i = 0; i < m->trace->source_count; i++)
    if (m->trace->sources[i].indexed && m->word_of[i] == word) return true;
  return false;
}

// The unused end of an array often holds stale pointers, so only its first is certain.
static void note_source(Matcher *m, int source, const SassUse *use, bool certain) {
  const LogArgument *words = m->arguments.words;
  int word = m->word_of[source];
  note(m, word, use, certain);
  while (m->trace->sources[source].indexed && (uint32_t)++word < m->arguments.count &&
         words[word].is_pointer && words[word].offset == words[word - 1].offset + 8 &&
         !starts_array(m, word))
    note(m, word, use, false);
}

static bool is_single(SourceSet set) {
  return set && !(set & (set - 1));
}

// Returns the strongest access that goes through no parameter that we can name.
static TouchKind match_uses(Matcher *m) {
  const GArray *all = m->trace->uses;
  SourceSet alone = 0;
  TouchKind untraced = TOUCH_NONE;
  for (guint i = 0; i < all->len; i++) {
    SourceSet through = g_array_index(all, SassUse, i).high & m->pointers;
    if (is_single(through)) alone |= through;
  }
  for (guint i = 0; i < all->len; i++) {
    const SassUse *use = &g_array_index(all, SassUse, i);
    SourceSet through = use->high & m->pointers;
    int map = use->tensor_map ? find_word(m->arguments, use->constant, true) : -1;
    if (map >= 0)
      note(m, map, use, true);
    else if (!use->high)
      untraced = MAX(untraced, touch_kind_of(use->kind));
    for (int source = 0; through && source < m->trace->source_count; source++)
      if (through >> source & 1 && (is_single(through) || !(alone >> source & 1)))
        note_source(m, source, use, is_single(through));
  }
  return untraced;
}

bool pointer_words_want(Arguments arguments, bool wanted[SASS_WORDS]) {
  bool any_new = false;
  for (uint32_t i = 0; i < arguments.count; i++) {
    for (uint32_t half = 0; half <= arguments.words[i].is_pointer; half++) {
      bool *word = &wanted[(arguments.words[i].offset / 4 + half) % SASS_WORDS];
      any_new |= !*word;
      *word = true;
    }
  }
  return any_new;
}

void pointer_uses(const SassTrace *trace, Arguments arguments, const uint8_t *declared,
                  PointerUse *uses) {
  static const TouchKind by_type[] = {[PARAMETER_OTHER] = TOUCH_UNKNOWN,
                                      [PARAMETER_POINTER] = TOUCH_WRITE,
                                      [PARAMETER_CONST_POINTER] = TOUCH_READ};
  for (uint32_t i = 0; i < arguments.count; i++) uses[i] = (PointerUse){0};
  Matcher matcher = {.trace = trace, .arguments = arguments, .uses = uses};
  if (trace) match_sources(&matcher);
  TouchKind untraced = trace ? match_uses(&matcher) : TOUCH_WRITE;
  for (uint32_t i = 0; i < arguments.count; i++)
    if (arguments.words[i].is_pointer && !uses[i].touch.kind)
      uses[i].touch.kind = MIN(by_type[declared[i]], untraced);
}
