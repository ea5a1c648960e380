// The one way to save a file. The content goes to a temporary file beside the target, which is
// then renamed, so a reader, a kill or a full disk meets the old file or the new one, whole.
//
// A symlink is followed, and stays. The old file's mode, owner and access list are kept. A file
// without write permission is refused, even for root. A pipe or a device is written directly. What
// a killed writer left in the folder is removed.
//
// Each function returns 0 or an errno. All are safe from several threads and processes.
#pragma once

#include <linux/limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

typedef struct {
  bool durable;  // sync the file and its folder, so that it survives a power cut
  mode_t mode;   // of a file that is new, before the umask; 0 stands for 0666
} SaveOptions;

typedef struct {
  FILE *file;  // write the content here; save_commit() notices any write that failed
  SaveOptions options;
  int lock;  // held while the temporary file is in use; -1 when writing directly
  char target[PATH_MAX], temporary[PATH_MAX];
} Save;

// After success, call exactly one of save_commit() and save_abandon().
int save_begin(Save *save, const char *path, SaveOptions options);
int save_commit(Save *save);
// Leaves the old file, and errno, as they were.
void save_abandon(Save *save);

int save_bytes(const char *path, const void *bytes, size_t size, SaveOptions options);

// What save_begin() would refuse, without writing anything.
int save_check(const char *path);
// Like strerror(), in words that fit after "cannot write FILE: ".
const char *save_strerror(int cause);
