// The public calls: each checks its arguments, then leaves the work to the buffer's back end.
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "replay/buffer.h"

// The codes are DLPack's: int, uint, float, -, bfloat, -, bool.
const Dtype dtypes[DTYPE_COUNT] = {
    [GG_REPLAY_FLOAT32] = {"float32", 4, 2},   [GG_REPLAY_FLOAT16] = {"float16", 2, 2},
    [GG_REPLAY_BFLOAT16] = {"bfloat16", 2, 4}, [GG_REPLAY_INT32] = {"int32", 4, 0},
    [GG_REPLAY_INT64] = {"int64", 8, 0},       [GG_REPLAY_UINT8] = {"uint8", 1, 1},
    [GG_REPLAY_BOOL] = {"bool", 1, 6},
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

static gg_replay_result new_buffer(const gg_replay_config *config, gg_replay **buffer) {
  TRY(check_config(config));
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
  TRY(check_fit(buffer, config, 1, budget));
  int64_t fits = 1, too_many = GG_REPLAY_MAX_CAPACITY + 1;
  while (too_many - fits > 1) {
    int64_t middle = (fits + too_many) / 2;
    *(lay_out(buffer, config, middle) <= budget ? &fits : &too_many) = middle;
  }
  *capacity = fits;
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_capacity_for(const gg_replay_config *config, int64_t *capacity) {
  gg_replay *plan = NULL;
  uint64_t device_bytes = 0;
  gg_replay_result result = new_buffer(config, &plan);
  if (!result && !config->memory_budget) result = plan->backend->open(plan, config, &device_bytes);
  if (!result) result = largest_fit(plan, config, budget_of(config, device_bytes), capacity);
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

gg_replay_result gg_replay_create(const gg_replay_config *config, gg_replay **buffer) {
  *buffer = NULL;
  gg_replay_result result = new_buffer(config, buffer);
  if (!result) result = set_up(*buffer, config);
  if (result) {
    gg_replay_destroy(*buffer);
    *buffer = NULL;
  }
  return result;
}

gg_replay_result gg_replay_add(gg_replay *buffer, const void *const *columns, int64_t count,
                               void *stream) {
  REQUIRE(count >= 0 && count <= INT64_MAX / 2 / buffer->entry_bytes, "cannot add %ld entries",
          count);
  if (count == 0) return GG_REPLAY_OK;
  const Store *store = &buffer->store;
  AddCall call = {.count = at_most(count, store->capacity)};
  call.skipped = count - call.count;
  for (int i = 0; i < store->column_count; i++) {
    REQUIRE(columns && columns[i], "column '%s' is NULL", buffer->declarations[i].name);
    call.rows[i] = (const char *)columns[i] + call.skipped * buffer->tables.columns[i].row_bytes;
  }
  TRY(buffer->backend->add(buffer, &call, stream));
  buffer->added += count;
  buffer->add_captured |= buffer->backend->is_capturing(buffer, stream);
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_sample(gg_replay *buffer, int64_t count, double beta, unsigned flags,
                                  void *stream) {
  REQUIRE(count >= 1 && count <= buffer->max_batch,
          "the batch size must be from 1 to max_batch (%ld), but is %ld", buffer->max_batch, count);
  REQUIRE(flags <= (GG_REPLAY_UNIFORM | GG_REPLAY_SCALE_BY_BUFFER), "unknown flags %#x", flags);
  if (beta != GG_REPLAY_KEEP_BETA) TRY(check_not_negative("beta", beta));
  if (!buffer->added && !buffer->add_captured && !buffer->backend->is_capturing(buffer, stream)) {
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

gg_replay_result gg_replay_update(gg_replay *buffer, const int64_t *ids, const float *errors,
                                  int64_t count, void *stream) {
  REQUIRE(count >= 0, "cannot update %ld entries", count);
  if (count == 0) return GG_REPLAY_OK;
  REQUIRE(ids && errors, "ids or errors is NULL");
  REQUIRE((uintptr_t)ids % sizeof *ids == 0 && (uintptr_t)errors % sizeof *errors == 0,
          "ids or errors is not aligned to its type");
  return buffer->backend->update(buffer, &(UpdateCall){ids, errors, count}, stream);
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

const gg_replay_batch *gg_replay_outputs(const gg_replay *buffer) {
  return &buffer->batch;
}

int64_t gg_replay_capacity(const gg_replay *buffer) {
  return buffer->store.capacity;
}

gg_replay_result read_state(gg_replay *buffer, State *state) {
  return buffer->backend->read(buffer, state, &buffer->store.tables->state, sizeof *state);
}

gg_replay_result gg_replay_size(gg_replay *buffer, int64_t *size) {
  State state = {.added = buffer->added};
  if (buffer->add_captured) TRY(read_state(buffer, &state));
  *size = window_of(&state, buffer->store.capacity).size;
  return GG_REPLAY_OK;
}

static double priority_step(const gg_replay *buffer) {
  return ldexp(1, -(int)buffer->store.scale.fraction_bits);
}

gg_replay_result gg_replay_read_status(gg_replay *buffer, gg_replay_status *status) {
  State state;
  TRY(read_state(buffer, &state));
  *status = (gg_replay_status){.capacity = buffer->store.capacity,
                               .size = window_of(&state, buffer->store.capacity).size,
                               .added = state.added,
                               .samples = state.samples,
                               .empty_samples = state.empty_samples,
                               .stale_ids = state.stale_ids,
                               .invalid_ids = state.invalid_ids,
                               .invalid_errors = state.invalid_errors,
                               .memory_bytes = buffer->memory_bytes,
                               .beta = state.beta,
                               .highest_priority = state.highest * priority_step(buffer),
                               .priority_step = priority_step(buffer),
                               .max_error = buffer->store.scale.max_error};
  return GG_REPLAY_OK;
}

gg_replay_result gg_replay_read_priorities(gg_replay *buffer, int64_t first_id, int64_t count,
                                           double *priorities) {
  State state;
  TRY(read_state(buffer, &state));
  Window window = window_of(&state, buffer->store.capacity);
  REQUIRE(first_id >= window.oldest_id && count >= 0 && count <= state.added - first_id,
          "only ids from %ld up to %ld are stored", window.oldest_id, state.added);
  if (count == 0) return GG_REPLAY_OK;
  const uint64_t *leaves = buffer->store.tree.levels[0];
  int64_t slot = slot_at(&window, first_id - window.oldest_id);
  int64_t ahead = at_most(count, window.capacity - slot);
  TRY(buffer->backend->read(buffer, priorities, leaves + slot, ahead * sizeof *leaves));
  TRY(buffer->backend->read(buffer, priorities + ahead, leaves, (count - ahead) * sizeof *leaves));
  for (int64_t i = 0; i < count; i++) {
    uint64_t units;
    memcpy(&units, &priorities[i], sizeof units);
    priorities[i] = units * priority_step(buffer);
  }
  return GG_REPLAY_OK;
}
