// The public calls that read the device's counters and priorities, and so wait for it.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "replay/buffer.h"
#include "replay/tracks.h"

gg_replay_result read_state(gg_replay *buffer, State *state) {
  return buffer->backend->read(buffer, state, &buffer->store.tables->state, sizeof *state);
}

gg_replay_result gg_replay_size(gg_replay *buffer, int64_t *size) {
  int64_t capacity = buffer->store.capacity;
  if (buffer->captured || (buffer->masked && buffer->added < capacity)) {
    State state;
    TRY(read_state(buffer, &state));
    buffer->added = state.added;
    buffer->masked = false;
  }
  *size = at_most(buffer->added, capacity);
  return GG_REPLAY_OK;
}

static gg_replay_result count_drawable(gg_replay *buffer, const State *state, int64_t *count) {
  *count = window_of(state, buffer->store.capacity).size;
  if (!has_tracks(&buffer->store)) return GG_REPLAY_OK;
  const Tree *tree = &buffer->store.tracks.drawable;
  int64_t top[MAX_FANOUT], fanout = 1 << buffer->backend->fanout_bits;
  TRY(buffer->backend->read(buffer, top, tree->levels[tree->level_count - 1],
                            fanout * sizeof *top));
  *count = 0;
  for (int i = 0; i < fanout; i++) *count += top[i];
  return GG_REPLAY_OK;
}

static double priority_step(const gg_replay *buffer) {
  return ldexp(1, -(int)buffer->store.scale.fraction_bits);
}

gg_replay_result gg_replay_read_status(gg_replay *buffer, gg_replay_status *status) {
  State state;
  TRY(read_state(buffer, &state));
  int64_t size;
  TRY(count_drawable(buffer, &state, &size));
  *status = (gg_replay_status){.capacity = buffer->store.capacity,
                               .size = size,
                               .added = state.cleared + state.added,
                               .samples = state.samples,
                               .empty_samples = state.empty_samples,
                               .stale_ids = state.stale_ids,
                               .invalid_ids = state.invalid_ids,
                               .invalid_errors = state.invalid_errors,
                               .memory_bytes = buffer->memory_bytes,
                               .beta = state.beta,
                               .highest_priority = state.highest * priority_step(buffer),
                               .priority_step = priority_step(buffer),
                               .max_error = buffer->store.scale.max_error};
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_read_priorities(gg_replay *buffer, int64_t first_id, int64_t count,
                                           double *priorities) {
  REQUIRE(!has_tracks(&buffer->store), "this buffer's ids have gaps: use gg_replay_read_entries");
  State state;
  TRY(read_state(buffer, &state));
  Window window = window_of(&state, buffer->store.capacity);
  int64_t end = window.oldest_id + window.size;
  REQUIRE(first_id >= window.oldest_id && count >= 0 && count <= end - first_id,
          "only ids from %ld up to %ld are stored", window.oldest_id, end);
  if (count == 0) return GG_REPLAY_OK;
  const uint64_t *leaves = buffer->store.tree.levels[0];
  int64_t slot = slot_at(&window, first_id - window.oldest_id);
  int64_t ahead = at_most(count, window.capacity - slot);
  TRY(buffer->backend->read(buffer, priorities, leaves + slot, ahead * sizeof *leaves));
  TRY(buffer->backend->read(buffer, priorities + ahead, leaves, (count - ahead) * sizeof *leaves));
  for (int64_t i = 0; i < count; i++) {
    uint64_t units;
    memcpy(&units, &priorities[i], sizeof units);
    priorities[i] = units * priority_step(buffer);
  }
  return GG_REPLAY_OK;
}

typedef struct {
  int64_t id;
  uint64_t priority;
} Entry;

static int by_id(const void *a, const void *b) {
  int64_t first = ((const Entry *)a)->id, second = ((const Entry *)b)->id;
  return (first > second) - (first < second);
}

// `leaves` has room for those of both trees.
static gg_replay_result list_tracks(gg_replay *buffer, const State *state, Track *tracks,
                                    uint64_t *leaves, Entry *entries) {
  const Store *store = &buffer->store;
  int64_t capacity = store->capacity, count = 0;
  uint64_t *drawable = leaves + capacity;
  TRY(buffer->backend->read(buffer, tracks, store->tracks.of_env,
                            store->episodes.num_envs * sizeof *tracks));
  TRY(buffer->backend->read(buffer, leaves, store->tree.levels[0], capacity * sizeof *leaves));
  TRY(buffer->backend->read(buffer, drawable, store->tracks.drawable.levels[0],
                            capacity * sizeof *leaves));
  for (int64_t slot = 0; slot < capacity; slot++) {
    if (!drawable[slot]) continue;
    Window window = window_of_track(store, state, tracks[env_of(store, slot)]);
    entries[count++] = (Entry){window.oldest_id + position_of(&window, slot), leaves[slot]};
  }
  qsort(entries, count, sizeof *entries, by_id);
  return GG_REPLAY_OK;
}

static gg_replay_result read_tracks(gg_replay *buffer, const State *state, int64_t count,
                                    int64_t *ids, double *priorities) {
  Track *tracks = malloc(buffer->store.episodes.num_envs * sizeof *tracks);
  uint64_t *leaves = malloc(2 * buffer->store.capacity * sizeof *leaves);
  Entry *entries = calloc(buffer->store.capacity, sizeof *entries);
  gg_replay_result result = tracks && leaves && entries
                                ? list_tracks(buffer, state, tracks, leaves, entries)
                                : FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  for (int64_t i = 0; !result && i < count; i++) {
    if (ids) ids[i] = entries[i].id;
    if (priorities) priorities[i] = entries[i].priority * priority_step(buffer);
  }
  free(tracks);
  free(leaves);
  free(entries);
  return result;
}

gg_replay_result gg_replay_read_entries(gg_replay *buffer, int64_t count, int64_t *ids,
                                        double *priorities) {
  State state;
  int64_t size;
  TRY(read_state(buffer, &state));
  TRY(count_drawable(buffer, &state, &size));
  REQUIRE(count >= 0 && count <= size, "cannot read %ld of %ld entries", count, size);
  if (has_tracks(&buffer->store)) return read_tracks(buffer, &state, count, ids, priorities);
  int64_t first_id = window_of(&state, buffer->store.capacity).oldest_id;
  for (int64_t i = 0; ids && i < count; i++) ids[i] = first_id + i;
  return priorities ? gg_replay_read_priorities(buffer, first_id, count, priorities) : GG_REPLAY_OK;
}
