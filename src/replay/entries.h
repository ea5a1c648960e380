// From an id or a drawn slot to an entry and its rows, in a plain ring or in tracks, for both back
// ends.
#pragma once

#include "replay/tracks.h"

typedef struct {
  Window window;
  int64_t position;  // outside the window if the entry is not stored
} Place;

SHARED Place place_of_id(const Store *store, const State *state, int64_t id, bool tracked) {
  Place place = {window_of(state, store->capacity), 0};
  if (tracked) {
    int64_t env = id < 0 ? 0 : id % store->episodes.num_envs;
    place.window = window_of_track(store, state, store->tracks.of_env[env]);
  }
  place.position = id < 0 ? -1 : id - place.window.oldest_id;
  return place;
}

// An entry to read by id. Its position is -1 if it can't be.
SHARED Place readable_place(const Store *store, const State *state, int64_t id) {
  bool tracked = has_tracks(store);
  Place place = place_of_id(store, state, id, tracked);
  bool stored = place.position >= 0 && place.position < place.window.size;
  if (!stored || (tracked && !is_readable(store, &place.window, place.position))) {
    place.position = -1;
  }
  return place;
}

// A slot that was drawn from tracks, or -1.
SHARED Place place_of_slot(const Store *store, const State *state, int64_t slot) {
  Track track = store->tracks.of_env[slot < 0 ? 0 : env_of(store, slot)];
  Place place = {window_of_track(store, state, track), -1};
  if (slot >= 0) place.position = position_of(&place.window, slot);
  return place;
}

// ---- Updating ----

typedef struct {
  uint64_t *skipped;  // the counter of the reason to skip the update, or NULL to apply it
  int64_t slot;
} Target;

SHARED bool is_valid_error(const Store *store, float error) {
  return error <= store->scale.max_error && error >= -store->scale.max_error;
}

// A priority, which an update must load anyway, nearly always settles it.
SHARED bool holds_drawable(const Store *store, int64_t slot) {
  return store->tree.levels[0][slot] || store->tracks.drawable.levels[0][slot];
}

SHARED Target target_of(const Store *store, const State *state, int64_t id, float error,
                        bool tracked) {
  State *counters = &store->tables->state;
  Place place = place_of_id(store, state, id, tracked);
  bool stored = place.position >= 0 && place.position < place.window.size;
  Target target = {NULL, stored ? slot_at(&place.window, place.position) : 0};
  if (id < 0 || place.position >= place.window.size) {
    target.skipped = &counters->invalid_ids;
  } else if (!stored || (tracked && !holds_drawable(store, target.slot))) {
    target.skipped = &counters->stale_ids;
  } else if (!is_valid_error(store, error)) {
    target.skipped = &counters->invalid_errors;
  }
  return target;
}

// How many steps of a sequence follow its first.
SHARED int32_t steps_after(const Store *store, const Place *place) {
  for (int32_t steps = 0;; steps += LANES) {
    int32_t mine = steps + LANE + 1;
    int end = FIRST_LANE_WHERE(mine >= store->tracks.sequence ||
                               !reaches(store, &place->window, place->position, mine));
    if (end >= 0) return steps + end;
  }
}

enum { SUMS = 32 };  // running sums, joined in pairs: one order of additions for both back ends

typedef struct {
  double sum, largest;
} Sizes;

SHARED Sizes join_sizes(Sizes a, Sizes b) {
  Sizes both = {a.sum + b.sum, a.largest > b.largest ? a.largest : b.largest};
  return both;
}

SHARED Sizes sizes_of(const float *errors, int32_t count) {
  Sizes sizes[SUMS / LANES] = {{0, 0}};
  for (int32_t i = LANE; i < count; i += LANES) {
    Sizes one = {fabsf(errors[i]), fabsf(errors[i])};
    sizes[i % (SUMS / LANES)] = join_sizes(sizes[i % (SUMS / LANES)], one);
  }
  for (int gap = SUMS / 2; gap > 0; gap /= 2) {
#ifdef __CUDACC__
    Sizes other = {from_bits(__shfl_xor_sync(~0u, bits_of(sizes[0].sum), gap)),
                   from_bits(__shfl_xor_sync(~0u, bits_of(sizes[0].largest), gap))};
    sizes[0] = join_sizes(sizes[0], other);
#else
    for (int i = 0; i < gap; i++) sizes[i] = join_sizes(sizes[i], sizes[i + gap]);
#endif
  }
  return sizes[0];
}

// One error for the index-th sequence, from those of its steps (Kapturowski and others, 2019).
SHARED float sequence_error(const Store *store, const StepsCall *call, int64_t index) {
  Place place = readable_place(store, &store->tables->state, call->ids[index]);
  if (place.position < 0) return 0;
  int32_t count = steps_after(store, &place) + 1;
  const float *errors = call->errors + (index + 1) * call->width - store->tracks.sequence;
  Sizes sizes = sizes_of(errors, count);
  double share = store->tracks.max_share;
  return (float)(share * sizes.largest + (1 - share) * sizes.sum / count);
}

// ---- Reading ----

// An entry, and how far its episode goes around it.
typedef struct {
  Sources sources;
  int32_t age, last_age;  // of the drawn step, and of the last of n
  int32_t after;          // steps of its sequence after the drawn one
} Pick;

// As describe_sample, with the mask.
SHARED Pick pick_entry(const Store *store, const gg_replay_batch *into, const Place *place,
                       int64_t index, Random random, bool relabel, bool writes) {
  Described to = {
      into->ids, into->goal_ids, into->discounts, into->steps,
      store->episodes.reward.rows ? (float *)into->columns[store->reward_column] : NULL};
  Pick pick = {describe_sample(store, &to, &place->window, index, place->position, random, relabel,
                               !writes || LANE != 0),
               0, 0, 0};
  const Tracks *tracks = &store->tracks;
  bool found = pick.sources.drawn >= 0;
  if (found && has_tracks(store)) {
    pick.age = store->episodes.ages[pick.sources.drawn];
    pick.last_age = store->episodes.ages[pick.sources.last_step];
  }
  if (!tracks->sequence) return pick;
  if (found) pick.after = steps_after(store, place);
  for (int32_t i = LANE; writes && i < steps_in_sample(store); i += LANES) {
    int32_t step = i - tracks->burn_in;
    into->mask[index * steps_in_sample(store) + i] =
        found && step >= -pick.age && step <= pick.after;
  }
  return pick;
}

// One of the rows that a sample has of a column: steps_in_sample stacks, each oldest frame first.
// NULL stands for zeros.
SHARED const char *picked_row(const Store *store, const Column *column, const Pick *pick,
                              uint32_t row) {
  int32_t step = (int32_t)(row / column->stack) - store->tracks.burn_in;
  int32_t back = column->stack - 1 - (int32_t)(row % column->stack);
  if (pick->sources.drawn < 0 || step < -pick->age || step > pick->after) return NULL;
  if (column->origin == FROM_GOAL) return source_row(&store->episodes, column, pick->sources);
  bool from_last = column->origin == FROM_LAST_STEP;
  int32_t age = from_last ? pick->last_age : pick->age, offset = step + column->later - back;
  if (offset < -age && column->zero_padded) return NULL;
  int64_t slot = from_last ? pick->sources.last_step : pick->sources.drawn;
  return column->rows + slot_beside(store, slot, offset < -age ? -age : offset) * column->row_bytes;
}
