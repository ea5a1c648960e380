#include "run/timeline/waits.h"

#include <string.h>

#include "run/symbols/known_code.h"
#include "run/symbols/stacks.h"
#include "run/timeline/compiling.h"
#include "run/timeline/source_loops.h"

// The driver takes a pageable upload up to this size into its command buffer, without waiting.
enum { INLINE_UPLOAD_BYTES = 64 * 1024 };

// When a stream last got work, or an event was recorded.
typedef struct {
  uint32_t stream;
  uint32_t step;
  uint64_t work;
} Mark;

// A thread's last asynchronous copy, while nothing has followed it on its stream.
typedef struct {
  Effect effect;
  Occurrence occurrence;
  Mark mark;
  uint64_t last_work;  // the thread's, of any kind
} Pending;

typedef struct {
  const Process *process;
  OccurrenceSink *sink;
  void *data;
  StepTracker steps;
  uint64_t work;
  Pending *pending;    // by thread
  Mark *streams;       // by id
  GHashTable *events;  // CUevent → Mark
  int8_t *awaited;     // by site: 1 if python_awaits(), -1 if not, 0 if not known yet
  uint64_t awake_ns;   // when the program was last seen not to be waiting for a helper
  uint64_t awaited_work;
} Walk;

static Occurrence occurrence_of(const Walk *walk, const Event *event, Cause cause) {
  Occurrence occurrence = {
      .cause = cause,
      .site = event->site,
      .event = event->index,
      .wait_event = event->index,
      .blocked_ns = event->end_ns - event->start_ns,
      .bytes = event->flags & CALL_POLLED ? 0 : event->bytes,
      .work_before = walk->work,
      .loop = walk->steps.loop_index,
      .step = walk->steps.step,
  };
  const GArray *open = walk->steps.open;
  for (guint i = 0; i < open->len && i < G_N_ELEMENTS(occurrence.regions); i++) {
    occurrence.regions[i] = g_array_index(open, uint32_t, i);
  }
  return occurrence;
}

static void emit(const Walk *walk, const Event *event, Cause cause) {
  Occurrence occurrence = occurrence_of(walk, event, cause);
  walk->sink(walk->data, &occurrence);
}

// No wait came for the copy. One from or to pinned memory did not stall, then.
static void settle(const Walk *walk, Pending *pending) {
  if (pending->effect == EFFECT_STAGED_UPLOAD) {
    bool small = pending->occurrence.bytes <= INLINE_UPLOAD_BYTES;
    pending->occurrence.cause = small ? CAUSE_SMALL_STAGED_UPLOAD : CAUSE_STAGED_UPLOAD;
  }
  if (pending->effect == EFFECT_STAGED_UPLOAD || pending->effect == EFFECT_STAGED_DOWNLOAD) {
    walk->sink(walk->data, &pending->occurrence);
  }
  pending->effect = EFFECT_NONE;
}

// Whether the frame is in a call of block_until_ready(), which as a method has no frame of its own.
// Python gives some instructions of a `with` or a loop the place of all its body.
static bool blocks_until_ready(const Process *process, const LogPythonFrame *frame) {
  g_autofree Stack *stack = stack_new(process, NULL, 0, frame, 1);
  const char *first = source_code(stack->frames, stack->frames->line),
             *line = source_code(stack->frames, stack->frames->end_line);
  if (!first || !line) return false;
  if (frame->column && source_starts_compound(first + strnlen(first, frame->column - 1U)))
    return false;
  g_autofree char *call =
      g_strndup(line, frame->end_column ? frame->end_column - 1U : strlen(line));
  return frame->end_column ? g_str_has_suffix(call, "block_until_ready()")
                           : strstr(call, "block_until_ready") != NULL;
}

bool site_awaits_array(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  return site->record->python_count &&
         (python_frame_traits(process, site->python) & CODE_AWAITS_ARRAY ||
          blocks_until_ready(process, site->python));
}

// Whether the site shows Python asleep until this download, or this host function, is done.
static bool python_awaits(Walk *walk, const Event *event) {
  const Process *process = walk->process;
  const Site *site = process_site(process, event->site);
  int8_t *known = &walk->awaited[event->site];
  if (!*known && site->record->python_count) {
    bool awaits = event->op == OP_WAKE
                      ? site_awaits_array(process, event->site)
                      : python_frame_traits(process, site->python) & CODE_AWAITS_DOWNLOAD;
    *known = awaits ? 1 : -1;
  }
  return *known > 0;
}

// The wait makes no driver call, so its start is not known: it is taken from the last launch.
static void take_awaited(Walk *walk, const Event *event, Cause cause) {
  Occurrence occurrence = occurrence_of(walk, event, cause);
  if (walk->awake_ns && walk->awake_ns < event->start_ns) {
    occurrence.blocked_ns = event->end_ns - walk->awake_ns;
  }
  walk->awake_ns = event->end_ns;
  walk->awaited_work = walk->work;
  walk->sink(walk->data, &occurrence);
}

static void queue_copy(Walk *walk, const Event *event, Effect effect) {
  Pending *pending = &walk->pending[event->thread];
  if ((event->flags & CALL_CONTINUED) && pending->effect) {
    pending->occurrence.bytes += event->bytes;
    pending->mark = walk->streams[event->stream];
    return;
  }
  settle(walk, pending);
  Cause cause = effect == EFFECT_STAGED_DOWNLOAD   ? CAUSE_PAGEABLE_DOWNLOAD
                : effect == EFFECT_QUEUED_DOWNLOAD ? CAUSE_DOWNLOAD
                                                   : CAUSE_UPLOAD;
  *pending = (Pending){effect, occurrence_of(walk, event, cause), walk->streams[event->stream],
                       walk->work};
}

// The newest work that the wait is for; NULL if it is for all, or that is not known.
static const Mark *awaited(const Walk *walk, const Event *wait) {
  if (wait->op == OP_STREAM_SYNC || wait->op == OP_STREAM_QUERY)
    return &walk->streams[wait->stream];
  if (wait->op != OP_EVENT_SYNC && wait->op != OP_EVENT_QUERY) return NULL;
  return g_hash_table_lookup(walk->events, GSIZE_TO_POINTER(wait->handle));
}

static Cause cause_of_wait(const Process *process, const Event *wait) {
  const Site *site = process_site(process, wait->site);
  if (wait->flags & CALL_POLLED) return CAUSE_POLL;
  if (wait->op == OP_EVENT_SYNC && site->record->python_count &&
      python_frame_traits(process, site->python) & CODE_READS_OWN_TIMERS)
    return CAUSE_TIMER_WAIT;
  if (wait->op == OP_CONTEXT_SYNC) return CAUSE_DEVICE_WAIT;
  if (wait->op == OP_STREAM_SYNC) return CAUSE_STREAM_WAIT;
  return wait->op == OP_EVENT_SYNC ? CAUSE_EVENT_WAIT : CAUSE_BLOCKING_CALL;
}

// Double buffering waits for an earlier step's work, with newer work queued behind it.
static bool is_pacing(const Walk *walk, const Mark *mark, uint64_t last_work) {
  return mark && mark->work && mark->work < last_work && mark->step < walk->steps.step;
}

static void take_wait(Walk *walk, const Event *wait) {
  Pending *pending = &walk->pending[wait->thread];
  const Mark *mark = awaited(walk, wait);
  bool pacing = is_pacing(walk, mark, pending->last_work);
  bool completes = mark ? mark->work == pending->mark.work : wait->op == OP_CONTEXT_SYNC;
  if (pending->effect && completes && !pacing) {
    Occurrence *copy = &pending->occurrence;
    copy->wait_event = wait->index;
    copy->wait_site = wait->site;
    copy->blocked_ns += wait->end_ns - wait->start_ns;
    walk->sink(walk->data, copy);
    pending->effect = EFFECT_NONE;
  } else {
    emit(walk, wait, pacing ? CAUSE_PACING_WAIT : cause_of_wait(walk->process, wait));
  }
}

static Cause cause_of_allocation(const Event *event) {
  if (event->flags & CALL_ASYNC) return CAUSE_POOLED_ALLOCATION;
  if (event->op == OP_FREE) return CAUSE_FREE;
  return event->dst_kind == MEMORY_PINNED ? CAUSE_PINNED_ALLOCATION : CAUSE_ALLOCATION;
}

static void take_hot_event(Walk *walk, const Event *event, Effect effect) {
  Pending *pending = &walk->pending[event->thread];
  switch (effect) {
    case EFFECT_NONE:
      // One wait outlasts the host functions of all the work that was queued.
      if (event->op == OP_WAKE && walk->awaited_work != walk->work && python_awaits(walk, event)) {
        take_awaited(walk, event, CAUSE_AWAITED_ARRAY);
      }
      break;
    case EFFECT_WORK:
      if (pending->effect && !(event->flags & CALL_CONTINUED)) settle(walk, pending);
      break;
    case EFFECT_DOWNLOAD:
    case EFFECT_UPLOAD:
      settle(walk, pending);
      emit(walk, event, effect == EFFECT_DOWNLOAD ? CAUSE_DOWNLOAD : CAUSE_UPLOAD);
      break;
    case EFFECT_WAIT:
      take_wait(walk, event);
      break;
    case EFFECT_ALLOCATION:
    case EFFECT_POOLED_ALLOCATION:
      emit(walk, event, cause_of_allocation(event));
      break;
    default:
      if (effect == EFFECT_QUEUED_DOWNLOAD && python_awaits(walk, event)) {
        take_awaited(walk, event, CAUSE_AWAITED_DOWNLOAD);
      } else {
        queue_copy(walk, event, effect);
      }
  }
}

static void follow_order(Walk *walk, const Event *event, Effect effect) {
  if (effect == EFFECT_WORK) walk->awake_ns = event->end_ns;
  if (effect && effect != EFFECT_WAIT && event->op != OP_ALLOC && event->op != OP_FREE) {
    walk->streams[event->stream] = (Mark){event->stream, walk->steps.step, ++walk->work};
    walk->pending[event->thread].last_work = walk->work;
  } else if (event->op == OP_EVENT_RECORD && event_ran(event)) {
    Mark *mark = g_memdup2(&walk->streams[event->stream], sizeof *mark);
    mark->step = walk->steps.step;
    g_hash_table_insert(walk->events, GSIZE_TO_POINTER(event->handle), mark);
  } else if (event->op == OP_EVENT_DESTROY) {
    g_hash_table_remove(walk->events, GSIZE_TO_POINTER(event->handle));
  }
}

void waits_find(const Process *process, OccurrenceSink *sink, void *data) {
  Walk walk = {process,
               sink,
               data,
               step_tracker(process),
               0,
               g_new0(Pending, process->thread_count + 1),
               g_new0(Mark, process->streams->len),
               g_hash_table_new_full(NULL, NULL, NULL, g_free),
               g_new0(int8_t, process->sites->len),
               0,
               0};
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    bool hot = step_tracker_next(&walk.steps, event);
    Effect effect = event_effect(event);
    follow_order(&walk, event, effect);
    if (hot && !event_is_compiling(process, event)) {
      take_hot_event(&walk, event, effect);
    } else if (effect) {
      settle(&walk, &walk.pending[event->thread]);
    }
  }
  for (uint32_t thread = 0; thread <= process->thread_count; thread++) {
    settle(&walk, &walk.pending[thread]);
  }
  step_tracker_clear(&walk.steps);
  g_free(walk.pending);
  g_free(walk.streams);
  g_free(walk.awaited);
  g_hash_table_unref(walk.events);
}
