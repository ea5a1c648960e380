// Calls to the real driver that the probe makes for itself.
#pragma once

#include "probe/call.h"
#include "probe/cuda_types.h"

typedef struct {
  const char *symbol;
  _Atomic(int (*)()) function;
} DriverFunction;

static inline int driver_lacks_it() {
  return DRIVER_NOT_SUPPORTED;
}

static OFF_LAUNCH_PATH __attribute__((unused)) void driver_find(DriverFunction *entry) {
  entry->function = (int (*)())driver_symbol(entry->symbol) ?: driver_lacks_it;
}

// The linker makes a list of these for driver_find_all(). Only a call from a library's constructor
// can come before that.
#define DRIVER_FUNCTION(name)                                                                    \
  __extension__({                                                                                \
    static DriverFunction entry __attribute__((section("gg_driver"), used)) = {.symbol = #name}; \
    if (!entry.function) driver_find(&entry);                                                    \
    atomic_load_explicit(&entry.function, memory_order_relaxed);                                 \
  })

// The result of symbol(arguments...), where each argument is an integer or a pointer.
#define DRIVER_CALL(symbol, ...) DRIVER_FUNCTION(symbol)(__VA_ARGS__)

// An argument or a field that holds an address of the program's.
static inline void *as_pointer(uint64_t address) {
  return (void *)(uintptr_t)address;  // NOLINT(performance-no-int-to-ptr)
}
