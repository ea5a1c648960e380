// One walk through each process's calls feeds the races, the wasted copies and the device times.
#include "run/insight.h"

#include "report/files.h"
#include "run/hot_lines.h"
#include "run/race/races.h"
#include "run/steps.h"
#include "run/view/view.h"
#include "run/waste.h"

struct Insight {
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

Insight *insight_find(Analysis *analysis) {
  const Recording *recording = analysis->recording;
  Insight *insight = g_new0(Insight, 1);
  insight->analysis = analysis;
  insight->measured = g_new(Measurements, recording->processes->len);
  HotLines *lines = hot_lines_new();
  const Process *main = analysis_main_process(analysis);
  for (guint i = 0; i < recording->processes->len; i++) {
    const Process *process = recording->processes->pdata[i];
    Kernels *kernels = kernels_new(recording->folder, process);
    insight->measured[i] = walk(analysis, process, kernels, lines);
    if (process == main)
      insight->kernels = kernels;
    else
      kernels_free(kernels);
  }
  hot_lines_finish(lines, analysis->report);
  return insight;
}

void insight_estimate(Insight *insight) {
  insight->replay = savings_estimate(insight->analysis, insight->measured);
}

static bool write_view(Insight *insight, void (*write)(GString *, const Scene *), const char *path,
                       GError **error) {
  g_autoptr(GString) text = g_string_new(NULL);
  write(text, &(Scene){insight->analysis, insight->replay, insight->kernels});
  return file_write(path, text->str, text->len, error);
}

bool insight_write_html(Insight *insight, const char *path, GError **error) {
  return write_view(insight, view_html, path, error);
}

bool insight_write_trace(Insight *insight, const char *path, GError **error) {
  return write_view(insight, view_trace, path, error);
}

void insight_free(Insight *insight) {
  for (guint i = 0; i < insight->analysis->recording->processes->len; i++) {
    durations_free(insight->measured[i].durations);
    g_free(insight->measured[i].waste_at_site);
  }
  g_clear_pointer(&insight->kernels, kernels_free);
  replay_free(insight->replay);
  g_free(insight->measured);
  g_free(insight);
}
