// A host's threads that queue a fair share of the work, such as the main and the autograd thread,
// take turns, so they make one sequence of calls. Any other thread is in the background, as is one
// with a life of its own whose work takes the device little time.
#include "run/timeline/segment.h"

#include "run/symbols/kernel/kernels.h"
#include "run/timeline/awaiting.h"
#include "run/timeline/collectives.h"
#include "run/timeline/compiling.h"
#include "run/timeline/device_clock.h"
#include "run/timeline/operations.h"

enum { STAGING_BYTES = 64 * 1024, BACKGROUND_SHARE = 20 };

static const float wait_call_us = 2, quick_call_us = 50, loading_call_us = 150;

typedef struct {
  float quickest_us;
  int8_t awaits;  // 1 if it shows Python asleep until a helper is done; 0 if not known yet
} SiteFacts;

typedef struct {
  uint64_t ns;      // when its last call returned
  double overhead;  // since then
  uint16_t feeder;
} HostState;

struct Cutter {
  const Measurements *measured;
  const Process *process;
  Cursor cursor;  // at the last event that was cut
  GArray *finishes;
  SiteFacts *sites;
  GHashTable *awaited_stalls;  // site_place_key() -> the stall of the wait there
  bool *background;            // by thread
  GArray *lanes;
  uint16_t *lane_of;  // by stream id, plus 1
  GHashTable *slots;  // CUevent -> slot
  uint32_t slots_given;

  const Loop *loop;
  guint step, aside;
  Timeline *timeline;
  Hosts hosts;
  HostState states[MAX_HOSTS], *host;  // that of the event in hand
  double own_us, own_count;            // the probe's time in the calls where it was measured
};

Cutter *cutter_new(const Measurements *measured) {
  const Process *process = measured->process;
  Cutter *cutter = g_new(Cutter, 1);
  *cutter = (Cutter){
      .measured = measured,
      .process = process,
      .cursor = cursor_start(process),
      .finishes = device_clock_finishes(process),
      .sites = g_new0(SiteFacts, process->sites->len),
      .awaited_stalls = g_hash_table_new(NULL, NULL),
      .background = g_new0(bool, process->thread_count + 1),
      .lanes = g_array_new(FALSE, FALSE, sizeof(Lane)),
      .lane_of = g_new0(uint16_t, process->streams->len),
      .slots = g_hash_table_new(NULL, NULL),
  };
  return cutter;
}

void cutter_free(Cutter *cutter) {
  g_array_unref(cutter->finishes);
  g_free(cutter->sites);
  g_hash_table_unref(cutter->awaited_stalls);
  g_free(cutter->background);
  g_array_unref(cutter->lanes);
  g_free(cutter->lane_of);
  g_hash_table_unref(cutter->slots);
  hosts_clear(&cutter->hosts);
  g_free(cutter);
}

static uint32_t step_start(const Loop *loop, guint step) {
  return step < loop->steps->len ? g_array_index(loop->steps, uint32_t, step) : loop->end_event;
}

// The player knows one legacy stream: that of the first context.
static uint16_t lane_of(Cutter *cutter, uint32_t stream) {
  if (cutter->lane_of[stream]) return cutter->lane_of[stream] - 1;
  if (cutter->lanes->len == MAX_LANES) return stream % MAX_LANES;
  const LogStream *info = process_stream(cutter->process, stream);
  bool with_legacy =
      !info->non_blocking && info->context == process_stream(cutter->process, 1)->context;
  LaneKind kind = !with_legacy                  ? LANE_INDEPENDENT
                  : info->kind == STREAM_LEGACY ? LANE_LEGACY
                                                : LANE_BLOCKING;
  g_array_append_vals(cutter->lanes, &(Lane){stream, info->device, kind}, 1);
  return (cutter->lane_of[stream] = cutter->lanes->len) - 1;
}

// Slot 0 is never recorded: it stands for the events from before the loop.
static uint32_t slot_of(Cutter *cutter, const Event *event) {
  gpointer handle = GSIZE_TO_POINTER(event->handle);
  uint32_t slot = GPOINTER_TO_UINT(g_hash_table_lookup(cutter->slots, handle));
  if (slot || event->op != OP_EVENT_RECORD) return slot;
  slot = 1 + cutter->slots_given++ % MAX_SLOTS;
  g_hash_table_insert(cutter->slots, handle, GUINT_TO_POINTER(slot));
  return slot;
}

// A small pageable upload is staged at once; a large one is fed through as the stream gets to it.
static bool transfer_blocks(const Event *event, float waited) {
  Effect effect = event_effect(event);
  if (event->op == OP_COPY && event->src_kind == MEMORY_PAGEABLE && event_crosses_bus(event))
    return event->bytes > STAGING_BYTES || waited > quick_call_us;
  return effect == EFFECT_UPLOAD || effect == EFFECT_DOWNLOAD || effect == EFFECT_STAGED_DOWNLOAD ||
         effect == EFFECT_WAIT;
}

static TaskKind kind_of(const Event *event, float waited) {
  bool polled = event->flags & CALL_POLLED;
  switch (event->op) {
    case OP_EVENT_RECORD:
      return event->stream ? TASK_RECORD : TASK_HOST;
    case OP_STREAM_WAIT_EVENT:
      return event->stream ? TASK_LANE_WAITS : TASK_HOST;
    case OP_STREAM_SYNC:
    case OP_STREAM_QUERY:
      return event->op == OP_STREAM_SYNC || polled ? TASK_WAIT_LANE : TASK_HOST;
    case OP_EVENT_SYNC:
    case OP_EVENT_QUERY:
      return event->op == OP_EVENT_SYNC || polled ? TASK_WAIT_SLOT : TASK_HOST;
    case OP_CONTEXT_SYNC:
      return event->stream ? TASK_WAIT_DEVICE : TASK_WAIT_ALL;
    case OP_FREE:
      return event->flags & CALL_ASYNC ? TASK_HOST : TASK_WAIT_ALL;
    default:
      return !op_is_work(event->op)           ? TASK_HOST
             : transfer_blocks(event, waited) ? TASK_BLOCKING
                                              : TASK_WORK;
  }
}

// A free also waits for the device, so its own time is the least that it has taken.
static float quickest_free(Cutter *cutter, const Event *event, float waited) {
  float *quickest = &cutter->sites[event->site].quickest_us;
  return *quickest = *quickest ? MIN(*quickest, waited) : waited;
}

static void set_costs(Cutter *cutter, Task *task, const Event *event) {
  task->call = task_waits(task) ? MIN(task->waited, wait_call_us) : task->waited;
  if (event->op == OP_FREE && task_waits(task))
    task->call = quickest_free(cutter, event, task->waited);
  if (!task_is_work(task)) return;
  task->device = task->device_fixed =
      durations_estimate(cutter->measured->durations, event, task->kind == TASK_BLOCKING);
  if (task->kind == TASK_BLOCKING && event_crosses_bus(event)) {
    task->device = MAX(task->device, pinned_copy_us(event->bytes));
    task->device_fixed = pinned_copy_us(event->bytes);
  }
  task->sampled = task->device;
  if (cutter->measured->gathered[task->stall] && event_crosses_bus(event))
    task->gathered_bytes = MIN(event->bytes, UINT32_MAX);
}

// Hooks run outside the call's own time, so theirs shows in the gaps on both sides.
static double take_overhead(Cutter *cutter, const Event *event, bool *loads) {
  double before = cutter->host->overhead;
  cutter->host->overhead = 0;
  for (const LogHead *record = event->attached; record < event->attached_end;
       record += record->words) {
    const LogOverhead *overhead = log_payload(record);
    const uint64_t *own_ns = log_payload(record);
    *loads |= record->type == LOG_KERNEL;
    if (record->type == LOG_OVERHEAD && record->value == sizeof *overhead) {
      before += overhead->before_ns / 1e3;
      cutter->host->overhead += overhead->after_ns / 1e3;
    } else if (record->type == LOG_OWN_TIME && record->value == sizeof *own_ns &&
               (double)*own_ns < quick_call_us * 1e3) {
      cutter->own_us += (double)*own_ns / 1e3;
      cutter->own_count++;
    }
  }
  return before + cutter->own_us / MAX(cutter->own_count, 1);
}

static void set_times(Cutter *cutter, Task *task, const Event *event) {
  uint64_t start = task->background ? event->start_ns : MAX(event->start_ns, cutter->host->ns);
  uint64_t end = MAX(event->end_ns, start);
  task->waited = (float)(end - start) / 1e3F;
  if (task->background) start = end = MAX(end, cutter->host->ns);
  task->gap = (double)(start - cutter->host->ns) / 1e3;
  cutter->host->ns = end;
  bool first_launch = false;
  double overhead = take_overhead(cutter, event, &first_launch);
  task->overhead = (float)MIN(overhead, task->gap);
  task->compiling = event_is_compiling(cutter->process, event) || event->op == OP_MODULE_LOAD ||
                    (first_launch && task->waited > loading_call_us);
}

static int by_call(const void *a, const void *b) {
  uint64_t first = *(const uint64_t *)a, second = ((const Finish *)b)->call_ns;
  return (first > second) - (first < second);
}

static void set_finish(const Cutter *cutter, Task *task, const Event *event) {
  const GArray *all = cutter->finishes;
  bool timed = all->len && event_attachment(event, LOG_OVERHEAD, NULL);
  const Finish *finish =
      timed ? bsearch(&event->start_ns, all->data, all->len, sizeof *finish, by_call) : NULL;
  if (!finish) return;
  double call_ns = (double)cutter->host->ns - (task->background ? 0 : task->waited * 1e3);
  task->finish = (float)MAX(((double)finish->end_ns - call_ns) / 1e3, 0);
  task->queued = finish->queued;
  // A collective lasts as long as it waits for its peers, so the mean of its kind says little.
  if (task->collective)
    task->device = task->device_fixed = task->sampled = (float)finish->length_ns / 1e3F;
}

// It is built in place, which is far quicker than to fill one and copy it.
static Task *append_task(Cutter *cutter, const Event *event) {
  const Loop *loop = cutter->loop;
  GArray *tasks = cutter->timeline->tasks;
  g_array_set_size(tasks, tasks->len + 1);
  Task *task = &g_array_index(tasks, Task, tasks->len - 1);
  task->site = event->site;
  task->op = event->op;
  task->step = cutter->step - 1;
  task->thread = cutter->host->feeder;
  task->host = cutter->host - cutter->states;
  task->phase = task->step < loop->warm_steps ? PHASE_WARM_UP : PHASE_STEPS;
  const Aside *aside = loop_aside_at(loop, event->index, &cutter->aside);
  // In a server, code that seldom runs is a request's too, as the prompt is beside its decode
  // steps.
  if (aside && (aside->kind == PHASE_SAVING || !samples_are_of_server(cutter->measured->samples)))
    task->phase = aside->kind;
  return task;
}

static bool python_awaits(Cutter *cutter, const Event *event) {
  int8_t *known = &cutter->sites[event->site].awaits;
  if (!*known) *known = site_shows_awaiting(cutter->process, event->site) ? 1 : -1;
  return *known > 0 || (event->op == OP_WAKE && cutter->process->stall_at[event->index]);
}

static void add_awaiting(Cutter *cutter, const Event *event) {
  void *place = (void *)site_place_key(cutter->process, event->site);
  uint32_t stall = cutter->process->stall_at[event->index];
  if (stall) g_hash_table_insert(cutter->awaited_stalls, place, GUINT_TO_POINTER(stall));
  if (event->end_ns <= cutter->host->ns) return;
  uint64_t start_ns = awaiting_since(cutter->measured->samples, cutter->process,
                                     cutter->host->feeder, cutter->host->ns, event);
  Task *task = append_task(cutter, event);
  task->kind = TASK_WAIT_ALL;
  task->op = OP_WAKE;
  task->unanchored = true;
  task->stall = GPOINTER_TO_UINT(g_hash_table_lookup(cutter->awaited_stalls, place));
  task->gap = (double)(start_ns - cutter->host->ns) / 1e3;
  task->waited = (float)(event->end_ns - start_ns) / 1e3F;
  cutter->host->ns = event->end_ns;
}

static void add_task(Cutter *cutter, const Event *event) {
  cutter->host = &cutter->states[host_of_thread(&cutter->hosts, event->thread)];
  bool awaited = python_awaits(cutter, event);
  bool background = awaited || cutter->background[event->thread];
  if (awaited) add_awaiting(cutter, event);
  if (!event_ran(event) || event->op == OP_WAKE ||
      (background && !op_is_work(event->op) && event->op != OP_EVENT_RECORD &&
       event->op != OP_STREAM_WAIT_EVENT))
    return;
  const LogSite *site = process_site(cutter->process, event->site)->record;
  bool helper = site->borrowed_count || (cutter->process->runs_python && !site->python_count);
  if (!background && !helper) cutter->host->feeder = event->thread;
  Task *task = append_task(cutter, event);
  task->stall = cutter->process->stall_at[event->index];
  task->background = background;
  set_times(cutter, task, event);
  task->kind = kind_of(event, task->waited);
  task->lane = event->stream ? lane_of(cutter, event->stream) : 0;
  if (!event->stream && (task_is_work(task) || task->kind == TASK_WAIT_LANE))
    task->kind = TASK_HOST;
  if (task->kind == TASK_RECORD || task->kind == TASK_LANE_WAITS || task->kind == TASK_WAIT_SLOT)
    task->slot = slot_of(cutter, event);
  task->downloads = event_crosses_bus(event) && is_host_memory(event->dst_kind);
  if (event->op == OP_LAUNCH) task->kernel = event_arguments(event).kernel;
  if (event->op == OP_LAUNCH)
    task->collective = collective_key(cutter->process, event, task->kernel);
  set_costs(cutter, task, event);
  if (task_is_work(task)) set_finish(cutter, task, event);
  task->waste = cutter->measured->waste_at_site[event->site];
  const Task *last = cutter->timeline->tasks->len > 1 ? task - 1 : NULL;
  if (last && task->stall && last->stall == task->stall && !task_is_work(task))
    task->waste = last->waste;  // the wait that completes a wasted copy goes with it
}

static void find_background(Cutter *cutter) {
  enum { SURVEYED = 1 << 18, LITTLE = 5, MOST_COMPARED = 1024 };
  uint32_t threads = cutter->process->thread_count + 1, calls = 0;
  g_autofree uint32_t *counts = g_new0(uint32_t, threads);
  g_autofree double *us = g_new0(double, threads);
  g_autofree int *devices = g_new0(int, threads);
  for (Cursor ahead = cutter->cursor;
       calls < SURVEYED && cursor_next(&ahead) && ahead.event.index < cutter->loop->end_event;) {
    const Event *event = &ahead.event;
    if (!op_is_work(event->op) || event_is_compiling(cutter->process, event)) continue;
    counts[event->thread]++;
    calls++;
    devices[event->thread] = process_stream(cutter->process, event->stream)->device;
    if (!samples_has_thread(cutter->measured->samples, event->thread) || event_crosses_bus(event))
      continue;
    us[event->thread] += durations_estimate(cutter->measured->durations, event, false);
  }
  for (uint32_t thread = 0; thread < threads; thread++) {
    double most_us = 0;
    bool sampled = samples_has_thread(cutter->measured->samples, thread);
    for (uint32_t other = 0; sampled && other < MIN(threads, MOST_COMPARED); other++)
      if (devices[other] == devices[thread]) most_us = MAX(most_us, us[other]);
    cutter->background[thread] = most_us > 0 ? us[thread] * LITTLE < most_us
                                             : (uint64_t)counts[thread] * BACKGROUND_SHARE < calls;
  }
}

void cutter_inherit_lanes(Cutter *cutter, const GArray *lanes) {
  for (guint i = 0; i < lanes->len; i++) lane_of(cutter, g_array_index(lanes, Lane, i).stream);
}

void cutter_start(Cutter *cutter, const Loop *loop) {
  cutter->loop = loop;
  cutter->step = cutter->aside = 0;
  for (int host = 0; host < MAX_HOSTS; host++)
    cutter->states[host] =
        (HostState){loop->start_ns, 0, samples_first_thread(cutter->measured->samples)};
  while (cutter->cursor.event.index + 1 < loop->first_event && cursor_next(&cutter->cursor))
    continue;
  hosts_clear(&cutter->hosts);
  cutter->hosts = hosts_find(cutter->cursor, loop->end_event);
  if (!samples_are_of_server(cutter->measured->samples)) find_background(cutter);
}

// A log of the first release has no finishes, and only waits correct its samples. Work was done, at
// the latest, when the next wait returned.
static double deadline_of(const Cutter *cutter) {
  enum { NEARBY = 64 };
  Cursor cursor = cutter->cursor;
  for (int i = 0; !cutter->finishes->len && i < NEARBY && cursor_next(&cursor); i++) {
    if (cursor.event.op == OP_CONTEXT_SYNC || cursor.event.op == OP_STREAM_SYNC)
      return MAX((double)cursor.event.end_ns - (double)cutter->timeline->origin_ns, 0) / 1e3;
  }
  return 0;
}

static void set_origin(const Cutter *cutter, Timeline *timeline) {
  timeline->hosts = cutter->hosts.list;
  timeline->origin_ns = UINT64_MAX;
  for (unsigned host = 0; host < timeline->hosts.count; host++)
    timeline->origin_ns = MIN(timeline->origin_ns, cutter->states[host].ns);
  for (unsigned host = 0; host < timeline->hosts.count; host++)
    timeline->host_starts[host] = (double)(cutter->states[host].ns - timeline->origin_ns) / 1e3;
}

Timeline *cutter_next(Cutter *cutter, const Backlog *backlog) {
  const Loop *loop = cutter->loop;
  uint32_t first = cutter->cursor.event.index + 1;
  if (first >= loop->end_event) return NULL;
  Timeline *timeline = cutter->timeline = timeline_new();
  g_array_unref(timeline->lanes);
  timeline->lanes = g_array_ref(cutter->lanes);
  timeline->backlog = *backlog;
  set_origin(cutter, timeline);
  for (uint32_t at = first; at < loop->end_event && at - first < 4 * SEGMENT_CALLS; at++) {
    if (at == step_start(loop, cutter->step)) {
      if (at > first && (at - first >= SEGMENT_CALLS || cutter->step == loop->warm_steps)) break;
      g_array_append_val(timeline->steps, timeline->tasks->len);
      cutter->step++;
    }
    timeline->step_share +=
        1.0 / (step_start(loop, cutter->step) - step_start(loop, cutter->step - 1));
    cursor_next(&cutter->cursor);
    add_task(cutter, &cutter->cursor.event);
  }
  timeline->slot_count = MIN(cutter->slots_given, MAX_SLOTS) + 1;
  operations_mark(timeline, cutter->process);
  timeline->deadline = deadline_of(cutter);
  timeline_anchor(timeline);
  return timeline;
}
