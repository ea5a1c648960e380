// A combinational Verilog module, of the features or of the columns' values.
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "chips/export/export.h"

static const Dialect VERILOG_DIALECT = {"wire", "wire signed [25:0]", "assign out ="};

_Static_assert(GG_CHIPS_MAX_SCORE < 1 << 25, "a score fits the dialect's number");

static void print_output(FILE *out, const gg_chip *chip) {
  fputs("  output ", out);
  if (chip->scores) fprintf(out, "[%u:0] ", class_digits(chip->classes) - 1);
  fputs("out;\n", out);
}

bool export_verilog(FILE *out, const gg_chip *chip, const char *name) {
  export_legend(out, chip, "//", true);
  fprintf(out, "module %s(f, out);\n  input [%u:0] f;\n", name, chip->features - 1);
  print_output(out, chip);
  export_logic(out, chip, &VERILOG_DIALECT);
  fputs("endmodule\n", out);
  return true;
}

static const char NUMBER_FUNCTIONS[] =
    "  function missing(input [63:0] x);\n"
    "    missing = &x[62:52] && |x[51:0];\n"
    "  endfunction\n"
    "  function signed [63:0] ordered(input [63:0] x);\n"
    "    ordered = x[63] ? -{1'b0, x[62:0]} : x;\n"
    "  endfunction\n"
    "  function at_least(input [63:0] x, input [63:0] bound);\n"
    "    at_least = !missing(x) && ordered(x) >= ordered(bound);\n"
    "  endfunction\n";

static void print_port(FILE *out, const EncodedColumn *column, const char *identifier) {
  // The codes leave room for a missing value, and for one that is not listed.
  uint32_t width = column->category_count ? class_digits(column->category_count + 2) : 64;
  fprintf(out, "  input [%u:0] in_%s;  // ", width - 1, identifier);
  encoding_print_string(out, column->name);
  for (size_t i = 0; i < column->category_count; i++) {
    fprintf(out, "\n  //   %zu is ", i + 1);
    encoding_print_string(out, column->categories[i]);
  }
  fputc('\n', out);
}

static void print_test(FILE *out, const FeatureTest *test, const EncodedColumn *column,
                       const char *identifier) {
  if (test->kind == TEST_AT_LEAST) {
    uint64_t bits = 0;
    memcpy(&bits, &test->bound, sizeof bits);
    fprintf(out, "at_least(in_%s, 64'h%016" PRIx64 ");  // ", identifier, bits);
    chips_print_number(out, test->bound);
  } else if (test->kind == TEST_IS) {
    size_t place = 0;
    while (strcasecmp(column->categories[place], test->category) != 0) place++;
    fprintf(out, "in_%s == %zu;", identifier, place + 1);
  } else {
    fprintf(out, column->category_count ? "in_%s == 0;" : "missing(in_%s);", identifier);
  }
}

static void print_raw_module(FILE *out, const gg_chip *chip, const RawInputs *inputs,
                             const char *name) {
  const ColumnList *list = &inputs->list;
  fprintf(out,
          "// A number is the 64 bits of an IEEE 754 double, and NaN if it is missing. A category "
          "is its\n// code below, 0 if it is missing, and any higher code if it is not listed.\n"
          "module %s(",
          name);
  for (size_t c = 0; c < list->count; c++) fprintf(out, "\n    in_%s,", inputs->identifiers[c]);
  fputs("\n    out);\n", out);
  for (size_t c = 0; c < list->count; c++)
    print_port(out, &list->columns[c], inputs->identifiers[c]);
  print_output(out, chip);
  fprintf(out, "%s  wire [%u:0] f;\n", NUMBER_FUNCTIONS, chip->features - 1);
  for (size_t c = 0; c < list->count; c++) {
    const EncodedColumn *column = &list->columns[c];
    for (size_t i = 0; i < column->test_count; i++) {
      fprintf(out, "  assign f[%u] = ", column->tests[i]);
      print_test(out, &chip->encoding->tests[column->tests[i]], column, inputs->identifiers[c]);
      fputc('\n', out);
    }
  }
  export_logic(out, chip, &VERILOG_DIALECT);
  fputs("endmodule\n", out);
}

bool export_verilog_raw(FILE *out, const gg_chip *chip, const char *name) {
  RawInputs inputs;
  bool ok = raw_inputs_of(chip, &inputs);
  if (ok) {
    export_legend(out, chip, "//", false);
    print_raw_module(out, chip, &inputs, name);
  }
  raw_inputs_clear(&inputs);
  return ok;
}
