// `gpuguard chips predict CHIP --data FILE`
#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/escape.h"

#define USAGE "CHIP --data FILE"

// A chip with no encoding numbers its classes.
static GStrv class_names(const gg_chip *chip) {
  GStrv names = g_new0(char *, gg_chip_classes(chip) + 1);
  for (uint32_t c = 0; c < gg_chip_classes(chip); c++) {
    const char *name = gg_chip_class(chip, c);
    names[c] = name ? g_strdup(name) : g_strdup_printf("%u", c);
  }
  return names;
}

static json_t *unseen_json(const gg_chips_data *data) {
  size_t count = 0;
  const gg_chips_unseen *unseen = gg_chips_data_unseen(data, &count);
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++) {
    json_array_append_new(
        list, json_pack("{so sI so}", "column", json_text(unseen[i].column), "rows",
                        (json_int_t)unseen[i].rows, "example", json_text(unseen[i].example)));
  }
  return list;
}

static int send_json(const char *path, GStrv names, const uint8_t *classes,
                     const gg_chips_data *data) {
  json_auto_t *texts = json_array();
  for (GStrv name = names; *name; name++) json_array_append_new(texts, json_text(*name));
  json_t *predictions = json_array();
  for (size_t i = 0; i < gg_chips_data_samples(data); i++)
    json_array_append(predictions, json_array_get(texts, classes[i]));
  json_auto_t *document = chips_json_new(NULL);
  json_object_set_new(document, "predictions", predictions);
  json_object_set_new(document, "unseen", unseen_json(data));
  return chips_send_json(path, document);
}

static int send_text(const char *path, GStrv names, const uint8_t *classes,
                     const gg_chips_data *data) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (size_t i = 0; i < gg_chips_data_samples(data); i++) {
    append_terminal_text(text, names[classes[i]]);
    g_string_append_c(text, '\n');
  }
  return chips_send(path, text->str);
}

int chips_predict(int argc, char **argv) {
  g_auto(ChipsOptions) options = {0};
  if (!chips_options_parse(&options, CHIPS_USES_DATA, USAGE, NULL, &argc, &argv))
    return EXIT_TROUBLE;
  if (argc != 2) return trouble("name one chip: %s " USAGE, g_get_prgname());
  if (!chips_check_files(&options, NULL, 0, argv + 1, NULL)) return EXIT_TROUBLE;
  gg_chips_error error;
  g_autoptr(gg_chip) chip = gg_chip_read(argv[1], &error);
  gg_chips_table_options reading = chips_table_options(&options);
  reading.data.for_chip = chip;
  reading.data.unlabelled = true;
  g_autoptr(gg_chips_data) data = chip ? chips_load(options.data, &reading, &error) : NULL;
  if (!data) return trouble("%s", error.message);
  g_autofree uint8_t *classes = g_malloc(gg_chips_data_samples(data));
  if (!gg_chip_predict(chip, data, classes, &error)) return trouble("%s", error.message);
  if (gg_chips_data_blank_rows(data)) {
    trouble("warning: %s: %zu of %zu rows have no value in any column that the chip reads",
            options.data, gg_chips_data_blank_rows(data), gg_chips_data_samples(data));
  }
  g_auto(GStrv) names = class_names(chip);
  return (options.json ? send_json : send_text)(options.output, names, classes, data);
}
