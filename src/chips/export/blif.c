// Berkeley Logic Interchange Format.
#include <stdlib.h>

#include "chips/export/export.h"
#include "chips/score/program.h"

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

static void print_output_name(FILE *out, const gg_chip *chip, uint32_t digit) {
  fputs(" out", out);
  if (chip->scores) fprintf(out, "[%u]", digit);
}

bool export_blif(FILE *out, const gg_chip *chip, const char *name) {
  Program program;
  uint32_t *writers = NULL;
  if (program_compile_classifier(&program, chip, NULL)) {
    writers = chips_alloc(program.shape.slots, sizeof *writers, NULL);
  }
  bool ok = writers != NULL;
  if (ok) {
    export_legend(out, chip, "#", true);
    fprintf(out, ".model %s\n.inputs", name);
    for (uint32_t f = 0; f < chip->features; f++)
      fprintf(out, "%s f[%u]", f % 12 == 11 ? " \\\n" : "", f);
    fputs("\n.outputs", out);
    for (uint32_t d = 0; d < class_digits(chip->classes); d++) print_output_name(out, chip, d);
    fputc('\n', out);
    print_blif_ops(out, &program, writers);
    for (uint32_t d = 0; d < class_digits(chip->classes); d++) {
      fprintf(out, ".names n%u", program.digits[d]);
      print_output_name(out, chip, d);
      fputs("\n1 1\n", out);
    }
    fputs(".end\n", out);
  }
  free(writers);
  program_clear(&program);
  return ok;
}
