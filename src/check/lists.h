// For each of some keys, a list of numbers: a graph's edges, sorted by where they start.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint32_t *starts, *items;
} Lists;

typedef struct {
  uint32_t from, to;
} Flow;

// Each of `count` records, `stride` bytes apart, has its key at `keys`, and its item at `items`;
// with NULL there, the item is the record's number.
Lists lists_new(size_t key_count, size_t count, size_t stride, const void *keys, const void *items);
// By where each Flow starts, or else by where it ends.
Lists lists_of_flows_at(size_t key_count, const Flow *flows, size_t count, bool is_backwards);
// The same for a GArray or a Vector.
#define lists_of_flows(key_count, array, is_backwards) \
  lists_of_flows_at(key_count, (const Flow *)(array)->data, (array)->len, is_backwards)
void lists_clear(Lists *lists);

// The numbers of an array's records, by one of their fields.
#define LISTS_OF(key_count, array, type, key)      \
  lists_new(key_count, (array)->len, sizeof(type), \
            (array)->len ? &((type *)(array)->data)->key : NULL, NULL)
#define FOR_EACH_LISTED(item, lists, key)                            \
  for (const uint32_t *(item) = (lists).items + (lists).starts[key]; \
       (item) < (lists).items + (lists).starts[(key) + 1]; (item)++)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lists, lists_clear)
