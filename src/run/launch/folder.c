#include "run/launch/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "report/error.h"
#include "run/launch/last_out.h"
#include "run/launch/launcher.h"

// It holds "temporary HOST" or "kept HOST", since on a cluster a lock may hold on one host only.
#define MARK "watching"
#define TEMPORARY_PREFIX "gpuguard-"

static int remove_content(const char *path, G_GNUC_UNUSED const struct stat *status,
                          G_GNUC_UNUSED int type, struct FTW *walk) {
  if (walk->level && strcmp(path + walk->base, MARK) != 0) remove(path);
  return 0;
}

// The mark goes last, so that a removal that is cut short is taken up again.
static void remove_folder(const char *path) {
  enum { ATTEMPTS = 3 };
  g_autofree char *mark = g_build_filename(path, MARK, NULL);
  // A process that is still running may add a segment meanwhile.
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    nftw(path, remove_content, 4, FTW_DEPTH | FTW_PHYS);
    unlink(mark);
    if (rmdir(path) == 0) return;
  }
}

static char *mark_text(bool temporary) {
  return g_strconcat(temporary ? "temporary " : "kept ", g_get_host_name(), NULL);
}

static void remove_if_abandoned(const char *path) {
  enum { SURELY_CLAIMED_S = 60 };
  struct stat status;
  if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return;
  g_autofree char *mark = g_build_filename(path, MARK, NULL), *own = mark_text(true);
  int file = open(mark, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) {
    if (time(NULL) - status.st_mtime > SURELY_CLAIMED_S && (status.st_mode & 0777) == 0700)
      rmdir(path);
    return;
  }
  // The text is written under the lock.
  char text[512] = "";
  if (read(file, text, sizeof text - 1) > 0 && strcmp(text, own) == 0 &&
      flock(file, LOCK_EX | LOCK_NB) == 0)
    remove_folder(path);
  close(file);
}

static void sweep(void) {
  g_autoptr(GDir) listing = g_dir_open(g_get_tmp_dir(), 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    last_out_sweep(name);
    if (!g_str_has_prefix(name, TEMPORARY_PREFIX) ||
        strlen(name) != strlen(TEMPORARY_PREFIX "XXXXXX"))
      continue;
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), name, NULL);
    remove_if_abandoned(path);
  }
}

// Returns 0 or an errno; EEXIST if another command has the folder.
static int put_mark(Folder *folder, const char *path) {
  g_autofree char *mark = g_build_filename(path, MARK, NULL), *text = mark_text(folder->temporary);
  int file = open(mark, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  flock(file, LOCK_EX);
  folder->lock = file;
  folder->path = g_canonicalize_filename(path, NULL);
  return write(file, text, strlen(text)) < 0 ? errno : 0;
}

bool folder_name_is_member(const char *name) {
  return g_str_has_prefix(name, "rank-") || g_str_has_prefix(name, "host-");
}

char *folder_of_rank(const char *kept, int rank) {
  return g_strdup_printf("%s/rank-%d", kept, rank);
}

static bool holds_only(const char *path, bool members) {
  g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));)
    if (!members || !folder_name_is_member(name)) return false;
  return true;
}

// A mark that has just been made is still empty.
bool folder_is_open_elsewhere(const char *path) {
  enum { ATTEMPTS = 20, PAUSE_US = 50 * 1000 };
  g_autofree char *mark = g_build_filename(path, MARK, NULL), *own = mark_text(false);
  for (int attempt = 0; attempt < ATTEMPTS; attempt++, g_usleep(PAUSE_US)) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents(mark, &text, NULL, NULL)) return false;
    if (*text) return g_str_has_prefix(text, "kept ") && strcmp(text, own) != 0;
  }
  return false;
}

static int claim_member(Folder *folder, const char *path) {
  if (mkdir(path, 0777) != 0 && errno != EEXIST) return errno;
  return holds_only(path, false) ? put_mark(folder, path) : EEXIST;
}

static int claim_kept(Folder *folder, const char *kept) {
  if (g_mkdir_with_parents(kept, 0777) != 0) return errno == EEXIST ? ENOTDIR : errno;
  int rank = launcher_place().rank;
  if (rank >= 0) {
    g_autofree char *path = folder_of_rank(kept, rank);
    return holds_only(kept, true) ? claim_member(folder, path) : EEXIST;
  }
  int cause = holds_only(kept, false) ? put_mark(folder, kept) : EEXIST;
  if (cause != EEXIST || !folder_is_open_elsewhere(kept)) return cause;
  // As with `gpuguard run -- torchrun`, started by hand on each node.
  g_autofree char *name = g_strconcat("host-", g_get_host_name(), NULL);
  g_autofree char *path = g_build_filename(
      kept, g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_'), NULL);
  return claim_member(folder, path);
}

bool folder_claim(Folder *folder, const char *kept, GError **error) {
  *folder = (Folder){.temporary = !kept};
  sweep();
  g_autofree char *made = kept ? NULL : g_dir_make_tmp(TEMPORARY_PREFIX "XXXXXX", error);
  if (!kept && !made) return false;
  int cause = kept ? claim_kept(folder, kept) : put_mark(folder, made);
  if (cause == EEXIST)
    return error_set(error, "%s is not empty: the logs need a folder of their own", kept);
  return !cause || error_set(error, "cannot make %s: %s", kept ? kept : made, g_strerror(cause));
}

void folder_empty(const Folder *folder) {
  nftw(folder->path, remove_content, 4, FTW_DEPTH | FTW_PHYS);
}

void folder_release(Folder *folder) {
  if (!folder->path) return;
  g_autofree char *mark = g_build_filename(folder->path, MARK, NULL);
  // On NFS, a file that is removed while it is open stays in its folder.
  if (folder->temporary) folder_empty(folder);
  close(folder->lock);
  if (folder->temporary)
    remove_folder(folder->path);
  else
    unlink(mark);
  g_clear_pointer(&folder->path, g_free);
}

bool folder_is_open(const char *path) {
  g_autofree char *mark = g_build_filename(path, MARK, NULL);
  return g_file_test(mark, G_FILE_TEST_EXISTS);
}
