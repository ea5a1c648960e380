// Runs a grid one block at a time.
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "lanes.h"

enum { POISON = 0xA5 };  // shared memory starts with no useful value

struct uint3 threadIdx, blockIdx, blockDim, gridDim;
Machine emu_machine;
// Twice the size, and padding after the thread-local storage: a small overrun is harmless on a GPU.
_Alignas(256) unsigned char emu_dynamic_shared[2 * EMU_MAX_DYNAMIC_SHARED];
_Thread_local unsigned char emu_shared_padding[4096];

int emu_width(void) {
  static int width;
  if (!width) {
    const char *setting = getenv("GPUGUARD_LANES");
    width = setting && strcmp(setting, "64") == 0 ? 64 : 32;
  }
  return width;
}

static void run_block(const EmuLaunch *launch, uint64_t number) {
  blockIdx = (struct uint3){number % gridDim.x, number / gridDim.x % gridDim.y,
                            number / gridDim.x / gridDim.y};
  memset((void *)emu_machine.shared, POISON, emu_machine.shared_size);
  memset(emu_dynamic_shared, POISON, launch->dynamic_shared);
  (launch->lockstep ? emu_run_lockstep : emu_run_threads)(blockDim.x * blockDim.y * blockDim.z);
}

static void run_grid(const EmuLaunch *launch) {
  uint64_t blocks = (uint64_t)gridDim.x * gridDim.y * gridDim.z;
  emu_start_fibers(blockDim.x * blockDim.y * blockDim.z);
  if (!emu_is_sampling()) {
    emu_report("kernel %s", launch->name);
    double start = blocks > 1 ? emu_cpu_seconds() : 0;
    for (uint64_t done = 0, next_look = 4; done < blocks; done++) {
      if (done == next_look) {
        emu_check_pace(emu_cpu_seconds() - start, done, blocks);
        next_look *= 2;
      }
      run_block(launch, done);
    }
  } else if (emu_sample_takes(launch)) {
    // The edges are where kernels have cases of their own.
    uint64_t middle = blocks / 2 + (blocks > gridDim.x ? gridDim.x / 2 : 0);
    uint64_t chosen[] = {0, 1, middle, blocks - 1};
    for (uint64_t i = 0, next = 0; i < sizeof chosen / sizeof *chosen; i++) {
      if (chosen[i] < next || chosen[i] >= blocks) continue;
      run_block(launch, chosen[i]);
      next = chosen[i] + 1;
    }
    emu_report("kernel %s", launch->name);
    emu_sample_record(launch);
  }
}

// The first object that the loader lists is the program.
static int find_shared_memory(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  emu_machine.shared = (uintptr_t)object->dlpi_tls_data;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    if (object->dlpi_phdr[i].p_type == PT_TLS)
      emu_machine.shared_size = object->dlpi_phdr[i].p_memsz;
  }
  return 1;
}

void emu_launch(const EmuLaunch *launch) {
  static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
  if (running_lane()) emu_lacks("a launch from a kernel");
  pthread_mutex_lock(&one_at_a_time);
  emu_machine.launch = launch;
  emu_machine.mirrored = getenv("GPUGUARD_MIRRORED") != NULL;
  gridDim = launch->grid;
  blockDim = launch->block;

  // The host's own thread_local variables lie among the __shared__ ones.
  dl_iterate_phdr(find_shared_memory, NULL);
  void *saved = malloc(emu_machine.shared_size);
  if (!saved) emu_lacks("memory for a block's shared variables");
  memcpy(saved, (void *)emu_machine.shared, emu_machine.shared_size);
  run_grid(launch);
  memcpy((void *)emu_machine.shared, saved, emu_machine.shared_size);
  free(saved);
  pthread_mutex_unlock(&one_at_a_time);
}
