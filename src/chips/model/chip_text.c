// The CHIP v0 format: three header lines, a line for each gate, the output, and then, for a chip
// evolved from a CSV file, its encoding. CHIP v1 has a score for each class in the output's place.
#include <stdlib.h>

#include "chips/model/chip.h"

static bool parse_version(Scanner *in, uint32_t *version) {
  if (!scan_line(in) || !scan_token(in, "CHIP") || !scan_token(in, "v") ||
      !scan_count(in, version)) {
    return SCAN_FAIL(in, "expected 'CHIP v0' or 'CHIP v1'");
  }
  if (*version > 1)
    return SCAN_FAIL(in, "this is CHIP v%u, and only v0 and v1 are known", *version);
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
    return SCAN_FAIL(in, "expected 'g%zu = ...' or the output; gates are numbered in order",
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

// Reads "5*g0", "g0" or "5", after its sign.
static bool parse_term(Scanner *in, ChipBuilder *chip, int sign, int32_t *bias, uint64_t *reach) {
  uint32_t size = 1, signal = 0;
  bool counted = scan_count(in, &size);
  if (!counted) size = 1;
  if ((*reach += size) > GG_CHIPS_MAX_SCORE)
    return SCAN_FAIL(in, "a score's numbers add up to at most %d", GG_CHIPS_MAX_SCORE);
  if (counted && !scan_token(in, "*")) {
    *bias += sign * (int32_t)size;
    return true;
  }
  gg_chips_error cause;
  return parse_signal(in, chip, &signal) &&
         (builder_add_term(chip, sign * (int32_t)size, signal, &cause) ||
          SCAN_FAIL(in, "%s", cause.message));
}

static bool parse_score(Scanner *in, ChipBuilder *chip) {
  uint32_t index = 0;
  if (!scan_line(in) || !scan_token(in, "s") || !scan_count(in, &index) ||
      index != chip->score_count || !scan_token(in, "=")) {
    return SCAN_FAIL(in, "expected 's%zu = ...': every class has a score", chip->score_count);
  }
  int32_t bias = 0;
  uint64_t reach = 0;
  for (bool first = true; first || !scan_done(in); first = false) {
    int sign = scan_token(in, "-") ? -1 : 1;
    if (sign > 0 && !scan_token(in, "+") && !first)
      return SCAN_FAIL(in, "expected '+' or '-', found '%.*s'", SCAN_REST(in));
    if (!parse_term(in, chip, sign, &bias, &reach)) return false;
  }
  builder_add_score(chip, bias);
  return true;
}

static bool parse_scores(Scanner *in, ChipBuilder *chip) {
  uint32_t classes = 0;
  if (!scan_token(in, "k") || !scan_token(in, "=") || !scan_count(in, &classes) || classes < 3 ||
      classes > GG_CHIPS_MAX_CLASSES) {
    return SCAN_FAIL(in, "expected 'SCORES k=NUMBER', from 3 to %d", GG_CHIPS_MAX_CLASSES);
  }
  bool ok = scan_expect_done(in);
  while (ok && chip->score_count < classes) ok = parse_score(in, chip);
  return ok;
}

static bool parse_circuit(Scanner *in, ChipBuilder *chip, uint32_t *output) {
  uint32_t version = 0, gates = 0;
  if (!parse_version(in, &version) ||
      !parse_size(in, "FEATURES", "n", 1, GG_CHIPS_MAX_FEATURES, &chip->features) ||
      !parse_size(in, "GATES", "m", 0, GG_CHIPS_MAX_GATES, &gates)) {
    return false;
  }
  Scanner header = *in;
  const char *last = version ? "SCORES" : "OUTPUT";
  for (;;) {
    if (!scan_line(in)) return SCAN_FAIL(in, "the file ends without its %s line", last);
    if (scan_token(in, last)) break;
    if (!parse_gate(in, chip)) return false;
    if (chip->gate_count > gates) {
      return SCAN_FAIL(in, "one gate too many: the count on line %zu is GATES m=%u", header.line,
                       gates);
    }
  }
  if (chip->gate_count < gates) {
    return SCAN_FAIL(&header, "the count is GATES m=%u, but %s on line %zu comes after %zu", gates,
                     last, in->line, chip->gate_count);
  }
  if (version) return parse_scores(in, chip);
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
  if (chip && scan_line(&in) &&
      !(chip->encoding = encoding_parse(&in, chip->features, chip->classes))) {
    gg_chip_free(chip);
    return NULL;
  }
  return chip;
}

gg_chip *gg_chip_read(const char *path, gg_chips_error *error) {
  size_t size = 0;
  char *text = chips_read_file(path, false, &size, error);
  gg_chip *chip = text ? gg_chip_parse(text, size, path, error) : NULL;
  free(text);
  return chip;
}

void chip_print_signal(FILE *out, const gg_chip *chip, uint32_t signal) {
  bool is_gate = signal >= chip->features;
  fprintf(out, "%c%u", is_gate ? 'g' : 'f', is_gate ? signal - chip->features : signal);
}

static void print_score(FILE *out, const gg_chip *chip, const gg_score *score) {
  fprintf(out, "%d", score->bias);
  for (const gg_term *term = score->terms; term < score->terms + score->term_count; term++) {
    fprintf(out, " %c %d*", term->weight < 0 ? '-' : '+', abs(term->weight));
    chip_print_signal(out, chip, term->signal);
  }
}

static void print_result(FILE *out, const gg_chip *chip) {
  if (!chip->scores) {
    fputs("OUTPUT = ", out);
    chip_print_signal(out, chip, chip->output);
  } else {
    fprintf(out, "SCORES k=%u", chip->classes);
  }
  for (uint32_t c = 0; chip->scores && c < chip->classes; c++) {
    fprintf(out, "\ns%u = ", c);
    print_score(out, chip, &chip->scores[c]);
  }
  fputc('\n', out);
}

bool chip_print_text(FILE *out, const gg_chip *chip, const char *name) {
  (void)name;
  fprintf(out, "CHIP v%d\nFEATURES n=%u\nGATES m=%u\n", chip->scores != NULL, chip->features,
          chip->gate_count);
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
  print_result(out, chip);
  if (chip->encoding) encoding_print(out, chip->encoding);
  return true;
}
