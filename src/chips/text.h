// Reading a text file a line and a token at a time, with errors that name the line.
#pragma once

#include <stdio.h>

#include "chips/support.h"

typedef struct {
  const char *name;
  const char *at, *line_end;  // what is left of the current line
  const char *next, *end;     // the lines after it
  size_t line;
  gg_chips_error *error;
} Scanner;

// Returns the file's bytes, to release with free(). Unless `wide`, it stops soon after a NUL.
char *chips_read_file(const char *path, bool wide, size_t *size, gg_chips_error *error);
// Returns the text and a NUL, to release with free(), and updates *size. `name` is for messages.
char *chips_to_utf8(const char *text, size_t *size, const char *charset, const char *name,
                    gg_chips_error *error);

// Skips a UTF-8 byte order mark, and refuses what is not text.
bool scan_start(Scanner *scanner, const char *text, size_t size, const char *name,
                gg_chips_error *error);
// Refuses the rest of the text, naming the line, unless it is UTF-8.
bool scan_expect_utf8(Scanner scanner);
// Moves to the next line, which may end in LF, CRLF or CR.
bool scan_raw_line(Scanner *scanner);
// Moves to the next line that is neither blank nor a # comment.
bool scan_line(Scanner *scanner);

// Each of these skips blanks, and then consumes only what it matches.
bool scan_done(Scanner *scanner);                      // the end of the line, or a comment
bool scan_token(Scanner *scanner, const char *token);  // in either case, and not part of a word
bool scan_count(Scanner *scanner, uint32_t *value);    // digits; stops growing at UINT32_MAX
// Like scan_done, but anything else is an error.
bool scan_expect_done(Scanner *scanner);

// The start of what is left of the line, as the arguments of "%.*s".
#define SCAN_REST(scanner) (int)MIN_OF((scanner)->line_end - (scanner)->at, 40), (scanner)->at

void scan_set_error(const Scanner *scanner, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
#define SCAN_FAIL(scanner, ...) (scan_set_error(scanner, __VA_ARGS__), false)

// A finite decimal number that is the whole of `text`, whatever the program's locale.
bool chips_parse_number(const char *text, double *value);
// Few digits, but enough to read back as the same number.
void chips_print_number(FILE *out, double value);
