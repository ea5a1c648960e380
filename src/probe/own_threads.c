#include "probe/own_threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "probe/probe.h"

enum {
  SECOND = 1000 * 1000 * 1000,
  // A thread may be stuck in the driver, or wait for a lock of the very thread that forks.
  FORK_WAITS_SECONDS = 3,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // held throughout a fork
static pthread_cond_t all_sleep = PTHREAD_COND_INITIALIZER;
static int awake;

static void count_awake(int change) {
  pthread_mutex_lock(&lock);
  awake += change;
  if (!awake) pthread_cond_broadcast(&all_sleep);
  pthread_mutex_unlock(&lock);
}

// Waiting is a cancellation point, which fork() is not.
static void before_fork(void) {
  struct timespec until;
  int cancellable;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += FORK_WAITS_SECONDS;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
  pthread_mutex_lock(&lock);
  while (awake && pthread_cond_timedwait(&all_sleep, &lock, &until) == 0) continue;
  pthread_setcancelstate(cancellable, NULL);
}

static void in_parent(void) {
  pthread_mutex_unlock(&lock);
}

static void in_child(void) {
  all_sleep = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  awake = 0;
  pthread_mutex_unlock(&lock);
}

// Registered after the log's handler, so it runs before that takes the lock which the threads need.
static void watch_forks(void) {
  pthread_atfork(before_fork, in_parent, in_child);
}

static void *live(void *run) {
  probe_ignore_leaks();
  ((void (*)(void))run)();
  count_awake(-1);
  return NULL;
}

// It inherits a mask that keeps the program's signals away from it. It is awake from here on, since
// starting a thread allocates.
bool own_thread_start(void (*run)(void)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  sigset_t all, before;
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_once(&once, watch_forks);
  sigfillset(&all);
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  count_awake(1);
  bool started = pthread_create(&thread, &attributes, live, (void *)run) == 0;
  if (!started) count_awake(-1);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return started;
}

void own_thread_sleep(uint64_t ns) {
  count_awake(-1);
  nanosleep(&(struct timespec){(time_t)(ns / SECOND), (long)(ns % SECOND)}, NULL);
  count_awake(1);
}

void own_thread_detach_files(void) {
  enum { UNSHARE_FIRST = 2 };  // CLOSE_RANGE_UNSHARE
  enum { CLOSE_RANGE_CALL = 436 };
  prctl(PR_SET_NAME, "gpuguard");
  syscall(CLOSE_RANGE_CALL, 0U, ~0U, UNSHARE_FIRST);
}
