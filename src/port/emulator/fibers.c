// A stack for each thread of a block, and the switches between them.
#include <sys/mman.h>
#include <ucontext.h>

#include "lanes.h"

enum { GUARD_SIZE = 64 * 1024 };

static Context scheduler;
static Lane *const *next_in_turn;

static void fiber_main(void);

#ifdef __x86_64__
// Several times cheaper than _longjmp(), after which every return is mispredicted.
static inline void switch_context(Context *from, Context *to) {
  __asm__ volatile(
      "lea 1f(%%rip), %%rax; mov %%rax, (%0); mov %%rsp, 8(%0); mov %%rbp, 16(%0);"
      "mov 8(%1), %%rsp; mov 16(%1), %%rbp; jmp *(%1); 1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
        "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
        "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

static void enter_fiber(char *stack, size_t size) {
  // Aligned as it is after a call.
  switch_context(&scheduler, &(Context){(uintptr_t)fiber_main, (uintptr_t)(stack + size - 8), 0});
}
#else
static void switch_context(Context *from, Context *to) {
  if (!_setjmp(*from)) _longjmp(*to, 1);
}

static void enter_fiber(char *stack, size_t size) {
  ucontext_t context;
  if (getcontext(&context)) emu_lacks("a context for a thread");
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}
#endif

static inline void pass_on(Context *from) {
  Lane *next = emu_machine.current = *next_in_turn++;
  if (next) threadIdx = next->thread;
  switch_context(from, next ? &next->context : &scheduler);
}

void emu_pause(Lane *lane, LaneState state, const void *place) {
  lane->state = state;
  *lane_place(lane) = (uintptr_t)place;
  pass_on(&lane->context);
}

void emu_resume(Lane *const *lanes) {
  next_in_turn = lanes;
  pass_on(&scheduler);
}

static void fiber_main(void) {
  Lane *lane = emu_machine.current;
  for (;;) {
    emu_pause(lane, LANE_DONE, NULL);
    const EmuLaunch *launch = emu_machine.launch;
    if (launch->lockstep) {
      launch->thread(launch->closure);
    } else {
      emu_take_threads(lane);
    }
  }
}

void emu_start_fibers(unsigned count) {
  static unsigned started;
  static Lane *const nobody;
  if (!emu_machine.stacks) {
    void *stacks = mmap(NULL, (size_t)EMU_MAX_THREADS * LANE_STACK_SIZE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED) emu_lacks("memory for a block's threads");
    emu_machine.stacks = (uintptr_t)stacks;
  }
  for (; started < count; started++) {
    char *stack = (char *)emu_machine.stacks + (size_t)started * LANE_STACK_SIZE + GUARD_SIZE;
    size_t size = LANE_STACK_SIZE - GUARD_SIZE;
    if (mprotect(stack, size, PROT_READ | PROT_WRITE)) emu_lacks("memory for a block's threads");
    emu_machine.current = &emu_machine.lanes[started];
    next_in_turn = &nobody;
    size_t stagger = started % 64 * 448;  // or the tops of the stacks would share a few cache sets
    enter_fiber(stack, size - stagger);
  }
}
