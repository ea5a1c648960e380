// Finding a column, category or class by name, whatever its letter case or Unicode form, and with
// or without a full stop after it.
#pragma once

#include "chips/support.h"

typedef struct {
  char *key;  // the name, folded
  const char *name;
  uint32_t index;
} NameEntry;

typedef struct {
  NameEntry *entries;  // in order of key, then of index
  size_t count;
  const char *charset;
} NameIndex;

enum { NO_NAME = -1 };

// Keeps pointers to the names. A chip made from a file that was not UTF-8 may hold that file's
// bytes, and those are read as `charset`, unless it is NULL. Call names_clear even if this fails.
bool names_index(NameIndex *index, const char *const *names, size_t count, const char *charset,
                 gg_chips_error *error);
void names_clear(NameIndex *index);
// Returns the name's place, or NO_NAME. A name that differs only in ASCII letter case wins, so that
// a chip with tests for both "É" and "é" can still tell them apart.
int names_find(const NameIndex *index, const char *name);
// The same, but the very name wins: a table may have columns "Max" and "max".
int names_find_column(const NameIndex *index, const char *name);

// A column of words as its different values. ASCII letter case is no difference.
typedef struct {
  const char **words;  // in order of name, each as it was first written
  size_t *rows;        // how many rows have each
  size_t count;
  int32_t *codes;  // for each row, its word's place, or NO_NAME if it is missing
} Vocabulary;

// A missing word is NULL. Call vocabulary_clear even if this fails.
bool vocabulary_of(Vocabulary *vocabulary, const char *const *words, size_t rows,
                   gg_chips_error *error);
void vocabulary_clear(Vocabulary *vocabulary);
