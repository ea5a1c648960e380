// The gates and scores, in expressions that are the same in C and in Verilog.
#include "chips/export/export.h"

enum { OPERANDS_PER_LINE = 12, TERMS_PER_LINE = 5 };

void export_legend(FILE *out, const gg_chip *chip, const char *comment, bool tests) {
  const Encoding *encoding = chip->encoding;
  fprintf(out, "%s Made by gpuguard from a chip of %u features and %u gates.\n", comment,
          chip->features, chip->live_count);
  for (size_t i = 0; encoding && i < chip->classes; i++) {
    fprintf(out, "%s An output of %zu means ", comment, i);
    encoding_print_string(out, encoding->classes[i]);
    fputs(".\n", out);
  }
  for (size_t i = 0; tests && encoding && i < encoding->count; i++) {
    fprintf(out, "%s f%zu = ", comment, i);
    encoding_print_test(out, &encoding->tests[i]);
    fputc('\n', out);
  }
}

// In C and Verilog, the features are one array.
static void print_operand(FILE *out, const gg_chip *chip, uint32_t signal) {
  if (signal < chip->features) {
    fprintf(out, "f[%u]", signal);
  } else {
    chip_print_signal(out, chip, signal);
  }
}

static void print_operands(FILE *out, const gg_chip *chip, const gg_gate *gate,
                           const char *between) {
  for (uint32_t i = 0; i < gate->input_count; i++) {
    fputs(i == 0 ? "" : between, out);
    if (i > 0 && i % OPERANDS_PER_LINE == 0) fputs("\n      ", out);
    print_operand(out, chip, gate->inputs[i]);
  }
}

// Valid in both C and Verilog, where a sum is as wide as the 32-bit number that it is compared
// with.
static void print_expression(FILE *out, const gg_chip *chip, const gg_gate *gate) {
  uint32_t k = gate_threshold(gate);
  if (gate->kind == GG_GATE_NOT) {
    fputc('!', out);
    print_operands(out, chip, gate, "");
  } else if (gate->input_count == 0) {
    fputc(k == 0 ? '1' : '0', out);
  } else if (k == 1 || k == gate->input_count) {
    print_operands(out, chip, gate, k == 1 ? " | " : " & ");
  } else {
    print_operands(out, chip, gate, " + ");
    fprintf(out, " >= %u", MIN_OF(k, gate->input_count + 1));
  }
}

static void print_score(FILE *out, const gg_chip *chip, const gg_score *score) {
  fprintf(out, "%d", score->bias);
  for (uint32_t t = 0; t < score->term_count; t++) {
    fputs(t % TERMS_PER_LINE ? " + (" : "\n      + (", out);
    print_operand(out, chip, score->terms[t].signal);
    fprintf(out, " ? %d : 0)", score->terms[t].weight);
  }
}

// Of the first classes up to N, topN is the highest score and pickN its class.
static void print_highest(FILE *out, const gg_chip *chip, const Dialect *dialect) {
  const char *type = dialect->number;
  for (uint32_t c = 0; c < chip->classes; c++) {
    fprintf(out, "  %s s%u = ", type, c);
    print_score(out, chip, &chip->scores[c]);
    fputs(";\n", out);
  }
  fprintf(out, "  %s top0 = s0, pick0 = 0;\n", type);
  for (uint32_t c = 1; c < chip->classes; c++) {
    fprintf(out, "  %s pick%u = s%u > top%u ? %u : pick%u;\n", type, c, c, c - 1, c, c - 1);
    if (c + 1 < chip->classes)
      fprintf(out, "  %s top%u = s%u > top%u ? s%u : top%u;\n", type, c, c, c - 1, c, c - 1);
  }
  fprintf(out, "  %s pick%u;\n", dialect->result, chip->classes - 1);
}

void export_logic(FILE *out, const gg_chip *chip, const Dialect *dialect) {
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    if (!chip->live[g]) continue;
    fprintf(out, "  %s g%u = ", dialect->bit, g);
    print_expression(out, chip, &chip->gates[g]);
    fputs(";\n", out);
  }
  if (chip->scores) {
    print_highest(out, chip, dialect);
    return;
  }
  fprintf(out, "  %s ", dialect->result);
  print_operand(out, chip, chip->output);
  fputs(";\n", out);
}
