// A line is hot if it is one of the user's frames under a call that most steps make. Its text and
// function go with it, so that it can be found again after it has moved.
#include "run/profile/hot_lines.h"

#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/stacks.h"

enum { MAX_LINES = 5000 };

void hot_lines_find(GArray *lines, const Process *process, const uint64_t *calls) {
  g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(HotLine));
  guint fewest_steps = G_MAXUINT;
  for (guint i = 0; i < process->loops->len; i++)
    fewest_steps = MIN(fewest_steps, g_array_index(process->loops, Loop, i).steps->len);
  for (guint site = 1; site < process->sites->len; site++) {
    if (!calls[site] || 2 * calls[site] < fewest_steps) continue;
    const Stack *stack = site_outline(process, site);
    for (const Frame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
      if (frame->owner == OWNER_USER && frame->line)
        g_array_append_vals(found, &(HotLine){frame_keep(frame), calls[site]}, 1);
  }
  shape_add_list(&HOT_LINE_SHAPE, lines, found, NULL, NULL);
}

static void add_line(json_t *by_place, const Frame *frame, uint64_t calls) {
  g_autofree char *key = g_strdup_printf("%p:%d", (const void *)frame->path, frame->line);
  json_t *line = json_object_get(by_place, key);
  if (!line && json_object_size(by_place) == MAX_LINES) return;
  if (!line) {
    const char *source = source_line(frame->path, frame->line);
    line = json_pack("{s:o,s:i,s:o*,s:o*,s:i}", "path", json_text(path_shorten(frame->path)),
                     "line", frame->line, "source", source ? json_text(source) : NULL, "scope",
                     frame->function ? json_text(frame->function) : NULL, "calls", 0);
    json_object_set_new(by_place, key, line);
  }
  json_t *count = json_object_get(line, "calls");
  calls += (uint64_t)json_integer_value(count);
  json_integer_set(count, (json_int_t)calls);
}

void hot_lines_write(const Job *job, Report *report) {
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(HotLine));
  for (guint i = 0; i < job->results->len; i++)
    shape_add_list(&HOT_LINE_SHAPE, all, job_result(job, i)->hot_lines, NULL, NULL);
  json_auto_t *by_place = json_object();
  for (guint i = 0; i < all->len; i++)
    add_line(by_place, g_array_index(all, HotLine, i).place, g_array_index(all, HotLine, i).calls);
  json_t *list = json_array(), *line;
  const char *key;
  json_object_foreach(by_place, key, line) json_array_append(list, line);
  json_object_set_new(report->summary, "hot_lines", list);
}
