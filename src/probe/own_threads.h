// The probe's own threads. A child must not be born with a lock that one of them holds, such as the
// allocator's, the unwinder's or the loader's, so fork() waits until they all sleep.
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool own_thread_start(void (*run)(void));
// The only place where the program may fork past such a thread.
void own_thread_sleep(uint64_t ns);
// With a table of its own, the files that such a thread opens never take a number from the program.
void own_thread_detach_files(void);
