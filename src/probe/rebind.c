// The command links the probe to the driver that it finds itself. A launcher may then put another,
// such as a compatibility driver, on the library path. The loader has bound ours before any code
// runs, so such a process starts again, with a folder in front that links to the other one.
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/real_driver.h"
#include "log/settings.h"
#include "probe/probe.h"

static bool same_file(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// The first driver on the path, for free(), unless that is the one in use.
static char *other_driver(const char *folders, const char *in_use) {
  for (const char *at = folders; *at; at += *at != '\0') {
    int length = (int)strcspn(at, ":;");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/" PROBE_LINK, length, at);
    at += length;
    if (!length || access(path, R_OK) != 0) continue;
    if (same_file(path, in_use)) return NULL;
    char *driver = load_real_driver(path);
    if (driver) return driver;
  }
  return NULL;
}

static void start_again(const char *driver, const char *folders, char **arguments) {
  struct stat file;
  char folder[PATH_MAX], link[PATH_MAX + sizeof DRIVER_LINK], program[PATH_MAX], *longer = NULL;
  if (stat(driver, &file) != 0 || !realpath("/proc/self/exe", program)) return;
  int length = snprintf(folder, sizeof folder, "%s/driver-%ju-%ju", probe_folder(),
                        (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
  if (strncmp(folders, folder, length) == 0) return;  // it was tried, and the loader refused it
  snprintf(link, sizeof link, "%s/" DRIVER_LINK, folder);
  mkdir(folder, 0777);
  if ((symlink(driver, link) != 0 && !same_file(driver, link)) ||
      asprintf(&longer, "%s:%s", folder, folders) < 0)
    return;
  setenv("LD_LIBRARY_PATH", longer, true);
  free(longer);
  // The path that it was started by keeps its name in `ps`.
  execv(same_file(arguments[0], program) ? arguments[0] : program, arguments);
}

// Only a preloaded probe runs before the program's own code.
static bool is_preloaded(void) {
  const char *preloaded = getenv("LD_PRELOAD");
  Dl_info self, first;
  void *global = dlsym(RTLD_DEFAULT, "gg_probe_hot");
  return preloaded && global && dladdr(is_preloaded, &self) && dladdr(global, &first) &&
         self.dli_fbase == first.dli_fbase && strstr(preloaded, self.dli_fname);
}

static void rebind(int count, char **arguments) {
  const char *folders = getenv("LD_LIBRARY_PATH");
  Dl_info in_use;
  if (!count || !folders || !is_preloaded() || !dladdr(driver_symbol("cuInit"), &in_use)) return;
  char *driver = other_driver(folders, in_use.dli_fname);
  if (driver) start_again(driver, folders, arguments);
  free(driver);
  dlerror();
}

// Not a constructor, since link-time optimisation merges those and drops their arguments.
__attribute__((used, section(".init_array"))) static void (*at_load)(int, char **) = rebind;
