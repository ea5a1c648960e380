// Reads one process's log, which may still be growing, a stretch at a time:
//
//   reader_fill(reader);          // the Process now shows what was read and not yet passed
//   reader_cut(reader, events);   // now only the first so many calls
//   reader_pass(reader);          // now the rest
#pragma once

#include "log/recording.h"

typedef struct LogReader LogReader;

// It holds at most `capacity` bytes of records at a time.
LogReader *reader_open(const char *path, size_t capacity, GError **error);
void reader_free(LogReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogReader, reader_free)

Process *reader_process(LogReader *reader);
// How many bytes have been written and not yet passed.
uint64_t reader_backlog(LogReader *reader);

typedef enum {
  READ_ALL,   // that has been written so far
  READ_FULL,  // more is waiting
  READ_GAP,   // calls went unrecorded after these
} ReadEnd;

ReadEnd reader_fill(LogReader *reader);
// After READ_GAP: how many regions were open when recording went on.
uint64_t reader_regions_at_gap(const LogReader *reader);
// With all of its calls, the stretch also has what follows the last: all of it if it is `last`,
// else up to where the next call's records may begin.
void reader_cut(LogReader *reader, uint32_t events, bool last);
void reader_pass(LogReader *reader);
// Gives back the memory of what it holds. The next reader_fill() reads that again.
void reader_let_go(LogReader *reader);

// Where in a log the next stretch starts.
typedef struct {
  uint64_t offset;
  uint64_t lasting;  // how many records that last came before
} LogPlace;

LogPlace reader_place(const LogReader *reader);
// Saves beside the log what reader_resume() needs to start at the present place.
bool reader_save_tables(LogReader *reader);
// Removes the segments that have been passed.
void reader_drop_passed(LogReader *reader);
// Whether the log can still be read from its start.
bool reader_is_whole(const LogReader *reader);
bool reader_writer_is_gone(const LogReader *reader);
// For a reader that has just been opened.
bool reader_resume(LogReader *reader, LogPlace place);
