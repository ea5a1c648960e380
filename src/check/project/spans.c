#include "check/project/spans.h"

#include <string.h>

static const char PADDING[SPAN_ALIGNMENT];

const void *span_read(SpanReader *reader, size_t item_size, size_t *count) {
  uint64_t size = 0;
  size_t left = reader->end - reader->at;
  if (left >= sizeof size) memcpy(&size, reader->at, sizeof size);
  reader->is_short |= left < sizeof size ||
                      size > (left - sizeof size) / SPAN_ALIGNMENT * SPAN_ALIGNMENT ||
                      size % item_size != 0;
  *count = reader->is_short ? 0 : size / item_size;
  if (reader->is_short) return NULL;
  const char *data = reader->at + sizeof size;
  reader->at = data + (size + SPAN_ALIGNMENT - 1) / SPAN_ALIGNMENT * SPAN_ALIGNMENT;
  return data;
}

void span_write(GString *out, const void *data, uint64_t size) {
  g_string_append_len(out, (const char *)&size, sizeof size);
  if (size > 0) g_string_append_len(out, data, (gssize)size);
  g_string_append_len(out, PADDING, (gssize)(-size % SPAN_ALIGNMENT));
}

void span_put(FILE *file, const void *data, uint64_t size) {
  fwrite(&size, sizeof size, 1, file);
  if (size > 0) fwrite(data, 1, size, file);
  fwrite(PADDING, 1, -size % SPAN_ALIGNMENT, file);
}
