#include "probe/own_threads.h"

#include <dirent.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe/fork_gate.h"
#include "probe/probe.h"

enum { SECOND = 1000 * 1000 * 1000, MAX_OWN = 3, LEAST_STACK = 1 << 20 };

typedef struct {
  void (*run)(void);
  pthread_t handle;
  bool started;
} OwnThread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // never taken by our own threads
static OwnThread threads[MAX_OWN];
static int count, retainers;
static atomic_int stopping;  // a futex

static void *live(void *run) {
  probe_ignore_leaks();
  ((void (*)(void))run)();
  // ThreadSanitizer fails a program in which a thread has ended and is not joined.
  while (own_thread_sleep(3600ULL * SECOND)) continue;
  fork_gate_leave();
  return NULL;
}

// It inherits a mask that keeps the program's signals away from it. It is inside the gate from here
// on, since starting a thread allocates.
static bool start(OwnThread *thread) {
  sigset_t all, before;
  pthread_attr_t attributes;
  size_t stack = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &stack);
  if (stack < LEAST_STACK) pthread_attr_setstacksize(&attributes, LEAST_STACK);
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  fork_gate_enter();
  thread->started = pthread_create(&thread->handle, &attributes, live, (void *)thread->run) == 0;
  if (!thread->started) fork_gate_leave();
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return thread->started;
}

static void stop_all(void) {
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  stopping = true;
  syscall(SYS_futex, &stopping, FUTEX_WAKE_PRIVATE, MAX_OWN);
  for (OwnThread *thread = threads; thread < threads + count; thread++)
    if (thread->started) pthread_join(thread->handle, NULL);
  stopping = false;
  pthread_setcancelstate(cancel_state, NULL);
}

void own_threads_retain(void) {
  pthread_mutex_lock(&lock);
  for (int i = 0; i < count && !retainers; i++) start(&threads[i]);
  retainers++;
  pthread_mutex_unlock(&lock);
}

void own_threads_release(void) {
  pthread_mutex_lock(&lock);
  if (--retainers == 0) stop_all();
  pthread_mutex_unlock(&lock);
}

void own_threads_forked(int retained) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  count = 0;
  stopping = false;
  retainers = retained;
}

bool own_thread_start(void (*run)(void)) {
  pthread_mutex_lock(&lock);
  if (count < MAX_OWN) threads[count].run = run;
  bool started = count < MAX_OWN && start(&threads[count]);
  count += started;
  pthread_mutex_unlock(&lock);
  return started;
}

bool own_thread_sleep(uint64_t ns) {
  struct timespec length = {(time_t)(ns / SECOND), (long)(ns % SECOND)};
  fork_gate_leave();
  syscall(SYS_futex, &stopping, FUTEX_WAIT_PRIVATE, false, &length);
  fork_gate_enter_own_thread();
  return !stopping;
}

// Before Linux 5.9, the table can only be copied, and then emptied.
static void empty_a_copy(void) {
  DIR *list = NULL;
  if (access("/proc/thread-self/fd", R_OK) != 0 || unshare(CLONE_FILES) != 0) return;
  close(0);  // so that there is room for the list
  if (!(list = opendir("/proc/thread-self/fd"))) return;
  for (const struct dirent *entry; (entry = readdir(list));) {
    int number = (int)strtol(entry->d_name, NULL, 10);
    if (*entry->d_name != '.' && number != dirfd(list)) close(number);
  }
  closedir(list);
}

void own_thread_detach_files(void) {
  enum { UNSHARE_FIRST = 2 };  // CLOSE_RANGE_UNSHARE
  enum { CLOSE_RANGE_CALL = 436 };
  if (syscall(CLOSE_RANGE_CALL, 0U, ~0U, UNSHARE_FIRST) != 0) empty_a_copy();
  prctl(PR_SET_NAME, "gpuguard");
}
