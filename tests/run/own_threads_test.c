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

#include "probe/fork_gate.h"
#include "probe/own_threads.h"
#include "probe/probe.h"

// Stands for an allocator's lock that nobody renews after a fork.
static pthread_mutex_t allocator = PTHREAD_MUTEX_INITIALIZER;
static sem_t holds, may_go_on;

void probe_ignore_leaks(void) {}

// Time stands still, so that no wait ends by the machine's load, unless a test sets a step.
static _Atomic uint64_t clock_ns, step_ns;

uint64_t now_ns(void) {
  return atomic_fetch_add(&clock_ns, step_ns);
}

static bool child_finds_the_lock_free(void) {
  int status = 0;
  pid_t child = fork();
  if (child == 0) _exit(pthread_mutex_trylock(&allocator) != 0);
  assert_int_equal(waitpid(child, &status, 0), child);
  return status == 0;
}

static void allocate_slowly(void) {
  pthread_mutex_lock(&allocator);
  sem_post(&holds);
  usleep(20000);
  pthread_mutex_unlock(&allocator);
}

static void allocate_until_stopped(void) {
  do allocate_slowly();
  while (own_thread_sleep(5000000));
}

static void a_fork_waits_for_the_threads_sleep(void **state) {
  (void)state;
  assert_true(own_thread_start(allocate_until_stopped));
  for (int i = 0; i < 5; i++) {
    sem_wait(&holds);
    assert_true(child_finds_the_lock_free());
  }
}

static void *allocate_for_the_probe(void *unused) {
  {
    UNDISTURBED;
    allocate_slowly();
  }
  sem_wait(&may_go_on);
  return unused;
}

static void a_fork_waits_for_a_thread_of_the_programs(void **state) {
  (void)state;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, allocate_for_the_probe, NULL), 0);
  sem_wait(&holds);
  assert_true(child_finds_the_lock_free());
  sem_post(&may_go_on);
  pthread_join(thread, NULL);
}

static atomic_int lives, ends;

static void sleep_until_stopped(void) {
  lives++;
  while (own_thread_sleep(1000000000000)) continue;
  ends++;
}

static void threads_run_only_while_retained(void **state) {
  (void)state;
  assert_true(own_thread_start(sleep_until_stopped));
  own_threads_retain();
  own_threads_release();
  assert_int_equal(ends, 0);
  for (int round = 1; round <= 3; round++) {
    own_threads_release();
    assert_true(lives == round && ends == round);
    own_threads_retain();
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
  step_ns = 1000000000;
  assert_false(child_finds_the_lock_free());
  step_ns = 0;
  sem_post(&may_go_on);
  assert_true(child_finds_the_lock_free());
}

static int retain(void **state) {
  (void)state;
  sem_init(&holds, 0, 0);
  own_threads_forked(1);
  return 0;
}

static int release(void **state) {
  (void)state;
  own_threads_release();
  return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, retain, release)

int main(void) {
  sem_init(&may_go_on, 0, 0);
  pthread_atfork(fork_gate_close, fork_gate_open, fork_gate_forked);
  const struct CMUnitTest tests[] = {
      TEST(a_fork_waits_for_the_threads_sleep), TEST(a_fork_waits_for_a_thread_of_the_programs),
      TEST(a_stuck_thread_does_not_stop_a_fork), TEST(threads_run_only_while_retained)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
