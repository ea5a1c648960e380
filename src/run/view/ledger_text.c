// The ledger, and the sentences around it, for people.
#include <math.h>

#include "report/writers.h"
#include "run/symbols/frame_names.h"
#include "run/view/view.h"

enum { NAMED_IN_GROUP = 4, LONGEST_KERNEL_NAME = 70 };

// Beyond this share of the step, the GPU counts as busy.
static const double busy_share = 0.9, negligible = 0.02;

const char *const PHASE_NAMES[PHASE_COUNT] = {
    [PHASE_STEPS] = "steps",           [PHASE_START_UP] = "start-up",
    [PHASE_WARM_UP] = "warm-up",       [PHASE_EVALUATION] = "evaluation",
    [PHASE_SAVING] = "saving",         [PHASE_OTHER_LOOPS] = "other loops",
    [PHASE_AFTERWARDS] = "afterwards", [PHASE_BETWEEN_REQUESTS] = "between requests"};

Unit unit_for(double step_us) {
  Unit unit = step_us < 1e3   ? (Unit){1, "µs", 0}
              : step_us < 1e7 ? (Unit){1e3, "ms", 0}
                              : (Unit){1e6, "s", 0};
  double step = step_us / unit.us;
  unit.decimals = step < 10 ? 2 : step < 100 ? 1 : 0;
  return unit;
}

void append_in_unit(GString *out, double us, Unit unit) {
  g_string_append_printf(out, "%.*f %s", unit.decimals, us / unit.us, unit.name);
}

static int width_of(const char *text) {
  return (int)g_utf8_strlen(text, -1);
}

static void append_padded(GString *out, const char *text, int width) {
  g_string_append_printf(out, "  %s%*s", text, MAX(width - width_of(text), 0), "");
}

static void append_amount(GString *out, double us, const Ledger *ledger) {
  Unit unit = unit_for(ledger->step_us);
  g_string_append_printf(out, "  %5.*f %s", unit.decimals, us / unit.us, unit.name);
}

static double row_us(const LedgerRow *row, int device) {
  return device < 0 ? row->idle_us : row->device_idle_us[device];
}

static int most_idle_first(const void *a, const void *b, void *device) {
  double first = row_us(*(LedgerRow *const *)a, *(int *)device);
  double second = row_us(*(LedgerRow *const *)b, *(int *)device);
  return (first < second) - (first > second);
}

static void append_rows(GString *out, const Ledger *ledger, int device) {
  g_autoptr(GPtrArray) shown = g_ptr_array_new();
  int rule_width = 0, place_width = 0;
  double folded_us = 0,
         least = pow(10, -unit_for(ledger->step_us).decimals) * unit_for(ledger->step_us).us / 2;
  size_t folded = 0;
  for (guint i = 0; i < ledger->rows->len; i++) {
    const LedgerRow *row = ledger_row(ledger, i);
    if (row_us(row, device) < folded_share * ledger->step_us) {
      folded_us += row_us(row, device);
      folded += row_us(row, device) > 0;
      continue;
    }
    g_ptr_array_add(shown, (void *)row);
    rule_width = MAX(rule_width, width_of(row->rule));
    place_width = MAX(place_width, width_of(row->place));
  }
  g_ptr_array_sort_with_data(shown, most_idle_first, &device);
  for (guint i = 0; i < shown->len; i++) {
    const LedgerRow *row = shown->pdata[i];
    append_amount(out, row_us(row, device), ledger);
    append_padded(out, row->rule, rule_width);
    append_padded(out, row->place, place_width);
    g_string_append_printf(out, "  %s%s\n", row->phrase, row->stall->finding ? "" : " (accepted)");
  }
  if (folded_us >= least) {
    append_amount(out, folded_us, ledger);
    g_string_append(out, "  ");
    append_count(out, folded, "cause");
    g_string_append(out, " of under 1% of the step\n");
  }
  double waits_us = ledger_even_wait_us(ledger, device);
  if (waits_us >= least) {
    append_amount(out, waits_us, ledger);
    g_string_append(out, "  in collectives, waiting for other ranks\n");
  }
  if (ledger_unexplained_us(ledger, device) - waits_us < least) return;
  append_amount(out, ledger_unexplained_us(ledger, device) - waits_us, ledger);
  g_string_append(out, "  unexplained\n");
}

static void append_busy_and_idle(GString *out, double busy_us, double idle_us, Unit unit) {
  g_string_append(out, " busy ");
  append_in_unit(out, busy_us, unit);
  g_string_append(out, ", idle ");
  append_in_unit(out, idle_us, unit);
  g_string_append_printf(out, " (%.0f%%)\n", 100 * idle_us / MAX(busy_us + idle_us, 1e-9));
}

static void append_table(GString *out, const Ledger *ledger) {
  const Profile *profile = ledger->profile;
  Unit unit = unit_for(ledger->step_us);
  g_string_append(out, "step ");
  append_in_unit(out, ledger->step_us, unit);
  g_string_append_printf(out, " (p50 %.*f, p99 %.*f), ", unit.decimals,
                         profile_step_quantile(profile, 0.5) / unit.us, unit.decimals,
                         profile_step_quantile(profile, 0.99) / unit.us);
  append_count(out, ledger->loop->steps, "step");
  bool several = profile->devices->len > 1;
  g_string_append(out, several ? ". GPUs, on average," : ". GPU");
  append_busy_and_idle(out, ledger->step_us - ledger->idle_us, ledger->idle_us, unit);
  for (guint i = 0; i < profile->devices->len; i++) {
    const DeviceTotals *device = profile_device(profile, i);
    if (several) g_string_append_printf(out, "GPU %d", device->state.device);
    if (several)
      append_busy_and_idle(out, profile_per_step(profile, device->busy_us),
                           profile_per_step(profile, device->idle_us), unit);
    append_rows(out, ledger, several ? (int)i : -1);
  }
}

// A race or a leak has no row, and is not about time.
static bool has_finding_to_fix(const Ledger *ledger) {
  for (guint i = 0; i < ledger->rows->len; i++)
    if (ledger_row(ledger, i)->stall->finding) return true;
  return false;
}

static void append_outlook(GString *out, const Scene *scene) {
  const Ledger *ledger = scene->ledger;
  bool busy = ledger->idle_us + ledger->doubtful_us <= (1 - busy_share) * ledger->step_us;
  if (busy)
    g_string_append(out,
                    "The GPU is busy in these steps: a faster step needs less work on it, or "
                    "faster kernels.\n");
  if (ledger->step_us - ledger->predicted_us >= negligible * ledger->step_us) {
    g_string_append(out, "With these fixed, about ");
    append_in_unit(out, ledger->predicted_us, unit_for(ledger->step_us));
    g_string_append(out, " a step (estimated by replaying the run).\n");
  } else if (has_finding_to_fix(ledger)) {
    g_string_append(out,
                    "Fixing the stalls and idle time would save next to nothing (estimated by "
                    "replaying the run).\n");
  }
}

// The findings of one line differ in their library's line.
static void append_group(GString *out, const Ledger *ledger) {
  const GPtrArray *members = ledger->together;
  if (!members->len) return;
  for (guint i = 0; i < MIN(members->len, NAMED_IN_GROUP); i++) {
    const LedgerRow *row = members->pdata[i];
    const char *inner =
        json_string_value(json_object_get(row->stall->finding->extra, "library_line"));
    const char *file = inner ? file_label(inner) : NULL;
    g_string_append_printf(out, "%s%s", i ? ", " : "", row->place);
    if (file) g_string_append_printf(out, " (in %s)", file);
  }
  g_string_append(out, members->len > NAMED_IN_GROUP ? " and more" : "");
  g_string_append(out, " mask each other, and pay only if fixed together: that saves ");
  append_in_unit(out, ledger->together_us, unit_for(ledger->step_us));
  g_string_append(out, " a step, and the single savings add up to ");
  append_in_unit(out, ledger->one_by_one_us, unit_for(ledger->step_us));
  g_string_append(out, ".\n");
}

static void append_step_source(GString *out, const LoopTotals *source) {
  if (!source->loop) return;
  g_autofree char *place = frame_describe(source->loop);
  g_string_append_printf(out,
                         source->by_optimizer
                             ? "A step is one of the optimizer's, in the loop at %s"
                             : "A step is a turn of the loop at %s",
                         place);
  g_autofree char *inner = source->inner_loop ? frame_describe(source->inner_loop) : NULL;
  int decimals = source->inner_turns < 10 && fabs(remainder(source->inner_turns, 1)) > 0.05;
  if (inner && g_str_equal(inner, place))
    g_string_append_printf(out, ". It takes %.*f turns there", decimals, source->inner_turns);
  else if (inner)
    g_string_append_printf(
        out, ". It holds %.*f turns of the loop at %s; --step FILE:LINE chooses another", decimals,
        source->inner_turns, inner);
  g_string_append(out, ".\n");
}

static void append_left_out(GString *out, const Scene *scene) {
  const LoopTotals *loop = scene->ledger->loop;
  if (loop->rival && (loop->stretches == 1 || loop->rival_ns > loop->ns)) {
    g_autofree char *place = frame_describe(loop->rival);
    g_string_append_printf(out, "The loop at %s takes longer than this one, ", place);
    append_duration(out, (double)loop->rival_ns / 1e3);
    g_string_append_printf(out, "; --step %s gives its ledger.\n", place);
  }
  const Result *other = scene->ledger->idlest_other;
  if (other && !(scene->rank && result_is_rank(other))) {
    g_string_append_printf(out,
                           "This is the ledger of process %d. Of the others, %d leaves its GPU "
                           "idle most: %.0f%% of a step.\n",
                           scene->main->pid, other->pid, scene->ledger->other_idle_percent);
  }
}

static void append_slowest(GString *out, const Scene *scene) {
  const Ledger *ledger = scene->ledger;
  double typical = profile_step_quantile(ledger->profile, 0.5);
  const StepCost *first = ledger->profile->slowest, *step = first;
  for (; step < first + SLOWEST_STEPS && step->us > 1.5 * typical; step++) {
    g_string_append_printf(out, "%s step %lu, ", step == first ? "Slowest:" : ";", step->step + 1);
    Unit unit = unit_for(step->us);
    append_in_unit(out, step->us, unit);
    const LedgerRow *row = ledger_row_of(ledger, step->cause);
    bool busy = step->us - step->idle_us > step->cause_us;
    g_string_append(out, " (");
    append_in_unit(out, busy ? step->us - step->idle_us : step->cause_us, unit);
    bool waits = step->cause && step->cause == ledger->collectives;
    if (row && !busy)
      g_string_append_printf(out, " %s at %s)", row->rule, row->place);
    else
      g_string_append(out, busy    ? " GPU work)"
                           : waits ? " waiting for other ranks)"
                                   : " unexplained)");
  }
  if (step > first) g_string_append(out, ".\n");
}

static void append_phases(GString *out, const Ledger *ledger) {
  static const PhaseKind ORDER[] = {PHASE_START_UP,         PHASE_WARM_UP,    PHASE_STEPS,
                                    PHASE_BETWEEN_REQUESTS, PHASE_EVALUATION, PHASE_SAVING,
                                    PHASE_OTHER_LOOPS,      PHASE_AFTERWARDS};
  const double *phases = ledger->phase_us;
  double total = 0;
  for (int phase = 0; phase < PHASE_COUNT; phase++) total += phases[phase];
  append_duration(g_string_append(out, "Of "), total);
  const char *separator = " since the first CUDA call:";
  for (size_t i = 0; i < G_N_ELEMENTS(ORDER); i++) {
    if (phases[ORDER[i]] < total / 200) continue;
    g_string_append_printf(out, "%s %s %.0f%%", separator, PHASE_NAMES[ORDER[i]],
                           100 * phases[ORDER[i]] / total);
    separator = ",";
  }
  g_string_append(out, ".\n");
}

static void append_gpu_time(GString *out, const Ledger *ledger, const GArray *list,
                            const char *by) {
  guint most = ledger->idle_us < ledger->step_us / 2 ? 6 : 3;
  for (guint i = 0; i < MIN(list->len, most); i++) {
    const GpuTime *time = &g_array_index(list, GpuTime, i);
    if (time->us < folded_share * ledger->step_us) break;
    if (!i)
      g_string_append_printf(out, "GPU time in a step, by %s (estimated from samples):\n", by);
    append_amount(out, time->us, ledger);
    g_autofree char *valid = g_utf8_make_valid(time->name, -1);
    g_autofree char *name = g_utf8_substring(
        valid, 0, MIN(width_of(valid), time->place ? G_MAXINT : LONGEST_KERNEL_NAME));
    g_string_append_printf(out, "  %s%s\n", name, width_of(name) < width_of(valid) ? "…" : "");
  }
}

void ledger_write_text(const Scene *scene, GString *table, GString *remarks, GString *gpu_time) {
  const Ledger *ledger = scene->ledger;
  append_table(table, ledger);
  append_outlook(remarks, scene);
  append_group(remarks, ledger);
  double probe_us = profile_per_step(ledger->profile, ledger->profile->probe_us);
  if (MIN(probe_us, ledger->idle_us) >= negligible * ledger->step_us) {
    append_in_unit(g_string_append(remarks, "Watching adds about "), probe_us,
                   unit_for(ledger->step_us));
    g_string_append(remarks, " to the host's time in a step.\n");
  }
  append_step_source(remarks, ledger->loop);
  if (ledger->phase_us[PHASE_BETWEEN_REQUESTS] > 0)
    g_string_append(
        remarks,
        "This is a server: its time without a request is in no step, and is not idle time.\n");
  append_left_out(remarks, scene);
  append_slowest(remarks, scene);
  append_phases(remarks, ledger);
  append_gpu_time(gpu_time, ledger, scene->by_line, "line");
  append_gpu_time(gpu_time, ledger, scene->by_kernel, "kernel");
}

// Never as zero, which would read as a contradiction beside the finding.
static void append_nonzero(GString *out, double us, Unit unit) {
  double least = unit.us * pow(10, -unit.decimals);
  append_in_unit(g_string_append(out, us < least / 2 ? "under " : ""), us < least / 2 ? least : us,
                 unit);
}

static char *cost_text(const Stall *stall, const Ledger *ledger) {
  const Cost *cost = &stall->finding->cost;
  double steps = (double)ledger->loop->steps;
  // Its counts are those of all the processes.
  double all_steps = stall->per_step > 0 ? (double)cost->count / stall->per_step : steps;
  Unit unit = unit_for(ledger->step_us);
  GString *text = g_string_new(ledger->profile->devices->len > 1 ? "in a step, the mean GPU"
                                                                 : "in a step, the GPU");
  g_string_append(text, " is idle for ");
  append_nonzero(text, cost->idle_us, unit);
  if (cost->blocked_us > 0)
    append_nonzero(g_string_append(text, " and the host blocked for "),
                   cost->blocked_us / all_steps, unit);
  if ((double)cost->bytes >= all_steps) {
    g_autofree char *size = g_format_size((guint64)((double)cost->bytes / all_steps));
    g_string_append_printf(text, " (%s)", size);
    g_string_replace(text, "\u00A0", " ", 1);
  }
  append_nonzero(g_string_append(text, "; estimated saving "), cost->saving_us / steps, unit);
  if (cost->saving_with_others_us >
      1.5 * cost->saving_us + unit.us * pow(10, -unit.decimals) * steps) {
    append_nonzero(g_string_append(text, ", or "), cost->saving_with_others_us / steps, unit);
    g_string_append(text, " once no other stall is left");
  }
  return g_string_free(text, FALSE);
}

void findings_describe_costs(const Scene *scene) {
  const Ledger *ledger = scene->ledger;
  double steps = (double)ledger->loop->steps;
  scene->analysis->report->ranked = true;
  for (guint i = 0; i < ledger->rows->len; i++) {
    Finding *finding = ledger_row(ledger, i)->stall->finding;
    if (!finding) continue;
    const Cost *cost = &finding->cost;
    finding->cost_text = cost_text(ledger_row(ledger, i)->stall, ledger);
    finding->folded = MAX(cost->idle_us, MAX(cost->saving_us, cost->saving_with_others_us) /
                                             steps) < folded_share * ledger->step_us;
  }
}
