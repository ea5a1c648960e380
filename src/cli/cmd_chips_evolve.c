// `gpuguard chips evolve --data FILE -o CHIP`
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/save.h"
#include "cli/chips_log.h"
#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/escape.h"
#include "report/files.h"

#define USAGE "--data FILE -o CHIP"

enum { DEFAULT_GENERATIONS = 1000, SECONDS_BETWEEN_SAVES = 300, UNSET = G_MININT };
static const double TERMINAL_REFRESH = 0.1, PIPE_REFRESH = 2;

typedef struct {
  ChipsOptions shared;
  char *validate_path, *log_path, *state_path, *seed_text;
  guint64 seed;
  gint64 generations;
  double seconds;
  int gates, population, bins;
  gboolean resume, overwrite, no_tallies, quiet;

  gg_chips_data *train, *validate, *test;
  gg_chips_engine *engine;
  gg_chips_search *search;
  FILE *log;
  GTimer *timer;
  double next_show, next_save;
  bool on_terminal;
} Evolution;

static void evolution_clear(Evolution *run) {
  if (run->log) fclose(run->log);
  if (run->timer) g_timer_destroy(run->timer);
  gg_chips_search_free(run->search);
  gg_chips_engine_free(run->engine);
  gg_chips_data_free(run->train);
  gg_chips_data_free(run->validate);
  gg_chips_data_free(run->test);
  g_free(run->validate_path);
  g_free(run->log_path);
  g_free(run->state_path);
  g_free(run->seed_text);
  chips_options_clear(&run->shared);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evolution, evolution_clear)

static atomic_bool interrupted;

static void on_signal(int number) {
  (void)number;
  interrupted = true;
}

static void catch_signals(void) {
  const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, before;
  for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
    sigaction(signals[i], &action, &before);
    if (signals[i] == SIGHUP && before.sa_handler == SIG_IGN) signal(SIGHUP, SIG_IGN);  // nohup
  }
}

static bool check_size(int *value, const char *flag, int least, int most) {
  if (*value != UNSET)
    return (*value >= least && *value <= most) ||
           !trouble("%s must be from %d to %d", flag, least, most);
  *value = 0;
  return true;
}

static bool check_numbers(Evolution *run) {
  if (run->seed_text &&
      !g_ascii_string_to_unsigned(run->seed_text, 10, 0, G_MAXUINT64, &run->seed, NULL)) {
    return !trouble("--seed must be a whole number from 0 up, not '%s'", run->seed_text);
  }
  if (run->generations == UNSET)
    run->generations = run->seconds == UNSET ? DEFAULT_GENERATIONS : G_MAXINT64;
  if (run->seconds == UNSET) run->seconds = G_MAXDOUBLE;
  if (run->generations < 0) return !trouble("--generations cannot be negative");
  if (!(run->seconds > 0)) return !trouble("--seconds must be above 0");
  return check_size(&run->gates, "--gates", 1, GG_CHIPS_MAX_GATES) &&
         check_size(&run->population, "--population", 1, GG_CHIPS_MAX_POPULATION) &&
         check_size(&run->bins, "--bins", 2, GG_CHIPS_MAX_FEATURES);
}

static bool holds_something(const char *path) {
  struct stat status;
  return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

// A search may have taken hours, and may be meant to go on.
static bool check_nothing_is_lost(const Evolution *run) {
  if (run->resume || run->overwrite) return true;
  if (holds_something(run->state_path)) {
    return !trouble(
        "%s holds an earlier search: pass --resume to go on with it, --overwrite to "
        "start again, or another -o",
        run->state_path);
  }
  return !holds_something(run->shared.output) ||
         !trouble("%s exists: pass --overwrite to replace it, or another -o", run->shared.output);
}

static bool choose_files(Evolution *run) {
  const char *chip = run->shared.output;
  if (!chip) return !trouble("-o is required: %s " USAGE, g_get_prgname());
  bool is_device = g_str_has_prefix(chip, "/dev/") && g_file_test(chip, G_FILE_TEST_EXISTS) &&
                   !g_str_has_prefix(chip, "/dev/shm/");
  if (!run->log_path && !is_device) run->log_path = g_strconcat(chip, ".log", NULL);
  if (!run->state_path && !is_device) run->state_path = g_strconcat(chip, ".state", NULL);
  if (run->resume && !run->state_path) return !trouble("--resume needs --state here");
  if (run->resume && run->overwrite) return !trouble("choose one of --resume and --overwrite");
  const NamedFile outputs[] = {{run->log_path, "--log"}, {run->state_path, "--state"}};
  return chips_check_files(&run->shared, outputs, G_N_ELEMENTS(outputs), NULL,
                           run->validate_path) &&
         check_nothing_is_lost(run);
}

static bool parse_arguments(Evolution *run, int argc, char **argv) {
  run->generations = run->gates = run->population = run->bins = UNSET;
  run->seconds = UNSET;
  const GOptionEntry own[] = {
      {"validate", 0, 0, G_OPTION_ARG_FILENAME, &run->validate_path,
       "Samples that pick the best chip", "FILE"},
      {"seed", 0, 0, G_OPTION_ARG_STRING, &run->seed_text, "Seeds the search (default: 0)", "N"},
      {"generations", 0, 0, G_OPTION_ARG_INT64, &run->generations,
       "Stop at this generation (default: 1000)", "N"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &run->seconds, "Stop after this long", "N"},
      {"gates", 0, 0, G_OPTION_ARG_INT, &run->gates, "The most gates (default: 256)", "N"},
      {"population", 0, 0, G_OPTION_ARG_INT, &run->population,
       "Chips in a generation (default: 128)", "N"},
      {"bins", 0, 0, G_OPTION_ARG_INT, &run->bins,
       "The most ranges for a numeric column (default: 16)", "N"},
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
  return check_numbers(run) && choose_files(run);
}

// The test data is read now so that a fault in it shows early. The search never sees it.
static bool prepare_search(Evolution *run, gg_chips_error *error) {
  gg_chips_table_options reading = chips_table_options(&run->shared);
  reading.data.bins = run->bins;
  reading.data.like = run->train = chips_load(run->shared.data, &reading, error);
  if (!run->train) return false;
  if (run->validate_path) run->validate = chips_load(run->validate_path, &reading, error);
  if (run->validate_path && !run->validate) return false;
  if (run->shared.test) run->test = chips_load(run->shared.test, &reading, error);
  if (run->shared.test && !run->test) return false;
  catch_signals();
  run->engine = chips_open_engine(&run->shared, error);
  gg_chips_search_options options = {run->train, run->validate,   run->seed,
                                     run->gates, run->population, run->no_tallies};
  if (run->engine) run->search = gg_chips_search_new(run->engine, &options, error);
  return run->search != NULL;
}

static bool resume(Evolution *run) {
  g_autoptr(GError) failure = NULL;
  g_autoptr(GBytes) state = file_read(run->state_path, &failure);
  if (!state) return !trouble("cannot resume: %s", failure->message);
  gg_chips_error error;
  return gg_chips_search_restore(run->search, g_bytes_get_data(state, NULL),
                                 g_bytes_get_size(state), &error) ||
         !trouble("cannot resume from %s: %s", run->state_path, error.message);
}

static size_t samples_in(const gg_chips_data *data) {
  return data ? gg_chips_data_samples(data) : 0;
}

static void announce(const Evolution *run) {
  if (run->quiet) return;
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "%zu samples, %u features", samples_in(run->train),
                  gg_chips_data_features(run->train));
  const char *label = gg_chips_data_label_column(run->train);
  if (label) append_terminal_text(g_string_append(text, ", label column "), label);
  fprintf(stderr, "%s; %s on %s\n", text->str, gg_chips_engine_backend(run->engine),
          gg_chips_engine_adapter(run->engine));
}

static GString *describe(const Evolution *run, const gg_chips_progress *best) {
  GString *text = g_string_new(NULL);
  g_string_printf(text, "generation %" PRIu64 "  gates %u", best->generation, best->gates);
  chips_append_accuracy(text, "train", best->train_correct, samples_in(run->train));
  chips_append_accuracy(text, "validate", best->validate_correct, samples_in(run->validate));
  return text;
}

static bool observe(const gg_chips_progress *best, void *context) {
  Evolution *run = context;
  double now = g_timer_elapsed(run->timer, NULL);
  if (run->log) chips_log_write(run->log, best);
  if (now >= run->next_show) {
    run->next_show = now + (run->on_terminal ? TERMINAL_REFRESH : PIPE_REFRESH);
    g_autoptr(GString) text = describe(run, best);
    if (!run->quiet) fprintf(stderr, run->on_terminal ? "\r%s\033[K" : "%s\n", text->str);
    if (run->log) fflush(run->log);
  }
  return !interrupted && now < run->seconds && now < run->next_save;
}

// Writes and frees what the library made; or, if that is NULL, reports its error.
static bool keep(const char *path, void *bytes, size_t size, const gg_chips_error *error) {
  if (!bytes) return !trouble("%s", error->message);
  int cause = save_bytes(path, bytes, size, (SaveOptions){.durable = true});
  free(bytes);
  return !cause || !trouble("cannot write %s: %s", path, save_strerror(cause));
}

// The log goes first, so that a kill never leaves it short of the state.
static bool save(const Evolution *run) {
  bool ok = !run->log || (fflush(run->log) == 0 && !ferror(run->log)) ||
            !trouble("cannot write %s: %s", run->log_path, g_strerror(errno));
  gg_chips_error error;
  if (run->state_path) {
    size_t size = 0;
    void *state = gg_chips_search_save(run->search, &size, &error);
    ok &= keep(run->state_path, state, size, &error);
  }
  g_autoptr(gg_chip) best = gg_chips_search_best(run->search, &error);
  char *text = best ? gg_chip_export(best, GG_CHIP_TEXT, NULL, &error) : NULL;
  return keep(run->shared.output, text, text ? strlen(text) : 0, &error) && ok;
}

static uint64_t generations_left(const Evolution *run) {
  uint64_t done = gg_chips_search_progress(run->search).generation, wanted = run->generations;
  return wanted > done ? wanted - done : 0;
}

static bool evolve(Evolution *run) {
  run->on_terminal = isatty(STDERR_FILENO);
  run->timer = g_timer_new();
  do {
    run->next_save = g_timer_elapsed(run->timer, NULL) + SECONDS_BETWEEN_SAVES;
    gg_chips_error error;
    bool ok = gg_chips_search_run(run->search, generations_left(run), observe, run, &error);
    if (run->on_terminal && !run->quiet) fputs("\r\033[K", stderr);
    if (!ok) return !trouble("%s", error.message);
    if (!save(run)) return false;
  } while (generations_left(run) && !interrupted &&
           g_timer_elapsed(run->timer, NULL) < run->seconds);
  g_timer_stop(run->timer);
  return true;
}

static int send_json(const Evolution *run, const gg_chips_progress *best, uint32_t test_correct) {
  json_auto_t *document = chips_json_new(run->engine);
  json_object_update_new(
      document,
      json_pack("{so sI sf sb si si si si si si si}", "path", json_text(run->shared.output),
                "generations", (json_int_t)best->generation, "seconds",
                g_timer_elapsed(run->timer, NULL), "interrupted", (int)interrupted, "gates",
                best->gates, "train_correct", best->train_correct, "train_total",
                (int)samples_in(run->train), "validate_correct", best->validate_correct,
                "validate_total", (int)samples_in(run->validate), "test_correct", test_correct,
                "test_total", (int)samples_in(run->test)));
  return chips_send_json(NULL, document);
}

static int send_result(const Evolution *run) {
  gg_chips_error error;
  uint32_t test_correct = 0;
  g_autoptr(gg_chip) chip = gg_chips_search_best(run->search, &error);
  const gg_chip *chips[] = {chip};
  if (!chip ||
      (run->test && !chips_score_once(run->engine, chips, 1, run->test, &test_correct, &error))) {
    return trouble("%s", error.message);
  }
  gg_chips_progress best = gg_chips_search_progress(run->search);
  if (run->shared.json) return send_json(run, &best, test_correct);
  g_autoptr(GString) text = describe(run, &best);
  chips_append_accuracy(text, "test", test_correct, samples_in(run->test));
  append_terminal_text(g_string_append(text, "\nwrote "), run->shared.output);
  g_string_append(text, interrupted ? "; interrupted, and --resume goes on from here\n" : "\n");
  return chips_send(NULL, text->str);
}

int chips_evolve(int argc, char **argv) {
  g_auto(Evolution) run = {0};
  gg_chips_error error;
  if (!parse_arguments(&run, argc, argv)) return EXIT_TROUBLE;
  if (!prepare_search(&run, &error)) return trouble("%s", error.message);
  if (run.resume && !resume(&run)) return EXIT_TROUBLE;
  if (run.log_path)
    run.log = chips_log_open(run.log_path, gg_chips_search_progress(run.search).generation);
  if (run.log_path && !run.log)
    return trouble("cannot write %s: %s", run.log_path, g_strerror(errno));
  announce(&run);
  return evolve(&run) ? send_result(&run) : EXIT_TROUBLE;
}
