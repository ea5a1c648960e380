#include "early.h"
#include "shared.h"

static sem_t holds, forks, done;

static void announce_fork(void) {
  sem_post(&forks);
}

static void launch_under_the_lock(void) {
  pthread_mutex_lock(&early_lock);
  sem_post(&holds);
  sem_wait(&forks);
  launch_spin(stream, 0);
  pthread_mutex_unlock(&early_lock);
}

SCENARIO(forks_while_a_librarys_lock_is_held) {
  launch_spin(stream, 0);
  early_before_fork = announce_fork;
  pthread_t thread = start_thread(launch_under_the_lock);
  sem_wait(&holds);
  pid_t child = fork();
  if (!child) _exit(0);
  reap(child);
  CHECK(pthread_join(thread, NULL));
}

static void start_during_the_fork(void) {
  sem_wait(&forks);
  start_cuda();
  sem_post(&done);
}

static void let_it_start(void) {
  sem_post(&forks);
  wait_briefly(&done, 200);
}

// The test counts two processes with a log each.
SCENARIO(cold_forks_during_the_first_call) {
  early_before_fork = let_it_start;
  pthread_t thread = start_thread(start_during_the_fork);
  pid_t child = fork();
  if (!child) _exit(cuInit(0));
  reap(child);
  CHECK(pthread_join(thread, NULL));
}

static _Atomic bool stops;

static void make_streams(void) {
  while (!stops) {
    CUstream own = NULL;
    CHECK(cuStreamCreate(&own, 0));
    launch_spin(own, 0);
    CHECK(cuStreamDestroy_v2(own));
  }
}

SCENARIO(forks_again_and_again) {
  pthread_t thread = start_thread(make_streams);
  REPEAT(round, 20) {
    pid_t child = fork();
    if (!child) {
      end_a_hang();
      REPEAT(step, 5) launch_spin(stream, 0);
      pid_t grandchild = fork();
      if (grandchild) reap(grandchild);
      exit(0);
    }
    reap(child);
  }
  stops = true;
  CHECK(pthread_join(thread, NULL));
}
