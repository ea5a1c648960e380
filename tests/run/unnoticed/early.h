#pragma once

#include <pthread.h>

#pragma GCC visibility push(default)
extern pthread_mutex_t early_lock;       // held across a fork
extern void (*early_before_fork)(void);  // called before it is taken, if set
#pragma GCC visibility pop
