// Checks a buffer's settings, before anything is opened or allocated.
#include <math.h>
#include <string.h>

#include "replay/buffer.h"

enum { MAX_N_STEP = 1 << 16, MAX_THREADS = 256 };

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
  bool has_ends = episodes->terminated || episodes->truncated || episodes->episode_id;
  REQUIRE(has_ends || (episodes->n_step <= 1 && !config->hindsight.strategy),
          "n-step returns and hindsight must know where episodes end: name a terminated, "
          "truncated or episode_id column");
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

gg_replay_result check_config(const gg_replay_config *config) {
  REQUIRE(config && config->struct_size == sizeof *config,
          "the settings must start from GG_REPLAY_CONFIG_INIT");
  REQUIRE((unsigned)config->device <= GG_REPLAY_CPU, "unknown device");
  if (config->capacity) TRY(check_range("capacity", config->capacity, 1, GG_REPLAY_MAX_CAPACITY));
  TRY(check_range("max_batch", config->max_batch, 1, GG_REPLAY_MAX_BATCH));
  TRY(check_range("threads", config->threads, 0, MAX_THREADS));
  TRY(check_not_negative("alpha", config->alpha));
  TRY(check_not_negative("eps", config->eps));
  TRY(check_not_negative("beta", config->beta));
  TRY(check_columns(config));
  TRY(check_episodes(config));
  return check_hindsight(config);
}
