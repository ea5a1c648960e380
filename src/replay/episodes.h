// From a drawn entry to the rows of its sample, for both back ends: n-step returns and hindsight.
//
// The next step of an entry lies num_envs positions on. An episode's ends are found by reading the
// flags, or in tracks the ages, outwards from the drawn entry. On the GPU a whole warp runs these
// functions together, and reads 32 steps at a time.
#pragma once

#include "replay/arithmetic.h"

#ifdef __CUDACC__
#define LANES 32
#define LANE ((int)(threadIdx.x % 32))
#define FIRST_LANE_WHERE(condition) (__ffs(__ballot_sync(~0u, condition)) - 1)
#define FROM_LANE(number, lane) from_bits(__shfl_sync(~0u, bits_of(number), lane))
#else
#define LANES 1
#define LANE 0
#define FIRST_LANE_WHERE(condition) ((condition) ? 0 : -1)
#define FROM_LANE(number, lane) (number)
#endif

// The slots that one sample's rows come from.
typedef struct {
  int64_t drawn;  // negative: there was nothing to draw
  int64_t last_step;
  int64_t goal;  // negative: not relabelled
} Sources;

SHARED float from_float16(uint16_t half) {
  int exponent = half >> 10 & 31, mantissa = half & 1023;
  float size = exponent == 31 ? (mantissa ? NAN : INFINITY)
               : exponent     ? (float)(1024 + mantissa) * (float)(1 << exponent) * 0x1p-25f
                              : (float)mantissa * 0x1p-24f;
  return half >> 15 ? -size : size;
}

SHARED float from_bfloat16(uint16_t half) {
  uint32_t bits = (uint32_t)half << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

SHARED double number_at(const Column *column, int64_t slot, int index) {
  const char *row = column->rows + slot * column->row_bytes;
  switch (column->dtype) {
    case GG_REPLAY_FLOAT32:
      return ((const float *)row)[index];
    case GG_REPLAY_FLOAT16:
      return from_float16(((const uint16_t *)row)[index]);
    case GG_REPLAY_BFLOAT16:
      return from_bfloat16(((const uint16_t *)row)[index]);
    case GG_REPLAY_INT32:
      return ((const int32_t *)row)[index];
    case GG_REPLAY_INT64:
      return (double)((const int64_t *)row)[index];
    case GG_REPLAY_FLOAT64:
      return ((const double *)row)[index];
    case GG_REPLAY_INT8:
      return ((const int8_t *)row)[index];
    case GG_REPLAY_INT16:
      return ((const int16_t *)row)[index];
    default:
      return ((const uint8_t *)row)[index];
  }
}

SHARED bool is_set(const Column *flag, int64_t slot) {
  return flag->rows && number_at(flag, slot, 0) != 0;
}

SHARED bool same_episode(const Column *id, int64_t slot, const Column *other_id, int64_t other) {
  if (!id->rows) return true;
  if (id->dtype != GG_REPLAY_INT64) return number_at(id, slot, 0) == number_at(other_id, other, 0);
  return ((const int64_t *)id->rows)[slot] == ((const int64_t *)other_id->rows)[other];
}

// Whether this position and the environment's next are both stored, and of one episode.
SHARED bool continues(const Episodes *episodes, const Window *window, int64_t position) {
  if (position < 0 || position + episodes->num_envs >= window->size) return false;
  int64_t slot = slot_at(window, position), next = slot_at(window, position + episodes->num_envs);
  if (episodes->ages) return episodes->ages[next] > 0;
  return !is_set(&episodes->terminated, slot) && !is_set(&episodes->truncated, slot) &&
         same_episode(&episodes->episode_id, slot, &episodes->episode_id, next);
}

// How many stored steps of the episode follow the position (direction 1) or precede it (-1).
SHARED int64_t steps_beside(const Episodes *episodes, const Window *window, int64_t position,
                            int direction, int64_t limit) {
  int64_t stride = direction * episodes->num_envs;
  int64_t first = direction > 0 ? position : position + stride;
  for (int64_t steps = 0;; steps += LANES) {
    int64_t mine = steps + LANE;
    int end =
        FIRST_LANE_WHERE(mine >= limit || !continues(episodes, window, first + mine * stride));
    if (end >= 0) return steps + end;
  }
}

// The position whose achieved goal becomes this sample's goal, or -1.
SHARED int64_t choose_goal(const Episodes *episodes, const Window *window, int64_t position,
                           Random random) {
  if (random.word[2] >= episodes->relabel_below) return -1;
  int64_t after = steps_beside(episodes, window, position, 1, window->size);
  if (episodes->strategy == GG_REPLAY_FINAL) return position + after * episodes->num_envs;
  int64_t before = episodes->strategy == GG_REPLAY_EPISODE
                       ? steps_beside(episodes, window, position, -1, window->size)
                       : 0;
  int64_t choice = (int64_t)((uint64_t)(before + 1 + after) * random.word[3] >> 32);
  return position + (choice - before) * episodes->num_envs;
}

SHARED float reward_at(const Episodes *episodes, int64_t slot, int64_t goal_slot) {
  if (goal_slot < 0) return ((const float *)episodes->reward.rows)[slot];
  double squared = 0;
  for (int i = 0; i < episodes->goal_length; i++) {
    double gap =
        number_at(&episodes->achieved, slot, i) - number_at(&episodes->achieved, goal_slot, i);
    squared += gap * gap;
  }
  return squared <= episodes->squared_tolerance ? episodes->success_reward
                                                : episodes->failure_reward;
}

typedef struct {
  float reward, discount;
  int32_t steps;
} Return;

SHARED Return sum_rewards(const Episodes *episodes, const Window *window, int64_t position,
                          Sources *sources) {
  int64_t later = steps_beside(episodes, window, position, 1, episodes->n_step - 1);
  Return sum = {0, 1, (int32_t)later + 1};
  sources->last_step = slot_at(window, position + later * episodes->num_envs);
  bool terminated = is_set(&episodes->terminated, sources->last_step);
  for (int64_t first = 0; first <= later; first += LANES) {  // read together, summed in order
    int64_t slot = slot_at(window, position + at_most(first + LANE, later) * episodes->num_envs);
    float mine = reward_at(episodes, slot, sources->goal);
    for (int lane = 0; lane < LANES && first + lane <= later; lane++) {
      sum.reward += sum.discount * (float)FROM_LANE(mine, lane);
      sum.discount *= episodes->gamma;
    }
  }
  if (terminated) sum.discount = 0;
  return sum;
}

// Writes all outputs of the index-th sample but its weight and copied rows, unless `silent`.
// A negative position stands for an empty draw.
SHARED Sources describe_sample(const Store *store, const Described *to, const Window *window,
                               int64_t index, int64_t position, Random random, bool relabel,
                               bool silent) {
  const Episodes *episodes = &store->episodes;
  Sources sources = {-1, -1, -1};
  Return sum = {0, 0, 0};
  int64_t goal = -1;
  if (position >= 0) {
    sources.drawn = sources.last_step = slot_at(window, position);
    if (relabel) goal = choose_goal(episodes, window, position, random);
    if (goal >= 0) sources.goal = slot_at(window, goal);
    if (episodes->reward.rows) sum = sum_rewards(episodes, window, position, &sources);
  }
  if (silent) return sources;
  to->ids[index] = position < 0 ? -1 : window->oldest_id + position;
  if (to->goal_ids) to->goal_ids[index] = goal < 0 ? -1 : window->oldest_id + goal;
  if (to->rewards) to->rewards[index] = sum.reward;
  if (to->steps) {
    to->steps[index] = sum.steps;
    to->discounts[index] = sum.discount;
  }
  return sources;
}

// Where a column, or a piece of one, is copied from.
SHARED const char *source_row(const Episodes *episodes, const Column *column, Sources sources) {
  if (column->origin == FROM_GOAL && sources.goal >= 0) {
    return episodes->achieved.rows + (column->rows - episodes->goal.rows) +
           sources.goal * column->row_bytes;
  }
  int64_t slot = column->origin == FROM_LAST_STEP ? sources.last_step : sources.drawn;
  return column->rows + slot * column->row_bytes;
}
