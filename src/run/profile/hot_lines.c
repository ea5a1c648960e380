// A line is hot if it is one of the user's frames under a call that most steps make. Its text and
// function go with it, so that it can be found again after it has moved.
#include "run/profile/hot_lines.h"

#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/stacks.h"

enum { MAX_LINES = 5000 };

struct HotLines {
  json_t *by_place;
};

HotLines *hot_lines_new(void) {
  return g_memdup2(&(HotLines){json_object()}, sizeof(HotLines));
}

static void add_frame(HotLines *lines, const Frame *frame, uint64_t calls) {
  g_autofree char *key = g_strdup_printf("%p:%d", (const void *)frame->path, frame->line);
  json_t *line = json_object_get(lines->by_place, key);
  if (!line && json_object_size(lines->by_place) == MAX_LINES) return;
  if (!line) {
    const char *source = source_line(frame->path, frame->line);
    line = json_pack("{s:o,s:i,s:o*,s:o*,s:i}", "path", json_text(path_shorten(frame->path)),
                     "line", frame->line, "source", source ? json_text(source) : NULL, "scope",
                     frame->function ? json_text(frame->function) : NULL, "calls", 0);
    json_object_set_new(lines->by_place, key, line);
  }
  json_t *count = json_object_get(line, "calls");
  json_integer_set(count, json_integer_value(count) + (json_int_t)calls);
}

void hot_lines_add(HotLines *lines, const Process *process, const uint64_t *calls) {
  guint fewest_steps = G_MAXUINT;
  for (guint i = 0; i < process->loops->len; i++)
    fewest_steps = MIN(fewest_steps, g_array_index(process->loops, Loop, i).steps->len);
  for (guint site = 1; site < process->sites->len; site++) {
    if (!calls[site] || 2 * calls[site] < fewest_steps) continue;
    const Stack *stack = site_outline(process, site);
    for (unsigned i = 0; i < stack->count; i++)
      if (stack->frames[i].owner == OWNER_USER && stack->frames[i].line)
        add_frame(lines, &stack->frames[i], calls[site]);
  }
}

void hot_lines_finish(HotLines *lines, Report *report) {
  json_t *list = json_array(), *line;
  const char *key;
  json_object_foreach(lines->by_place, key, line) json_array_append(list, line);
  json_object_set_new(report->summary, "hot_lines", list);
  json_decref(lines->by_place);
  g_free(lines);
}
