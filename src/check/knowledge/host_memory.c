#include "check/knowledge/host_memory.h"

#include <string.h>

#include "check/knowledge/table.h"

extern const char host_memory_table[];

static void read_role(char **cells, void *data) {
  static const char *const roles[] = {"shares", "wraps",  "ignores", "keeps",
                                      "waits",  "orders", "guards",  NULL};
  ((char ***)data)[table_word_index(roles, cells[0])] = g_strsplit(cells[1], " ", -1);
}

static void *read_roles(G_GNUC_UNUSED void *data) {
  static char **names[HOST_ROLE_COUNT];
  table_each_row(host_memory_table, read_role, names);
  return names;
}

static const char *const *names_of(HostRole role) {
  static GOnce once = G_ONCE_INIT;
  return ((const char *const **)g_once(&once, read_roles, NULL))[role];
}

bool host_role_names(HostRole role, const char *name) {
  return g_strv_contains(names_of(role), name);
}

bool host_role_is_within(HostRole role, const char *text, long size) {
  g_autofree char *lower = g_ascii_strdown(text, size);
  for (const char *const *name = names_of(role); *name; name++) {
    if (strstr(lower, *name)) return true;
  }
  return false;
}
