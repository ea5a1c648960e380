// Writes the log (see log/format.h). Only the header and the staging area are mapped, so the
// program's memory doesn't grow, and a full disk is an error from write() rather than a SIGBUS.
// The file is opened anew for each flush: programs close descriptors that aren't theirs.
//
// The command removes the segments that it has folded. While too many are left, calls are only
// counted, so the program never waits and the disk never fills.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "log/command_line.h"
#include "log/lasting.h"
#include "log/settings.h"
#include "probe/fork_gate.h"
#include "probe/hook_support.h"
#include "probe/probe.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_bool stopped;
static LogHeader *header;
static char path[PATH_MAX + 64];
static uint64_t cap, until_ns;
static uint64_t oldest;      // the first segment, after that in the header's file, that may be left
static uint64_t room_until;  // up to here the log may grow without a look at the folder
static uint64_t next_look_ns;
static atomic_bool losing;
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

bool log_is_read(void) {
  return log_recording() && !losing && !(until_ns && now_ns() > until_ns);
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

static uint64_t number_setting(const char *name) {
  const char *text = probe_setting(name);
  return text ? strtoull(text, NULL, 10) : 0;
}

// A failure leaves a file without a header, which tells the command that a process went unrecorded.
static OFF_LAUNCH_PATH bool create(void) {
  UNDISTURBED;
  uint64_t segment_size = number_setting(SETTING_SEGMENT);
  if (segment_size < LOG_LEAST_SEGMENT) return stop(LOG_STOPPED_BY_ERROR, ENOENT);
  cap = number_setting(SETTING_MAX_LOG);
  until_ns = number_setting(SETTING_UNTIL);
  if (until_ns && now_ns() > until_ns) return stop(LOG_STOPPED_ON_REQUEST, 0);
  oldest = 1;
  losing = false;
  snprintf(path, sizeof path, "%s/%d-XXXXXX" LOG_SUFFIX, probe_folder(), getpid());
  int file = mkostemps(path, strlen(LOG_SUFFIX), O_CLOEXEC);
  if (file < 0) return stop(LOG_STOPPED_BY_ERROR, errno);
  flock(file, LOCK_SH | LOCK_NB);  // the mapping keeps it, and so tells that the process lives
  void *mapped = MAP_FAILED;
  if (file_may_reach(LOG_RECORDS_OFFSET) && posix_fallocate(file, 0, LOG_RECORDS_OFFSET) == 0) {
    mapped = mmap(NULL, LOG_RECORDS_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  close(file);
  if (mapped == MAP_FAILED) return stop(LOG_STOPPED_BY_ERROR, ENOSPC);
  header = mapped;
  header->version = LOG_VERSION;
  header->pid = getpid();
  header->segment_size = segment_size;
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

static const char *segment_path(uint64_t segment) {
  static char other[sizeof path + 32];
  if (!segment) return path;
  snprintf(other, sizeof other, "%.*s" SEGMENT_ENDING, (int)(strlen(path) - strlen(LOG_SUFFIX)),
           path, (unsigned long long)segment);
  return other;
}

// Writes the staged bytes from `*at` on that belong to one segment. Returns 0 or an errno.
static int flush_segment(uint64_t *at) {
  uint64_t segment = *at / header->segment_size, within = *at % header->segment_size;
  uint64_t size = header->written - *at, offset = within + (segment ? 0 : LOG_RECORDS_OFFSET);
  if (size > header->segment_size - within) size = header->segment_size - within;
  if (!file_may_reach(offset + size)) return EFBIG;
  bool is_new = segment && !within;
  // The analysis keeps only so many sets of parameters.
  if (is_new) parameters_forget();
  int file = open(segment_path(segment), O_WRONLY | O_CLOEXEC | (is_new ? O_CREAT : 0), 0600);
  if (file < 0) return errno;
  int error = write_at(file, staging() + (*at - header->flushed), size, (off_t)offset);
  close(file);
  *at += size;
  return error;
}

static bool flush(void) {
  UNDISTURBED;
  int error = 0;
  for (uint64_t at = header->flushed; !error && at < header->written;) error = flush_segment(&at);
  if (error) return stop(LOG_STOPPED_BY_ERROR, error);
  __atomic_store_n(&header->flushed, header->written, __ATOMIC_RELEASE);
  return true;
}

// How far the log may reach with the segments that are left.
static uint64_t limit(void) {
  return (oldest - 1) * header->segment_size + cap;
}

static void look_for_room(void) {
  enum { PAUSE_NS = 1000 * 1000 };
  if (losing && now_ns() < next_look_ns) return;
  next_look_ns = now_ns() + PAUSE_NS;
  while (oldest < header->flushed / header->segment_size && access(segment_path(oldest), F_OK) != 0)
    oldest++;
}

static uint8_t *make_room(size_t size) {
  if (header->written - header->flushed + size > LOG_STAGING_SIZE && !flush()) return NULL;
  return staging() + (header->written - header->flushed);
}

static void end_gap(void) {
  uint8_t *out = make_room(log_record_size(sizeof(uint64_t)));
  if (!out) return;
  *(uint64_t *)(void *)(out + sizeof(LogHead)) = regions_open_count();
  size_t size = log_frame_record(out, LOG_GAP, sizeof(uint64_t));
  __atomic_store_n(&header->written, header->written + size, __ATOMIC_RELEASE);
  parameters_forget();
  losing = false;
}

// The last sixteenth of the room is for the records that last. A gap ends once a quarter is free.
static OFF_LAUNCH_PATH uint8_t *reserve_slowly(size_t size, uint8_t type) {
  if (!header && !create()) return NULL;
  if (until_ns && now_ns() > until_ns) return stop(LOG_STOPPED_ON_REQUEST, 0), NULL;
  uint64_t spare = cap / (losing ? 4 : 16);
  if (header->written + size + spare > limit()) look_for_room();
  if (header->written + size + spare > limit())
    losing = true;
  else if (losing)
    end_gap();
  room_until = 0;
  if (losing && !log_type_lasts(type)) {
    header->lost_calls += type == LOG_CALL;
    return NULL;
  }
  if (header->written + size > limit()) return stop(LOG_STOPPED_AT_CAP, 0), NULL;
  uint8_t *out = log_recording() ? make_room(size) : NULL;
  uint64_t staged_until = header->flushed + LOG_STAGING_SIZE, calls_until = limit() - cap / 16;
  if (out && !losing) room_until = staged_until < calls_until ? staged_until : calls_until;
  return out;
}

// Where the next `size` bytes go, or NULL if they are not recorded.
static uint8_t *reserve(size_t size, uint8_t type) {
  if (!log_recording()) return NULL;
  if (!header || header->written + size > room_until) return reserve_slowly(size, type);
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
  uint8_t *out = reserve(size, LOG_CALL);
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
  uint8_t *out = reserve(log_record_size(size), type);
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
  strings = (Map){0};
}
