// The writers of a chip in other languages. Each leaves out dead gates, and returns false if
// memory runs out.
#pragma once

#include "chips/model/chip.h"

enum { MAX_IDENTIFIER = 64 };

bool export_c(FILE *out, const gg_chip *chip, const char *name);
bool export_c_raw(FILE *out, const gg_chip *chip, const char *name);
bool export_verilog(FILE *out, const gg_chip *chip, const char *name);
bool export_verilog_raw(FILE *out, const gg_chip *chip, const char *name);
bool export_blif(FILE *out, const gg_chip *chip, const char *name);
bool export_dot(FILE *out, const gg_chip *chip, const char *name);
bool export_rules(FILE *out, const gg_chip *chip, const char *name);

// logic.c: what C and Verilog have in common.

typedef struct {
  const char *bit, *number;  // the types of a gate and of a score
  const char *result;        // what comes before the class
} Dialect;

// Comments that say what the outputs mean, and with `tests`, the features.
void export_legend(FILE *out, const gg_chip *chip, const char *comment, bool tests);
// Works out the class from an array `f`.
void export_logic(FILE *out, const gg_chip *chip, const Dialect *dialect);

// identifiers.c

bool reserved_in_c(const char *word);
bool reserved_in_verilog(const char *word);

// A chip's columns, each with an identifier of its own that is no word of C.
typedef struct {
  ColumnList list;
  char (*identifiers)[MAX_IDENTIFIER];
} RawInputs;

// Call raw_inputs_clear whether or not this succeeds.
bool raw_inputs_of(const gg_chip *chip, RawInputs *inputs);
void raw_inputs_clear(RawInputs *inputs);
