// Checks that a chip can be written in a format, under its name, and hands it to the writer.
#include "chips/export/export.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/save.h"

static const struct {
  bool (*write)(FILE *, const gg_chip *, const char *name);
  bool (*is_reserved)(const char *word);
  const char *language;
  bool raw;
} FORMATS[] = {
    [GG_CHIP_TEXT] = {.write = chip_print_text},
    [GG_CHIP_C] = {export_c, reserved_in_c, "C or C++", false},
    [GG_CHIP_VERILOG] = {export_verilog, reserved_in_verilog, "Verilog", false},
    [GG_CHIP_BLIF] = {.write = export_blif},
    [GG_CHIP_DOT] = {.write = export_dot},
    [GG_CHIP_RULES] = {.write = export_rules},
    [GG_CHIP_C_RAW] = {export_c_raw, reserved_in_c, "C or C++", true},
    [GG_CHIP_VERILOG_RAW] = {export_verilog_raw, reserved_in_verilog, "Verilog", true},
};

static bool is_identifier(const char *name) {
  size_t length = strspn(name, "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return length > 0 && length <= MAX_IDENTIFIER && !name[length] && !isdigit((unsigned char)*name);
}

static bool check_raw(const Encoding *encoding, gg_chips_error *error) {
  if (!encoding) return FAIL(error, "the chip has no encoding, so it takes bits and no raw values");
  ColumnList list;
  bool ok = encoding_list_columns(encoding, &list, error);
  for (size_t c = 0; ok && c < list.count; c++) {
    ok = !list.columns[c].numeric || !list.columns[c].category_count ||
         FAIL(error, "column '%s' is tested both as a number and as a word", list.columns[c].name);
  }
  column_list_clear(&list);
  return ok;
}

static bool check_export(const gg_chip *chip, gg_chip_format format, const char *name,
                         gg_chips_error *error) {
  if ((size_t)format >= COUNT_OF(FORMATS)) return FAIL(error, "unknown export format %d", format);
  if (!is_identifier(name)) {
    return FAIL(error, "the name '%s' is not an identifier of up to %d characters", name,
                MAX_IDENTIFIER);
  }
  if (FORMATS[format].is_reserved && FORMATS[format].is_reserved(name)) {
    return FAIL(error, "the name '%s' is reserved in %s; choose another", name,
                FORMATS[format].language);
  }
  return !FORMATS[format].raw || check_raw(chip->encoding, error);
}

char *gg_chip_export(const gg_chip *chip, gg_chip_format format, const char *name,
                     gg_chips_error *error) {
  if (!name) name = "chip";
  if (!check_export(chip, format, name, error)) return NULL;
  char *text = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&text, &size);
  bool ok = out && FORMATS[format].write(out, chip, name) && !ferror(out);
  if (out && fclose(out) == 0 && ok) return text;
  free(text);
  chips_set_error(error, "out of memory");
  return NULL;
}

bool gg_chip_write(const gg_chip *chip, const char *path, gg_chips_error *error) {
  if (gg_chips_kind_of_file(path) == GG_CHIPS_FILE_STATE)
    return FAIL(error, "cannot write %s: it holds a saved search", path);
  Save save;
  int cause = save_begin(&save, path, (SaveOptions){.durable = true});
  if (!cause) {
    chip_print_text(save.file, chip, NULL);
    cause = save_commit(&save);
  }
  return !cause || FAIL(error, "cannot write %s: %s", path, save_strerror(cause));
}
