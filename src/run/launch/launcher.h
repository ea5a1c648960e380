// The command's own place in a job, where torchrun, mpirun or srun starts one for each rank or
// node.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int rank, size;  // -1 and 0 unless it is one of several
  int local_rank;  // or 0
  // Equal in a user's commands of one job on one host. 0 if the variables were only set by hand, so
  // that no launcher looks at the exit status.
  uint64_t job;
  bool spans_hosts;
} LauncherPlace;

LauncherPlace launcher_place(void);

// Its commands would fill the screen if each one spoke.
static inline bool launcher_job_is_large(LauncherPlace place) {
  return place.size > 8;
}
