// System calls that glibc wrapped after 2.28.
#include <sys/syscall.h>
#include <unistd.h>

enum { SYSTEM_CALL_CLOSE_RANGE = 436 };  // the same on every architecture

pid_t gettid(void) {
  return (pid_t)syscall(SYS_gettid);
}

// For GLib, which copes with a kernel that lacks it.
int close_range(unsigned first, unsigned last, int flags) {
  return (int)syscall(SYSTEM_CALL_CLOSE_RANGE, first, last, flags);
}
