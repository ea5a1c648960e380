#include "gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const struct {
  const char *symbol;
  size_t offset;
} entries[] = {
#define ENTRY(field, symbol, parameters) {#symbol, offsetof(Driver, field)},
#include "gpu/driver.def"
#undef ENTRY
};

static Driver driver;
static GpuError failure;

static void fail(const char *what, const char *detail) {
  snprintf(failure.message, sizeof failure.message, "%s (%s)", what, detail);
}

static bool resolve(void *library) {
  for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
    void *address = dlsym(library, entries[i].symbol);
    if (!address) {
      fail("the CUDA driver is too old: an entry point is missing", entries[i].symbol);
      return false;
    }
    memcpy((char *)&driver + entries[i].offset, &address, sizeof address);
  }
  return true;
}

static void load_once(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    fail("no CUDA driver is installed", dlerror());
    return;
  }
  if (!resolve(library)) return;
  CuResult result = driver.init(0);
  if (result == DRIVER_SUCCESS) return;
  const char *text = NULL;
  driver.error_string(result, &text);
  fail("the CUDA driver did not start", text ? text : "unknown error");
}

const Driver *driver_load(GpuError *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_once);
  if (!failure.message[0]) return &driver;
  *error = failure;
  return NULL;
}
