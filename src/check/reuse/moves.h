// How numbers change, as runs that move together. A number in no run is gone.
#pragma once

#include <stddef.h>

#include "check/vector.h"

typedef struct {
  uint32_t from, to, count;
} Move;

// To a Vector of Move. It joins the last run if it can.
void moves_add(Vector *moves, uint32_t from, uint32_t to, uint32_t count);
// What `first` and then `second` do. Sorts `second`, whose runs must not overlap.
Vector moves_compose(const Move *first, size_t count, Vector *second);
// For each of the numbers below `count`, where it goes, or 0. The caller frees it.
uint32_t *moves_table(const Vector *moves, size_t count);
