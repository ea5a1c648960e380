// What the scheduler and the compiler's hooks share.
#pragma once

#include <setjmp.h>
#include <stdbool.h>

#include "core.h"

enum { PATH_DEPTH = 48, LANE_STACK_SIZE = 256 * 1024 };

typedef enum { LANE_READY, LANE_SHUFFLE, LANE_MATCH, LANE_BARRIER, LANE_DONE } LaneState;

typedef struct {
  LaneState state;
  int depth;
  uintptr_t path[PATH_DEPTH];  // where it is: the code address in each frame, outermost first
  uintptr_t left_frame;        // of the function that has just returned, or 0
  uint64_t mask, value, operand, result;
  bool indivisible;
  const void *last_polled;
  struct uint3 thread;
  unsigned index;
  jmp_buf context;
} Lane;

typedef struct {
  Lane *current;
  uintptr_t stacks;  // all the lanes' stacks, in one mapping
  uintptr_t shared;  // __shared__ variables, which are the program's thread-local storage
  size_t shared_size;
  unsigned polls;  // reads that found nothing new: lanes are waiting for each other
} Machine;

extern Machine emu_machine;

// NULL in host code, on any thread.
static inline Lane *running_lane(void) {
  uintptr_t offset = (uintptr_t)__builtin_frame_address(0) - emu_machine.stacks;
  return offset < (size_t)EMU_MAX_THREADS * LANE_STACK_SIZE ? emu_machine.current : NULL;
}

static inline uintptr_t *lane_place(Lane *lane) {
  return &lane->path[lane->depth < PATH_DEPTH ? lane->depth : PATH_DEPTH - 1];
}

// Stops the lane at a code address until the scheduler picks it.
void emu_pause(Lane *lane, LaneState state, const void *place);
// Adds a line to the report that gpuguard reads afterwards.
__attribute__((format(printf, 1, 2))) void emu_report(const char *format, ...);
