#include "workspace/pattern.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#include "report/source_text.h"

// Matches name by name. On a mismatch, the last ** takes one more name.
static bool glob_matches(char **globs, char **names, bool anchored) {
  char **after_wildcard = anchored ? NULL : globs;
  char **resume = names;
  while (*globs) {
    if (strcmp(*globs, "**") == 0 || !**globs) {
      after_wildcard = ++globs;
      resume = names;
    } else if (*names && (strcmp(*globs, *names) == 0 || fnmatch(*globs, *names, 0) == 0)) {
      globs++;
      names++;
    } else if (after_wildcard && *resume) {
      globs = after_wildcard;
      names = ++resume;
    } else {
      return false;
    }
  }
  return true;
}

// macOS writes names decomposed, and people type them composed.
static bool in_one_spelling(bool (*matches)(const char *, const char *), const char *pattern,
                            const char *path) {
  if (g_str_is_ascii(pattern)) return matches(pattern, path);
  g_autofree char *normal_pattern = text_normalize(pattern), *normal_path = text_normalize(path);
  return matches(normal_pattern, normal_path);
}

static bool matches_anywhere(const char *pattern, const char *path) {
  bool anchored = *pattern == '/' || g_str_has_prefix(pattern, "./");
  const char *rest = anchored ? strchr(pattern, '/') + 1 : pattern;
  if ((anchored && g_str_has_prefix(path, rest)) || strstr(path, pattern)) return true;
  if (!strpbrk(rest, "*?[")) return false;
  g_auto(GStrv) globs = g_strsplit(rest, "/", -1);
  g_auto(GStrv) names = g_strsplit(path, "/", -1);
  return glob_matches(globs, names, anchored);
}

bool pattern_matches(const char *pattern, const char *path) {
  return in_one_spelling(matches_anywhere, pattern, path);
}

bool any_pattern_matches(char *const *patterns, unsigned count, const char *path) {
  for (unsigned i = 0; i < count; i++) {
    if (pattern_matches(patterns[i], path)) return true;
  }
  return false;
}

static bool matches_whole_names(const char *pattern, const char *path) {
  bool anchored = *pattern == '/' || g_str_has_prefix(pattern, "./");
  g_autofree char *glob = g_strconcat(anchored ? strchr(pattern, '/') + 1 : pattern,
                                      g_str_has_suffix(pattern, "/") ? "*" : "", NULL);
  g_auto(GStrv) globs = g_strsplit(glob, "/", -1);
  g_auto(GStrv) names = g_strsplit(path, "/", -1);
  return *glob && glob_matches(globs, names, anchored);
}

bool patterns_exclude(char *const *patterns, unsigned count, const char *path) {
  for (unsigned i = count; i-- > 0;) {
    bool negated = *patterns[i] == '!';
    if (in_one_spelling(matches_whole_names, patterns[i] + negated, path)) return !negated;
  }
  return false;
}
