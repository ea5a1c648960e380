#include "probe/python_lines.h"

// Pairs of a length of bytecode and a change of line.
void locate_in_python_310(const uint8_t *table, size_t size, int first_line, int64_t offset,
                          LogPythonFrame *frame) {
  enum { NO_LINE = -128 };
  uint32_t line = first_line;
  for (size_t at = 0; at + 1 < size && offset >= 0; at += 2) {
    if ((int8_t)table[at + 1] != NO_LINE) line += (int8_t)table[at + 1];
    offset -= table[at];
  }
  frame->line = frame->end_line = line;
}

typedef struct {
  const uint8_t *at, *end;
} Reader;

static uint32_t read_byte(Reader *reader) {
  return reader->at < reader->end ? *reader->at++ : 0;
}

static uint32_t read_varint(Reader *reader) {
  uint32_t value = 0, byte = 64;
  for (unsigned shift = 0; (byte & 64) && shift < 32; shift += 6) {
    byte = read_byte(reader);
    value |= (byte & 63) << shift;
  }
  return value;
}

static uint32_t read_signed_varint(Reader *reader) {
  uint32_t value = read_varint(reader);
  return value & 1 ? -(value >> 1) : value >> 1;
}

// Moves `frame` on by one entry, whose form is `code`.
static void read_location(Reader *reader, unsigned code, LogPythonFrame *frame) {
  enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
  uint32_t more_lines = 0, column = 0, end_column = 0;
  if (code < ONE_LINE) {
    uint32_t byte = read_byte(reader);
    column = code * 8 + (byte >> 4) + 1;
    end_column = column + (byte & 15);
  } else if (code < NO_COLUMNS) {
    frame->line += code - ONE_LINE;
    column = read_byte(reader) + 1;
    end_column = read_byte(reader) + 1;
  } else if (code == NO_COLUMNS) {
    frame->line += read_signed_varint(reader);
  } else if (code == LONG) {
    frame->line += read_signed_varint(reader);
    more_lines = read_varint(reader);
    column = read_varint(reader);
    end_column = read_varint(reader);
  }
  frame->end_line = frame->line + more_lines;
  frame->column = column <= UINT16_MAX ? column : 0;
  frame->end_column = end_column <= UINT16_MAX ? end_column : 0;
}

// Entries that start with a byte holding their form and their length in instructions.
void locate_in_python_311(const uint8_t *table, size_t size, int first_line, int64_t offset,
                          LogPythonFrame *frame) {
  frame->line = frame->end_line = first_line;
  Reader reader = {table, table + size};
  while (reader.at < reader.end && offset >= 0) {
    uint32_t first = read_byte(&reader);
    read_location(&reader, (first >> 3) & 15, frame);
    offset -= 2 * ((first & 7) + 1);
  }
}
