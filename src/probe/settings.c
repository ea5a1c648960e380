#include "log/settings.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "probe/fork_gate.h"
#include "probe/probe.h"

static char folder[PATH_MAX];
static char lines[SETTINGS_MAX_SIZE];  // each ends in a NUL
static const char *lines_end = lines;

static void load(void) {
  UNDISTURBED;
  Dl_info self;
  if (!dladdr(folder, &self)) return;
  const char *slash = strrchr(self.dli_fname, '/');
  if (!slash) return;
  snprintf(folder, sizeof folder, "%.*s", (int)(slash - self.dli_fname), self.dli_fname);

  char path[PATH_MAX + sizeof SETTINGS_FILE];
  snprintf(path, sizeof path, "%s/" SETTINGS_FILE, folder);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  ssize_t size = read(file, lines, sizeof lines - 1);
  close(file);
  for (ssize_t i = 0; i < size; i++) {
    if (lines[i] == '\n') lines[i] = '\0';
  }
  if (size > 0) lines_end = lines + size;
}

const char *probe_folder(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return folder;
}

const char *probe_setting_after(const char *name, const char *previous) {
  probe_folder();
  size_t length = strlen(name);
  const char *line = previous ? strchr(previous, '\0') + 1 : lines;
  for (; line < lines_end; line = strchr(line, '\0') + 1) {
    if (strncmp(line, name, length) == 0 && line[length] == '=') return line + length + 1;
  }
  return NULL;
}

const char *probe_setting(const char *name) {
  return probe_setting_after(name, NULL);
}
