// The test driver: a libcuda.so.1 for machines without a GPU. Device memory is host memory, and
// copies happen at once. Each stream has the time at which its work will end; a kernel named "spin"
// adds its first argument, in nanoseconds, and a wait really lasts until then.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "cuda_api.h"
#include "meeting.h"

enum { INVALID_VALUE = 1, DEVICE_COUNT = 2, MAX_NODES = 64 };

struct Stream {
  _Atomic uint64_t ends_ns;
  CUcontext context;
  unsigned flags;
  CUgraph capture;
};

struct Context {
  int device;
  _Atomic uint64_t ends_ns;
  struct Stream legacy;
};

struct Function {
  bool spins, meets;
  char name[64];
  CUmodule module;
};

struct Graph {
  AnyNode nodes[MAX_NODES], *from[MAX_NODES], *to[MAX_NODES], *last;
  size_t node_count, edge_count;
  uint64_t duration_ns;
  CUgraph older;
};

CUstream resolve(CUstream stream);
void capture_kernel(CUgraph graph, CUfunction function);
void enqueue(CUstream stream, uint64_t duration_ns);

// meetings.c. A time behind a collective is far in the future until its end is known.
void enqueue_meeting(CUstream stream, const Meeting *meeting);
uint64_t settled(uint64_t ns);
uint64_t wait_until_settled(uint64_t ns);
