// A process's own profile counts all the time in which only a collective runs as idle, since it
// can't know how much of that its peers would have spared it.
#include "run/profile/ranks/ranks.h"

static double *charge(DeviceTotals *device, uint32_t id) {
  if (id >= device->charged_us->len) g_array_set_size(device->charged_us, id + 1);
  return &g_array_index(device->charged_us, double, id);
}

static void take_idle(StepTotals *bins, size_t count, double us_in_step) {
  for (StepTotals *bin = bins; bin < bins + count; bin++)
    bin->idle_us = MAX(bin->idle_us - us_in_step * bin->steps, 0);
}

// Takes about as much from every step: as busy time, or else as time between requests.
static void take_from_waits(Profile *profile, uint32_t id, double total_us, bool is_busy) {
  double alone_us = profile_charged_us(profile, NULL, id);
  double us = MIN(profile_per_step(profile, total_us), alone_us);
  if (us <= 0) return;
  for (guint i = 0; i < profile->devices->len; i++) {
    DeviceTotals *device = profile_device(profile, i);
    double moved = *charge(device, id) * us / alone_us;
    *charge(device, id) -= moved;
    device->idle_us -= moved;
    if (is_busy) device->busy_us += moved;
  }
  if (!is_busy) {
    double between_us = us * profile->all.steps;
    profile->all.us -= between_us;
    profile->phase_us[PHASE_STEPS] -= between_us;
    profile->phase_us[PHASE_BETWEEN_REQUESTS] += between_us;
  }
  take_idle(&profile->all, 1, us);
  take_idle(profile->by_length, STEP_BUCKETS, us);
  take_idle(profile->series, SERIES_BINS, us);
  for (StepCost *step = profile->slowest; step < profile->slowest + SLOWEST_STEPS; step++) {
    step->idle_us = MAX(step->idle_us - us, 0);
    if (step->cause == id) step->cause_us = MAX(step->cause_us - us, 0);
  }
}

static void add_gpu_time(GArray *list, GpuTime time) {
  for (guint i = 0; i < list->len; i++) {
    GpuTime *known = &g_array_index(list, GpuTime, i);
    if (known->name != time.name) continue;
    known->us += time.us;
    known->calls += time.calls;
    return;
  }
  g_array_append_val(list, time);
}

static void add_transfers(const Ranks *ranks, LoopTotals *loop) {
  for (guint i = 0; i < loop->peers->collectives->len; i++) {
    const CollectiveTotals *kind = &g_array_index(loop->peers->collectives, CollectiveTotals, i);
    double us = ranks_transfer_us(ranks, kind);
    if (kind->kernel) add_gpu_time(loop->by_kernel, (GpuTime){kind->kernel, NULL, us, kind->calls});
    if (kind->place)
      add_gpu_time(loop->by_line,
                   (GpuTime){gpu_time_line_key(kind->place), kind->place, us, kind->calls});
  }
}

// The first takes the entry over, and the others get their shares of it.
static void charge_stragglers(const Ranks *ranks, Result *result, LoopTotals *loop, uint32_t id) {
  Profile *profile = loop->profile;
  double run_us = profile_per_step(profile, profile->all.us) * (double)loop->folded_steps;
  double left = 1;
  for (guint i = ranks->stragglers->len; i-- > 0;) {
    const Straggler *straggler = ranks->stragglers->pdata[i];
    g_autofree char *key = g_strdup_printf(COLLECTIVES_ENTRY " %u", i);
    Entry *entry = i ? shape_append(&ENTRY_SHAPE, result->entries) : result_entry(result, id - 1);
    *entry = (Entry){.key = i ? g_intern_string(key) : entry->key,
                     .kind = ENTRY_IDLE,
                     .finding = finding_copy(straggler->finding),
                     .fixable = true,
                     .phrase = straggler->phrase};
    entry->finding->cost.saving_us = straggler->alone * run_us;
    entry->finding->cost.saving_with_others_us = straggler->alone * run_us;
    for (guint j = 0; i && j < profile->devices->len; j++) {
      DeviceTotals *device = profile_device(profile, j);
      double us = *charge(device, id) * straggler->share / left;
      *charge(device, id) -= us;
      *charge(device, result->entries->len) = us;
    }
    left -= straggler->share;
  }
  const Straggler *latest = ranks->stragglers->pdata[0];
  // A rank's own turns are among its own findings.
  double gain = ranks->stragglers->len > 1 || latest->in_turns ? latest->together : latest->alone;
  loop->saving_us = MIN(loop->saving_us + gain * run_us, run_us);
  result->saving_us += gain * run_us;
}

Result *ranks_settle(const Ranks *ranks, const Result *result) {
  uint32_t id = result_collectives_id(result);
  if (!id) return NULL;
  Result *copy = result_new();
  result_add(copy, result);
  copy->loaded_from = result->loaded_from;
  id = result_collectives_id(copy);
  g_clear_pointer(&result_entry(copy, id - 1)->finding, finding_free);
  LoopTotals *loop = (LoopTotals *)result_main_loop(copy);
  if (!loop || !loop->peers || !loop->profile) return copy;
  add_transfers(ranks, loop);
  take_from_waits(loop->profile, id, ranks_transfer_alone_us(ranks, result_main_loop(result)),
                  true);
  const RankRow *row = ranks_row_of(ranks, result);
  if (row) take_from_waits(loop->profile, id, row->between_us * loop->profile->all.steps, false);
  if (ranks->stragglers->len && row &&
      (!row->late || (row->straggler && row->straggler->in_turns)) &&
      row->circle == ranks->typical->circle)
    charge_stragglers(ranks, copy, loop, id);
  return copy;
}
