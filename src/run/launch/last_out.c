// The commands share a file, whose length is the highest status so far. Locks on two of its bytes
// say who changes it and who is still there, and go with a command that is killed.
#include "run/launch/last_out.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "gpuguard-ranks-"

enum { TURN, PRESENCE };

struct LastOut {
  char *path;
  int file;
};

static bool lock(int file, int command, short type, off_t byte) {
  struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
  int result;
  while ((result = fcntl(file, command, &range)) != 0 && errno == EINTR) continue;
  return result == 0;
}

static bool is_alone(int file) {
  return lock(file, F_OFD_SETLK, F_WRLCK, PRESENCE);
}

// With the turn, or -1. The last to leave may remove the file while this waits for that.
static int open_in_turn(const char *path, int flags) {
  for (;;) {
    int file = open(path, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (file < 0) return -1;
    bool ours = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                status.st_uid == geteuid() && lock(file, F_OFD_SETLKW, F_WRLCK, TURN) &&
                fstat(file, &status) == 0;
    if (ours && status.st_nlink) return file;
    close(file);
    if (!ours) return -1;
  }
}

LastOut *last_out_join(uint64_t job) {
  g_autofree char *path =
      g_strdup_printf("%s/" PREFIX "%016" G_GINT64_MODIFIER "x", g_get_tmp_dir(), job);
  int file = open_in_turn(path, O_CREAT);
  if (file < 0) return NULL;
  if ((is_alone(file) && ftruncate(file, 0) != 0) || !lock(file, F_OFD_SETLK, F_RDLCK, PRESENCE)) {
    close(file);
    return NULL;
  }
  lock(file, F_OFD_SETLK, F_UNLCK, TURN);
  return g_memdup2(&(LastOut){g_steal_pointer(&path), file}, sizeof(LastOut));
}

bool last_out_leave(LastOut *group, int *status) {
  lock(group->file, F_OFD_SETLKW, F_WRLCK, TURN);
  off_t so_far = lseek(group->file, 0, SEEK_END);
  *status = MAX(*status, (int)MIN(so_far, UINT8_MAX));
  bool last = is_alone(group->file) || ftruncate(group->file, *status) != 0;
  if (last) unlink(group->path);
  // A forked helper may have the descriptor too.
  lock(group->file, F_OFD_SETLK, F_UNLCK, PRESENCE);
  lock(group->file, F_OFD_SETLK, F_UNLCK, TURN);
  close(group->file);
  g_free(group->path);
  g_free(group);
  return last;
}

void last_out_sweep(const char *name) {
  if (!g_str_has_prefix(name, PREFIX)) return;
  g_autofree char *path = g_build_filename(g_get_tmp_dir(), name, NULL);
  int file = open_in_turn(path, 0);
  if (file < 0) return;
  if (is_alone(file)) unlink(path);
  close(file);
}
