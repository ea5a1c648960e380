// A stretch of one process's log, with the tables of all before it. Analyses walk it with a Cursor:
//
//   for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) use(&cursor.event);
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "log/effects.h"
#include "log/format.h"
#include "log/stream_table.h"

// Reading checks every id and enum in it, so they are safe as indexes.
typedef struct {
  uint32_t index;  // from 0 in each stretch, in the order in which the calls returned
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
  uint64_t lost_calls;
  bool serves;  // as an earlier stretch has shown
  bool runs_python, has_regions;
  uint32_t thread_count;  // threads count from 1
  // Indexed by id; element 0 stands for "none" and is empty. They grow, and ids keep their meaning.
  GPtrArray *strings;  // of const char *
  GArray *modules;     // of Module
  GArray *sites;       // of Site
  StreamTable *streams;
  GPtrArray *nodes;                    // of const LogSampleNode *
  GArray *kernel_names;                // of uint32_t, a string id
  GPtrArray *unwatched, *limitations;  // of const char *
  GPtrArray *lasting;        // of LogHead *: copies of the other records that log_type_lasts()
  GHashTable *frame_traits;  // python_frame_traits() keeps its answers here

  // The rest is of the present stretch.
  const uint8_t *records;
  size_t size;                // up to the end of the last call
  uint64_t start_ns, end_ns;  // of its first call, and of its last call or sample
  uint64_t last_call_ns;      // when that returned
  uint32_t event_count;
  uint64_t call_count;  // with polls and batches counted as the driver saw them
  bool has_forbidden;
  GPtrArray *samples, *finishes;  // of const LogSample *, and const LogFinish *; in the log's order
  GPtrArray *censuses;            // of const LogHead *, likewise
  GPtrArray *extras;  // every const LogHead * of an extra type that follows the last call
  guint extras_room;
  GArray *open_regions;  // of uint32_t: the names of those that earlier stretches left open
  GArray *clock_marks;   // of LogFinish: from earlier stretches, the best for setting each clock
  // Set by steps_find().
  bool *compiling;  // for each event; NULL if it is true of none
  GArray *loops;    // of Loop, in order and disjoint
  int main_loop;    // the one that took longest, or -1
  // Set by stalls_find(): for each event, the id of the Stall that it was counted under, or 0.
  uint32_t *stall_at;
} Process;

// Drops what steps_find() and stalls_find() have set.
void process_forget_analysis(Process *process);

// For reader.c.
Process *process_new(const LogHeader *header);
void process_free(Process *process);
// False if the record is damaged.
bool process_take_record(Process *process, const LogHead *head);
// Empties the stretch; or only what process_recount_record() then puts back.
void process_restart(Process *process);
void process_restart_calls(Process *process);
void process_recount_record(Process *process, const LogHead *head);

typedef struct {
  Event event;
  const uint8_t *at, *end;
  const Process *process;
} Cursor;

static inline Cursor cursor_start(const Process *process) {
  return (Cursor){
      {.index = UINT32_MAX}, process->records, process->records + process->size, process};
}

// A cursor may be copied, to come back to its place.
static inline bool cursor_next(Cursor *cursor) {
  if (cursor->at == cursor->end) return false;
  // Each record's place depends on the one before, which hides the pattern from the processor.
  __builtin_prefetch(cursor->at + 2048);
  __builtin_prefetch(cursor->at + 2048 + 64);
  const LogHead *attached = (const void *)cursor->at, *head = attached;
  while (head->type != LOG_CALL) head += head->words;
  const LogCall *call = (const void *)head;
  bool whole = head->words == sizeof *call / 8;
  cursor->at = (const uint8_t *)(head + head->words);
  cursor->event = (Event){
      .index = cursor->event.index + 1,
      .site = head->value,
      .stream = call->stream,
      .thread = call->thread,
      .op = head->op,
      .flags = call->flags,
      .dst_kind = call->dst_kind,
      .src_kind = call->src_kind,
      .start_ns = call->start_ns,
      .end_ns = call->start_ns + call->duration_ns,
      .handle = call->handle,
      .dst = whole ? call->dst : 0,
      .src = whole ? call->src : 0,
      .bytes = whole ? call->bytes : 0,
      .attached = attached,
      .attached_end = head,
  };
  return true;
}

// The next attached record of this type after `after` (NULL for the first), or NULL. Its payload is
// log_payload(head), of head->value bytes.
const LogHead *event_attachment(const Event *event, uint8_t type, const LogHead *after);

static inline Site *process_site(const Process *process, uint32_t id) {
  return &g_array_index(process->sites, Site, id);
}

static inline const LogStream *process_stream(const Process *process, uint32_t id) {
  return stream_table_at(process->streams, id);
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
