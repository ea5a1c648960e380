#include <string.h>

#include "port/translate/builds/build.h"

static const char ARCHITECTURE[] = "an architecture", UNWRAPPED[] = "the value's own flags",
                  STANDARD[] = "a standard";

static const struct Row {
  const char *names, *values, *replacement;
  bool needs_nvcc;
} ROWS[] = {
#define FLAG(names, replacement) {names, NULL, replacement, false},
#define VALUED(names, values, replacement) {names, values, replacement, false},
#define NEAR_FLAG(names, replacement) {names, NULL, replacement, true},
#define NEAR_VALUED(names, values, replacement) {names, values, replacement, true},
#define BY_HAND(...)
#include "port/translate/builds/flags.def"
#undef FLAG
#undef VALUED
#undef NEAR_FLAG
#undef NEAR_VALUED
#undef BY_HAND
};

static const struct {
  const char *names, *message, *hint;
} LEFT[] = {
#define FLAG(...)
#define VALUED(...)
#define NEAR_FLAG(...)
#define NEAR_VALUED(...)
#define BY_HAND(names, message, hint) {names, message, hint},
#include "port/translate/builds/flags.def"
};

bool flag_takes_value(const char *name) {
  for (const struct Row *row = ROWS; row < ROWS + G_N_ELEMENTS(ROWS); row++) {
    if (row->values && text_in(text_of(name), row->names)) return true;
  }
  return false;
}

// -Xcompiler "-O2 -g" and -Xcompiler -O2,-g
static char *unwrap(const char *value) {
  g_autoptr(GRegex) quotes = g_regex_new("^\\\\?[\"']|\\\\?[\"']$", G_REGEX_RAW, 0, NULL);
  g_autoptr(GRegex) commas = g_regex_new("(-Wl,\\S*)(*SKIP)(*F)|,(?=-)", G_REGEX_RAW, 0, NULL);
  g_autofree char *bare = g_regex_replace_literal(quotes, value, -1, 0, "", 0, NULL);
  return g_regex_replace_literal(commas, bare, -1, 0, " ", 0, NULL);
}

static char *replacement_of(const BuildFile *build, const struct Row *row, const char *value) {
  if (row->replacement == ARCHITECTURE)
    return build->arch ? g_strconcat("--offload-arch=", build->arch, NULL) : g_strdup("");
  if (row->replacement == UNWRAPPED) return unwrap(value);
  if (row->replacement == STANDARD) {
    bool too_old = build->needs_cpp17 && text_in(text_of(value), "c++03 c++11 c++14");
    return g_strconcat("-std=", too_old ? "c++17" : value, NULL);
  }
  GString *text = g_string_new(row->replacement);
  if (value) g_string_replace(text, "$", value, 1);
  return g_string_free(text, FALSE);
}

char *flag_translate(BuildFile *build, size_t at, const char *name, const char *value,
                     bool near_nvcc) {
  for (size_t i = 0; i < G_N_ELEMENTS(LEFT); i++) {
    if (text_in(text_of(name), LEFT[i].names) && (near_nvcc || g_str_has_prefix(name, "-l")))
      build_warn(build, at, LEFT[i].message, LEFT[i].hint);
  }
  for (const struct Row *row = ROWS; row < ROWS + G_N_ELEMENTS(ROWS); row++) {
    if (!text_in(text_of(name), row->names) || row->needs_nvcc > near_nvcc) continue;
    if (!row->values || (value && g_regex_match_simple(row->values, value, G_REGEX_RAW, 0)))
      return replacement_of(build, row, value);
  }
  return NULL;
}

// A value ends at a blank, or where the list, call or string around it does.
static size_t value_end(const BuildFile *build, size_t start, size_t limit) {
  const char *text = build->text;
  size_t at = start;
  for (int depth = 0; at < limit; at++) {
    char c = text[at];
    bool opens_quote = strchr("\"'", c) && (at == start || strchr("=,\\", text[at - 1]));
    const char *closing = opens_quote ? memchr(text + at + 1, c, limit - at - 1) : NULL;
    if (closing) {
      at = closing - text;
    } else if (strchr("({[", c) || (c == '<' && text[at - 1] == '$')) {
      depth++;
    } else if (strchr(")}]", c) || (c == '>' && build->is_cmake)) {
      if (!depth--) break;
    } else if (!depth &&
               (strchr(" \t\r\n;\"'", c) || (c == '\\' && g_ascii_isspace(text[at + 1])))) {
      break;
    }
  }
  return at;
}

// Past `=`, or the blanks or `;` between two words.
static size_t value_start(const BuildFile *build, size_t at, size_t limit) {
  if (build->text[at] == '=') return at + 1;
  if (build->is_cmake) return MIN(at + strspn(build->text + at, " \t\r\n;"), limit);
  while (at < limit && (strchr(" \t\r\n", build->text[at]) ||
                        (build->text[at] == '\\' && g_ascii_isspace(build->text[at + 1]))))
    at++;
  return at;
}

// Whether the command sets a variable that CMake splits at blanks.
static bool in_flags_string(const BuildFile *build, size_t at) {
  const char *open = memrchr(build->text, '(', at) ?: build->text;
  g_autoptr(GMatchInfo) match =
      build_match(build, "CMAKE_\\w+_FLAGS|COMPILE_FLAGS|SHELL:", open - build->text, at);
  return g_match_info_matches(match);
}

// Returns where to go on.
static size_t rewrite_flag(BuildFile *build, size_t start, size_t end, size_t limit,
                           bool *near_nvcc) {
  const char *text = build->text;
  g_autofree char *name = g_strndup(text + start, end - start), *value = NULL;
  size_t last = end;
  if (flag_takes_value(name)) {
    size_t first = value_start(build, end, limit);
    // In $(addprefix -Xcompiler ,$(FLAGS)) the value comes later.
    if (first > end && text[first] != ',') last = value_end(build, first, limit);
    value = g_strndup(text + first, last > first ? last - first : 0);
  } else if (text[end] == '=') {
    return end;
  }
  g_autofree char *new = flag_translate(build, start, name, value, *near_nvcc);
  if (!new || text_is((Text){text + start, last - start}, new)) return end;
  *near_nvcc |= !g_str_has_prefix(name, "-l") && !strstr(name, "-std");
  // In CMake, several flags are a list, unless they stand in a string of flags.
  if (build->is_cmake && !in_flags_string(build, start)) g_strdelimit(new, " ", ';');
  if (!*new &&start && text[start - 1] == ' ' && strchr(" \r\n", text[last])) start--;
  build_replace(build, start, last, new);
  return last;
}

void flags_rewrite(BuildFile *build, size_t start, size_t end) {
  g_autoptr(GMatchInfo) mention = build_match(build, "(?i)nvcc|cuda|nv_?flags", start, end);
  bool near_nvcc = g_match_info_matches(mention);
  g_autoptr(GMatchInfo) match =
      build_match(build, "(?<![^\\s\"';=:(,])--?[A-Za-z][\\w-]*(?![^\\s\"';=)>,\\\\])", start, end);
  for (size_t done = start; g_match_info_matches(match); g_match_info_next(match, NULL)) {
    int first, last;
    g_match_info_fetch_pos(match, 0, &first, &last);
    if ((size_t)first >= done) done = rewrite_flag(build, first, last, end, &near_nvcc);
  }
}
