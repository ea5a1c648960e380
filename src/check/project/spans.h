// The cache's files are made of spans of plain data, each with its length in front and padded.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { SPAN_ALIGNMENT = 8 };

typedef struct {
  const char *at, *end;
  bool is_short;
} SpanReader;

// NULL, with a count of 0, once the data has ended too soon.
const void *span_read(SpanReader *reader, size_t item_size, size_t *count);
void span_write(GString *out, const void *data, uint64_t size);
void span_put(FILE *file, const void *data, uint64_t size);
