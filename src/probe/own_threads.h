// The probe's own threads. They are inside the fork gate unless they sleep.
//
// A process whose main thread calls pthread_exit() lives as long as any thread does, and the last
// one flushes the program's files. So ours run only while one of the program's retains them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The last release waits for the threads to end, and the next retain starts them again.
void own_threads_retain(void);
void own_threads_release(void);
void own_threads_forked(int retained);

// For a thread that retains them.
bool own_thread_start(void (*run)(void));
// False if the thread is to return.
bool own_thread_sleep(uint64_t ns);
// With a table of its own, the files that such a thread opens never take a number from the program.
void own_thread_detach_files(void);
