// The public calls of the hot path: each checks its arguments, then leaves the work to the back
// end.
#include "replay/buffer.h"

// An entry's place says whose it is, so a part of a round would give later rows to the wrong
// environments. A checkpoint may end inside a round.
static gg_replay_result check_rounds(const gg_replay *buffer, int64_t count) {
  int64_t num_envs = buffer->store.episodes.num_envs, begun = buffer->added % num_envs;
  REQUIRE(begun || count % num_envs == 0,
          "cannot add %ld rows: that is not a multiple of num_envs (%ld), so environments would "
          "be mixed. To add to only some, make them independent and use add_to",
          count, num_envs);
  REQUIRE((begun + count) % num_envs == 0,
          "cannot add %ld rows: the loaded checkpoint lacks the last step of environments %ld to "
          "%ld, so add those %ld rows first",
          count, begun, num_envs - 1, num_envs - begun);
  return GG_REPLAY_OK;
}

static gg_replay_result check_rows(const gg_replay *buffer, const void *const *columns,
                                   int64_t count) {
  REQUIRE(count >= 0 && count <= INT64_MAX / 2 / buffer->entry_bytes, "cannot add %ld entries",
          count);
  for (int i = 0; count && i < buffer->store.column_count; i++) {
    REQUIRE(columns && columns[i], "column '%s' is NULL", buffer->declarations[i].name);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result count_added(gg_replay *buffer, int64_t count, void *stream) {
  buffer->added += count;
  buffer->captured |= buffer->backend->is_capturing(buffer, stream);
  return GG_REPLAY_OK;
}

static gg_replay_result add_to_tracks(gg_replay *buffer, const int64_t *indices,
                                      const uint8_t *mask, int64_t members,
                                      const void *const *columns, int64_t count, void *stream) {
  REQUIRE(has_tracks(&buffer->store),
          "to add to only some environments, make them independent when creating the buffer");
  REQUIRE(members >= 0 && members <= buffer->store.episodes.num_envs,
          "%ld environments are named, but num_envs is %ld", members,
          buffer->store.episodes.num_envs);
  TRY(check_rows(buffer, columns, count));
  if (count == 0) return GG_REPLAY_OK;
  REQUIRE(members && count % members == 0,
          "cannot add %ld rows: that is not a multiple of the %ld environments that they are for",
          count, members);
  TrackCall call = buffer->roles;
  call.members = members;
  call.rounds = count / members;
  call.indices = indices;
  call.mask = mask;
  for (int i = 0; i < buffer->store.column_count; i++) {
    call.rows[i] = columns[i];
    REQUIRE((uintptr_t)columns[i] % dtypes[buffer->declarations[i].dtype].bytes == 0,
            "column '%s' is not aligned to its type", buffer->declarations[i].name);
  }
  TRY(buffer->backend->add_to_tracks(buffer, &call, stream));
  buffer->masked |= mask != NULL;
  return count_added(buffer, mask ? 0 : count, stream);
}

gg_replay_result gg_replay_add(gg_replay *buffer, const void *const *columns, int64_t count,
                               void *stream) {
  const Store *store = &buffer->store;
  if (has_tracks(store)) {
    return add_to_tracks(buffer, NULL, NULL, store->episodes.num_envs, columns, count, stream);
  }
  TRY(check_rows(buffer, columns, count));
  if (count == 0) return GG_REPLAY_OK;
  TRY(check_rounds(buffer, count));
  AddCall call = {.count = at_most(count, store->capacity)};
  call.skipped = count - call.count;
  for (int i = 0; i < store->column_count; i++) {
    call.rows[i] = (const char *)columns[i] + call.skipped * buffer->tables.columns[i].row_bytes;
  }
  TRY(buffer->backend->add(buffer, &call, stream));
  return count_added(buffer, count, stream);
}

static gg_replay_result check_array(const char *name, const void *array, size_t alignment) {
  REQUIRE(array, "%s is NULL", name);
  REQUIRE((uintptr_t)array % alignment == 0, "%s is not aligned to %zu bytes", name, alignment);
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_add_to(gg_replay *buffer, const int64_t *envs, int64_t env_count,
                                  const void *const *columns, int64_t count, void *stream) {
  if (env_count) TRY(check_array("envs", envs, sizeof *envs));
  return add_to_tracks(buffer, envs, NULL, env_count, columns, count, stream);
}

gg_replay_result gg_replay_add_where(gg_replay *buffer, const uint8_t *mask,
                                     const void *const *columns, int64_t count, void *stream) {
  TRY(check_array("the mask", mask, 1));
  return add_to_tracks(buffer, NULL, mask, buffer->store.episodes.num_envs, columns, count, stream);
}

gg_replay_result gg_replay_sample(gg_replay *buffer, int64_t count, double beta, unsigned flags,
                                  void *stream) {
  REQUIRE(count >= 1 && count <= buffer->max_batch,
          "the batch size must be from 1 to max_batch (%ld), but is %ld", buffer->max_batch, count);
  REQUIRE(flags <= (GG_REPLAY_UNIFORM | GG_REPLAY_SCALE_BY_BUFFER), "unknown flags %#x", flags);
  if (beta != GG_REPLAY_KEEP_BETA) TRY(check_not_negative("beta", beta));
  bool may_have_rows = buffer->added || buffer->captured || buffer->masked;
  if (!may_have_rows && !buffer->backend->is_capturing(buffer, stream)) {
    return FAIL(GG_REPLAY_EMPTY, "cannot sample: the buffer is empty");
  }
  SampleCall call = {.stratum = UINT64_MAX / count,
                     .beta = beta,
                     .count = (int32_t)count,
                     .parts = 1,
                     .uniform = flags & GG_REPLAY_UNIFORM,
                     .scale_by_buffer = flags == GG_REPLAY_SCALE_BY_BUFFER};
  return buffer->backend->sample(buffer, &call, stream);
}

// An array is needed wherever the buffer's own outputs have one.
static gg_replay_result check_outputs(const gg_replay *buffer, const gg_replay_batch *into) {
  const gg_replay_batch *own = &buffer->batch;
  REQUIRE(into, "the outputs are NULL");
  TRY(check_array("the output of ids", into->ids, sizeof *into->ids));
  TRY(check_array("the output of weights", into->weights, sizeof *into->weights));
  if (own->steps) TRY(check_array("the output of steps", into->steps, sizeof *into->steps));
  if (own->steps || into->steps) {
    TRY(check_array("the output of discounts", into->discounts, sizeof *into->discounts));
  }
  if (own->goal_ids) TRY(check_array("the output of goal_ids", into->goal_ids, sizeof(int64_t)));
  if (own->mask) TRY(check_array("the output of the mask", into->mask, 1));
  for (int i = 0; i < buffer->store.column_count; i++) {
    TRY(check_array(buffer->declarations[i].name, into->columns[i],
                    buffer->tables.columns[i].word_bytes));
  }
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_get(gg_replay *buffer, const int64_t *ids, int64_t count,
                               const gg_replay_batch *into, void *stream) {
  REQUIRE(count >= 0 && count <= INT32_MAX, "cannot read %ld entries", count);
  if (count == 0) return GG_REPLAY_OK;
  TRY(check_array("ids", ids, sizeof *ids));
  TRY(check_outputs(buffer, into));
  GatherCall call = {.sample = {.count = (int32_t)count, .parts = 1}, .ids = ids, .into = *into};
  return buffer->backend->get(buffer, &call, stream);
}

static gg_replay_result check_update(const int64_t *ids, const float *errors, int64_t count) {
  REQUIRE(count >= 0, "cannot update %ld entries", count);
  if (count == 0) return GG_REPLAY_OK;
  TRY(check_array("ids", ids, sizeof *ids));
  return check_array("errors", errors, sizeof *errors);
}

gg_replay_result gg_replay_update(gg_replay *buffer, const int64_t *ids, const float *errors,
                                  int64_t count, void *stream) {
  TRY(check_update(ids, errors, count));
  return buffer->backend->update(buffer, &(UpdateCall){ids, errors, count}, stream);
}

gg_replay_result gg_replay_update_steps(gg_replay *buffer, const int64_t *ids, const float *errors,
                                        int64_t count, int64_t width, void *stream) {
  const Store *store = &buffer->store;
  REQUIRE(store->tracks.sequence, "only sequences have an error for each step");
  REQUIRE(width == store->tracks.sequence || width == steps_in_sample(store),
          "errors has %ld steps, but a sequence has %d, or %d with its burn-in", width,
          store->tracks.sequence, steps_in_sample(store));
  TRY(check_update(ids, errors, count));
  for (int64_t done = 0; done < count; done += buffer->max_batch) {
    StepsCall call = {ids + done, errors + done * width, buffer->combined,
                      at_most(count - done, buffer->max_batch), width};
    TRY(buffer->backend->combine(buffer, &call, stream));
    TRY(buffer->backend->update(buffer, &(UpdateCall){call.ids, call.combined, call.count},
                                stream));
  }
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_clear(gg_replay *buffer, void *stream) {
  TRY(buffer->backend->clear(buffer, &buffer->cleared, stream));
  buffer->masked = false;
  return count_added(buffer, -buffer->added, stream);
}

gg_replay_result gg_replay_set_beta(gg_replay *buffer, double beta, double increment,
                                    void *stream) {
  TRY(check_not_negative("beta", beta));
  TRY(check_not_negative("beta's increment", increment));
  return buffer->backend->set_beta(buffer, beta, increment, stream);
}

gg_replay_result gg_replay_leave_stream(gg_replay *buffer) {
  return buffer->backend->leave_stream(buffer);
}

gg_replay_result gg_replay_order(gg_replay *buffer, void *first, void *then) {
  return buffer->backend->order(buffer, first, then);
}

gg_replay_result gg_replay_fence(gg_replay *buffer, void *stream, int32_t *passed) {
  return buffer->backend->fence(buffer, stream, passed);
}
