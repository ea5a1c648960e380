// An output is replaced by renaming, so the lock is on a file beside it.
#include "cli/run_sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"

typedef struct {
  char *path;
  int file;
} Claim;

static void release(void *element) {
  Claim *claim = element;
  unlink(claim->path);
  close(claim->file);
  g_free(claim->path);
  g_free(claim);
}

// False only if another command has it. One that is no rank only takes over what a killed one left.
static bool claim(Claims *claims, const char *output, bool is_rank) {
  struct stat status;
  if (stat(output, &status) == 0 && !S_ISREG(status.st_mode)) return true;
  g_autofree char *folder = g_path_get_dirname(output), *name = g_path_get_basename(output);
  g_autofree char *path = g_strdup_printf("%s/.%s.gpuguard-lock", folder, name);
  int file = open(path, O_RDWR | (is_rank ? O_CREAT : 0) | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (file < 0) return true;
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(file);
    return false;
  }
  g_ptr_array_add(claims, g_memdup2(&(Claim){g_steal_pointer(&path), file}, sizeof(Claim)));
  return true;
}

static char *name_for_rank(const char *output, int rank) {
  const char *name = strrchr(output, '/') ? strrchr(output, '/') + 1 : output;
  const char *dot = strrchr(name, '.'), *ending = dot && dot > name ? dot : name + strlen(name);
  return g_strdup_printf("%.*s.rank-%d%s", (int)(ending - output), output, rank, ending);
}

Claims *run_claim_outputs(RunOptions *options) {
  Claims *claims = g_ptr_array_new_with_free_func(release);
  char **outputs[] = {&options->output.path, &options->output.write_baseline, &options->html,
                      &options->trace};
  int rank = options->place.rank;
  for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
    if (!*outputs[i] || claim(claims, *outputs[i], rank >= 0) || rank < 0) continue;
    g_autofree char *given = *outputs[i];
    *outputs[i] = name_for_rank(given, rank);
    trouble("another rank writes %s, so this one writes %s", given, *outputs[i]);
  }
  return claims;
}

static bool is_gate(const RunOptions *options) {
  const OutputOptions *output = &options->output;
  return output->fail_on_name ? output->fail_on <= SEVERITY_ERROR
                              : output->baseline || options->budgets->len || options->max_idle_text;
}

LastOut *run_join_ranks(const RunOptions *options) {
  return options->place.job && !options->only_abort ? last_out_join(options->place.job) : NULL;
}

int run_leave_ranks(const RunOptions *options, LastOut *group, int own) {
  int status = own;
  if (group && !last_out_leave(group, &status)) return EXIT_CLEAN;
  if (status && options->place.spans_hosts && !options->only_abort && !is_gate(options)) {
    trouble(
        "exit 0 in place of %d, since the launcher might end the ranks on other hosts. To gate, "
        "use "
        "`gpuguard report`, or give --fail-on",
        status);
    return EXIT_CLEAN;
  }
  if (status != own) trouble("exit %d, for the report of another rank on this host", status);
  return status;
}
