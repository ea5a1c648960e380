// The times in a JSON report of `run`. Reports of 0.1.0 have a step time and stalls, but no ledger.
#include "log/command_line.h"
#include "report/baseline.h"
#include "report/error.h"
#include "run/profile/job.h"
#include "run/view/compare/compare.h"

typedef struct {
  SavedRun *run;
  GHashTable *rows;  // "breakdown name path line" → index in its shares, plus 1
  const char *bad;   // a field whose value makes no sense
} Reader;

static double number(Reader *reader, const json_t *object, const char *key) {
  const json_t *field = json_object_get(object, key);
  double value = json_number_value(field);
  if (!field || (json_is_number(field) && value >= 0 && value < 1e18)) return value;
  reader->bad = key;
  return 0;
}

static const json_t *list(Reader *reader, const json_t *object, const char *key) {
  const json_t *field = json_object_get(object, key);
  if (field && !json_is_array(field)) reader->bad = key;
  return field;
}

static const char *text(const json_t *object, const char *key) {
  return g_intern_string(json_string_value(json_object_get(object, key)) ?: "");
}

// A line may have a row for each GPU, and for each line of a library below it.
static void add_share(Reader *reader, Breakdown breakdown, const json_t *entry, double us) {
  GArray *shares = reader->run->shares[breakdown];
  g_autofree char *fingerprint = line_fingerprint(text(entry, "source"));
  Share share = {text(entry, breakdown == BY_KERNEL ? "kernel" : "rule"), text(entry, "path"),
                 g_intern_string(fingerprint),
                 .line = (int)MIN(number(reader, entry, "line"), G_MAXINT)};
  g_autofree char *key =
      g_strdup_printf("%d %p %p %d", breakdown, (void *)share.name, (void *)share.path, share.line);
  guint index = GPOINTER_TO_UINT(g_hash_table_lookup(reader->rows, key));
  if (!index) {
    index = g_array_append_val(shares, share)->len;
    g_hash_table_insert(reader->rows, g_steal_pointer(&key), GUINT_TO_POINTER(index));
  }
  g_array_index(shares, Share, index - 1).us += us;
  g_array_index(shares, Share, index - 1).calls += number(reader, entry, "calls");
}

// The findings lack what was accepted; the devices' causes don't.
static void read_ledger(Reader *reader, const json_t *summary) {
  for (Breakdown breakdown = BY_CAUSE; breakdown <= BY_KERNEL; breakdown++)
    reader->run->shares[breakdown] = g_array_new(FALSE, FALSE, sizeof(Share));
  const json_t *devices = list(reader, summary, "devices"), *device, *entry;
  double count = (double)json_array_size(devices), unexplained_us = 0;
  size_t i, j;
  json_array_foreach(devices, i, device) {
    const json_t *causes = list(reader, device, "causes");
    json_array_foreach(causes, j, entry)
        add_share(reader, BY_CAUSE, entry, number(reader, entry, "idle_us") / count);
    unexplained_us += number(reader, device, "unexplained_idle_us") / count;
  }
  const char *none = g_intern_string("");
  Share unexplained = {g_intern_string("unexplained"), none, none, .us = unexplained_us};
  g_array_append_val(reader->run->shares[BY_CAUSE], unexplained);
  const json_t *times = list(reader, summary, "gpu_time");
  json_array_foreach(times, i, entry) {
    add_share(reader, json_object_get(entry, "kernel") ? BY_KERNEL : BY_LINE, entry,
              number(reader, entry, "us"));
  }
}

static void read_stalls(Reader *reader, const json_t *findings) {
  reader->run->shares[BY_STALL] = g_array_new(FALSE, FALSE, sizeof(Share));
  const json_t *finding;
  size_t i;
  json_array_foreach(findings, i, finding) {
    double us = number(reader, finding, "blocked_us");
    if (us > 0) add_share(reader, BY_STALL, finding, us / reader->run->steps);
  }
}

static Estimate mean_in(Reader *reader, const json_t *object) {
  return (Estimate){number(reader, object, "step_us"), number(reader, object, "step_margin_us")};
}

static Quantile median_in(Reader *reader, const json_t *object) {
  return (Quantile){number(reader, object, "step_p50_us"),
                    number(reader, object, "step_p50_low_us"),
                    number(reader, object, "step_p50_high_us")};
}

static Quantile p90_in(Reader *reader, const json_t *object) {
  return (Quantile){number(reader, object, "step_p90_us"),
                    number(reader, object, "step_p90_low_us"),
                    number(reader, object, "step_p90_high_us")};
}

static void read_programs(Reader *reader, const json_t *summary) {
  const json_t *programs = list(reader, summary, "programs"), *entry;
  size_t i;
  json_array_foreach(programs, i, entry) {
    const char *command = text(entry, "command");
    Program program = {command_program(command), g_intern_string(strstr(command, ARGUMENTS_MARK)),
                       mean_in(reader, entry),   median_in(reader, entry),
                       p90_in(reader, entry),    number(reader, entry, "steady_us")};
    g_array_append_val(reader->run->programs, program);
  }
}

static bool is_of_a_part(const json_t *summary) {
  const json_t *share = json_object_get(summary, "seen_share");
  return json_is_true(json_object_get(summary, "partial")) ||
         json_integer_value(json_object_get(summary, "exit_status")) ||
         json_is_true(json_object_get(summary, "window")) ||
         json_is_true(json_object_get(summary, "open")) || (share && json_number_value(share) < 1);
}

SavedRun *saved_run_read(const char *path, json_t *summary, const json_t *findings,
                         GError **error) {
  g_autoptr(SavedRun) run = g_new0(SavedRun, 1);
  g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  Reader reader = {run, rows, NULL};
  *run = (SavedRun){path,
                    json_incref(summary),
                    mean_in(&reader, summary),
                    median_in(&reader, summary),
                    p90_in(&reader, summary),
                    .programs = g_array_new(FALSE, FALSE, sizeof(Program)),
                    .idle_us = number(&reader, summary, "gpu_idle_us"),
                    .steps = number(&reader, summary, "steps"),
                    .calls = number(&reader, summary, "calls"),
                    .has_ledger = json_object_get(summary, "devices"),
                    .has_margins = json_object_get(summary, "step_margin_us"),
                    .partial = is_of_a_part(summary),
                    .lacks_findings = number(&reader, summary, "baselined") > 0};
  read_programs(&reader, summary);
  if (run->has_ledger) read_ledger(&reader, summary);
  if (findings && run->steps >= 1) read_stalls(&reader, findings);
  if (reader.bad) {
    error_set(error, "%s is damaged: a field \"%s\" has a value that no run gives", path,
              reader.bad);
  } else if (run->steps < 1) {
    error_set(error, "%s has no steady state, and so no steps to compare", path);
  } else {
    return g_steal_pointer(&run);
  }
  return NULL;
}

SavedRun *saved_run_load(const char *path, GError **error) {
  if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
    error_set(error, "%s is a folder: for its report, use `gpuguard report --format json -o FILE`",
              path);
    return NULL;
  }
  json_auto_t *document = saved_report_load(path, "run", error);
  if (!document) return NULL;
  json_t *summary = json_object_get(document, "summary");
  if (summary) return saved_run_read(path, summary, json_object_get(document, "findings"), error);
  error_set(error, "%s lists findings, but no times: write a report with `run --format json -o`",
            path);
  return NULL;
}

void saved_run_free(SavedRun *run) {
  for (int i = 0; i < BREAKDOWN_COUNT; i++) g_clear_pointer(&run->shares[i], g_array_unref);
  g_array_unref(run->programs);
  json_decref(run->summary);
  g_free(run);
}
