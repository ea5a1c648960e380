// Totals over a process's main loop. Segments are added one by one, and nothing here grows with
// their number.
#pragma once

#include "run/rules/idle.h"
#include "run/timeline/steps.h"

enum { STEP_BUCKETS = 2600, SERIES_BINS = 400, SLOWEST_STEPS = 3 };

typedef struct {
  IdleState state;
  double busy_us, idle_us;
  GArray *charged_us;  // of double, by Stall id; element 0 is what is unexplained
} DeviceTotals;

typedef struct {
  uint32_t site, kernel;
  double us, calls;
} WorkTotals;

typedef struct {
  uint64_t step;
  bool steady;
  double us, idle_us;
  uint32_t cause;  // the Stall with most of its idle time, or 0
  double cause_us;
} StepCost;

typedef struct {
  double steps, us, idle_us, longest_us;
} StepTotals;

typedef struct {
  GArray *devices;   // of DeviceTotals
  GHashTable *work;  // site and kernel → WorkTotals; NULL in a Result
  double sampled_us, anchored_us, probe_us;
  double phase_us[PHASE_COUNT];
  StepTotals all;
  StepTotals by_length[STEP_BUCKETS];  // each is 1% wider than the one before
  StepTotals series[SERIES_BINS];      // in order, `steps_in_bin` each
  uint64_t steps_in_bin;
  StepCost slowest[SLOWEST_STEPS];
  StepCost open;  // a step that may go on in the next segment
} Profile;

// For the devices that the loop gives work to. A step's time is the mean of theirs.
Profile *run_profile_new(const GArray *device_ids);
void run_profile_free(Profile *profile);
void profile_add(Profile *profile, const Timeline *timeline, const Times *times);
void profile_close(Profile *profile);

// For a Result: gives the causes their new `ids`, and numbers the steps from `first_step`.
void profile_rename(Profile *profile, const GArray *ids, uint64_t first_step);
// The `join`s of their shapes. `ids` is an array of guint: the new id of each of the later part's.
void profile_join(void *to, const void *later, void *ids);
void device_totals_join(void *to, const void *later, void *ids);
// After joining: a device was idle in the parts that gave it no work.
void profile_fill_devices(Profile *profile);

// The time within which this share of the steps stayed.
double profile_step_quantile(const Profile *profile, double share);
double profile_worst_idle_percent(const Profile *profile);
// In a mean step, on one device; or with NULL, as the mean of all.
double profile_charged_us(const Profile *profile, const DeviceTotals *device, uint32_t stall);

static inline DeviceTotals *profile_device(const Profile *profile, guint index) {
  return &g_array_index(profile->devices, DeviceTotals, index);
}

static inline double profile_per_step(const Profile *profile, double total) {
  return total / MAX(profile->all.steps, 1);
}
