#include "report/suppression.h"

#include <string.h>

Suppression *suppression_new(const char *path, int line, int column, int first_line, int last_line,
                             const char *reason) {
  Suppression *suppression = g_new(Suppression, 1);
  *suppression = (Suppression){g_strdup(path), line,      column,
                               first_line,     last_line, .reason = g_strdup(reason)};
  return suppression;
}

void suppression_free(Suppression *suppression) {
  g_free(suppression->path);
  g_free(suppression->reason);
  g_free(suppression);
}

static bool has_reason(const Suppression *suppression) {
  return suppression->reason && *suppression->reason;
}

typedef struct {
  GHashTable *by_line;  // "LINE PATH" to an array of the suppressions that cover it
  GHashTable *used;
} Coverage;

static char *line_key(const char *path, int line) {
  return g_strdup_printf("%d %s", line, path);
}

static void cover(Coverage *coverage, Suppression *suppression) {
  for (int line = suppression->first_line; line <= suppression->last_line; line++) {
    char *key = line_key(suppression->path, line);
    GPtrArray *covering = g_hash_table_lookup(coverage->by_line, key);
    if (covering) {
      g_free(key);
    } else {
      g_hash_table_insert(coverage->by_line, key, covering = g_ptr_array_new());
    }
    g_ptr_array_add(covering, suppression);
  }
}

static bool is_suppressed(Finding *finding, G_GNUC_UNUSED size_t index, void *data) {
  Coverage *coverage = data;
  g_autofree char *key = line_key(finding->path, finding->line);
  const GPtrArray *covering = g_hash_table_lookup(coverage->by_line, key);
  bool covered = false;
  for (guint i = 0; covering && i < covering->len; i++) {
    const Suppression *suppression = covering->pdata[i];
    // A wait that is accepted is just where a job that hangs will stand.
    if (strcmp(finding->rule, "hang") == 0 && !g_str_has_prefix(suppression->reason, "[run] hang"))
      continue;
    g_hash_table_add(coverage->used, covering->pdata[i]);
    covered = true;
  }
  return covered;
}

static void add_fault(Report *report, const Suppression *suppression, Severity severity,
                      const char *message, const char *hint) {
  Finding *finding = finding_new("bad-suppression", severity, suppression->path, suppression->line);
  finding->column = suppression->column;
  finding->end_column = suppression->column + (int)strlen("gpu-ok");
  finding->message = g_strdup(message);
  finding->hint = g_strdup(hint);
  report_add(report, finding);
}

static void audit_suppression(Report *report, const Suppression *suppression, bool used) {
  if (!has_reason(suppression)) {
    add_fault(report, suppression, SEVERITY_ERROR, "gpu-ok gives no reason, so it has no effect",
              "say why the stall is acceptable: `gpu-ok: reason`");
  } else if (suppression->forbidden) {
    add_fault(report, suppression, SEVERITY_ERROR, "new gpu-ok comments are forbidden here",
              "remove the stall, or ask for `new_suppressions: true` in .gpuguard.yaml");
  } else if (!used && !suppression->covers_call && !suppression->may_serve_others &&
             !g_str_has_prefix(suppression->reason, "[run]") &&
             !g_str_has_prefix(suppression->reason, "[port]")) {
    add_fault(report, suppression, SEVERITY_WARNING, "gpu-ok has nothing to suppress",
              "remove it; if it is for another command, begin the reason with [run] or [port]");
  }
}

size_t suppressions_apply(const GPtrArray *suppressions, Report *report, bool audit) {
  if (!suppressions || !suppressions->len) return 0;
  g_autoptr(GHashTable) by_line =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
  g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
  Coverage coverage = {by_line, used};
  for (guint i = 0; i < suppressions->len; i++) {
    if (has_reason(suppressions->pdata[i])) cover(&coverage, suppressions->pdata[i]);
  }
  size_t removed = report_drop(report, is_suppressed, &coverage);
  for (guint i = 0; audit && i < suppressions->len; i++) {
    const Suppression *suppression = suppressions->pdata[i];
    audit_suppression(report, suppression, g_hash_table_contains(used, suppression));
  }
  return removed;
}
