// `gpuguard chips eval CHIP... --data FILE [--test FILE]`
#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/escape.h"

#define USAGE "CHIP... --data FILE"

typedef struct {
  uint32_t correct;
  size_t total;  // 0 until it is scored
} Tally;

// Scores every chip that reads the file the way chips[first] does, as one batch.
static bool score_alike(gg_chips_engine *engine, const ChipsOptions *options, const char *path,
                        const GPtrArray *chips, guint first, Tally *tallies,
                        gg_chips_error *error) {
  gg_chips_table_options reading = chips_table_options(options);
  reading.data.for_chip = chips->pdata[first];
  g_autoptr(gg_chips_data) data = chips_load(path, &reading, error);
  if (!data) return false;
  g_autofree const gg_chip **alike = g_new(const gg_chip *, chips->len);
  g_autofree guint *places = g_new(guint, chips->len);
  size_t count = 0;
  for (guint i = first; i < chips->len; i++) {
    if (tallies[i].total || !gg_chip_same_encoding(chips->pdata[i], reading.data.for_chip))
      continue;
    alike[count] = chips->pdata[i];
    places[count++] = i;
  }
  g_autofree uint32_t *correct = g_new(uint32_t, count);
  if (!chips_score_once(engine, alike, count, data, correct, error)) return false;
  for (size_t i = 0; i < count; i++)
    tallies[places[i]] = (Tally){correct[i], gg_chips_data_samples(data)};
  return true;
}

static bool score_file(gg_chips_engine *engine, const ChipsOptions *options, const char *path,
                       const GPtrArray *chips, char **chip_paths, Tally *tallies) {
  gg_chips_error error;
  for (guint i = 0; path && i < chips->len; i++) {
    if (tallies[i].total || score_alike(engine, options, path, chips, i, tallies, &error)) continue;
    return i == 0 ? !trouble("%s", error.message)
                  : !trouble("%s (for %s)", error.message, chip_paths[i]);
  }
  return true;
}

static int send_json(const ChipsOptions *options, const gg_chips_engine *engine,
                     const GPtrArray *chips, char **paths, const Tally *train, const Tally *test) {
  json_auto_t *document = chips_json_new(engine);
  json_t *results = json_array();
  for (guint i = 0; i < chips->len; i++) {
    json_array_append_new(
        results, json_pack("{so si si si si si}", "path", json_text(paths[i]), "gates",
                           gg_chip_live_gates(chips->pdata[i]), "train_correct", train[i].correct,
                           "train_total", (int)train[i].total, "test_correct", test[i].correct,
                           "test_total", (int)test[i].total));
  }
  json_object_set_new(document, "results", results);
  return chips_send_json(options->output, document);
}

static int send_text(const ChipsOptions *options, const gg_chips_engine *engine,
                     const GPtrArray *chips, char **paths, const Tally *train, const Tally *test) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < chips->len; i++) {
    append_terminal_text(text, paths[i]);
    chips_append_accuracy(text, "train", train[i].correct, train[i].total);
    chips_append_accuracy(text, "test", test[i].correct, test[i].total);
    g_string_append_printf(text, "  gates %u\n", gg_chip_live_gates(chips->pdata[i]));
  }
  g_string_append_printf(text, "%s on %s\n", gg_chips_engine_backend(engine),
                         gg_chips_engine_adapter(engine));
  return chips_send(options->output, text->str);
}

int chips_eval(int argc, char **argv) {
  g_auto(ChipsOptions) options = {0};
  if (!chips_options_parse(&options, CHIPS_USES_ENGINE, USAGE, NULL, &argc, &argv))
    return EXIT_TROUBLE;
  if (argc < 2) return trouble("name at least one chip: %s " USAGE, g_get_prgname());
  char **paths = argv + 1;
  if (!chips_check_files(&options, NULL, 0, paths, NULL)) return EXIT_TROUBLE;
  gg_chips_error error;
  g_autoptr(GPtrArray) chips = chips_read_all(paths, &error);
  if (!chips) return trouble("%s", error.message);
  g_autoptr(gg_chips_engine) engine = chips_open_engine(&options, &error);
  if (!engine) return trouble("%s", error.message);
  g_autofree Tally *train = g_new0(Tally, chips->len);
  g_autofree Tally *test = g_new0(Tally, chips->len);
  if (!score_file(engine, &options, options.data, chips, paths, train) ||
      !score_file(engine, &options, options.test, chips, paths, test)) {
    return EXIT_TROUBLE;
  }
  return (options.json ? send_json : send_text)(&options, engine, chips, paths, train, test);
}
