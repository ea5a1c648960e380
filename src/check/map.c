#include "check/map.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_ROOM = 256, HUGE_PAGE = 2 << 20 };

// With small pages, most of a large table's look-ups are spent finding the page.
static MapEntry *new_entries(size_t room) {
  size_t size = room * sizeof(MapEntry);
  if (size < HUGE_PAGE) return g_aligned_alloc0(room, sizeof(MapEntry), sizeof(void *));
  void *entries = g_aligned_alloc(room, sizeof(MapEntry), HUGE_PAGE);
  madvise(entries, size, MADV_HUGEPAGE);
  return memset(entries, 0, size);
}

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
  map->entries = new_entries(map->room);
  for (const MapEntry *entry = old.entries; old.room && entry < old.entries + old.room; entry++) {
    if (entry->value) *find(map, (uint64_t)entry->key[1] << 32 | entry->key[0]) = *entry;
  }
  g_aligned_free(old.entries);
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
  map->entries = new_entries(map->room);
}

void map_clear(Map *map) {
  g_aligned_free(map->entries);
  *map = (Map){0};
}
