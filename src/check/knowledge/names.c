#include "check/knowledge/names.h"

#include <stdbool.h>
#include <string.h>
#include <xxhash.h>

#include "check/knowledge/table.h"

extern const char names_table[];

enum { LONGEST_NAME = 120, MOST_WORDS = 16 };

typedef struct {
  NameClasses given, denied;
} Meaning;

NameHash name_hash(const char *name) {
  return *name ? XXH3_64bits(name, strlen(name)) : 0;
}

NameClasses name_class_called(const char *word) {
  static const char *const classes[] = {
#define X(name) #name,
      NAME_CLASSES(X)
#undef X
          NULL};
  return (NameClasses)1 << table_word_index(classes, word);
}

static void read_class(char **cells, void *patterns) {
  NameClasses class = name_class_called(cells[0]);
  for (char *word; (word = table_next_word(&cells[1]));) {
    bool denies = *word == '!';
    Meaning *meaning = g_hash_table_lookup(patterns, word + denies);
    if (!meaning) g_hash_table_insert(patterns, word + denies, meaning = g_new0(Meaning, 1));
    *(denies ? &meaning->denied : &meaning->given) |= class;
  }
}

static void *read_patterns(G_GNUC_UNUSED void *data) {
  GHashTable *patterns = g_hash_table_new(g_str_hash, g_str_equal);
  table_each_row(names_table, read_class, patterns);
  return patterns;
}

// A name in lower case with one `_` between its words: "HTTPServer2" is "http_server".
typedef struct {
  char text[2 * LONGEST_NAME + 2];
  int starts[MOST_WORDS + 1];  // each word's, then one past the end
  int count;
} Words;

static bool starts_word(const char *name, const char *c) {
  if (c == name || !g_ascii_isalpha(c[-1])) return true;
  return g_ascii_isupper(*c) && (g_ascii_islower(c[-1]) || g_ascii_islower(c[1]));
}

static void split_words(const char *name, Words *words) {
  int size = words->count = 0;
  for (const char *c = name; *c && c - name < LONGEST_NAME; c++) {
    if (!g_ascii_isalpha(*c)) continue;
    if (starts_word(name, c)) {
      if (words->count == MOST_WORDS) break;
      if (size > 0) words->text[size++] = '_';
      words->starts[words->count++] = size;
    }
    words->text[size++] = g_ascii_tolower(*c);
  }
  words->starts[words->count] = size + 1;
}

// Adds the meaning of `count` words from `first`, spelled with `mark` in front.
static void add_meaning(Meaning *sum, char mark, const Words *words, int first, int count) {
  static GOnce once = G_ONCE_INIT;
  char pattern[sizeof words->text + 1] = {mark};
  memcpy(pattern + (mark != 0), words->text + words->starts[first],
         words->starts[first + count] - words->starts[first] - 1);
  const Meaning *meaning = g_hash_table_lookup(g_once(&once, read_patterns, NULL), pattern);
  if (!meaning) return;
  sum->given |= meaning->given;
  sum->denied |= meaning->denied;
}

NameClasses name_classes(const char *name) {
  Words words;
  split_words(name, &words);
  if (words.count == 0) return 0;
  Meaning sum = {0};
  add_meaning(&sum, '=', &words, 0, words.count);
  add_meaning(&sum, '^', &words, 0, 1);
  add_meaning(&sum, '$', &words, words.count - 1, 1);
  for (int i = 0; i < words.count; i++) {
    add_meaning(&sum, 0, &words, i, 1);
    if (i + 1 < words.count) add_meaning(&sum, 0, &words, i, 2);
  }
  return sum.given & ~sum.denied;
}
