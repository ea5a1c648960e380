// What shows that a file on disk has not changed.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/stat.h>

// All zero if only the content can.
typedef struct {
  uint64_t size, inode, modified_ns, changed_ns;
} Stamp;

static inline uint64_t stamp_time(struct timespec time) {
  return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

// For a status that was read just now.
static inline Stamp stamp_of(const struct stat *status) {
  // A file written this recently could change again without its stamp changing.
  const int64_t settling_ns = 2000000000;
  if (g_get_real_time() * 1000 - (int64_t)stamp_time(status->st_ctim) < settling_ns)
    return (Stamp){0};
  return (Stamp){status->st_size, status->st_ino, stamp_time(status->st_mtim),
                 stamp_time(status->st_ctim)};
}
