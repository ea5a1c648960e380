// These go straight into the mapped file, so they are there after the process has gone.
#include <errno.h>
#include <xxhash.h>

#include "probe/pulse.h"
#include "probe/ranks.h"

// Under the log's lock: a stack's hash → its PulseStack, plus 1.
static Map known_stacks;

// The log's lock is not held: unwinding may take the loader's.
static PulseStack stack_here(Pulse *pulse, Thread *thread) {
  PythonCache *python = &thread->python;
  python_walk(python, true);
  const PythonStack *frames = python->own.count ? &python->own : &python->borrowed;
  NativeStack native;
  native.count = 0;
  if (!frames->count) native_unwind(&thread->native, __builtin_frame_address(0), NULL, &native);
  uint64_t key =
      XXH3_64bits_withSeed(native.addresses, native.count * sizeof(uintptr_t), frames->hash) | 1;
  log_lock();
  uint64_t known = map_get(&known_stacks, key);
  PulseStack stack = {(known - 1) >> 16, known - 1};
  if (!known) {
    PulseStacks *stacks = &pulse->call_stacks;
    bool has_room = stacks->frame_count + frames->count + native.count <= PULSE_FRAMES;
    stack = !has_room       ? (PulseStack){0}
            : frames->count ? pulse_python_stack(stacks, frames->frames, frames->count)
                            : pulse_native_stack(stacks, native.addresses, native.count, false);
    if (stack.count) map_put(&known_stacks, key, ((uint64_t)stack.first << 16 | stack.count) + 1);
  }
  log_unlock();
  return stack;
}

// A new one takes the place of the one that has lain unused for longest.
static PulseCommunicator *slot_of(Pulse *pulse, uint64_t identity, int rank, int size) {
  PulseCommunicator *all = pulse->communicators, *slot = all;
  for (PulseCommunicator *one = all; one < all + PULSE_COMMUNICATORS; one++) {
    if (one->identity == identity && one->rank == rank) return one;
    if (one->used_ns < slot->used_ns) slot = one;
  }
  *slot = (PulseCommunicator){identity, .rank = rank, .size = size};
  return slot;
}

static PulseCall *place_for(PulseCommunicator *communicator, const LogCollective *call) {
  if (!collective_is_pairwise(call->kind)) {
    communicator->count = call->sequence;
    return &communicator->calls[call->sequence % PULSE_CALLS];
  }
  for (PulseCall *pair = communicator->pairs; pair < communicator->pairs + PULSE_PEERS; pair++)
    if (!pair->sequence || (pair->peer == call->peer && pair->kind == call->kind)) return pair;
  return NULL;
}

void pulse_note_collective(Thread *thread, const LogCollective *call) {
  Pulse *pulse = pulse_start();
  if (!pulse || !call->communicator) return;
  PulseStack stack = stack_here(pulse, thread);
  log_lock();
  PulseCommunicator *communicator = slot_of(pulse, call->communicator, call->rank, call->size);
  communicator->used_ns = call->time_ns;
  PulseCall *place = place_for(communicator, call);
  if (place) *place = (PulseCall){call->sequence, call->bytes, call->peer, call->kind, stack};
  pulse->head.rank = rank_identity();
  log_unlock();
}

void pulse_note_joining(uint64_t identity, int rank, int size, bool joining) {
  int saved_errno = errno;
  Thread *thread = size > 1 && rank >= 0 ? thread_enter() : NULL;
  Pulse *pulse = thread ? pulse_start() : NULL;
  if (pulse) {
    PulseStack stack = stack_here(pulse, thread);
    log_lock();
    PulseCommunicator *communicator = slot_of(pulse, identity, rank, size);
    communicator->used_ns = now_ns();
    communicator->joining = joining;
    communicator->joined_at = stack;
    pulse->head.rank = rank_identity();
    log_unlock();
  }
  if (thread) thread_leave(thread);
  errno = saved_errno;
}

void pulse_collectives_forked(void) {
  known_stacks = (Map){0};
}
