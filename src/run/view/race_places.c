#include "run/view/race_places.h"

#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/stacks.h"

static void shorten_path(json_t *place) {
  const char *path = json_string_value(json_object_get(place, "path"));
  if (path) json_object_set_new(place, "path", json_text(path_shorten(path)));
}

static void show_access(json_t *access) {
  const char *path, *source;
  int line;
  if (json_unpack(access, "{s:s,s:i}", "path", &path, "line", &line) != 0) return;
  source = line ? source_line(g_intern_string(path), line) : NULL;
  if (source) json_object_set_new(access, "source", json_text(source));
  shorten_path(access);
  const json_t *stack = json_object_get(access, "stack");
  for (size_t i = 0; i < json_array_size(stack); i++) shorten_path(json_array_get(stack, i));
}

void race_places_show(Report *report) {
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = report->findings->pdata[i];
    // The profile shares the list, and may be saved again.
    json_t *accesses = json_deep_copy(json_object_get(finding->extra, "accesses"));
    if (!accesses) continue;
    for (size_t k = 0; k < json_array_size(accesses); k++) show_access(json_array_get(accesses, k));
    json_object_set_new(finding->extra, "accesses", accesses);
  }
}
