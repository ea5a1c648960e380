// Espresso's PLA format, as a list of samples: each row has a 0 or 1 for every input, and one
// output. A first pass checks the file and counts the rows, and a second stores them.
#include <ctype.h>

#include "chips/data/data.h"

typedef struct {
  uint32_t inputs, outputs, promised_rows;
  size_t promise_line;  // of .p, or 0
  size_t rows;
  bool labelled;
  gg_chips_data *data;  // NULL in the first pass
} Pla;

static const char *const IGNORED_KEYWORDS[] = {".ilb", ".ob", ".type", ".model"};

static bool scan_ignored_keyword(Scanner *in) {
  for (size_t i = 0; i < COUNT_OF(IGNORED_KEYWORDS); i++) {
    if (scan_token(in, IGNORED_KEYWORDS[i])) return true;
  }
  return false;
}

bool pla_recognise(Scanner in) {
  return scan_line(&in) &&
         (scan_token(&in, ".i") || scan_token(&in, ".o") || scan_ignored_keyword(&in));
}

static bool parse_value(Scanner *in, uint32_t *value) {
  return (scan_count(in, value) || SCAN_FAIL(in, "expected a number")) && scan_expect_done(in);
}

static bool parse_keyword(Scanner *in, Pla *pla) {
  if (scan_ignored_keyword(in)) return true;
  if (scan_token(in, ".p")) {
    pla->promise_line = in->line;
    return parse_value(in, &pla->promised_rows);
  }
  if (pla->rows) return SCAN_FAIL(in, "unexpected '%.*s' after the first row", SCAN_REST(in));
  if (scan_token(in, ".i")) {
    if (!parse_value(in, &pla->inputs)) return false;
    return (pla->inputs >= 1 && pla->inputs <= GG_CHIPS_MAX_FEATURES) ||
           SCAN_FAIL(in, ".i must be from 1 to %d", GG_CHIPS_MAX_FEATURES);
  }
  if (!scan_token(in, ".o")) return SCAN_FAIL(in, "unsupported keyword '%.*s'", SCAN_REST(in));
  if (!parse_value(in, &pla->outputs)) return false;
  return pla->outputs <= 1 ||
         SCAN_FAIL(in, "%u outputs make more than two classes; a chip has one", pla->outputs);
}

static bool is_gap(char c) {
  return isspace((unsigned char)c) || c == '|';
}

static bool take_input(const Scanner *in, Pla *pla, size_t input, char c) {
  if (c == '-' || c == '2') {
    return SCAN_FAIL(in, "input %zu is a don't-care; each row must be one sample", input + 1);
  }
  if (c != '0' && c != '1') return SCAN_FAIL(in, "input %zu is not 0 or 1", input + 1);
  if (pla->data) row_set(data_row(pla->data, input), pla->rows, c == '1');
  return true;
}

static bool take_label(const Scanner *in, Pla *pla, char c) {
  if (!pla->labelled) return true;
  if (c == '\0' || c == '-' || c == '~') return SCAN_FAIL(in, "missing label: expected 0 or 1");
  if (c != '0' && c != '1') {
    return SCAN_FAIL(in, "the label is '%c', but there are only two classes, 0 and 1", c);
  }
  if (pla->data) data_set_label(pla->data, pla->rows, c == '1');
  return true;
}

static bool parse_row(Scanner *in, Pla *pla) {
  if (!pla->inputs) return SCAN_FAIL(in, "expected '.i NUMBER' before the first row");
  size_t count = 0, last_group = 0;
  char label = '\0';
  for (const char *c = in->at; c < in->line_end && *c != '#'; c++) {
    if (is_gap(*c)) continue;
    if (c > in->at && is_gap(c[-1])) last_group = count;
    if (count < pla->inputs && !take_input(in, pla, count, *c)) return false;
    if (count++ == pla->inputs) label = *c;
  }
  // "011 1" under .i 4 is a short row with a label, unlike "0 1 1 1".
  bool set_apart = last_group + 1 == count && count > 2 && !is_gap(in->at[1]);
  size_t inputs = count - (set_apart || count > pla->inputs);
  if (inputs != pla->inputs) {
    return SCAN_FAIL(in, "ragged row: it has %zu inputs, but .i is %u", inputs, pla->inputs);
  }
  if (!take_label(in, pla, label)) return false;
  pla->rows++;
  return true;
}

static bool parse_lines(Scanner in, Pla *pla) {
  while (scan_line(&in)) {
    if (scan_token(&in, ".e") || scan_token(&in, ".end")) {
      if (scan_line(&in)) return SCAN_FAIL(&in, "there is more after the closing .e");
      break;
    }
    if (!(*in.at == '.' ? parse_keyword(&in, pla) : parse_row(&in, pla))) return false;
  }
  if (!pla->promise_line || pla->promised_rows == pla->rows) return true;
  in.line = pla->promise_line;
  return SCAN_FAIL(&in, "the count is .p %u, but there are %zu rows", pla->promised_rows,
                   pla->rows);
}

gg_chips_data *pla_parse(Scanner *in, bool labelled) {
  Pla counted = {.labelled = labelled}, stored = counted;
  if (!parse_lines(*in, &counted)) return NULL;
  stored.data = data_blank(counted.rows, counted.inputs, labelled, in->name, in->error);
  if (stored.data) parse_lines(*in, &stored);
  return stored.data;
}
