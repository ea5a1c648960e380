#include "run/launch/children.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "log/format.h"

// A shell's process substitution is a child before the program starts.
static GHashTable *inherited;

static gboolean has_children(void) {
  siginfo_t info;
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// Pid to name.
static GHashTable *list_children(void) {
  GHashTable *children = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  g_autoptr(GDir) listing = has_children() ? g_dir_open("/proc", 0, NULL) : NULL;
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    void *pid = GINT_TO_POINTER(strtol(name, NULL, 10));
    g_autofree char *path = g_strdup_printf("/proc/%s/stat", name), *text = NULL;
    if (!pid || (inherited && g_hash_table_contains(inherited, pid)) ||
        !g_file_get_contents(path, &text, NULL, NULL)) {
      continue;
    }
    // "PID (NAME) STATE PARENT ..."
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (open && close && strtol(close + strlen(") S"), NULL, 10) == getpid()) {
      g_hash_table_insert(children, pid, g_strndup(open + 1, close - open - 1));
    }
  }
  return children;
}

void children_adopt(void) {
  inherited = list_children();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

// Changes with every recorded call, since a log's first page counts its bytes.
static uint64_t state_of_logs(const char *folder) {
  uint64_t state = 0;
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    int file = g_str_has_suffix(name, LOG_SUFFIX) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) continue;
    char page[4096];
    ssize_t size = read(file, page, sizeof page);
    state += XXH64(page, MAX(size, 0), lseek(file, 0, SEEK_END));
    close(file);
  }
  return state;
}

static GPtrArray *describe(GHashTable *children) {
  GPtrArray *sentences = g_ptr_array_new_with_free_func(g_free);
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, children);
  for (void *pid, *name; g_hash_table_iter_next(&iterator, &pid, &name);) {
    g_ptr_array_add(
        sentences,
        g_strdup_printf("process %d (%s) outlived the program, and is still running. "
                        "Wait for it or end it there, or give --no-wait to leave it out.",
                        GPOINTER_TO_INT(pid), (char *)name));
  }
  return sentences;
}

GPtrArray *children_wait(const char *folder, int quiet_s, const sigset_t *signals) {
  gint64 start = g_get_monotonic_time(), last_change = start;
  uint64_t state = 0;
  for (gboolean told = FALSE, interrupted = FALSE;;) {
    while (waitpid(-1, NULL, WNOHANG) > 0) continue;
    g_autoptr(GHashTable) children = list_children();
    gint64 now = g_get_monotonic_time();
    if (!g_hash_table_size(children) || interrupted) return describe(children);
    uint64_t before = state;
    state = state_of_logs(folder);
    if (state != before) last_change = now;
    if (now - last_change >= (gint64)quiet_s * G_USEC_PER_SEC) return describe(children);
    if (!told && now - start > 2L * G_USEC_PER_SEC) {
      fputs("gpuguard: waiting for what the program left running; Ctrl-C reports now\n", stderr);
      told = TRUE;
    }
    int number = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = 250000000});
    interrupted = number > 0 && number != SIGCHLD && number != SIGPIPE;
  }
}
