// A set of numbers that gives them back in rising order, so that whoever works through it reads
// memory from front to back.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t *words, *groups;  // a bit for each number, and one for each word that is not 0
  uint32_t group_count, next_group;
} Worklist;

static inline Worklist worklist_new(size_t limit) {
  uint32_t groups = limit / 64 / 64 + 1;
  return (Worklist){g_new0(uint64_t, 64 * (size_t)groups), g_new0(uint64_t, groups), groups,
                    groups};
}

static inline void worklist_add(Worklist *list, uint32_t number) {
  uint32_t word = number / 64, group = word / 64;
  list->words[word] |= 1ULL << number % 64;
  list->groups[group] |= 1ULL << word % 64;
  list->next_group = MIN(list->next_group, group);
}

// Takes the least number out. False if there is none.
static inline bool worklist_take(Worklist *list, uint32_t *number) {
  while (list->next_group < list->group_count && !list->groups[list->next_group])
    list->next_group++;
  if (list->next_group == list->group_count) return false;
  uint64_t *group = &list->groups[list->next_group];
  uint32_t index = 64 * list->next_group + __builtin_ctzll(*group);
  uint64_t *word = &list->words[index];
  *number = 64 * index + __builtin_ctzll(*word);
  *word &= *word - 1;
  if (!*word) *group &= *group - 1;
  return true;
}

static inline void worklist_clear(Worklist *list) {
  g_free(list->words);
  g_free(list->groups);
}
