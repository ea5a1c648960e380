#include "cli/chips_evolve_options.h"

#include <string.h>

#include "cli/output.h"

#define USAGE "--data FILE -o CHIP"

enum { DEFAULT_GENERATIONS = 1000, MAX_HOLDOUT = 90, UNSET = G_MININT };

void evolve_options_clear(EvolveOptions *run) {
  g_free(run->validate_path);
  g_free(run->log_path);
  g_free(run->state_path);
  g_free(run->seed_text);
  g_free(run->method_name);
  chips_options_clear(&run->shared);
}

static bool check_size(int *value, const char *flag, int least, int most) {
  if (*value != UNSET)
    return (*value >= least && *value <= most) ||
           !trouble("%s must be from %d to %d", flag, least, most);
  *value = 0;
  return true;
}

// The command's 0 is the library's "none", since the library's 0 is its default.
static bool check_amount(int value, const char *flag, int most, uint32_t *amount) {
  *amount = value == 0 ? GG_CHIPS_NONE : value == UNSET ? 0 : (uint32_t)value;
  return check_size(&value, flag, 0, most);
}

static bool check_method(EvolveOptions *run) {
  static const char *const NAMES[] = {"auto", "circuit", "rules"};
  for (size_t i = 0; run->method_name && i < G_N_ELEMENTS(NAMES); i++) {
    run->fit.method = i;
    if (strcmp(run->method_name, NAMES[i]) == 0) return true;
  }
  return !run->method_name ||
         !trouble("--method is auto, circuit or rules, not '%s'", run->method_name);
}

static bool check_numbers(EvolveOptions *run) {
  if (run->seed_text &&
      !g_ascii_string_to_unsigned(run->seed_text, 10, 0, G_MAXUINT64, &run->seed, NULL)) {
    return !trouble("--seed must be a whole number from 0 up, not '%s'", run->seed_text);
  }
  if (run->holdout > 0 && run->validate_path)
    return !trouble("choose one of --holdout and --validate");
  // Whoever says how long to search gets that long.
  if (run->patience == UNSET && (run->generations != UNSET || run->seconds != UNSET))
    run->patience = 0;
  if (run->generations == UNSET)
    run->generations = run->seconds == UNSET ? DEFAULT_GENERATIONS : G_MAXINT64;
  if (run->seconds == UNSET) run->seconds = G_MAXDOUBLE;
  if (run->generations < 0) return !trouble("--generations cannot be negative");
  if (!(run->seconds > 0)) return !trouble("--seconds must be above 0");
  return check_amount(run->holdout, "--holdout", MAX_HOLDOUT, &run->fit.holdout) &&
         check_amount(run->patience, "--patience", G_MAXINT, &run->fit.patience) &&
         check_size(&run->gates, "--gates", 1, GG_CHIPS_MAX_GATES) &&
         check_size(&run->population, "--population", 1, GG_CHIPS_MAX_POPULATION) &&
         check_size(&run->bins, "--bins", 2, GG_CHIPS_MAX_FEATURES);
}

// A search may have taken hours, and may be meant to go on.
static bool check_nothing_is_lost(const EvolveOptions *run) {
  if (run->resume || run->overwrite) return true;
  if (chips_holds_something(run->state_path)) {
    return !trouble(
        "%s holds an earlier search: pass --resume to go on with it, --overwrite to "
        "start again, or another -o",
        run->state_path);
  }
  return chips_check_unused(run->shared.output);
}

static bool choose_files(EvolveOptions *run) {
  const char *chip = run->shared.output;
  if (!chip) return !trouble("-o is required: %s " USAGE, g_get_prgname());
  bool is_device = g_str_has_prefix(chip, "/dev/") && g_file_test(chip, G_FILE_TEST_EXISTS) &&
                   !g_str_has_prefix(chip, "/dev/shm/");
  if (!run->log_path && !is_device) run->log_path = g_strconcat(chip, ".log", NULL);
  if (!run->state_path && !is_device) run->state_path = g_strconcat(chip, ".state", NULL);
  if (run->resume && !run->state_path) return !trouble("--resume needs --state here");
  if (run->resume && run->overwrite) return !trouble("choose one of --resume and --overwrite");
  const NamedFile outputs[] = {{run->log_path, "--log"}, {run->state_path, "--state"}};
  run->shared.output_kind = GG_CHIPS_FILE_CHIP;
  return chips_check_files(&run->shared, outputs, G_N_ELEMENTS(outputs), NULL,
                           run->validate_path) &&
         chips_check_kind(outputs[0], GG_CHIPS_FILE_OTHER) &&
         chips_check_kind(outputs[1], GG_CHIPS_FILE_STATE) && check_nothing_is_lost(run);
}

bool evolve_options_parse(EvolveOptions *run, int argc, char **argv) {
  run->generations = run->gates = run->population = run->bins = run->holdout = run->patience =
      UNSET;
  run->seconds = UNSET;
  const GOptionEntry own[] = {
      {"validate", 0, 0, G_OPTION_ARG_FILENAME, &run->validate_path,
       "Samples that pick the best chip", "FILE"},
      {"holdout", 0, 0, G_OPTION_ARG_INT, &run->holdout,
       "Without --validate, hold out this share of a table's rows (default: 20)", "PERCENT"},
      {"patience", 0, 0, G_OPTION_ARG_INT, &run->patience,
       "Stop when validation has not improved for N generations; 0 never does", "N"},
      {"method", 0, 0, G_OPTION_ARG_STRING, &run->method_name,
       "auto (default), rules that vote, or one circuit", "NAME"},
      {"seed", 0, 0, G_OPTION_ARG_STRING, &run->seed_text, "Seeds the search (default: 0)", "N"},
      {"generations", 0, 0, G_OPTION_ARG_INT64, &run->generations,
       "Stop at this generation (default: 1000)", "N"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &run->seconds, "Stop after this long", "N"},
      {"gates", 0, 0, G_OPTION_ARG_INT, &run->gates,
       "The most gates (default: 256, or 512 for each of many classes)", "N"},
      {"population", 0, 0, G_OPTION_ARG_INT, &run->population,
       "Circuits in a generation (default: 128)", "N"},
      {"bins", 0, 0, G_OPTION_ARG_INT, &run->bins,
       "The most ranges for a numeric column (default: 64)", "N"},
      {"no-tallies", 0, 0, G_OPTION_ARG_NONE, &run->no_tallies,
       "Use no THRESH gate over all the features", NULL},
      {"resume", 0, 0, G_OPTION_ARG_NONE, &run->resume, "Go on from the saved state", NULL},
      {"overwrite", 0, 0, G_OPTION_ARG_NONE, &run->overwrite,
       "Replace an earlier search and its chip", NULL},
      {"state", 0, 0, G_OPTION_ARG_FILENAME, &run->state_path,
       "The saved state (default: CHIP.state)", "FILE"},
      {"log", 0, 0, G_OPTION_ARG_FILENAME, &run->log_path,
       "A JSON line for each generation (default: CHIP.log)", "FILE"},
      {"quiet", 'q', 0, G_OPTION_ARG_NONE, &run->quiet, "Show no progress", NULL},
      {0}};
  if (!chips_options_parse(&run->shared, CHIPS_USES_ENGINE, USAGE, own, &argc, &argv)) return false;
  if (argc > 1) return !trouble("unexpected argument '%s'", argv[1]);
  if (!check_method(run) || !check_numbers(run)) return false;
  run->fit.search = (gg_chips_search_options){.seed = run->seed,
                                              .gates = run->gates,
                                              .population = run->population,
                                              .no_tallies = run->no_tallies};
  return choose_files(run);
}
