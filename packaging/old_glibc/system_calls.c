// System calls that glibc wrapped after 2.28.
#include <stdint.h>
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

// For libevent, which seeds its hash tables and names with them.
void arc4random_buf(void *buffer, size_t size) {
  for (long got; size && (got = syscall(SYS_getrandom, buffer, size, 0)) > 0; size -= got)
    buffer = (char *)buffer + got;
}

uint32_t arc4random(void) {
  uint32_t number = 0;
  arc4random_buf(&number, sizeof number);
  return number;
}
