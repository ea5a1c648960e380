#include "base/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define PREFIX ".gpuguard-saving-"
enum { ABANDONED_AFTER_S = 3600, LARGE_FOLDER = 256, LARGE_FOLDER_PAUSE_S = 60 };

// On a cluster's file system a lock may hold on one machine only, so names tell machines apart.
static char own_prefix[64];
static pthread_once_t own_prefix_once = PTHREAD_ONCE_INIT;

static void name_this_machine(void) {
  char id[256] = "";
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
  if (!file || !fgets(id, sizeof id, file)) gethostname(id, sizeof id - 1);
  if (file) fclose(file);
  snprintf(own_prefix, sizeof own_prefix, PREFIX "%08x-", XXH32(id, strlen(id), 0));
}

int temporary_create(const char *folder, mode_t mode, char path[PATH_MAX]) {
  static atomic_uint made;
  pthread_once(&own_prefix_once, name_this_machine);
  for (;;) {
    if (snprintf(path, PATH_MAX, "%s/%s%d-%u", folder, own_prefix, getpid(), made++) >= PATH_MAX) {
      errno = ENAMETOOLONG;
      return -1;
    }
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == EEXIST) continue;
    if (descriptor < 0) return -1;
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) continue;
    // Another writer's sweep may have come between the two calls.
    if (access(path, F_OK) == 0 || errno != ENOENT) return descriptor;
    close(descriptor);
  }
}

static void remove_if_abandoned(int folder, const char *name) {
  int descriptor = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  bool unlocked = flock(descriptor, LOCK_SH | LOCK_NB) == 0;
  bool in_use = !unlocked && errno == EWOULDBLOCK;
  bool writer_died = unlocked && strncmp(name, own_prefix, strlen(own_prefix)) == 0;
  struct stat status;
  bool old = fstat(descriptor, &status) == 0 && time(NULL) - status.st_mtime > ABANDONED_AFTER_S;
  if (writer_died || (old && !in_use)) unlinkat(folder, name, 0);
  close(descriptor);
}

void temporary_sweep(const char *folder) {
  // Saving each file of a large folder must not list it each time.
  static _Thread_local XXH64_hash_t last_large;
  static _Thread_local time_t last_time;
  XXH64_hash_t hash = XXH64(folder, strlen(folder), 0);
  if (hash == last_large && time(NULL) - last_time < LARGE_FOLDER_PAUSE_S) return;
  pthread_once(&own_prefix_once, name_this_machine);
  DIR *listing = opendir(folder);
  if (!listing) return;
  size_t count = 0;
  for (struct dirent *entry; (entry = readdir(listing)); count++) {
    if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0) {
      remove_if_abandoned(dirfd(listing), entry->d_name);
    }
  }
  closedir(listing);
  if (count <= LARGE_FOLDER) return;
  last_large = hash;
  last_time = time(NULL);
}
