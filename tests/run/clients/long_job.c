// A job whose length the test decides. Each line of its input is a number of steps to make, which
// it answers with the steps so far; a negative one, with that many steps that also read back.
#include <gpuguard/hot.h>
#include <unistd.h>

#include "client.h"

enum { LAUNCHES = 97, LOGGING_PERIOD = 1000 };

static long steps;

static __attribute__((noinline)) void make_step(bool reads_back) {
  REPEAT(launch, LAUNCHES) launch_spin(stream, 0);
  launch_spin(stream, 0);
  CHECK(cuEventRecord(event, stream));
  if (reads_back) CHECK(cuMemcpyDtoH_v2(pinned, device, 4));
  CHECK(cuStreamSynchronize(stream));
  if (++steps % LOGGING_PERIOD == 0) CHECK(cuCtxSynchronize());
}

SCENARIO(long_job) {
  bool marks_steps = getenv("MARKS_STEPS");
  char line[32];
  while (fgets(line, sizeof line, stdin)) {
    long count = strtol(line, NULL, 10);
    for (volatile long step = 0; step < labs(count); step = step + 1) {
      if (marks_steps) gg_hot_begin_named("step");
      make_step(count < 0);
      if (marks_steps) gg_hot_end();
    }
    printf("%ld\n", steps);
    fflush(stdout);
  }
}

SCENARIO(long_job_with_new_streams) {
  const char *count = getenv("LONG_RUN_STEPS");
  REPEAT(step, count ? strtol(count, NULL, 10) : STEPS) {
    CUstream own;
    CHECK(cuStreamCreate(&own, step % 2));
    launch_spin(own, 0);
    CHECK(cuStreamSynchronize(own));
    CHECK(cuStreamDestroy_v2(own));
  }
}

// The child has a log of its own, which starts anew.
SCENARIO(long_job_that_forks) {
  REPEAT(step, 300) make_step(false);
  pid_t child = fork();
  REPEAT(step, 300) make_step(false);
  if (!child) _exit(0);
}
