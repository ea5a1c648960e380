// The host runs through the tasks, spending each one's gap and call time. Work starts when it has
// been queued and its lane is free. A wait moves the host to the end of what it waits for.
#include "run/timeline/timeline.h"

// Typical of a Hopper GPU: queueing a copy, a launch's way to the device, and a wait's way back.
static const double queue_us = 3, launch_latency_us = 2, wake_us = 3;
// A wait shorter than this found its work done.
static const double blocked_us = 12;

enum { NO_TASK = -1 };

// The end of a chain of work.
typedef struct {
  double time;
  int task;
} Mark;

typedef struct {
  const Timeline *timeline;
  double host;
  Mark *lanes, *slots;
  Mark legacy, blocking;  // the last work on the legacy stream, and on those that order with it
} Player;

Timeline *timeline_new(void) {
  Timeline *timeline = g_new0(Timeline, 1);
  timeline->tasks = g_array_new(FALSE, FALSE, sizeof(Task));
  timeline->steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  timeline->streams = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  timeline->lane_kinds = g_byte_array_new();
  return timeline;
}

void timeline_free(Timeline *timeline) {
  g_array_unref(timeline->tasks);
  g_array_unref(timeline->steps);
  g_array_unref(timeline->streams);
  g_byte_array_unref(timeline->lane_kinds);
  g_free(timeline);
}

static size_t mark_count(const Timeline *timeline) {
  return timeline->lane_kinds->len + timeline->slot_count;
}

// The caller frees `lanes`.
static Player player_new(const Timeline *timeline) {
  Mark none = {0, NO_TASK}, *marks = g_new0(Mark, mark_count(timeline) + 1);
  for (size_t i = 0; i <= mark_count(timeline); i++) marks[i] = none;
  return (Player){timeline, 0, marks, marks + timeline->lane_kinds->len, none, none};
}

static Mark later(Mark a, Mark b) {
  return b.time > a.time ? b : a;
}

static Mark lane_end(const Player *player, uint16_t lane) {
  LaneKind kind = player->timeline->lane_kinds->data[lane];
  if (kind == LANE_INDEPENDENT) return player->lanes[lane];
  return later(player->lanes[lane], kind == LANE_LEGACY ? player->blocking : player->legacy);
}

static void extend_lane(Player *player, uint16_t lane, Mark end) {
  LaneKind kind = player->timeline->lane_kinds->data[lane];
  player->lanes[lane] = end;
  if (kind == LANE_LEGACY) player->legacy = end;
  if (kind == LANE_BLOCKING) player->blocking = later(player->blocking, end);
}

static Mark everything(const Player *player) {
  Mark end = {0, NO_TASK};
  for (guint lane = 0; lane < player->timeline->lane_kinds->len; lane++)
    end = later(end, player->lanes[lane]);
  return end;
}

static Mark awaited(const Player *player, const Task *task) {
  if (task->kind == TASK_WAIT_ALL) return everything(player);
  return task->kind == TASK_WAIT_SLOT ? player->slots[task->slot] : lane_end(player, task->lane);
}

// Does all but the host's waiting.
static Times issue(Player *player, const Task *task, int index, const bool *fixes) {
  bool fixed = fixes && fixes[task->stall], spared = fixes && fixes[task->serves];
  Times times = {.call_start = player->host += spared ? 0 : task->gap};
  double call = task->call;
  if (fixed) call = task_is_work(task) ? MIN(call, queue_us) : 0;
  if (!task->background && !spared) player->host += call;
  if (task_is_work(task)) {
    double queued = player->host + launch_latency_us;
    times.start = MAX(lane_end(player, task->lane).time, queued);
    times.end = times.start + (fixed ? task->device_fixed : task->device);
    extend_lane(player, task->lane, (Mark){times.end, index});
  } else if (task->kind == TASK_RECORD) {
    player->slots[task->slot] = lane_end(player, task->lane);
  } else if (task->kind == TASK_LANE_WAITS) {
    extend_lane(player, task->lane, later(lane_end(player, task->lane), player->slots[task->slot]));
  }
  return times;
}

static void wait_for(Player *player, const Task *task) {
  if (!task_waits(task) || task->background) return;
  double done = awaited(player, task).time + wake_us;
  player->host = MAX(player->host, done);
}

double timeline_play(const Timeline *timeline, const bool *fixed, Times *times) {
  Player player = player_new(timeline);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    bool gone = fixed && fixed[task->waste], unstalled = fixed && fixed[task->stall];
    Times played = gone ? (Times){.call_start = player.host += task->gap}
                        : issue(&player, task, (int)i, fixed);
    if (!gone && !unstalled) wait_for(&player, task);
    played.call_end = player.host;
    if (times) times[i] = played;
  }
  double end = MAX(player.host + timeline->tail, everything(&player).time);
  g_free(player.lanes);
  return end;
}

// For anchoring: the work that each piece of work had to wait for, if it did.
typedef struct {
  int after;
  bool anchored;
} Link;

// Scales the unbroken chain of work behind `end`, so that it ends at `target`.
static void stretch(Player *player, Link *links, Mark end, double target) {
  Task *tasks = (Task *)player->timeline->tasks->data;
  double busy = 0;
  for (int i = end.task; i != NO_TASK && !links[i].anchored; i = links[i].after)
    busy += tasks[i].device;
  if (busy <= 0) return;
  double change = MAX(target - end.time, -0.9 * busy), factor = 1 + change / busy;
  for (int i = end.task; i != NO_TASK && !links[i].anchored; i = links[i].after) {
    bool same_when_fixed = tasks[i].device_fixed == tasks[i].device;
    tasks[i].device = (float)(tasks[i].device * factor);
    if (same_when_fixed || tasks[i].device < tasks[i].device_fixed)
      tasks[i].device_fixed = tasks[i].device;
    links[i].anchored = true;
  }
  Mark *own_lane = &player->lanes[tasks[end.task].lane];
  if (own_lane->task != end.task) own_lane->time += change;  // later work moves along
  Mark *marks[] = {&player->legacy, &player->blocking};
  for (size_t i = 0; i < 2 + mark_count(player->timeline); i++) {
    Mark *mark = i < 2 ? marks[i] : &player->lanes[i - 2];
    if (mark->task == end.task) mark->time += change;
  }
}

// The host's clock follows the recording here. A wait that blocked tells when its work ended; any
// wait tells that it had ended.
void timeline_anchor(Timeline *timeline) {
  Player player = player_new(timeline);
  g_autofree Link *links = g_new0(Link, timeline->tasks->len);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    Task *task = &g_array_index(timeline->tasks, Task, i);
    Mark before = task_is_work(task) ? lane_end(&player, task->lane) : (Mark){0, NO_TASK};
    player.host += task->overhead;
    Times times = issue(&player, task, (int)i, NULL);
    links[i].after = before.time >= times.start ? before.task : NO_TASK;
    if (!task_waits(task) || task->background) continue;
    double returned = times.call_start + task->waited, target = returned - wake_us;
    Mark end = awaited(&player, task);
    bool blocked =
        task->waited > task->call + blocked_us && end.time > times.call_start - task->waited;
    if (blocked || end.time > target) stretch(&player, links, end, target);
    if (awaited(&player, task).time < target - 1) task->call = task->waited;  // the call's own time
    player.host = returned;
  }
  double deadline = MAX(timeline->deadline, player.host + timeline->tail);
  if (timeline->deadline && everything(&player).time > deadline)
    stretch(&player, links, everything(&player), deadline);
  g_free(player.lanes);
}

static int earlier_start(const void *a, const void *b, void *times) {
  double first = ((Times *)times)[*(const uint32_t *)a].start;
  double second = ((Times *)times)[*(const uint32_t *)b].start;
  return (first > second) - (first < second);
}

GArray *timeline_idle(const Timeline *timeline, const Times *times, double end) {
  g_autoptr(GArray) work = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (uint32_t i = 0; i < timeline->tasks->len; i++)
    if (times[i].end > times[i].start) g_array_append_val(work, i);
  g_array_sort_with_data(work, earlier_start, (void *)times);
  GArray *idle = g_array_new(FALSE, FALSE, sizeof(Idle));
  double busy_until = 0;
  for (guint i = 0; i < work->len; i++) {
    uint32_t task = g_array_index(work, uint32_t, i);
    if (times[task].start > busy_until)
      g_array_append_vals(idle, &(Idle){busy_until, times[task].start, task}, 1);
    busy_until = MAX(busy_until, times[task].end);
  }
  if (end > busy_until)
    g_array_append_vals(idle, &(Idle){busy_until, end, timeline->tasks->len}, 1);
  return idle;
}
