// A total may fall a little when a preview is replaced, and starts again when another loop becomes
// the step. So a counter gets what each of its sources has added beyond its highest value so far.
// A label keeps its first values for the whole run, and later ones share "other".
#include <string.h>

#include "report/escape.h"
#include "run/view/live/live.h"
#include "run/view/view.h"

enum { MAX_PROCESSES = 16, MAX_LINES = 64, MAX_SERIES = 100, LONGEST_LABEL = 160 };

typedef enum {
  STEP,
  STEP_SUM,
  STEP_COUNT,
  BUSY,
  GPU_IDLE,
  COLLECTIVES,
  IDLE,
  PHASE,
  MEMORY,
  CAPACITY,
  CALLS,
  SEEN,
  PROCESSES,
  HANG,
  FAMILY_COUNT
} Family;

static const struct {
  const char *name, *type, *help;  // without a type, it is a part of the one before
  bool counts;
} FAMILIES[FAMILY_COUNT] = {
    [STEP] = {"step_seconds", "summary",
              "The time of a step or request. Quantiles are of the last minute.", false},
    [STEP_SUM] = {"step_seconds_sum", .counts = true},
    [STEP_COUNT] = {"step_seconds_count", .counts = true},
    [BUSY] = {"gpu_busy_seconds_total", "counter",
              "Time in steps in which the process's mean GPU worked.", true},
    [GPU_IDLE] = {"gpu_idle_seconds_total", "counter", "Time in steps in which it did not.", true},
    [COLLECTIVES] =
        {"collective_seconds_total", "counter",
         "Time in steps in which it ran only collectives. The rank with least is the late one.",
         true},
    [IDLE] = {"idle_seconds_total", "counter",
              "The idle time of all processes, by its cause and source line.", true},
    [PHASE] = {"phase_seconds_total", "counter",
               "The time of all processes, by what they were doing.", true},
    [MEMORY] = {"memory_bytes", "gauge", "Memory that the process holds from the driver.", false},
    [CAPACITY] = {"device_capacity_bytes", "gauge", "The memory that the process's device has.",
                  false},
    [CALLS] = {"driver_calls_total", "counter", "Calls to the CUDA driver.", true},
    [SEEN] = {"seen_ratio", "gauge", "The share of the calls that the times are taken from.",
              false},
    [PROCESSES] = {"processes", "gauge", "Running processes that have used the GPU.", false},
    [HANG] = {"hang", "gauge", "1 while the job has made no progress for as long as --hang allows.",
              false},
};

struct Metrics {
  GTree *series[FAMILY_COUNT];     // labels → double
  GHashTable *highest, *previous;  // source → double: of this update, and of the one before
  GHashTable *processes, *lines;   // the label values in use
};

static GHashTable *table_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static int by_text(const void *a, const void *b, G_GNUC_UNUSED void *data) {
  return strcmp(a, b);
}

Metrics *metrics_new(void) {
  Metrics *metrics = g_new(Metrics, 1);
  *metrics = (Metrics){.highest = table_new(), .processes = table_new(), .lines = table_new()};
  for (Family family = 0; family < FAMILY_COUNT; family++)
    metrics->series[family] = g_tree_new_full(by_text, NULL, g_free, g_free);
  return metrics;
}

void metrics_free(Metrics *metrics) {
  for (Family family = 0; family < FAMILY_COUNT; family++) g_tree_unref(metrics->series[family]);
  g_hash_table_unref(metrics->highest);
  g_hash_table_unref(metrics->processes);
  g_hash_table_unref(metrics->lines);
  g_free(metrics);
}

// A long path keeps its end.
static char *label(const char *name, const char *value) {
  g_autoptr(GString) text = g_string_new("");
  append_terminal_text(text, value);
  long excess = g_utf8_strlen(text->str, -1) - LONGEST_LABEL;
  if (excess > 0) g_string_erase(text, 0, g_utf8_offset_to_pointer(text->str, excess) - text->str);
  g_string_replace(text, "\\", "\\\\", 0);
  g_string_replace(text, "\"", "\\\"", 0);
  return g_strdup_printf("%s=\"%s\"", name, text->str);
}

static bool admit(GHashTable *in_use, const char *value, guint most) {
  if (g_hash_table_size(in_use) < most) g_hash_table_insert(in_use, g_strdup(value), NULL);
  return g_hash_table_contains(in_use, value);
}

static void add(Metrics *metrics, Family family, const char *labels, double value) {
  GTree *series = metrics->series[family];
  double *known = g_tree_lookup(series, labels);
  if (known)
    *known += value;
  else if (g_tree_nnodes(series) < MAX_SERIES)
    g_tree_insert(series, g_strdup(labels), g_memdup2(&value, sizeof value));
}

static double gain(Metrics *metrics, Family family, const char *source, double total) {
  char *key = g_strdup_printf("%d %s", family, source);
  const double *known = g_hash_table_lookup(metrics->previous, key);
  double before = known ? *known : 0, highest = MAX(before, total);
  g_hash_table_insert(metrics->highest, key, g_memdup2(&highest, sizeof highest));
  return highest - before;
}

static void count(Metrics *metrics, Family family, const char *labels, const char *source,
                  double total) {
  add(metrics, family, labels, gain(metrics, family, source, total));
}

// Lines of under a thousandth of the step would only use the series up. Time that moves from one
// line to another is not counted again, so they gain no more than the `idle_s` that is new.
static void count_causes(Metrics *metrics, const Result *result, const LoopTotals *loop,
                         const char *source, double idle_s) {
  g_autoptr(GArray) causes = idle_causes_of(result, loop);
  g_autofree double *gains = g_new(double, causes->len);
  double all_s = 0;
  for (guint i = 0; i < causes->len; i++) {
    const IdleCause *cause = &g_array_index(causes, IdleCause, i);
    g_autofree char *key = g_strjoin(" ", source, cause->rule ?: "", cause->place, NULL);
    all_s += gains[i] = gain(metrics, IDLE, key, cause->us / 1e6);
  }
  double share = all_s > idle_s ? idle_s / all_s : 1;
  for (guint i = 0; i < causes->len; i++) {
    const IdleCause *cause = &g_array_index(causes, IdleCause, i);
    g_autofree char *rule = label("cause", cause->rule ? cause->rule : "unexplained");
    g_autofree char *line = label("line", cause->place ? cause->place : "");
    g_autofree char *own = g_strjoin(",", rule, line, NULL);
    g_autofree char *shared = g_strconcat(rule, ",line=\"other\"", NULL);
    bool named = !cause->place || admit(metrics->lines, own,
                                        cause->us >= loop->profile->all.us / 1000 ? MAX_LINES : 0);
    add(metrics, IDLE, named ? own : shared, share * gains[i]);
  }
}

// NULL past the limit.
static char *process_labels(Metrics *metrics, const Result *result) {
  g_autofree char *name = process_label(result);
  return admit(metrics->processes, name, MAX_PROCESSES) ? label("process", name) : NULL;
}

static void add_memory(Metrics *metrics, const Result *result, const char *process, bool named) {
  for (guint i = 0; result->knows_memory && !result->ended && i < result->held->len; i++) {
    const Held *held = &g_array_index(result->held, Held, i);
    g_autofree char *device = g_strdup_printf(
        held->device < 0 ? "%s,device=\"\"" : "%s,device=\"%d\"", process, held->device);
    g_autofree char *kind = label("kind", held->kind), *labels = g_strjoin(",", device, kind, NULL);
    add(metrics, MEMORY, labels, (double)held->bytes);
    if (named && held->card_bytes && !g_tree_lookup(metrics->series[CAPACITY], device))
      add(metrics, CAPACITY, device, (double)held->card_bytes);
  }
}

static void add_totals(Metrics *metrics, const Result *result) {
  g_autofree char *own = result->calls ? process_labels(metrics, result) : NULL;
  g_autofree char *source = g_strdup_printf("%d %" G_GUINT64_FORMAT, result->pid, result->start_ns);
  const char *process = own ? own : "process=\"other\"";
  if (!result->calls) return;
  count(metrics, CALLS, process, source, (double)result->calls);
  add(metrics, PROCESSES, "", !result->ended);
  add_memory(metrics, result, process, own);
  const LoopTotals *loop = timed_loop(result);
  if (!loop) return;
  g_autofree char *in_loop = g_strdup_printf("%s %" G_GUINT64_FORMAT, source, loop->key);
  StepTotals all = loop->profile->all;
  count(metrics, STEP_SUM, process, in_loop, all.us / 1e6);
  count(metrics, STEP_COUNT, process, in_loop, all.steps);
  count(metrics, BUSY, process, in_loop, (all.us - all.idle_us) / 1e6);
  double idle_s = gain(metrics, GPU_IDLE, in_loop, all.idle_us / 1e6);
  add(metrics, GPU_IDLE, process, idle_s);
  if (loop->peers) count(metrics, COLLECTIVES, process, in_loop, collectives_alone_us(loop) / 1e6);
  count_causes(metrics, result, loop, in_loop, idle_s);
  // The other phases are known only once the run is over.
  static const PhaseKind PHASES[] = {PHASE_STEPS, PHASE_EVALUATION, PHASE_SAVING,
                                     PHASE_BETWEEN_REQUESTS};
  double phase_us[PHASE_COUNT];
  result_phases(result, phase_us);
  for (size_t i = 0; i < G_N_ELEMENTS(PHASES); i++) {
    g_autofree char *phase = label("phase", PHASE_NAMES[PHASES[i]]);
    g_autofree char *key = g_strjoin(" ", PHASES[i] == PHASE_STEPS ? in_loop : source, phase, NULL);
    count(metrics, PHASE, phase, key, phase_us[PHASES[i]] / 1e6);
  }
}

// An evaluation that fills the last minute has no steps of the run's.
static const LoopTotals *recent_steps(const Result *recent, const Job *totals) {
  for (guint i = 0; !recent->ended && i < totals->results->len; i++) {
    const Result *total = job_result(totals, i);
    const LoopTotals *main = total->pid == recent->pid && !total->ended ? timed_loop(total) : NULL;
    const LoopTotals *loop = main ? result_loop(recent, main->key) : NULL;
    if (loop && loop->profile && loop->profile->all.steps > 0) return loop;
  }
  return NULL;
}

static void add_quantiles(Metrics *metrics, const Result *result, const Job *totals) {
  static const char *const QUANTILES[] = {"0.5", "0.99"};
  const LoopTotals *loop = recent_steps(result, totals);
  g_autofree char *process = loop ? process_labels(metrics, result) : NULL;
  for (size_t i = 0; process && i < G_N_ELEMENTS(QUANTILES); i++) {
    g_autofree char *labels = g_strdup_printf("%s,quantile=\"%s\"", process, QUANTILES[i]);
    if (g_tree_lookup(metrics->series[STEP], labels)) continue;
    add(metrics, STEP, labels,
        profile_step_quantile(loop->profile, g_ascii_strtod(QUANTILES[i], NULL)) / 1e6);
  }
}

static void append_family(GString *out, Family family, GTree *series) {
  const char *name = FAMILIES[family].name;
  if (FAMILIES[family].type) {
    g_string_append_printf(out, "# HELP gpuguard_%s %s\n# TYPE gpuguard_%s %s\n", name,
                           FAMILIES[family].help, name, FAMILIES[family].type);
  }
  for (GTreeNode *node = g_tree_node_first(series); node; node = g_tree_node_next(node)) {
    const char *labels = g_tree_node_key(node);
    char value[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(value, sizeof value, "%.15g", *(double *)g_tree_node_value(node));
    g_string_append_printf(out, "gpuguard_%s%s%s%s %s\n", name, *labels ? "{" : "", labels,
                           *labels ? "}" : "", value);
  }
}

// A source that is missing from one update may be back in the next.
static void keep_marks(Metrics *metrics) {
  enum { MAX_MARKS = 1 << 16 };
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, metrics->previous);
  for (void *key, *value; g_hash_table_size(metrics->highest) < MAX_MARKS &&
                          g_hash_table_iter_next(&iterator, &key, &value);) {
    if (g_hash_table_contains(metrics->highest, key)) continue;
    g_hash_table_iter_steal(&iterator);
    g_hash_table_insert(metrics->highest, key, value);
  }
  g_clear_pointer(&metrics->previous, g_hash_table_unref);
}

GString *metrics_update(Metrics *metrics, const Job *totals, const Job *recent, bool hangs) {
  for (Family family = 0; family < FAMILY_COUNT; family++)
    if (!FAMILIES[family].counts) g_tree_remove_all(metrics->series[family]);
  metrics->previous = metrics->highest;
  metrics->highest = table_new();
  add(metrics, PROCESSES, "", 0);
  add(metrics, HANG, "", hangs);
  add(metrics, SEEN, "", job_seen_share(totals));
  for (guint i = 0; i < totals->results->len; i++) add_totals(metrics, job_result(totals, i));
  for (guint i = 0; i < recent->results->len; i++)
    add_quantiles(metrics, job_result(recent, i), totals);
  keep_marks(metrics);
  GString *page = g_string_new("");
  for (Family family = 0; family < FAMILY_COUNT; family++)
    append_family(page, family, metrics->series[family]);
  return page;
}
