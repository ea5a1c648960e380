// Loading a checkpoint. The file is read twice: to check it, and then to apply it.
#include <stdlib.h>
#include <string.h>

#include "replay/checkpoint.h"
#include "replay/tracks.h"

enum { DESCRIPTION_SIZE = 256 };

#define EXPECT(condition, format, ...) \
  TRY((condition)                      \
          ? GG_REPLAY_OK               \
          : FAIL(GG_REPLAY_BAD_CHECKPOINT, "%s: " format, checkpoint->path, ##__VA_ARGS__))

// What must be on the host to check the file and rebuild the trees.
typedef struct {
  uint64_t *priorities, *drawable;
  int32_t *ages;
} Slots;

static gg_replay_result get(Checkpoint *checkpoint, void *data, size_t bytes) {
  size_t got = fread(data, 1, bytes, checkpoint->file);
  if (ferror(checkpoint->file)) return file_error(checkpoint, "read");
  EXPECT(got == bytes, "the checkpoint is cut short, at byte %ld", ftell(checkpoint->file));
  XXH3_64bits_update(&checkpoint->hash, data, bytes);
  return GG_REPLAY_OK;
}

static gg_replay_result get_checksum(Checkpoint *checkpoint, const char *part) {
  uint64_t computed = XXH3_64bits_digest(&checkpoint->hash), stored;
  TRY(get(checkpoint, &stored, sizeof stored));
  EXPECT(stored == computed, "the checkpoint is damaged: the checksum of its %s is wrong", part);
  return GG_REPLAY_OK;
}

static bool is_sound(const Declaration *column) {
  return memchr(column->name, 0, sizeof column->name) && (unsigned)column->dtype < DTYPE_COUNT &&
         (unsigned)column->ndim <= GG_REPLAY_MAX_DIMENSIONS;
}

static gg_replay_result get_header(Checkpoint *checkpoint) {
  Header *header = &checkpoint->header;
  if (fseek(checkpoint->file, 0, SEEK_SET) != 0) return file_error(checkpoint, "seek");
  XXH3_64bits_reset(&checkpoint->hash);
  gg_replay_result result = get(checkpoint, header, sizeof *header);
  if (result == GG_REPLAY_FILE_ERROR) return result;
  EXPECT(memcmp(header->magic, MAGIC, sizeof header->magic) == 0, "not a replay checkpoint");
  TRY(result);
  EXPECT(header->version >= 1 && header->version <= NEWEST_VERSION,
         "the checkpoint has format version %u, and this library reads up to version %d",
         header->version, NEWEST_VERSION);
  EXPECT(header->column_count <= GG_REPLAY_MAX_COLUMNS, "the checkpoint's header is damaged");
  TRY(get(checkpoint, checkpoint->declarations, header->column_count * sizeof(Declaration)));
  checkpoint->extension = (Extension){0};
  if (header->version > 1) TRY(get(checkpoint, &checkpoint->extension, sizeof(Extension)));
  TRY(get_checksum(checkpoint, "header"));
  memcpy(&checkpoint->state, header->state, sizeof header->state);
  checkpoint->state.cleared = checkpoint->extension.cleared;
  for (uint32_t i = 0; i < header->column_count; i++) {
    EXPECT(is_sound(&checkpoint->declarations[i]), "the checkpoint's column %u is damaged", i);
  }
  return GG_REPLAY_OK;
}

static int index_of(const Declaration *columns, int64_t count, const char *name) {
  for (int i = 0; i < count; i++) {
    if (strcmp(columns[i].name, name) == 0) return i;
  }
  return -1;
}

// As in "float32 (4, 84)".
static const char *describe(const Declaration *column, char *text) {
  int length = sprintf(text, "%s (", dtypes[column->dtype].name);
  for (int i = 0; i < column->ndim; i++) {
    length += sprintf(text + length, "%s%ld", i ? ", " : "", column->shape[i]);
  }
  sprintf(text + length, column->ndim == 1 ? ",)" : ")");
  return text;
}

// Columns are matched by name, so their order may differ.
static gg_replay_result compare_columns(const Checkpoint *checkpoint) {
  const Declaration *saved = checkpoint->declarations, *ours = checkpoint->buffer->declarations;
  int saved_count = (int)checkpoint->header.column_count;
  int our_count = checkpoint->buffer->store.column_count;
  for (int i = 0; i < saved_count; i++) {
    const char *name = saved[i].name;
    int match = index_of(ours, our_count, name);
    EXPECT(match >= 0, "column '%s' is in the checkpoint but not in this buffer", name);
    EXPECT(index_of(saved, saved_count, name) == i, "column '%s' is in the checkpoint twice", name);
    char theirs[DESCRIPTION_SIZE], mine[DESCRIPTION_SIZE];
    EXPECT(strcmp(describe(&saved[i], theirs), describe(&ours[match], mine)) == 0,
           "column '%s' is %s in the checkpoint but %s in this buffer", name, theirs, mine);
  }
  for (int i = 0; i < our_count; i++) {
    EXPECT(index_of(saved, saved_count, ours[i].name) >= 0,
           "column '%s' is in this buffer but not in the checkpoint", ours[i].name);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result compare(const Checkpoint *checkpoint, const char *setting, double saved,
                                double ours) {
  EXPECT(saved == ours, "%s is %.15g in the checkpoint but %.15g in this buffer", setting, saved,
         ours);
  return GG_REPLAY_OK;
}

static const char *next_name(const Declaration *columns, const Extension *extension, int index) {
  return extension->next_of[index] ? columns[extension->next_of[index] - 1].name : "";
}

// All that decides which entries are stored and can be drawn.
static gg_replay_result compare_tracks(const Checkpoint *checkpoint) {
  const gg_replay *buffer = checkpoint->buffer;
  const Extension *saved = &checkpoint->extension, ours = extension_of(buffer, &checkpoint->state);
  EXPECT(saved->has_tracks == ours.has_tracks,
         "only %s has independent environments, frames or sequences",
         ours.has_tracks ? "this buffer" : "the checkpoint");
  TRY(compare(checkpoint, "the length of a sequence", saved->sequence, ours.sequence));
  TRY(compare(checkpoint, "burn_in", saved->burn_in, ours.burn_in));
  TRY(compare(checkpoint, "stride", saved->stride, ours.stride));
  TRY(compare(checkpoint, "pad", !saved->whole_only, !ours.whole_only));
  TRY(compare(checkpoint, "the largest stack", 1.0 + saved->history - saved->burn_in,
              1.0 + ours.history - ours.burn_in));
  int count = buffer->store.column_count;
  for (int i = 0; i < count; i++) {
    const char *name = checkpoint->declarations[i].name;
    EXPECT(saved->next_of[i] <= count &&
               !strcmp(next_name(checkpoint->declarations, saved, i),
                       next_name(buffer->declarations, &ours,
                                 index_of(buffer->declarations, count, name))),
           "column '%s' has other next frames in the checkpoint than in this buffer", name);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result compare_settings(const Checkpoint *checkpoint) {
  const Header *header = &checkpoint->header;
  const Store *store = &checkpoint->buffer->store;
  TRY(compare(checkpoint, "capacity", header->capacity, store->capacity));
  TRY(compare(checkpoint, "num_envs", header->num_envs, store->episodes.num_envs));
  TRY(compare(checkpoint, "alpha", header->alpha, store->scale.alpha));
  TRY(compare(checkpoint, "eps", header->eps, store->scale.eps));
  TRY(compare_tracks(checkpoint));
  const State *state = &checkpoint->state;
  int64_t most = has_tracks(store) ? INT64_MAX / 8 / store->episodes.num_envs : INT64_MAX / 2;
  EXPECT(state->added >= 0 && state->cleared >= 0 && state->added <= most - state->cleared &&
             state->head == (has_tracks(store) ? 0 : state->added % store->capacity) &&
             state->highest > 0 && state->highest <= (uint64_t)store->scale.max_units &&
             !check_not_negative("beta", state->beta) &&
             !check_not_negative("increment", state->beta_increment),
         "the checkpoint's counters are damaged");
  return GG_REPLAY_OK;
}

static gg_replay_result get_priorities(Checkpoint *checkpoint, uint64_t *leaves) {
  int64_t count = stored_count(checkpoint);
  TRY(get(checkpoint, leaves, count * sizeof *leaves));
  for (int64_t i = 0; i < count; i++) {
    EXPECT(leaves[i] <= checkpoint->state.highest,
           "the checkpoint is damaged: slot %ld has an impossible priority", i);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result get_column(Checkpoint *checkpoint, const char *name, bool apply) {
  gg_replay *buffer = checkpoint->buffer;
  int index = index_of(buffer->declarations, buffer->store.column_count, name);
  const Column *column = &buffer->tables.columns[index];
  int64_t total = column->later ? 0 : stored_count(checkpoint) * column->row_bytes;
  for (int64_t done = 0; done < total; done += CHUNK_BYTES) {
    int64_t bytes = at_most(total - done, CHUNK_BYTES);
    TRY(get(checkpoint, checkpoint->chunk, bytes));
    if (apply) TRY(buffer->backend->write(buffer, column->rows + done, checkpoint->chunk, bytes));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result get_tracks(Checkpoint *checkpoint, int32_t *ages) {
  const Store *store = &checkpoint->buffer->store;
  TRY(get(checkpoint, checkpoint->tracks, store->episodes.num_envs * sizeof(Track)));
  for (int64_t env = 0; env < store->episodes.num_envs; env++) {
    Track track = checkpoint->tracks[env];
    EXPECT(track.used >= 0 && track.used <= 2 * checkpoint->state.added && track.age >= 0 &&
               track.head == track.used % store->tracks.length &&
               (!track.open || track.used > store->tracks.has_fillers),
           "the checkpoint is damaged: environment %ld has impossible counters", env);
  }
  int64_t count = stored_count(checkpoint);
  TRY(get(checkpoint, ages, count * sizeof *ages));
  for (int64_t i = 0; i < count; i++) {
    EXPECT(ages[i] >= FILLER, "the checkpoint is damaged: slot %ld has an impossible age", i);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result find_drawable(const Checkpoint *checkpoint, const Slots *slots) {
  Store store = checkpoint->buffer->store;
  store.episodes.ages = slots->ages;
  for (int64_t slot = 0, count = stored_count(checkpoint); slot < count; slot++) {
    Track track = checkpoint->tracks[env_of(&store, slot)];
    Window window = window_of_track(&store, &checkpoint->state, track);
    int64_t position = position_of(&window, slot);
    slots->drawable[slot] = position < window.size && is_drawable(&store, &window, track, position);
    EXPECT(slots->drawable[slot] || !slots->priorities[slot],
           "the checkpoint is damaged: slot %ld has a priority but no entry", slot);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result get_buffer(Checkpoint *checkpoint, const Slots *slots, bool apply) {
  TRY(get_header(checkpoint));
  TRY(compare_columns(checkpoint));
  TRY(compare_settings(checkpoint));
  if (slots->ages) TRY(get_tracks(checkpoint, slots->ages));
  TRY(get_priorities(checkpoint, slots->priorities));
  for (uint32_t i = 0; i < checkpoint->header.column_count; i++) {
    TRY(get_column(checkpoint, checkpoint->declarations[i].name, apply));
  }
  TRY(get_checksum(checkpoint, "entries"));
  EXPECT(fgetc(checkpoint->file) == EOF, "the checkpoint is damaged: it has bytes past its end");
  return slots->ages ? find_drawable(checkpoint, slots) : GG_REPLAY_OK;
}

// Writes the leaves, then folds them in place into each level above.
static gg_replay_result write_tree(gg_replay *buffer, const Tree *tree, uint64_t *sums) {
  int fanout = 1 << buffer->backend->fanout_bits;
  for (int level = 0; level < tree->level_count; level++) {
    int64_t length = level_length(buffer, level);
    TRY(buffer->backend->write(buffer, tree->levels[level], sums, length * sizeof *sums));
    for (int64_t i = 0; i < length; i++) {
      uint64_t child = sums[i];
      sums[i] = 0;
      sums[i / fanout] += child;
    }
  }
  if (!tree->group_lowest) return GG_REPLAY_OK;
  size_t bytes = level_length(buffer, 0) / GROUP_SIZE * sizeof *sums;
  return buffer->backend->write(buffer, tree->group_lowest, memset(sums, 0, bytes), bytes);
}

static gg_replay_result restore(Checkpoint *checkpoint, const Slots *slots) {
  gg_replay *buffer = checkpoint->buffer;
  const Store *store = &buffer->store;
  const Backend *backend = buffer->backend;
  TRY(get_buffer(checkpoint, slots, false));
  TRY(get_buffer(checkpoint, slots, true));
  TRY(write_tree(buffer, &store->tree, slots->priorities));
  if (slots->ages) {
    TRY(write_tree(buffer, &store->tracks.drawable, slots->drawable));
    TRY(backend->write(buffer, store->episodes.ages, slots->ages,
                       store->capacity * sizeof(int32_t)));
    TRY(backend->write(buffer, store->tracks.of_env, checkpoint->tracks,
                       store->episodes.num_envs * sizeof(Track)));
  }
  buffer->added = checkpoint->state.added;
  buffer->masked = false;
  return backend->write(buffer, &store->tables->state, &checkpoint->state, sizeof(State));
}

gg_replay_result load_checkpoint(Checkpoint *checkpoint) {
  checkpoint->file = fopen(checkpoint->path, "rbe");
  if (!checkpoint->file) return file_error(checkpoint, "read");
  bool tracked = has_tracks(&checkpoint->buffer->store);
  int64_t length = level_length(checkpoint->buffer, 0);
  Slots slots = {calloc(length, sizeof(uint64_t)),
                 tracked ? calloc(length, sizeof(uint64_t)) : NULL,
                 tracked ? calloc(length, sizeof(int32_t)) : NULL};
  gg_replay_result result = slots.priorities && (!tracked || (slots.drawable && slots.ages))
                                ? restore(checkpoint, &slots)
                                : FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  free(slots.priorities);
  free(slots.drawable);
  free(slots.ages);
  return result;
}
