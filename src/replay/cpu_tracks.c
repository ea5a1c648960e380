// The CPU back end's tracks, and its reading by id.
#include <stdlib.h>

#include "replay/cpu.h"
#include "replay/entries.h"

static bool matches_step_before(const Store *store, const TrackCall *call, Track track, int64_t env,
                                int64_t row) {
  if (!track.open || !keeps_episode_id(store, call, track, env, row)) return false;
  for (int i = 0; i < store->column_count; i++) {
    const Column *column = &store->tables->columns[i];
    if (call->next_of[i] < 0) continue;
    const char *before = frame_before(store, call, column, i, track, env, row);
    if (memcmp(call->rows[i] + row * column->row_bytes, before, column->row_bytes) != 0)
      return false;
  }
  return true;
}

static void add_step(const Store *store, const TrackCall *call, int64_t env, int64_t row) {
  Track *track = &store->tracks.of_env[env];
  bool matches = matches_step_before(store, call, *track, env, row);
  Placement placement = place_step(store, track, env, matches, ends_episode(store, call, row));
  for (int i = 0; i < store->column_count; i++) {
    const Column *column = &store->tables->columns[i];
    char *to = destination(store, call, column, i, placement);
    if (to) memcpy(to, call->rows[i] + row * column->row_bytes, column->row_bytes);
  }
}

static void add_to_track(const Store *store, const TrackCall *call, int64_t member, int64_t env) {
  State *state = &store->tables->state;
  Track before = store->tracks.of_env[env];
  for (int64_t round = 0; round < call->rounds; round++) {
    add_step(store, call, env, round * call->members + member);
  }
  Track after = store->tracks.of_env[env];
  Unsettled steps = unsettled_by(store, state, before, after);
  for (int64_t i = 0; i < steps.count; i++) {
    Change change = settle(store, &steps, after, env, i, state->highest);
    if (change.priority) propagate(&store->tree, change.slot, change.priority);
    if (change.drawable) propagate(&store->tracks.drawable, change.slot, change.drawable);
  }
  state->added += call->rounds;
}

gg_replay_result cpu_add_to_tracks(gg_replay *buffer, const TrackCall *call, void *stream) {
  (void)stream;
  const Store *store = &buffer->store;
  bool *named = calloc(store->episodes.num_envs, sizeof *named);
  if (!named) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  for (int64_t member = 0; member < call->members; member++) {
    int64_t env = env_of_member(store, call, member);
    if (env >= 0 && !named[env]) {
      named[env] = true;
      add_to_track(store, call, member, env);
    } else if (call->indices) {
      store->tables->state.invalid_ids += call->rounds;
    }
  }
  free(named);
  return GG_REPLAY_OK;
}

static void copy_entry(const Store *store, const gg_replay_batch *into, const Pick *pick,
                       int64_t index) {
  enum { AHEAD = 16 };  // rows that are fetched together, as a track's are far apart
  for (int i = 0; i < store->column_count; i++) {
    const Column *column = &store->tables->columns[i];
    if (column->origin == FROM_NOWHERE) continue;
    int64_t rows = (int64_t)steps_in_sample(store) * column->stack, bytes = column->row_bytes;
    char *to = (char *)into->columns[i] + index * rows * bytes;
    for (int64_t first = 0; first < rows; first += AHEAD) {
      const char *from[AHEAD];
      int64_t count = at_most(rows - first, AHEAD);
      for (int64_t j = 0; j < count; j++) {
        from[j] = picked_row(store, column, pick, first + j);
        __builtin_prefetch(from[j]);
      }
      for (int64_t j = 0; j < count; j++, to += bytes) {
        from[j] ? memcpy(to, from[j], bytes) : memset(to, 0, bytes);
      }
    }
  }
}

static void run_gather(Job *job, PoolTask task) {
  const gg_replay *buffer = job->buffer;
  int64_t bytes = DRAW_BYTES;
  for (int i = 0; i < buffer->store.column_count; i++) {
    const Column *column = &buffer->tables.columns[i];
    bytes += (int64_t)steps_in_sample(&buffer->store) * column->stack * column->row_bytes;
  }
  job->rows_per_task = at_most(RUN, divide_up(TASK_BYTES, bytes));
  run_job(job, task, bytes);
}

static void sample_task(void *argument, size_t task, uint32_t worker) {
  (void)worker;
  const Job *job = argument;
  const gg_replay *buffer = job->buffer;
  const Store *store = &buffer->store;
  const State *state = &store->tables->state;
  const SampleCall *call = job->call;
  int64_t first = task * job->rows_per_task, count = at_most(job->rows - first, job->rows_per_task);
  Random randoms[RUN];
  int64_t slots[RUN];
  ((const Cpu *)buffer->device)->loops->randoms(state, first, count, randoms);
  draw_slots(job, call->uniform ? &store->tracks.drawable : &store->tree, first, count, randoms,
             slots);
  for (int64_t i = 0; i < count; i++) {
    Place place = place_of_slot(store, state, slots[i]);
    Pick pick = pick_entry(store, &buffer->batch, &place, first + i, randoms[i], true, true);
    copy_entry(store, &buffer->batch, &pick, first + i);
  }
}

void sample_tracks(Job *job) {
  run_gather(job, sample_task);
}

static void get_task(void *argument, size_t task, uint32_t worker) {
  (void)worker;
  const Job *job = argument;
  const Store *store = &job->buffer->store;
  const GatherCall *call = job->call;
  int64_t first = task * job->rows_per_task, end = at_most(first + job->rows_per_task, job->rows);
  for (int64_t i = first; i < end; i++) {
    Place place = readable_place(store, &store->tables->state, call->ids[i]);
    Pick pick = pick_entry(store, &call->into, &place, i, (Random){0}, false, true);
    call->into.weights[i] = place.position >= 0;
    copy_entry(store, &call->into, &pick, i);
  }
}

gg_replay_result cpu_get(gg_replay *buffer, const GatherCall *call, void *stream) {
  (void)stream;
  run_gather(&(Job){.buffer = buffer, .call = call, .rows = call->sample.count}, get_task);
  return GG_REPLAY_OK;
}
