#include "base/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

// Puts the part of `length` bytes after the resolved folder.
static int append_part(char *resolved, const char *part, size_t length) {
  if (length == 0 || (length == 1 && *part == '.')) return 0;
  if (length == 2 && memcmp(part, "..", 2) == 0) {
    char *slash = strrchr(resolved, '/');
    slash[slash == resolved] = 0;
    return 0;
  }
  size_t end = resolved[1] ? strlen(resolved) : 0;
  if (end + 1 + length >= PATH_MAX) return ENAMETOOLONG;
  sprintf(resolved + end, "/%.*s", (int)length, part);
  return 0;
}

// realpath() stops at the first part that is missing, a link's target included.
static int follow(const char *path, char *resolved, int *links) {
  if (*path == '/') memcpy(resolved, "/", 2);
  for (size_t length; *path; path += length + (path[length] == '/')) {
    length = strcspn(path, "/");
    int cause = append_part(resolved, path, length);
    if (cause) return cause;
    char target[PATH_MAX];
    ssize_t size = readlink(resolved, target, sizeof target - 1);
    if (size < 0) continue;
    if (++*links > MAX_LINKS) return ELOOP;
    target[size] = 0;
    append_part(resolved, "..", 2);
    cause = follow(target, resolved, links);
    if (cause) return cause;
  }
  return 0;
}

int path_resolve(const char *path, char resolved[PATH_MAX]) {
  if (!*path) return ENOENT;
  if (*path != '/' && !getcwd(resolved, PATH_MAX)) return errno;
  int links = 0;
  return follow(path, resolved, &links);
}

bool path_is_same_file(const char *one, const char *other) {
  struct stat a, b;
  bool has_a = stat(one, &a) == 0, has_b = stat(other, &b) == 0;
  if (has_a && has_b) {
    return (S_ISREG(a.st_mode) || S_ISDIR(a.st_mode)) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
  }
  char first[PATH_MAX], second[PATH_MAX];
  return path_resolve(one, first) == 0 && path_resolve(other, second) == 0 &&
         strcmp(first, second) == 0;
}

bool path_is_within(const char *path, const char *folder) {
  char inner[PATH_MAX], outer[PATH_MAX];
  if (path_resolve(path, inner) != 0 || path_resolve(folder, outer) != 0) return false;
  size_t length = outer[1] ? strlen(outer) : 0;
  return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || !inner[length]);
}
