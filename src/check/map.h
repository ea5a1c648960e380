// A hash table from 64-bit keys to indices. Linking looks up millions of keys that are hashes
// already, where GHashTable's three arrays and calls through pointers take most of the time.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint32_t key[2], value;
} MapEntry;

// Empty when zeroed.
typedef struct {
  MapEntry *entries;
  size_t count, room;
} Map;

static inline uint64_t map_key(uint64_t kind, uint64_t index, uint64_t name) {
  uint64_t key = (index << 5 | kind) * 0x9e3779b97f4a7c15ULL;
  key = ((key ^ key >> 32) + name) * 0xd6e8feb86659fd93ULL;
  return key ^ key >> 32;
}

// 0 if there is none.
uint32_t map_get(const Map *map, uint64_t key);
// Where the key's value is, which is 0 for a new key and must then be set to something else. Valid
// until the next call.
uint32_t *map_at(Map *map, uint64_t key);
// For a map that is still empty.
void map_reserve(Map *map, size_t count);
void map_clear(Map *map);
