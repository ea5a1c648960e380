// What the files that read a project share.
#pragma once

#include "port/sources/sources.h"

typedef struct {
  Sources *sources;
  const SourceRequest *request;
  GPtrArray *named;     // the paths that the user gave, absolute
  GHashTable *by_path;  // to PortFile
  GHashTable *others;   // the paths of `sources->others`
  GHashTable *ignores;  // a repository's top to the set of paths that git ignores there
  // From compile_commands.json:
  char *project;       // the folder that it describes, or NULL
  GPtrArray *folders;  // its include folders, absolute
  GHashTable *flags;   // a file's real path to its -I, -D and such
} Loader;

// sources.c
PortFile *source_add(Loader *loader, const char *path, GError **error);
void sources_widen_root(Sources *sources, const char *folder);

// listing.c
bool listing_add_named(Loader *loader, const char *path, GError **error);
// Adds a header that `from` includes. Sets `header` to NULL if a link leads it out of the project.
bool listing_add_header(Loader *loader, const PortFile *from, const char *path, PortFile **header,
                        GError **error);
// Finds where each link leads, and reports those that leave the project.
void listing_place_links(Loader *loader);

// ignores.c: the real paths that git ignores in the folder. Borrowed.
GHashTable *ignores_of(Loader *loader, const char *folder, GError **error);
bool ignores_hold(GHashTable *ignores, const char *path);

// compile_commands.c
bool compile_commands_read(Loader *loader, GError **error);
void compile_commands_apply(const Loader *loader, PortFile *file);

// includes.c
bool includes_add_headers(Loader *loader, PortFile *file, GError **error);
// Completes each file's `includes`.
void includes_link(Sources *sources);
