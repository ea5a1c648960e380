// By its calls alone, `if step % 50 == 0: log()` can't be told from a step that runs 50 layers and
// then logs. The source can. Only its indentation is used, so any language will do.
#include "run/timeline/source_loops.h"

#include <string.h>

enum { MAX_LINES_UP = 400 };
typedef enum {
  LOOP,
  BRANCH,
  PERIODIC,
  BLANK,
  FUNCTION,
  EPOCHS,
  EVALUATION,
  AWAITS,
  COMPOUND,
  PATTERNS
} Pattern;

static bool matches(Pattern pattern, const char *text) {
  static const char *const SOURCES[] = {
      [LOOP] = "^[^#\"]*\\b(for|while)\\b|^\\s*(do|loop)\\s*\\{",
      [BRANCH] = "^[\\s}]*(if|elif|else|case|except)\\b",
      [PERIODIC] = "\\b(el)?if\\b[^\"'#]*(%|every|interval|freq|should_(log|save|eval))",
      [BLANK] = "^\\s*(#|//|\\{?\\s*$|[)\\]])",
      [FUNCTION] = "^\\s*(async\\s+)?def\\b",
      [EPOCHS] = "\\b(for|while)\\W+(\\w+\\s+)?\\w*epoch|epochs(\\s*\\+\\s*1)?\\s*[),;:]",
      [EVALUATION] = "(\\b|_)(eval|valid|val_|test)",
      [AWAITS] =
          "^\\s*(with|for)\\b|\\b(acquire|get|wait|join|result|recv|next|run|pop|block)\\w*\\(",
      [COMPOUND] = "^(with|for|while|if|elif|try|except|async|def|class|lambda)\\b",
  };
  static GRegex *regexes[PATTERNS];
  GRegex **regex = &regexes[pattern];
  if (!*regex) *regex = g_regex_new(SOURCES[pattern], G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
  return text && g_regex_match(*regex, text, 0, NULL);
}

static bool starts_loop(const char *line) {
  g_autofree char *code = g_strdup(line);
  char *comment = strstr(code, "//");
  if (comment) *comment = '\0';
  return matches(LOOP, code);
}

// Visits the frame's line, then each line above that is indented less than the one before.
SourceLoop source_loop_around(const Frame *frame) {
  SourceLoop loop = {0};
  size_t depth = SIZE_MAX;
  for (int at = frame->line; depth > 0 && at > 0 && at > frame->line - MAX_LINES_UP; at--) {
    const char *line = source_line(frame->path, at);
    if (!line || matches(FUNCTION, line)) break;
    size_t indent = strspn(line, " \t");
    if (indent >= depth || matches(BLANK, line)) continue;
    depth = indent;
    loop.periodic |= matches(PERIODIC, line);
    if (loop.header) continue;
    loop.conditional |= matches(BRANCH, line);
    if (!starts_loop(line)) continue;
    loop.header = at;
    loop.over_epochs = matches(EPOCHS, line);
  }
  return loop;
}

static int line_around(const char *path, int line) {
  const char *own = source_line(path, line), *above;
  for (int at = line - 1; own && at > line - MAX_LINES_UP && (above = source_line(path, at)); at--)
    if (!matches(BLANK, above) && strspn(above, " \t") < strspn(own, " \t")) return at;
  return 0;
}

int source_loop_end(const char *path, int line) {
  const char *header = source_line(path, line), *next;
  if (!header || !starts_loop(header)) return 0;
  int end = line;
  for (int at = line + 1; (next = source_line(path, at)); at++) {
    if (matches(BLANK, next)) continue;
    if (strspn(next, " \t") <= strspn(header, " \t")) break;
    end = at;
  }
  return end;
}

int source_loop_holding(Frame frame, int other_line) {
  for (int header; (header = source_loop_around(&frame).header);
       frame.line = line_around(frame.path, header))
    if (header <= other_line && other_line <= source_loop_end(frame.path, header)) return header;
  return 0;
}

bool source_names_evaluation(const Frame *frame) {
  return matches(EVALUATION, frame->function) ||
         matches(EVALUATION, source_line(frame->path, frame->line));
}

bool source_may_await(const Frame *frame) {
  const char *line = source_line(frame->path, frame->line);
  return !line || matches(AWAITS, line);
}

bool source_starts_compound(const char *text) {
  return matches(COMPOUND, text);
}
