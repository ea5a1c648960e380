// `--entry FILE[:FUNCTION]`, of `check` and `explain`.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Owns its strings. Both are NULL without the option.
typedef struct {
  char *path;  // absolute
  char *function;
} EntryOption;

// `given` has each use of the option, and may be NULL.
bool entry_option_read(EntryOption *entry, char **given, GError **error);
void entry_option_clear(EntryOption *entry);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EntryOption, entry_option_clear)
