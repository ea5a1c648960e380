// Writes a project as a folder, with the modes and links that it has.
#pragma once

#include "port/sources/sources.h"

typedef enum { TREE_ORIGINAL, TREE_PORTED } TreeVersion;

// Writes each source, the other files, and the support headers that are included.
bool tree_write(const Sources *sources, TreeVersion version, const char *folder, GError **error);
// Adds the withheld headers, for a folder that only the verifier sees.
bool tree_write_withheld(const Sources *sources, TreeVersion version, const char *folder,
                         GError **error);
// The names of all that tree_write() would write of the port, other than folders.
GPtrArray *tree_names(const Sources *sources);
// Makes the folders that `name` needs.
bool tree_write_file(const char *folder, const char *name, Text text, GError **error);
// The same with a mode, which the file has from the start.
bool tree_write_with_mode(const char *folder, const char *name, Text text, mode_t mode,
                          GError **error);
// Removes a folder that gpuguard made, and all in it.
void tree_remove(const char *folder);
// Appends a patch from the originals to the ported files.
void tree_append_patch(GString *out, const Sources *sources);
// For a new file that quotes the sources: others may read it only if they may read those.
mode_t tree_quoting_mode(const Sources *sources);

// "sum.optimized.cu" for "sum.cu".
char *optimized_name(const char *name);
// The way from the folder of `name` to the root: "", "../", "../../"...
char *way_to_root(const char *name);

static inline Text text_of_string(const GString *string) {
  return (Text){string->str, string->len};
}
