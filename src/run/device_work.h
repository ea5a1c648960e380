// What `run` learns from the work that the device was given: races, wasted copies, savings, and
// pictures of a step.
#pragma once

#include "run/rules/analysis.h"

typedef struct DeviceWork DeviceWork;

// After stalls_find(): adds the findings of `stream-race`, `redundant-copy` and `round-trip`.
DeviceWork *device_work_analyse(Analysis *analysis);
// After gpu-ok comments have had their say: savings, the ranking and the headline.
void device_work_estimate_savings(DeviceWork *work);
// After the summary.
bool device_work_write_html(DeviceWork *work, const char *path, GError **error);
bool device_work_write_trace(DeviceWork *work, const char *path, GError **error);

void device_work_free(DeviceWork *work);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeviceWork, device_work_free)
