#include "chips/data/number.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "chips/text.h"

enum { LONGEST_NUMBER = 64 };

static const char *const MINUS_SIGNS[] = {"-", "\u2212", NULL};
static const char *const CURRENCY[] = {"$", "\u20ac", "\u00a3", "\u00a5", " ", "\u00a0", NULL};
static const char *const GROUPERS[][6] = {
    [MARK_UNKNOWN] = {" ", "\u00a0", "\u202f", "'", NULL},
    [MARK_POINT] = {" ", "\u00a0", "\u202f", "'", ",", NULL},
    [MARK_COMMA] = {" ", "\u00a0", "\u202f", "'", ".", NULL},
};

static bool take(const char **at, const char *const *choices) {
  for (; *choices; choices++) {
    if (**at != **choices || strncmp(*at, *choices, strlen(*choices)) != 0) continue;
    *at += strlen(*choices);
    return true;
  }
  return false;
}

static bool take_char(const char **at, char c) {
  bool found = **at == c;
  *at += found;
  return found;
}

static void skip_currency(const char **at) {
  while (take(at, CURRENCY)) continue;
}

static size_t copy_digits(const char **at, char **out) {
  size_t count = 0;
  for (; isdigit((unsigned char)**at); count++) *(*out)++ = *(*at)++;
  return count;
}

static void copy_whole_part(const char **at, char **out, DecimalMark mark) {
  bool leading_zero = **at == '0';
  size_t first_group = copy_digits(at, out);
  if (leading_zero || first_group < 1 || first_group > 3) return;
  for (const char *group = *at; take(&group, GROUPERS[mark]) && strspn(group, "0123456789") == 3;) {
    copy_digits(&group, out);
    *at = group;
  }
}

// Rewrites the cell as C would write it.
static bool make_plain(const char *at, DecimalMark mark, char *out) {
  bool bracketed = take_char(&at, '('), negative = bracketed || take(&at, MINUS_SIGNS);
  skip_currency(&at);
  if (negative || take(&at, MINUS_SIGNS)) *out++ = '-';
  take_char(&at, '+');
  copy_whole_part(&at, &out, mark);
  if (take_char(&at, mark == MARK_COMMA ? ',' : '.')) *out++ = '.';
  while (*at && strchr("0123456789eE+-", *at)) *out++ = *at++;
  skip_currency(&at);
  stpcpy(out, take_char(&at, '%') ? "e-2" : "");
  return (!bracketed || take_char(&at, ')')) && *at == '\0';
}

bool number_read(const char *cell, DecimalMark mark, double *value) {
  if (mark != MARK_COMMA && chips_parse_number(cell, value)) return true;
  *value = strcasecmp(cell, "true") == 0;
  if (*value != 0 || strcasecmp(cell, "false") == 0) return true;
  char plain[LONGEST_NUMBER + sizeof "e-2"];
  return strlen(cell) <= LONGEST_NUMBER && make_plain(cell, mark, plain) &&
         chips_parse_number(plain, value);
}

DecimalMark number_mark_shown(const char *cell) {
  if (!strpbrk(cell, ".,")) return MARK_UNKNOWN;
  double value = 0;
  bool point = number_read(cell, MARK_POINT, &value), comma = number_read(cell, MARK_COMMA, &value);
  return point == comma ? MARK_UNKNOWN : point ? MARK_POINT : MARK_COMMA;
}
