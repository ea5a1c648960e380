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
  ALTERNATIVE,
  CHOICE,
  OPENS_BLOCK,
  GOES_ON,
  CONTINUES,
  CONTEXT,
  FUNCTION,
  EPOCHS,
  EVALUATION,
  AWAITS,
  COMPOUND,
  DUMPS,
  PATTERNS
} Pattern;

static bool matches(Pattern pattern, const char *text) {
  static const char *const SOURCES[] = {
      [LOOP] = "^[^#\"]*\\b(for|while)\\b|^\\s*(do|loop)\\s*\\{",
      [BRANCH] = "^[\\s}]*(if|elif|else|case|except)\\b",
      [PERIODIC] = "\\b(el)?if\\b[^\"'#]*(%|every|interval|freq|should_(log|save|eval))",
      // Also what is left of a string or a comment of several lines.
      [BLANK] = "^\\s*(#|/[/*]|\\{?\\s*$|[)\\]])|^[*\"']",
      [ALTERNATIVE] = "^[\\s}]*(elif|else|case|default)\\b",
      [CHOICE] = "^\\s*(if|switch)\\b",
      [OPENS_BLOCK] = "[:{(]\\s*$",
      [GOES_ON] = "[(\\[,]\\s*$",
      [CONTINUES] = "^\\s*continue\\b",
      [CONTEXT] = "^\\s*(async\\s+)?with\\b",
      [FUNCTION] = "^\\s*(async\\s+)?def\\b",
      [EPOCHS] = "\\b(for|while)\\W+(\\w+\\s+)?\\w*epoch|epochs(\\s*\\+\\s*1)?\\s*[),;:]",
      [EVALUATION] = "(\\b|_)(eval|valid|val_|test)",
      [AWAITS] =
          "^\\s*(with|for)\\b|\\b(acquire|get|wait|join|result|recv|next|run|pop|block)\\w*\\(",
      [COMPOUND] = "^(with|for|while|if|elif|try|except|async|def|class|lambda)\\b",
      [DUMPS] = "(pickle|pkl|marshal|Pickler\\(.*\\))\\.dump\\(|\\.tofile\\(",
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

static size_t indent_of(const char *line) {
  return strspn(line, " \t");
}

// Visits the frame's line, then each line above that is indented less than the one before.
SourceLoop source_loop_around(const Frame *frame) {
  SourceLoop loop = {0};
  size_t depth = SIZE_MAX;
  for (int at = frame->line; depth > 0 && at > 0 && at > frame->line - MAX_LINES_UP; at--) {
    const char *line = source_code(frame, at);
    if (!line) break;
    size_t indent = indent_of(line);
    if (indent >= depth || matches(BLANK, line)) continue;
    if (matches(FUNCTION, line)) break;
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

int source_line_around(const Frame *file, int line) {
  const char *own = source_code(file, line);
  size_t depth = !own ? 0 : matches(BLANK, own) ? SIZE_MAX : indent_of(own);
  for (int at = line - 1; depth && at > 0; at--) {
    const char *above = source_code(file, at);
    if (indent_of(above) < depth && !matches(BLANK, above)) return at;
  }
  return 0;
}

int source_loop_end(const Frame *file, int line) {
  const char *header = source_code(file, line), *next;
  if (!header || !starts_loop(header)) return 0;
  int end = line;
  for (int at = line + 1; (next = source_code(file, at)); at++) {
    if (matches(BLANK, next)) continue;
    if (indent_of(next) <= indent_of(header)) break;
    end = at;
  }
  return end;
}

// The first line of the earlier branches of the one that starts at `line`. A condition runs
// whichever branch follows, so it is not one of them.
static int earlier_branches(const Frame *file, int line) {
  size_t depth = indent_of(source_code(file, line));
  for (int at = line - 1; at > 0; at--) {
    const char *text = source_code(file, at);
    if (indent_of(text) > depth || matches(BLANK, text)) continue;
    if (indent_of(text) < depth) return at + 1;
    if (matches(CHOICE, text)) return at + matches(OPENS_BLOCK, text);
  }
  return line;
}

// Whether the rest of the line's own block has a `continue`, before the `limit`.
static bool continues_before(const Frame *file, int line, int limit) {
  const char *own = source_code(file, line), *text;
  for (int at = line + 1; own && at < limit && (text = source_code(file, at)); at++) {
    if (indent_of(text) > indent_of(own) || matches(BLANK, text)) continue;
    if (indent_of(text) < indent_of(own)) break;
    if (matches(CONTINUES, text))
      return source_loop_end(
                 file, source_loop_around(&(Frame){file->path, .line = at, .python = file->python})
                           .header) >= limit;
  }
  return false;
}

bool source_lines_exclude(const Frame *file, int first, int second) {
  for (int at = second; at > first; at = source_line_around(file, at)) {
    const char *text = source_code(file, at);
    if (matches(ALTERNATIVE, text) && earlier_branches(file, at) <= first) return true;
  }
  return continues_before(file, first, second);
}

// Python comes back to a `with` after its body, and an expression's lines run in any order.
bool source_goes_back(const Frame *from, const Frame *to) {
  if (to->end_line >= from->line || matches(CONTEXT, source_code(to, to->line))) return false;
  for (int at = from->line; (at = source_line_around(from, at));)
    if (at <= to->line && matches(GOES_ON, source_code(from, at))) return false;
  return true;
}

int source_loop_holding(Frame frame, int other_line) {
  for (int header; (header = source_loop_around(&frame).header);
       frame.line = source_line_around(&frame, header))
    if (header <= other_line && other_line <= source_loop_end(&frame, header)) return header;
  return 0;
}

bool source_names_evaluation(const Frame *frame) {
  return matches(EVALUATION, frame->function) ||
         matches(EVALUATION, source_code(frame, frame->line));
}

bool source_may_await(const Frame *frame) {
  const char *line = source_code(frame, frame->line);
  return !line || matches(AWAITS, line);
}

bool source_writes_data(const Frame *frame) {
  return matches(DUMPS, source_code(frame, frame->line));
}

bool source_starts_compound(const char *text) {
  return matches(COMPOUND, text);
}
