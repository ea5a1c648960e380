#include "replay/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

struct Pool {
  pthread_mutex_t lock;
  pthread_cond_t work;
  Task task;
  const void *job;
  int64_t count, begun;
  atomic_llong unfinished;
  bool closing;
  pid_t process;  // a forked child has none of the threads
  int started;
  pthread_t threads[];
};

// Called, and returns, with the lock held.
static void run_tasks(Pool *pool) {
  while (pool->begun < pool->count) {
    int64_t index = pool->begun++;
    pthread_mutex_unlock(&pool->lock);
    if (index == 0) pthread_cond_broadcast(&pool->work);
    pool->task(pool->job, index);
    pool->unfinished--;
    pthread_mutex_lock(&pool->lock);
  }
}

static void *work(void *argument) {
  Pool *pool = argument;
  pthread_mutex_lock(&pool->lock);
  while (!pool->closing) {
    pthread_cond_wait(&pool->work, &pool->lock);
    run_tasks(pool);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

Pool *pool_new(int threads) {
  Pool *pool = calloc(1, sizeof *pool + threads * sizeof *pool->threads);
  if (!pool) return NULL;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->work, NULL);
  pool->process = getpid();
  while (pool->started < threads - 1 &&
         pthread_create(&pool->threads[pool->started], NULL, work, pool) == 0) {
    pool->started++;
  }
  return pool;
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
    for (int i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
  }
  free(pool);
}

void pool_run(Pool *pool, Task task, const void *job, int64_t count) {
  if (count < 2 || !has_threads(pool)) {
    for (int64_t i = 0; i < count; i++) task(job, i);
    return;
  }
  pthread_mutex_lock(&pool->lock);
  pool->task = task;
  pool->job = job;
  pool->unfinished = pool->count = count;
  pool->begun = 0;
  run_tasks(pool);
  pthread_mutex_unlock(&pool->lock);
  while (pool->unfinished) sched_yield();  // a task is shorter than a sleep and a wake-up
}
