#include "check/reuse/moves.h"

#include <stdlib.h>

void moves_add(Vector *moves, uint32_t from, uint32_t to, uint32_t count) {
  Move *last = moves->len ? &g_array_index(moves, Move, moves->len - 1) : NULL;
  if (last && last->from + last->count == from && last->to + last->count == to) {
    last->count += count;
  } else if (count) {
    VECTOR_ADD(moves, ((Move){from, to, count}));
  }
}

static int compare_starts(const void *left, const void *right) {
  uint32_t a = ((const Move *)left)->from, b = ((const Move *)right)->from;
  return (a > b) - (a < b);
}

static uint32_t first_to_end_after(const Vector *moves, uint32_t number) {
  uint32_t low = 0, high = moves->len;
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    Move move = g_array_index(moves, Move, middle);
    if (move.from + move.count > number) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

Vector moves_compose(const Move *first, size_t count, Vector *second) {
  Vector both = {0};
  if (second->len) qsort(second->data, second->len, sizeof(Move), compare_starts);
  for (size_t i = 0; i < count; i++) {
    uint32_t end = first[i].to + first[i].count;
    for (uint32_t j = first_to_end_after(second, first[i].to); j < second->len; j++) {
      Move next = g_array_index(second, Move, j);
      if (next.from >= end) break;
      uint32_t start = MAX(first[i].to, next.from);
      moves_add(&both, first[i].from + (start - first[i].to), next.to + (start - next.from),
                MIN(end, next.from + next.count) - start);
    }
  }
  return both;
}

uint32_t *moves_table(const Vector *moves, size_t count) {
  uint32_t *table = table_new(count, sizeof *table);
  for (uint32_t i = 0; i < moves->len; i++) {
    Move move = g_array_index(moves, Move, i);
    for (uint32_t j = 0; j < move.count; j++) table[move.from + j] = move.to + j;
  }
  return table;
}
