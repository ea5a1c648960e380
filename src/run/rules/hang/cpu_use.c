// Which of the job's processes are at work. One that waits for a disk counts, as it does in the
// load.
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "run/rules/hang/still.h"

typedef struct {
  int parent;
  char state;
  uint64_t cpu_ns, written;
  bool busy, writes;
} Use;

struct CpuUse {
  GHashTable *by_pid;  // of Use
  gint64 looked_us;
};

CpuUse *cpu_use_new(void) {
  return g_memdup2(&(CpuUse){g_hash_table_new_full(NULL, NULL, NULL, g_free), 0}, sizeof(CpuUse));
}

void cpu_use_free(CpuUse *use) {
  g_hash_table_unref(use->by_pid);
  g_free(use);
}

// "PID (NAME) STATE PARENT ..."
static Use read_use(int pid) {
  g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *text = NULL;
  const char *close = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
  if (!close || strlen(close) < strlen(") S ") || strchr("ZX", close[2])) return (Use){0};
  return (Use){(int)strtol(close + strlen(") S"), NULL, 10), .state = close[2]};
}

char process_state(int pid) {
  return read_use(pid).state;
}

bool process_has_unmapped(int pid, const char *name) {
  g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *text = NULL;
  return g_file_get_contents(path, &text, NULL, NULL) && *text && !strstr(text, name);
}

static uint64_t bytes_written_by(int pid) {
  g_autofree char *path = g_strdup_printf("/proc/%d/io", pid), *text = NULL;
  const char *field = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "wchar:") : NULL;
  return field ? g_ascii_strtoull(field + strlen("wchar:"), NULL, 10) : 0;
}

static uint64_t cpu_ns_of(int pid) {
  clockid_t clock;
  struct timespec used;
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return used.tv_sec * 1000000000ULL + used.tv_nsec;
}

static bool descends(GHashTable *all, const Use *use) {
  for (guint depth = 0; use && depth < g_hash_table_size(all); depth++) {
    if (use->parent == getpid()) return true;
    use = g_hash_table_lookup(all, GINT_TO_POINTER(use->parent));
  }
  return false;
}

void cpu_use_update(CpuUse *use) {
  enum { PERIOD_US = 400 * 1000, BUSY_SHARE = 5, BYTES_IN_US = 1 };
  gint64 now = g_get_monotonic_time(), span_us = now - use->looked_us;
  if (span_us < PERIOD_US) return;
  g_autoptr(GHashTable) all = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    int pid = (int)strtol(name, NULL, 10);
    Use one = pid ? read_use(pid) : (Use){0};
    if (one.state) g_hash_table_insert(all, GINT_TO_POINTER(pid), g_memdup2(&one, sizeof one));
  }
  GHashTable *ours = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, all);
  for (void *pid, *value; g_hash_table_iter_next(&iterator, &pid, &value);) {
    if (!descends(all, value)) continue;
    Use *one = g_memdup2(value, sizeof *one);
    const Use *old = g_hash_table_lookup(use->by_pid, pid);
    one->cpu_ns = cpu_ns_of(GPOINTER_TO_INT(pid));
    uint64_t used_ns = one->cpu_ns - (old ? MIN(old->cpu_ns, one->cpu_ns) : 0);
    // On a crowded machine, it may get little of a core.
    bool wants = strchr("RD", one->state) && (!old || strchr("RD", old->state));
    one->busy = wants || used_ns / 1000 * BUSY_SHARE > (uint64_t)span_us;
    one->written = bytes_written_by(GPOINTER_TO_INT(pid));
    one->writes = old && one->written > old->written + BYTES_IN_US * (uint64_t)span_us;
    g_hash_table_insert(ours, pid, one);
  }
  g_hash_table_unref(use->by_pid);
  *use = (CpuUse){ours, now};
}

bool cpu_use_is_busy(const CpuUse *use, int pid) {
  const Use *one = g_hash_table_lookup(use->by_pid, GINT_TO_POINTER(pid));
  return one && one->busy;
}

bool cpu_use_any_busy(const CpuUse *use, GHashTable *except) {
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, use->by_pid);
  for (void *pid, *one; g_hash_table_iter_next(&iterator, &pid, &one);)
    if (((Use *)one)->busy && !g_hash_table_contains(except, pid)) return true;
  return false;
}

bool cpu_use_any_writes(const CpuUse *use, int pid, GHashTable *except) {
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, use->by_pid);
  for (void *key, *one; g_hash_table_iter_next(&iterator, &key, &one);) {
    if (((Use *)one)->writes &&
        (GPOINTER_TO_INT(key) == pid || !g_hash_table_contains(except, key)))
      return true;
  }
  return false;
}

static int rank_of(int pid) {
  static const char *const VARIABLES[] = {
#define LAUNCHER(id, name, rank, ...) rank "=",
#include "log/launchers.def"
#undef LAUNCHER
  };
  g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid), *text = NULL;
  gsize size = 0;
  if (!g_file_get_contents(path, &text, &size, NULL)) return -1;
  for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++) {
    for (const char *at = text; at < text + size; at += strlen(at) + 1) {
      gint64 rank = 0;
      if (g_str_has_prefix(at, VARIABLES[i]) &&
          g_ascii_string_to_signed(at + strlen(VARIABLES[i]), 10, 0, G_MAXINT - 1, &rank, NULL))
        return (int)rank;
    }
  }
  return -1;
}

// Under `srun gpuguard run -- torchrun`, the launcher has inherited a number that is no rank's.
int cpu_use_other_rank(const CpuUse *use, GHashTable *known) {
  int inherited = rank_of(getpid());
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, use->by_pid);
  for (void *pid; g_hash_table_iter_next(&iterator, &pid, NULL);) {
    int rank = rank_of(GPOINTER_TO_INT(pid));
    if (rank >= 0 && rank != inherited && !g_hash_table_contains(known, GINT_TO_POINTER(rank)))
      return rank;
  }
  return -1;
}
