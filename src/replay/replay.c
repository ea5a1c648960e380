// Making and destroying a buffer, and what is fixed about it from then on.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "replay/buffer.h"

// The codes are DLPack's: int, uint, float, -, bfloat, -, bool.
const Dtype dtypes[DTYPE_COUNT] = {
    [GG_REPLAY_FLOAT32] = {"float32", 4, 2},   [GG_REPLAY_FLOAT16] = {"float16", 2, 2},
    [GG_REPLAY_BFLOAT16] = {"bfloat16", 2, 4}, [GG_REPLAY_INT32] = {"int32", 4, 0},
    [GG_REPLAY_INT64] = {"int64", 8, 0},       [GG_REPLAY_UINT8] = {"uint8", 1, 1},
    [GG_REPLAY_BOOL] = {"bool", 1, 6},         [GG_REPLAY_FLOAT64] = {"float64", 8, 2},
    [GG_REPLAY_INT8] = {"int8", 1, 0},         [GG_REPLAY_INT16] = {"int16", 2, 0},
};

static _Thread_local char error_message[1024];

void set_error(const char *format, ...) {
  int saved = errno;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error_message, sizeof error_message, format, arguments);
  va_end(arguments);
  errno = saved;
}

const char *gg_replay_error(void) {
  return error_message;
}

static gg_replay_result new_buffer(const gg_replay_config *given, gg_replay_config *config,
                                   gg_replay **buffer) {
  TRY(read_config(given, config));
  *buffer = calloc(1, sizeof **buffer);
  if (!*buffer) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  (*buffer)->backend = config->device == GG_REPLAY_CPU ? &cpu_backend : &cuda_backend;
  atomic_init(&(*buffer)->owners, 1);
  return GG_REPLAY_OK;
}

void gg_replay_destroy(gg_replay *buffer) {
  if (!buffer || atomic_fetch_sub(&buffer->owners, 1) > 1) return;
  if (buffer->device) buffer->backend->close(buffer);
  free(buffer);
}

static uint64_t budget_of(const gg_replay_config *config, uint64_t device_bytes) {
  const uint64_t least = UINT64_C(1) << 30;
  if (config->memory_budget) return config->memory_budget;
  return device_bytes / 5 > least ? device_bytes / 5 : least;
}

static gg_replay_result check_fit(gg_replay *buffer, const gg_replay_config *config,
                                  int64_t capacity, uint64_t budget) {
  size_t needed = lay_out(buffer, config, capacity);
  REQUIRE(needed <= budget,
          "a capacity of %ld, with outputs for max_batch %ld, takes %zu bytes: over the memory "
          "budget of %lu",
          capacity, config->max_batch, needed, budget);
  return GG_REPLAY_OK;
}

static gg_replay_result largest_fit(gg_replay *buffer, const gg_replay_config *config,
                                    uint64_t budget, int64_t *capacity) {
  int64_t fits = least_capacity(config), too_many = GG_REPLAY_MAX_CAPACITY + 1;
  TRY(check_fit(buffer, config, fits, budget));
  while (too_many - fits > 1) {
    int64_t middle = (fits + too_many) / 2;
    *(lay_out(buffer, config, middle) <= budget ? &fits : &too_many) = middle;
  }
  lay_out(buffer, config, fits);
  *capacity = buffer->store.capacity;
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_capacity_for(const gg_replay_config *given, int64_t *capacity) {
  gg_replay *plan = NULL;
  gg_replay_config config;
  uint64_t device_bytes = 0;
  gg_replay_result result = new_buffer(given, &config, &plan);
  if (!result && !config.memory_budget) result = plan->backend->open(plan, &config, &device_bytes);
  if (!result) result = largest_fit(plan, &config, budget_of(&config, device_bytes), capacity);
  gg_replay_destroy(plan);
  return result;
}

static gg_replay_result set_up(gg_replay *buffer, const gg_replay_config *config) {
  uint64_t device_bytes;
  TRY(buffer->backend->open(buffer, config, &device_bytes));
  int64_t capacity = config->capacity;
  if (!capacity) TRY(largest_fit(buffer, config, budget_of(config, device_bytes), &capacity));
  if (config->memory_budget) TRY(check_fit(buffer, config, capacity, config->memory_budget));
  if (lay_out(buffer, config, capacity) > device_bytes) {
    return FAIL(GG_REPLAY_NO_MEMORY, "a capacity of %ld takes %zu bytes, but the device has %lu",
                capacity, buffer->memory_bytes, device_bytes);
  }
  REQUIRE(buffer->store.scale.max_error >= 0, "eps^alpha is above the highest possible priority");
  TRY(buffer->backend->allocate(buffer));
  lay_out(buffer, config, capacity);
  return buffer->backend->write(buffer, buffer->store.tables, &buffer->tables, sizeof(Tables));
}

gg_replay_result gg_replay_create(const gg_replay_config *given, gg_replay **buffer) {
  *buffer = NULL;
  gg_replay_config config;
  gg_replay_result result = new_buffer(given, &config, buffer);
  if (!result) result = set_up(*buffer, &config);
  if (result) {
    gg_replay_destroy(*buffer);
    *buffer = NULL;
  }
  return result;
}

const gg_replay_batch *gg_replay_outputs(const gg_replay *buffer) {
  return &buffer->batch;
}

int64_t gg_replay_capacity(const gg_replay *buffer) {
  return buffer->store.capacity;
}

gg_replay_result gg_replay_output_layout(const gg_replay *buffer, int64_t column,
                                         gg_replay_column *layout) {
  REQUIRE(column >= 0 && column < buffer->store.column_count, "there is no column %ld", column);
  const Declaration *declared = &buffer->declarations[column];
  *layout = (gg_replay_column){.name = declared->name, .dtype = declared->dtype};
  if (buffer->store.tracks.sequence)
    layout->shape[layout->ndim++] = steps_in_sample(&buffer->store);
  if (buffer->stacks[column]) layout->shape[layout->ndim++] = buffer->stacks[column];
  for (int i = 0; i < declared->ndim; i++) layout->shape[layout->ndim++] = declared->shape[i];
  return GG_REPLAY_OK;
}
