// The wording of findings. Each kind of stall in advice.txt has a hint that suits any library, and
// each row of hints.txt makes a further Advice with the same message.
#include "check/knowledge/advice.h"

#include "check/knowledge/api.h"
#include "check/knowledge/table.h"

extern const char advice_table[], hints_table[], uses_table[];

static const char *const USE_WORDS[] = {"",
#define USE(name, word) word,
                                        USES(USE)
#undef USE
                                            NULL};

typedef struct {
  uint16_t general, fitted;
  char **libraries;  // none for all
  uint32_t uses;     // a bit for each Use; 0 for all
} Fitting;

typedef struct {
  GArray *all, *fittings;
  GHashTable *indexes, *uses;
} Catalogue;

static void read_advice(char **cells, void *data) {
  Catalogue *catalogue = data;
  g_hash_table_insert(catalogue->indexes, cells[0], GUINT_TO_POINTER(catalogue->all->len));
  g_array_append_val(catalogue->all, ((Advice){cells[1], cells[2], cells[3]}));
}

static uint16_t index_in(const Catalogue *catalogue, const char *key) {
  uint16_t index = GPOINTER_TO_UINT(g_hash_table_lookup(catalogue->indexes, key));
  if (index == 0) g_error("no advice called '%s'", key);
  return index;
}

static void read_hint(char **cells, void *data) {
  Catalogue *catalogue = data;
  Fitting fitting = {.libraries = g_strsplit(cells[1], " ", -1)};
  for (char *word; (word = table_next_word(&cells[2]));)
    fitting.uses |= 1U << table_word_index(USE_WORDS, word);
  for (char *key; (key = table_next_word(&cells[0]));) {
    fitting.general = index_in(catalogue, key);
    fitting.fitted = (uint16_t)catalogue->all->len;
    const char *why = g_array_index(catalogue->all, Advice, fitting.general).why;
    g_array_append_val(catalogue->all, ((Advice){why, cells[3], ""}));
    g_array_append_val(catalogue->fittings, fitting);
  }
}

static void read_use(char **cells, void *data) {
  void *use = GINT_TO_POINTER(table_word_index(USE_WORDS, cells[0]));
  for (char *name; (name = table_next_word(&cells[1]));)
    g_hash_table_insert(((Catalogue *)data)->uses, name, use);
}

static void *read_catalogue(G_GNUC_UNUSED void *data) {
  static Catalogue catalogue;
  catalogue.all = g_array_new(FALSE, TRUE, sizeof(Advice));
  catalogue.fittings = g_array_new(FALSE, FALSE, sizeof(Fitting));
  catalogue.indexes = g_hash_table_new(g_str_hash, g_str_equal);
  catalogue.uses = g_hash_table_new(g_str_hash, g_str_equal);
  g_array_set_size(catalogue.all, 1);  // so that 0 means none
  table_each_row(advice_table, read_advice, &catalogue);
  table_each_row(hints_table, read_hint, &catalogue);
  table_each_row(uses_table, read_use, &catalogue);
  return &catalogue;
}

static const Catalogue *catalogue(void) {
  static GOnce once = G_ONCE_INIT;
  return g_once(&once, read_catalogue, NULL);
}

uint16_t advice_called(const char *key) {
  return index_in(catalogue(), key);
}

const Advice *advice_at(uint16_t index) {
  return &g_array_index(catalogue()->all, Advice, index);
}

Use use_of_call(const char *name) {
  return GPOINTER_TO_INT(g_hash_table_lookup(catalogue()->uses, name));
}

uint16_t advice_fitted(uint16_t advice, const char *library, Use use) {
  const GArray *fittings = catalogue()->fittings;
  for (guint i = 0; i < fittings->len; i++) {
    const Fitting *row = &g_array_index(fittings, Fitting, i);
    if (row->general != advice || (row->uses && !(row->uses & 1U << use))) continue;
    if (!*row->libraries || (library && g_strv_contains((const char **)row->libraries, library)))
      return row->fitted;
  }
  return advice;
}
