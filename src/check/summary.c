#include "check/summary.h"

#include <string.h>

StringRef strings_add(GArray *strings, const char *text, size_t size) {
  if (strings->len == 0) g_array_append_vals(strings, "", 1);
  if (size == 0) return 0;
  StringRef added = strings->len;
  g_array_append_vals(strings, text, size);
  g_array_append_vals(strings, "", 1);
  return added;
}

int32_t outline_region_at(const Outline *outline, uint32_t offset) {
  const Region *regions = outline->regions.at;
  size_t low = 1, high = outline->regions.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (regions[middle].start <= offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  int32_t region = (int32_t)low - 1;
  while (region > 0 && regions[region].end <= offset) region = regions[region].parent;
  return region;
}

int32_t outline_region_on_line(const Outline *outline, int line) {
  int32_t found = NONE;
  for (size_t i = 0; i < outline->regions.count && outline->regions.at[i].line <= line; i++) {
    const Region *region = &outline->regions.at[i];
    // A header's line belongs to the code around its body.
    bool is_inside =
        region->line < line || region->line == region->end_line || region->kind == REGION_RARE;
    if (is_inside && line <= region->end_line && region->kind != REGION_AFTER_LOOP)
      found = (int32_t)i;
  }
  return found;
}

#define X(type, name) g_free((void *)owner->name.at);
void outline_clear(Outline *owner){OUTLINE_SPANS(X)}
#undef X

CallSite outline_site(const Outline *outline, uint32_t site) {
  if (site < outline->calls.count)
    return (CallSite){outline->calls.at[site].region, outline->calls.at[site].line};
  site -= outline->calls.count;
  if (site < outline->field_uses.count)
    return (CallSite){outline->field_uses.at[site].region, outline->field_uses.at[site].line};
  site -= outline->field_uses.count;
  return (CallSite){outline->callbacks.at[site].region, outline->callbacks.at[site].line};
}
