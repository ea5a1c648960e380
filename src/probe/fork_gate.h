// A child must not be born with a lock or a file that the probe holds on another thread, such as
// the allocator's lock or the loader's. So fork() waits until no thread is inside this gate.
//
// Nothing is locked across a fork: the program's own handlers may wait for a thread that is calling
// the driver. A child therefore trusts none of the probe's tables, and starts new ones.
#pragma once

#include <stdbool.h>

// These wait for a fork that is under way. A thread of the program's gives up soon.
void fork_gate_enter(void);
void fork_gate_enter_own_thread(void);
// Any thread may leave for the one that entered.
void fork_gate_leave(void);

// The handlers for pthread_atfork(). They are safe in a signal handler.
void fork_gate_close(void);
void fork_gate_open(void);
void fork_gate_forked(void);

int undisturbed_begin(void);
void undisturbed_end(const int *cancel_state);

// To the end of the block, the thread is inside the gate and can't be cancelled. For each place
// where a thread of the program's uses a file for the probe.
#define UNDISTURBED \
  __attribute__((cleanup(undisturbed_end), unused)) int cancel_state_ = undisturbed_begin()
