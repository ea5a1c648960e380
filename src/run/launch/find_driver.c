#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "log/settings.h"
#include "report/error.h"
#include "run/launch/launch.h"

// The library's path, or NULL if it is absent, the toolkit's stub, or the probe of an outer run.
static char *try_driver(const char *name) {
  enum { STUB_LIBRARY = 34 };
  void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (!library) return NULL;
  int (*get_version)(int *) = dlsym(library, "cuDriverGetVersion");
  int version = 0;
  struct link_map *loaded = NULL;
  bool real = get_version && !dlsym(library, "gg_probe_hot") &&
              get_version(&version) != STUB_LIBRARY &&
              dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0;
  if (real) return realpath(loaded->l_name, NULL);
  dlclose(library);
  return NULL;
}

static char *try_in(const char *folder, const char *name) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  return *folder ? try_driver(path) : NULL;
}

char *find_driver(GError **error) {
  // Where the loader's own search is no use, as it stops at a stub.
  static const char USUAL_FOLDERS[] =
      "/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/local/nvidia/lib64:/usr/lib/wsl/lib";
  const char *outer = g_getenv(PROBE_VARIABLE), *listed = g_getenv("LD_LIBRARY_PATH");
  g_autofree char *outer_folder = outer ? g_path_get_dirname(outer) : NULL;
  char *driver = outer ? try_in(outer_folder, DRIVER_LINK) : NULL;
  if (!driver) driver = try_driver(PROBE_LINK);
  g_autofree char *list = g_strjoin(":", listed ? listed : "", USUAL_FOLDERS, NULL);
  g_auto(GStrv) folders = g_strsplit(list, ":", -1);
  for (char **folder = folders; *folder && !driver; folder++) driver = try_in(*folder, PROBE_LINK);
  if (!driver) {
    error_set(error,
              "no CUDA driver: cannot load libcuda.so.1, or found only the toolkit's stub. "
              "`gpuguard run` needs a GPU; `gpuguard check` doesn't");
  }
  return driver;
}
