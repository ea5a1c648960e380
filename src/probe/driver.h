// Calls to the real driver that the probe makes for itself.
#pragma once

#include "probe/call.h"
#include "probe/cuda_types.h"

// The result of symbol(arguments...), where each argument is an integer or a pointer.
#define DRIVER_CALL(symbol, ...)                                            \
  __extension__({                                                           \
    static _Atomic(int (*)()) function;                                     \
    if (!function) function = driver_symbol(#symbol);                       \
    int (*known)() = atomic_load_explicit(&function, memory_order_relaxed); \
    known ? known(__VA_ARGS__) : DRIVER_NOT_SUPPORTED;                      \
  })

// An argument or a field that holds an address of the program's.
static inline void *as_pointer(uint64_t address) {
  return (void *)(uintptr_t)address;  // NOLINT(performance-no-int-to-ptr)
}
