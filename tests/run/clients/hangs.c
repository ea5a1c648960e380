// A loop that stops until the file `seen` exists.
#include <unistd.h>

#include "client.h"

static void wait_for_word(void);

SCENARIO(stops_in_a_helper) {
  REPEAT(step, STEPS) {
    if (step == STEPS / 2) wait_for_word();
    launch_spin(stream, 1000);
  }
}

static __attribute__((noinline)) void wait_for_word(void) {
  while (access("seen", F_OK) != 0) CHECK(usleep(200000));  // expect: hang
}
