// `gpuguard explain [RULE | FILE:LINE]...`
#include <errno.h>
#include <string.h>

#include "check/present/explain.h"
#include "cli/commands.h"
#include "cli/entry_option.h"
#include "cli/output.h"
#include "report/error.h"
#include "report/files.h"
#include "report/rules.h"

static void list_rules(void) {
  for (const Rule *rule = RULES; rule < RULES + RULE_COUNT; rule++) {
    printf("%-20s %s\n", rule->id, rule->summary);
  }
}

// The page's fenced code is shown indented.
static void print_for_terminal(const Rule *rule) {
  printf("%s: %s.\nReported by: %s\n\n", rule->id, rule->summary, rule->commands);
  g_auto(GStrv) lines = g_strsplit(rule->explanation, "\n", -1);
  bool in_code = false;
  for (char **line = lines; line[0] && line[1]; line++) {
    if (g_str_has_prefix(*line, "```")) {
      in_code = !in_code;
    } else {
      printf("%s%s\n", in_code && **line ? "    " : "", *line);
    }
  }
}

// As a report prints a place, with or without its column.
#define PLACE "^(.+?)(?::cell ?(\\d{1,9}))?:(\\d{1,9})(?::\\d+)?:?$"

static int number_in(const GMatchInfo *match, int group) {
  g_autofree char *digits = g_match_info_fetch(match, group);
  return digits ? (int)strtol(digits, NULL, 10) : 0;
}

static bool explain_place(const GMatchInfo *match, CheckerOptions options, GError **error) {
  g_autofree char *name = g_match_info_fetch(match, 1), *path = realpath(name, NULL);
  if (!path) return error_set(error, "cannot read %s: %s", name, g_strerror(errno));
  g_autoptr(Discovery) discovery = discover_open_file(path, working_directory(), error);
  if (!discovery) return false;
  g_auto(Explanation) explanation = {0};
  ExplainedPlace place = {path, number_in(match, 2), number_in(match, 3)};
  return explain_line(discovery, options, place, &explanation, error) &&
         output_send(&(OutputOptions){.stream = stdout}, explanation.text, error);
}

static bool explain(const char *word, CheckerOptions options, GError **error) {
  const Rule *rule = rule_find_as_typed(word);
  if (rule) {
    print_for_terminal(rule);
    return true;
  }
  g_autoptr(GRegex) pattern = g_regex_new(PLACE, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  if (g_regex_match(pattern, word, 0, &match)) return explain_place(match, options, error);
  if (g_file_test(word, G_FILE_TEST_EXISTS))
    return error_set(error, "name a line too, as in '%s:1'", word);
  return error_set(error, "unknown rule '%s'; `gpuguard explain` lists them", word);
}

int command_explain(int argc, char **argv) {
  g_auto(GStrv) hot = NULL, given_entries = NULL;
  g_autofree char *baseline_file = NULL, *profile_file = NULL;
  const GOptionEntry entries[] = {
      {"entry", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given_entries, "Answer for this program alone",
       "FILE[:FUNCTION]"},
      {"hot", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &hot,
       "Take the files that match as hot; may be repeated", "PATTERN"},
      {"profile", 0, 0, G_OPTION_ARG_FILENAME, &profile_file,
       "Use what `gpuguard run --format json` measured", "FILE"},
      {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &baseline_file,
       "Accept the findings that FILE lists", "FILE"},
      {0},
  };
  g_autoptr(GOptionContext) context = g_option_context_new("[RULE | FILE:LINE]...");
  g_option_context_set_summary(
      context, "Says what `check` knows at a line, explains a rule, or lists the rules.");
  g_option_context_add_main_entries(context, entries, NULL);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  g_auto(EntryOption) entry = {0};
  if (!entry_option_read(&entry, given_entries, &error)) return trouble("%s", error->message);
  g_autoptr(Baseline) baseline =
      baseline_file ? baseline_load(baseline_file, "check", &error) : NULL;
  g_autoptr(Profile) profile = profile_file && !error ? profile_load(profile_file, &error) : NULL;
  if (argc == 1) list_rules();
  CheckerOptions options = {.hot = hot,
                            .entry = entry.path,
                            .entry_function = entry.function,
                            .baseline = baseline,
                            .profile = profile};
  for (int i = 1; !error && i < argc; i++) {
    if (i > 1) putchar('\n');
    explain(argv[i], options, &error);
  }
  return error ? trouble("%s", error->message) : EXIT_CLEAN;
}
