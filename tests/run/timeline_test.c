// The replay, on timelines whose answers can be worked out by hand, and on random ones.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "run/timeline/timeline.h"

enum { STEPS = 100, STALLS = 4 };

// Repeats the step, on two independent lanes, a blocking one and the legacy one.
static Timeline *repeat(const Task *step, size_t count) {
  Timeline *timeline = timeline_new();
  const Lane lanes[] = {{.kind = LANE_INDEPENDENT},
                        {.kind = LANE_INDEPENDENT},
                        {.kind = LANE_BLOCKING},
                        {.kind = LANE_LEGACY}};
  g_array_append_vals(timeline->lanes, lanes, G_N_ELEMENTS(lanes));
  timeline->slot_count = 2;
  for (int i = 0; i < STEPS; i++) g_array_append_vals(timeline->tasks, step, count);
  return timeline;
}
#define REPEAT(...) repeat((Task[]){__VA_ARGS__}, sizeof((Task[]){__VA_ARGS__}) / sizeof(Task))
#define WORK(on, host, us) \
  { TASK_WORK, .lane = (on), .gap = (host), .device = (us), .device_fixed = (us) }

// `fixes` has a bit for each stall, from 1.
static double step_us(const Timeline *timeline, unsigned fixes) {
  bool fixed[STALLS + 1] = {0};
  for (int id = 1; id <= STALLS; id++) fixed[id] = fixes >> (id - 1) & 1;
  return timeline_play(timeline, (Fixes){fixed, false}, NULL) / STEPS;
}

static void assert_steps(Timeline *timeline, const double *expected, unsigned count) {
  for (unsigned fixes = 0; fixes < count; fixes++)
    assert_float_equal(step_us(timeline, fixes), expected[fixes], 0.02 * expected[fixes]);
  timeline_free(timeline);
}

static void a_wait_on_a_busy_gpu_saves_nothing(G_GNUC_UNUSED void **state) {
  assert_steps(REPEAT(WORK(0, 0, 4000), {TASK_WAIT_LANE, .stall = 1}), (double[]){4000, 4000}, 2);
}

static void two_waits_mask_each_other(G_GNUC_UNUSED void **state) {
  assert_steps(
      REPEAT(WORK(0, 2000, 3000), {TASK_WAIT_LANE, .stall = 1}, {TASK_WAIT_ALL, .stall = 2}),
      (double[]){5000, 5000, 5000, 3000}, 4);
}

static void streams_overlap_unless_ordered(G_GNUC_UNUSED void **state) {
  assert_steps(REPEAT(WORK(0, 0, 1000), WORK(1, 0, 1000)), (double[]){1000}, 1);
  assert_steps(REPEAT(WORK(2, 0, 1000), WORK(3, 0, 1000)), (double[]){2000}, 1);
  assert_steps(
      REPEAT(WORK(0, 0, 1000), {TASK_RECORD, .slot = 1}, {TASK_LANE_WAITS, .lane = 1, .slot = 1},
             WORK(1, 0, 1000), {TASK_WAIT_LANE, .lane = 1, .stall = 1}),
      (double[]){2000, 1000}, 2);
}

static void a_copy_can_be_pinned_or_dropped(G_GNUC_UNUSED void **state) {
  assert_steps(REPEAT({TASK_BLOCKING, .stall = 1, .waste = 2, .device = 900, .device_fixed = 300},
                      WORK(0, 0, 1000)),
               (double[]){1900, 1300, 1000, 1000}, 4);
}

static void anchoring_corrects_bad_samples(G_GNUC_UNUSED void **state) {
  const float guesses[] = {500, 3000, 9000};
  for (size_t i = 0; i < G_N_ELEMENTS(guesses); i++) {
    Timeline *timeline =
        REPEAT(WORK(0, 2000, guesses[i]), {TASK_WAIT_LANE, .stall = 1, .waited = 3000});
    timeline_anchor(timeline);
    assert_steps(timeline, (double[]){5000, 3000}, 2);
  }
}

static void a_later_wait_bounds_a_loop_without_one(G_GNUC_UNUSED void **state) {
  const double guesses_and_steps[][2] = {{1500, 1500}, {9000, 3000}};
  for (size_t i = 0; i < G_N_ELEMENTS(guesses_and_steps); i++) {
    Timeline *timeline = REPEAT(WORK(0, 1000, (float)guesses_and_steps[i][0]));
    timeline->deadline = STEPS * 3000;
    timeline_anchor(timeline);
    assert_steps(timeline, &guesses_and_steps[i][1], 1);
  }
}

// No fix makes a run slower, and none makes it shorter than its host time or any lane's work.
static void fixes_stay_within_bounds(G_GNUC_UNUSED void **state) {
  for (guint32 seed = 0; seed < 300; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Task step[12];
    double host = 0, lanes[4] = {0}, floor = 0;
    for (Task *task = step; task < step + G_N_ELEMENTS(step); task++) {
      *task = (Task)WORK(g_rand_int_range(random, 0, 4), g_rand_int_range(random, 0, 200), 0);
      task->kind = g_rand_int_range(random, 0, TASK_WAIT_ALL + 1);
      task->slot = g_rand_int_range(random, 0, 2);
      if (task_waits(task)) task->stall = g_rand_int_range(random, 0, STALLS + 1);
      if (task_is_work(task)) task->device = task->device_fixed = g_rand_int_range(random, 1, 900);
      host += task->gap;
      lanes[task->lane] += task->device;
      floor = MAX(floor, MAX(host, lanes[task->lane]));
    }
    Timeline *timeline = repeat(step, G_N_ELEMENTS(step));
    for (unsigned fixes = 1; fixes < 1 << STALLS; fixes++) {
      assert_true(step_us(timeline, fixes) <= step_us(timeline, fixes & (fixes - 1)));
      assert_true(step_us(timeline, fixes) >= floor);
    }
    timeline_free(timeline);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_wait_on_a_busy_gpu_saves_nothing),
      cmocka_unit_test(two_waits_mask_each_other),
      cmocka_unit_test(streams_overlap_unless_ordered),
      cmocka_unit_test(a_copy_can_be_pinned_or_dropped),
      cmocka_unit_test(anchoring_corrects_bad_samples),
      cmocka_unit_test(a_later_wait_bounds_a_loop_without_one),
      cmocka_unit_test(fixes_stay_within_bounds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
