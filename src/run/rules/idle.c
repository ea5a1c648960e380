// Idle time is charged to what the host was doing then. The exception is the time that a stall
// costs afterwards: had the host not waited, it would be that far ahead, and its launches and its
// own work would be hidden. A wait for input, a compiler or the collector is always its own cause.
#include "run/rules/idle.h"

#include <string.h>

#include "run/timeline/steps.h"

// One thing that the host did.
typedef struct {
  double start, end;
  uint32_t task, part;  // the task's pieces, then the rest of its gap, then its call
  uint32_t fix;
  uint8_t phase;
  bool hideable, of_stall, stalls;
  double idle;  // within it
} Span;

typedef struct {
  IdleState *state;
  const Timeline *timeline;
  const Times *times;
  StretchSink *sink;
  void *data;
  Span span;
  uint8_t host;
  uint32_t last;         // of its tasks
  uint16_t feeder;       // the thread that queues the next work, or 0
  const uint32_t *held;  // that work's task, once it is queued; else NULL
  uint32_t collective;   // of those that have started, the one that ends last
  double collective_end;
} Sweep;

static void read_span(Sweep *sweep, uint32_t index, uint32_t part, double start) {
  const Task *task = timeline_task(sweep->timeline, index);
  Times times = sweep->times[index];
  Span span = {start,
               times.call_start,
               index,
               part,
               task->stall ? task->stall : task->cause,
               task->phase,
               .hideable = !task->stall && !task->compiling,
               .of_stall = task->stall};
  if (part < task->piece_count) {
    const Piece *piece = task_piece(sweep->timeline, task, part);
    span.end = MIN(start + piece->length, times.call_start);
    span.fix = piece->fix;
    span.phase = piece->phase;
    span.hideable = piece->hideable;
    span.of_stall = false;
  } else if (part > task->piece_count) {
    span.end = times.call_end;
    span.stalls = task->stall && task_waits(task) && !task->background;
  }
  sweep->span = span;
}

// A stall's lead lasts until it stalls in a later step, since leads don't add up for ever.
static void add_lead(IdleState *state, uint32_t stall, uint32_t step, double us) {
  unsigned at = 0;
  while (at < state->lead_count && state->leads[at].stall != stall) at++;
  if (at < state->lead_count && state->leads[at].step == step) us += state->leads[at].us;
  if (at == MAX_LEADS) at = 0;
  if (at < state->lead_count) {
    state->lead_count--;
    memmove(&state->leads[at], &state->leads[at + 1],
            (state->lead_count - at) * sizeof *state->leads);
  }
  state->leads[state->lead_count].stall = stall;
  state->leads[state->lead_count].step = step;
  state->leads[state->lead_count++].us = us;
}

// The host's first task from there on, or the number of tasks.
static uint32_t task_from(const Sweep *sweep, uint32_t index) {
  while (index < sweep->timeline->tasks->len &&
         timeline_task(sweep->timeline, index)->host != sweep->host)
    index++;
  return index;
}

// False at the last span, which then stays.
static bool next_span(Sweep *sweep) {
  Span span = sweep->span;
  const Task *task = timeline_task(sweep->timeline, span.task);
  bool is_call = span.part > task->piece_count;
  if (span.stalls && (span.phase == PHASE_STEPS || span.phase == PHASE_WARM_UP))
    add_lead(sweep->state, span.fix, task->step, MAX(span.end - span.start - span.idle, 0));
  if (span.phase == PHASE_BETWEEN_REQUESTS) sweep->state->lead_count = 0;
  sweep->span.stalls = false;
  if (is_call && span.task == sweep->last) return false;
  read_span(sweep, task_from(sweep, span.task + is_call), is_call ? 0 : span.part + 1, span.end);
  return true;
}

static void emit_idle(Sweep *sweep, double end, uint32_t fix) {
  if (end == sweep->state->covered) return;
  Stretch stretch = {sweep->state->covered, end, false, sweep->span.phase, sweep->span.task, fix};
  // The host may be many steps ahead of work that something holds back.
  if (sweep->held) {
    stretch.task = *sweep->held;
    stretch.phase = timeline_task(sweep->timeline, stretch.task)->phase;
  }
  sweep->span.idle += end - stretch.start;
  sweep->state->covered = end;
  if (end > stretch.start) sweep->sink(sweep->data, &stretch);
}

// Time that is charged to its own cause uses a lead up all the same.
static void spend_leads(Sweep *sweep, double end) {
  IdleState *state = sweep->state;
  while (state->lead_count && state->covered < end) {
    double *lead = &state->leads[state->lead_count - 1].us;
    uint32_t stall = state->leads[state->lead_count - 1].stall;
    bool runs_out = *lead <= end - state->covered;
    double until = runs_out ? state->covered + *lead : end;
    *lead -= until - state->covered;
    state->lead_count -= runs_out;
    emit_idle(sweep, until, sweep->span.hideable ? stall : sweep->span.fix);
  }
}

// Unless `host_is_late`, the work is queued and waits for another device or a host function.
static void charge_until(Sweep *sweep, double end, bool host_is_late) {
  while (sweep->state->covered < end) {
    bool last = false;
    while (!last && sweep->span.end <= sweep->state->covered) last = !next_span(sweep);
    double until = last ? end : MIN(end, sweep->span.end);
    // One thread's wait doesn't hold up another.
    if (sweep->span.of_stall && sweep->feeder &&
        timeline_task(sweep->timeline, sweep->span.task)->thread != sweep->feeder)
      emit_idle(sweep, until, 0);
    if (host_is_late && !sweep->span.of_stall) spend_leads(sweep, until);
    emit_idle(sweep, until, host_is_late || sweep->span.stalls ? sweep->span.fix : 0);
  }
}

static void spend_in_collective(Sweep *sweep, double until) {
  IdleState *state = sweep->state;
  double end = MIN(until, sweep->collective_end);
  if (end <= state->covered) return;
  uint8_t phase = timeline_task(sweep->timeline, sweep->collective)->phase;
  sweep->sink(sweep->data, &(Stretch){state->covered, end, !state->in_collectives, phase,
                                      sweep->collective, state->in_collectives});
  state->covered = end;
}

static int earlier_start(const void *a, const void *b, void *times) {
  double first = ((Times *)times)[*(const uint32_t *)a].start;
  double second = ((Times *)times)[*(const uint32_t *)b].start;
  return (first > second) - (first < second);
}

static GArray *work_by_start(const Timeline *timeline, const Times *times, int device) {
  GArray *work = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  bool sorted = true;
  double latest = 0;
  for (uint32_t i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    if (times[i].end <= times[i].start || task->op == OP_HOST_FUNCTION ||
        timeline_lane(timeline, task->lane)->device != device)
      continue;
    sorted &= times[i].start >= latest;
    latest = times[i].start;
    g_array_append_val(work, i);
  }
  if (!sorted) g_array_sort_with_data(work, earlier_start, (void *)times);
  return work;
}

static void charge_work(Sweep sweep) {
  static const double latency_us = 10;
  IdleState *state = sweep.state;
  const Timeline *timeline = sweep.timeline;
  const Times *times = sweep.times;
  read_span(&sweep, task_from(&sweep, 0), 0, timeline->host_starts[sweep.host]);
  g_autoptr(GArray) work = work_by_start(timeline, times, state->device);
  for (guint i = 0; i < work->len; i++) {
    uint32_t index = g_array_index(work, uint32_t, i);
    Times own = times[index];
    sweep.feeder = timeline_task(timeline, index)->thread;
    spend_in_collective(&sweep, own.start);
    charge_until(&sweep, MIN(own.start, own.call_end + latency_us), true);
    sweep.held = &index;
    charge_until(&sweep, own.start, false);
    sweep.held = NULL;
    if (own.end <= state->covered) continue;
    if (timeline_task(timeline, index)->collective) {
      if (own.end > sweep.collective_end) sweep.collective = index;
      sweep.collective_end = MAX(sweep.collective_end, own.end);
      continue;
    }
    sweep.sink(sweep.data, &(Stretch){state->covered, own.end, true,
                                      timeline_task(timeline, index)->phase, index, 0});
    state->covered = own.end;
  }
  spend_in_collective(&sweep, G_MAXDOUBLE);
  charge_until(&sweep, times[sweep.last].call_end, true);
  while (next_span(&sweep)) continue;
}

void idle_charge(IdleState *state, const Timeline *timeline, const Times *times, StretchSink *sink,
                 void *data) {
  Sweep sweep = {state,
                 timeline,
                 times,
                 sink,
                 data,
                 .host = host_of_device(&timeline->hosts, state->device),
                 .last = timeline->tasks->len};
  while (sweep.last-- > 0 && timeline_task(timeline, sweep.last)->host != sweep.host) continue;
  if (sweep.last < timeline->tasks->len) charge_work(sweep);
  state->covered -= timeline_length(timeline, times);
}
