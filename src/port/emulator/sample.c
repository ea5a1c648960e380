// For programs whose grids are too large for a CPU. With GPUGUARD_SAMPLE=N, only the first few
// launches of each kernel run, and only a few of their blocks. Device memory is summed up after
// each, and the program ends after N of those.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lanes.h"

enum { LAUNCHES_OF_A_KERNEL = 3, MOST_KERNELS = 256, MOST_SKIPPED = 20000 };

static double setting(const char *name) {
  const char *text = getenv(name);
  return text ? strtod(text, NULL) : 0;
}

bool emu_is_sampling(void) {
  return setting("GPUGUARD_SAMPLE") > 0;
}

bool emu_sample_takes(const EmuLaunch *launch) {
  static struct {
    void (*thread)(void *);
    unsigned launches;
  } kernels[MOST_KERNELS];
  static unsigned skipped;
  int i = 0;
  while (i < MOST_KERNELS - 1 && kernels[i].thread && kernels[i].thread != launch->thread) i++;
  kernels[i].thread = launch->thread;
  if (kernels[i].launches++ < LAUNCHES_OF_A_KERNEL) return true;
  if (++skipped > MOST_SKIPPED) _exit(EXIT_SUCCESS);  // it waits for what the sample never gives
  return false;
}

void emu_sample_record(const EmuLaunch *launch) {
  static unsigned count;
  emu_report("sample %u %016llx %s %s", count++, (unsigned long long)emu_memory_checksum(),
             launch->lockstep && emu_machine.has_atomics ? "unordered" : "ordered", launch->name);
  if (count >= setting("GPUGUARD_SAMPLE")) _exit(EXIT_SUCCESS);
}

// The C library's clock is the emulated one.
double emu_cpu_seconds(void) {
  struct timespec time;
  syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Blocks differ in their work, so a launch is given up only if it is far from ending in time.
void emu_check_pace(double seconds, uint64_t done, uint64_t blocks) {
  double limit = setting("GPUGUARD_SECONDS");
  if (!limit || seconds < limit / 50 || seconds / (double)done * (double)blocks < 2 * limit) return;
  emu_report("too large");
  _exit(EXIT_FAILURE);
}
