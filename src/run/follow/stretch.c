#include "run/follow/stretch.h"

#include "run/follow/export.h"
#include "run/rules/waste.h"

Carry carry_new(Process *process, const char *folder, bool from_start, const FoldOptions *options) {
  Carry carry = {process, .kernels = kernels_new(folder, process)};
  if (!from_start || options->only_abort) return carry;
  carry.memory = memory_new(process);
  if (!options->stalls_only) carry.races = races_new(process, carry.kernels);
  return carry;
}

void carry_clear(Carry *carry) {
  g_clear_pointer(&carry->memory, memory_free);
  g_clear_pointer(&carry->races, races_free);
  g_clear_pointer(&carry->durations, durations_free);
  kernels_free(carry->kernels);
}

static void learn_kernels(Carry *carry) {
  const GPtrArray *lasting = carry->process->lasting;
  for (; carry->kernels_until < lasting->len; carry->kernels_until++) {
    const LogHead *record = lasting->pdata[carry->kernels_until];
    if (record->type == LOG_KERNEL) kernels_add(carry->kernels, record);
  }
}

static void take_record(const LogHead *record, Durations *durations, Races *races) {
  if (record->type == LOG_DURATION)
    durations_add(durations, record);
  else if (races && record->type > LOG_ARGUMENTS)
    races_add_record(races, record);
}

// One walk feeds the races, the wasted copies and the device times.
static Measurements measure(Analysis *analysis, const Carry *carry, Depth depth, bool last) {
  const Process *process = analysis->process;
  Durations *durations = durations_new();
  Races *races = depth == DEPTH_FULL ? carry->races : NULL;
  Waste *waste = waste_new(process, carry->kernels);
  g_auto(StepTracker) steps = step_tracker(process);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    for (const LogHead *record = event->attached; record < event->attached_end;
         record += record->words)
      take_record(record, durations, races);
    if (races) races_add_event(races, event);
    waste_add_event(waste, event, step_tracker_next(&steps, event));
  }
  for (guint i = 0; i < process->extras->len; i++)
    take_record(process->extras->pdata[i], durations, races);
  if (races) races_report(races, analysis, last);
  if (carry->durations) durations_inherit(durations, carry->durations);
  return (Measurements){process, durations, waste_finish(waste, analysis), samples_new(process)};
}

static void estimate_savings(Result *result, Analysis *analysis, const Folded *folded,
                             const FoldOptions *options, const GArray *ids) {
  // A failure shows again when the job is reported.
  if (options->filter) options->filter(analysis->report, NULL);
  analysis_forget_removed(analysis);
  Savings savings = savings_estimate(analysis, folded);
  export_savings(result, analysis, &savings, ids);
  g_free(savings.stalls);
}

static void fold(Result *result, Analysis *analysis, Carry *carry, const FoldOptions *options,
                 Depth depth, bool last) {
  Measurements measured = measure(analysis, carry, depth, last);
  Folded folded = fold_process(analysis, &measured, carry->kernels);
  g_autoptr(GArray) ids = export_findings(result, analysis, ENTRY_OTHER);
  result->race_coverage = analysis->race_coverage;
  if (folded.profile) {
    export_ledger(result, &folded, carry->kernels, ids);
    estimate_savings(result, analysis, &folded, options, ids);
  }
  folded_clear(&folded);
  samples_free(measured.samples);
  g_free(measured.waste_at_site);
  if (depth == DEPTH_FULL) {
    g_clear_pointer(&carry->durations, durations_free);
    carry->durations = measured.durations;
  } else {
    durations_free(measured.durations);
  }
}

static void add_forbidden(Result *result, Process *process) {
  g_autoptr(Analysis) analysis = analysis_new(process);
  forbidden_calls_find(analysis);
  g_array_unref(export_findings(result, analysis, ENTRY_FORBIDDEN));
}

static void add_memory(Result *result, const Result *earlier, Memory *memory) {
  memory_add_stretch(memory);
  const LoopTotals *main = result_main_loop(earlier), *own = result_main_loop(result);
  if (own && (!main || loop_outranks(own, main))) main = own;
  export_memory(result, memory, main ? main->key : 0);
}

Result *stretch_analyse(Carry *carry, const Result *earlier, const FoldOptions *options,
                        Depth depth, bool last) {
  Process *process = carry->process;
  Result *result = result_new();
  result->timed = !options->stalls_only && !options->only_abort;
  export_calls(result, process);
  result->seen_calls = depth == DEPTH_SKIM && result->timed ? 0 : result->calls;
  learn_kernels(carry);
  g_autoptr(Analysis) analysis = analysis_new(process);
  if (!options->only_abort) {
    stalls_find(analysis, earlier->tallies, result->tallies);
    if (options->default_streams) default_streams_find(analysis, options->default_streams);
  }
  if (result->timed && depth != DEPTH_SKIM)
    fold(result, analysis, carry, options, depth, last);
  else
    g_array_unref(export_findings(result, analysis, ENTRY_OTHER));
  if (carry->memory && depth != DEPTH_PREVIEW) add_memory(result, earlier, carry->memory);
  add_forbidden(result, process);
  return result;
}
