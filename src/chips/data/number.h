// Numbers as a spreadsheet shows them: 1,234.50 or 1.234,50; $12; 15%; (3) for -3; TRUE for 1.
#pragma once

#include <stdbool.h>

// Until a file shows which it uses, 1.234 is a fraction, and 1,234 is not a number.
typedef enum { MARK_UNKNOWN, MARK_POINT, MARK_COMMA } DecimalMark;

bool number_read(const char *cell, DecimalMark mark, double *value);
// The mark, if the cell is a number with only one of them.
DecimalMark number_mark_shown(const char *cell);
