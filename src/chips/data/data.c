#include "chips/data/data.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "chips/model/chip.h"

gg_chips_data *data_blank(size_t samples, size_t features, bool labelled, const char *name,
                          gg_chips_error *error) {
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
  *data = (gg_chips_data){samples, features, stride, labelled, NULL, NULL};
  data->bits = chips_alloc(data_bytes(data), 1, error);
  if (data->bits) return data;
  free(data);
  return NULL;
}

gg_chips_data *gg_chips_data_new(const uint8_t *rows, const uint8_t *labels, size_t samples,
                                 uint32_t features, gg_chips_error *error) {
  gg_chips_data *data = data_blank(samples, features, labels != NULL, "the data", error);
  for (size_t s = 0; data && s < samples; s++) {
    for (uint32_t f = 0; f < features; f++) row_set(data_row(data, f), s, rows[s * features + f]);
    if (labels) data_set_label(data, s, labels[s]);
  }
  return data;
}

static bool is_pla(const Scanner *in) {
  const char *extension = strrchr(in->name, '.');
  return (extension && strcasecmp(extension, ".pla") == 0) || pla_recognise(*in);
}

gg_chips_data *gg_chips_data_parse(const char *text, size_t size, const char *name,
                                   const gg_chips_data_options *options, gg_chips_error *error) {
  gg_chips_data_options chosen = options ? *options : (gg_chips_data_options){0};
  const gg_chip *chip = chosen.for_chip;
  const gg_chips_data *like = chosen.like;
  const Encoding *encoding = chip ? chip->encoding : like ? like->encoding : NULL;
  uint32_t features = chip ? chip->features : like ? like->features : 0;
  Scanner in;
  if (!scan_start(&in, text, size, name, error)) return NULL;
  gg_chips_data *data = is_pla(&in) ? pla_parse(&in, !chosen.unlabelled)
                                    : csv_to_data(&in, &chosen, encoding, encoding ? 0 : features);
  if (!data || !features || data->features == features) return data;
  chips_set_error(error, "%s: has %u features, but the %s has %u", name, data->features,
                  chip ? "chip" : "training data", features);
  gg_chips_data_free(data);
  return NULL;
}

gg_chips_data *gg_chips_data_read(const char *path, const gg_chips_data_options *options,
                                  gg_chips_error *error) {
  size_t size = 0;
  char *text = chips_read_file(path, &size, error);
  gg_chips_data *data = text ? gg_chips_data_parse(text, size, path, options, error) : NULL;
  free(text);
  return data;
}

void gg_chips_data_free(gg_chips_data *data) {
  if (!data) return;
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
  return row_bit(data_row(data, data->features), sample);
}

const char *gg_chips_data_label_column(const gg_chips_data *data) {
  return data->encoding ? data->encoding->label : NULL;
}
