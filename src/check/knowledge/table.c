#include "check/knowledge/table.h"

#include <string.h>

enum { MOST_CELLS = 6 };

void table_each_row(const char *text, void (*read_row)(char **cells, void *data), void *data) {
  static GSList *kept;
  char *rest = g_strdup(text);
  kept = g_slist_prepend(kept, rest);
  for (char *line; (line = strsep(&rest, "\n"));) {
    if (*line == '\0' || *line == '#') continue;
    char *cells[MOST_CELLS], *end = line + strlen(line);
    for (int i = 0; i < MOST_CELLS; i++) {
      char *cell = strsep(&line, "|");
      cells[i] = cell ? g_strstrip(cell) : end;
    }
    read_row(cells, data);
  }
}

char *table_next_word(char **text) {
  char *word;
  while ((word = strsep(text, " ")) && *word == '\0') continue;
  return word;
}

int table_word_index(const char *const *words, const char *word) {
  for (int i = 0; words[i]; i++) {
    if (strcmp(words[i], word) == 0) return i;
  }
  g_error("unknown word '%s' in a built-in table", word);
}
