// Every driver entry point that emulated_driver.cpp doesn't define succeeds and does nothing.
#define ENTRY(field, symbol, parameters)                          \
  __attribute__((weak, visibility("default"))) int symbol(void) { \
    return 0;                                                     \
  }
#include "gpu/driver.def"
