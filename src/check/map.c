#include "check/map.h"

#include "check/vector.h"

enum { FIRST_ROOM = 16 };

static MapEntry *find(const Map *map, uint64_t key) {
  for (size_t i = key;; i++) {
    MapEntry *entry = &map->entries[i & (map->room - 1)];
    if (!entry->value || (entry->key[0] == (uint32_t)key && entry->key[1] == key >> 32))
      return entry;
  }
}

static void grow(Map *map) {
  Map old = *map;
  map->room = MAX(4 * old.room, FIRST_ROOM);
  map->entries = table_new(map->room, sizeof(MapEntry));
  for (const MapEntry *entry = old.entries; old.room && entry < old.entries + old.room; entry++) {
    if (entry->value) *find(map, (uint64_t)entry->key[1] << 32 | entry->key[0]) = *entry;
  }
  g_free(old.entries);
}

uint32_t map_get(const Map *map, uint64_t key) {
  return map->room ? find(map, key)->value : 0;
}

uint32_t *map_at(Map *map, uint64_t key) {
  if (3 * map->count >= 2 * map->room) grow(map);
  MapEntry *entry = find(map, key);
  if (!entry->value) {
    *entry = (MapEntry){{key, key >> 32}, 0};
    map->count++;
  }
  return &entry->value;
}

void map_reserve(Map *map, size_t count) {
  map->room = (size_t)1 << g_bit_storage(count + count / 2 + FIRST_ROOM);
  map->entries = table_new(map->room, sizeof(MapEntry));
}

void map_clear(Map *map) {
  g_free(map->entries);
  *map = (Map){0};
}
