// Runs a block of optimized code, thread by thread from one barrier to the next.
//
// That is enough while no thread can tell which others share its wavefront. As soon as one could,
// the run is given up, and gpuguard builds the program again for lockstep.c. It also does so if the
// results change with GPUGUARD_MIRRORED, which runs the last thread first.
#include <stdlib.h>
#include <unistd.h>

#include "lanes.h"

static unsigned taken, total;
static struct uint3 next_thread;

void emu_needs_lockstep(void) {
  emu_report("needs lockstep");
  _exit(EXIT_FAILURE);
}

// One fiber runs thread after thread, until one of them has to wait.
void emu_take_threads(Lane *lane) {
  const EmuLaunch *launch = emu_machine.launch;
  const bool mirrored = emu_machine.mirrored;
  while (taken < total) {
    struct uint3 thread = next_thread;
    if (mirrored)
      thread = (struct uint3){blockDim.x - 1 - thread.x, blockDim.y - 1 - thread.y,
                              blockDim.z - 1 - thread.z};
    lane->index = mirrored ? total - 1 - taken : taken;
    lane->thread = threadIdx = thread;
    taken++;
    if (++next_thread.x == blockDim.x) {
      next_thread.x = 0;
      if (++next_thread.y == blockDim.y) next_thread.y = 0, next_thread.z++;
    }
    emu_machine.polls = 0;
    launch->thread(launch->closure);
  }
}

void emu_run_threads(unsigned threads) {
  Lane *waiting[EMU_MAX_THREADS + 1];
  unsigned count = 0;
  taken = 0, total = threads, next_thread = (struct uint3){0};
  while (taken < total) {
    waiting[count] = &emu_machine.lanes[count];
    waiting[count + 1] = NULL;
    emu_resume(&waiting[count]);
    count += waiting[count]->state == LANE_BARRIER;
  }
  while (count) {
    uint64_t votes = 0;
    for (unsigned i = 0; i < count; i++) {
      // A wavefront whose halves wait at different barriers would pass two of them.
      if (waiting[i]->path[0] != waiting[0]->path[0]) emu_needs_lockstep();
      votes += waiting[i]->value;
    }
    for (unsigned i = 0; i < count; i++) waiting[i]->result = votes;
    waiting[count] = NULL;
    emu_resume(waiting);
    unsigned left = 0;
    for (unsigned i = 0; i < count; i++) {
      if (waiting[i]->state == LANE_BARRIER) waiting[left++] = waiting[i];
    }
    count = left;
  }
}
