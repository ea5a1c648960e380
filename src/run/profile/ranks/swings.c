// A delay may come after its step's last collective. So the sums are over rounds, which are as long
// as a step and end with the collective in which the ranks wait most.
#include "run/profile/ranks/swings.h"

#include "run/timeline/collectives.h"

enum { MAX_POSITIONS = 1024 };

Swings swings_new(void) {
  return (Swings){g_array_new(FALSE, TRUE, sizeof(Swing)),
                  .device = g_array_new(FALSE, TRUE, sizeof(Swing))};
}

void swings_clear(Swings *swings) {
  g_array_unref(swings->host);
  g_array_unref(swings->device);
}

Swing *swing_at(GArray *swings, uint32_t id) {
  if (id >= swings->len) g_array_set_size(swings, id + 1);
  return &g_array_index(swings, Swing, id);
}

// Counts a step's collectives. Starts as zeros.
typedef struct {
  uint32_t step, seen;
} Position;

static uint32_t position_of(Position *at, const Task *task) {
  if (task->step != at->step) *at = (Position){task->step, 0};
  return at->seen++;
}

static uint32_t most_varied_position(const Timeline *timeline) {
  struct {
    double calls, us, least_us;
  } all[MAX_POSITIONS] = {0};
  Position at = {0};
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    uint32_t own = task_is_steady_collective(task) ? position_of(&at, task) : MAX_POSITIONS;
    if (own >= MAX_POSITIONS) continue;
    all[own].least_us = all[own].calls++ ? MIN(all[own].least_us, task->device) : task->device;
    all[own].us += task->device;
  }
  uint32_t best = 0;
  double most_us = 0;
  for (uint32_t own = 0; own < MAX_POSITIONS; own++) {
    double us = all[own].us - all[own].calls * all[own].least_us;
    if (us > most_us) best = own;
    most_us = MAX(most_us, us);
  }
  return best;
}

static void add(Swing *swing, double us, double collectives_us) {
  swing->us += us;
  swing->by_collectives += us * collectives_us;
}

// The time that a call waits for the device is the effect of a late rank, so it is left out.
static void add_task(Swings *swings, const Timeline *timeline, const Task *task,
                     double collectives_us) {
  if (task->phase != PHASE_STEPS) {
    add(&swings->asides[task->phase], task->gap + task->call, collectives_us);
    return;
  }
  for (uint32_t i = 0; i < task->piece_count; i++) {
    const Piece *piece = task_piece(timeline, task, i);
    add(piece->phase == PHASE_STEPS ? swing_at(swings->host, piece->fix)
                                    : &swings->asides[piece->phase],
        piece->length, collectives_us);
  }
  if (task->stall && !task->trails && !task_is_work(task))
    add(swing_at(swings->host, task->stall), task->call, collectives_us);
  if (task_is_work(task) && !task->collective)
    add(swing_at(swings->device, task->site), task->device, collectives_us);
}

void swings_add(Swings *swings, PeerTotals *totals, const Timeline *timeline) {
  uint32_t last_position = most_varied_position(timeline);
  Position at = {0};
  double us = 0;
  for (guint i = 0, first = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    if (!task_is_steady_collective(task)) continue;
    us += task->device;
    if (position_of(&at, task) != last_position) continue;
    // The first round began in another timeline.
    if (first) {
      for (guint j = first; j <= i; j++) add_task(swings, timeline, timeline_task(timeline, j), us);
      totals->rounds++;
      totals->rounds_us += us;
    }
    first = i + 1;
    us = 0;
  }
}
