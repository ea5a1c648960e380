#include "run/follow/stretch.h"

#include "run/follow/export.h"

static const char UNTIMED[] =
    "how long most kernels take, since none is launched twice from one stack. The GPU counts as "
    "busy only while the host waits for it";

Carry carry_new(Process *process, const char *folder, bool from_start, const FoldOptions *options) {
  Carry carry = {process, .kernels = kernels_new(folder, process)};
  if (!from_start || options->only_abort) return carry;
  carry.memory = memory_new(process);
  if (options->stalls_only) return carry;
  carry.races = races_new(process, carry.kernels);
  carry.waste = waste_new(process, carry.kernels);
  return carry;
}

void carry_clear(Carry *carry) {
  g_clear_pointer(&carry->memory, memory_free);
  g_clear_pointer(&carry->races, races_free);
  g_clear_pointer(&carry->waste, waste_free);
  g_clear_pointer(&carry->durations, durations_free);
  handover_clear(&carry->handover);
  kernels_free(carry->kernels);
}

void carry_note_gap(Carry *carry) {
  handover_clear(&carry->handover);
  if (carry->races) races_gap(carry->races);
  if (carry->waste) waste_skip(carry->waste);
  if (carry->memory) memory_note_gap(carry->memory);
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
  Waste *waste = depth == DEPTH_FULL ? carry->waste : NULL;
  g_auto(StepTracker) steps = step_tracker(process);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    for (const LogHead *record = event->attached; record < event->attached_end;
         record += record->words)
      take_record(record, durations, races);
    if (races) races_add_event(races, event);
    if (waste) waste_add_event(waste, event, step_tracker_next(&steps, event));
  }
  for (guint i = 0; i < process->extras->len; i++)
    take_record(process->extras->pdata[i], durations, races);
  if (races) races_report(races, analysis, last);
  if (carry->durations) durations_inherit(durations, carry->durations);
  uint32_t *wasted = waste ? waste_report(waste, analysis) : g_new0(uint32_t, process->sites->len);
  bool *gathered = g_new0(bool, analysis->stalls->len);
  for (guint id = 1; id < analysis->stalls->len; id++)
    gathered[id] = ((const Stall *)analysis->stalls->pdata[id])->gathered;
  return (Measurements){process, durations, wasted, samples_new(process), gathered};
}

static void skim_records(Races *races, const LogHead *record) {
  if (record->type > LOG_OVERHEAD) races_add_record(races, record);
}

static void skim_races(Races *races, Analysis *analysis) {
  const Process *process = analysis->process;
  uint64_t launches = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    for (const LogHead *record = event->attached; record < event->attached_end;
         record += record->words)
      skim_records(races, record);
    bool launches_work =
        (event->op == OP_LAUNCH || event->op == OP_GRAPH_LAUNCH) && event_ran(event);
    launches += launches_work;
    // One launch is enough to say that calls went unjudged.
    if (!launches_work || event->op != OP_LAUNCH || launches == 1) races_skim_event(races, event);
  }
  for (guint i = 0; i < process->extras->len; i++) skim_records(races, process->extras->pdata[i]);
  races_report(races, analysis, false);
  analysis->race_coverage.launches += launches;
  analysis->race_coverage.unjudged += launches;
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

// After calls that are in no loop, the devices are taken to have caught up.
static Handover handover_at_rest(void) {
  return (Handover){g_array_new(FALSE, FALSE, sizeof(Lane)),
                    .states = g_array_new(FALSE, FALSE, sizeof(IdleState))};
}

static bool ends_with_main_loop(const Process *process) {
  return process->main_loop >= 0 &&
         process_loop(process, process->main_loop)->end_event == process->event_count;
}

static void fold(Result *result, Analysis *analysis, Carry *carry, const FoldOptions *options,
                 Depth depth, bool last) {
  Measurements measured =
      measure(analysis, carry, depth, last && !options->unended && !carry->process->lost_calls);
  Folded folded = fold_process(analysis, &measured, carry->kernels, &carry->handover);
  g_autoptr(GArray) ids = export_findings(result, analysis, ENTRY_OTHER);
  if (folded.profile) {
    export_ledger(result, &folded, carry->kernels, ids);
    estimate_savings(result, analysis, &folded, options, ids);
    if (durations_are_guesses(measured.durations)) name_counts_add(result->limitations, UNTIMED, 1);
  }
  if (depth == DEPTH_FULL) {
    handover_clear(&carry->handover);
    bool hands_over = ends_with_main_loop(carry->process);
    carry->handover = hands_over ? folded.handover : handover_at_rest();
    if (hands_over) folded.handover = (Handover){0};
  }
  folded_clear(&folded);
  result->serves = samples_are_of_server(measured.samples);
  samples_free(measured.samples);
  g_free(measured.waste_at_site);
  g_free(measured.gathered);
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
  const LoopTotals *main = result_main_loop(earlier), *own = result_main_loop(result);
  if (own && (!main || loop_outranks(own, main))) main = own;
  memory_add_stretch(memory, main ? main->key : 0);
  export_memory(result, memory);
}

static void move_phase(double *phase_us, PhaseKind from, PhaseKind to) {
  phase_us[to] += phase_us[from];
  phase_us[from] = 0;
}

// A loop's time lasts until the device is done, which may be in a later stretch.
static void drop_time_counted_before(double *phase_us, const Process *process,
                                     const Result *earlier) {
  double before[PHASE_COUNT],
      ahead_us = ((double)earlier->start_ns - (double)process->start_ns) / 1e3;
  result_phases(earlier, before);
  for (int phase = 0; phase < PHASE_COUNT; phase++) ahead_us += before[phase];
  static const PhaseKind FIRST[] = {PHASE_OTHER_LOOPS, PHASE_AFTERWARDS, PHASE_WARM_UP};
  for (size_t i = 0; ahead_us > 0 && i < G_N_ELEMENTS(FIRST); i++) {
    double *us = &phase_us[FIRST[i]], dropped = MIN(ahead_us, *us);
    *us -= dropped;
    ahead_us -= dropped;
  }
}

// Start-up comes only before a run's first loop, and "afterwards" only at its end.
static void place_in_run(Result *result, const Process *process, const Result *earlier, bool last) {
  const Loop *loop = process->main_loop < 0 ? NULL : process_loop(process, process->main_loop);
  Profile *profile = loop ? result_loop_at(result, process->main_loop)->profile : NULL;
  double *phase_us = profile ? profile->phase_us : result->phase_us;
  bool after_a_loop = result_main_loop(earlier);
  if (!profile) {
    phase_us[loop           ? PHASE_STEPS
             : after_a_loop ? PHASE_AFTERWARDS
                            : PHASE_START_UP] =
        process->start_ns ? (double)(process->end_ns - process->start_ns) / 1e3 : 0;
  }
  if (after_a_loop) move_phase(phase_us, PHASE_START_UP, PHASE_OTHER_LOOPS);
  if (!last)
    move_phase(phase_us, PHASE_AFTERWARDS,
               earlier->serves || result->serves ? PHASE_BETWEEN_REQUESTS : PHASE_OTHER_LOOPS);
  if (after_a_loop) drop_time_counted_before(phase_us, process, earlier);
  if (loop && loop->followed) move_phase(phase_us, PHASE_WARM_UP, PHASE_STEPS);
}

static void pass_unseen(Result *result, Carry *carry) {
  result->windowed = carry->process->event_count;
  g_autoptr(Analysis) analysis = analysis_new(carry->process);
  if (carry->races) skim_races(carry->races, analysis);
  if (carry->memory) memory_add_stretch(carry->memory, 0);
}

static void apply_rules(Result *result, Carry *carry, const Result *earlier,
                        const FoldOptions *options, Depth depth, bool last) {
  g_autoptr(Analysis) analysis = analysis_new(carry->process);
  stalls_find(analysis, earlier->tallies, result->tallies);
  if (options->default_streams) default_streams_find(analysis, options->default_streams);
  if (result->timed && depth != DEPTH_SKIM) {
    fold(result, analysis, carry, options, depth, last);
  } else {
    handover_clear(&carry->handover);
    if (carry->waste && depth == DEPTH_SKIM) waste_skip(carry->waste);
    if (carry->races && depth == DEPTH_SKIM) skim_races(carry->races, analysis);
    g_array_unref(export_findings(result, analysis, ENTRY_OTHER));
  }
  result->race_coverage = analysis->race_coverage;
  g_array_append_vals(result->withdrawn, analysis->withdrawn->data, analysis->withdrawn->len);
  if (depth != DEPTH_PREVIEW) {
    if (carry->memory) add_memory(result, earlier, carry->memory);
  } else if (!earlier->stretches) {
    Memory *memory = memory_new(carry->process);
    add_memory(result, earlier, memory);
    memory_free(memory);
  } else if (carry->memory) {
    memory_look_ahead(carry->memory);
    export_memory(result, carry->memory);
  }
  place_in_run(result, carry->process, earlier, last);
}

Result *stretch_analyse(Carry *carry, const Result *earlier, const FoldOptions *options,
                        Depth depth, bool last) {
  Process *process = carry->process;
  Result *result = result_new();
  result->timed = !options->stalls_only && !options->only_abort;
  export_process(result, process);
  process->serves = earlier->serves;
  learn_kernels(carry);
  if (depth == DEPTH_UNSEEN) {
    pass_unseen(result, carry);
  } else {
    export_calls(result, process);
    result->seen_calls = depth == DEPTH_SKIM && result->timed ? 0 : result->calls;
    if (!options->only_abort) apply_rules(result, carry, earlier, options, depth, last);
  }
  add_forbidden(result, process);
  return result;
}
