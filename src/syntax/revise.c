// In a file without errors, a definition that starts at the margin ends all that is before it, and
// depends on none of it. So the text between two of them can be parsed by itself, with a stand-in
// for the second after it.
#include "syntax/revise.h"

#include "report/source_text.h"

static const char STAND_IN[] = "def _(): pass\n";

bool facts_can_be_revised(const Facts *facts) {
  return facts->language == LANGUAGE_PYTHON && !facts->has_syntax_errors && !facts->is_respelled &&
         !facts->decoded && facts->markers->len == 0;
}

static bool starts_definition(const char *text, const Fact *fact, const Fact *previous) {
  if (fact->kind != FACT_FUNCTION && fact->kind != FACT_CLASS && fact->kind != FACT_DECORATOR)
    return false;
  if (fact->start == 0) return true;
  if (fact_is(previous, FACT_DECORATOR) || text[fact->start - 1] != '\n') return false;
  uint32_t end = fact->start - 1;
  end -= end > 0 && text[end - 1] == '\r';
  return end == 0 || text[end - 1] != '\\';
}

// The top-level facts from `first` up to `after` are replaced, and so are those bytes.
typedef struct {
  const Fact *first, *after;
  uint32_t start, end;
} Gap;

static Gap find_gap(const EarlierFacts *earlier, const char *text, size_t size) {
  const char *old = earlier->text.start;
  size_t old_size = earlier->text.size, most = MIN(size, old_size), head = 0, tail = 0;
  while (head < most && old[head] == text[head]) head++;
  while (head + tail < most && old[old_size - 1 - tail] == text[size - 1 - tail]) tail++;
  const Fact *root = earlier->root, *previous = NULL;
  Gap gap = {root + 1, root + root->size, 0, old_size};
  for (const Fact *fact = root + 1; fact < gap.after; previous = fact, fact += fact->size) {
    if (!starts_definition(old, fact, previous)) continue;
    if (fact->start >= old_size - tail) return (Gap){gap.first, fact, gap.start, fact->start};
    // Its whole first line stays, so it still is a definition.
    if (fact->start < head && memchr(old + fact->start, '\n', head - fact->start)) {
      gap.first = fact;
      gap.start = fact->start;
    }
  }
  return gap;
}

// Where the stand-in is, or NULL if what comes before it has a hold on it.
static const Fact *find_stand_in(const Facts *piece, size_t start) {
  const Fact *previous = NULL;
  FOR_EACH_CHILD(fact, piece->root) {
    if (fact->start == start) return starts_definition(piece->text, fact, previous) ? fact : NULL;
    previous = fact;
  }
  return NULL;
}

typedef struct {
  Facts *facts;
  Fact *next;
  GHashTable *ids;  // of the names that it has so far
} Splice;

static uint32_t intern(Splice *splice, const char *name) {
  uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(splice->ids, name));
  if (id) return id;
  char *stored = g_string_chunk_insert(splice->facts->name_storage, name);
  id = splice->facts->names->len;
  g_ptr_array_add(splice->facts->names, stored);
  g_hash_table_insert(splice->ids, stored, GUINT_TO_POINTER(id));
  return id;
}

// The shift may wrap around.
static void append(Splice *splice, const Fact *first, const Fact *after, const GPtrArray *names,
                   uint32_t shift) {
  g_autofree uint32_t *ids = g_new0(uint32_t, names->len);
  for (const Fact *fact = first; fact < after; fact++, splice->next++) {
    if (fact->name && !ids[fact->name]) ids[fact->name] = intern(splice, names->pdata[fact->name]);
    *splice->next = *fact;
    splice->next->name = ids[fact->name];
    splice->next->start += shift;
    splice->next->end += shift;
  }
}

static Facts *join(const EarlierFacts *earlier, Gap gap, const Facts *piece, const Fact *piece_end,
                   Text text) {
  g_autoptr(GPtrArray) names = g_ptr_array_new();
  for (size_t at = 0; at < earlier->names.size; at += strlen(earlier->names.start + at) + 1)
    g_ptr_array_add(names, (char *)earlier->names.start + at);
  const Fact *old = earlier->root, *old_end = old + old->size;
  uint32_t count = old->size - (gap.after - gap.first) + (piece_end - piece->root - 1);
  uint32_t growth = text.size - earlier->text.size;
  Facts *facts = facts_new(LANGUAGE_PYTHON, text.start, text.size);
  facts->markers = g_array_ref(piece->markers);
  facts->root = g_new(Fact, count);
  *facts->root =
      (Fact){.kind = FACT_BLOCK,
             .size = count,
             .start = gap.start ? old->start : piece->root->start,
             .end = gap.after < old_end ? old->end + growth : gap.start + piece->root->end};
  g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
  Splice splice = {facts, facts->root + 1, ids};
  append(&splice, old + 1, gap.first, names, 0);
  append(&splice, piece->root + 1, piece_end, piece->names, gap.start);
  append(&splice, gap.after, old_end, names, growth);
  return facts;
}

Facts *facts_revise(const EarlierFacts *earlier, const char *text, size_t size) {
  const char *refusal = text_refusal(text, size);
  g_autoptr(GBytes) decoded = refusal ? NULL : source_decode(text, size, &refusal);
  if (refusal || decoded) return NULL;
  Gap gap = find_gap(earlier, text, size);
  bool is_last = gap.after == earlier->root + earlier->root->size;
  size_t piece_size = size - gap.start - (earlier->text.size - gap.end);
  // A piece with errors is parsed for nothing.
  if (piece_size > size / 2) return NULL;
  g_autoptr(GString) piece_text = g_string_new_len(text + gap.start, (gssize)piece_size);
  if (!is_last) g_string_append(piece_text, STAND_IN);
  Facts *piece = facts_read(LANGUAGE_PYTHON, piece_text->str, piece_text->len, &refusal);
  if (!piece) return NULL;
  const Fact *piece_end =
      is_last ? piece->root + piece->root->size : find_stand_in(piece, piece_size);
  Facts *facts = piece_end && facts_can_be_revised(piece)
                     ? join(earlier, gap, piece, piece_end, (Text){text, size})
                     : NULL;
  facts_free(piece);
  return facts;
}
