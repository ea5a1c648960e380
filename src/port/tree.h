// Writes a project as a folder.
#pragma once

#include "port/sources.h"

typedef enum { TREE_ORIGINAL, TREE_PORTED } TreeVersion;

// Writes each source, the files that are only copied, and the support headers that are included.
bool tree_write(const Sources *sources, TreeVersion version, const char *folder, GError **error);
// Makes the folders that `name` needs.
bool tree_write_file(const char *folder, const char *name, Text text, GError **error);
// Removes a folder that gpuguard made, and all in it.
void tree_remove(const char *folder);
// Appends a patch from the originals to the ported files.
void tree_append_patch(GString *out, const Sources *sources);

// "sum.optimized.cu" for "sum.cu".
char *optimized_name(const char *name);

static inline Text text_of_string(const GString *string) {
  return (Text){string->str, string->len};
}
