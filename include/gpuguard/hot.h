// Tells `gpuguard run` which part of a program is its steady state. Header only: there is nothing
// to link (but -ldl before glibc 2.34), and outside `gpuguard run` each call is one getenv().
//
//   for (int step = 0; step < steps; step++) {
//     gg_hot_begin();
//     train_one_step();
//     gg_hot_end();
//   }
#ifndef GPUGUARD_HOT_H
#define GPUGUARD_HOT_H

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// Not part of the interface. Calls one of the probe's functions, if the probe is there.
static inline void gg_call_probe_(void **cache, const char *symbol, const void *argument) {
  void *address = __atomic_load_n(cache, __ATOMIC_RELAXED);
  void (*function)(const void *);
  if (!address) {
    const char *path = getenv("GPUGUARD_PROBE");
    void *probe = path ? dlopen(path, RTLD_LAZY) : NULL;
    address = probe ? dlsym(probe, symbol) : NULL;
    if (!address) return;
    __atomic_store_n(cache, address, __ATOMIC_RELAXED);
  }
  memcpy(&function, &address, sizeof function);
  function(argument);
}

// Opens a region with a name, for budgets. Regions nest, and cover the calls of every thread of the
// process. The name is copied.
static inline void gg_hot_begin_named(const char *name) {
  static void *cache;
  gg_call_probe_(&cache, "gg_probe_hot", name ? name : "hot");
}

// Opens the region "hot".
static inline void gg_hot_begin(void) {
  gg_hot_begin_named("hot");
}

// Closes the region that this thread opened last.
static inline void gg_hot_end(void) {
  static void *cache;
  gg_call_probe_(&cache, "gg_probe_hot", NULL);
}

// Under `--abort-on default-stream`, forbids work on every stream but this cudaStream_t or
// CUstream, in the whole process. NULL goes back to forbidding only the default streams.
static inline void gg_allow_only_stream(const void *stream) {
  static void *cache;
  gg_call_probe_(&cache, "gg_probe_allow_only_stream", stream);
}

#endif
