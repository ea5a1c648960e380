// What each stream id stands for. A program may make a stream for each request, but they are of few
// kinds, so equal pages of the table are kept once.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "log/format.h"

enum { STREAMS_IN_PAGE = 256 };

typedef struct {
  uint32_t len;  // with id 0, which stands for none
  bool several_devices;
  GPtrArray *pages;      // of LogStream *
  GHashTable *distinct;  // of GBytes: the full ones
  LogStream last[STREAMS_IN_PAGE];
} StreamTable;

StreamTable *stream_table_new(void);
void stream_table_free(StreamTable *table);
// It keeps no `handle`.
void stream_table_add(StreamTable *table, const LogStream *stream);

// Valid until the next is added.
static inline const LogStream *stream_table_at(const StreamTable *table, uint32_t id) {
  return (const LogStream *)table->pages->pdata[id / STREAMS_IN_PAGE] + id % STREAMS_IN_PAGE;
}
