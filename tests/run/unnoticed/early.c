// A library that the program links, so that its handlers for fork() are older than the probe's.
#include "early.h"

pthread_mutex_t early_lock = PTHREAD_MUTEX_INITIALIZER;
void (*early_before_fork)(void);

static void before_fork(void) {
  if (early_before_fork) early_before_fork();
  pthread_mutex_lock(&early_lock);
}

static void after_fork(void) {
  pthread_mutex_unlock(&early_lock);
}

__attribute__((constructor)) static void load(void) {
  pthread_atfork(before_fork, after_fork, after_fork);
}
