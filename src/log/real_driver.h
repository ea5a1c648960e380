// How the command and the probe tell a driver from other files of its name.
#pragma once

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// Loads the library and returns its path, for free(). NULL if it is absent, the toolkit's stub, or
// a probe.
static inline char *load_real_driver(const char *name) {
  enum { STUB_LIBRARY = 34 };
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (!library) return NULL;
  int (*get_version)(int *) = dlsym(library, "cuDriverGetVersion");
  int version = 0;
  struct link_map *loaded = NULL;
  bool real = get_version && !dlsym(library, "gg_probe_hot") &&
              get_version(&version) != STUB_LIBRARY &&
              dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0;
  char path[PATH_MAX];  // a sanitized probe binds to the oldest realpath(), which needs one
  if (real) return realpath(loaded->l_name, path) ? strdup(path) : NULL;
  dlclose(library);
  return NULL;
}
