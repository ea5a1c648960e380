#include "chips/names.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

#include "chips/text.h"

static char *fold_letters(const char *name, const char *charset) {
  char *key = (char *)utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)name);
  if (key) return key;
  size_t size = strlen(name);
  char *converted = charset ? chips_to_utf8(name, &size, charset, "", NULL) : NULL;
  if (converted) key = (char *)utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)converted);
  free(converted);
  return key ? key : strdup(name);
}

// "Rent." is "rent".
static char *fold(const char *name, const char *charset) {
  char *key = fold_letters(name, charset);
  size_t length = key ? strlen(key) : 0;
  if (length > 1 && key[length - 1] == '.' && (unsigned char)key[length - 2] >= 'a')
    key[length - 1] = '\0';
  return key;
}

static int compare_entries(const void *a, const void *b) {
  const NameEntry *x = a, *y = b;
  int order = strcmp(x->key, y->key);
  return order ? order : (x->index > y->index) - (x->index < y->index);
}

bool names_index(NameIndex *index, const char *const *names, size_t count, const char *charset,
                 gg_chips_error *error) {
  *index = (NameIndex){chips_alloc(count, sizeof(NameEntry), error), 0, charset};
  if (!index->entries) return false;
  for (size_t i = 0; i < count; i++) {
    index->entries[index->count++] = (NameEntry){fold(names[i], charset), names[i], i};
    if (!index->entries[i].key) return FAIL(error, "out of memory");
  }
  qsort(index->entries, count, sizeof(NameEntry), compare_entries);
  return true;
}

void names_clear(NameIndex *index) {
  for (size_t i = 0; i < index->count; i++) free(index->entries[i].key);
  free(index->entries);
  *index = (NameIndex){0};
}

static int find(const NameIndex *index, const char *name,
                int (*compare)(const char *, const char *)) {
  char *folded = fold(name, index->charset);
  const char *key = folded ? folded : name;
  size_t low = 0;
  for (size_t high = index->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (strcmp(index->entries[middle].key, key) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  int found = NO_NAME;
  for (size_t i = low; i < index->count && strcmp(index->entries[i].key, key) == 0; i++) {
    bool exact = compare(index->entries[i].name, name) == 0;
    if (exact || i == low) found = (int)index->entries[i].index;
    if (exact) break;
  }
  free(folded);
  return found;
}

int names_find(const NameIndex *index, const char *name) {
  return find(index, name, strcasecmp);
}

int names_find_column(const NameIndex *index, const char *name) {
  return find(index, name, strcmp);
}

static int compare_rows(const void *a, const void *b, void *context) {
  const char *const *words = context;
  uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
  int order = words[x] == words[y] ? 0 : strcasecmp(words[x], words[y]);
  return order ? order : (x > y) - (x < y);
}

bool vocabulary_of(Vocabulary *vocabulary, const char *const *words, size_t rows,
                   gg_chips_error *error) {
  Vocabulary *out = vocabulary;
  *out = (Vocabulary){.words = chips_alloc(rows, sizeof *out->words, error),
                      .rows = chips_alloc(rows, sizeof *out->rows, error),
                      .codes = chips_alloc(rows, sizeof *out->codes, error)};
  uint32_t *order = chips_alloc(rows, sizeof *order, error);
  bool ok = out->words && out->rows && out->codes && order;
  size_t present = 0;
  for (size_t row = 0; ok && row < rows; row++) {
    out->codes[row] = NO_NAME;
    if (words[row]) order[present++] = row;
  }
  if (ok) qsort_r(order, present, sizeof *order, compare_rows, (void *)words);
  for (size_t i = 0; i < present; i++) {
    const char *word = words[order[i]];
    if (i == 0 || strcasecmp(word, out->words[out->count - 1]) != 0)
      out->words[out->count++] = word;
    out->rows[out->count - 1]++;
    out->codes[order[i]] = (int32_t)out->count - 1;
  }
  free(order);
  return ok;
}

void vocabulary_clear(Vocabulary *vocabulary) {
  free((void *)vocabulary->words);
  free(vocabulary->rows);
  free(vocabulary->codes);
}
