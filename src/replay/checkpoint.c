// Checkpoints. A file holds, little-endian:
//
//   Header | a Declaration a column | checksum | priorities | each column's rows | checksum
//
// Only the slots in use are written, and no tree, so either back end can load it. Each checksum is
// the XXH3 of all before it. Loading reads the file twice: to check it, and then to apply it.
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "replay/buffer.h"

#define MAGIC "GGREPLAY"
enum { FORMAT_VERSION = 1, CHUNK_BYTES = 16 << 20, DESCRIPTION_SIZE = 256 };

typedef struct {
  char magic[8];
  uint32_t version, column_count;
  int64_t capacity, num_envs;
  double alpha, eps;
  State state;
} Header;

_Static_assert(sizeof(Header) == 136 && sizeof(Declaration) == 136, "the format has changed");

typedef struct {
  XXH3_state_t hash;
  gg_replay *buffer;
  const char *path;
  FILE *file;
  char *chunk;
  Header header;
  Declaration declarations[GG_REPLAY_MAX_COLUMNS];
} Checkpoint;

static gg_replay_result file_error(const Checkpoint *checkpoint, const char *doing) {
  return FAIL(GG_REPLAY_FILE_ERROR, "%s: cannot %s: %s", checkpoint->path, doing, strerror(errno));
}

#define EXPECT(condition, format, ...) \
  TRY((condition)                      \
          ? GG_REPLAY_OK               \
          : FAIL(GG_REPLAY_BAD_CHECKPOINT, "%s: " format, checkpoint->path, ##__VA_ARGS__))

static int64_t stored_count(const Checkpoint *checkpoint) {
  return window_of(&checkpoint->header.state, checkpoint->header.capacity).size;
}

// ---- Saving ----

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

static gg_replay_result put_buffer(Checkpoint *checkpoint) {
  gg_replay *buffer = checkpoint->buffer;
  const Store *store = &buffer->store;
  checkpoint->header = (Header){MAGIC,
                                FORMAT_VERSION,
                                store->column_count,
                                store->capacity,
                                store->episodes.num_envs,
                                store->scale.alpha,
                                store->scale.eps,
                                {0}};
  TRY(read_state(buffer, &checkpoint->header.state));
  XXH3_64bits_reset(&checkpoint->hash);
  TRY(put(checkpoint, &checkpoint->header, sizeof(Header)));
  TRY(put(checkpoint, buffer->declarations, store->column_count * sizeof(Declaration)));
  TRY(put_checksum(checkpoint));
  TRY(put_array(checkpoint, (const char *)store->tree.levels[0], sizeof(uint64_t)));
  for (int i = 0; i < store->column_count; i++) {
    const Column *column = &buffer->tables.columns[i];
    TRY(put_array(checkpoint, column->rows, column->row_bytes));
  }
  TRY(put_checksum(checkpoint));
  bool synced = fflush(checkpoint->file) == 0 && fsync(fileno(checkpoint->file)) == 0;
  return synced ? GG_REPLAY_OK : file_error(checkpoint, "write");
}

// So that the rename survives a power cut. Some file systems refuse, which loses only that.
static void sync_folder_of(char *path) {
  int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

static gg_replay_result save(Checkpoint *checkpoint) {
  static atomic_uint saves;
  char temporary[PATH_MAX + 32];
  do {
    snprintf(temporary, sizeof temporary, "%s.%d-%u.tmp", checkpoint->path, getpid(), saves++);
    checkpoint->file = fopen(temporary, "wbxe");
  } while (!checkpoint->file && errno == EEXIST);
  if (!checkpoint->file) return file_error(checkpoint, "write");
  gg_replay_result result = put_buffer(checkpoint);
  if (!result && rename(temporary, checkpoint->path)) result = file_error(checkpoint, "replace");
  int saved = errno;
  if (result) unlink(temporary);
  if (!result) sync_folder_of(temporary);
  errno = saved;
  return result;
}

// ---- Loading ----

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
  EXPECT(header->version == FORMAT_VERSION,
         "the checkpoint has format version %u, and this library reads version %d", header->version,
         FORMAT_VERSION);
  EXPECT(header->column_count <= GG_REPLAY_MAX_COLUMNS, "the checkpoint's header is damaged");
  TRY(get(checkpoint, checkpoint->declarations, header->column_count * sizeof(Declaration)));
  TRY(get_checksum(checkpoint, "header"));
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

static gg_replay_result compare_settings(const Checkpoint *checkpoint) {
  const Header *header = &checkpoint->header;
  const Store *store = &checkpoint->buffer->store;
  TRY(compare(checkpoint, "capacity", header->capacity, store->capacity));
  TRY(compare(checkpoint, "num_envs", header->num_envs, store->episodes.num_envs));
  TRY(compare(checkpoint, "alpha", header->alpha, store->scale.alpha));
  TRY(compare(checkpoint, "eps", header->eps, store->scale.eps));
  const State *state = &header->state;
  EXPECT(state->added >= 0 && state->added <= INT64_MAX / 2 &&
             state->head == state->added % store->capacity && state->highest > 0 &&
             state->highest <= (uint64_t)store->scale.max_units &&
             !check_not_negative("beta", state->beta) &&
             !check_not_negative("increment", state->beta_increment),
         "the checkpoint's counters are damaged");
  return GG_REPLAY_OK;
}

static gg_replay_result get_priorities(Checkpoint *checkpoint, uint64_t *leaves) {
  int64_t count = stored_count(checkpoint);
  TRY(get(checkpoint, leaves, count * sizeof *leaves));
  for (int64_t i = 0; i < count; i++) {
    EXPECT(leaves[i] <= checkpoint->header.state.highest,
           "the checkpoint is damaged: slot %ld has an impossible priority", i);
  }
  return GG_REPLAY_OK;
}

static gg_replay_result get_column(Checkpoint *checkpoint, const char *name, bool apply) {
  gg_replay *buffer = checkpoint->buffer;
  int index = index_of(buffer->declarations, buffer->store.column_count, name);
  const Column *column = &buffer->tables.columns[index];
  int64_t total = stored_count(checkpoint) * column->row_bytes;
  for (int64_t done = 0; done < total; done += CHUNK_BYTES) {
    int64_t bytes = at_most(total - done, CHUNK_BYTES);
    TRY(get(checkpoint, checkpoint->chunk, bytes));
    if (apply) TRY(buffer->backend->write(buffer, column->rows + done, checkpoint->chunk, bytes));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result get_buffer(Checkpoint *checkpoint, uint64_t *leaves, bool apply) {
  TRY(get_header(checkpoint));
  TRY(compare_columns(checkpoint));
  TRY(compare_settings(checkpoint));
  TRY(get_priorities(checkpoint, leaves));
  for (uint32_t i = 0; i < checkpoint->header.column_count; i++) {
    TRY(get_column(checkpoint, checkpoint->declarations[i].name, apply));
  }
  TRY(get_checksum(checkpoint, "entries"));
  EXPECT(fgetc(checkpoint->file) == EOF, "the checkpoint is damaged: it has bytes past its end");
  return GG_REPLAY_OK;
}

// Writes the leaves, then folds them in place into each level above.
static gg_replay_result write_tree(gg_replay *buffer, uint64_t *sums) {
  const Tree *tree = &buffer->store.tree;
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
  size_t bytes = level_length(buffer, 0) / GROUP_SIZE * sizeof *sums;
  return buffer->backend->write(buffer, tree->group_lowest, memset(sums, 0, bytes), bytes);
}

static gg_replay_result restore(Checkpoint *checkpoint, uint64_t *leaves) {
  gg_replay *buffer = checkpoint->buffer;
  const State *state = &checkpoint->header.state;
  TRY(get_buffer(checkpoint, leaves, false));
  TRY(get_buffer(checkpoint, leaves, true));
  TRY(write_tree(buffer, leaves));
  buffer->added = state->added;
  return buffer->backend->write(buffer, &buffer->store.tables->state, state, sizeof *state);
}

static gg_replay_result load(Checkpoint *checkpoint) {
  checkpoint->file = fopen(checkpoint->path, "rbe");
  if (!checkpoint->file) return file_error(checkpoint, "read");
  uint64_t *leaves = calloc(level_length(checkpoint->buffer, 0), sizeof *leaves);
  if (!leaves) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  gg_replay_result result = restore(checkpoint, leaves);
  free(leaves);
  return result;
}

static gg_replay_result with_checkpoint(gg_replay *buffer, const char *path,
                                        gg_replay_result (*action)(Checkpoint *)) {
  REQUIRE(path && *path, "the checkpoint's path is empty");
  Checkpoint checkpoint = {.buffer = buffer, .path = path, .chunk = malloc(CHUNK_BYTES)};
  if (!checkpoint.chunk) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  gg_replay_result result = action(&checkpoint);
  int saved = errno;
  if (checkpoint.file) fclose(checkpoint.file);
  free(checkpoint.chunk);
  errno = saved;
  return result;
}

gg_replay_result gg_replay_save(gg_replay *buffer, const char *path) {
  return with_checkpoint(buffer, path, save);
}

gg_replay_result gg_replay_load(gg_replay *buffer, const char *path) {
  return with_checkpoint(buffer, path, load);
}
