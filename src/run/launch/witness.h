// Slurm, mpirun and systemd signal all the processes of a job. Passed on as well, the signal would
// come twice, and the second may cut a checkpoint short. Nothing says who else got a signal, so an
// idle child, which blocks them, stands beside the program.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  pid_t pid;  // 0 without one, or once it is reaped; then no signal seems shared
  int input;
  sigset_t signals;
  uint64_t got;  // by earlier ones, and not yet asked for; bit N - 1 is signal N
} Witness;

Witness witness_start(const sigset_t *signals);
// For a signal that this process has just got. It may take a tenth of a second.
bool witness_got_too(Witness *witness, int number);
// Now and then, so that a signal for the children alone is not taken for a later one.
void witness_forget(Witness *witness);
void witness_end(Witness *witness);
