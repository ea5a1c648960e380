// Without a signal, a running thread's registers can't be had. But its last driver call showed
// where its callers keep their return addresses. From the outside in, the first of those that has
// changed tells which call that function has made since. A sleeping thread's stack pointer is
// known, so there the calls are followed further in.
#include "probe/frame_rules.h"
#include "probe/python_memory.h"
#include "probe/sampler.h"

enum { MAX_FRAME_BYTES = 64 * 1024, CALL_OPCODE = 0xe8, CALL_SIZE = 5 };

// The function that the instruction before this address calls, if it names one.
static uintptr_t callee_of(uintptr_t return_address) {
  uint8_t code[CALL_SIZE];
  if (!read_remote(return_address - CALL_SIZE, code, CALL_SIZE) || *code != CALL_OPCODE) return 0;
  int32_t distance;
  memcpy(&distance, code + 1, sizeof distance);
  return return_address + distance;
}

static uint32_t add_frame(uint32_t caller, uintptr_t address) {
  uint32_t known = sample_node_find(caller, address);
  LogSampleNode node = {.caller = caller};
  if (known) return known;
  return native_frame_describe(address, true, &node.native) ? sample_node_add(address, &node)
                                                            : caller;
}

// The list is filled from its end, since the frames are found from the outside in.
static void push(NativeStack *stack, uintptr_t address) {
  if (stack->count < MAX_NATIVE_FRAMES)
    stack->addresses[MAX_NATIVE_FRAMES - ++stack->count] = address;
}

static void follow_calls(Remote *stack, NativeStack *out, uintptr_t slot, uintptr_t end) {
  uintptr_t callee = callee_of(read_word(stack, slot));
  for (uintptr_t at = slot - sizeof at; callee && at >= end && slot - at < MAX_FRAME_BYTES;
       at -= sizeof at) {
    uintptr_t word = read_word(stack, at);
    if (word <= callee || word - callee > (1 << 20) || function_of(word) != callee) continue;
    push(out, word);
    callee = callee_of(word);
    slot = at;
  }
}

void native_frames_since(const LastCall *last, uintptr_t stack_pointer, NativeStack *out) {
  Remote pages, *stack = remote_start(&pages);
  uintptr_t base = atomic_load_explicit(&last->base, memory_order_relaxed);
  const NativeStack *then =
      site_native_stack(atomic_load_explicit(&last->site, memory_order_relaxed));
  out->count = 0;
  for (unsigned i = then ? then->count : 0; i-- > 0;) {
    uintptr_t slot = base + then->shape->slots[i] * sizeof slot, now = read_word(stack, slot);
    push(out, now);
    if (now == then->addresses[i]) continue;
    if (!function_of(now) || function_of(now) != function_of(then->addresses[i])) break;
    if (stack_pointer) follow_calls(stack, out, slot, stack_pointer);
    memmove(out->addresses, &out->addresses[MAX_NATIVE_FRAMES - out->count],
            out->count * sizeof now);
    return;
  }
  out->count = 0;
}

uint32_t sample_native(const LastCall *last, uintptr_t stack_pointer) {
  NativeStack stack;
  native_frames_since(last, stack_pointer, &stack);
  uint32_t node = 0;
  for (unsigned i = stack.count; i-- > 0;) node = add_frame(node, stack.addresses[i]);
  return node;
}

// The frames count only if the thread is still in the same sleep afterwards.
uint32_t sample_native_below(uint32_t node, pid_t tid, const SystemCall *call) {
  if (call->number < 0) return node;
  NativeStack stack;
  SystemCall after;
  frames_of_sleeper(call->address, call->stack_pointer, interpreter.eval_function, &stack);
  thread_state_read(tid, &after);
  if (after.address != call->address || after.stack_pointer != call->stack_pointer) return node;
  for (unsigned i = stack.count; i-- > 0;) node = add_frame(node, stack.addresses[i]) ?: node;
  return node;
}
