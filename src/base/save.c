#include "base/save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/temporary.h"

// /dev/stdout may lead to a regular file that the shell has open: replacing that would lose what
// else is written there.
static bool is_stream(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) &&
         (!S_ISREG(status.st_mode) || strncmp(path, "/dev/std", 8) == 0 ||
          strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/self/fd/", 14) == 0);
}

static void folder_of(const char *resolved, char folder[PATH_MAX]) {
  int length = (int)(strrchr(resolved, '/') - resolved);
  snprintf(folder, PATH_MAX, "%.*s", length ? length : 1, resolved);
}

static int find_target(const char *path, char target[PATH_MAX], char folder[PATH_MAX]) {
  int cause = path_resolve(path, target);
  if (cause) return cause;
  folder_of(target, folder);
  struct stat old;
  if (stat(target, &old) == 0) {
    if (S_ISDIR(old.st_mode)) return EISDIR;
    if (!(old.st_mode & 0222)) return EACCES;
    if (access(target, W_OK) != 0) return errno;
  } else if (errno != ENOENT) {
    return errno;
  }
  if (path[strlen(path) - 1] == '/') return ENOTDIR;
  return access(folder, W_OK | X_OK) == 0 ? 0 : errno;
}

int save_check(const char *path) {
  if (is_stream(path)) return access(path, W_OK) == 0 ? 0 : errno;
  char target[PATH_MAX], folder[PATH_MAX];
  return find_target(path, target, folder);
}

const char *save_strerror(int cause) {
  if (cause == EISDIR) return "it is a folder";
  return cause == EACCES ? "Permission denied (it or its folder is read-only)" : strerror(cause);
}

// Where a file has an access list, its mode's group bits are only that list's upper bound.
static int copy_access_list(const char *from, int to) {
  static const char name[] = "system.posix_acl_access";
  char *list = malloc(XATTR_SIZE_MAX);
  if (!list) return ENOMEM;
  ssize_t size = getxattr(from, name, list, XATTR_SIZE_MAX);
  if (size <= 0) fremovexattr(to, name);  // the folder's default list, which the old file lacked
  int cause = size <= 0 || fsetxattr(to, name, list, (size_t)size, 0) == 0 ? 0 : errno;
  free(list);
  return cause;
}

static int copy_permissions(const char *from, int to) {
  struct stat old;
  if (stat(from, &old) != 0) return 0;
  // Only root may give a file away. Others can still keep a group that they are in.
  if (fchown(to, old.st_uid, old.st_gid) != 0 && fchown(to, (uid_t)-1, old.st_gid) != 0) {
    old.st_mode &= ~(mode_t)S_IRWXG | (old.st_mode & S_IRWXO) << 3;
  }
  // Some file systems have one mode for all files, and refuse another.
  if (fchmod(to, old.st_mode & 07777) != 0 && errno != EPERM && errno != ENOTSUP) return errno;
  return copy_access_list(from, to);
}

int save_begin(Save *save, const char *path, SaveOptions options) {
  save->file = NULL;
  save->options = options;
  save->lock = -1;
  if (is_stream(path)) {
    save->file = fopen(path, "ae");
    return save->file ? 0 : errno;
  }
  char folder[PATH_MAX];
  int cause = find_target(path, save->target, folder);
  if (cause) return cause;
  temporary_sweep(folder);
  mode_t mode = options.mode ? options.mode : 0666;
  if (access(save->target, F_OK) == 0) mode = 0600;  // until it has the old file's
  save->lock = temporary_create(folder, mode, save->temporary);
  if (save->lock < 0) return errno;
  // A second descriptor, since some file systems report a failed write only on closing.
  int descriptor = fcntl(save->lock, F_DUPFD_CLOEXEC, 0);
  save->file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (save->file) return 0;
  cause = errno;
  if (descriptor >= 0) close(descriptor);
  save_abandon(save);
  return cause;
}

// Some file systems refuse, which loses only the rename, and only in a power cut.
static void sync_folder_of(const char *target) {
  char folder[PATH_MAX];
  folder_of(target, folder);
  int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

int save_commit(Save *save) {
  int cause = ferror(save->file) ? (errno ? errno : EIO) : 0;
  if (fclose(save->file) != 0) cause = errno;
  save->file = NULL;
  if (save->lock < 0) return cause;
  if (!cause) cause = copy_permissions(save->target, save->lock);
  if (!cause && save->options.durable && fsync(save->lock) != 0) cause = errno;
  if (!cause && rename(save->temporary, save->target) != 0) cause = errno;
  if (cause) {
    save_abandon(save);
    return cause;
  }
  close(save->lock);
  save->lock = -1;
  if (save->options.durable) sync_folder_of(save->target);
  return 0;
}

void save_abandon(Save *save) {
  int saved = errno;
  if (save->file) fclose(save->file);
  if (save->lock >= 0) {
    unlink(save->temporary);
    close(save->lock);
  }
  save->file = NULL;
  save->lock = -1;
  errno = saved;
}

int save_bytes(const char *path, const void *bytes, size_t size, SaveOptions options) {
  Save save;
  int cause = save_begin(&save, path, options);
  if (cause) return cause;
  if (size) fwrite(bytes, 1, size, save.file);
  return save_commit(&save);
}
