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
  gg_replay_result (*add_to_tracks)(gg_replay *, const TrackCall *, void *stream);
  gg_replay_result (*sample)(gg_replay *, const SampleCall *, void *stream);
  gg_replay_result (*update)(gg_replay *, const UpdateCall *, void *stream);
  gg_replay_result (*get)(gg_replay *, const GatherCall *, void *stream);
  gg_replay_result (*combine)(gg_replay *, const StepsCall *, void *stream);
  gg_replay_result (*clear)(gg_replay *, const ClearCall *, void *stream);
  gg_replay_result (*set_beta)(gg_replay *, double beta, double increment, void *stream);
  gg_replay_result (*leave_stream)(gg_replay *);
  gg_replay_result (*order)(gg_replay *, void *first, void *then);
  gg_replay_result (*fence)(gg_replay *, void *stream, int32_t *passed);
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
  int32_t stacks[GG_REPLAY_MAX_COLUMNS];  // as declared: 0 for no axis
  TrackCall roles;                        // its columns' part; the rest is each call's
  ClearCall cleared;
  float *combined;  // max_batch errors, for sequences
  int64_t added;    // since the last clear, as the host counts
  bool captured;    // an add or a clear is in a graph, so only the device knows the true count
  bool masked;      // a mask has let in rows that the host has not counted
};

typedef struct {
  const char *name;
  uint8_t bytes;
  uint8_t dlpack_code;
} Dtype;

enum { DTYPE_COUNT = GG_REPLAY_INT16 + 1 };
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
// Copies the settings, with defaults for those that the caller's header lacks, and checks them.
gg_replay_result read_config(const gg_replay_config *given, gg_replay_config *config);
gg_replay_result check_column(const gg_replay_column *column, int64_t *row_bytes);
gg_replay_result check_not_negative(const char *name, double value);
// The index of the column with this name, or -1.
int find_column(const gg_replay_config *config, const char *name);

bool wants_tracks(const gg_replay_config *config);
// The steps before an entry that its sample reads.
int64_t history_of(const gg_replay_config *config);
// The capacity must be at least this.
int64_t least_capacity(const gg_replay_config *config);

// layout.c
// The bytes that a buffer of this capacity takes. Its pointers are set as if it lay at `memory`.
size_t lay_out(gg_replay *buffer, const gg_replay_config *config, int64_t capacity);
// The length of one level of the tree, padded to whole nodes, and for the leaves to whole groups.
int64_t level_length(const gg_replay *buffer, int level);

// status.c
gg_replay_result read_state(gg_replay *buffer, State *state);
