// Threads that queue a fair share of the work, such as the main and the autograd thread, take
// turns, so they make one host timeline. Any other thread is in the background. The probe's own
// time is left out.
#include "run/timeline/segment.h"

#include "run/rules/race/order.h"
#include "run/symbols/kernel/kernels.h"
#include "run/timeline/operations.h"

enum { MAX_LANES = 256, MAX_SLOTS = 1024, STAGING_BYTES = 64 * 1024, BACKGROUND_SHARE = 20 };

static const float wait_call_us = 2, quick_call_us = 50;

typedef struct {
  const Measurements *measured;
  Timeline *timeline;
  uint16_t *lane_of;  // by stream id, plus 1
  GHashTable *slots;  // CUevent -> slot, plus 1
  uint32_t slots_given;
  GHashTable *quickest;  // site -> its shortest call, in ns
  uint32_t *work_by_thread, work;
  uint64_t host_ns;           // when the host's last call returned
  double overhead;            // since then
  double own_us;              // the probe's time in every call
  uint32_t awaited_download;  // its stall, until the next launch
} Cutter;

static uint32_t step_start(const Loop *loop, guint step) {
  return step < loop->steps->len ? g_array_index(loop->steps, uint32_t, step) : loop->end_event;
}

static uint16_t lane_of(Cutter *cutter, uint32_t stream) {
  Timeline *timeline = cutter->timeline;
  if (cutter->lane_of[stream]) return cutter->lane_of[stream] - 1;
  if (timeline->streams->len == MAX_LANES) return stream % MAX_LANES;
  const LogStream *info = process_stream(cutter->measured->process, stream);
  bool with_legacy =
      !info->non_blocking && info->context == process_stream(cutter->measured->process, 1)->context;
  uint8_t kind = !with_legacy                  ? LANE_INDEPENDENT
                 : info->kind == STREAM_LEGACY ? LANE_LEGACY
                                               : LANE_BLOCKING;
  g_byte_array_append(timeline->lane_kinds, &kind, 1);
  g_array_append_val(timeline->streams, stream);
  return (cutter->lane_of[stream] = timeline->streams->len) - 1;
}

// Slot 0 is never recorded: it stands for the events from before the window.
static uint32_t slot_of(Cutter *cutter, const Event *event) {
  gpointer handle = GSIZE_TO_POINTER(event->handle);
  uint32_t slot = GPOINTER_TO_UINT(g_hash_table_lookup(cutter->slots, handle));
  if (slot || event->op != OP_EVENT_RECORD) return slot;
  slot = 1 + cutter->slots_given++ % MAX_SLOTS;
  g_hash_table_insert(cutter->slots, handle, GUINT_TO_POINTER(slot));
  cutter->timeline->slot_count = MAX(cutter->timeline->slot_count, slot + 1);
  return slot;
}

// A small pageable upload is staged at once; a large one is fed through as the stream gets to it.
static bool transfer_blocks(const Event *event, float waited) {
  if (event->op == OP_COPY && event->src_kind == MEMORY_PAGEABLE && event_crosses_bus(event))
    return event->bytes > STAGING_BYTES || waited > quick_call_us;
  return transfer_blocking(event) != BLOCKS_NEVER;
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
      return TASK_WAIT_ALL;
    case OP_FREE:
      return event->flags & CALL_ASYNC ? TASK_HOST : TASK_WAIT_ALL;
    default:
      return !op_is_work(event->op)           ? TASK_HOST
             : transfer_blocks(event, waited) ? TASK_BLOCKING
                                              : TASK_WORK;
  }
}

static void set_costs(Cutter *cutter, Task *task, const Event *event) {
  gpointer quickest = g_hash_table_lookup(cutter->quickest, GUINT_TO_POINTER(event->site));
  task->call = task_waits(task) ? MIN(task->waited, wait_call_us) : task->waited;
  if (event->op == OP_FREE && task_waits(task))
    task->call = MIN(task->waited, (float)GPOINTER_TO_SIZE(quickest) / 1e3F);
  if (!task_is_work(task)) return;
  task->device = task->device_fixed =
      durations_estimate(cutter->measured->durations, event, task->kind == TASK_BLOCKING);
  if (task->kind == TASK_BLOCKING && event_crosses_bus(event)) {
    task->device = MAX(task->device, pinned_copy_us(event->bytes));
    task->device_fixed = pinned_copy_us(event->bytes);
  }
}

// Hooks run outside the call's own time, so theirs shows in the gaps on both sides.
static double overhead_of(const Event *event, bool after) {
  double ns = 0;
  for (const LogHead *record = NULL; (record = event_attachment(event, LOG_OVERHEAD, record));) {
    const LogOverhead *overhead = log_payload(record);
    if (record->value == sizeof *overhead) ns += after ? overhead->after_ns : overhead->before_ns;
  }
  return ns / 1e3;
}

static void set_times(Cutter *cutter, Task *task, const Event *event) {
  uint64_t start = task->background ? event->start_ns : MAX(event->start_ns, cutter->host_ns);
  uint64_t end = MAX(event->end_ns, start);
  task->waited = (float)(end - start) / 1e3F;
  if (task->background) start = end = MAX(end, cutter->host_ns);
  double gap = (double)(start - cutter->host_ns) / 1e3;
  task->overhead = (float)MIN(cutter->own_us + cutter->overhead + overhead_of(event, false), gap);
  task->gap = (float)gap - task->overhead;
  cutter->overhead = overhead_of(event, true);
  cutter->host_ns = end;
}

// JAX sleeps until a host function runs. If it was awaiting a result, it has waited since its last
// call.
static void add_wake(Cutter *cutter, const Event *event) {
  uint32_t stall = cutter->measured->process->stall_at[event->index];
  Task task = {TASK_WAIT_ALL, .site = event->site,
               .stall = stall ? stall : cutter->awaited_download};
  if (!task.stall || event->end_ns < cutter->host_ns) return;
  task.waited = (float)(event->end_ns - cutter->host_ns) / 1e3F;
  cutter->host_ns = event->end_ns;
  g_array_append_val(cutter->timeline->tasks, task);
}

static void add_task(Cutter *cutter, const Event *event) {
  const Measurements *measured = cutter->measured;
  GArray *tasks = cutter->timeline->tasks;
  Task task = {
      .site = event->site, .op = event->op, .stall = measured->process->stall_at[event->index]};
  task.background =
      (uint64_t)cutter->work_by_thread[event->thread] * BACKGROUND_SHARE < cutter->work;
  if (!event_ran(event) || (task.background && !op_is_work(event->op) &&
                            event->op != OP_EVENT_RECORD && event->op != OP_STREAM_WAIT_EVENT))
    return;
  set_times(cutter, &task, event);
  task.kind = kind_of(event, task.waited);
  task.lane = event->stream ? lane_of(cutter, event->stream) : 0;
  if (!event->stream && (task_is_work(&task) || task.kind == TASK_WAIT_LANE)) task.kind = TASK_HOST;
  if (task.kind == TASK_RECORD || task.kind == TASK_LANE_WAITS || task.kind == TASK_WAIT_SLOT)
    task.slot = slot_of(cutter, event);
  task.downloads = event_crosses_bus(event) && is_host_memory(event->dst_kind);
  if (event->op == OP_LAUNCH) task.kernel = event_arguments(event).kernel;
  if (task.downloads || event->op == OP_LAUNCH || event->op == OP_GRAPH_LAUNCH)
    cutter->awaited_download = task.stall;
  set_costs(cutter, &task, event);
  task.waste = measured->waste_at_site[event->site];
  const Task *last = tasks->len ? &g_array_index(tasks, Task, tasks->len - 1) : NULL;
  if (last && task.stall && last->stall == task.stall && !task_is_work(&task))
    task.waste = last->waste;  // the wait that completes a wasted copy goes with it
  g_array_append_val(tasks, task);
}

// The mean of the samples, but for those that met a new stack or lost the processor.
static double own_time_us(const GArray *samples) {
  double total = 0, count = 0;
  for (guint i = 0; i < samples->len; i++) {
    double us = (double)g_array_index(samples, uint64_t, i) / 1e3;
    total += us < quick_call_us ? us : 0;
    count += us < quick_call_us;
  }
  return count ? total / count : 0;
}

static void survey(Cutter *cutter, Cursor cursor, uint32_t end) {
  g_autoptr(GArray) own_times = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  while (cursor_next(&cursor) && cursor.event.index < end) {
    const Event *event = &cursor.event;
    cutter->work_by_thread[event->thread] += op_is_work(event->op);
    cutter->work += op_is_work(event->op);
    const LogHead *own = event_attachment(event, LOG_OWN_TIME, NULL);
    if (own && own->value == sizeof(uint64_t)) g_array_append_vals(own_times, log_payload(own), 1);
    if (event->op != OP_FREE) continue;
    gpointer site = GUINT_TO_POINTER(event->site);
    size_t ns = event->end_ns - event->start_ns + 1;
    size_t quickest = GPOINTER_TO_SIZE(g_hash_table_lookup(cutter->quickest, site));
    if (!quickest || ns < quickest)
      g_hash_table_insert(cutter->quickest, site, GSIZE_TO_POINTER(ns));
  }
  cutter->own_us = own_time_us(own_times);
}

// A step runs from its first call to the next step's, so the gap between them is the last one's.
static void cut(Cutter *cutter, Cursor cursor, const Loop *loop, guint step, uint32_t end) {
  Timeline *timeline = cutter->timeline;
  while (cursor_next(&cursor) && cursor.event.index < end) {
    if (!cutter->host_ns) cutter->host_ns = cursor.event.start_ns;
    if (cursor.event.index == step_start(loop, step)) {
      g_array_append_val(timeline->steps, timeline->tasks->len);
      step++;
    }
    (cursor.event.op == OP_WAKE ? add_wake : add_task)(cutter, &cursor.event);
  }
  uint64_t end_ns = end < loop->end_event ? cursor.event.start_ns : loop->end_ns;
  timeline->tail = end_ns > cutter->host_ns ? (double)(end_ns - cutter->host_ns) / 1e3 : 0;
}

// Samples come out too long while another process shares the card, and only a wait corrects them. A
// loop without one was done, at the latest, when the next wait after it returned.
static double deadline_of(const Timeline *timeline, Cursor cursor, const Loop *loop, double share) {
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    if (task_waits(task) && !task->background) return 0;
  }
  while (cursor_next(&cursor)) {
    const Event *event = &cursor.event;
    if (event->index >= loop->end_event && event_effect(event) == EFFECT_WAIT)
      return share * (double)(event->end_ns - MIN(loop->start_ns, event->end_ns)) / 1e3;
  }
  return 0;
}

Timeline *window_cut(const Measurements *measured, const Loop *loop, uint32_t max_events,
                     double *share) {
  const Process *process = measured->process;
  uint32_t events = MAX(loop->end_event - loop->first_event, 1);
  guint all = loop->steps->len, warm_up = (all + 6) / 10;
  guint steps = CLAMP((uint64_t)all * max_events / events, 1, all - warm_up);
  guint first_step = MAX((all - steps) / 2, warm_up);
  uint32_t first = step_start(loop, first_step);
  uint32_t end = MIN(step_start(loop, first_step + steps), first + 4 * max_events);
  *share = (double)MAX(end - first, 1) / events;

  g_autofree uint16_t *lanes = g_new0(uint16_t, process->streams->len);
  g_autofree uint32_t *work = g_new0(uint32_t, process->thread_count + 1);
  g_autoptr(GHashTable) slots = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) quickest = g_hash_table_new(NULL, NULL);
  Cutter cutter = {.measured = measured,
                   .timeline = timeline_new(),
                   .lane_of = lanes,
                   .slots = slots,
                   .quickest = quickest,
                   .work_by_thread = work};
  cutter.timeline->slot_count = 1;
  Cursor cursor = cursor_start(process);
  while (cursor.event.index + 1 < first && cursor_next(&cursor)) continue;
  survey(&cutter, cursor, end);
  cut(&cutter, cursor, loop, first_step, end);
  operations_mark(cutter.timeline, process);
  cutter.timeline->deadline = deadline_of(cutter.timeline, cursor, loop, *share);
  timeline_anchor(cutter.timeline);
  return cutter.timeline;
}
