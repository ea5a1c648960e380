#include "log/real_driver.h"
#include "log/settings.h"
#include "report/error.h"
#include "run/launch/launch.h"

static char *try_in(const char *folder, const char *name) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  return *folder ? load_real_driver(path) : NULL;
}

char *find_driver(GError **error) {
  // Where the loader's own search is no use, as it stops at a stub.
  static const char USUAL_FOLDERS[] =
      "/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/local/nvidia/lib64:/usr/lib/wsl/lib";
  const char *outer = g_getenv(PROBE_VARIABLE), *listed = g_getenv("LD_LIBRARY_PATH");
  g_autofree char *outer_folder = outer ? g_path_get_dirname(outer) : NULL;
  char *driver = outer ? try_in(outer_folder, DRIVER_LINK) : NULL;
  if (!driver) driver = load_real_driver(PROBE_LINK);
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
