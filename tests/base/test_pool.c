#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../report/testing.h"
#include "base/pool.h"

enum { MOST_THREADS = 5, MOST_TASKS = 40 };

typedef struct {
  uint32_t threads;
  int calls[MOST_TASKS];
  atomic_int busy[MOST_THREADS], faults;
} Tally;

static void tally(void *context, size_t index, uint32_t worker) {
  Tally *seen = context;
  if (worker >= seen->threads || seen->busy[worker]++) {
    seen->faults++;
    return;
  }
  if (index % 16 == 15) usleep(300);  // long enough for the caller to go to sleep
  seen->calls[index]++;
  seen->busy[worker]--;
}

static bool runs_each_once(Pool *pool, uint32_t threads, size_t count) {
  Tally seen = {.threads = threads};
  pool_run(pool, count, tally, &seen);
  for (size_t i = 0; i < MOST_TASKS; i++) seen.faults += seen.calls[i] != (i < count);
  return !seen.faults;
}

TEST(each_task_runs_once_on_a_worker_of_its_own) {
  unsigned seed = 1;
  for (uint32_t threads = 1; threads <= MOST_THREADS; threads++) {
    for (size_t stack = 0; stack <= 1 << 20; stack += 1 << 20) {
      Pool *pool = pool_new_with_stacks(threads, stack);
      for (int round = 0; round < 20; round++) {
        assert_true(runs_each_once(pool, threads, rand_r(&seed) % MOST_TASKS));
      }
      pool_free(pool);
    }
  }
  assert_true(runs_each_once(NULL, 1, 7));
}

static void use_much_stack(void *context, size_t index, __attribute__((unused)) uint32_t worker) {
  volatile char block[24 << 20];
  for (size_t i = sizeof block; i; i -= 4096) block[i - 1] = 1;
  ((char *)context)[index] = block[4095];
}

TEST(even_a_single_task_gets_the_stack_asked_for) {
  char done[1] = {0};
  Pool *pool = pool_new_with_stacks(1, 32 << 20);
  pool_run(pool, 1, use_much_stack, done);
  pool_free(pool);
  assert_int_equal(done[0], 1);
}

TEST(a_forked_child_works_alone) {
  Pool *pool = pool_new(3);
  pid_t child = fork();
  if (child == 0) _exit(!runs_each_once(pool, 1, 20));
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  pool_free(pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_task_runs_once_on_a_worker_of_its_own),
      cmocka_unit_test(even_a_single_task_gets_the_stack_asked_for),
      cmocka_unit_test(a_forked_child_works_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
