// The wording of findings, from data/check/advice.txt.
#include "check/knowledge/api.h"
#include "check/knowledge/table.h"

extern const char advice_table[];

typedef struct {
  GArray *all;
  GHashTable *indexes;
} Catalogue;

static void read_advice(char **cells, void *data) {
  Catalogue *catalogue = data;
  g_hash_table_insert(catalogue->indexes, cells[0], GUINT_TO_POINTER(catalogue->all->len));
  g_array_append_val(catalogue->all, ((Advice){cells[1], cells[2], cells[3]}));
}

static void *read_catalogue(G_GNUC_UNUSED void *data) {
  static Catalogue catalogue;
  catalogue.all = g_array_new(FALSE, TRUE, sizeof(Advice));
  catalogue.indexes = g_hash_table_new(g_str_hash, g_str_equal);
  g_array_set_size(catalogue.all, 1);  // so that 0 means none
  table_each_row(advice_table, read_advice, &catalogue);
  return &catalogue;
}

static const Catalogue *catalogue(void) {
  static GOnce once = G_ONCE_INIT;
  return g_once(&once, read_catalogue, NULL);
}

uint16_t advice_called(const char *key) {
  uint16_t index = GPOINTER_TO_UINT(g_hash_table_lookup(catalogue()->indexes, key));
  if (index == 0) g_error("no advice called '%s'", key);
  return index;
}

const Advice *advice_at(uint16_t index) {
  return &g_array_index(catalogue()->all, Advice, index);
}
