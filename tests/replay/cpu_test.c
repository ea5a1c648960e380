// The C interface on the CPU back end, which the sanitizers can see into.
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "replay/cpu_loops.h"
#include "replay/episodes.h"
#include "workout.h"

static Rows rows;

static const void *read_in_place(const void *array, size_t bytes) {
  (void)bytes;
  return array;
}

static void threads_change_nothing(void **state) {
  (void)state;
  for (Kind kind = WIDE; kind < KIND_COUNT; kind++) {
    gg_replay *many = new_workout(GG_REPLAY_CPU, kind, 4),
              *one = new_workout(GG_REPLAY_CPU, kind, 1);
    for (unsigned round = 0; round < 4; round++) {
      fill_rows(&rows, round);
      work_out(many, kind, &rows, round % 3, NULL);
      work_out(one, kind, &rows, round % 3, NULL);
      assert_same_batch(many, one, read_in_place);
    }
    gg_replay_destroy(many);
    gg_replay_destroy(one);
  }
}

static void settings_from_the_first_header_are_taken(void **state) {
  (void)state;
  gg_replay_config config = GG_REPLAY_CONFIG_INIT;
  config.struct_size = 200;
  config.columns = columns;
  config.column_count = 1;
  config.capacity = 8;
  config.device = GG_REPLAY_CPU;
  memset((char *)&config + config.struct_size, 0xFF, sizeof config - config.struct_size);
  gg_replay *buffer;
  OK(gg_replay_create(&config, &buffer));
  gg_replay_destroy(buffer);
}

static void powers_match_the_c_library(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (int i = 0; i < 100000; i++) {
    double x = ldexp(1 + next_random(&seed), (int)(next_random(&seed) % 250) - 160);
    double power = next_random(&seed) / 0x1p30;
    assert_true(fabs(exp_base2(power * log_base2(x)) / pow(x, power) - 1) < 1e-11);
  }
}

static void sixteen_bit_floats_are_decoded(void **state) {
  (void)state;
  assert_true(from_float16(0x3C00) == 1 && from_float16(0xFBFF) == -65504);
  assert_true(from_float16(1) == 0x1p-24f && isinf(from_float16(0x7C00)));
  assert_true(from_bfloat16(0xC040) == -3);
}

#ifdef __x86_64__
enum { LEAVES = CPU_FANOUT * CPU_FANOUT };

typedef struct {
  _Alignas(64) uint64_t leaves[LEAVES], parents[CPU_FANOUT];
  uint64_t targets[LEAVES], posts[LEAVES];
  int64_t slots[LEAVES];
  Random randoms[LEAVES];
  float weights[LEAVES];
} LoopResults;

static void run_loops(const CpuLoops *loops, uint64_t seed, LoopResults *out) {
  memset(out, 0, sizeof *out);
  loops->randoms(&(State){.seed = seed, .samples = ~seed}, 5, LEAVES - 1, out->randoms);
  loops->priorities((Scale){0.7, 0, 20, 0x1p50, 1e9f}, rows.errors, LEAVES - 3, out->leaves);
  loops->priorities((Scale){0.7, 1, 20, 0x1p50, 1e9f}, rows.errors, LEAVES - 3, out->posts);
  loops->posts(out->posts, LEAVES - 3);
  loops->weights(out->posts, LEAVES - 3, loops->lowest(out->posts, LEAVES), 0.4, out->weights);
  for (uint64_t i = 0, before = 0; i < LEAVES - 3; before += out->leaves[i++]) {
    out->parents[i / CPU_FANOUT] += out->leaves[i];
    out->targets[i] = before - (i > 0 && seed % 2);  // on either side of each boundary
  }
  Tree tree = {.levels = {out->leaves, out->parents}, .level_count = 2};
  loops->descend(&tree, LEAVES, out->targets, out->slots);
}

static void vector_loops_match_the_portable_ones(void **state) {
  (void)state;
  if (!__builtin_cpu_supports("avx2")) {
    print_message("this processor has no AVX2\n");
    skip();
  }
  for (uint64_t seed = 0; seed < 4; seed++) {
    fill_rows(&rows, seed);
    rows.errors[9] = 0;
    LoopResults portable, vector;
    run_loops(&portable_loops, seed, &portable);
    run_loops(&avx2_loops, seed, &vector);
    assert_memory_equal(&portable, &vector, sizeof vector);
  }
}
#endif

static void misuse_is_refused(void **state) {
  (void)state;
  gg_replay *buffer;
  assert_int_equal(gg_replay_create(&(gg_replay_config){0}, &buffer), GG_REPLAY_INVALID);
  assert_null(buffer);
  buffer = new_workout(GG_REPLAY_CPU, NARROW, 1);
  assert_int_equal(gg_replay_sample(buffer, 1, 0.4, 0, NULL), GG_REPLAY_EMPTY);
  const void *from[] = {rows.reward, NULL, rows.goal, rows.achieved};
  assert_int_equal(gg_replay_add(buffer, from, 1, NULL), GG_REPLAY_INVALID);
  assert_string_equal(gg_replay_error(), "column 'done' is NULL");
  assert_int_equal(gg_replay_add(buffer, from, -1, NULL), GG_REPLAY_INVALID);
  assert_int_equal(gg_replay_update(buffer, NULL, rows.errors, 1, NULL), GG_REPLAY_INVALID);
  double priority;
  assert_int_equal(gg_replay_read_priorities(buffer, 0, 1, &priority), GG_REPLAY_INVALID);
  DLManagedTensor *tensor;
  assert_int_equal(gg_replay_to_dlpack(buffer, &rows, 1, columns, &tensor), GG_REPLAY_INVALID);
  gg_replay_destroy(buffer);
}

static void a_tensor_outlives_its_buffer(void **state) {
  (void)state;
  gg_replay *buffer = new_workout(GG_REPLAY_CPU, NARROW, 1);
  fill_rows(&rows, 0);
  work_out(buffer, NARROW, &rows, 0, NULL);
  uint8_t *goals = gg_replay_outputs(buffer)->columns[2], last = goals[20];
  DLManagedTensor *tensor;
  OK(gg_replay_to_dlpack(buffer, goals, 7, &columns[2], &tensor));
  gg_replay_destroy(buffer);
  const DLTensor *view = &tensor->dl_tensor;
  assert_true(view->ndim == 2 && view->shape[0] == 7 && view->strides[0] == 3);
  assert_int_equal(((uint8_t *)view->data)[20], last);
  tensor->deleter(tensor);
}

static void seal(uint8_t *bytes, size_t length) {
  uint64_t checksum = XXH3_64bits(bytes, length);
  memcpy(bytes + length, &checksum, sizeof checksum);
}

// Mutants get right checksums, to reach what lies behind them. One that loads must then work.
static void mutate_checkpoints(Kind kind) {
  enum { ROUNDS = 600 };
  size_t header_bytes = 136 * (1 + NARROW_COLUMNS) + (kind == SEQUENCES ? 96 : 0);
  static uint8_t good[1 << 15], mutant[sizeof good];
  char path[] = "/tmp/gpuguard-replay-XXXXXX";
  close(mkstemp(path));
  gg_replay *buffer = new_workout(GG_REPLAY_CPU, kind, 1);
  fill_rows(&rows, 0);
  for (int i = 0; i < 3; i++) work_out(buffer, kind, &rows, 0, NULL);
  OK(gg_replay_save(buffer, path));
  FILE *file = fopen(path, "r+b");
  size_t size = fread(good, 1, sizeof good, file);
  uint64_t seed = 1;
  int loaded = 0;
  for (int round = 0; round < ROUNDS; round++) {
    memcpy(mutant, good, size);
    size_t span = round % 3 == 0 ? size : round % 3 == 1 ? 136 : header_bytes + 200;
    for (int i = 0; i <= round % 2; i++) mutant[next_random(&seed) % span] = next_random(&seed);
    seal(mutant, header_bytes);
    seal(mutant, size - sizeof(uint64_t));
    assert_int_equal(pwrite(fileno(file), mutant, size, 0), size);
    gg_replay_result result = gg_replay_load(buffer, path);
    assert_true(result == GG_REPLAY_OK || result == GG_REPLAY_BAD_CHECKPOINT);
    loaded += result == GG_REPLAY_OK;
    work_out(buffer, kind, &rows, round % 3, NULL);
  }
  assert_in_range(loaded, ROUNDS / 10, ROUNDS - ROUNDS / 10);
  fclose(file);
  unlink(path);
  gg_replay_destroy(buffer);
}

static void mutated_checkpoints_are_refused_or_sound(void **state) {
  (void)state;
  mutate_checkpoints(NARROW);
  mutate_checkpoints(SEQUENCES);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_change_nothing),
      cmocka_unit_test(settings_from_the_first_header_are_taken),
      cmocka_unit_test(powers_match_the_c_library),
      cmocka_unit_test(sixteen_bit_floats_are_decoded),
#ifdef __x86_64__
      cmocka_unit_test(vector_loops_match_the_portable_ones),
#endif
      cmocka_unit_test(misuse_is_refused),
      cmocka_unit_test(a_tensor_outlives_its_buffer),
      cmocka_unit_test(mutated_checkpoints_are_refused_or_sound),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
