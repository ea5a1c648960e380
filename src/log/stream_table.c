#include "log/stream_table.h"

StreamTable *stream_table_new(void) {
  StreamTable *table = g_new0(StreamTable, 1);
  table->len = 1;
  table->pages = g_ptr_array_new();
  table->distinct =
      g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  g_ptr_array_add(table->pages, table->last);
  return table;
}

void stream_table_free(StreamTable *table) {
  g_ptr_array_unref(table->pages);
  g_hash_table_unref(table->distinct);
  g_free(table);
}

static void close_page(StreamTable *table) {
  g_autoptr(GBytes) page = g_bytes_new(table->last, sizeof table->last);
  if (!g_hash_table_contains(table->distinct, page))
    g_hash_table_add(table->distinct, g_bytes_ref(page));
  table->pages->pdata[table->pages->len - 1] =
      (void *)g_bytes_get_data(g_hash_table_lookup(table->distinct, page), NULL);
  g_ptr_array_add(table->pages, table->last);
}

// Field by field, so that the padding stays zero.
void stream_table_add(StreamTable *table, const LogStream *stream) {
  LogStream *own = &table->last[table->len++ % STREAMS_IN_PAGE];
  own->context = stream->context;
  own->device = stream->device;
  own->kind = stream->kind;
  own->non_blocking = stream->non_blocking;
  table->several_devices |= stream->device != stream_table_at(table, 1)->device;
  if (table->len % STREAMS_IN_PAGE == 0) close_page(table);
}
