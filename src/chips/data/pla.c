// Espresso's PLA format, with one output. A file is a list of samples, one a row, unless it
// describes a function with cubes (see cover.h). A first pass checks the file and finds out which,
// and a second stores the rows.
#include <ctype.h>

#include "chips/data/cover.h"

// Whether .type says that the rows list the false samples too.
typedef enum { TYPE_UNSTATED, TYPE_TRUE_ONLY, TYPE_BOTH } PlaType;

typedef struct {
  uint32_t inputs, outputs, promised_rows;
  size_t promise_line;  // of .p, or 0
  size_t rows, negatives;
  bool labelled, has_cubes;
  PlaType type;
  Cube cube;            // of the row being read
  gg_chips_data *data;  // the second pass fills one of these two
  Cover *cover;
} Pla;

static const char *const IGNORED_KEYWORDS[] = {".ilb", ".ob", ".model"};

static bool scan_ignored_keyword(Scanner *in) {
  for (size_t i = 0; i < COUNT_OF(IGNORED_KEYWORDS); i++) {
    if (scan_token(in, IGNORED_KEYWORDS[i])) return true;
  }
  return false;
}

bool pla_recognise(Scanner in) {
  return scan_line(&in) &&
         (scan_token(&in, ".i") || scan_token(&in, ".o") || scan_token(&in, ".p") ||
          scan_token(&in, ".type") || scan_ignored_keyword(&in));
}

static bool parse_value(Scanner *in, uint32_t *value) {
  return (scan_count(in, value) || SCAN_FAIL(in, "expected a number")) && scan_expect_done(in);
}

static bool parse_type(Scanner *in, Pla *pla) {
  pla->type = scan_token(in, "f") || scan_token(in, "fd")     ? TYPE_TRUE_ONLY
              : scan_token(in, "fr") || scan_token(in, "fdr") ? TYPE_BOTH
                                                              : TYPE_UNSTATED;
  return (pla->type != TYPE_UNSTATED || SCAN_FAIL(in, ".type must be f, fd, fr or fdr")) &&
         scan_expect_done(in);
}

static bool parse_keyword(Scanner *in, Pla *pla) {
  if (scan_ignored_keyword(in)) return true;
  if (scan_token(in, ".type")) return parse_type(in, pla);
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
  bool either = c == '-' || c == '2';
  if (!either && c != '0' && c != '1') return SCAN_FAIL(in, "input %zu is not 0 or 1", input + 1);
  if (either && !pla->labelled) {
    return SCAN_FAIL(in, "input %zu is a don't-care; each row must be one sample", input + 1);
  }
  if (either && pla->inputs > COVER_MAX_INPUTS) {
    return SCAN_FAIL(in, "input %zu is a don't-care, and cubes are expanded only up to .i %d",
                     input + 1, COVER_MAX_INPUTS);
  }
  pla->has_cubes |= either;
  if (pla->data) row_set(data_row(pla->data, input), pla->rows, c == '1');
  if (!pla->cover) return true;
  pla->cube.ones = pla->cube.ones << 1 | (c == '1');
  pla->cube.free = pla->cube.free << 1 | either;
  return true;
}

static bool take_label(const Scanner *in, Pla *pla, char c) {
  if (!pla->labelled) return true;
  bool unknown = c == '-' || c == '~';
  if (c == '\0' || (unknown && pla->data)) return SCAN_FAIL(in, "missing label: expected 0 or 1");
  if (!unknown && c != '0' && c != '1') {
    return SCAN_FAIL(in, "the label is '%c', but there are only two classes, 0 and 1", c);
  }
  pla->negatives += c == '0';
  if (pla->data) data_set_label(pla->data, pla->rows, c == '1');
  if (!pla->cover || c == '~') return true;
  return cover_add(pla->cover, pla->cube,
                   c == '1'   ? COVER_TRUE
                   : c == '0' ? COVER_FALSE
                              : COVER_EITHER,
                   in);
}

static bool parse_row(Scanner *in, Pla *pla) {
  if (!pla->inputs) return SCAN_FAIL(in, "expected '.i NUMBER' before the first row");
  size_t count = 0, last_group = 0;
  char label = '\0';
  pla->cube = (Cube){0};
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

static gg_chips_data *store_samples(const Scanner *in, const Pla *counted) {
  Pla pla = {.labelled = counted->labelled};
  pla.data = data_blank(counted->rows, counted->inputs, 2, pla.labelled, in->name, in->error);
  if (pla.data && parse_lines(*in, &pla)) return pla.data;
  gg_chips_data_free(pla.data);
  return NULL;
}

static gg_chips_data *store_cover(const Scanner *in, const Pla *counted) {
  Cover cover;
  bool rest_is_false = counted->type != TYPE_BOTH && !counted->negatives;
  bool ok = cover_start(&cover, counted->inputs, in) &&
            parse_lines(*in, &(Pla){.labelled = true, .cover = &cover});
  gg_chips_data *data = ok ? cover_to_data(&cover, rest_is_false, in) : NULL;
  cover_clear(&cover);
  return data;
}

gg_chips_data *pla_parse(Scanner *in, bool labelled) {
  Pla counted = {.labelled = labelled};
  if (!parse_lines(*in, &counted)) return NULL;
  bool true_only = labelled && counted.rows && counted.type == TYPE_TRUE_ONLY && !counted.negatives;
  return counted.has_cubes || true_only ? store_cover(in, &counted) : store_samples(in, &counted);
}
