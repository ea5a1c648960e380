// A prioritized replay buffer that lives wholly on a CUDA device, or on the CPU. For one seed the
// two give the same samples and weights.
//
// Calls that take a stream are the hot path: on CUDA they only launch kernels, so they never copy
// to or from the host, wait or allocate, and they can be captured in a graph. Their arrays are the
// caller's, contiguous, and in the memory of the buffer's device. The CPU ignores the stream.
//
// One thread at a time may use a buffer. A call that is refused changes nothing.
#ifndef GPUGUARD_REPLAY_H
#define GPUGUARD_REPLAY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define GG_REPLAY_MAX_COLUMNS 64
#define GG_REPLAY_MAX_DIMENSIONS 8
#define GG_REPLAY_MAX_NAME 63
#define GG_REPLAY_MAX_CAPACITY (INT64_C(1) << 31)
#define GG_REPLAY_MAX_BATCH (1 << 20)
#define GG_REPLAY_MAX_ROW_BYTES (1 << 30)

typedef struct gg_replay gg_replay;

typedef enum {
  GG_REPLAY_OK,
  GG_REPLAY_INVALID,         // a bad argument or setting
  GG_REPLAY_EMPTY,           // nothing has been added
  GG_REPLAY_NO_MEMORY,       // on the host or the device
  GG_REPLAY_DEVICE_ERROR,    // no driver, no such device, or the driver failed
  GG_REPLAY_FILE_ERROR,      // a checkpoint could not be read or written; errno says why
  GG_REPLAY_BAD_CHECKPOINT,  // damaged, or made by a buffer with another layout
} gg_replay_result;

// Why this thread's latest failing call failed. The library owns the text.
const char *gg_replay_error(void);

// ---- Creation ----

typedef enum { GG_REPLAY_CUDA, GG_REPLAY_CPU } gg_replay_device;

typedef enum {
  GG_REPLAY_FLOAT32,
  GG_REPLAY_FLOAT16,
  GG_REPLAY_BFLOAT16,
  GG_REPLAY_INT32,
  GG_REPLAY_INT64,
  GG_REPLAY_UINT8,
  GG_REPLAY_BOOL,
  GG_REPLAY_FLOAT64,
  GG_REPLAY_INT8,
  GG_REPLAY_INT16,
} gg_replay_dtype;

typedef struct {
  const char *name;
  gg_replay_dtype dtype;
  int32_t ndim;  // of one entry: 0 for a scalar
  int64_t shape[GG_REPLAY_MAX_DIMENSIONS];
  int32_t is_next;  // describes what follows the step, so an n-step sample takes it from its last
} gg_replay_column;

// Entry `id` belongs to environment id % num_envs. An episode ends at a set flag, or where the
// episode id changes. Each name is that of a column of one value, or NULL.
typedef struct {
  int64_t num_envs;
  const char *terminated;
  const char *truncated;
  const char *episode_id;
  const char *reward;  // float32: summed over n steps, and recomputed for a relabelled goal
  int64_t n_step;      // 0 for plain transitions
  double gamma;
} gg_replay_episodes;

typedef enum {
  GG_REPLAY_NO_HINDSIGHT,
  GG_REPLAY_FINAL,    // the last stored step of the episode
  GG_REPLAY_FUTURE,   // this step or a later one
  GG_REPLAY_EPISODE,  // any stored step of it
} gg_replay_strategy;

typedef struct {
  gg_replay_strategy strategy;
  const char *goal;      // the column to replace
  const char *achieved;  // the goal reached after each step; same type and size
  double probability;
  double tolerance;  // a step succeeds within this Euclidean distance of the new goal
  float success_reward, failure_reward;
} gg_replay_hindsight;

// A column of frames, each stored once. A frame that differs from the `next` of the step before it
// begins an episode. An episode's last `next` takes an entry, which is never drawn.
typedef struct {
  const char *column;
  const char *next;        // the frame after each step, which takes no memory; or NULL
  int32_t stack;           // frames in a sample of both, oldest first; 0: one, with no axis for it
  int32_t pad_with_zeros;  // before an episode's start, in place of its first frame
} gg_replay_frames;

// A sample is burn_in + length steps of one episode, padded with zeros. Its id and priority are
// those of the first step after the burn-in. It can be drawn once it can grow no more.
typedef struct {
  int64_t length;  // 0 for single steps
  int64_t burn_in;
  int64_t stride;      // sequences begin at the steps of an episode that are multiples of this
  double max_share;    // see gg_replay_update_steps
  int32_t whole_only;  // never draw one that its episode's end cuts short
} gg_replay_sequences;

// Start from GG_REPLAY_CONFIG_INIT. The library keeps none of these pointers.
typedef struct {
  size_t struct_size;
  const gg_replay_column *columns;
  int64_t column_count;
  int64_t capacity;        // 0: as many entries as fit memory_budget
  uint64_t memory_budget;  // bytes; 0: 20% of the device's memory, and at least 1 GiB
  int64_t max_batch;
  double alpha, eps, beta;
  uint64_t seed;
  gg_replay_device device;
  int32_t device_index;
  int32_t threads;  // CPU only; 0: one for each core, up to 8
  gg_replay_episodes episodes;
  gg_replay_hindsight hindsight;
  // Any of these gives each environment a ring of its own, of capacity / num_envs entries. Ids then
  // have gaps.
  int32_t independent_envs;
  const gg_replay_frames *frames;
  int64_t frames_count;
  gg_replay_sequences sequences;
} gg_replay_config;

// clang-format off
#define GG_REPLAY_CONFIG_INIT                                                          \
  {sizeof(gg_replay_config), NULL, 0, 0, 0, 1024, 0.6, 1e-6, 0.4, 0, GG_REPLAY_CUDA, 0, 0, \
   {1, NULL, NULL, NULL, NULL, 0, 0.99},                                               \
   {GG_REPLAY_NO_HINDSIGHT, NULL, NULL, 0.8, 0.05, 0.0f, -1.0f},                       \
   0, NULL, 0, {0, 0, 1, 0.9, 0}}
// clang-format on

// The largest capacity that fits config->memory_budget. Needs the device only if that is 0.
gg_replay_result gg_replay_capacity_for(const gg_replay_config *config, int64_t *capacity);

// The caller owns *buffer. Destroying it waits for the device; NULL is allowed.
gg_replay_result gg_replay_create(const gg_replay_config *config, gg_replay **buffer);
void gg_replay_destroy(gg_replay *buffer);

// ---- The hot path ----
//
// `stream` is a cudaStream_t or CUstream. A call on a new stream runs after all that was queued on
// the stream of the call before, which must therefore still exist: see gg_replay_leave_stream.

// Appends `count` entries, at the highest priority so far. columns[i] holds the rows of the i-th
// column; the list itself is in host memory. Ids count every entry ever added, from 0. `count` must
// be a multiple of num_envs.
gg_replay_result gg_replay_add(gg_replay *buffer, const void *const *columns, int64_t count,
                               void *stream);

// The same for some environments, if each has its own ring. Rows go to `envs` in turn, so `count`
// must be a multiple of env_count. Rows for an unknown or repeated one count as invalid_ids.
gg_replay_result gg_replay_add_to(gg_replay *buffer, const int64_t *envs, int64_t env_count,
                                  const void *const *columns, int64_t count, void *stream);
// Rows go to all environments in turn, and are dropped for those whose byte of `mask` is 0.
gg_replay_result gg_replay_add_where(gg_replay *buffer, const uint8_t *mask,
                                     const void *const *columns, int64_t count, void *stream);

enum {
  GG_REPLAY_UNIFORM = 1,          // ignore priorities; every weight is 1
  GG_REPLAY_SCALE_BY_BUFFER = 2,  // divide weights by the buffer's largest, not the batch's
};
#define GG_REPLAY_KEEP_BETA (-1.0)

// Draws `count` entries into the outputs. A `beta` given here becomes the buffer's, and a graph
// keeps it as a constant; GG_REPLAY_KEEP_BETA reads the buffer's when the kernel runs.
// If only the device can tell that there is nothing to draw, ids are -1, and weights and rows 0.
gg_replay_result gg_replay_sample(gg_replay *buffer, int64_t count, double beta, unsigned flags,
                                  void *stream);

// Sets each entry's priority to (|error| + eps)^alpha. Overwritten entries, unknown ids and errors
// that are not finite or exceed max_error are skipped and counted. Of duplicates the last wins.
gg_replay_result gg_replay_update(gg_replay *buffer, const int64_t *ids, const float *errors,
                                  int64_t count, void *stream);

// The same for sequences, from `width` errors for each: its length, or that and the burn-in. Its
// error is max_share of the largest and the rest of the mean, leaving out burn-in and padding.
gg_replay_result gg_replay_update_steps(gg_replay *buffer, const int64_t *ids, const float *errors,
                                        int64_t count, int64_t width, void *stream);

// Drops every entry. Ids go on counting, so that a late update is stale.
gg_replay_result gg_replay_clear(gg_replay *buffer, void *stream);

// Sets the buffer's beta, which then grows by `increment` after each sample, up to 1.
gg_replay_result gg_replay_set_beta(gg_replay *buffer, double beta, double increment, void *stream);

// Call this before destroying the stream of the latest call, if the buffer will be used again.
gg_replay_result gg_replay_leave_stream(gg_replay *buffer);

// For arrays that belong to another stream; neither call waits on the host.
//
// Makes `then` wait, on the device, for all that is queued on `first`. Use it before a call, for
// the work that makes an array, and after it, for the work that overwrites one. It does nothing
// between a stream that is being captured and one that is not.
gg_replay_result gg_replay_order(gg_replay *buffer, void *first, void *then);
// Says whether the device has passed the last fence, so that the arrays of the calls before that
// may be freed. If so, places a new fence after all calls so far. Never passed during a capture.
gg_replay_result gg_replay_fence(gg_replay *buffer, void *stream, int32_t *passed);

// ---- Outputs ----

// The buffer owns these arrays. They have max_batch rows and never move; each sample overwrites
// their first rows.
typedef struct {
  int64_t *ids;
  float *weights;
  float *discounts;   // gamma^steps, or 0 if the last step terminated; NULL without n_step
  int32_t *steps;     // how many rewards were summed; NULL without n_step
  int64_t *goal_ids;  // where the new goal came from, or -1; NULL without hindsight
  void *columns[GG_REPLAY_MAX_COLUMNS];
  uint8_t *mask;  // 0 for the steps of a sequence that are padding; NULL without sequences
} gg_replay_batch;

const gg_replay_batch *gg_replay_outputs(const gg_replay *buffer);

// The type and shape of one sample of a column, with the axes of its sequence and stack.
gg_replay_result gg_replay_output_layout(const gg_replay *buffer, int64_t column,
                                         gg_replay_column *layout);

// Reads entries as a sample would give them, with weights of 1 and their own goals, and without
// waiting. One that is not stored has id -1, and weight and rows of 0. `into` has the same arrays
// as the outputs, each with `count` rows, aligned to 16 bytes, and apart from `ids`.
gg_replay_result gg_replay_get(gg_replay *buffer, const int64_t *ids, int64_t count,
                               const gg_replay_batch *into, void *stream);

// Describes the first `rows` rows of one of those arrays to DLPack; `layout` gives the type and
// shape of a row. The tensor keeps the memory alive, even past gg_replay_destroy, until its
// deleter is called.
struct DLManagedTensor;
gg_replay_result gg_replay_to_dlpack(gg_replay *buffer, void *array, int64_t rows,
                                     const gg_replay_column *layout,
                                     struct DLManagedTensor **tensor);

// ---- Off the hot path: these wait for the device ----

typedef struct {
  int64_t capacity;
  int64_t size;             // the entries, or sequences, that can be drawn
  int64_t added;            // with one ring, the stored ids run from added - size to added - 1
  int64_t samples;          // batches drawn
  int64_t empty_samples;    // batches with nothing to draw
  int64_t stale_ids;        // updates skipped: the entry had been overwritten
  int64_t invalid_ids;      // updates skipped: the id was negative or not yet given out
  int64_t invalid_errors;   // updates skipped: NaN, infinite or above max_error
  int64_t memory_bytes;     // all that the buffer holds on its device
  double beta;              // for the next sample
  double highest_priority;  // what a new entry gets
  double priority_step;     // priorities are whole multiples of this
  double max_error;
} gg_replay_status;

gg_replay_result gg_replay_read_status(gg_replay *buffer, gg_replay_status *status);

// The rows added since the last clear, up to the capacity. Waits only once an add or a clear has
// been captured in a graph, or after an add with a mask until the capacity is reached.
gg_replay_result gg_replay_size(gg_replay *buffer, int64_t *size);
int64_t gg_replay_capacity(const gg_replay *buffer);

// Writes the priorities of `count` stored entries, from `first_id` on, to host memory.
gg_replay_result gg_replay_read_priorities(gg_replay *buffer, int64_t first_id, int64_t count,
                                           double *priorities);

// The same for the first `count` that can be drawn, in the order of their ids, which may have gaps.
// Either array may be NULL.
gg_replay_result gg_replay_read_entries(gg_replay *buffer, int64_t count, int64_t *ids,
                                        double *priorities);

// Saving replaces `path` atomically, keeps its mode, follows its link and refuses it if read-only.
// Loading checks the whole file first, and needs a buffer with the same columns, capacity, alpha,
// eps, environments, frames and sequences, on either device.
gg_replay_result gg_replay_save(gg_replay *buffer, const char *path);
gg_replay_result gg_replay_load(gg_replay *buffer, const char *path);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
