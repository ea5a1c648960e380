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
  DUMP_ALIAS,
  JOINS,
  MAPS,
  PATTERNS
} Pattern;

static const GRegex *regex_of(Pattern pattern) {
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
      [DUMPS] = "\\bdumps?\\(|\\.tofile\\(",
      [DUMP_ALIAS] = "\\bdumps?\\s+as\\s+(\\w+)",
      [JOINS] = "\\.(start|join)\\(\\)",
      [MAPS] = "\\b(map|starmap|reduce|accumulate|filter)\\(",
  };
  static GRegex *regexes[PATTERNS];
  GRegex **regex = &regexes[pattern];
  if (!*regex) *regex = g_regex_new(SOURCES[pattern], G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
  return *regex;
}

static bool matches(Pattern pattern, const char *text) {
  return text && g_regex_match(regex_of(pattern), text, 0, NULL);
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

int source_loop_outside(const Frame *header) {
  Frame above = *header;
  above.line = source_line_around(header, header->line);
  return source_loop_around(&above).header;
}

int source_loop_holding(Frame frame, int other_line) {
  for (frame.line = source_loop_around(&frame).header; frame.line;
       frame.line = source_loop_outside(&frame))
    if (frame.line <= other_line && other_line <= source_loop_end(&frame, frame.line))
      return frame.line;
  return 0;
}

bool source_loop_only_joins(const Frame *header) {
  int end = source_loop_end(header, header->line);
  return end <= header->line + 1 && matches(JOINS, source_code(header, end));
}

bool source_maps(const Frame *frame) {
  return matches(MAPS, source_code(frame, frame->line));
}

bool source_names_evaluation(const Frame *frame) {
  return matches(EVALUATION, frame->function) ||
         matches(EVALUATION, source_code(frame, frame->line));
}

bool source_is_in_evaluation(const Frame *frame) {
  return source_names_evaluation(frame) ||
         matches(EVALUATION, source_code(frame, source_loop_around(frame).header));
}

bool source_may_await(const Frame *frame) {
  const char *line = source_code(frame, frame->line);
  return !line || matches(AWAITS, line);
}

// Matches the calls of what the file imports as in `from pickle import dump as save`. May be NULL.
static const GRegex *dump_aliases(const Frame *file) {
  static GHashTable *by_path;
  if (!by_path) by_path = g_hash_table_new(NULL, NULL);
  void *regex = NULL;
  if (g_hash_table_lookup_extended(by_path, file->path, NULL, &regex)) return regex;
  g_autoptr(GString) calls = g_string_new("");
  const char *text;
  for (int at = 1; (text = source_code(file, at)); at++) {
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex_of(DUMP_ALIAS), text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
      g_autofree char *name = g_match_info_fetch(match, 1);
      g_string_append_printf(calls, "|(?<![\\w.])%s\\(", name);
    }
  }
  if (calls->len) regex = g_regex_new(calls->str + 1, G_REGEX_RAW, 0, NULL);
  g_hash_table_insert(by_path, (char *)file->path, regex);
  return regex;
}

bool source_writes_data(const Frame *frame) {
  const char *line = source_code(frame, frame->line);
  const GRegex *aliases = line ? dump_aliases(frame) : NULL;
  return matches(DUMPS, line) || (aliases && g_regex_match(aliases, line, 0, NULL));
}

bool source_starts_compound(const char *text) {
  return matches(COMPOUND, text);
}
