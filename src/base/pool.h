// The one thread pool: threads that share a numbered set of tasks with their caller. The caller
// waits only for tasks that a thread has begun, so one that is slow to wake costs nothing.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Pool Pool;
// `worker` is below the pool's number of threads, and no two calls share it at once.
typedef void (*PoolTask)(void *context, size_t index, uint32_t worker);

// The cores that this process may run on.
uint32_t usable_cores(void);

// `threads` counts the caller. If one cannot start, the rest take its share. NULL, if there is no
// memory, is a pool of the caller alone, and so is any pool in a forked child.
Pool *pool_new(uint32_t threads);
// For tasks that need more stack than the caller may have: it only waits.
Pool *pool_new_with_stacks(uint32_t threads, size_t stack_bytes);
void pool_free(Pool *pool);

// Calls `task` once for each index below `count`, begun in order. One call at a time for a pool.
void pool_run(Pool *pool, size_t count, PoolTask task, void *context);
// The same on a pool that lasts for this call.
void pool_run_once(uint32_t threads, size_t count, PoolTask task, void *context);
