#include "run/symbols/frame_names.h"

#include <string.h>

const char *file_label(const char *path) {
  const char *slash = strrchr(path, '/');
  if (!slash || !g_str_has_prefix(slash, "/__")) return slash ? slash + 1 : path;
  while (slash > path && slash[-1] != '/') slash--;
  return slash;
}

// The name that follows the keyword at the start of a line, or NULL.
static char *defined_by(const char *code, const char *keyword) {
  if (!g_str_has_prefix(code, keyword)) return NULL;
  code += strlen(keyword);
  return g_strndup(code, strcspn(code, "([: "));
}

// Goes up through the lines that are indented less and less: to the method, and then its class.
static char *class_of(const Frame *frame) {
  size_t depth = SIZE_MAX;
  bool found_method = false;
  const char *line;
  for (int at = frame->line; depth && (line = source_code(frame, at)); at--) {
    size_t indent = strspn(line, " \t");
    const char *code = line + indent + (g_str_has_prefix(line + indent, "async ") ? 6 : 0);
    g_autofree char *function = defined_by(code, "def "), *class = defined_by(code, "class ");
    if (indent >= depth || (!function && !class)) continue;
    if (found_method) return g_steal_pointer(&class);
    found_method = g_strcmp0(function, frame->function) == 0;
    if (found_method) depth = indent;
  }
  return NULL;
}

char *function_label(const Frame *frame) {
  bool is_special = frame->python && frame->function && g_str_has_prefix(frame->function, "__");
  g_autofree char *class = is_special ? class_of(frame) : NULL;
  return class ? g_strconcat(class, ".", frame->function, NULL) : g_strdup(frame->function);
}
