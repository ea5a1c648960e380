#include "run/profile/profile.h"

#include <math.h>

Profile *run_profile_new(const GArray *device_ids) {
  Profile *profile = g_new0(Profile, 1);
  profile->devices = g_array_new(FALSE, TRUE, sizeof(DeviceTotals));
  for (guint i = 0; i < device_ids->len; i++) {
    DeviceTotals device = {.state.device = g_array_index(device_ids, int, i),
                           .charged_us = g_array_new(FALSE, TRUE, sizeof(double))};
    g_array_append_val(profile->devices, device);
  }
  profile->work = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  profile->steps_in_bin = 1;
  return profile;
}

void run_profile_free(Profile *profile) {
  for (guint i = 0; i < profile->devices->len; i++)
    g_array_unref(profile_device(profile, i)->charged_us);
  g_array_unref(profile->devices);
  g_clear_pointer(&profile->work, g_hash_table_unref);
  g_free(profile);
}

static void add_totals(StepTotals *to, StepTotals more) {
  *to = (StepTotals){to->steps + more.steps, to->us + more.us, to->idle_us + more.idle_us,
                     MAX(to->longest_us, more.longest_us)};
}

static void add_to_series(Profile *profile, StepTotals step) {
  while (profile->all.steps + step.steps > (double)profile->steps_in_bin * SERIES_BINS) {
    for (int i = 0; i < SERIES_BINS; i++) {
      StepTotals bin = profile->series[i];
      profile->series[i] = (StepTotals){0};
      add_totals(&profile->series[i / 2], bin);
    }
    profile->steps_in_bin *= 2;
  }
  // Several steps are shared out among the bins that they reach into.
  for (double at = profile->all.steps, end = at + step.steps; at < end;) {
    uint64_t bin = (uint64_t)at / profile->steps_in_bin;
    double steps = MIN((double)((bin + 1) * profile->steps_in_bin), end) - at;
    add_totals(&profile->series[bin],
               (StepTotals){steps, step.us * steps / step.steps, step.idle_us * steps / step.steps,
                            step.longest_us});
    at += steps;
  }
}

static void note_if_slow(Profile *profile, StepCost step) {
  for (StepCost *slow = profile->slowest; slow < profile->slowest + SLOWEST_STEPS; slow++) {
    if (step.us <= slow->us) continue;
    StepCost moved = *slow;
    *slow = step;
    step = moved;
  }
}

static void add_step(Profile *profile, StepCost step) {
  if (!step.steady) return;
  StepTotals one = {1, step.us, step.idle_us, step.us};
  add_to_series(profile, one);
  add_totals(&profile->all, one);
  add_totals(&profile->by_length[(int)CLAMP(100 * log(MAX(step.us, 1)), 0, STEP_BUCKETS - 1)], one);
  note_if_slow(profile, step);
}

static double *element(GArray *array, uint32_t index) {
  if (index >= array->len) g_array_set_size(array, index + 1);
  return &g_array_index(array, double, index);
}

typedef struct {
  Profile *profile;
  const Timeline *timeline;
  DeviceTotals *device;
  StepCost *steps;  // of the segment
  double *lengths;  // of those, on this device
  GArray *in_step;  // of double, by Stall id: the idle time of `step` so far
  GArray *touched;  // of uint32_t: those ids
  uint32_t step;
  double device_share;  // 1 over their number
} Adding;

static void note_cause(Adding *adding, StepCost *step, uint32_t fix, double us) {
  if (step->step != adding->step) {
    for (guint i = 0; i < adding->touched->len; i++)
      *element(adding->in_step, g_array_index(adding->touched, uint32_t, i)) = 0;
    adding->touched->len = 0;
    adding->step = step->step;
  }
  double *total = element(adding->in_step, fix);
  if (!*total) g_array_append_val(adding->touched, fix);
  *total += us;
  if (*total <= step->cause_us) return;
  step->cause = fix;
  step->cause_us = *total;
}

static void add_stretch(void *data, const Stretch *stretch) {
  Adding *adding = data;
  double us = stretch->end - stretch->start, share = us * adding->device_share;
  adding->profile->phase_us[stretch->phase] += share;
  if (stretch->phase != PHASE_STEPS) return;
  uint32_t number = timeline_task(adding->timeline, stretch->task)->step;
  uint32_t index = number - timeline_task(adding->timeline, 0)->step;
  StepCost *step = &adding->steps[index];
  adding->lengths[index] += us;
  step->us += share;
  *(stretch->busy ? &adding->device->busy_us : &adding->device->idle_us) += us;
  if (stretch->busy) return;
  step->idle_us += share;
  *element(adding->device->charged_us, stretch->fix) += us;
  note_cause(adding, step, stretch->fix, share);
}

static void add_work(Profile *profile, const Timeline *timeline) {
  WorkTotals *recent[251] = {0};  // spares most look-ups
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    if (task->phase != PHASE_STEPS) continue;
    profile->probe_us += task->overhead;
    // What a collective takes without its waits is known only beside the other ranks.
    if (!task_is_work(task) || task->op == OP_HOST_FUNCTION || task->collective) continue;
    void *key = GSIZE_TO_POINTER((uint64_t)task->site << 32 | task->kernel);
    WorkTotals **lately = &recent[task->site % G_N_ELEMENTS(recent)], *work = *lately;
    if (!work || work->site != task->site || work->kernel != task->kernel)
      work = g_hash_table_lookup(profile->work, key);
    if (!work) {
      work = g_memdup2(&(WorkTotals){task->site, task->kernel, 0, 0}, sizeof *work);
      g_hash_table_insert(profile->work, key, work);
    }
    *lately = work;
    work->us += task_busy_us(task, task->sampled);
    work->calls++;
    profile->sampled_us += task_busy_us(task, task->sampled);
    profile->anchored_us += task_busy_us(task, task->device);
  }
}

// `ends` gets the latest end of each step on any device, after that of the step before them all.
static void charge_devices(Adding adding, const Times *times, uint32_t count, double *ends) {
  for (guint i = 0; i < adding.profile->devices->len; i++) {
    g_autofree double *lengths = adding.lengths = g_new0(double, count + 1);
    adding.device = profile_device(adding.profile, i);
    adding.step = UINT32_MAX;
    double end = adding.device->busy_us + adding.device->idle_us;
    idle_charge(&adding.device->state, adding.timeline, times, add_stretch, &adding);
    for (uint32_t step = 0; step <= count; end += lengths[step++])
      ends[step] = MAX(ends[step], end);
  }
}

// A host that runs ahead lets one device finish its steps before another. The slowest sets the
// pace.
static void keep_pace(Profile *profile, StepCost *step, double missing_us) {
  step->us += missing_us;
  step->idle_us = MAX(step->idle_us + missing_us, 0);
  profile->phase_us[PHASE_STEPS] += missing_us;
}

void profile_add(Profile *profile, const Timeline *timeline, const Times *times) {
  if (!timeline->tasks->len) return;
  uint32_t first = timeline_task(timeline, 0)->step;
  uint32_t count = timeline_task(timeline, timeline->tasks->len - 1)->step - first + 1;
  g_autofree StepCost *steps = g_new0(StepCost, count);
  g_autoptr(GArray) in_step = g_array_new(FALSE, TRUE, sizeof(double));
  g_autoptr(GArray) touched = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  if (profile->open.step == first)
    steps[0] = profile->open;
  else
    add_step(profile, profile->open);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    steps[task->step - first].step = task->step;
    steps[task->step - first].steady |= task->phase == PHASE_STEPS;
  }
  g_autofree double *ends = g_new0(double, count + 1);
  double so_far_us = steps[0].us;
  charge_devices((Adding){profile, timeline, .steps = steps, .in_step = in_step, .touched = touched,
                          .device_share = 1.0 / profile->devices->len},
                 times, count, ends);
  ends[0] -= so_far_us;
  for (uint32_t i = 0; profile->devices->len > 1 && timeline->hosts.count == 1 && i < count; i++)
    keep_pace(profile, &steps[i], ends[i + 1] - ends[i] - steps[i].us);
  for (uint32_t i = 0; i + 1 < count; i++) add_step(profile, steps[i]);
  profile->open = steps[count - 1];
  add_work(profile, timeline);
}

void profile_close(Profile *profile) {
  add_step(profile, profile->open);
  profile->open = (StepCost){0};
}

static guint new_id(const GArray *ids, guint id) {
  return id < ids->len ? g_array_index(ids, guint, id) : 0;
}

void profile_join(void *to, const void *later, void *ids) {
  Profile *profile = to;
  const Profile *part = later;
  profile->steps_in_bin = MAX(profile->steps_in_bin, 1);
  for (const StepTotals *bin = part->series; bin < part->series + SERIES_BINS; bin++) {
    add_to_series(profile, *bin);
    add_totals(&profile->all, *bin);
  }
  for (int i = 0; i < STEP_BUCKETS; i++) add_totals(&profile->by_length[i], part->by_length[i]);
  for (int i = 0; i < SLOWEST_STEPS; i++) {
    StepCost step = part->slowest[i];
    step.cause = new_id(ids, step.cause);
    note_if_slow(profile, step);
  }
}

void device_totals_join(void *to, const void *later, void *ids) {
  const GArray *charged = ((const DeviceTotals *)later)->charged_us;
  for (guint id = 0; id < charged->len; id++)
    *element(((DeviceTotals *)to)->charged_us, new_id(ids, id)) +=
        g_array_index(charged, double, id);
}

void profile_rename(Profile *profile, const GArray *ids, uint64_t first_step) {
  g_clear_pointer(&profile->work, g_hash_table_unref);
  for (guint i = 0; i < profile->devices->len; i++) {
    DeviceTotals *device = profile_device(profile, i), old = *device;
    device->charged_us = g_array_new(FALSE, TRUE, sizeof(double));
    device_totals_join(device, &old, (void *)ids);
    g_array_unref(old.charged_us);
  }
  for (StepCost *step = profile->slowest; step < profile->slowest + SLOWEST_STEPS; step++) {
    step->cause = new_id(ids, step->cause);
    step->step += first_step;
  }
}

void profile_fill_devices(Profile *profile) {
  static const double rounding = 0.01;
  double idle_us = 0;
  for (guint i = 0; i < profile->devices->len; i++) {
    DeviceTotals *device = profile_device(profile, i);
    double missing = profile->all.us - device->busy_us - device->idle_us;
    if (missing > rounding * profile->all.us) device->idle_us += missing;
    idle_us += device->idle_us / profile->devices->len;
  }
  profile->all.idle_us = idle_us;
}

double profile_step_quantile(const Profile *profile, double share) {
  double seen = 0;
  for (const StepTotals *bucket = profile->by_length; bucket < profile->by_length + STEP_BUCKETS;
       bucket++) {
    seen += bucket->steps;
    if (bucket->steps && seen >= share * profile->all.steps) return bucket->us / bucket->steps;
  }
  return 0;
}

double profile_worst_idle_percent(const Profile *profile) {
  double worst = 0;
  for (guint i = 0; i < profile->devices->len; i++) {
    const DeviceTotals *device = profile_device(profile, i);
    worst = MAX(worst, 100 * device->idle_us / MAX(device->busy_us + device->idle_us, 1e-9));
  }
  return worst;
}

double profile_charged_us(const Profile *profile, const DeviceTotals *device, uint32_t stall) {
  double total = 0;
  for (guint i = 0; i < profile->devices->len; i++) {
    const DeviceTotals *one = profile_device(profile, i);
    if ((!device || device == one) && stall < one->charged_us->len)
      total += g_array_index(one->charged_us, double, stall);
  }
  return profile_per_step(profile, total) / (device ? 1 : profile->devices->len);
}
