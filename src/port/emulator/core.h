// The emulator's core, as the emulated program sees it. This folder is not part of gpuguard's own
// code: it is embedded, and compiled together with the user's program by `port --verify`.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { EMU_MAX_THREADS = 1024, EMU_MAX_DYNAMIC_SHARED = 227 * 1024 };

struct uint3 {
  unsigned x, y, z;
};

typedef struct {
  const char *name;
  struct uint3 grid, block;
  size_t dynamic_shared;
  int independent_lanes;  // NVIDIA's scheduling, in which a masked operation waits for its lanes
  int lockstep;           // the code is instrumented for it
  void (*thread)(void *closure);
  void *closure;
} EmuLaunch;

extern unsigned char emu_dynamic_shared[];

// Runs the grid to its end.
void emu_launch(const EmuLaunch *launch);
int emu_width(void);
unsigned emu_lane(void);

// Operations among the lanes of a wavefront. `mask` names the lanes to wait for; with 0, those that
// happen to be at the same place take part. A lane that takes no part reads as 0.
uint64_t emu_shuffle(uint64_t mask, uint64_t value, unsigned source);
// The lanes whose value equals `wanted`.
uint64_t emu_match(uint64_t mask, uint64_t value, uint64_t wanted);
// The block's barrier. Returns how many threads gave a true predicate.
int emu_barrier(int predicate);

// No other lane runs between these two.
void emu_atomic_begin(void);
void emu_atomic_end(int changed);

void *emu_allocate(size_t size);
// False for a pointer that emu_allocate() did not give.
int emu_free(void *pointer);
int emu_is_allocated(const void *pointer);
void emu_note_download(const void *bytes, size_t size);
// The host can read results with no copy.
void emu_note_shared_memory(void);
long long emu_milliseconds(void);

// Ends the program, and names what the emulator cannot do.
__attribute__((noreturn)) void emu_lacks(const char *what);

#ifdef __cplusplus
}
#endif
