// One walk through each process's calls feeds the races, the wasted copies and the device times.
#include "run/device_work.h"

#include "report/files.h"
#include "run/profile/hot_lines.h"
#include "run/rules/race/races.h"
#include "run/rules/waste.h"
#include "run/timeline/steps.h"
#include "run/view/view.h"

struct DeviceWork {
  Analysis *analysis;
  Measurements *measured;     // for each process
  Folded *folded;             // likewise
  Scene scene;                // of the main process
  GString *table, *gpu_time;  // the parts of the headline that the page draws instead
};

static void take_record(const LogHead *record, Kernels *kernels, Durations *durations,
                        Races *races) {
  if (record->type == LOG_KERNEL)
    kernels_add(kernels, record);
  else if (record->type == LOG_DURATION)
    durations_add(durations, record);
  else if (record->type > LOG_ARGUMENTS)
    races_add_record(races, record);
}

static Measurements walk(Analysis *analysis, const Process *process, Kernels *kernels,
                         HotLines *lines) {
  Durations *durations = durations_new();
  Races *races = races_new(process, kernels);
  Waste *waste = waste_new(process, kernels);
  g_autofree uint64_t *hot_calls = g_new0(uint64_t, process->sites->len);
  g_auto(StepTracker) steps = step_tracker(process);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    for (const LogHead *record = event->attached; record < event->attached_end;
         record += record->words)
      take_record(record, kernels, durations, races);
    bool hot = step_tracker_next(&steps, event);
    hot_calls[event->site] += hot;
    races_add_event(races, event);
    waste_add_event(waste, event, hot);
  }
  for (guint i = 0; i < process->extras->len; i++)
    take_record(process->extras->pdata[i], kernels, durations, races);
  races_report(races, analysis, true);
  races_free(races);
  hot_lines_add(lines, process, hot_calls);
  return (Measurements){process, durations, waste_finish(waste, analysis), samples_new(process)};
}

DeviceWork *device_work_analyse(Analysis *analysis) {
  const Recording *recording = analysis->recording;
  DeviceWork *work = g_new0(DeviceWork, 1);
  work->analysis = analysis;
  work->measured = g_new(Measurements, recording->processes->len);
  HotLines *lines = hot_lines_new();
  const Process *main = analysis_main_process(analysis);
  for (guint i = 0; i < recording->processes->len; i++) {
    const Process *process = recording->processes->pdata[i];
    Kernels *kernels = kernels_new(recording->folder, process);
    work->measured[i] = walk(analysis, process, kernels, lines);
    if (process == main)
      work->scene = (Scene){analysis, .kernels = kernels};
    else
      kernels_free(kernels);
  }
  hot_lines_finish(lines, analysis->report);
  work->table = g_string_new("");
  work->gpu_time = g_string_new("");
  work->folded = g_new(Folded, recording->processes->len);
  for (guint i = 0; i < recording->processes->len; i++) {
    work->folded[i] = fold_process(analysis, &work->measured[i], work->measured[i].process == main);
  }
  work->scene.ledger = ledger_new(analysis, work->folded);
  return work;
}

void device_work_estimate_savings(DeviceWork *work) {
  Scene *scene = &work->scene;
  Savings savings = savings_estimate(work->analysis, work->folded);
  ledger_value(scene->ledger, work->analysis, &savings);
  for (guint i = 0; i < work->analysis->recording->processes->len; i++) {
    const Folded *folded = &work->folded[i];
    if (!folded->blames) continue;
    scene->replay = replay_new(work->analysis, folded);
    scene->by_line = gpu_time_list(folded->profile, folded->process, scene->kernels, true);
    scene->by_kernel = gpu_time_list(folded->profile, folded->process, scene->kernels, false);
    ledger_write_text(scene, work->table, work->analysis->report->headline, work->gpu_time);
    findings_describe_costs(scene);
  }
  ledger_write_json(scene, &savings);
  g_free(savings.stalls);
}

const Ledger *device_work_ledger(const DeviceWork *work) {
  return work->scene.ledger;
}

void device_work_balance(DeviceWork *work) {
  if (work->scene.ledger) ledger_balance_json(&work->scene);
}

void device_work_open_text(DeviceWork *work) {
  GString *headline = work->analysis->report->headline;
  g_string_append(g_string_prepend(headline, work->table->str), work->gpu_time->str);
}

bool device_work_write_html(DeviceWork *work, const char *path, GError **error) {
  g_autoptr(GString) text = g_string_new(NULL);
  view_html(text, &work->scene, work->analysis->report->headline->str);
  return file_write(path, text->str, text->len, error);
}

bool device_work_write_trace(DeviceWork *work, const char *path, GError **error) {
  g_autoptr(GString) text = g_string_new(NULL);
  view_trace(text, &work->scene);
  return file_write(path, text->str, text->len, error);
}

void device_work_free(DeviceWork *work) {
  Scene *scene = &work->scene;
  g_clear_pointer(&scene->ledger, ledger_free);
  g_clear_pointer(&scene->by_line, g_array_unref);
  g_clear_pointer(&scene->by_kernel, g_array_unref);
  g_clear_pointer(&scene->kernels, kernels_free);
  replay_free(scene->replay);
  for (guint i = 0; i < work->analysis->recording->processes->len; i++) {
    folded_clear(&work->folded[i]);
    durations_free(work->measured[i].durations);
    samples_free(work->measured[i].samples);
    g_free(work->measured[i].waste_at_site);
  }
  g_string_free(work->table, TRUE);
  g_string_free(work->gpu_time, TRUE);
  g_free(work->folded);
  g_free(work->measured);
  g_free(work);
}
