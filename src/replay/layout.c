// Turns checked settings into a Store: where each array lies in the one allocation, and the range
// of priorities. It runs once with no memory, to learn the size, and again with it.
#include <float.h>
#include <stdio.h>

#include "replay/arithmetic.h"
#include "replay/buffer.h"

enum { ALIGNMENT = 256 };

static void *reserve(gg_replay *buffer, size_t bytes) {
  size_t start = buffer->memory_bytes, end;
  bool overflows = __builtin_add_overflow(start, divide_up(bytes, ALIGNMENT) * ALIGNMENT, &end);
  buffer->memory_bytes = overflows ? SIZE_MAX : end;
  return buffer->memory ? buffer->memory + start : NULL;
}

// The bits that a priority may use without the total passing 2^63, shared between its whole part
// and its fraction.
static Scale choose_scale(const gg_replay_config *config, int64_t capacity) {
  int bits = 51;
  while (capacity > INT64_C(1) << (63 - bits)) bits--;
  int fraction_bits = bits * 9 / 16;
  double largest = config->alpha > 0 ? exp_base2((bits - fraction_bits) / config->alpha) : DBL_MAX;
  return (Scale){.alpha = config->alpha,
                 .eps = config->eps,
                 .fraction_bits = fraction_bits,
                 .max_units = ldexp(1, bits) - 1,
                 .max_error = (float)clamp(largest - config->eps, -1, FLT_MAX)};
}

int64_t level_length(const gg_replay *buffer, int level) {
  int bits = buffer->backend->fanout_bits;
  int64_t used = divide_up(buffer->store.capacity, INT64_C(1) << level * bits);
  int64_t unit = level == 0 ? GROUP_SIZE : 1 << bits;
  return divide_up(used, unit) * unit;
}

static void place_tree(gg_replay *buffer, Tree *tree) {
  int64_t spanned = 1;
  do {
    tree->levels[tree->level_count] =
        reserve(buffer, level_length(buffer, tree->level_count) * sizeof(uint64_t));
    tree->level_count++;
    spanned <<= buffer->backend->fanout_bits;
  } while (spanned < buffer->store.capacity);
}

// These lie together, as a clear sets them to zero.
static void place_trees(gg_replay *buffer) {
  Store *store = &buffer->store;
  size_t start = buffer->memory_bytes;
  place_tree(buffer, &store->tree);
  store->tree.group_lowest =
      reserve(buffer, level_length(buffer, 0) / GROUP_SIZE * sizeof(uint64_t));
  if (has_tracks(store)) {
    place_tree(buffer, &store->tracks.drawable);
    store->tracks.of_env = reserve(buffer, store->capacity / store->tracks.length * sizeof(Track));
  }
  buffer->cleared =
      (ClearCall){store->tree.levels[0], (buffer->memory_bytes - start) / sizeof(uint64_t)};
}

static void place_outputs(gg_replay *buffer, const gg_replay_config *config) {
  Store *store = &buffer->store;
  gg_replay_batch *batch = &buffer->batch;
  Described *to = &store->described;
  int64_t rows = config->max_batch;
  store->posts = reserve(buffer, (rows > MIN_POSTS ? rows : MIN_POSTS) * sizeof *store->posts);
  batch->ids = to->ids = reserve(buffer, rows * sizeof *to->ids);
  batch->weights = store->weights = reserve(buffer, rows * sizeof *store->weights);
  if (config->episodes.n_step) {
    batch->discounts = to->discounts = reserve(buffer, rows * sizeof *to->discounts);
    batch->steps = to->steps = reserve(buffer, rows * sizeof *to->steps);
  }
  if (config->hindsight.strategy) {
    batch->goal_ids = to->goal_ids = reserve(buffer, rows * sizeof *to->goal_ids);
  }
  if (config->sequences.length) {
    batch->mask = reserve(buffer, rows * steps_in_sample(store));
    buffer->combined = reserve(buffer, rows * sizeof *buffer->combined);
  }
}

static Tracks plan_tracks(const gg_replay_config *config, int64_t capacity) {
  if (!wants_tracks(config)) return (Tracks){0};
  const gg_replay_sequences *sequences = &config->sequences;
  Tracks tracks = {.length = capacity / config->episodes.num_envs, .history = history_of(config)};
  for (int i = 0; i < config->frames_count; i++)
    tracks.has_fillers |= config->frames[i].next != NULL;
  if (!sequences->length) return tracks;
  tracks.sequence = sequences->length;
  tracks.burn_in = sequences->burn_in;
  tracks.stride = sequences->stride;
  tracks.whole_only = sequences->whole_only;
  tracks.max_share = sequences->max_share;
  return tracks;
}

// The frames that name this column, as their own or as their next.
static gg_replay_frames frames_of(const gg_replay_config *config, int index) {
  for (int i = 0; i < config->frames_count; i++) {
    gg_replay_frames frames = config->frames[i];
    if (find_column(config, frames.column) == index || find_column(config, frames.next) == index) {
      return frames;
    }
  }
  return (gg_replay_frames){0};
}

static Origin origin_of(const gg_replay_config *config, int index) {
  const gg_replay_episodes *episodes = &config->episodes;
  if (index == find_column(config, episodes->reward)) return FROM_NOWHERE;
  if (config->hindsight.strategy && index == find_column(config, config->hindsight.goal)) {
    return FROM_GOAL;
  }
  bool is_flag = index == find_column(config, episodes->terminated) ||
                 index == find_column(config, episodes->truncated);
  return is_flag || config->columns[index].is_next ? FROM_LAST_STEP : FROM_DRAWN;
}

static void place_column(gg_replay *buffer, const gg_replay_config *config, int index) {
  const gg_replay_column *declared = &config->columns[index];
  Declaration *copy = &buffer->declarations[index];
  *copy = (Declaration){.dtype = declared->dtype, .ndim = declared->ndim};
  snprintf(copy->name, sizeof copy->name, "%s", declared->name);
  memcpy(copy->shape, declared->shape, declared->ndim * sizeof *copy->shape);

  int64_t row_bytes = 0;
  check_column(declared, &row_bytes);
  gg_replay_frames frames = frames_of(config, index);
  int next = find_column(config, frames.next);
  Column *column = &buffer->tables.columns[index];
  *column = (Column){.row_bytes = row_bytes,
                     .word_bytes = 1 << __builtin_ctzll(row_bytes | 16),
                     .dtype = declared->dtype,
                     .origin = origin_of(config, index),
                     .later = next == index,
                     .zero_padded = frames.pad_with_zeros != 0,
                     .stack = frames.stack ? frames.stack : 1};
  buffer->stacks[index] = frames.stack;
  buffer->roles.next_of[index] = (int8_t)(column->later ? -1 : next);
  if (!column->later) column->rows = reserve(buffer, buffer->store.capacity * row_bytes);
  int64_t sample_bytes = row_bytes * column->stack * steps_in_sample(&buffer->store);
  buffer->batch.columns[index] = column->output = reserve(buffer, config->max_batch * sample_bytes);
  buffer->entry_bytes += row_bytes;
}

static void link_roles(gg_replay *buffer, const gg_replay_config *config) {
  Column *columns = buffer->tables.columns;
  TrackCall *roles = &buffer->roles;
  for (int i = 0; i < config->column_count; i++) {
    if (roles->next_of[i] >= 0) columns[roles->next_of[i]].rows = columns[i].rows;
  }
  roles->terminated = (int8_t)find_column(config, config->episodes.terminated);
  roles->truncated = (int8_t)find_column(config, config->episodes.truncated);
  roles->episode_id = (int8_t)find_column(config, config->episodes.episode_id);
  buffer->store.reward_column = find_column(config, config->episodes.reward);
}

static Column named(const gg_replay *buffer, const gg_replay_config *config, const char *name) {
  int index = find_column(config, name);
  return index < 0 ? (Column){0} : buffer->tables.columns[index];
}

static Episodes link_episodes(const gg_replay *buffer, const gg_replay_config *config) {
  const gg_replay_episodes *given = &config->episodes;
  const gg_replay_hindsight *hindsight = &config->hindsight;
  Episodes episodes = {.terminated = named(buffer, config, given->terminated),
                       .truncated = named(buffer, config, given->truncated),
                       .episode_id = named(buffer, config, given->episode_id),
                       .reward = named(buffer, config, given->reward),
                       .num_envs = given->num_envs,
                       .n_step = given->n_step ? given->n_step : 1,
                       .gamma = (float)given->gamma,
                       .strategy = hindsight->strategy};
  if (!hindsight->strategy) return episodes;
  episodes.goal = named(buffer, config, hindsight->goal);
  episodes.achieved = named(buffer, config, hindsight->achieved);
  episodes.goal_length = episodes.goal.row_bytes / dtypes[episodes.goal.dtype].bytes;
  episodes.relabel_below = (uint64_t)ldexp(hindsight->probability, 32);
  episodes.squared_tolerance = hindsight->tolerance * hindsight->tolerance;
  episodes.success_reward = hindsight->success_reward;
  episodes.failure_reward = hindsight->failure_reward;
  return episodes;
}

// A column is narrow while a warp can hold all the narrow ones at once.
static void sort_by_width(gg_replay *buffer, Column column) {
  Store *store = &buffer->store;
  if (column.origin == FROM_NOWHERE) return;
  int words = column.row_bytes / column.word_bytes;
  if (words > MAX_PIECES - store->piece_count) {
    buffer->tables.wide[store->wide_count++] = column;
    return;
  }
  for (int i = 0; i < words; i++) {
    buffer->tables.pieces[store->piece_count++] = column;
    column.rows += column.word_bytes;
    column.output += column.word_bytes;
  }
}

size_t lay_out(gg_replay *buffer, const gg_replay_config *config, int64_t capacity) {
  Store *store = &buffer->store;
  if (wants_tracks(config)) capacity -= capacity % config->episodes.num_envs;
  *store = (Store){.capacity = capacity,
                   .column_count = config->column_count,
                   .scale = choose_scale(config, capacity),
                   .tracks = plan_tracks(config, capacity)};
  buffer->tables.state =
      (State){.seed = config->seed, .highest = first_priority(store), .beta = config->beta};
  buffer->max_batch = config->max_batch;
  buffer->memory_bytes = buffer->entry_bytes = 0;
  store->tables = reserve(buffer, sizeof(Tables));
  place_outputs(buffer, config);
  place_trees(buffer);
  for (int i = 0; i < store->column_count; i++) {
    place_column(buffer, config, i);
    if (buffer->memory && !has_tracks(store)) sort_by_width(buffer, buffer->tables.columns[i]);
  }
  link_roles(buffer, config);
  store->episodes = link_episodes(buffer, config);
  store->described.rewards = (float *)store->episodes.reward.output;
  if (has_tracks(store)) store->episodes.ages = reserve(buffer, capacity * sizeof(int32_t));
  return buffer->memory_bytes;
}
