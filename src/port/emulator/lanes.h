// What the schedulers and the compiler's hooks share.
#pragma once

#include <setjmp.h>
#include <stdbool.h>

#include "core.h"

enum { PATH_DEPTH = 48, LANE_STACK_SIZE = 256 * 1024 };

typedef enum { LANE_READY, LANE_SHUFFLE, LANE_MATCH, LANE_BARRIER, LANE_DONE } LaneState;

#ifdef __x86_64__
typedef struct {
  uintptr_t code, stack, frame;
} Context;
#else
typedef jmp_buf Context;
#endif

typedef struct {
  LaneState state;
  int depth;
  uintptr_t left_frame;  // of the function that has just returned, or 0
  uint64_t mask, value, operand, result;
  bool indivisible;
  const void *last_polled;
  struct uint3 thread;
  unsigned index;
  Context context;
  uintptr_t path[PATH_DEPTH];  // where it is: the code address in each frame, outermost first
} Lane;

typedef struct {
  const EmuLaunch *launch;
  Lane *current;
  uintptr_t stacks;  // all the lanes' stacks, in one mapping
  uintptr_t shared;  // __shared__ variables, which are the program's thread-local storage
  size_t shared_size;
  unsigned polls;    // reads that found nothing new: lanes are waiting for each other
  bool mirrored;     // the last thread or wavefront of a block runs first
  bool has_atomics;  // so far
  Lane lanes[EMU_MAX_THREADS];
} Machine;

extern Machine emu_machine;
extern struct uint3 threadIdx, blockIdx, blockDim, gridDim;

// NULL in host code, on any thread.
static inline Lane *running_lane(void) {
  uintptr_t offset = (uintptr_t)__builtin_frame_address(0) - emu_machine.stacks;
  return offset < (size_t)EMU_MAX_THREADS * LANE_STACK_SIZE ? emu_machine.current : NULL;
}

static inline uintptr_t *lane_place(Lane *lane) {
  return &lane->path[lane->depth < PATH_DEPTH ? lane->depth : PATH_DEPTH - 1];
}

void emu_start_fibers(unsigned count);
// Runs each lane of a list, which ends with NULL, until it pauses.
void emu_resume(Lane *const *lanes);
// Stops the lane at a code address until the scheduler picks it.
void emu_pause(Lane *lane, LaneState state, const void *place);
// The two ways to run a block.
void emu_run_lockstep(unsigned threads);
void emu_run_threads(unsigned threads);
// For the second: a fiber's work, and the end of a program that it cannot run.
void emu_take_threads(Lane *lane);
__attribute__((noreturn)) void emu_needs_lockstep(void);
// sample.c
bool emu_is_sampling(void);
bool emu_sample_takes(const EmuLaunch *launch);
void emu_sample_record(const EmuLaunch *launch);
double emu_cpu_seconds(void);
// Ends the program if a launch that took so long for some blocks cannot finish them all in time.
void emu_check_pace(double seconds, uint64_t done, uint64_t blocks);
// memory.c
uint64_t emu_memory_checksum(void);
// Adds a line to the report that gpuguard reads afterwards.
__attribute__((format(printf, 1, 2))) void emu_report(const char *format, ...);
