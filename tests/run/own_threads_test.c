// A child is never born with a lock that a thread of the probe holds.
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "probe/own_threads.h"
#include "probe/probe.h"

// Stands for an allocator's lock that nobody renews after a fork.
static pthread_mutex_t allocator = PTHREAD_MUTEX_INITIALIZER;
static sem_t holds, may_go_on;

void probe_ignore_leaks(void) {}

static bool child_finds_the_lock_free(void) {
  int status = 0;
  pid_t child = fork();
  if (child == 0) _exit(pthread_mutex_trylock(&allocator) != 0);
  assert_int_equal(waitpid(child, &status, 0), child);
  return status == 0;
}

enum { ROUNDS = 5 };

static void allocate_slowly(void) {
  for (int i = 0; i < ROUNDS; i++) {
    pthread_mutex_lock(&allocator);
    sem_post(&holds);
    usleep(20000);
    pthread_mutex_unlock(&allocator);
    own_thread_sleep(50000000);
  }
}

static void a_fork_waits_for_the_threads_sleep(void **state) {
  (void)state;
  assert_true(own_thread_start(allocate_slowly));
  for (int i = 0; i < ROUNDS; i++) {
    sem_wait(&holds);
    assert_true(child_finds_the_lock_free());
  }
}

static void get_stuck(void) {
  pthread_mutex_lock(&allocator);
  sem_post(&holds);
  sem_wait(&may_go_on);
  pthread_mutex_unlock(&allocator);
}

static void a_stuck_thread_does_not_stop_a_fork(void **state) {
  (void)state;
  assert_true(own_thread_start(get_stuck));
  sem_wait(&holds);
  assert_false(child_finds_the_lock_free());
  sem_post(&may_go_on);
  assert_true(child_finds_the_lock_free());
}

int main(void) {
  sem_init(&holds, 0, 0);
  sem_init(&may_go_on, 0, 0);
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_fork_waits_for_the_threads_sleep),
                                     cmocka_unit_test(a_stuck_thread_does_not_stop_a_fork)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
