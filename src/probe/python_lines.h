// CPython's line tables. Decoded here because its own functions would trust a table that was read
// from a running thread.
#pragma once

#include <stddef.h>

#include "log/format.h"

// Each sets the frame's lines, and its columns if they are known, for the instruction at `offset`
// bytes. The table may be any bytes.
void locate_in_python_310(const uint8_t *table, size_t size, int first_line, int64_t offset,
                          LogPythonFrame *frame);
void locate_in_python_311(const uint8_t *table, size_t size, int first_line, int64_t offset,
                          LogPythonFrame *frame);
