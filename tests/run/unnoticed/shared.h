// Correct programs that must behave the same with the probe as without. Each forces the order of
// events that it is about, and a hang ends in SIGKILL.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "../clients/client.h"

#define PLUGIN "libunnoticed_plugin.so"

// The plugin's constructor calls this, if it is set.
extern __attribute__((visibility("default"))) void (*while_loading)(void);

// Done at the start, and to be done again in a child.
void end_a_hang(void);
pthread_t start_thread(void (*run)(void));
void on_another_thread(void (*run)(void));
// False if nobody posted in that time.
bool wait_briefly(sem_t *posted, int ms);
// Whether `gpuguard run` watches the process.
bool is_watched(void);
// Launches, copies, waits and all else for which the probe has code of its own.
void use_the_driver(void);
// Fails unless the child exits with 0.
void reap(pid_t child);
