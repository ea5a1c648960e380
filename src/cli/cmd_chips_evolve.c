// `gpuguard chips evolve --data FILE -o CHIP`
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/save.h"
#include "cli/chips_evolve_options.h"
#include "cli/chips_log.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/escape.h"
#include "report/files.h"

enum { SECONDS_BETWEEN_SAVES = 300 };
static const double TERMINAL_REFRESH = 0.1, PIPE_REFRESH = 2;

static const struct {
  const char *name, *words;
} STOPS[] = {
    [GG_CHIPS_STOP_PATIENCE] = {"patience", "the validation rows no longer improve"},
    [GG_CHIPS_STOP_GATES] = {"gates", "no more rules fit; --gates allows more"},
    [GG_CHIPS_STOP_SETTLED] = {"settled", "no rule is left to learn"},
};

typedef struct {
  EvolveOptions options;
  GBytes *state;  // to resume from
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
  if (run->state) g_bytes_unref(run->state);
  gg_chips_search_free(run->search);
  gg_chips_engine_free(run->engine);
  gg_chips_data_free(run->train);
  gg_chips_data_free(run->validate);
  gg_chips_data_free(run->test);
  evolve_options_clear(&run->options);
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

// A search that was saved as version 1 goes on as it began: one circuit, on quantile cuts.
static bool is_plain(const Evolution *run) {
  return run->state && gg_chips_state_version(g_bytes_get_data(run->state, NULL),
                                              g_bytes_get_size(run->state)) == 1;
}

// The test data is read now so that a fault in it shows early. The search never sees it.
static bool prepare_search(Evolution *run, gg_chips_error *error) {
  gg_chips_table_options reading = chips_table_options(&run->options.shared);
  reading.candidates = !is_plain(run);
  reading.data.bins = run->options.bins;
  reading.data.like = run->train = chips_load(run->options.shared.data, &reading, error);
  if (!run->train) return false;
  if (run->options.validate_path)
    run->validate = chips_load(run->options.validate_path, &reading, error);
  if (run->options.validate_path && !run->validate) return false;
  if (run->options.shared.test) run->test = chips_load(run->options.shared.test, &reading, error);
  if (run->options.shared.test && !run->test) return false;
  catch_signals();
  run->engine = chips_open_engine(&run->options.shared, error);
  if (!run->engine) return false;
  gg_chips_fit_options fit = run->options.fit;
  fit.search.train = run->train;
  fit.search.validate = run->validate;
  run->search = is_plain(run) ? gg_chips_search_new(run->engine, &fit.search, error)
                              : gg_chips_fit_new(run->engine, &fit, error);
  return run->search != NULL;
}

static bool read_state(Evolution *run) {
  g_autoptr(GError) failure = NULL;
  run->state = file_read(run->options.state_path, &failure);
  return run->state || !trouble("cannot resume: %s", failure->message);
}

static bool resume(Evolution *run) {
  gg_chips_error error;
  return gg_chips_search_restore(run->search, g_bytes_get_data(run->state, NULL),
                                 g_bytes_get_size(run->state), &error) ||
         !trouble("cannot resume from %s: %s", run->options.state_path, error.message);
}

static size_t samples_in(const gg_chips_data *data) {
  return data ? gg_chips_data_samples(data) : 0;
}

static bool learns_rules(const Evolution *run) {
  return gg_chips_search_status(run->search).method == GG_CHIPS_METHOD_RULES;
}

// Such a class is often a slip of the keyboard.
static void warn_of_lone_classes(const Evolution *run) {
  uint32_t classes = gg_chips_data_classes(run->train);
  size_t rows[GG_CHIPS_MAX_CLASSES] = {0};
  g_autoptr(gg_chip) chip = classes > 2 ? gg_chips_search_best(run->search, NULL) : NULL;
  for (size_t s = 0; chip && s < samples_in(run->train); s++)
    rows[gg_chips_data_class(run->train, s)]++;
  for (uint32_t c = 0; c < classes; c++) {
    if (rows[c] == 1)
      trouble("warning: %s: only one row has the class '%.100s'", run->options.shared.data,
              gg_chip_class(chip, c));
  }
}

static void warn_of_idle_options(const Evolution *run) {
  static const char WARNING[] = "has no effect on rules; it applies only to --method circuit";
  if (!learns_rules(run)) return;
  if (run->options.population) trouble("warning: --population %s", WARNING);
  if (run->options.no_tallies) trouble("warning: --no-tallies %s", WARNING);
}

static void announce(const Evolution *run) {
  warn_of_idle_options(run);
  warn_of_lone_classes(run);
  if (run->options.quiet) return;
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "%zu samples, %u features, %u classes", samples_in(run->train),
                  gg_chips_data_features(run->train), gg_chips_data_classes(run->train));
  const char *label = gg_chips_data_label_column(run->train);
  if (label) append_terminal_text(g_string_append(text, ", label column "), label);
  const char *backend = gg_chips_engine_backend(run->engine);
  bool rules = learns_rules(run), on_host = rules && strcmp(backend, "webgpu") == 0;
  fprintf(stderr, "%s; %s; %s on %s\n", text->str,
          on_host ? "rules, learned on the CPU"
          : rules ? "rules"
                  : "one circuit",
          backend, gg_chips_engine_adapter(run->engine));
}

static GString *describe(const Evolution *run, const gg_chips_progress *best) {
  gg_chips_status status = gg_chips_search_status(run->search);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "generation %" PRIu64 "  gates %u", best->generation, best->gates);
  chips_append_accuracy(text, "train", best->train_correct, status.train_total);
  chips_append_accuracy(text, "validate", best->validate_correct, status.validate_total);
  return text;
}

static bool observe(const gg_chips_progress *best, void *context) {
  Evolution *run = context;
  double now = g_timer_elapsed(run->timer, NULL);
  if (run->log) chips_log_write(run->log, best);
  if (now >= run->next_show) {
    run->next_show = now + (run->on_terminal ? TERMINAL_REFRESH : PIPE_REFRESH);
    g_autoptr(GString) text = describe(run, best);
    if (!run->options.quiet) fprintf(stderr, run->on_terminal ? "\r%s\033[K" : "%s\n", text->str);
    if (run->log) fflush(run->log);
  }
  return !interrupted && now < run->options.seconds && now < run->next_save;
}

static bool save_state(const Evolution *run) {
  gg_chips_error error;
  size_t size = 0;
  void *state = gg_chips_search_save(run->search, &size, &error);
  if (!state) return !trouble("%s", error.message);
  int cause = save_bytes(run->options.state_path, state, size, (SaveOptions){.durable = true});
  free(state);
  return !cause || !trouble("cannot write %s: %s", run->options.state_path, save_strerror(cause));
}

static bool save_chip(const Evolution *run) {
  gg_chips_error error;
  g_autoptr(gg_chip) best = gg_chips_search_best(run->search, &error);
  g_autoptr(gg_chip) trimmed = best && !is_plain(run) ? gg_chip_trim(best, &error) : NULL;
  const gg_chip *chip = is_plain(run) ? best : trimmed;
  return (chip && gg_chip_write(chip, run->options.shared.output, &error)) ||
         !trouble("%s", error.message);
}

// The log goes first, so that a kill never leaves it short of the state.
static bool save(const Evolution *run) {
  bool ok = !run->log || (fflush(run->log) == 0 && !ferror(run->log)) ||
            !trouble("cannot write %s: %s", run->options.log_path, g_strerror(errno));
  ok &= !run->options.state_path || save_state(run);
  return save_chip(run) && ok;
}

static uint64_t generations_left(const Evolution *run) {
  uint64_t done = gg_chips_search_progress(run->search).generation,
           wanted = run->options.generations;
  return wanted > done && !gg_chips_search_status(run->search).stop ? wanted - done : 0;
}

static bool evolve(Evolution *run) {
  run->on_terminal = isatty(STDERR_FILENO);
  run->timer = g_timer_new();
  do {
    run->next_save = g_timer_elapsed(run->timer, NULL) + SECONDS_BETWEEN_SAVES;
    gg_chips_error error;
    bool ok = gg_chips_search_run(run->search, generations_left(run), observe, run, &error);
    if (run->on_terminal && !run->options.quiet) fputs("\r\033[K", stderr);
    if (!ok) return !trouble("%s", error.message);
    if (!save(run)) return false;
  } while (generations_left(run) && !interrupted &&
           g_timer_elapsed(run->timer, NULL) < run->options.seconds);
  g_timer_stop(run->timer);
  return true;
}

static int send_json(const Evolution *run, const gg_chips_progress *best, uint32_t test_correct) {
  gg_chips_status status = gg_chips_search_status(run->search);
  json_auto_t *document = chips_json_new(run->engine);
  json_object_update_new(
      document,
      json_pack("{ss si ss?}", "method", learns_rules(run) ? "rules" : "circuit", "classes",
                gg_chips_data_classes(run->train), "stopped", STOPS[status.stop].name));
  json_object_update_new(
      document,
      json_pack("{so sI sf sb si si si si si si si}", "path", json_text(run->options.shared.output),
                "generations", (json_int_t)best->generation, "seconds",
                g_timer_elapsed(run->timer, NULL), "interrupted", (int)interrupted, "gates",
                best->gates, "train_correct", best->train_correct, "train_total",
                (int)status.train_total, "validate_correct", best->validate_correct,
                "validate_total", (int)status.validate_total, "test_correct", test_correct,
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
  if (run->options.shared.json) return send_json(run, &best, test_correct);
  g_autoptr(GString) text = describe(run, &best);
  chips_append_accuracy(text, "test", test_correct, samples_in(run->test));
  const char *stop = STOPS[gg_chips_search_status(run->search).stop].words;
  if (stop) g_string_append_printf(text, "\nstopped: %s", stop);
  append_terminal_text(g_string_append(text, "\nwrote "), run->options.shared.output);
  g_string_append(text, interrupted ? "; interrupted, and --resume goes on from here\n" : "\n");
  return chips_send(NULL, text->str);
}

int chips_evolve(int argc, char **argv) {
  g_auto(Evolution) run = {0};
  gg_chips_error error;
  if (!evolve_options_parse(&run.options, argc, argv)) return EXIT_TROUBLE;
  if (run.options.resume && !read_state(&run)) return EXIT_TROUBLE;
  if (!prepare_search(&run, &error)) return trouble("%s", error.message);
  if (run.options.resume && !resume(&run)) return EXIT_TROUBLE;
  if (run.options.log_path)
    run.log = chips_log_open(run.options.log_path, gg_chips_search_progress(run.search).generation);
  if (run.options.log_path && !run.log)
    return trouble("cannot write %s: %s", run.options.log_path, g_strerror(errno));
  announce(&run);
  return evolve(&run) ? send_result(&run) : EXIT_TROUBLE;
}
