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

static void place_tree(gg_replay *buffer) {
  Tree *tree = &buffer->store.tree;
  int64_t spanned = 1;
  do {
    tree->levels[tree->level_count] =
        reserve(buffer, level_length(buffer, tree->level_count) * sizeof(uint64_t));
    tree->level_count++;
    spanned <<= buffer->backend->fanout_bits;
  } while (spanned < buffer->store.capacity);
  tree->group_lowest = reserve(buffer, level_length(buffer, 0) / GROUP_SIZE * sizeof(uint64_t));
}

static void place_outputs(gg_replay *buffer, const gg_replay_config *config) {
  Store *store = &buffer->store;
  gg_replay_batch *batch = &buffer->batch;
  int64_t rows = config->max_batch;
  store->posts = reserve(buffer, (rows > MIN_POSTS ? rows : MIN_POSTS) * sizeof *store->posts);
  batch->ids = store->ids = reserve(buffer, rows * sizeof *store->ids);
  batch->weights = store->weights = reserve(buffer, rows * sizeof *store->weights);
  if (config->episodes.n_step) {
    batch->discounts = store->discounts = reserve(buffer, rows * sizeof *store->discounts);
    batch->steps = store->steps = reserve(buffer, rows * sizeof *store->steps);
  }
  if (config->hindsight.strategy) {
    batch->goal_ids = store->goal_ids = reserve(buffer, rows * sizeof *store->goal_ids);
  }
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
  Column *column = &buffer->tables.columns[index];
  *column = (Column){.row_bytes = row_bytes,
                     .word_bytes = 1 << __builtin_ctzll(row_bytes | 16),
                     .dtype = declared->dtype,
                     .origin = origin_of(config, index)};
  column->rows = reserve(buffer, buffer->store.capacity * row_bytes);
  buffer->batch.columns[index] = column->output = reserve(buffer, config->max_batch * row_bytes);
  buffer->entry_bytes += row_bytes;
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
  *store = (Store){.capacity = capacity,
                   .column_count = config->column_count,
                   .scale = choose_scale(config, capacity)};
  buffer->tables.state = (State){.seed = config->seed,
                                 .highest = UINT64_C(1) << (int)store->scale.fraction_bits,
                                 .beta = config->beta};
  buffer->max_batch = config->max_batch;
  buffer->memory_bytes = buffer->entry_bytes = 0;
  store->tables = reserve(buffer, sizeof(Tables));
  place_outputs(buffer, config);
  place_tree(buffer);
  for (int i = 0; i < store->column_count; i++) {
    place_column(buffer, config, i);
    if (buffer->memory) sort_by_width(buffer, buffer->tables.columns[i]);
  }
  store->episodes = link_episodes(buffer, config);
  return buffer->memory_bytes;
}
