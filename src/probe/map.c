#include "probe/map.h"

#include <stdlib.h>

static bool grow(Map *map) {
  size_t size = map->slots ? 2 * (map->mask + 1) : 64;
  Map larger = {calloc(size, sizeof *larger.slots), size - 1, map->count};
  if (!larger.slots) return false;
  for (size_t i = 0; map->slots && i <= map->mask; i++) {
    if (map->slots[i].key) *map_slot(&larger, map->slots[i].key) = map->slots[i];
  }
  free(map->slots);
  *map = larger;
  return true;
}

bool map_put(Map *map, uint64_t key, uint64_t value) {
  if (!key) return false;
  if ((!map->slots || 2 * map->count >= map->mask) && !grow(map)) return false;
  struct MapSlot *slot = map_slot(map, key);
  map->count += !slot->key;
  *slot = (struct MapSlot){key, value};
  return true;
}

void map_clear(Map *map) {
  free(map->slots);
  *map = (Map){0};
}
