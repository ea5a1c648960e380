// A hash table from non-zero 64-bit keys to 64-bit values. The probe can't bring GLib into the
// watched program. Zero-initialised is empty; not thread-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "log/hash.h"

typedef struct {
  struct MapSlot {
    uint64_t key, value;
  } * slots;
  size_t mask, count;
} Map;

static inline struct MapSlot *map_slot(const Map *map, uint64_t key) {
  size_t at = hash_mix(0, key) & map->mask;
  while (map->slots[at].key && map->slots[at].key != key) at = (at + 1) & map->mask;
  return &map->slots[at];
}

// 0 if the key is absent.
static inline uint64_t map_get(const Map *map, uint64_t key) {
  return map->slots ? map_slot(map, key)->value : 0;
}

// False if memory ran out.
bool map_put(Map *map, uint64_t key, uint64_t value);
void map_clear(Map *map);
