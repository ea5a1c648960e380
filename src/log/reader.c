// Records are copied into one buffer and checked as they come, so that a Cursor needs no checks. A
// log that the program damaged is read up to the damage.
#include "log/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "log/lasting.h"
#include "report/error.h"
#include "report/files.h"

struct LogReader {
  char *path;
  LogHeader header;
  Process *process;
  LogPlace place;  // of the buffer's start
  uint8_t *buffer;
  size_t capacity, filled, checked;
  size_t settled;         // after the last record that can't belong to a later call
  uint64_t tables_until;  // the records that last are taken up to this offset
  bool damaged, at_gap;
  uint64_t regions_at_gap;
  LogPlace cut;
  uint32_t streams_passed, streams_cut;  // of the records that last
  uint64_t tables_saved, streams_saved, tables_size;
  uint64_t next_to_drop;
};

static size_t read_at(const char *path, void *bytes, size_t size, uint64_t offset) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  size_t done = 0;
  for (ssize_t got = 1; file >= 0 && done < size && got > 0; done += MAX(got, 0))
    got = pread(file, (char *)bytes + done, size - done, (off_t)(offset + done));
  if (file >= 0) close(file);
  return done;
}

static bool is_sound(const LogHeader *header) {
  return header->written - header->flushed <= LOG_STAGING_SIZE && header->state <= LOG_STATE_LAST &&
         (header->version == 1 || header->segment_size >= LOG_LEAST_SEGMENT);
}

// A reading that meets a flush may be torn.
static bool read_header(const char *path, LogHeader *header) {
  enum { ATTEMPTS = 3 };
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (read_at(path, header, sizeof *header, 0) != sizeof *header) return false;
    if (is_sound(header)) break;
  }
  if (header->version != 1) return true;
  header->segment_size = UINT64_MAX;
  header->lost_calls = 0;
  return true;
}

static bool check_header(const char *path, LogHeader *header, GError **error) {
  char last;
  if (access(path, R_OK) != 0)
    return error_set(error, "cannot read %s: %s", path, g_strerror(errno));
  if (!read_header(path, header) || !read_at(path, &last, 1, LOG_RECORDS_OFFSET - 1))
    return error_set(error, "%s is cut off at its start; was the disk full?", path);
  if (memcmp(header->magic, LOG_MAGIC, sizeof header->magic) != 0)
    return error_set(error, "%s is not a gpuguard log", path);
  if (!header->version || header->version > LOG_VERSION) {
    return error_set(error, "%s is a log of version %u; this gpuguard reads up to version %d", path,
                     header->version, LOG_VERSION);
  }
  return is_sound(header) || error_set(error, "%s has a damaged header", path);
}

LogReader *reader_open(const char *path, size_t capacity, GError **error) {
  LogHeader header = {0};
  if (!check_header(path, &header, error)) return NULL;
  void *buffer = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (buffer == MAP_FAILED) {
    error_set(error, "cannot read %s: %s", path, g_strerror(errno));
    return NULL;
  }
  // Large pages make the many passes faster; a small log needs none.
  enum { SMALL = 4 << 20 };
  if (capacity > SMALL) madvise((char *)buffer + SMALL, capacity - SMALL, MADV_HUGEPAGE);
  Process *process = process_new(&header);
  process->records = buffer;
  LogReader *reader = g_new(LogReader, 1);
  *reader = (LogReader){g_strdup(path),       header,           process, .buffer = buffer,
                        .capacity = capacity, .next_to_drop = 1};
  return reader;
}

void reader_free(LogReader *reader) {
  process_free(reader->process);
  munmap(reader->buffer, reader->capacity);
  g_free(reader->path);
  g_free(reader);
}

Process *reader_process(LogReader *reader) {
  return reader->process;
}

static void refresh(LogReader *reader) {
  LogHeader header;
  if (read_header(reader->path, &header) && is_sound(&header))
    reader->header = header;
  else
    reader->damaged = true;
  reader->process->state = reader->damaged ? LOG_DAMAGED : reader->header.state;
  reader->process->error = reader->header.error;
  reader->process->lost_calls = reader->header.lost_calls;
}

uint64_t reader_backlog(LogReader *reader) {
  refresh(reader);
  uint64_t written = reader->header.written;
  return reader->damaged ? reader->checked : written - MIN(written, reader->place.offset);
}

static char *sibling(const LogReader *reader, const char *ending) {
  return g_strdup_printf("%.*s%s", (int)(strlen(reader->path) - strlen(LOG_SUFFIX)), reader->path,
                         ending);
}

static char *segment_path(const LogReader *reader, uint64_t segment) {
  g_autofree char *ending = g_strdup_printf(SEGMENT_ENDING, (unsigned long long)segment);
  return segment ? sibling(reader, ending) : g_strdup(reader->path);
}

// False if it could read nothing, though more has been written. It stops at `until`, the end of a
// record: after a flush, the end of a segment may lie beyond that, in the middle of another.
static bool read_some(LogReader *reader, uint64_t until) {
  const LogHeader *header = &reader->header;
  uint64_t at = reader->place.offset + reader->filled, flushed = header->flushed;
  size_t room = MIN(reader->capacity - reader->filled, until - at), got = 0;
  uint8_t *to = reader->buffer + reader->filled;
  if (at < flushed) {
    uint64_t segment = at / header->segment_size, within = at % header->segment_size;
    g_autofree char *path = segment_path(reader, segment);
    got = read_at(path, to, MIN(room, MIN(flushed - at, header->segment_size - within)),
                  within + (segment ? 0 : LOG_RECORDS_OFFSET));
  } else {
    got = read_at(reader->path, to, MIN(room, header->written - at),
                  LOG_STAGING_OFFSET + at - flushed);
    LogHeader after;
    if (read_header(reader->path, &after) && after.flushed != flushed) {
      refresh(reader);  // they are in a segment by now
      return true;
    }
  }
  reader->filled += got;
  return got;
}

// False at a record that is damaged.
static bool check_records(LogReader *reader) {
  Process *process = reader->process;
  while (!reader->at_gap && reader->checked + sizeof(LogHead) <= reader->filled) {
    const LogHead *head = (const void *)(reader->buffer + reader->checked);
    __builtin_prefetch(head + 256);
    size_t end = reader->checked + head->words * 8UL;
    if (end > reader->filled) return true;
    bool known = reader->place.offset + end <= reader->tables_until && log_type_lasts(head->type);
    if (!head->words || (!known && !process_take_record(process, head))) return false;
    reader->checked = end;
    reader->at_gap = head->type == LOG_GAP && head->value == sizeof(uint64_t);
    if (reader->at_gap) reader->regions_at_gap = *(const uint64_t *)log_payload(head);
    if (head->type == LOG_CALL) process->size = end;
    if (head->type == LOG_CALL || head->type == LOG_SAMPLE) reader->settled = end;
  }
  return true;
}

ReadEnd reader_fill(LogReader *reader) {
  refresh(reader);
  uint64_t until = reader->header.written;
  bool sound = true;
  while (sound && !reader->damaged && reader->filled < reader->capacity &&
         reader->place.offset + reader->filled < until)
    sound = read_some(reader, until);
  sound &= check_records(reader);
  reader->tables_until = MAX(reader->tables_until, reader->place.offset + reader->checked);
  if (reader->at_gap) return READ_GAP;
  bool full = reader->filled == reader->capacity && reader->checked;
  if (!sound || (!full && reader->checked < reader->filled)) {
    reader->damaged = true;
    reader->filled = reader->checked;
    reader->process->state = LOG_DAMAGED;
  }
  return full && !reader->damaged ? READ_FULL : READ_ALL;
}

uint64_t reader_regions_at_gap(const LogReader *reader) {
  return reader->regions_at_gap;
}

void reader_cut(LogReader *reader, uint32_t events, bool last) {
  Process *process = reader->process;
  bool all = events == process->event_count;
  size_t end = (all && last) || !reader->settled ? reader->checked : reader->settled, at = 0;
  reader->cut = reader->place;
  reader->streams_cut = reader->streams_passed;
  process_restart_calls(process);
  while (at < end && (all || process->event_count < events)) {
    const LogHead *head = (const void *)(reader->buffer + at);
    __builtin_prefetch(head + 256);
    at += head->words * 8UL;
    if (head->type == LOG_CALL) process->size = at;
    reader->cut.lasting += log_type_lasts(head->type);
    reader->streams_cut += head->type == LOG_STREAM;
    process_recount_record(process, head);
  }
  reader->cut.offset += at;
}

void reader_pass(LogReader *reader) {
  size_t passed = reader->cut.offset - reader->place.offset;
  reader->filled -= passed;
  memmove(reader->buffer, reader->buffer + passed, reader->filled);
  reader->place = reader->cut;
  reader->streams_passed = reader->streams_cut;
  reader->checked = reader->settled = 0;
  reader->at_gap = false;
  process_restart(reader->process);
  check_records(reader);
  // Fresh pages are slow, so they are kept while another full stretch is waiting.
  size_t page = (size_t)getpagesize(), used = (reader->filled + page - 1) / page * page;
  if (used < reader->capacity && reader_backlog(reader) < reader->capacity)
    madvise(reader->buffer + used, reader->capacity - used, MADV_DONTNEED);
}

void reader_let_go(LogReader *reader) {
  if (reader->damaged) return;
  reader->filled = reader->checked = reader->settled = 0;
  reader->at_gap = false;
  process_restart(reader->process);
  madvise(reader->buffer, reader->capacity, MADV_DONTNEED);
}

LogPlace reader_place(const LogReader *reader) {
  return reader->place;
}

bool reader_save_tables(LogReader *reader) {
  if (reader->tables_saved == reader->place.lasting) return true;
  g_autofree char *path = sibling(reader, TABLES_SUFFIX);
  FILE *file = fopen(path, reader->tables_saved ? "r+be" : "wbe");
  if (!file) return false;
  uint64_t size = reader->tables_size;
  bool written = fseeko(file, (off_t)size, SEEK_SET) == 0;
  for (uint64_t i = reader->tables_saved - reader->streams_saved;
       written && i < reader->place.lasting - reader->streams_passed; i++) {
    const LogHead *head = reader->process->lasting->pdata[i];
    written = fwrite(head, 8, head->words, file) == head->words;
    size += head->words * 8UL;
  }
  for (uint64_t i = reader->streams_saved; written && i < reader->streams_passed; i++) {
    LogHead head = {
        .words = 1 + sizeof(LogStream) / 8, .type = LOG_STREAM, .value = sizeof(LogStream)};
    written = fwrite(&head, sizeof head, 1, file) &&
              fwrite(process_stream(reader->process, i + 1), sizeof(LogStream), 1, file);
    size += head.words * 8UL;
  }
  if (fclose(file) != 0 || !written) return false;
  reader->streams_saved = reader->streams_passed;
  reader->tables_saved = reader->place.lasting;
  reader->tables_size = size;
  return true;
}

// What was read from the staging area has yet to be written to its segment.
void reader_drop_passed(LogReader *reader) {
  uint64_t until = MIN(reader->place.offset, reader->header.flushed) / reader->header.segment_size;
  for (; reader->next_to_drop < until; reader->next_to_drop++) {
    g_autofree char *path = segment_path(reader, reader->next_to_drop);
    unlink(path);
  }
}

// Segments go in their order, and the first stays.
bool reader_is_whole(const LogReader *reader) {
  g_autofree char *second = segment_path(reader, 1);
  return reader->header.flushed <= reader->header.segment_size || access(second, F_OK) == 0;
}

// The writer's lock lasts as long as its mapping. A pid may be of another namespace, and a file
// system may have no locks, so both must agree.
bool reader_writer_is_gone(const LogReader *reader) {
  if (reader->header.pid <= 0 || kill(reader->header.pid, 0) == 0 || errno != ESRCH) return false;
  int file = open(reader->path, O_RDWR | O_CLOEXEC);
  bool locked = file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (file >= 0) close(file);
  return !locked;
}

bool reader_resume(LogReader *reader, LogPlace place) {
  g_autofree char *path = sibling(reader, TABLES_SUFFIX);
  g_autoptr(GBytes) tables = file_read(path, NULL);
  size_t size = 0, at = 0;
  const uint8_t *bytes = tables ? g_bytes_get_data(tables, &size) : NULL;
  for (uint64_t i = 0; i < place.lasting; i++) {
    const LogHead *head = at + sizeof *head <= size ? (const void *)(bytes + at) : NULL;
    if (!head || !head->words || (at += head->words * 8UL) > size || !log_type_lasts(head->type) ||
        !process_take_record(reader->process, head))
      return false;
  }
  process_restart(reader->process);
  reader->place = place;
  return true;
}
