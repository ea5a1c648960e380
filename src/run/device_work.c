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
  Measurements *measured;  // for each process
  Kernels *kernels;        // of the main process
  Replay *replay;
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
  races_finish(races, analysis);
  hot_lines_add(lines, process, hot_calls);
  return (Measurements){process, durations, waste_finish(waste, analysis)};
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
      work->kernels = kernels;
    else
      kernels_free(kernels);
  }
  hot_lines_finish(lines, analysis->report);
  return work;
}

void device_work_estimate_savings(DeviceWork *work) {
  work->replay = savings_estimate(work->analysis, work->measured);
}

static bool write_view(DeviceWork *work, void (*write)(GString *, const Scene *), const char *path,
                       GError **error) {
  g_autoptr(GString) text = g_string_new(NULL);
  write(text, &(Scene){work->analysis, work->replay, work->kernels});
  return file_write(path, text->str, text->len, error);
}

bool device_work_write_html(DeviceWork *work, const char *path, GError **error) {
  return write_view(work, view_html, path, error);
}

bool device_work_write_trace(DeviceWork *work, const char *path, GError **error) {
  return write_view(work, view_trace, path, error);
}

void device_work_free(DeviceWork *work) {
  for (guint i = 0; i < work->analysis->recording->processes->len; i++) {
    durations_free(work->measured[i].durations);
    g_free(work->measured[i].waste_at_site);
  }
  g_clear_pointer(&work->kernels, kernels_free);
  replay_free(work->replay);
  g_free(work->measured);
  g_free(work);
}
