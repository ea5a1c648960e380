// Runs a block of instrumented code, with a fiber for each thread.
//
// A wavefront moves in lockstep. Its lanes pause wherever they can see each other (shuffles, votes,
// barriers, atomics, shared and volatile memory) and at the end of each loop iteration. The lanes
// that are earliest in the code then go on together. The program is compiled without optimization,
// so code addresses follow the source, and lanes that branched apart meet again where hardware's
// do.
#include "lanes.h"

enum {
  STEPS_PER_TURN = 1 << 16,  // of one wavefront, before the next has its turn
  POLLS_PER_TURN = 256,
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define FOR_LANES(i, set) \
  for (uint64_t left_ = (set), i; left_ && (i = __builtin_ctzll(left_), 1); left_ &= left_ - 1)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
  Lane *lanes;
  uint64_t live;
  uint64_t at_barrier;  // while this is not 0, the wavefront waits
} Wave;

static int compare_places(const Lane *a, const Lane *b) {
  int depth = a->depth < b->depth ? a->depth : b->depth;
  for (int i = 0; i <= depth && i < PATH_DEPTH; i++) {
    if (a->path[i] != b->path[i]) return a->path[i] < b->path[i] ? -1 : 1;
  }
  return b->depth - a->depth;  // inside a call is before its return
}

// The lanes of a set that are earliest in the code, or with `direction` -1, latest.
static uint64_t foremost(const Wave *wave, uint64_t set, int direction) {
  uint64_t group = 0;
  const Lane *best = NULL;
  FOR_LANES(i, set) {
    int order = best ? direction * compare_places(&wave->lanes[i], best) : -1;
    if (order < 0) {
      best = &wave->lanes[i];
      group = 0;
    }
    if (order <= 0) group |= 1ull << i;
  }
  return group;
}

// On NVIDIA's GPUs each lane waits by itself: at a barrier, or for the lanes that its mask names.
static uint64_t next_independent(const Wave *wave, int direction) {
  uint64_t in[LANE_DONE + 1] = {0};
  FOR_LANES(i, wave->live) in[wave->lanes[i].state] |= 1ull << i;
  uint64_t shuffling = in[LANE_SHUFFLE], matching = in[LANE_MATCH], able = in[LANE_READY];
  FOR_LANES(i, shuffling | matching) {
    uint64_t peers = shuffling >> i & 1 ? shuffling : matching;
    if (!(wave->lanes[i].mask & wave->live & ~peers)) able |= 1ull << i;
  }
  if (!able) return shuffling | matching ? foremost(wave, shuffling | matching, 1) : wave->live;
  uint64_t group = foremost(wave, able, direction);
  FOR_LANES(i, group & (shuffling | matching)) group |= wave->lanes[i].mask & wave->live;
  return group;
}

static void exchange(Wave *wave, uint64_t group) {
  uint64_t wanted = 0, equal = 0;  // a vote asks the same of every lane
  bool known = false;
  FOR_LANES(i, group) {
    Lane *lane = &wave->lanes[i];
    uint64_t peers = lane->mask ? group & lane->mask : group;
    if (lane->state == LANE_SHUFFLE) {
      lane->result = group >> lane->operand & 1 ? wave->lanes[lane->operand].value : 0;
    } else if (lane->state == LANE_MATCH) {
      if (!known || wanted != lane->operand) {
        known = true, wanted = lane->operand, equal = 0;
        FOR_LANES(j, group) equal |= (uint64_t)(wave->lanes[j].value == wanted) << j;
      }
      lane->result = equal & peers;
    }
  }
}

// Runs until the wavefront ends, reaches a barrier or has had its turn.
static void run_wave(Wave *wave) {
  emu_machine.polls = 0;
  for (int step = 0; wave->live && !wave->at_barrier && step < STEPS_PER_TURN; step++) {
    // NVIDIA's GPUs let other lanes pass those that spin. AMD's do not.
    bool spinning = emu_machine.polls > POLLS_PER_TURN;
    uint64_t group = emu_machine.launch->independent_lanes
                         ? next_independent(wave, spinning ? -1 : 1)
                         : foremost(wave, wave->live, 1);
    LaneState state = wave->lanes[__builtin_ctzll(group)].state;
    if (state == LANE_BARRIER) {
      wave->at_barrier = group;
      return;
    }
    if (state != LANE_READY) exchange(wave, group);
    Lane *turn[65], **end = turn;
    FOR_LANES(i, group) *end++ = &wave->lanes[i];
    *end = NULL;
    emu_resume(turn);
    FOR_LANES(i, group) {
      if (wave->lanes[i].state == LANE_DONE) wave->live &= ~(1ull << i);
    }
    if (spinning) return;
  }
}

static void open_barrier(Wave *waves, unsigned count) {
  uint64_t votes = 0;
  for (Wave *wave = waves; wave < waves + count; wave++) {
    FOR_LANES(i, wave->at_barrier) votes += wave->lanes[i].value;
  }
  for (Wave *wave = waves; wave < waves + count; wave++) {
    FOR_LANES(i, wave->at_barrier) {
      wave->lanes[i].state = LANE_READY;
      wave->lanes[i].result = votes;
    }
    wave->at_barrier = 0;
  }
}

void emu_run_lockstep(unsigned threads) {
  Lane *lanes = emu_machine.lanes;
  Wave waves[EMU_MAX_THREADS / 32] = {0};
  unsigned width = emu_width(), count = (threads + width - 1) / width;
  for (unsigned i = 0; i < threads; i++) {
    lanes[i].state = LANE_READY;
    lanes[i].index = i;
    lanes[i].thread =
        (struct uint3){i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
    waves[i / width].lanes = &lanes[i - i % width];
    waves[i / width].live |= 1ull << i % width;
  }
  for (bool alive = true; alive;) {
    bool all_wait = true;
    alive = false;
    for (unsigned i = 0; i < count; i++) {
      Wave *wave = &waves[emu_machine.mirrored ? count - 1 - i : i];
      run_wave(wave);
      alive |= wave->live != 0;
      all_wait &= !wave->live || wave->at_barrier;
    }
    if (all_wait) open_barrier(waves, count);
  }
}
