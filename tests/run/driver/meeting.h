// The one argument of the test driver's kernel MEETING_KERNEL, by which the test NCCL waits.
#pragma once

#include <stdint.h>

#define MEETING_KERNEL "ncclDevKernel_Meeting"

typedef struct Meeting Meeting;
struct Meeting {
  void (*arrive)(const Meeting *meeting, uint64_t start_ns);
  uint64_t (*end_ns)(const Meeting *meeting);  // 0 until it is known
  void *communicator;
  uint64_t sequence, kind;
};
