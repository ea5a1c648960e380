#include "run/rules/advice.h"

#include <string.h>

static struct {
  const char *rule, *pattern;
  Advice advice;
  GRegex *regex;
} rows[] = {
#define ADVICE(rule, pattern, hint) {rule, pattern, {hint, false}, NULL},
#define OUT_OF_REACH(rule, pattern, hint) {rule, pattern, {hint, true}, NULL},
#include "run/rules/advice.def"
#undef ADVICE
#undef OUT_OF_REACH
};

// As far as it is on one line; NULL if that can't be read.
static char *place_call_text(const Frame *place) {
  const char *line = source_code(place, place->line);
  if (!line) return NULL;
  size_t length = strlen(line), start = MIN((size_t)MAX(place->column, 1) - 1, length);
  bool ends_here = place->end_line == place->line && place->end_column > place->column;
  return g_strstrip(
      g_strndup(line + start, ends_here ? (size_t)(place->end_column - place->column) : length));
}

Advice advice_for(const char *rule, const Stack *stack, const char *measured) {
  g_autofree char *call = place_call_text(&stack->frames[stack->place]);
  g_autoptr(GString) subject = g_string_new("");
  g_string_printf(subject, "call: %s\n", call ? call : "");
  // The user's own names say nothing about a library.
  for (unsigned i = stack->place; i-- > 0;) {
    const Frame *frame = &stack->frames[i];
    g_string_append_printf(subject, "%s:%s\n", frame->path, frame->function ? frame->function : "");
  }
  if (measured) g_string_append_printf(subject, "measured: %s\n", measured);
  for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
    if (strcmp(rows[i].rule, rule) != 0) continue;
    if (!rows[i].regex) rows[i].regex = g_regex_new(rows[i].pattern, G_REGEX_RAW, 0, NULL);
    if (g_regex_match(rows[i].regex, subject->str, 0, NULL)) return rows[i].advice;
  }
  return (Advice){0};
}

char *package_called(const Stack *stack) {
  static const char FOLDER[] = "-packages/";
  for (const Frame *frame = stack->frames; frame < stack->frames + stack->place; frame++) {
    const char *name = frame_is_library_line(frame) ? g_strrstr(frame->path, FOLDER) : NULL;
    if (!name) continue;
    name += strlen(FOLDER);
    return g_strndup(name, strcspn(name, "/."));
  }
  return NULL;
}
