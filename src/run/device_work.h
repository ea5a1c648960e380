// What `run` learns from the work that the device was given: races, wasted copies, the
// ledger, savings, and pictures. The functions are called in this order.
#pragma once

#include "run/profile/ledger.h"

typedef struct DeviceWork DeviceWork;

// After stalls_find(): adds the findings of races, wasted copies and idle time.
DeviceWork *device_work_analyse(Analysis *analysis);
// After gpu-ok comments have had their say: savings, the ranking and the headline.
void device_work_estimate_savings(DeviceWork *work);
// NULL without a steady state.
const Ledger *device_work_ledger(const DeviceWork *work);
// After baselines have had theirs: makes the idle time add up.
void device_work_balance(DeviceWork *work);
// After the summary.
bool device_work_write_html(DeviceWork *work, const char *path, GError **error);
bool device_work_write_trace(DeviceWork *work, const char *path, GError **error);
// Puts the ledger at the top of the text report.
void device_work_open_text(DeviceWork *work);

void device_work_free(DeviceWork *work);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeviceWork, device_work_free)
