// By its calls alone, `if step % 50 == 0: log()` can't be told from a step that runs 50 layers and
// then logs. The source can: this looks for such a condition around each of the site's lines.
#include <string.h>

#include "run/symbols/stacks.h"
#include "run/timeline/repetition.h"

enum { MAX_LINES_UP = 200 };

static bool matches(GRegex **regex, const char *pattern, const char *text) {
  if (!*regex) *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
  return g_regex_match(*regex, text, 0, NULL);
}

static bool is_periodic_condition(const char *line) {
  static GRegex *regex;
  return matches(&regex, "\\b(el)?if\\b[^\"'#]*(%|every|interval|freq|should_(log|save|eval))",
                 line);
}

static bool is_blank_or_comment(const char *line) {
  static GRegex *regex;
  return matches(&regex, "^\\s*(#|//|\\{?\\s*$)", line);
}

// Visits the frame's line, then each line above that is indented less than the one before.
static bool frame_is_periodic(const Frame *frame) {
  size_t depth = SIZE_MAX;
  for (int at = frame->line; depth > 0 && at > 0 && at > frame->line - MAX_LINES_UP; at--) {
    const char *line = source_line(frame->path, at);
    if (!line) return false;
    size_t indent = strspn(line, " \t");
    if (indent >= depth || is_blank_or_comment(line)) continue;
    if (is_periodic_condition(line)) return true;
    depth = indent;
  }
  return false;
}

bool site_is_periodic(const Process *process, uint32_t site) {
  const Stack *stack = site_outline(process, site);
  for (unsigned i = 0; i < stack->count; i++) {
    if (stack->frames[i].owner != OWNER_RUNTIME && frame_is_periodic(&stack->frames[i]))
      return true;
  }
  return false;
}
