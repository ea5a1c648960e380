// `gpuguard chips predict CHIP --data FILE`
#include "cli/chips_options.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/escape.h"

#define USAGE "CHIP --data FILE"

static int send_json(const char *path, const gg_chip *chip, const uint8_t *outputs, size_t count) {
  json_auto_t *negative = json_text(gg_chip_class_name(chip, false));
  json_auto_t *positive = json_text(gg_chip_class_name(chip, true));
  json_t *predictions = json_array();
  for (size_t i = 0; i < count; i++)
    json_array_append(predictions, outputs[i] ? positive : negative);
  json_auto_t *document = chips_json_new(NULL);
  json_object_set_new(document, "predictions", predictions);
  return chips_send_json(path, document);
}

static int send_text(const char *path, const gg_chip *chip, const uint8_t *outputs, size_t count) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (size_t i = 0; i < count; i++) {
    append_terminal_text(text, gg_chip_class_name(chip, outputs[i]));
    g_string_append_c(text, '\n');
  }
  return chips_send(path, text->str);
}

int chips_predict(int argc, char **argv) {
  g_auto(ChipsOptions) options = {0};
  if (!chips_options_parse(&options, CHIPS_USES_DATA, USAGE, NULL, &argc, &argv))
    return EXIT_TROUBLE;
  if (argc != 2) return trouble("name one chip: %s " USAGE, g_get_prgname());
  gg_chips_error error;
  g_autoptr(gg_chip) chip = gg_chip_read(argv[1], &error);
  gg_chips_data_options reading = chips_data_options(&options);
  reading.for_chip = chip;
  reading.unlabelled = true;
  g_autoptr(gg_chips_data) data = chip ? gg_chips_data_read(options.data, &reading, &error) : NULL;
  if (!data) return trouble("%s", error.message);
  size_t count = gg_chips_data_samples(data);
  g_autofree uint8_t *outputs = g_malloc(count);
  if (!gg_chip_predict(chip, data, outputs, &error)) return trouble("%s", error.message);
  return (options.json ? send_json : send_text)(options.output, chip, outputs, count);
}
