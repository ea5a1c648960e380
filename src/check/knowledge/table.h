// Reads the tables of data/check/, which are built into the binary.
#pragma once

#include <glib.h>

// Calls `read_row` with the cells of each line that is not empty or a `#` comment. Cells are
// separated by `|` and have no space around them. They stay valid for good.
void table_each_row(const char *text, void (*read_row)(char **cells, void *data), void *data);

// Ends the first word of `*text` with a NUL and moves past it. NULL when there is none left.
char *table_next_word(char **text);

// The position of a word in a NULL-terminated list. The tables are ours, so a miss is fatal.
int table_word_index(const char *const *words, const char *word);
