#include "check/project/spans.h"

#include <string.h>

const void *span_read(SpanReader *reader, size_t item_size, size_t *count) {
  uint64_t size = 0;
  size_t left = reader->end - reader->at;
  if (left >= sizeof size) memcpy(&size, reader->at, sizeof size);
  reader->is_short |= left < sizeof size || size > left - sizeof size;
  *count = reader->is_short ? 0 : size / item_size;
  if (reader->is_short) return NULL;
  const char *data = reader->at + sizeof size;
  reader->at = data + (size + SPAN_ALIGNMENT - 1) / SPAN_ALIGNMENT * SPAN_ALIGNMENT;
  return data;
}

void span_write(GString *out, const void *data, uint64_t size) {
  static const char padding[SPAN_ALIGNMENT];
  g_string_append_len(out, (const char *)&size, sizeof size);
  if (size > 0) g_string_append_len(out, data, (gssize)size);
  g_string_append_len(out, padding, (gssize)(-size % SPAN_ALIGNMENT));
}
