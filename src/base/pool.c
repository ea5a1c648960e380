#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

// Many tasks are shorter than a sleep and a wake-up, so the caller yields this often first.
enum { YIELDS_BEFORE_SLEEP = 400 };

struct Pool {
  pthread_mutex_t lock;
  pthread_cond_t work, finished;
  PoolTask task;
  void *context;
  size_t count, begun;
  atomic_size_t unfinished;
  bool closing, caller_works;
  pid_t process;  // a forked child has none of the threads
  uint32_t started, next_worker;
  pthread_t threads[];
};

uint32_t usable_cores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Called, and returns, with the lock held.
static void run_tasks(Pool *pool, uint32_t worker) {
  while (pool->begun < pool->count) {
    size_t index = pool->begun++;
    pthread_mutex_unlock(&pool->lock);
    if (index == 0) pthread_cond_broadcast(&pool->work);
    pool->task(pool->context, index, worker);
    bool was_last = --pool->unfinished == 0;
    pthread_mutex_lock(&pool->lock);
    if (was_last) pthread_cond_signal(&pool->finished);
  }
}

static void *work(void *argument) {
  Pool *pool = argument;
  pthread_mutex_lock(&pool->lock);
  uint32_t worker = pool->next_worker++;
  for (run_tasks(pool, worker); !pool->closing; run_tasks(pool, worker)) {
    pthread_cond_wait(&pool->work, &pool->lock);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

Pool *pool_new_with_stacks(uint32_t threads, size_t stack_bytes) {
  Pool *pool = calloc(1, sizeof *pool + threads * sizeof *pool->threads);
  if (!pool) return NULL;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->work, NULL);
  pthread_cond_init(&pool->finished, NULL);
  pool->process = getpid();
  pool->caller_works = stack_bytes == 0;
  pool->next_worker = pool->caller_works;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes) pthread_attr_setstacksize(&attributes, stack_bytes);
  while (pool->started + pool->caller_works < threads &&
         pthread_create(&pool->threads[pool->started], &attributes, work, pool) == 0) {
    pool->started++;
  }
  pthread_attr_destroy(&attributes);
  return pool;
}

Pool *pool_new(uint32_t threads) {
  return pool_new_with_stacks(threads, 0);
}

static bool has_threads(const Pool *pool) {
  return pool && pool->started && pool->process == getpid();
}

void pool_free(Pool *pool) {
  if (has_threads(pool)) {
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
  }
  free(pool);
}

static void wait_until_finished(Pool *pool) {
  for (int i = 0; pool->caller_works && i < YIELDS_BEFORE_SLEEP; i++) {
    if (!pool->unfinished) return;
    sched_yield();
  }
  pthread_mutex_lock(&pool->lock);
  while (pool->unfinished) pthread_cond_wait(&pool->finished, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
}

void pool_run(Pool *pool, size_t count, PoolTask task, void *context) {
  if (!pool || (count < 2 && pool->caller_works) || !has_threads(pool)) {
    for (size_t i = 0; i < count; i++) task(context, i, 0);
    return;
  }
  pthread_mutex_lock(&pool->lock);
  pool->task = task;
  pool->context = context;
  pool->unfinished = pool->count = count;
  pool->begun = 0;
  if (pool->caller_works) {
    run_tasks(pool, 0);
  } else {
    pthread_cond_signal(&pool->work);
  }
  pthread_mutex_unlock(&pool->lock);
  wait_until_finished(pool);
}

void pool_run_once(uint32_t threads, size_t count, PoolTask task, void *context) {
  Pool *pool = pool_new(count < threads ? (uint32_t)count : threads);
  pool_run(pool, count, task, context);
  pool_free(pool);
}
