// The logs of one run. They stay mapped, and each analysis walks them with a Cursor:
//
//   for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) use(&cursor.event);
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "log/effects.h"
#include "log/format.h"

// Loading checks every id and enum in it, so they are safe as indexes.
typedef struct {
  uint32_t index;  // from 0, in the order in which the calls returned
  uint32_t site, stream, thread;
  Op op;
  unsigned flags;  // CallFlag
  MemoryKind dst_kind, src_kind;
  uint64_t start_ns, end_ns;
  uint64_t handle, dst, src, bytes;
  // The records between the call before and this one; see event_attachment().
  const LogHead *attached, *attached_end;
} Event;

typedef struct {
  const char *path;
  const LogModule *record;
} Module;

typedef struct Stack Stack;

// A driver function and the stack that called it.
typedef struct {
  const char *call;  // such as "cuMemcpyDtoHAsync"
  const LogSite *record;
  const LogNativeFrame *native;
  const LogPythonFrame *python;
  Stack *stack;    // NULL until site_stack() is asked
  Stack *outline;  // likewise for site_outline()
} Site;

typedef struct {
  int pid;
  char *command;
  LogState state;
  int error;
  bool runs_python, has_regions, has_forbidden;
  uint64_t start_ns, end_ns;           // of its first call, and of its last call or sample
  uint32_t event_count, thread_count;  // threads count from 1
  uint64_t call_count;                 // with polls and batches counted as the driver saw them
  // Indexed by id; element 0 stands for "none" and is empty.
  GPtrArray *strings;    // of const char *
  GArray *modules;       // of Module
  GArray *sites;         // of Site
  GArray *streams;       // of LogStream
  GPtrArray *nodes;      // of const LogSampleNode *
  GArray *kernel_names;  // of uint32_t, a string id
  // In the order of the log.
  GPtrArray *samples, *finishes;       // of const LogSample *, and const LogFinish *
  GPtrArray *unwatched, *limitations;  // of const char *
  GPtrArray *extras;  // every const LogHead * of an extra type that follows the last call

  GHashTable *frame_traits;  // python_frame_traits() keeps its answers here
  // Set by steps_find().
  bool *compiling;  // for each event; NULL if it is true of none
  GArray *loops;    // of Loop, in order and disjoint
  int main_loop;    // the one that took longest, or -1
  // Set by stalls_find(): for each event, the id of the Stall that it was counted under, or 0.
  uint32_t *stall_at;

  const uint8_t *parts[2];  // the flushed records, then the staged ones
  size_t part_sizes[2];
  GMappedFile *file;
  void *staged;
} Process;

typedef struct {
  char *folder;
  GPtrArray *processes;  // of Process, by time of first call
  GPtrArray *lost;       // of char *: why a process has no readable log
} Recording;

Recording *recording_load(const char *folder, GError **error);
// Whether a log is missing or ends early.
bool recording_is_partial(const Recording *recording);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

typedef struct {
  Event event;
  const uint8_t *at, *end;
  const Process *process;
  int part;
} Cursor;

static inline Cursor cursor_start(const Process *process) {
  const uint8_t *at = process->parts[0];
  return (Cursor){{.index = UINT32_MAX}, at, at + process->part_sizes[0], process, 0};
}

// A cursor may be copied, to come back to its place.
bool cursor_next(Cursor *cursor);

// The next attached record of this type after `after` (NULL for the first), or NULL. Its payload is
// log_payload(head), of head->value bytes.
const LogHead *event_attachment(const Event *event, uint8_t type, const LogHead *after);

static inline Site *process_site(const Process *process, uint32_t id) {
  return &g_array_index(process->sites, Site, id);
}

static inline const LogStream *process_stream(const Process *process, uint32_t id) {
  return &g_array_index(process->streams, LogStream, id);
}

// NULL for an id that the log doesn't have.
static inline const char *process_string(const Process *process, uint64_t id) {
  return id < process->strings->len ? process->strings->pdata[id] : NULL;
}

// Whether the driver carried the call out: it neither failed nor went into a graph.
static inline bool event_ran(const Event *event) {
  return !(event->flags & (CALL_FAILED | CALL_CAPTURED));
}

static inline Effect event_effect(const Event *event) {
  return call_effect(event->op, event->flags, event->dst_kind, event->src_kind);
}
