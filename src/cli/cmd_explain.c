// `gpuguard explain [RULE]`
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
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

int command_explain(int argc, char **argv) {
  g_autoptr(GOptionContext) context = g_option_context_new("[RULE]");
  g_option_context_set_summary(context,
                               "Explains a rule, with a before and an after, or lists the rules.");
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  if (argc == 1) list_rules();
  for (int i = 1; i < argc; i++) {
    g_autofree char *id = g_strdelimit(g_ascii_strdown(argv[i], -1), "_", '-');
    const Rule *rule = rule_find(id);
    if (!rule) return trouble("unknown rule '%s'; `gpuguard explain` lists them", argv[i]);
    if (i > 1) putchar('\n');
    print_for_terminal(rule);
  }
  return EXIT_CLEAN;
}
