#include "check/knowledge/host_memory.h"

#include <pthread.h>
#include <string.h>

#include "check/knowledge/table.h"

extern const char host_memory_table[];

static void read_role(char **cells, void *data) {
  static const char *const roles[] = {"shares", "wraps",  "ignores", "keeps",
                                      "waits",  "orders", "guards",  NULL};
  ((char ***)data)[table_word_index(roles, cells[0])] = g_strsplit(cells[1], " ", -1);
}

static char **names[HOST_ROLE_COUNT];

static void read_roles(void) {
  table_each_row(host_memory_table, read_role, names);
}

// ThreadSanitizer can't see the locks of GLib's own once.
static const char *const *names_of(HostRole role) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_roles);
  return (const char *const *)names[role];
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
