// Writes a chip in other languages. Each leaves out dead gates.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "chips/model/chip.h"
#include "chips/score/program.h"

enum { MAX_NAME = 64 };

static void print_legend(FILE *out, const gg_chip *chip, const char *comment) {
  const Encoding *encoding = chip->encoding;
  fprintf(out, "%s Made by gpuguard from a chip of %u features and %u gates.\n", comment,
          chip->features, chip->live_count);
  for (size_t i = 0; encoding && i < 2; i++) {
    fprintf(out, "%s An output of %zu means ", comment, i);
    encoding_print_string(out, encoding->classes[i]);
    fputs(".\n", out);
  }
  for (size_t i = 0; encoding && i < encoding->count; i++) {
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
    if (i > 0 && i % 12 == 0) fputs("\n      ", out);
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

static void print_assignments(FILE *out, const gg_chip *chip, const char *type,
                              const char *result) {
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    if (!chip->live[g]) continue;
    fprintf(out, "  %s g%u = ", type, g);
    print_expression(out, chip, &chip->gates[g]);
    fputs(";\n", out);
  }
  fprintf(out, "  %s ", result);
  print_operand(out, chip, chip->output);
  fputs(";\n", out);
}

static bool print_c(FILE *out, const gg_chip *chip, const char *name) {
  print_legend(out, chip, "//");
  fprintf(out, "// Each feature is 0 or 1.\nint %s(const unsigned char f[%u]) {\n  (void)f;\n",
          name, chip->features);
  print_assignments(out, chip, "const int", "return");
  fputs("}\n", out);
  return true;
}

static bool print_verilog(FILE *out, const gg_chip *chip, const char *name) {
  print_legend(out, chip, "//");
  fprintf(out, "module %s(f, out);\n  input [%u:0] f;\n  output out;\n", name, chip->features - 1);
  print_assignments(out, chip, "wire", "assign out =");
  fputs("endmodule\n", out);
  return true;
}

static const struct {
  int inputs;
  const char *cover;
} BLIF_OPS[] = {
    [OP_AND] = {3, "111 1\n"},
    [OP_OR] = {3, "000 0\n"},
    [OP_MAJORITY] = {3, "11- 1\n1-1 1\n-11 1\n"},
    [OP_XOR] = {3, "100 1\n010 1\n001 1\n111 1\n"},
    [OP_NOT] = {1, "0 1\n"},
    [OP_FALSE] = {0, ""},
};

// A wide threshold has no cover of a sensible size, so BLIF gets the compiled ops, named n0 on.
static void print_blif_ops(FILE *out, const Program *program, uint32_t *writers) {
  uint32_t features = program->shape.features;
  for (uint32_t i = 0; i < program->op_count; i++) {
    Op op = program->ops[i];
    const uint32_t rows[] = {op.a, op.b, op.c};
    fputs(".names", out);
    for (int o = 0; o < MIN_OF(BLIF_OPS[op.code & OP_KIND_MASK].inputs, 3); o++) {
      bool is_feature = rows[o] < features;
      fprintf(out, is_feature ? " f[%u]" : " n%u",
              is_feature ? rows[o] : writers[rows[o] - features]);
    }
    fprintf(out, " n%u\n%s", i, BLIF_OPS[op.code & OP_KIND_MASK].cover);
    writers[(op.code >> OP_TARGET_SHIFT) - features] = i;
  }
}

static bool print_blif(FILE *out, const gg_chip *chip, const char *name) {
  Program program;
  uint32_t *writers = NULL;
  if (program_compile(&program, &chip, 1, NULL)) {
    writers = chips_alloc(program.shape.slots, sizeof *writers, NULL);
  }
  bool ok = writers != NULL;
  if (ok) {
    print_legend(out, chip, "#");
    fprintf(out, ".model %s\n.inputs", name);
    for (uint32_t f = 0; f < chip->features; f++)
      fprintf(out, "%s f[%u]", f % 12 == 11 ? " \\\n" : "", f);
    fputs("\n.outputs out\n", out);
    print_blif_ops(out, &program, writers);
    fprintf(out, ".names n%zu out\n1 1\n.end\n", program.op_count - 1);
  }
  free(writers);
  program_clear(&program);
  return ok;
}

// Inside a quoted label, where Graphviz also reads HTML entities.
static void print_dot_text(FILE *out, const char *text) {
  for (const char *c = text; *c; c++) {
    if (*c == '"' || *c == '\\') fputc('\\', out);
    fputc((unsigned char)*c < ' ' ? ' ' : *c, out);
    if (*c == '&') fputs("amp;", out);
  }
}

static void print_dot_feature(FILE *out, const gg_chip *chip, uint32_t feature) {
  fprintf(out, "  f%u [shape=box", feature);
  if (chip->encoding) {
    const FeatureTest *test = &chip->encoding->tests[feature];
    fputs(", label=\"", out);
    print_dot_text(out, test->column);
    fputs(TEST_WORDS[test->kind], out);
    if (test->kind == TEST_AT_LEAST) chips_print_number(out, test->bound);
    print_dot_text(out, test->category);
    fputc('"', out);
  }
  fputs("];\n", out);
}

static void print_dot_source(FILE *out, const gg_chip *chip, uint32_t signal, bool *drawn) {
  if (signal < chip->features && !drawn[signal]) {
    print_dot_feature(out, chip, signal);
    drawn[signal] = true;
  }
  fputs("  ", out);
  chip_print_signal(out, chip, signal);
}

static bool print_dot(FILE *out, const gg_chip *chip, const char *name) {
  bool drawn[GG_CHIPS_MAX_FEATURES] = {0};
  fprintf(out, "digraph \"%s\" {\n  rankdir=LR;\n", name);
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    if (!chip->live[g]) continue;
    fprintf(out, "  g%u [label=\"g%u\\n%s", g, g, GATE_NAMES[gate->kind]);
    if (gate->kind == GG_GATE_THRESH) fprintf(out, " %u", gate->k);
    fputs("\"];\n", out);
    for (uint32_t i = 0; i < gate->input_count; i++) {
      print_dot_source(out, chip, gate->inputs[i], drawn);
      fprintf(out, " -> g%u;\n", g);
    }
  }
  fputs("  out [shape=doublecircle, label=\"", out);
  print_dot_text(out, chip->encoding ? chip->encoding->classes[1] : "out");
  fputs("\"];\n", out);
  print_dot_source(out, chip, chip->output, drawn);
  fputs(" -> out;\n}\n", out);
  return true;
}

static bool (*const PRINTERS[])(FILE *, const gg_chip *, const char *) = {
    [GG_CHIP_TEXT] = chip_print_text, [GG_CHIP_C] = print_c,     [GG_CHIP_VERILOG] = print_verilog,
    [GG_CHIP_BLIF] = print_blif,      [GG_CHIP_DOT] = print_dot,
};

static bool is_identifier(const char *name) {
  size_t length = strspn(name, "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return length > 0 && length <= MAX_NAME && !name[length] && !isdigit((unsigned char)*name);
}

char *gg_chip_export(const gg_chip *chip, gg_chip_format format, const char *name,
                     gg_chips_error *error) {
  if (!name) name = "chip";
  if ((size_t)format >= COUNT_OF(PRINTERS)) {
    chips_set_error(error, "unknown export format %d", format);
    return NULL;
  }
  if (!is_identifier(name)) {
    chips_set_error(error, "the name '%s' is not an identifier of up to %d characters", name,
                    MAX_NAME);
    return NULL;
  }
  char *text = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&text, &size);
  bool ok = out && PRINTERS[format](out, chip, name) && !ferror(out);
  if (out && fclose(out) == 0 && ok) return text;
  free(text);
  chips_set_error(error, "out of memory");
  return NULL;
}
