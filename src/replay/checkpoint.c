// Saving a checkpoint, and what loading shares with it.
#include "replay/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/save.h"

gg_replay_result file_error(const Checkpoint *checkpoint, const char *doing) {
  return FAIL(GG_REPLAY_FILE_ERROR, "%s: cannot %s: %s", checkpoint->path, doing, strerror(errno));
}

Extension extension_of(const gg_replay *buffer, const State *state) {
  const Tracks *tracks = &buffer->store.tracks;
  Extension extension = {
      state->cleared, has_tracks(&buffer->store), tracks->sequence, tracks->burn_in,
      tracks->stride, tracks->whole_only,         tracks->history,  {0}};
  for (int i = 0; i < buffer->store.column_count; i++) {
    extension.next_of[i] = buffer->roles.next_of[i] + 1;
  }
  return extension;
}

int64_t stored_count(const Checkpoint *checkpoint) {
  const Store *store = &checkpoint->buffer->store;
  if (!has_tracks(store)) return window_of(&checkpoint->state, store->capacity).size;
  int64_t longest = 0;
  for (int64_t env = 0; env < store->episodes.num_envs; env++) {
    if (checkpoint->tracks[env].used > longest) longest = checkpoint->tracks[env].used;
  }
  return at_most(longest, store->tracks.length) * store->episodes.num_envs;
}

static gg_replay_result put(Checkpoint *checkpoint, const void *data, size_t bytes) {
  XXH3_64bits_update(&checkpoint->hash, data, bytes);
  bool written = fwrite(data, 1, bytes, checkpoint->file) == bytes;
  return written ? GG_REPLAY_OK : file_error(checkpoint, "write");
}

static gg_replay_result put_checksum(Checkpoint *checkpoint) {
  uint64_t checksum = XXH3_64bits_digest(&checkpoint->hash);
  return put(checkpoint, &checksum, sizeof checksum);
}

static gg_replay_result put_array(Checkpoint *checkpoint, const char *array, int64_t row_bytes) {
  gg_replay *buffer = checkpoint->buffer;
  int64_t total = stored_count(checkpoint) * row_bytes;
  for (int64_t done = 0; done < total; done += CHUNK_BYTES) {
    int64_t bytes = at_most(total - done, CHUNK_BYTES);
    TRY(buffer->backend->read(buffer, checkpoint->chunk, array + done, bytes));
    TRY(put(checkpoint, checkpoint->chunk, bytes));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result put_header(Checkpoint *checkpoint) {
  gg_replay *buffer = checkpoint->buffer;
  const Store *store = &buffer->store;
  TRY(read_state(buffer, &checkpoint->state));
  Extension extension = extension_of(buffer, &checkpoint->state);
  bool extended = extension.cleared || extension.has_tracks;
  Header header = {MAGIC,
                   extended ? NEWEST_VERSION : 1,
                   store->column_count,
                   store->capacity,
                   store->episodes.num_envs,
                   store->scale.alpha,
                   store->scale.eps,
                   {0}};
  memcpy(header.state, &checkpoint->state, sizeof header.state);
  XXH3_64bits_reset(&checkpoint->hash);
  TRY(put(checkpoint, &header, sizeof header));
  TRY(put(checkpoint, buffer->declarations, store->column_count * sizeof(Declaration)));
  if (extended) TRY(put(checkpoint, &extension, sizeof extension));
  return put_checksum(checkpoint);
}

static gg_replay_result put_buffer(Checkpoint *checkpoint) {
  gg_replay *buffer = checkpoint->buffer;
  const Store *store = &buffer->store;
  TRY(put_header(checkpoint));
  if (has_tracks(store)) {
    size_t bytes = store->episodes.num_envs * sizeof(Track);
    TRY(buffer->backend->read(buffer, checkpoint->tracks, store->tracks.of_env, bytes));
    TRY(put(checkpoint, checkpoint->tracks, bytes));
    TRY(put_array(checkpoint, (const char *)store->episodes.ages, sizeof(int32_t)));
  }
  TRY(put_array(checkpoint, (const char *)store->tree.levels[0], sizeof(uint64_t)));
  for (int i = 0; i < store->column_count; i++) {
    const Column *column = &buffer->tables.columns[i];
    if (!column->later) TRY(put_array(checkpoint, column->rows, column->row_bytes));
  }
  return put_checksum(checkpoint);
}

static gg_replay_result save_error(const Checkpoint *checkpoint, int cause) {
  errno = cause;
  if (!cause) return GG_REPLAY_OK;
  return FAIL(GG_REPLAY_FILE_ERROR, "%s: cannot write: %s", checkpoint->path, save_strerror(cause));
}

static gg_replay_result save(Checkpoint *checkpoint) {
  Save saving;
  TRY(save_error(checkpoint,
                 save_begin(&saving, checkpoint->path, (SaveOptions){.durable = true})));
  checkpoint->file = saving.file;
  gg_replay_result result = put_buffer(checkpoint);
  checkpoint->file = NULL;
  if (!result) return save_error(checkpoint, save_commit(&saving));
  save_abandon(&saving);
  return result;
}

static gg_replay_result with_checkpoint(gg_replay *buffer, const char *path,
                                        gg_replay_result (*action)(Checkpoint *)) {
  REQUIRE(path && *path, "the checkpoint's path is empty");
  int64_t tracks = has_tracks(&buffer->store) ? buffer->store.episodes.num_envs : 1;
  Checkpoint checkpoint = {.buffer = buffer,
                           .path = path,
                           .chunk = malloc(CHUNK_BYTES),
                           .tracks = calloc(tracks, sizeof(Track))};
  gg_replay_result result = checkpoint.chunk && checkpoint.tracks
                                ? action(&checkpoint)
                                : FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  int saved = errno;
  if (checkpoint.file) fclose(checkpoint.file);
  free(checkpoint.chunk);
  free(checkpoint.tracks);
  errno = saved;
  return result;
}

gg_replay_result gg_replay_save(gg_replay *buffer, const char *path) {
  return with_checkpoint(buffer, path, save);
}

gg_replay_result gg_replay_load(gg_replay *buffer, const char *path) {
  return with_checkpoint(buffer, path, load_checkpoint);
}
