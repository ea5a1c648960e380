// A Graphviz picture.
#include "chips/export/export.h"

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

static void print_dot_scores(FILE *out, const gg_chip *chip, bool *drawn) {
  fputs("  out [shape=doublecircle, label=\"highest\"];\n", out);
  for (uint32_t c = 0; c < chip->classes; c++) {
    const gg_score *score = &chip->scores[c];
    fprintf(out, "  s%u [shape=hexagon, label=\"", c);
    if (chip->encoding) print_dot_text(out, chip->encoding->classes[c]);
    if (!chip->encoding) fprintf(out, "s%u", c);
    fprintf(out, "\\n%+d\"];\n  s%u -> out;\n", score->bias, c);
    for (uint32_t t = 0; t < score->term_count; t++) {
      print_dot_source(out, chip, score->terms[t].signal, drawn);
      fprintf(out, " -> s%u [label=\"%+d\"];\n", c, score->terms[t].weight);
    }
  }
}

static void print_dot_output(FILE *out, const gg_chip *chip, bool *drawn) {
  fputs("  out [shape=doublecircle, label=\"", out);
  print_dot_text(out, chip->encoding ? chip->encoding->classes[1] : "out");
  fputs("\"];\n", out);
  print_dot_source(out, chip, chip->output, drawn);
  fputs(" -> out;\n", out);
}

bool export_dot(FILE *out, const gg_chip *chip, const char *name) {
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
  (chip->scores ? print_dot_scores : print_dot_output)(out, chip, drawn);
  fputs("}\n", out);
  return true;
}
