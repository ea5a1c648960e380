// A chip in words, with the columns' own names. A sum or a wide threshold is a table of points. A
// gate with one reader is written in its place, and any other is a numbered condition.
#include <stdlib.h>
#include <string.h>

#include "chips/export/export.h"

enum { MOST_NESTED = 3 };

typedef struct {
  uint32_t readers;
  uint32_t depth;   // of the gates that are written inside it, with itself
  uint32_t number;  // 0 if it is written in its reader's place
} Wording;

typedef struct {
  FILE *out;
  const gg_chip *chip;
  Wording *gates;
  int32_t *points;  // for each signal; zero between tables
} Writer;

static const gg_gate *gate_of(const Writer *writer, uint32_t signal) {
  const gg_chip *chip = writer->chip;
  return signal < chip->features ? NULL : &chip->gates[signal - chip->features];
}

static bool is_table(const gg_gate *gate) {
  uint32_t k = gate_threshold(gate);
  return gate->kind == GG_GATE_THRESH && k > 1 && k < gate->input_count;
}

static bool repeats(const gg_gate *gate, uint32_t input) {
  return input > 0 && gate->inputs[input] == gate->inputs[input - 1];
}

static void add_reader(const Writer *writer, uint32_t signal) {
  if (signal >= writer->chip->features) writer->gates[signal - writer->chip->features].readers++;
}

static void count_readers(const Writer *writer) {
  const gg_chip *chip = writer->chip;
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    for (uint32_t i = 0; chip->live[g] && i < gate->input_count; i++) {
      if (!repeats(gate, i)) add_reader(writer, gate->inputs[i]);
    }
  }
  for (uint32_t c = 0; chip->scores && c < chip->classes; c++) {
    for (uint32_t t = 0; t < chip->scores[c].term_count; t++)
      add_reader(writer, chip->scores[c].terms[t].signal);
  }
}

static void number_conditions(const Writer *writer) {
  const gg_chip *chip = writer->chip;
  for (uint32_t g = 0, numbered = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    Wording *own = &writer->gates[g];
    bool is_output = !chip->scores && chip->output == chip->features + g;
    bool is_test = gate->kind == GG_GATE_NOT && gate->inputs[0] < chip->features;
    if (!chip->live[g] || is_output || is_test) continue;
    for (uint32_t i = 0; i < gate->input_count; i++) {
      if (gate->inputs[i] < chip->features) continue;
      own->depth = MAX_OF(own->depth, writer->gates[gate->inputs[i] - chip->features].depth);
    }
    if (++own->depth > MOST_NESTED || own->readers > 1 || is_table(gate))
      *own = (Wording){.number = ++numbered};
  }
}

static void print_name(FILE *out, const char *name) {
  static const char PLAIN[] = "_.0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (*name && !name[strspn(name, PLAIN)]) {
    fputs(name, out);
  } else {
    encoding_print_string(out, name);
  }
}

static void print_test(const Writer *writer, uint32_t feature, bool negated) {
  static const char *const WORDS[][2] = {[TEST_AT_LEAST] = {" >= ", " < "},
                                         [TEST_IS] = {" is ", " is not "},
                                         [TEST_MISSING] = {" is missing", " is not missing"}};
  if (!writer->chip->encoding) {
    fprintf(writer->out, "%sf%u", negated ? "not " : "", feature);
    return;
  }
  const FeatureTest *test = &writer->chip->encoding->tests[feature];
  print_name(writer->out, test->column);
  fputs(WORDS[test->kind][negated], writer->out);
  if (test->kind == TEST_AT_LEAST) chips_print_number(writer->out, test->bound);
  if (test->kind == TEST_IS) encoding_print_string(writer->out, test->category);
}

static void print_signal(const Writer *writer, uint32_t signal, bool nested);

static void print_gate(const Writer *writer, const gg_gate *gate, bool nested) {
  uint32_t k = gate_threshold(gate);
  if (gate->kind == GG_GATE_NOT && !gate_of(writer, gate->inputs[0])) {
    print_test(writer, gate->inputs[0], true);
  } else if (gate->kind == GG_GATE_NOT) {
    fputs("not (", writer->out);
    print_signal(writer, gate->inputs[0], false);
    fputc(')', writer->out);
  } else if (k == 0 || k > gate->input_count) {
    fputs(k == 0 ? "true" : "false", writer->out);
  } else {
    fputs(nested ? "(" : "", writer->out);
    for (uint32_t i = 0; i < gate->input_count; i++) {
      if (repeats(gate, i)) continue;
      fputs(i == 0 ? "" : k == 1 ? " or " : " and ", writer->out);
      print_signal(writer, gate->inputs[i], true);
    }
    fputs(nested ? ")" : "", writer->out);
  }
}

static void print_signal(const Writer *writer, uint32_t signal, bool nested) {
  const gg_gate *gate = gate_of(writer, signal);
  uint32_t number = gate ? writer->gates[signal - writer->chip->features].number : 0;
  if (number) {
    fprintf(writer->out, "condition %u", number);
  } else if (gate) {
    print_gate(writer, gate, nested);
  } else {
    print_test(writer, signal, false);
  }
}

static void print_points(const Writer *writer, int32_t points, uint32_t signal) {
  fprintf(writer->out, "  %+4d if ", points);
  print_signal(writer, signal, false);
  fputc('\n', writer->out);
}

// A point for "not x" is written as one less for x, and a lower mark.
static uint32_t plain_signal(const Writer *writer, uint32_t signal) {
  const gg_gate *gate = gate_of(writer, signal);
  bool negates_gate = gate && gate->kind == GG_GATE_NOT && gate_of(writer, gate->inputs[0]);
  return negates_gate && !writer->gates[signal - writer->chip->features].number ? gate->inputs[0]
                                                                                : signal;
}

static void print_table(const Writer *writer, const gg_gate *gate) {
  int32_t mark = (int32_t)gate->k;
  for (uint32_t i = 0; i < gate->input_count; i++) {
    uint32_t signal = plain_signal(writer, gate->inputs[i]);
    mark -= signal != gate->inputs[i];
    writer->points[signal] += signal == gate->inputs[i] ? 1 : -1;
  }
  fprintf(writer->out, "these points add up to %d or more:\n", mark);
  for (uint32_t i = 0; i < gate->input_count; i++) {
    uint32_t signal = plain_signal(writer, gate->inputs[i]);
    if (writer->points[signal]) print_points(writer, writer->points[signal], signal);
    writer->points[signal] = 0;
  }
}

static void print_definition(const Writer *writer, uint32_t signal) {
  const gg_gate *gate = gate_of(writer, signal);
  if (gate && is_table(gate)) {
    print_table(writer, gate);
    return;
  }
  if (gate) print_gate(writer, gate, false);
  if (!gate) print_test(writer, signal, false);
  fputc('\n', writer->out);
}

static void print_class(const Writer *writer, uint32_t index) {
  const char *name = gg_chip_class(writer->chip, index);
  if (name) encoding_print_string(writer->out, name);
  if (!name) fprintf(writer->out, "%u", index);
}

static void print_decision(const Writer *writer) {
  const gg_chip *chip = writer->chip;
  FILE *out = writer->out;
  print_name(out, chip->encoding ? chip->encoding->label : "output");
  if (!chip->scores) {
    fputs(" is ", out);
    print_class(writer, 1);
    fputs(", and not ", out);
    print_class(writer, 0);
    fputs(", if ", out);
    print_definition(writer, chip->output);
    return;
  }
  fputs(" is the class with the most points, or in a tie the first.\n", out);
  for (uint32_t c = 0; c < chip->classes; c++) {
    const gg_score *score = &chip->scores[c];
    fputc('\n', out);
    print_class(writer, c);
    fprintf(out, " starts with %d, and gets\n", score->bias);
    for (uint32_t t = 0; t < score->term_count; t++)
      print_points(writer, score->terms[t].weight, score->terms[t].signal);
  }
}

bool export_rules(FILE *out, const gg_chip *chip, const char *name) {
  (void)name;
  Writer writer = {out, chip, chips_alloc(chip->gate_count, sizeof(Wording), NULL),
                   chips_alloc(chip->features + chip->gate_count, sizeof(int32_t), NULL)};
  bool ok = writer.gates && writer.points;
  if (ok) {
    count_readers(&writer);
    number_conditions(&writer);
    print_decision(&writer);
    for (uint32_t g = 0; g < chip->gate_count; g++) {
      if (!writer.gates[g].number) continue;
      fprintf(out, "\ncondition %u holds if ", writer.gates[g].number);
      print_definition(&writer, chip->features + g);
    }
    if (chip->encoding)
      fputs("\nA missing value is below every number, and is no category.\n", out);
  }
  free(writer.gates);
  free(writer.points);
  return ok;
}
