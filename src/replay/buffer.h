// The buffer behind the public handle. replay.c checks each call and hands it to a back end.
#pragma once

#include <stdatomic.h>

#include "replay/store.h"

typedef struct {
  int fanout_bits;
  // Opens the device, and gives the size of its memory.
  gg_replay_result (*open)(gg_replay *, const gg_replay_config *, uint64_t *device_bytes);
  // Sets `memory` to `memory_bytes` of zeros.
  gg_replay_result (*allocate)(gg_replay *);
  // Undoes as much of those two as was done.
  void (*close)(gg_replay *);

  gg_replay_result (*add)(gg_replay *, const AddCall *, void *stream);
  gg_replay_result (*sample)(gg_replay *, const SampleCall *, void *stream);
  gg_replay_result (*update)(gg_replay *, const UpdateCall *, void *stream);
  gg_replay_result (*set_beta)(gg_replay *, double beta, double increment, void *stream);
  gg_replay_result (*leave_stream)(gg_replay *);
  bool (*is_capturing)(gg_replay *, void *stream);

  // Copies between the host and the buffer's memory, after all work on the device.
  gg_replay_result (*read)(gg_replay *, void *to, const void *from, size_t bytes);
  gg_replay_result (*write)(gg_replay *, void *to, const void *from, size_t bytes);
} Backend;

extern const Backend cpu_backend, cuda_backend;

// A column as the user declared it. Checkpoints hold it as it stands here.
typedef struct {
  char name[GG_REPLAY_MAX_NAME + 1];
  int32_t dtype, ndim;
  int64_t shape[GG_REPLAY_MAX_DIMENSIONS];
} Declaration;

struct gg_replay {
  const Backend *backend;
  void *device;  // the back end's own
  int device_index;
  atomic_int owners;  // the user, and each DLPack tensor
  char *memory;
  size_t memory_bytes;
  Store store;
  Tables tables;  // as they were first written to the device
  Declaration declarations[GG_REPLAY_MAX_COLUMNS];
  gg_replay_batch batch;
  int64_t max_batch;
  int64_t entry_bytes;
  int64_t added;      // as the host counts
  bool add_captured;  // so only the device knows the true count
};

typedef struct {
  const char *name;
  uint8_t bytes;
  uint8_t dlpack_code;
} Dtype;

enum { DTYPE_COUNT = GG_REPLAY_BOOL + 1 };
extern const Dtype dtypes[DTYPE_COUNT];

#define TRY(call)                                \
  do {                                           \
    gg_replay_result result_ = (call);           \
    if (result_ != GG_REPLAY_OK) return result_; \
  } while (0)

// Sets this thread's error message, and is `result`. Keeps errno.
#define FAIL(result, ...) (set_error(__VA_ARGS__), (result))
#define REQUIRE(condition, ...) \
  TRY((condition) ? GG_REPLAY_OK : FAIL(GG_REPLAY_INVALID, __VA_ARGS__))
void set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

// config.c
gg_replay_result check_config(const gg_replay_config *config);
gg_replay_result check_column(const gg_replay_column *column, int64_t *row_bytes);
gg_replay_result check_not_negative(const char *name, double value);
// The index of the column with this name, or -1.
int find_column(const gg_replay_config *config, const char *name);

// layout.c
// The bytes that a buffer of this capacity takes. Its pointers are set as if it lay at `memory`.
size_t lay_out(gg_replay *buffer, const gg_replay_config *config, int64_t capacity);
// The length of one level of the tree, padded to whole nodes, and for the leaves to whole groups.
int64_t level_length(const gg_replay *buffer, int level);

// replay.c
gg_replay_result read_state(gg_replay *buffer, State *state);
