// What the C clients share. A client is a list of scenarios, and runs the one that it is told to.
// `expect: RULE` on a line of a scenario says that it has an error or a warning there; `note: RULE`
// a note; it must have no others.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "../driver/cuda_api.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { STEPS = 40, SIZE = 1 << 20, KERNEL_NS = 200000 };

extern CUcontext context;
extern CUstream stream, other_stream;
extern CUevent event;
extern CUfunction spin, empty;
extern CUdeviceptr device;  // SIZE bytes, like the next two
extern char *pinned, *pageable;

void start_cuda(void);
void launch_spin(CUstream on, uint64_t ns);
void add_scenario(const char *name, void (*run)(void));

#ifdef __cplusplus
}
#endif

// Also keeps a call from being a tail call, which would leave no frame.
#define CHECK(call)                                                      \
  do {                                                                   \
    int result_ = (call);                                                \
    if (result_) {                                                       \
      fprintf(stderr, "%s:%d: error %d\n", __FILE__, __LINE__, result_); \
      exit(70);                                                          \
    }                                                                    \
  } while (0)

#define SCENARIO(name)                                        \
  static void name(void);                                     \
  __attribute__((constructor)) static void add_##name(void) { \
    add_scenario(#name, name);                                \
  }                                                           \
  static void name(void)

// The count is opaque, or the compiler would unroll a short loop into sites that never repeat.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `index` is being declared
#define REPEAT(index, count) for (volatile int index = 0; index < (count); index = index + 1)
