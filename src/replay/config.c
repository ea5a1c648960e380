// Checks a buffer's settings, before anything is opened or allocated.
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "replay/buffer.h"

enum { MAX_N_STEP = 1 << 16, MAX_THREADS = 256, MAX_STACK = 255, MAX_SEQUENCE = 1 << 16 };

gg_replay_result check_not_negative(const char *name, double value) {
  REQUIRE(isfinite(value) && value >= 0, "%s must be finite and not negative, but is %g", name,
          value);
  return GG_REPLAY_OK;
}

static gg_replay_result check_range(const char *name, double value, double low, double high) {
  REQUIRE(value >= low && value <= high, "%s must be from %.16g to %.16g, but is %.16g", name, low,
          high, value);
  return GG_REPLAY_OK;
}

int find_column(const gg_replay_config *config, const char *name) {
  for (int i = 0; name && i < config->column_count; i++) {
    if (strcmp(config->columns[i].name, name) == 0) return i;
  }
  return -1;
}

gg_replay_result check_column(const gg_replay_column *column, int64_t *row_bytes) {
  const char *name = column->name ? column->name : "";
  REQUIRE((unsigned)column->dtype < DTYPE_COUNT, "column '%s' has an unknown type", name);
  REQUIRE(column->ndim >= 0 && column->ndim <= GG_REPLAY_MAX_DIMENSIONS,
          "column '%s' has %d dimensions; the limit is %d", name, column->ndim,
          GG_REPLAY_MAX_DIMENSIONS);
  *row_bytes = dtypes[column->dtype].bytes;
  for (int i = 0; i < column->ndim; i++) {
    REQUIRE(column->shape[i] > 0, "column '%s' has a dimension of %ld", name, column->shape[i]);
    REQUIRE(column->shape[i] <= GG_REPLAY_MAX_ROW_BYTES / *row_bytes,
            "column '%s' takes more than the limit of 1 GiB an entry", name);
    *row_bytes *= column->shape[i];
  }
  return GG_REPLAY_OK;
}

static gg_replay_result check_columns(const gg_replay_config *config) {
  TRY(check_range("the number of columns", config->column_count, 1, GG_REPLAY_MAX_COLUMNS));
  REQUIRE(config->columns, "the list of columns is NULL");
  for (int i = 0; i < config->column_count; i++) {
    const char *name = config->columns[i].name;
    REQUIRE(name && *name, "column %d has no name", i);
    REQUIRE(strlen(name) <= GG_REPLAY_MAX_NAME, "column '%.63s...' has a name of over %d bytes",
            name, GG_REPLAY_MAX_NAME);
    REQUIRE(find_column(config, name) == i, "column '%s' is declared twice", name);
    int64_t row_bytes;
    TRY(check_column(&config->columns[i], &row_bytes));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result look_up(const gg_replay_config *config, const char *role, const char *name,
                                gg_replay_dtype *dtype, int64_t *row_bytes) {
  int index = find_column(config, name);
  REQUIRE(index >= 0, "%s needs a column, but there is none named '%s'", role, name ? name : "");
  *dtype = config->columns[index].dtype;
  return check_column(&config->columns[index], row_bytes);
}

static gg_replay_result check_single(const gg_replay_config *config, const char *role,
                                     const char *name, bool float32) {
  if (!name) return GG_REPLAY_OK;
  gg_replay_dtype dtype;
  int64_t row_bytes;
  TRY(look_up(config, role, name, &dtype, &row_bytes));
  REQUIRE(row_bytes == dtypes[dtype].bytes, "column '%s' must hold one value to serve as %s", name,
          role);
  REQUIRE(!float32 || dtype == GG_REPLAY_FLOAT32, "column '%s' must be float32 to serve as %s",
          name, role);
  return GG_REPLAY_OK;
}

static gg_replay_result check_episodes(const gg_replay_config *config) {
  const gg_replay_episodes *episodes = &config->episodes;
  TRY(check_range("num_envs", episodes->num_envs, 1, GG_REPLAY_MAX_CAPACITY));
  TRY(check_range("n_step", episodes->n_step, 0, MAX_N_STEP));
  TRY(check_range("gamma", episodes->gamma, 0, 1));
  TRY(check_single(config, "terminated", episodes->terminated, false));
  TRY(check_single(config, "truncated", episodes->truncated, false));
  TRY(check_single(config, "episode_id", episodes->episode_id, false));
  TRY(check_single(config, "reward", episodes->reward, true));
  REQUIRE(!episodes->n_step || episodes->reward, "n-step returns need a reward column");
  return GG_REPLAY_OK;
}

static gg_replay_result check_hindsight(const gg_replay_config *config) {
  const gg_replay_hindsight *hindsight = &config->hindsight;
  if (hindsight->strategy == GG_REPLAY_NO_HINDSIGHT) return GG_REPLAY_OK;
  REQUIRE((unsigned)hindsight->strategy <= GG_REPLAY_EPISODE, "unknown hindsight strategy");
  TRY(check_range("the hindsight probability", hindsight->probability, 0, 1));
  TRY(check_not_negative("the hindsight tolerance", hindsight->tolerance));
  gg_replay_dtype goal_dtype, achieved_dtype;
  int64_t goal_bytes, achieved_bytes;
  TRY(look_up(config, "goal", hindsight->goal, &goal_dtype, &goal_bytes));
  TRY(look_up(config, "achieved", hindsight->achieved, &achieved_dtype, &achieved_bytes));
  REQUIRE(goal_dtype == achieved_dtype && goal_bytes == achieved_bytes,
          "columns '%s' and '%s' must have the same type and size", hindsight->goal,
          hindsight->achieved);
  return GG_REPLAY_OK;
}

static gg_replay_result check_sequences(const gg_replay_config *config) {
  const gg_replay_sequences *sequences = &config->sequences;
  if (!sequences->length) return GG_REPLAY_OK;
  TRY(check_range("a sequence's length", sequences->length, 1, MAX_SEQUENCE));
  TRY(check_range("burn_in", sequences->burn_in, 0, MAX_SEQUENCE));
  TRY(check_range("stride", sequences->stride, 1, sequences->length));
  TRY(check_range("max_share", sequences->max_share, 0, 1));
  REQUIRE(!config->episodes.n_step && !config->hindsight.strategy && !config->episodes.reward,
          "sequences hold their steps as stored, so they go with neither n_step nor hindsight");
  return GG_REPLAY_OK;
}

// A column of frames has no other role, and is named once.
static gg_replay_result claim_column(const gg_replay_config *config, const char *name,
                                     bool *taken) {
  int index = find_column(config, name);
  REQUIRE(index >= 0, "frames need a column, but there is none named '%s'", name ? name : "");
  REQUIRE(!taken[index], "column '%s' has another role, so it cannot hold frames", name);
  taken[index] = true;
  return GG_REPLAY_OK;
}

static bool same_rows(const gg_replay_column *a, const gg_replay_column *b) {
  return a->dtype == b->dtype && a->ndim == b->ndim &&
         memcmp(a->shape, b->shape, a->ndim * sizeof *a->shape) == 0;
}

static gg_replay_result check_frames(const gg_replay_config *config) {
  TRY(check_range("frames_count", config->frames_count, 0, GG_REPLAY_MAX_COLUMNS));
  REQUIRE(config->frames || !config->frames_count, "the list of frames is NULL");
  const gg_replay_episodes *episodes = &config->episodes;
  bool relabels = config->hindsight.strategy, taken[GG_REPLAY_MAX_COLUMNS] = {0};
  const char *roles[] = {episodes->terminated,
                         episodes->truncated,
                         episodes->episode_id,
                         episodes->reward,
                         relabels ? config->hindsight.goal : NULL,
                         relabels ? config->hindsight.achieved : NULL};
  for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
    if (roles[i]) taken[find_column(config, roles[i])] = true;
  }
  for (int i = 0; i < config->frames_count; i++) {
    const gg_replay_frames *frames = &config->frames[i];
    TRY(check_range("stack", frames->stack, 0, MAX_STACK));
    TRY(claim_column(config, frames->column, taken));
    REQUIRE(frames->stack || frames->next,
            "the frames of column '%s' need a stack or a next column", frames->column);
    if (!frames->next) continue;
    TRY(claim_column(config, frames->next, taken));
    REQUIRE(same_rows(&config->columns[find_column(config, frames->column)],
                      &config->columns[find_column(config, frames->next)]),
            "columns '%s' and '%s' must have the same type and shape", frames->column,
            frames->next);
  }
  return GG_REPLAY_OK;
}

// Sequences and stacks multiply a column's rows in a sample, and each adds an axis.
static gg_replay_result check_sample_size(const gg_replay_config *config, const char *name,
                                          int64_t stack) {
  const gg_replay_sequences *sequences = &config->sequences;
  const gg_replay_column *column = &config->columns[find_column(config, name)];
  int64_t bytes, steps = sequences->length ? sequences->burn_in + sequences->length : 1;
  TRY(check_column(column, &bytes));
  REQUIRE(bytes * steps * (stack ? stack : 1) <= GG_REPLAY_MAX_ROW_BYTES &&
              column->ndim + !!sequences->length + !!stack <= GG_REPLAY_MAX_DIMENSIONS,
          "a sample of column '%s' is over the limit of 1 GiB or %d dimensions", name,
          GG_REPLAY_MAX_DIMENSIONS);
  return GG_REPLAY_OK;
}

bool wants_tracks(const gg_replay_config *config) {
  return config->independent_envs || config->frames_count || config->sequences.length;
}

int64_t history_of(const gg_replay_config *config) {
  int64_t stack = 1;
  for (int i = 0; i < config->frames_count; i++) {
    if (config->frames[i].stack > stack) stack = config->frames[i].stack;
  }
  return stack - 1 + (config->sequences.length ? config->sequences.burn_in : 0);
}

// A track holds one whole sample wherever the stride falls, and a filler.
int64_t least_capacity(const gg_replay_config *config) {
  const gg_replay_sequences *sequences = &config->sequences;
  int64_t steps = sequences->length ? sequences->length + sequences->stride - 1 : 1;
  return wants_tracks(config) ? config->episodes.num_envs * (history_of(config) + steps + 1) : 1;
}

static gg_replay_result check_together(const gg_replay_config *config) {
  const gg_replay_episodes *episodes = &config->episodes;
  bool has_ends = episodes->terminated || episodes->truncated || episodes->episode_id;
  for (int i = 0; i < config->frames_count; i++) {
    has_ends |= config->frames[i].next != NULL;
    TRY(check_sample_size(config, config->frames[i].column, config->frames[i].stack));
  }
  for (int i = 0; i < config->column_count; i++) {
    TRY(check_sample_size(config, config->columns[i].name, 0));
  }
  REQUIRE(has_ends || (episodes->n_step <= 1 && !config->hindsight.strategy &&
                       config->sequences.length <= 1 && !history_of(config)),
          "n-step returns, hindsight, sequences and stacks must know where episodes end: name a "
          "terminated, truncated or episode_id column");
  int64_t least = least_capacity(config);
  REQUIRE((config->capacity ? config->capacity : GG_REPLAY_MAX_CAPACITY) >= least,
          "the capacity must be at least %ld, for each of %ld environments to hold a whole sample",
          least, episodes->num_envs);
  return GG_REPLAY_OK;
}

gg_replay_result read_config(const gg_replay_config *given, gg_replay_config *config) {
  REQUIRE(given && (given->struct_size == sizeof *given ||
                    given->struct_size == offsetof(gg_replay_config, independent_envs)),
          "the settings must start from GG_REPLAY_CONFIG_INIT");
  *config = (gg_replay_config)GG_REPLAY_CONFIG_INIT;
  memcpy(config, given, given->struct_size);
  REQUIRE((unsigned)config->device <= GG_REPLAY_CPU, "unknown device");
  if (config->capacity) TRY(check_range("capacity", config->capacity, 1, GG_REPLAY_MAX_CAPACITY));
  TRY(check_range("max_batch", config->max_batch, 1, GG_REPLAY_MAX_BATCH));
  TRY(check_range("threads", config->threads, 0, MAX_THREADS));
  TRY(check_not_negative("alpha", config->alpha));
  TRY(check_not_negative("eps", config->eps));
  TRY(check_not_negative("beta", config->beta));
  TRY(check_columns(config));
  TRY(check_episodes(config));
  TRY(check_hindsight(config));
  TRY(check_sequences(config));
  TRY(check_frames(config));
  return check_together(config);
}
