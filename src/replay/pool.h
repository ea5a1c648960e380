// Threads that share a numbered set of tasks with their caller. The caller works too, and waits
// only for tasks that a thread has begun: one that is slow to wake costs nothing.
#pragma once

#include <stdint.h>

typedef struct Pool Pool;
typedef void (*Task)(const void *job, int64_t index);

// `threads` counts the caller. NULL, if there is no memory, is a pool of the caller alone.
Pool *pool_new(int threads);
void pool_free(Pool *pool);
void pool_run(Pool *pool, Task task, const void *job, int64_t count);
