#include "probe/fork_gate.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe/call.h"

// A thread inside may be stuck in the driver, or wait for a lock of the very thread that forks.
static const uint64_t FORK_WAITS_NS = 3000000000;
// And the fork may wait for a lock of the thread that wants to enter.
static const uint64_t FORK_HOLDS_UP_NS = 250000000;

// Each side counts itself in, and steps back if the other is there.
static atomic_int inside, forking;
static _Atomic uint64_t closed_ns;

// nanosleep() would be a cancellation point.
static void step_back(atomic_int *count) {
  int saved_errno = errno;
  --*count;
  syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
  ++*count;
  errno = saved_errno;
}

void fork_gate_enter(void) {
  inside++;
  while (forking > 0 && now_ns() < closed_ns + FORK_HOLDS_UP_NS) step_back(&inside);
}

void fork_gate_enter_own_thread(void) {
  inside++;
  while (forking > 0) step_back(&inside);
}

void fork_gate_leave(void) {
  inside--;
}

void fork_gate_close(void) {
  uint64_t start = now_ns();
  closed_ns = start;
  forking++;
  while (inside > 0 && now_ns() - start < FORK_WAITS_NS) {
    step_back(&forking);
    closed_ns = now_ns();
  }
}

void fork_gate_open(void) {
  forking--;
}

void fork_gate_forked(void) {
  inside = 0;
  forking = 0;
}

OFF_LAUNCH_PATH int undisturbed_begin(void) {
  int cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  fork_gate_enter();
  return cancel_state;
}

OFF_LAUNCH_PATH void undisturbed_end(const int *cancel_state) {
  fork_gate_leave();
  pthread_setcancelstate(*cancel_state, NULL);
}
