// Buffers in which each environment has a ring of its own, its track, for both back ends. They
// serve independent environments, frames and sequences.
//
// The tracks are interleaved as in the plain ring, so an entry's next step still lies num_envs
// slots on. Each environment sees the Window that the plain ring would have if all the others had
// kept pace with it, and episodes.h works on that unchanged.
//
// A slot's age counts the steps of its episode before it. Ages only grow by one within an episode,
// so one load tells whether any two slots of a track share an episode.
//
// A step's next frame goes into the slot after it, as a filler. The next step moves into that slot,
// unless it begins an episode; so an episode's last frame is kept, and no other is kept twice.
#pragma once

#include "replay/episodes.h"

enum { FILLER = -1 };  // the age of a slot that holds only frames

SHARED Window window_of_track(const Store *store, const State *state, Track track) {
  int64_t num_envs = store->episodes.num_envs;
  return window_at(first_tracked_id(store, state), track.used * num_envs, track.head * num_envs,
                   store->capacity);
}

SHARED int64_t env_of(const Store *store, int64_t slot) {
  return (uint32_t)slot % (uint32_t)store->episodes.num_envs;
}

// The slot that lies `steps` on in the same track; less than a whole track either way.
SHARED int64_t slot_beside(const Store *store, int64_t slot, int64_t steps) {
  slot += steps * store->episodes.num_envs;
  return slot < 0 ? slot + store->capacity : wrap(slot, store->capacity);
}

// ---- Adding ----

// The environment that the member-th row of each round is for, or -1.
SHARED int64_t env_of_member(const Store *store, const TrackCall *call, int64_t member) {
  if (call->mask) return call->mask[member] ? member : -1;
  int64_t env = call->indices ? call->indices[member] : member;
  return env >= 0 && env < store->episodes.num_envs ? env : -1;
}

// The row of a column that was passed to the add, as if it were stored.
SHARED Column as_given(Column column, const TrackCall *call, int index) {
  column.rows = index < 0 ? NULL : (char *)call->rows[index];
  return column;
}

SHARED bool ends_episode(const Store *store, const TrackCall *call, int64_t row) {
  Column terminated = as_given(store->episodes.terminated, call, call->terminated);
  Column truncated = as_given(store->episodes.truncated, call, call->truncated);
  return is_set(&terminated, row) || is_set(&truncated, row);
}

// The slot of an open track's latest step, or with `later` of the filler after it.
SHARED int64_t latest_slot(const Store *store, Track track, int64_t env, bool later) {
  int64_t head = track.head * store->episodes.num_envs + env;
  return slot_beside(store, head, later ? -1 : -1 - store->tracks.has_fillers);
}

// Whether a row has the episode id of the step before it: that of the round before, or for the
// first round the track's latest.
SHARED bool keeps_episode_id(const Store *store, const TrackCall *call, Track track, int64_t env,
                             int64_t row) {
  const Column *stored = &store->episodes.episode_id;
  Column given = as_given(*stored, call, call->episode_id);
  if (row >= call->members) return same_episode(&given, row, &given, row - call->members);
  return same_episode(&given, row, stored, latest_slot(store, track, env, false));
}

// Likewise, the next frame of the step before a row, which the row's own frame should be.
SHARED const char *frame_before(const Store *store, const TrackCall *call, const Column *column,
                                int index, Track track, int64_t env, int64_t row) {
  if (row >= call->members) {
    return call->rows[call->next_of[index]] + (row - call->members) * column->row_bytes;
  }
  return column->rows + latest_slot(store, track, env, true) * column->row_bytes;
}

typedef struct {
  uint32_t slot;
  bool follows;  // it goes on with an episode, so its frames are there already
} Placement;

// Finds the slot of a track's next step, and sets its age. `matches` says that its episode id and
// frames fit the step before.
SHARED Placement place_step(const Store *store, Track *track, int64_t env, bool matches,
                            bool ends) {
  const Tracks *tracks = &store->tracks;
  bool follows = track->open && matches && track->age < INT32_MAX;
  int taken = tracks->has_fillers && !follows ? 2 : 1;
  track->used += taken;
  track->head = wrap(track->head + taken, tracks->length);
  track->age = follows ? track->age + 1 : 0;
  track->open = !ends;
  Placement placement = {(uint32_t)latest_slot(store, *track, env, false), follows};
  store->episodes.ages[placement.slot] = track->age;
  if (tracks->has_fillers) store->episodes.ages[latest_slot(store, *track, env, true)] = FILLER;
  return placement;
}

// Where a row of a column goes, or NULL if it is there already.
SHARED char *destination(const Store *store, const TrackCall *call, const Column *column, int index,
                         Placement placement) {
  if (placement.follows && call->next_of[index] >= 0) return NULL;
  return column->rows + slot_beside(store, placement.slot, column->later) * column->row_bytes;
}

// ---- What may be read, and what drawn ----

// A step, with all that its stack and burn-in need from before it.
SHARED bool is_readable(const Store *store, const Window *window, int64_t position) {
  int32_t age = store->episodes.ages[slot_at(window, position)];
  return age != FILLER &&
         at_most(age, store->tracks.history) * store->episodes.num_envs <= position;
}

// Whether the slot `steps` on from a position is stored, and of the same episode.
SHARED bool reaches(const Store *store, const Window *window, int64_t position, int64_t steps) {
  const int32_t *ages = store->episodes.ages;
  int64_t other = position + steps * store->episodes.num_envs;
  return other < window->size &&
         ages[slot_at(window, other)] == ages[slot_at(window, position)] + steps;
}

// A sequence is held back until it can grow no more, so that it is the same when it is updated.
SHARED bool is_drawable(const Store *store, const Window *window, Track track, int64_t position) {
  const Tracks *tracks = &store->tracks;
  if (!is_readable(store, window, position)) return false;
  if (!tracks->sequence) return true;
  if (store->episodes.ages[slot_at(window, position)] % tracks->stride) return false;
  if (reaches(store, window, position, tracks->sequence - 1)) return true;
  int64_t to_latest =
      (window->size - 1 - position) / store->episodes.num_envs - tracks->has_fillers;
  return !tracks->whole_only && !(track.open && reaches(store, window, position, to_latest));
}

// The steps of a track that an add may have made drawable or not, counted from its oldest: the
// first `oldest`, whose history it may have overwritten, and those from `newest` on.
typedef struct {
  Window window;
  int64_t oldest, newest, count;
  int64_t fresh;  // the first whose slot the add has taken
} Unsettled;

SHARED Unsettled unsettled_by(const Store *store, const State *state, Track before, Track after) {
  const Tracks *tracks = &store->tracks;
  int64_t stored = at_most(after.used, tracks->length), fresh = stored - (after.used - before.used);
  int64_t newest = fresh - tracks->has_fillers - tracks->sequence;
  newest = newest < 0 ? 0 : newest;
  int64_t oldest = after.used > tracks->length ? at_most(tracks->history, newest) : 0;
  Unsettled steps = {window_of_track(store, state, after), oldest, newest, oldest + stored - newest,
                     fresh};
  return steps;
}

// What the levels above a slot must be told, in the two trees.
typedef struct {
  int64_t slot;
  uint64_t priority, drawable;
} Change;

// Sets the leaves of the index-th unsettled step. It begins at the highest priority when it
// becomes drawable.
SHARED Change settle(const Store *store, const Unsettled *steps, Track track, int64_t env,
                     int64_t index, uint64_t highest) {
  int64_t step = index < steps->oldest ? index : index - steps->oldest + steps->newest;
  int64_t position = step * store->episodes.num_envs + env;
  int64_t slot = slot_at(&steps->window, position);
  uint64_t *priority = &store->tree.levels[0][slot], *was = &store->tracks.drawable.levels[0][slot];
  uint64_t drawable = is_drawable(store, &steps->window, track, position);
  uint64_t wanted = !drawable ? 0 : *was && step < steps->fresh ? *priority : highest;
  Change change = {slot, wanted - *priority, drawable - *was};
  *priority = wanted;
  *was = drawable;
  return change;
}
