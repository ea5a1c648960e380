// The host runs through the tasks, spending each one's gap and call time. Work starts when it has
// been queued and its lane is free. A wait moves the host to the end of what it waits for.
#include "run/timeline/timeline.h"

#include "run/timeline/durations.h"
#include "run/timeline/steps.h"

// Typical of a Hopper GPU: queueing a copy, a launch's way to the device, a wait's way back, and an
// event's time on the device.
static const double queue_us = 3, launch_latency_us = 2, wake_us = 3, event_us = 2;
// A wait shorter than this found its work done.
static const double blocked_us = 12;
// Typical of one core that copies pieces into a buffer.
static const double gather_bytes_per_us = 10e3;

enum { NO_TASK = -1 };

// The end of a chain of work.
typedef struct {
  double time;
  int task;
} Mark;

// The last wait for another thread or process.
typedef struct {
  uint32_t fix, step;
  double played, recorded;  // its end
} Delivery;

typedef struct {
  double now, recorded;
  Delivery delivery;
} HostClock;

typedef struct {
  const Timeline *timeline;
  HostClock hosts[MAX_HOSTS], *host;  // that of the task in hand
  Mark legacy, blocking;  // the last work on the legacy stream, and on those that order with it
  Mark lanes[MAX_LANES], slots[MAX_SLOTS + 1];
  bool steps_only;
} Player;

Timeline *timeline_new(void) {
  Timeline *timeline = g_new0(Timeline, 1);
  timeline->tasks = g_array_new(FALSE, TRUE, sizeof(Task));
  timeline->pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
  timeline->steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  timeline->hosts.count = 1;
  timeline->lanes = g_array_new(FALSE, FALSE, sizeof(Lane));
  return timeline;
}

void timeline_free(Timeline *timeline) {
  g_array_unref(timeline->tasks);
  g_array_unref(timeline->pieces);
  g_array_unref(timeline->steps);
  g_array_unref(timeline->lanes);
  g_free(timeline);
}

static Mark later(Mark a, Mark b) {
  return b.time > a.time ? b : a;
}

static inline Mark lane_end(const Player *player, uint16_t lane) {
  LaneKind kind = timeline_lane(player->timeline, lane)->kind;
  if (kind == LANE_INDEPENDENT) return player->lanes[lane];
  return later(player->lanes[lane], kind == LANE_LEGACY ? player->blocking : player->legacy);
}

static inline void extend_lane(Player *player, uint16_t lane, Mark end) {
  LaneKind kind = timeline_lane(player->timeline, lane)->kind;
  player->lanes[lane] = end;
  if (kind == LANE_LEGACY) player->legacy = later(player->legacy, end);
  if (kind == LANE_BLOCKING) player->blocking = later(player->blocking, end);
}

static void player_start(Player *player, const Timeline *timeline) {
  *player = (Player){timeline, .legacy = {0, NO_TASK}, .blocking = {0, NO_TASK}};
  player->host = player->hosts;
  for (unsigned host = 0; host < timeline->hosts.count; host++)
    player->hosts[host].now = player->hosts[host].recorded = timeline->host_starts[host];
  for (guint lane = 0; lane < timeline->lanes->len; lane++)
    extend_lane(player, lane, (Mark){timeline->backlog.lanes[lane], NO_TASK});
  for (guint slot = 0; slot < timeline->slot_count; slot++)
    player->slots[slot] = (Mark){timeline->backlog.slots[slot], NO_TASK};
}

static Mark everything(const Player *player) {
  Mark end = {0, NO_TASK};
  for (guint lane = 0; lane < player->timeline->lanes->len; lane++)
    end = later(end, player->lanes[lane]);
  return end;
}

static Mark device_end(const Player *player, int device) {
  Mark end = {0, NO_TASK};
  for (guint lane = 0; lane < player->timeline->lanes->len; lane++)
    if (timeline_lane(player->timeline, lane)->device == device)
      end = later(end, player->lanes[lane]);
  return end;
}

static Mark awaited(const Player *player, const Task *task) {
  if (task->kind == TASK_WAIT_DEVICE)
    return device_end(player, timeline_lane(player->timeline, task->lane)->device);
  if (task->kind == TASK_WAIT_ALL) return everything(player);
  return task->kind == TASK_WAIT_SLOT ? player->slots[task->slot] : lane_end(player, task->lane);
}

// A producer that is waited for again and again sets the pace, whatever else gets faster.
static void await_delivery(Player *player, const Task *task, const Piece *piece, double recorded) {
  enum { RECENT_STEPS = 16 };
  Delivery last = player->host->delivery;
  if (last.fix == piece->fix && task->step - last.step <= RECENT_STEPS)
    player->host->now = MAX(player->host->now, last.played + recorded - last.recorded);
  player->host->delivery = (Delivery){piece->fix, task->step, player->host->now, recorded};
}

static inline G_ALWAYS_INLINE void spend_gap(Player *player, const Task *task, const bool *fixes,
                                             bool spared) {
  double spent = 0;
  for (uint32_t i = 0; fixes && i < task->piece_count; i++) {
    const Piece *piece = task_piece(player->timeline, task, i);
    spent += piece->length;
    if (fixes[piece->fix]) continue;
    // A request is not over before its work is, nor may the steps' work hide behind a pause.
    if (piece->phase == PHASE_BETWEEN_REQUESTS ||
        (player->steps_only && piece->phase != PHASE_STEPS))
      player->host->now = MAX(player->host->now, everything(player).time);
    player->host->now += piece->length;
    if (piece->external) await_delivery(player, task, piece, player->host->recorded + spent);
  }
  if (!spared) player->host->now += MAX(task->gap - spent, 0);
  player->host->recorded += task->gap + (task->background ? 0 : task->waited);
}

// Does all but the host's waiting.
static inline G_ALWAYS_INLINE Times issue(Player *player, const Task *task, int index,
                                          const bool *fixes) {
  player->host = &player->hosts[task->host];
  bool fixed = fixes && fixes[task->stall];
  bool spared = fixes && (fixes[task->serves] || fixes[task->cause]);
  spend_gap(player, task, fixes, spared);
  Times times = {.call_start = player->host->now};
  if (fixes && fixes[task->waste]) return times;
  double call = task->call, device = fixed ? task->device_fixed : task->device;
  if (fixed) call = task_is_work(task) ? MIN(call, queue_us) : 0;
  if (spared && task->op != OP_GRAPH_LAUNCH) call = 0;
  if (fixed && task->gathered_bytes) {
    call = MIN(task->gathered_bytes / gather_bytes_per_us, task->waited);
    device = (double)task->gathered_bytes / BUS_BYTES_PER_US;
  }
  if (!task->background) player->host->now += call;
  if (task_is_work(task)) {
    double queued = player->host->now + launch_latency_us;
    times.start = MAX(lane_end(player, task->lane).time, queued);
    times.end = times.start + device;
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
  double done = awaited(player, task).time + (task->trails ? task->call : wake_us);
  player->host->now = MAX(player->host->now, done);
}

double timeline_play(const Timeline *timeline, Fixes fixes, Times *times) {
  Player player;
  player_start(&player, timeline);
  player.steps_only = fixes.steps_only;
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    bool aside = fixes.steps_only && task->phase != PHASE_STEPS;
    const bool *fixed = aside ? NULL : fixes.fixed;
    // Otherwise the steps' work could hide behind it.
    player.host = &player.hosts[task->host];
    if (aside && i && task[-1].phase == PHASE_STEPS)
      player.host->now = MAX(player.host->now, everything(&player).time);
    Times played = issue(&player, task, (int)i, fixed);
    if (!fixed || !(fixed[task->waste] || fixed[task->stall])) wait_for(&player, task);
    played.call_end = player.host->now;
    if (times) times[i] = played;
  }
  const HostList *hosts = &timeline->hosts;
  if (hosts->count == 1) return MAX(player.host->now, everything(&player).time);
  double total = 0;
  for (unsigned host = 0; host < hosts->count; host++)
    total += MAX(player.hosts[host].now, device_end(&player, hosts->devices[host]).time);
  return total / hosts->count;
}

double timeline_host_end(const Timeline *timeline, const Times *times, uint8_t host, guint before) {
  while (before-- > 0)
    if (timeline_task(timeline, before)->host == host) return times[before].call_end;
  return timeline->host_starts[host];
}

double timeline_length(const Timeline *timeline, const Times *times) {
  double length = G_MAXDOUBLE;
  for (unsigned host = 0; host < timeline->hosts.count; host++)
    length = MIN(length, timeline_host_end(timeline, times, host, timeline->tasks->len));
  return length;
}

void timeline_recall(const Timeline *timeline, Times *times, Backlog *left) {
  Player player;
  player_start(&player, timeline);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    times[i] = issue(&player, task, (int)i, NULL);
    if (task->kind == TASK_BLOCKING)
      times[i].end = times[i].start + task_busy_us(task, task->device);
    times[i].call_end = player.host->now = player.host->recorded;
  }
  double length = timeline_length(timeline, times);
  for (guint i = 0; left && i < timeline->lanes->len; i++)
    left->lanes[i] = MAX(player.lanes[i].time - length, 0);
  for (guint i = 0; left && i < timeline->slot_count; i++)
    left->slots[i] = MAX(player.slots[i].time - length, 0);
}

// For anchoring: the work that each piece of work had to wait for, if it did.
typedef struct {
  int after;
  bool anchored;
} Link;

static void shift_marks(Mark *marks, size_t count, int task, double change) {
  for (size_t i = 0; i < count; i++)
    if (marks[i].task == task) marks[i].time += change;
}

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
  shift_marks(&player->legacy, 1, end.task, change);
  shift_marks(&player->blocking, 1, end.task, change);
  shift_marks(player->lanes, player->timeline->lanes->len, end.task, change);
  shift_marks(player->slots, player->timeline->slot_count, end.task, change);
}

// On an idle device a sample is mostly the time that its events take, so it is only an upper bound.
static void anchor_work(Player *player, Link *links, const Task *task, int index, Times times) {
  double target = times.call_start + task->finish - event_us;
  if (task->queued || times.end > target + event_us)
    stretch(player, links, (Mark){times.end, index}, target);
}

// A collective's own length is measured, so its start tells when the work before it ended.
static void anchor_collective(Player *player, Link *links, const Task *task) {
  double call_start = player->host->now + task->gap,
         start = call_start + task->finish - task->device;
  if (task->queued) stretch(player, links, lane_end(player, task->lane), start);
}

// A wait that blocked tells when its work ended; any wait tells that it had ended.
static void anchor_wait(Player *player, Link *links, Task *task, Times times) {
  double target = times.call_start + task->waited - wake_us;
  Mark end = awaited(player, task);
  bool blocked = !task->unanchored && task->waited > task->call + blocked_us &&
                 end.time > times.call_start - task->waited;
  if (blocked || end.time > target) stretch(player, links, end, target);
  // What is left after the work's end is the call's own time.
  double done = awaited(player, task).time;
  task->trails = done < target - 1 && task->kind != TASK_BLOCKING;
  if (done < target - 1)
    task->call = task->waited - (float)(task->trails ? MAX(done - times.call_start, 0) : 0);
}

// The host's clock follows the recording here.
void timeline_anchor(Timeline *timeline) {
  Player player;
  player_start(&player, timeline);
  g_autofree Link *links = g_new0(Link, timeline->tasks->len);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    Task *task = &g_array_index(timeline->tasks, Task, i);
    bool timed_collective = task->collective && task->finish > 0;
    if (timed_collective) anchor_collective(&player, links, task);
    Mark before = task_is_work(task) ? lane_end(&player, task->lane) : (Mark){0, NO_TASK};
    Times times = issue(&player, task, (int)i, NULL);
    links[i].after = before.time >= times.start && !timed_collective ? before.task : NO_TASK;
    if (task->finish > 0 && task->kind == TASK_WORK)
      anchor_work(&player, links, task, (int)i, times);
    links[i].anchored |= timed_collective;
    if (task_waits(task) && !task->background) anchor_wait(&player, links, task, times);
    player.host->now = player.host->recorded;
  }
  double deadline = MAX(timeline->deadline, player.host->now);
  if (timeline->deadline && everything(&player).time > deadline)
    stretch(&player, links, everything(&player), deadline);
}
