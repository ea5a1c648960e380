#include "check/knowledge/roots.h"

#include <pthread.h>

#include "check/knowledge/table.h"

extern const char roots_table[];

enum { MOST_IMPLICIT = 7 };
typedef enum { BY_BASE, BY_DECORATOR, BY_CALLBACK, BY_LOADER, BY_INDEX, BY_LANGUAGE } RowKind;

typedef struct {
  GHashTable *roots;
  NameHash implicit[IMPLICIT_COUNT][MOST_IMPLICIT + 1];
} Roots;

static void *key(RowKind kind, NameHash name, NameHash method) {
  return GSIZE_TO_POINTER(name * 31 + method + kind);
}

static void read_root(char **cells, void *data) {
  static const char *const kinds[] = {"base",    "decorator", "callback", "loader",
                                      "indexed", "implicit",  NULL};
  static const char *const roots[] = {"-", "once", "epoch", "request", "step", "worker", NULL};
  static const char *const implicit[] = {"construct", "call",  "apply", "index", "with",
                                         "next",      "store", "text",  NULL};
  Roots *table = data;
  RowKind kind = table_word_index(kinds, cells[0]);
  g_auto(GStrv) methods = g_strsplit(cells[2], " ", -1);
  if (kind == BY_LANGUAGE) {
    for (int i = 0; methods[i] && i < MOST_IMPLICIT; i++)
      table->implicit[table_word_index(implicit, cells[1])][i] = name_hash(methods[i]);
    return;
  }
  void *root = GINT_TO_POINTER(kind >= BY_LOADER ? ROOT_ONCE : table_word_index(roots, cells[3]));
  for (char *name; (name = table_next_word(&cells[1]));) {
    g_hash_table_insert(table->roots, key(kind, name_hash(name), 0), root);
    for (char **method = methods; *method; method++)
      g_hash_table_insert(table->roots, key(kind, name_hash(name), name_hash(*method)), root);
  }
}

static Roots built_in;

static void read_roots(void) {
  built_in.roots = g_hash_table_new(NULL, NULL);
  table_each_row(roots_table, read_root, &built_in);
}

static const Roots *roots(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;  // TSan cannot see GLib's locks
  pthread_once(&once, read_roots);
  return &built_in;
}

static Root find(RowKind kind, NameHash name, NameHash method) {
  return GPOINTER_TO_INT(g_hash_table_lookup(roots()->roots, key(kind, name, method)));
}

Root root_of_method(NameHash base, NameHash method) {
  Root root = find(BY_BASE, base, method);
  return root ? root : find(BY_BASE, base, name_hash("*"));
}

bool root_knows_base(NameHash base) {
  return find(BY_BASE, base, 0) != ROOT_NONE;
}

Root root_of_decorator(NameHash name) {
  return find(BY_DECORATOR, name, 0);
}

Root root_of_callback(NameHash name) {
  return find(BY_CALLBACK, name, 0);
}

bool loads_code(NameHash name) {
  return find(BY_LOADER, name, 0) != ROOT_NONE;
}

bool takes_batch_index(NameHash method) {
  return find(BY_INDEX, method, 0) != ROOT_NONE;
}

const NameHash *implicit_methods(Implicit implicit) {
  return roots()->implicit[implicit];
}
