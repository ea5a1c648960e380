// Loops that leave the device idle.
#include <unistd.h>

#include "client.h"

enum { FEW_STEPS = 10 };

static __attribute__((noinline)) void compute(void) {
  REPEAT(round, 10000000) continue;
}

SCENARIO(computes_in_a_helper) {
  REPEAT(step, FEW_STEPS) {
    compute();  // note: host-work
    launch_spin(stream, 1000);
  }
}

static void fetch(void);

SCENARIO(sleeps_in_a_helper) {
  REPEAT(step, FEW_STEPS) {
    fetch();
    launch_spin(stream, 1000);
  }
}

static __attribute__((noinline)) void fetch(void) {
  CHECK(usleep(20000));  // note: input-wait
}

// The launch's last arguments are on the stack, and the sleep's are not.
SCENARIO(sleeps_beside_its_launch) {
  REPEAT(step, FEW_STEPS) {
    CHECK(usleep(20000));  // note: input-wait
    CHECK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(uint64_t){1000}}, NULL));
  }
}
