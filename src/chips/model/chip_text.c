// The CHIP v0 format: three header lines, a line for each gate, the output, and then, for a chip
// evolved from a CSV file, its encoding.
#include <stdlib.h>

#include "chips/model/chip.h"

static bool parse_version(Scanner *in) {
  uint32_t version = 0;
  if (!scan_line(in) || !scan_token(in, "CHIP") || !scan_token(in, "v") ||
      !scan_count(in, &version)) {
    return SCAN_FAIL(in, "expected 'CHIP v0'");
  }
  if (version != 0) return SCAN_FAIL(in, "this is CHIP v%u, and only v0 is known", version);
  return scan_expect_done(in);
}

static bool parse_size(Scanner *in, const char *word, const char *key, uint32_t least,
                       uint32_t most, uint32_t *value) {
  if (!scan_line(in) || !scan_token(in, word) || !scan_token(in, key) || !scan_token(in, "=") ||
      !scan_count(in, value)) {
    return SCAN_FAIL(in, "expected '%s %s=NUMBER'", word, key);
  }
  if (*value < least || *value > most) {
    return SCAN_FAIL(in, "%s must be from %u to %u", word, least, most);
  }
  return scan_expect_done(in);
}

static bool parse_signal(Scanner *in, const ChipBuilder *chip, uint32_t *signal) {
  Scanner start = *in;
  bool is_gate = scan_token(in, "g");
  if ((!is_gate && !scan_token(in, "f")) || !scan_count(in, signal)) {
    return SCAN_FAIL(in, "expected a feature such as f0 or a gate such as g0, found '%.*s'",
                     SCAN_REST(&start));
  }
  if (!is_gate && *signal >= chip->features) {
    return SCAN_FAIL(in, "feature f%u is out of range: FEATURES n=%u", *signal, chip->features);
  }
  if (is_gate && *signal >= chip->gate_count) {
    return SCAN_FAIL(in, "forward reference: g%u is not defined above this line", *signal);
  }
  if (is_gate) *signal += chip->features;
  return true;
}

static bool parse_inputs(Scanner *in, ChipBuilder *chip) {
  if (scan_token(in, ")")) return true;
  do {
    uint32_t signal = 0;
    gg_chips_error cause;
    if (!parse_signal(in, chip, &signal)) return false;
    if (!builder_add_input(chip, signal, &cause)) return SCAN_FAIL(in, "%s", cause.message);
  } while (scan_token(in, ","));
  return scan_token(in, ")") || SCAN_FAIL(in, "expected ',' or ')', found '%.*s'", SCAN_REST(in));
}

static bool parse_kind(Scanner *in, gg_gate_kind *kind) {
  for (*kind = 0; *kind < COUNT_OF(GATE_NAMES); (*kind)++) {
    if (!scan_token(in, GATE_NAMES[*kind])) continue;
    return scan_token(in, "(") || SCAN_FAIL(in, "expected '(' after %s", GATE_NAMES[*kind]);
  }
  Scanner word = *in;
  for (word.line_end = in->at; word.line_end < in->line_end && *word.line_end != '(';) {
    word.line_end++;
  }
  return SCAN_FAIL(in, "unknown gate '%.*s'; the gates are AND, OR, NOT and THRESH",
                   SCAN_REST(&word));
}

static bool parse_gate(Scanner *in, ChipBuilder *chip) {
  uint32_t index = 0, k = 0;
  gg_gate_kind kind = GG_GATE_AND;
  if (!scan_token(in, "g") || !scan_count(in, &index) || index != chip->gate_count ||
      !scan_token(in, "=")) {
    return SCAN_FAIL(in, "expected 'g%zu = ...' or 'OUTPUT = ...'; gates are numbered in order",
                     chip->gate_count);
  }
  if (!parse_kind(in, &kind)) return false;
  if (kind == GG_GATE_THRESH) {
    if (!scan_count(in, &k)) return SCAN_FAIL(in, "THRESH starts with k, a whole number from 0 up");
    if (!scan_token(in, ",") && (scan_done(in) || *in->at != ')')) {
      return SCAN_FAIL(in, "expected ',' after k, found '%.*s'", SCAN_REST(in));
    }
  }
  if (!parse_inputs(in, chip) || !builder_add_gate(chip, kind, k, in->error)) return false;
  uint32_t inputs = chip->gates[index].input_count;
  if (kind == GG_GATE_NOT && inputs != 1)
    return SCAN_FAIL(in, "NOT takes one input, not %u", inputs);
  return scan_expect_done(in);
}

static bool parse_circuit(Scanner *in, ChipBuilder *chip, uint32_t *output) {
  uint32_t gates = 0;
  if (!parse_version(in) ||
      !parse_size(in, "FEATURES", "n", 1, GG_CHIPS_MAX_FEATURES, &chip->features) ||
      !parse_size(in, "GATES", "m", 0, GG_CHIPS_MAX_GATES, &gates)) {
    return false;
  }
  Scanner header = *in;
  for (;;) {
    if (!scan_line(in)) return SCAN_FAIL(in, "the file ends without an 'OUTPUT = ...' line");
    if (scan_token(in, "OUTPUT")) break;
    if (!parse_gate(in, chip)) return false;
    if (chip->gate_count > gates) {
      return SCAN_FAIL(in, "one gate too many: the count on line %zu is GATES m=%u", header.line,
                       gates);
    }
  }
  if (chip->gate_count < gates) {
    return SCAN_FAIL(&header, "the count is GATES m=%u, but OUTPUT on line %zu comes after %zu",
                     gates, in->line, chip->gate_count);
  }
  if (!scan_token(in, "=")) return SCAN_FAIL(in, "expected '=' after OUTPUT");
  return parse_signal(in, chip, output) && scan_expect_done(in);
}

gg_chip *gg_chip_parse(const char *text, size_t size, const char *name, gg_chips_error *error) {
  Scanner in;
  ChipBuilder builder = {0};
  uint32_t output = 0;
  bool ok = scan_start(&in, text, size, name, error) && parse_circuit(&in, &builder, &output);
  gg_chip *chip = ok ? builder_finish(&builder, output, error) : NULL;
  builder_clear(&builder);
  if (chip && scan_line(&in) && !(chip->encoding = encoding_parse(&in, chip->features))) {
    gg_chip_free(chip);
    return NULL;
  }
  return chip;
}

gg_chip *gg_chip_read(const char *path, gg_chips_error *error) {
  size_t size = 0;
  char *text = chips_read_file(path, &size, error);
  gg_chip *chip = text ? gg_chip_parse(text, size, path, error) : NULL;
  free(text);
  return chip;
}

void chip_print_signal(FILE *out, const gg_chip *chip, uint32_t signal) {
  bool is_gate = signal >= chip->features;
  fprintf(out, "%c%u", is_gate ? 'g' : 'f', is_gate ? signal - chip->features : signal);
}

bool chip_print_text(FILE *out, const gg_chip *chip, const char *name) {
  (void)name;
  fprintf(out, "CHIP v0\nFEATURES n=%u\nGATES m=%u\n", chip->features, chip->gate_count);
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    fprintf(out, "g%u = %s(", g, GATE_NAMES[gate->kind]);
    if (gate->kind == GG_GATE_THRESH) fprintf(out, "%u", gate->k);
    for (uint32_t i = 0; i < gate->input_count; i++) {
      if (i > 0 || gate->kind == GG_GATE_THRESH) fputc(',', out);
      chip_print_signal(out, chip, gate->inputs[i]);
    }
    fputs(")\n", out);
  }
  fputs("OUTPUT = ", out);
  chip_print_signal(out, chip, chip->output);
  fputc('\n', out);
  if (chip->encoding) encoding_print(out, chip->encoding);
  return true;
}
