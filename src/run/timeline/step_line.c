#include "run/timeline/step_line.h"

#include <string.h>

#include "run/timeline/source_loops.h"

static bool is_in_file(const Frame *frame, const char *path) {
  size_t length = strlen(frame->path), tail = strlen(path);
  return g_str_has_suffix(frame->path, path) &&
         (length == tail || *path == '/' || frame->path[length - tail - 1] == '/');
}

bool step_line_holds(const CallTree *tree, uint32_t id, const StepLine *wanted) {
  Frame frame = call_node_frame(tree, id);
  if (frame.line < wanted->line || !is_in_file(&frame, wanted->path)) return false;
  return frame.line == wanted->line || frame.line <= source_loop_end(&frame, wanted->line);
}

StepLine step_line_with_calls(const CallTree *tree, StepLine wanted) {
  Frame named = {0};
  for (uint32_t id = 1; id < tree->nodes->len; id++) {
    Frame frame = call_node_frame(tree, id);
    if (!is_in_file(&frame, wanted.path)) continue;
    if (frame.line == wanted.line) return wanted;
    named = frame;
  }
  named.line = wanted.line;
  if (named.path) wanted.line = source_loop_around(&named).header ?: wanted.line;
  return wanted;
}

bool step_line_is_hidden(const CallTree *tree, const GArray *tops, int header) {
  Frame first = call_node_frame(tree, g_array_index(tops, uint32_t, 0));
  int inner = source_loop_around(&first).header;
  for (guint i = 1; i < tops->len; i++) {
    Frame frame = call_node_frame(tree, g_array_index(tops, uint32_t, i));
    if (source_loop_around(&frame).header != inner) return false;
  }
  return inner > header;
}

bool step_line_is(const StepLine *wanted, const Frame *frame) {
  return frame->line && frame->line == wanted->line && is_in_file(frame, wanted->path);
}
