#include "cli/entry_option.h"

#include <stdlib.h>
#include <string.h>

#include "report/error.h"

bool entry_option_read(EntryOption *entry, char **given, GError **error) {
  if (!given) return true;
  if (given[1]) return error_set(error, "--entry takes one program: check each by itself");
  g_autofree char *file = g_strdup(*given);
  char *colon = g_file_test(file, G_FILE_TEST_EXISTS) ? NULL : strrchr(file, ':');
  if (colon) {
    entry->function = g_strdup(colon + 1);
    *colon = '\0';
  }
  if (g_file_test(file, G_FILE_TEST_IS_DIR))
    return error_set(error, "--entry %s is a folder: name the file where the program starts", file);
  entry->path = g_file_test(file, G_FILE_TEST_IS_REGULAR) ? realpath(file, NULL) : NULL;
  return entry->path || error_set(error, "--entry %s: no such file", file);
}

void entry_option_clear(EntryOption *entry) {
  g_free(entry->path);
  g_free(entry->function);
}
