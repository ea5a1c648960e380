// The ledger as fields of the JSON report; docs/ledger.md describes them.
#include <math.h>

#include "report/escape.h"
#include "report/files.h"
#include "run/profile/spread.h"
#include "run/view/view.h"

enum { MAX_GPU_TIMES = 200 };

static json_t *rounded(double value) {
  return json_real(isfinite(value) ? round(value * 1000) / 1000 : 0);
}

static json_t *row_json(const LedgerRow *row) {
  return json_pack("{s:s,s:o,s:i}", "rule", row->rule, "path", json_text(path_shorten(row->path)),
                   "line", row->line);
}

static json_t *place_json(const Frame *frame) {
  return frame ? json_pack("{s:o,s:i}", "path", json_text(path_shorten(frame->path)), "line",
                           frame->line)
               : NULL;
}

// By its text, a comparison finds a line that has moved.
static void add_source(json_t *entry, const char *path, int line) {
  const char *source = line ? source_line(path, line) : NULL;
  if (source) json_object_set_new(entry, "source", json_text(source));
}

static json_t *devices_json(const Ledger *ledger) {
  const Profile *profile = ledger->profile;
  json_t *devices = json_array();
  for (guint i = 0; i < profile->devices->len; i++) {
    const DeviceTotals *device = profile_device(profile, i);
    json_t *causes = json_array();
    for (guint j = 0; j < ledger->rows->len; j++) {
      const LedgerRow *row = ledger_row(ledger, j);
      if (row->device_idle_us[i] <= 0) continue;
      json_t *cause = row_json(row);
      json_object_set_new(cause, "idle_us", rounded(row->device_idle_us[i]));
      add_source(cause, row->path, row->line);
      json_array_append_new(causes, cause);
    }
    json_array_append_new(
        devices,
        json_pack("{s:i,s:o,s:o,s:o,s:o}", "device", device->state.device, "busy_us",
                  rounded(profile_per_step(profile, device->busy_us)), "idle_us",
                  rounded(profile_per_step(profile, device->idle_us)), "unexplained_idle_us",
                  rounded(ledger_unexplained_us(ledger, (int)i)), "causes", causes));
  }
  return devices;
}

static json_t *phases_json(const Ledger *ledger) {
  json_t *phases = json_array();
  double total = 0;
  for (int phase = 0; phase < PHASE_COUNT; phase++) total += ledger->phase_us[phase];
  for (int phase = 0; phase < PHASE_COUNT; phase++) {
    double us = ledger->phase_us[phase];
    if (us > 0)
      json_array_append_new(phases, json_pack("{s:s,s:o,s:o}", "name", PHASE_NAMES[phase], "us",
                                              rounded(us), "share", rounded(us / total)));
  }
  return phases;
}

static void add_gpu_times(json_t *out, const GArray *list) {
  for (guint i = 0; i < MIN(list->len, MAX_GPU_TIMES); i++) {
    const GpuTime *time = &g_array_index(list, GpuTime, i);
    json_t *entry =
        time->place ? place_json(time->place) : json_pack("{s:o}", "kernel", json_text(time->name));
    if (time->place) add_source(entry, time->place->path, time->place->line);
    json_object_set_new(entry, "us", rounded(time->us));
    json_object_set_new(entry, "calls", rounded(time->calls));
    json_array_append_new(out, entry);
  }
}

static json_t *slowest_json(const Scene *scene) {
  const StepCost *slowest = scene->ledger->profile->slowest;
  json_t *list = json_array();
  for (const StepCost *step = slowest; step < slowest + SLOWEST_STEPS && step->us > 0; step++) {
    const LedgerRow *row = ledger_row_of(scene->ledger, step->cause);
    json_t *cause = row ? row_json(row) : NULL;
    if (cause) json_object_set_new(cause, "idle_us", rounded(step->cause_us));
    json_array_append_new(
        list, json_pack("{s:I,s:o,s:o,s:o*}", "step", (json_int_t)step->step + 1, "us",
                        rounded(step->us), "idle_us", rounded(step->idle_us), "cause", cause));
  }
  return list;
}

static json_t *group_json(const Ledger *ledger) {
  json_t *members = json_array();
  for (guint i = 0; i < ledger->together->len; i++) {
    const LedgerRow *row = ledger->together->pdata[i];
    json_t *member = row_json(row),
           *inner = json_object_get(row->stall->finding->extra, "library_line");
    if (inner) json_object_set(member, "library_line", inner);
    json_array_append_new(members, member);
  }
  return members;
}

static void set_field(Finding *finding, const char *name, double value) {
  if (!finding->extra) finding->extra = json_object();
  json_object_set_new(finding->extra, name, rounded(value));
}

static void add_quantile(json_t *out, const Profile *profile, const char *name, double share) {
  Bounds bounds = profile_quantile_bounds(profile, share);
  json_object_update_new(
      out, json_pack("{s+:o,s+:o,s+:o}", name, "_us",
                     rounded(profile_step_quantile(profile, share)), name, "_low_us",
                     rounded(bounds.low_us), name, "_high_us", rounded(bounds.high_us)));
}

// What a comparison needs.
static void add_step_times(json_t *out, const Profile *profile) {
  json_object_update_new(
      out, json_pack("{s:o,s:o}", "step_us", rounded(profile_per_step(profile, profile->all.us)),
                     "step_margin_us", rounded(profile_mean_margin_us(profile))));
  add_quantile(out, profile, "step_p50", 0.5);
  add_quantile(out, profile, "step_p90", 0.9);
}

// For each command line, its longest process. The ledger's stands for all the ranks of its job.
static GPtrArray *list_programs(const Scene *scene) {
  GPtrArray *list = g_ptr_array_new();
  g_ptr_array_add(list, (void *)scene->main);
  for (guint i = 0; i < scene->job->results->len; i++) {
    const Result *result = job_result(scene->job, i);
    const LoopTotals *loop = result_main_loop(result);
    if (!loop || !loop->profile || (scene->rank && ranks_row_of(scene->ranks, result))) continue;
    guint at = 0;
    while (at < list->len && ((Result *)list->pdata[at])->command != result->command) at++;
    if (at == list->len) g_ptr_array_add(list, (void *)result);
    if (at && loop->ns > result_main_loop(list->pdata[at])->ns) list->pdata[at] = (void *)result;
  }
  return list;
}

static void add_programs(json_t *summary, const Scene *scene) {
  g_autoptr(GPtrArray) programs = list_programs(scene);
  if (programs->len < 2) return;
  json_t *list = json_array();
  for (guint i = 0; i < programs->len; i++) {
    const Result *result = programs->pdata[i];
    const Profile *profile = result_main_loop(result)->profile;
    json_t *program = json_pack("{s:o,s:o}", "command", json_text(result->command), "steady_us",
                                rounded(profile->all.us));
    add_step_times(program, profile);
    json_array_append_new(list, program);
  }
  json_object_set_new(summary, "programs", list);
}

void ledger_write_json(const Scene *scene, const Savings *savings) {
  const Analysis *analysis = scene->analysis;
  json_t *summary = analysis->report->summary;
  json_object_set_new(summary, "saving_us", rounded(savings->all_us));
  for (guint id = 1; id < analysis->stalls->len; id++) {
    Finding *finding = ((Stall *)analysis->stalls->pdata[id])->finding;
    if (finding) set_field(finding, "saving_with_others_us", finding->cost.saving_with_others_us);
  }
  const Ledger *ledger = scene->ledger;
  if (!ledger) return;
  const Profile *profile = ledger->profile;
  add_step_times(summary, profile);
  add_programs(summary, scene);
  json_t *gpu_time = json_array();
  add_gpu_times(gpu_time, scene->by_line);
  add_gpu_times(gpu_time, scene->by_kernel);
  json_object_update_new(
      summary,
      json_pack("{s:o,s:o,s:o,s:i,s:o*,s:o,s:o,s:o,s:o,s:o}", "step_p99_us",
                rounded(profile_step_quantile(profile, 0.99)), "gpu_idle_us",
                rounded(ledger->idle_us), "predicted_step_us", rounded(ledger->predicted_us),
                "warm_up_steps", (int)ledger->loop->warm_steps, "step_loop",
                place_json(ledger->loop->loop), "slowest_steps", slowest_json(scene),
                "fix_together", group_json(ledger), "phases", phases_json(ledger), "devices",
                devices_json(ledger), "gpu_time", gpu_time));
}

void ledger_balance_json(const Scene *scene) {
  const Ledger *ledger = scene->ledger;
  const Report *report = scene->analysis->report;
  double accepted_us = 0;
  for (guint i = 0; i < ledger->rows->len; i++)
    if (!ledger_row(ledger, i)->stall->finding) accepted_us += ledger_row(ledger, i)->idle_us;
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = report->findings->pdata[i];
    set_field(finding, "idle_us", finding->cost.idle_us);
  }
  json_object_set_new(report->summary, "unexplained_idle_us",
                      rounded(ledger_unexplained_us(ledger, -1) + accepted_us));
  json_object_set_new(report->summary, "accepted_idle_us", rounded(accepted_us));
}
