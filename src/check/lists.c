#include "check/lists.h"

static uint32_t field_at(const void *first, size_t stride, size_t index) {
  return *(const uint32_t *)((const char *)first + index * stride);
}

Lists lists_new(size_t key_count, size_t count, size_t stride, const void *keys,
                const void *items) {
  Lists lists = {g_new0(uint32_t, key_count + 2), g_new(uint32_t, count + 1)};
  for (size_t i = 0; i < count; i++) lists.starts[field_at(keys, stride, i) + 2]++;
  for (size_t i = 0; i < key_count; i++) lists.starts[i + 2] += lists.starts[i + 1];
  for (size_t i = 0; i < count; i++)
    lists.items[lists.starts[field_at(keys, stride, i) + 1]++] =
        items ? field_at(items, stride, i) : i;
  return lists;
}

Lists lists_of_flows_at(size_t key_count, const Flow *flows, size_t count, bool is_backwards) {
  static const Flow none;
  const Flow *first = count ? flows : &none;
  return lists_new(key_count, count, sizeof *first, is_backwards ? &first->to : &first->from,
                   is_backwards ? &first->from : &first->to);
}

void lists_clear(Lists *lists) {
  g_free(lists->starts);
  g_free(lists->items);
}
