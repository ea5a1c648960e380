// The places where a lane pauses. The program is compiled with -fsanitize=thread and
// -fsanitize-coverage=trace-pc but linked with these functions instead of the sanitizer's, so the
// compiler tells us of each call, branch and memory access.
#include "lanes.h"

#define CALLER __builtin_return_address(0)

enum { MOST_POLLS = 1 << 20 };

static Lane *kernel_lane(void) {
  Lane *lane = running_lane();
  if (!lane) emu_lacks("a wavefront operation in host code");
  return lane;
}

static uint64_t meet(LaneState state, uint64_t mask, uint64_t value, uint64_t operand,
                     const void *place) {
  Lane *lane = kernel_lane();
  if (state != LANE_BARRIER && !emu_machine.launch->lockstep) emu_needs_lockstep();
  lane->mask = mask;
  lane->value = value;
  lane->operand = operand;
  emu_pause(lane, state, place);
  return lane->result;
}

unsigned emu_lane(void) {
  return kernel_lane()->index % emu_width();
}

uint64_t emu_shuffle(uint64_t mask, uint64_t value, unsigned source) {
  return meet(LANE_SHUFFLE, mask, value, source % emu_width(), CALLER);
}

uint64_t emu_match(uint64_t mask, uint64_t value, uint64_t wanted) {
  return meet(LANE_MATCH, mask, value, wanted, CALLER);
}

int emu_barrier(int predicate) {
  return (int)meet(LANE_BARRIER, 0, predicate != 0, 0, CALLER);
}

void emu_atomic_begin(void) {
  Lane *lane = running_lane();
  if (!lane) return;
  if (!emu_machine.has_atomics) emu_report("has atomics");
  emu_machine.has_atomics = true;
  if (!emu_machine.launch->lockstep) return;
  emu_pause(lane, LANE_READY, CALLER);
  lane->indivisible = true;
}

void emu_atomic_end(int changed) {
  Lane *lane = running_lane();
  if (!lane) return;
  lane->indivisible = false;
  emu_machine.polls += !changed;
  if (emu_machine.launch->lockstep) return;
  // With nobody else running, a thread that waits for another would do so for ever.
  if (changed) emu_machine.polls = 0;
  if (emu_machine.polls > MOST_POLLS) emu_needs_lockstep();
}

void __sanitizer_cov_trace_pc(void) {
  Lane *lane = running_lane();
  // A function's last block is reported after its exit, while its frame is still there.
  if (!lane || (uintptr_t)__builtin_dwarf_cfa() <= lane->left_frame) return;
  lane->left_frame = 0;
  uintptr_t *place = lane_place(lane);
  bool loops_back = (uintptr_t)CALLER <= *place && lane->depth < PATH_DEPTH;
  if (loops_back && !lane->indivisible) emu_pause(lane, LANE_READY, (const char *)*place + 1);
  *place = (uintptr_t)CALLER;
}

void __tsan_func_entry(void *call_site) {
  Lane *lane = running_lane();
  if (!lane) return;
  *lane_place(lane) = (uintptr_t)call_site;
  lane->depth++;
  lane->left_frame = 0;
  *lane_place(lane) = 0;
}

void __tsan_func_exit(void) {
  Lane *lane = running_lane();
  if (!lane) return;
  lane->depth--;
  lane->left_frame = (uintptr_t)__builtin_dwarf_cfa();
}

static void access_memory(const void *address, const void *place) {
  bool shared = (uintptr_t)address - emu_machine.shared < emu_machine.shared_size ||
                (uintptr_t)address - (uintptr_t)emu_dynamic_shared < EMU_MAX_DYNAMIC_SHARED;
  Lane *lane = shared ? running_lane() : NULL;
  if (lane && !lane->indivisible) emu_pause(lane, LANE_READY, place);
}

static void access_volatile(const void *address, const void *place) {
  Lane *lane = running_lane();
  if (!lane || lane->indivisible) return;
  emu_pause(lane, LANE_READY, place);
  emu_machine.polls += lane->last_polled == address;
  lane->last_polled = address;
}

// clang-format off
#define ACCESS_HOOKS(size)                                                     \
  void __tsan_read##size(void *at) { access_memory(at, CALLER); }              \
  void __tsan_write##size(void *at) { access_memory(at, CALLER); }             \
  void __tsan_volatile_read##size(void *at) { access_volatile(at, CALLER); }   \
  void __tsan_volatile_write##size(void *at) { access_volatile(at, CALLER); }
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
void __tsan_read_range(void *at) { access_memory(at, CALLER); }
void __tsan_write_range(void *at) { access_memory(at, CALLER); }
void __tsan_init(void) {}
void __tsan_vptr_update(void) {}

// The compiler routes the host's atomics here too. They only have to work.
#define ORDER __ATOMIC_SEQ_CST
#define FETCH_HOOK(bits, name)                                                           \
  uint##bits##_t __tsan_atomic##bits##_fetch_##name(uint##bits##_t *at, uint##bits##_t value) { \
    return __atomic_fetch_##name(at, value, ORDER);                                      \
  }
#define COMPARE_HOOK(bits, kind)                                                         \
  int __tsan_atomic##bits##_compare_exchange_##kind(uint##bits##_t *at, uint##bits##_t *expected, \
                                                    uint##bits##_t value) {              \
    return __atomic_compare_exchange_n(at, expected, value, false, ORDER, ORDER);        \
  }
#define ATOMIC_HOOKS(bits)                                                               \
  uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *at) {                        \
    return __atomic_load_n(at, ORDER);                                                   \
  }                                                                                      \
  void __tsan_atomic##bits##_store(uint##bits##_t *at, uint##bits##_t value) {           \
    __atomic_store_n(at, value, ORDER);                                                  \
  }                                                                                      \
  uint##bits##_t __tsan_atomic##bits##_exchange(uint##bits##_t *at, uint##bits##_t value) { \
    return __atomic_exchange_n(at, value, ORDER);                                        \
  }                                                                                      \
  FETCH_HOOK(bits, add) FETCH_HOOK(bits, sub) FETCH_HOOK(bits, and) FETCH_HOOK(bits, or) \
  FETCH_HOOK(bits, xor) COMPARE_HOOK(bits, weak) COMPARE_HOOK(bits, strong)
ATOMIC_HOOKS(8) ATOMIC_HOOKS(16) ATOMIC_HOOKS(32) ATOMIC_HOOKS(64)
void __tsan_atomic_thread_fence(void) { __sync_synchronize(); }
void __tsan_atomic_signal_fence(void) {}
// clang-format on
