// The folder of a run's logs: a temporary one, or that of --keep-log, which the commands of one job
// may share.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
  char *path;
  bool temporary;
  int lock;  // on a file that is there for as long as the command watches
} Folder;

// With NULL, a temporary folder, after removing those that killed commands left. Else `kept`
// itself, which must be new or empty; or a folder in it, for a rank or for a further host.
bool folder_claim(Folder *folder, const char *kept, GError **error);
// Removes a temporary folder. May be called twice.
void folder_release(Folder *folder);
// For a program that did not start: a kept folder must be empty for the next try.
void folder_empty(const Folder *folder);

// The one that the rank has in a kept folder.
char *folder_of_rank(const char *kept, int rank);
// Whether the name is that of a rank's or a host's folder.
bool folder_name_is_member(const char *name);
// Whether its command is still watching, or was killed.
bool folder_is_open(const char *path);
// Whether that command is on another host.
bool folder_is_open_elsewhere(const char *path);
