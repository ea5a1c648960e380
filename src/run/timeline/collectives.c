// The probe sees NCCL's own functions unless the program links NCCL in, or opens it by hand. Then
// only the kernel's name tells.
#include "run/timeline/collectives.h"

#include <string.h>

#include "log/hook_records.h"
#include "log/rank_records.h"

static const char *const KERNELS[] = {"ncclDevKernel", "ncclSymkDevKernel", "ncclKernel"};

static const char *kernel_text(const Process *process, uint32_t kernel) {
  const GArray *names = process->kernel_names;
  return kernel < names->len ? process_string(process, g_array_index(names, uint32_t, kernel))
                             : NULL;
}

static bool is_nccl_kernel(const char *name) {
  if (name[0] == '_' && name[1] == 'Z')
    for (name += 2; g_ascii_isdigit(*name);) name++;
  for (size_t i = 0; *name == 'n' && i < G_N_ELEMENTS(KERNELS); i++)
    if (g_str_has_prefix(name, KERNELS[i])) return true;
  return false;
}

uint32_t collective_key(const Process *process, const Event *launch, uint32_t kernel) {
  const LogHead *record = event_attachment(launch, LOG_COLLECTIVE_LAUNCH, NULL);
  if (record && record->value == sizeof(LogCollectiveLaunch)) {
    const LogCollectiveLaunch *call = log_payload(record);
    uint32_t kind = call->kind == COLLECTIVE_Recv ? COLLECTIVE_Send : call->kind;
    return (uint32_t)work_key(kind, call->communicator, call->bytes) | 1;
  }
  const char *name = kernel_text(process, kernel);
  return name && is_nccl_kernel(name) ? g_str_hash(name) << 2 | 2 : 0;
}

GArray *collectives_cap(const GArray *tasks, double cap_us, const double *parts_us) {
  static const float held_up_us = 150, usual_call_us = 8;
  GArray *capped = g_array_copy((GArray *)tasks);
  for (guint i = 0; i < capped->len; i++) {
    Task *task = &g_array_index(capped, Task, i);
    bool queues =
        task->kind == TASK_WORK || task->kind == TASK_RECORD || task->kind == TASK_LANE_WAITS;
    if (queues && task->call > held_up_us && !task->compiling && task->op != OP_GRAPH_LAUNCH)
      task->call = usual_call_us;
    if (!task->collective) continue;
    double beyond_us = (parts_us ? parts_us[i] : task->device) - cap_us;
    task->device = task->device_fixed = (float)(task->device - CLAMP(beyond_us, 0, task->device));
  }
  return capped;
}
