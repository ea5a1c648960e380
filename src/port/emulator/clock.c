// Time passes by a millisecond each time that it is read. A program that prints its timings, or
// seeds its generator from the clock, then does the same on every run.
#include <stdatomic.h>
#include <sys/time.h>
#include <time.h>

#include "lanes.h"

long long emu_milliseconds(void) {
  static atomic_llong now = 1700000000000;
  long long before = now++;
  if (before == 1700000000000) emu_report("reads the clock");
  return before;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
int clock_gettime(clockid_t which, struct timespec *time) {
  (void)which;
  long long now = emu_milliseconds();
  *time = (struct timespec){now / 1000, now % 1000 * 1000000};
  return 0;
}

// Under another name, since glibc declared `zone` otherwise before 2.31.
int emulated_time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");
int emulated_time_of_day(struct timeval *time, void *zone) {
  (void)zone;
  long long now = emu_milliseconds();
  *time = (struct timeval){now / 1000, now % 1000 * 1000};
  return 0;
}

time_t time(time_t *copy) {
  time_t now = emu_milliseconds() / 1000;
  if (copy) *copy = now;
  return now;
}

clock_t clock(void) {
  return emu_milliseconds() % 100000000000 * (CLOCKS_PER_SEC / 1000);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
