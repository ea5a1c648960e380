#include "chips/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utf8proc.h>

enum { READ_CHUNK = 1 << 16, MOST_UTF8_PER_BYTE = 4 };

char *chips_read_file(const char *path, bool wide, size_t *size, gg_chips_error *error) {
  FILE *file = fopen(path, "rbe");
  char *text = NULL;
  size_t capacity = 0;
  bool ok = file != NULL, binary = false;
  // A NUL ends the reading early: scan_start refuses it, and /dev/zero has no other end.
  for (*size = 0; ok && !binary && !feof(file);) {
    ok = chips_reserve(&text, &capacity, *size + READ_CHUNK, 1, NULL);
    if (!ok) break;
    size_t got = fread(text + *size, 1, READ_CHUNK, file);
    binary = wide ? memmem(text + *size, got, (char[8]){0}, 8) : memchr(text + *size, 0, got);
    *size += got;
    ok = !ferror(file);
  }
  if (!ok) {
    chips_set_error(error, "%s: %s", path, strerror(errno));
    free(text);
    text = NULL;
  }
  if (file) fclose(file);
  return text;
}

char *chips_to_utf8(const char *text, size_t *size, const char *charset, const char *name,
                    gg_chips_error *error) {
  iconv_t converter = iconv_open("UTF-8", charset);
  if ((intptr_t)converter == -1) {
    chips_set_error(error, "unknown encoding '%s'; `iconv -l` lists them", charset);
    return NULL;
  }
  size_t left = *size, room = left * MOST_UTF8_PER_BYTE;
  char *converted = chips_alloc(room + 1, 1, error), *from = (char *)text, *to = converted;
  if (converted && (iconv(converter, &from, &left, &to, &room) == (size_t)-1 ||
                    iconv(converter, NULL, NULL, &to, &room) == (size_t)-1)) {
    chips_set_error(error, "%s: byte %zu is not valid in %s", name, *size - left + 1, charset);
    free(converted);
    converted = NULL;
  }
  iconv_close(converter);
  if (converted) *size = to - converted;
  return converted;
}

bool scan_expect_utf8(Scanner scanner) {
  while (scan_raw_line(&scanner)) {
    for (const char *c = scanner.at; c < scanner.line_end;) {
      utf8proc_int32_t point = 0;
      ptrdiff_t length = (unsigned char)*c < 0x80 ? 1
                                                  : utf8proc_iterate((const utf8proc_uint8_t *)c,
                                                                     scanner.line_end - c, &point);
      if (length < 1) {
        return SCAN_FAIL(&scanner,
                         "byte 0x%02X is not UTF-8; save the file as UTF-8, or name its encoding, "
                         "as in --encoding windows-1252",
                         (unsigned char)*c);
      }
      c += length;
    }
  }
  return true;
}

bool scan_start(Scanner *scanner, const char *text, size_t size, const char *name,
                gg_chips_error *error) {
  const char *start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
  *scanner = (Scanner){name, start, start, start, text + size, 0, error};
  if (size && memchr(text, 0, size)) {
    return FAIL(error,
                "%s: has NUL bytes, so it is binary or UTF-16; save it as UTF-8 text, or for data "
                "pass --encoding utf-16",
                name);
  }
  return true;
}

bool scan_raw_line(Scanner *scanner) {
  if (scanner->next == scanner->end) return false;
  const char *stop = scanner->at = scanner->next;
  while (stop < scanner->end && *stop != '\n' && *stop != '\r') stop++;
  scanner->line_end = stop;
  if (stop < scanner->end && *stop == '\r') stop++;
  if (stop < scanner->end && *stop == '\n') stop++;
  scanner->next = stop;
  scanner->line++;
  return true;
}

bool scan_line(Scanner *scanner) {
  while (scan_raw_line(scanner)) {
    if (!scan_done(scanner)) return true;
  }
  scanner->at = scanner->line_end;
  return false;
}

static size_t skip_blanks(Scanner *scanner) {
  while (scanner->at < scanner->line_end && isspace((unsigned char)*scanner->at)) scanner->at++;
  return scanner->line_end - scanner->at;
}

bool scan_done(Scanner *scanner) {
  return skip_blanks(scanner) == 0 || *scanner->at == '#';
}

bool scan_expect_done(Scanner *scanner) {
  return scan_done(scanner) || SCAN_FAIL(scanner, "unexpected '%.*s'", SCAN_REST(scanner));
}

bool scan_token(Scanner *scanner, const char *token) {
  size_t left = skip_blanks(scanner), length = strlen(token);
  if (left < length || strncasecmp(scanner->at, token, length) != 0) return false;
  bool is_word = isalpha((unsigned char)token[length - 1]);
  if (is_word && left > length && isalpha((unsigned char)scanner->at[length])) return false;
  scanner->at += length;
  return true;
}

bool scan_count(Scanner *scanner, uint32_t *value) {
  skip_blanks(scanner);
  const char *start = scanner->at;
  uint64_t total = 0;
  for (; scanner->at < scanner->line_end && isdigit((unsigned char)*scanner->at); scanner->at++) {
    total = MIN_OF(total * 10 + (*scanner->at - '0'), UINT32_MAX);
  }
  *value = total;
  return scanner->at > start;
}

void scan_set_error(const Scanner *scanner, const char *format, ...) {
  gg_chips_error cause;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause.message, sizeof cause.message, format, arguments);
  va_end(arguments);
  chips_set_error(scanner->error, "%s:%zu: %s", scanner->name, MAX_OF(scanner->line, 1),
                  cause.message);
}

// glibc returns its one static object for "C", so there is nothing to free.
static locale_t c_locale(void) {
  return newlocale(LC_ALL_MASK, "C", NULL);
}

bool chips_parse_number(const char *text, double *value) {
  if (text[strspn(text, "0123456789+-.eE")] != '\0') return false;
  char *end = NULL;
  *value = strtod_l(text, &end, c_locale());
  return end > text && *end == '\0' && isfinite(*value);
}

void chips_print_number(FILE *out, double value) {
  locale_t previous = uselocale(c_locale());
  char digits[32];
  snprintf(digits, sizeof digits, "%.15g", value);
  if (strtod(digits, NULL) != value) snprintf(digits, sizeof digits, "%.17g", value);
  fputs(digits, out);
  uselocale(previous);
}
