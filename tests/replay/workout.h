// A buffer that uses every feature, and rows for it, for the C tests of both back ends.
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include "gpuguard/replay.h"

#define OK(call)                                                   \
  do {                                                             \
    if ((call) != GG_REPLAY_OK) fail_msg("%s", gg_replay_error()); \
  } while (0)

enum { ROWS = 300, IMAGE_BYTES = 9000, NARROW_COLUMNS = 4, ALL_COLUMNS = 6 };

typedef enum { NARROW, WIDE, STACKS, SEQUENCES, KIND_COUNT } Kind;

typedef struct {
  int64_t ids[ROWS];
  float errors[ROWS];
  float reward[ROWS];
  uint8_t done[ROWS];
  uint8_t goal[ROWS][3], achieved[ROWS][3];
  uint8_t mask[8];
  uint8_t image[ROWS + 3][IMAGE_BYTES];  // a row's next image is its environment's next row's
} Rows;

static const gg_replay_column columns[ALL_COLUMNS] = {
    {"reward", GG_REPLAY_FLOAT32, 0, {0}, 0},
    {"done", GG_REPLAY_BOOL, 0, {0}, 0},
    {"goal", GG_REPLAY_UINT8, 1, {3}, 0},
    {"achieved", GG_REPLAY_UINT8, 1, {3}, 0},
    {"image", GG_REPLAY_UINT8, 1, {IMAGE_BYTES}, 0},
    {"next_image", GG_REPLAY_UINT8, 1, {IMAGE_BYTES}, 1},
};

static inline uint32_t next_random(uint64_t *seed) {
  *seed = *seed * 6364136223846793005u + 1442695040888963407u;
  return *seed >> 33;
}

static inline void fill_rows(Rows *rows, uint64_t seed) {
  for (size_t i = 0; i < sizeof *rows; i++) ((uint8_t *)rows)[i] = next_random(&seed) % 3;
  rows->mask[0] = 1;
  for (int i = 0; i < ROWS; i++) {
    rows->ids[i] = (int64_t)(next_random(&seed) % 900) - 5;
    if (i == 0) rows->ids[i] = 1;  // serves as an environment too
    rows->errors[i] = rows->reward[i] = (float)(next_random(&seed) % 1000) / 64;
    rows->done[i] = next_random(&seed) % 20 == 0;
  }
}

static inline gg_replay *new_workout(gg_replay_device device, Kind kind, int threads) {
  gg_replay_config config = GG_REPLAY_CONFIG_INIT;
  config.columns = columns;
  config.column_count = kind == WIDE || kind == STACKS ? ALL_COLUMNS : NARROW_COLUMNS;
  config.capacity = 701;
  config.max_batch = ROWS;
  config.device = device;
  config.threads = threads;
  config.episodes = (gg_replay_episodes){3, "done", NULL, NULL, "reward", 4, 0.9};
  config.hindsight.strategy = GG_REPLAY_EPISODE;
  config.hindsight.goal = "goal";
  config.hindsight.achieved = "achieved";
  config.frames = &(gg_replay_frames){"image", "next_image", 2, 0};
  config.frames_count = kind == STACKS;
  if (kind == SEQUENCES) {
    config.episodes = (gg_replay_episodes){.num_envs = 3, .terminated = "done"};
    config.hindsight.strategy = GG_REPLAY_NO_HINDSIGHT;
    config.sequences = (gg_replay_sequences){6, 2, 2, 0.9, 0};
  }
  gg_replay *buffer;
  OK(gg_replay_create(&config, &buffer));
  return buffer;
}

// `rows` lies on the buffer's device.
static inline void work_out(gg_replay *buffer, Kind kind, const Rows *rows, unsigned flags,
                            void *stream) {
  const void *from[] = {rows->reward,   rows->done,  rows->goal,
                        rows->achieved, rows->image, rows->image + 3};
  OK(gg_replay_add(buffer, from, ROWS, stream));
  if (kind >= STACKS) {
    OK(gg_replay_add_where(buffer, rows->mask, from, 9, stream));
    OK(gg_replay_add_to(buffer, rows->ids, 2, from, 4, stream));
  }
  OK(gg_replay_update(buffer, rows->ids, rows->errors, ROWS, stream));
  if (kind == SEQUENCES) {
    OK(gg_replay_update_steps(buffer, rows->ids, rows->errors, ROWS / 6, 6, stream));
  }
  OK(gg_replay_sample(buffer, ROWS, GG_REPLAY_KEEP_BETA, flags, stream));
  OK(gg_replay_get(buffer, rows->ids, 20, gg_replay_outputs(buffer), stream));
}

// `read` brings bytes of the actual buffer to the host.
static inline void assert_same_batch(const gg_replay *actual, const gg_replay *on_cpu,
                                     const void *(*read)(const void *, size_t)) {
  const gg_replay_batch *got = gg_replay_outputs(actual), *wanted = gg_replay_outputs(on_cpu);
#define SAME(array, bytes) \
  if (got->array) assert_memory_equal(read(got->array, ROWS *(bytes)), wanted->array, ROWS *(bytes))
  SAME(ids, 8);
  SAME(goal_ids, 8);
  SAME(weights, 4);
  SAME(discounts, 4);
  SAME(mask, 8);
  SAME(columns[0], 4);
  SAME(columns[2], 3);
  SAME(columns[5], IMAGE_BYTES);
}
