#include "run/launch/launcher.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static const struct {
  const char *rank, *size, *local_rank, *local_size, *job[2];
} LAUNCHERS[] = {
#define LAUNCHER(id, name, rank, size, local_rank, local_size, ...) \
  {rank, size, local_rank, local_size, {__VA_ARGS__}},
#include "log/launchers.def"
#undef LAUNCHER
};

// Slurm counts hosts, and not the ranks on this one.
#define SLURM_HOSTS "SLURM_STEP_NUM_NODES"

// -1 unless the variable is a whole number.
static int number_in(const char *variable) {
  gint64 number = 0;
  return g_ascii_string_to_signed(g_getenv(variable) ?: "", 10, 0, G_MAXINT, &number, NULL)
             ? (int)number
             : -1;
}

// sbatch gives its one script the variables of the job's first task.
static bool is_batch_script(const char *rank) {
  return strcmp(rank, "SLURM_PROCID") == 0 && g_strcmp0(g_getenv("ENVIRONMENT"), "BATCH") == 0 &&
         !g_getenv("SLURM_STEP_ID");
}

// Where the launcher has no name for the job, its process stands for it.
static uint64_t job_key(const char *const variables[2]) {
  const char *first = g_getenv(variables[0]),
             *second = variables[1] ? g_getenv(variables[1]) : NULL;
  g_autofree char *text =
      g_strdup_printf("%u %s %s %s %d", geteuid(), g_get_host_name(), first ?: "", second ?: "",
                      first || second ? 0 : getppid());
  return XXH64(text, strlen(text), 0) | 1;
}

static int local_rank(void) {
  for (size_t i = 0; i < G_N_ELEMENTS(LAUNCHERS); i++) {
    if (g_getenv(LAUNCHERS[i].rank) && number_in(LAUNCHERS[i].local_rank) >= 0)
      return number_in(LAUNCHERS[i].local_rank);
  }
  return 0;
}

LauncherPlace launcher_place(void) {
  LauncherPlace place = {.rank = -1, .local_rank = local_rank()};
  size_t row = 0;
  while (row < G_N_ELEMENTS(LAUNCHERS) &&
         (number_in(LAUNCHERS[row].rank) < 0 || !g_getenv(LAUNCHERS[row].size)))
    row++;
  if (row == G_N_ELEMENTS(LAUNCHERS) || number_in(LAUNCHERS[row].size) < 2 ||
      is_batch_script(LAUNCHERS[row].rank))
    return place;
  place.rank = number_in(LAUNCHERS[row].rank);
  place.size = number_in(LAUNCHERS[row].size);
  int here = LAUNCHERS[row].local_size ? number_in(LAUNCHERS[row].local_size) : -1;
  place.spans_hosts = here > 0 ? here < place.size : number_in(SLURM_HOSTS) > 1;
  if (here > 0 || number_in(SLURM_HOSTS) > 0) place.job = job_key(LAUNCHERS[row].job);
  return place;
}
