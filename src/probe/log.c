// Writes the log (see log/format.h). Only the header and the staging area are mapped, so the
// program's memory doesn't grow, and a full disk is an error from write() rather than a SIGBUS.
// The file is opened anew for each flush: programs close descriptors that aren't theirs.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "log/command_line.h"
#include "log/samples.h"
#include "log/settings.h"
#include "probe/probe.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_bool stopped;
static LogHeader *header;
static char path[PATH_MAX + 64];
static uint64_t cap;
static Map strings;

uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void log_lock(void) {
  pthread_mutex_lock(&lock);
}

void log_unlock(void) {
  pthread_mutex_unlock(&lock);
}

bool log_recording(void) {
  return !atomic_load_explicit(&stopped, memory_order_relaxed);
}

static bool stop(LogState state, int error) {
  stopped = true;
  if (header) {
    header->error = error;
    header->state = state;
  }
  return false;
}

bool file_may_reach(uint64_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

static void read_command_line(char *out, size_t size) {
  static char words[64 * 1024];
  int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  ssize_t length = read(file, words, sizeof words - 1);
  close(file);
  if (length <= 0) return;
  words[length] = 0;
  command_line_conceal(words, length, out, size);
}

// A failure leaves a file without a header, which tells the command that a process went unrecorded.
static OFF_LAUNCH_PATH bool create(void) {
  const char *max_log = probe_setting(SETTING_MAX_LOG);
  if (!max_log) return stop(LOG_STOPPED_BY_ERROR, ENOENT);
  cap = strtoull(max_log, NULL, 10);
  snprintf(path, sizeof path, "%s/%d-XXXXXX" LOG_SUFFIX, probe_folder(), getpid());
  int file = mkostemps(path, strlen(LOG_SUFFIX), O_CLOEXEC);
  if (file < 0) return stop(LOG_STOPPED_BY_ERROR, errno);
  void *mapped = MAP_FAILED;
  if (file_may_reach(LOG_RECORDS_OFFSET) && posix_fallocate(file, 0, LOG_RECORDS_OFFSET) == 0) {
    mapped = mmap(NULL, LOG_RECORDS_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  close(file);
  if (mapped == MAP_FAILED) return stop(LOG_STOPPED_BY_ERROR, ENOSPC);
  header = mapped;
  header->version = LOG_VERSION;
  header->pid = getpid();
  header->segment_size = UINT64_MAX;
  read_command_line(header->command, sizeof header->command);
  memcpy(header->magic, LOG_MAGIC, sizeof header->magic);
  return true;
}

static uint8_t *staging(void) {
  return (uint8_t *)header + LOG_STAGING_OFFSET;
}

// Returns 0 or an errno.
static int write_at(int file, const uint8_t *bytes, size_t size, off_t offset) {
  while (size > 0) {
    ssize_t done = pwrite(file, bytes, size, offset);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return done ? errno : ENOSPC;
    bytes += done;
    offset += done;
    size -= done;
  }
  return 0;
}

static OFF_LAUNCH_PATH bool flush(void) {
  if (!file_may_reach(LOG_RECORDS_OFFSET + header->written)) {
    return stop(LOG_STOPPED_BY_ERROR, EFBIG);
  }
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  int file = open(path, O_WRONLY | O_CLOEXEC);
  int error = file < 0 ? errno
                       : write_at(file, staging(), header->written - header->flushed,
                                  LOG_RECORDS_OFFSET + header->flushed);
  if (file >= 0) close(file);
  pthread_setcancelstate(cancel_state, NULL);
  if (error) return stop(LOG_STOPPED_BY_ERROR, error);
  __atomic_store_n(&header->flushed, header->written, __ATOMIC_RELEASE);
  return true;
}

// Where the next `size` bytes go, or NULL once the recording has stopped.
static uint8_t *reserve(size_t size) {
  if (!log_recording() || (!header && !create())) return NULL;
  if (header->written + size > cap) {
    stop(LOG_STOPPED_AT_CAP, 0);
    return NULL;
  }
  if (header->written - header->flushed + size > LOG_STAGING_SIZE && !flush()) return NULL;
  return staging() + (header->written - header->flushed);
}

static void publish(size_t size) {
  // The next record's cache lines can arrive while the program runs.
  const uint8_t *next = staging() + (header->written - header->flushed) + size;
  for (int line = 1; line <= 3; line++) __builtin_prefetch(next + 64 * line, 1);
  __atomic_store_n(&header->written, header->written + size, __ATOMIC_RELEASE);
}

void log_append(const void *records, size_t size) {
  log_lock();
  uint8_t *out = reserve(size);
  if (out) {
    memcpy(out, records, size);
    publish(size);
  }
  log_unlock();
}

size_t log_frame_record(void *record, uint8_t type, size_t size) {
  size_t total = log_record_size(size);
  *(LogHead *)record = (LogHead){.words = total / 8, .type = type, .value = size};
  if (size % 8) memset((char *)record + sizeof(LogHead) + size, 0, 8 - size % 8);
  return total;
}

void log_write(uint8_t type, const void *payload, size_t size) {
  if (log_record_size(size) > LOG_MAX_RECORD) return;
  log_lock();
  uint8_t *out = reserve(log_record_size(size));
  if (out) {
    memcpy(out + sizeof(LogHead), payload, size);
    publish(log_frame_record(out, type, size));
  }
  log_unlock();
}

uint32_t log_string(const char *text) {
  size_t size = strlen(text) + 1;
  if (log_record_size(size) > LOG_MAX_RECORD) return 0;
  uint64_t key = XXH3_64bits(text, size) | 1;
  log_lock();
  uint32_t id = map_get(&strings, key);
  if (!id && map_put(&strings, key, strings.count + 1)) {
    id = strings.count;
    log_write(LOG_STRING, text, size);
  }
  log_unlock();
  return id;
}

void log_limitation(const char *text) {
  log_write(LOG_LIMITATION, text, strlen(text) + 1);
}

void log_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  if (header) munmap(header, LOG_RECORDS_OFFSET);
  header = NULL;
  stopped = false;
  map_clear(&strings);
}
