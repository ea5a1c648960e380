// Runs a grid one block at a time, with a fiber for each thread.
//
// A wavefront moves in lockstep. Its lanes pause wherever they can see each other (shuffles, votes,
// barriers, atomics, shared and volatile memory) and at the end of each loop iteration. The lanes
// that are earliest in the code then go on together. The program is compiled without optimization,
// so code addresses follow the source, and lanes that branched apart meet again where hardware's
// do.
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "lanes.h"

enum {
  STEPS_PER_TURN = 1 << 16,  // of one wavefront, before the next has its turn
  POLLS_PER_TURN = 256,
  GUARD_SIZE = 64 * 1024,
  POISON = 0xA5,  // shared memory starts with no useful value
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define FOR_LANES(i, set) \
  for (uint64_t left_ = (set), i; left_ && (i = __builtin_ctzll(left_), 1); left_ &= left_ - 1)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
  Lane *lanes;
  uint64_t live;
  uint64_t at_barrier;  // while this is not 0, the wavefront waits
} Wave;

struct uint3 threadIdx, blockIdx, blockDim, gridDim;
Machine emu_machine;
// Twice the size, and padding after the thread-local storage: a small overrun is harmless on a GPU.
_Alignas(256) unsigned char emu_dynamic_shared[2 * EMU_MAX_DYNAMIC_SHARED];
_Thread_local unsigned char emu_shared_padding[4096];

static Lane lanes[EMU_MAX_THREADS];
static const EmuLaunch *running;
static jmp_buf scheduler;

int emu_width(void) {
  static int width;
  if (!width) {
    const char *setting = getenv("GPUGUARD_LANES");
    width = setting && strcmp(setting, "64") == 0 ? 64 : 32;
  }
  return width;
}

void emu_pause(Lane *lane, LaneState state, const void *place) {
  lane->state = state;
  *lane_place(lane) = (uintptr_t)place;
  if (!_setjmp(lane->context)) _longjmp(scheduler, 1);
}

static void resume(Lane *lane) {
  emu_machine.current = lane;
  threadIdx = lane->thread;
  if (!_setjmp(scheduler)) _longjmp(lane->context, 1);
}

static void fiber_main(void) {
  Lane *lane = emu_machine.current;
  for (;;) {
    emu_pause(lane, LANE_DONE, NULL);
    running->thread(running->closure);
  }
}

// makecontext() gives the fiber its stack. After that _longjmp() switches, with no system call.
static void start_fiber(unsigned index) {
  char *stack = (char *)emu_machine.stacks + (size_t)index * LANE_STACK_SIZE + GUARD_SIZE;
  size_t size = LANE_STACK_SIZE - GUARD_SIZE;
  ucontext_t context;
  if (mprotect(stack, size, PROT_READ | PROT_WRITE) || getcontext(&context)) {
    emu_lacks("memory for a block's threads");
  }
  size_t stagger = index % 64 * 448;  // or the tops of the stacks would share a few cache sets
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size - stagger};
  makecontext(&context, fiber_main, 0);
  emu_machine.current = &lanes[index];
  if (!_setjmp(scheduler)) setcontext(&context);
}

static void start_fibers(unsigned count) {
  static unsigned started;
  if (!emu_machine.stacks) {
    void *stacks = mmap(NULL, (size_t)EMU_MAX_THREADS * LANE_STACK_SIZE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED) emu_lacks("memory for a block's threads");
    emu_machine.stacks = (uintptr_t)stacks;
  }
  for (; started < count; started++) start_fiber(started);
}

static int compare_places(const Lane *a, const Lane *b) {
  int depth = a->depth < b->depth ? a->depth : b->depth;
  for (int i = 0; i <= depth && i < PATH_DEPTH; i++) {
    if (a->path[i] != b->path[i]) return a->path[i] < b->path[i] ? -1 : 1;
  }
  return b->depth - a->depth;  // inside a call is before its return
}

// The lanes of a set that are earliest in the code, or with `direction` -1, latest.
static uint64_t foremost(const Wave *wave, uint64_t set, int direction) {
  uint64_t group = 0;
  const Lane *best = NULL;
  FOR_LANES(i, set) {
    int order = best ? direction * compare_places(&wave->lanes[i], best) : -1;
    if (order < 0) {
      best = &wave->lanes[i];
      group = 0;
    }
    if (order <= 0) group |= 1ull << i;
  }
  return group;
}

static uint64_t lanes_in(const Wave *wave, LaneState state) {
  uint64_t set = 0;
  FOR_LANES(i, wave->live) set |= (uint64_t)(wave->lanes[i].state == state) << i;
  return set;
}

// On NVIDIA's GPUs each lane waits by itself: at a barrier, or for the lanes that its mask names.
static uint64_t next_independent(const Wave *wave, int direction) {
  uint64_t shuffling = lanes_in(wave, LANE_SHUFFLE), matching = lanes_in(wave, LANE_MATCH);
  uint64_t able = lanes_in(wave, LANE_READY);
  FOR_LANES(i, shuffling | matching) {
    uint64_t peers = shuffling >> i & 1 ? shuffling : matching;
    if (!(wave->lanes[i].mask & wave->live & ~peers)) able |= 1ull << i;
  }
  if (!able) return shuffling | matching ? foremost(wave, shuffling | matching, 1) : wave->live;
  uint64_t group = foremost(wave, able, direction);
  FOR_LANES(i, group & (shuffling | matching)) group |= wave->lanes[i].mask & wave->live;
  return group;
}

static void exchange(Wave *wave, uint64_t group) {
  FOR_LANES(i, group) {
    Lane *lane = &wave->lanes[i];
    uint64_t peers = lane->mask ? group & lane->mask : group;
    if (lane->state == LANE_SHUFFLE) {
      lane->result = group >> lane->operand & 1 ? wave->lanes[lane->operand].value : 0;
    } else if (lane->state == LANE_MATCH) {
      lane->result = 0;
      FOR_LANES(j, peers) lane->result |= (uint64_t)(wave->lanes[j].value == lane->operand) << j;
    }
  }
}

// Runs until the wavefront ends, reaches a barrier or has had its turn.
static void run_wave(Wave *wave) {
  emu_machine.polls = 0;
  for (int step = 0; wave->live && !wave->at_barrier && step < STEPS_PER_TURN; step++) {
    // NVIDIA's GPUs let other lanes pass those that spin. AMD's do not.
    bool spinning = emu_machine.polls > POLLS_PER_TURN;
    uint64_t group = running->independent_lanes ? next_independent(wave, spinning ? -1 : 1)
                                                : foremost(wave, wave->live, 1);
    LaneState state = wave->lanes[__builtin_ctzll(group)].state;
    if (state == LANE_BARRIER) {
      wave->at_barrier = group;
      return;
    }
    if (state != LANE_READY) exchange(wave, group);
    FOR_LANES(i, group) {
      resume(&wave->lanes[i]);
      if (wave->lanes[i].state == LANE_DONE) wave->live &= ~(1ull << i);
    }
    if (spinning) return;
  }
}

static void open_barrier(Wave *waves, unsigned count) {
  uint64_t votes = 0;
  for (Wave *wave = waves; wave < waves + count; wave++) {
    FOR_LANES(i, wave->at_barrier) votes += wave->lanes[i].value;
  }
  for (Wave *wave = waves; wave < waves + count; wave++) {
    FOR_LANES(i, wave->at_barrier) {
      wave->lanes[i].state = LANE_READY;
      wave->lanes[i].result = votes;
    }
    wave->at_barrier = 0;
  }
}

static void run_block(unsigned threads) {
  Wave waves[EMU_MAX_THREADS / 32] = {0};
  unsigned width = emu_width(), count = (threads + width - 1) / width;
  memset((void *)emu_machine.shared, POISON, emu_machine.shared_size);
  memset(emu_dynamic_shared, POISON, running->dynamic_shared);
  for (unsigned i = 0; i < threads; i++) {
    lanes[i].state = LANE_READY;
    lanes[i].index = i;
    lanes[i].thread =
        (struct uint3){i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
    waves[i / width].lanes = &lanes[i - i % width];
    waves[i / width].live |= 1ull << i % width;
  }
  for (bool alive = true; alive;) {
    bool all_wait = true;
    alive = false;
    for (Wave *wave = waves; wave < waves + count; wave++) {
      run_wave(wave);
      alive |= wave->live != 0;
      all_wait &= !wave->live || wave->at_barrier;
    }
    if (all_wait) open_barrier(waves, count);
  }
}

static void run_grid(void) {
  unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  start_fibers(threads);
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block(threads);
    }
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
  running = launch;
  gridDim = launch->grid;
  blockDim = launch->block;
  emu_report("kernel %s", launch->name);

  // The host's own thread_local variables lie among the __shared__ ones.
  dl_iterate_phdr(find_shared_memory, NULL);
  void *saved = malloc(emu_machine.shared_size);
  if (!saved) emu_lacks("memory for a block's shared variables");
  memcpy(saved, (void *)emu_machine.shared, emu_machine.shared_size);
  run_grid();
  memcpy((void *)emu_machine.shared, saved, emu_machine.shared_size);
  free(saved);

  emu_machine.current = NULL;
  pthread_mutex_unlock(&one_at_a_time);
}
