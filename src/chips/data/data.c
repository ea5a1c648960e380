#include "chips/data/data.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "chips/model/chip.h"

gg_chips_data *data_blank(size_t samples, size_t features, uint32_t classes, bool labelled,
                          const char *name, gg_chips_error *error) {
  if (samples < 1 || samples > GG_CHIPS_MAX_SAMPLES) {
    chips_set_error(error, "%s: has %zu samples; 1 to %d are allowed", name, samples,
                    GG_CHIPS_MAX_SAMPLES);
    return NULL;
  }
  if (features < 1 || features > GG_CHIPS_MAX_FEATURES) {
    chips_set_error(error, "%s: has %zu features; 1 to %d are allowed", name, features,
                    GG_CHIPS_MAX_FEATURES);
    return NULL;
  }
  gg_chips_data *data = chips_alloc(1, sizeof *data, error);
  if (!data) return NULL;
  size_t stride = divide_up(samples, TILE_WORDS * 32) * TILE_WORDS;
  *data = (gg_chips_data){.samples = samples,
                          .features = features,
                          .classes = classes,
                          .stride = stride,
                          .labelled = labelled};
  data->bits = chips_alloc(data_bytes(data), 1, error);
  if (data->bits) return data;
  free(data);
  return NULL;
}

void data_set_label(gg_chips_data *data, size_t sample, uint32_t label) {
  for (uint32_t digit = 0; digit < label_rows(data->classes); digit++)
    row_set(data_row(data, data->features + digit), sample, label >> digit & 1);
  row_set(data_row(data, data_inputs(data) + (data->classes == 2 && !label)), sample, true);
}

gg_chips_data *gg_chips_data_new(const uint8_t *rows, const uint8_t *labels, size_t samples,
                                 uint32_t features, gg_chips_error *error) {
  gg_chips_data *data = data_blank(samples, features, 2, labels != NULL, "the data", error);
  for (size_t s = 0; data && s < samples; s++) {
    for (uint32_t f = 0; f < features; f++) row_set(data_row(data, f), s, rows[s * features + f]);
    if (labels) data_set_label(data, s, labels[s] != 0);
  }
  return data;
}

static bool is_pla(const Scanner *in) {
  const char *extension = strrchr(in->name, '.');
  return (extension && strcasecmp(extension, ".pla") == 0) || pla_recognise(*in);
}

const Encoding *data_given_encoding(const gg_chips_data_options *options) {
  if (options->for_chip) return options->for_chip->encoding;
  return options->like ? options->like->encoding : NULL;
}

static gg_chips_data *parse(const char *text, size_t size, const char *name,
                            const gg_chips_table_options *options, gg_chips_error *error) {
  const gg_chip *chip = options->data.for_chip;
  const gg_chips_data *like = options->data.like;
  const Encoding *encoding = data_given_encoding(&options->data);
  uint32_t features = chip ? chip->features : like ? like->features : 0;
  Scanner in;
  if (!scan_start(&in, text, size, name, error)) return NULL;
  gg_chips_data *data = is_pla(&in) ? pla_parse(&in, !options->data.unlabelled)
                                    : csv_to_data(&in, options, encoding, encoding ? 0 : features);
  if (!data || !features || data->features == features) return data;
  chips_set_error(error, "%s: has %u features, but the %s has %u", name, data->features,
                  chip ? "chip" : "training data", features);
  gg_chips_data_free(data);
  return NULL;
}

gg_chips_data *gg_chips_data_load(const char *path, const gg_chips_table_options *options,
                                  gg_chips_error *error) {
  gg_chips_table_options chosen = options ? *options : (gg_chips_table_options){0};
  size_t size = 0;
  char *text = chips_read_file(path, chosen.charset != NULL, &size, error);
  if (text && chosen.charset) {
    char *converted = chips_to_utf8(text, &size, chosen.charset, path, error);
    free(text);
    text = converted;
  }
  gg_chips_data *data = text ? parse(text, size, path, &chosen, error) : NULL;
  free(text);
  return data;
}

gg_chips_data *gg_chips_data_parse(const char *text, size_t size, const char *name,
                                   const gg_chips_data_options *options, gg_chips_error *error) {
  gg_chips_table_options chosen = {.data = options ? *options : (gg_chips_data_options){0}};
  return parse(text, size, name, &chosen, error);
}

gg_chips_data *gg_chips_data_read(const char *path, const gg_chips_data_options *options,
                                  gg_chips_error *error) {
  gg_chips_table_options chosen = {.data = options ? *options : (gg_chips_data_options){0}};
  return gg_chips_data_load(path, &chosen, error);
}

void gg_chips_data_free(gg_chips_data *data) {
  if (!data) return;
  for (size_t i = 0; i < data->unseen_count; i++) free((void *)data->unseen[i].example);
  free(data->unseen);
  encoding_free(data->encoding);
  free(data->bits);
  free(data);
}

size_t gg_chips_data_samples(const gg_chips_data *data) {
  return data->samples;
}

uint32_t gg_chips_data_features(const gg_chips_data *data) {
  return data->features;
}

bool gg_chips_data_feature(const gg_chips_data *data, size_t sample, uint32_t feature) {
  return row_bit(data_row(data, feature), sample);
}

bool gg_chips_data_label(const gg_chips_data *data, size_t sample) {
  return gg_chips_data_class(data, sample) != 0;
}

uint32_t gg_chips_data_classes(const gg_chips_data *data) {
  return data->classes;
}

uint32_t gg_chips_data_class(const gg_chips_data *data, size_t sample) {
  uint32_t label = 0;
  for (uint32_t digit = 0; digit < class_digits(data->classes); digit++)
    label |= (uint32_t)row_bit(data_row(data, data->features + digit), sample) << digit;
  return label;
}

size_t gg_chips_data_blank_rows(const gg_chips_data *data) {
  return data->blank_rows;
}

const gg_chips_unseen *gg_chips_data_unseen(const gg_chips_data *data, size_t *count) {
  *count = data->unseen_count;
  return data->unseen;
}

const char *gg_chips_data_label_column(const gg_chips_data *data) {
  return data->encoding ? data->encoding->label : NULL;
}
