// SARIF 2.1.0, for code scanning. Section numbers are those of the OASIS standard.
#include <string.h>

#include "report/baseline.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/rules.h"
#include "report/writers.h"

#define SCHEMA_URI                                                      \
  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/" \
  "sarif-schema-2.1.0.json"
#define SOURCE_ROOT "%SRCROOT%"

// Single braces would be placeholders (3.11.5), and `a[i](x)` would be a link (3.11.6).
static json_t *message_of(const char *text) {
  g_autoptr(GString) escaped = g_string_new(text);
  g_string_replace(escaped, "{", "{{", 0);
  g_string_replace(escaped, "}", "}}", 0);
  if (strstr(escaped->str, "](")) {
    g_string_replace(escaped, "[", "\\[", 0);
    g_string_replace(escaped, "]", "\\]", 0);
  }
  return json_pack("{so}", "text", json_text(escaped->str));
}

static json_t *uri_of(const char *path) {
  g_autofree char *encoded = g_uri_escape_string(path, "/", FALSE);
  return json_sprintf("%s%s", *path == '/' ? "file://" : "", encoded);
}

// Takes the region, which may be NULL.
static json_t *location_of(const char *root, const char *absolute, json_t *region) {
  const char *path = absolute ? path_from(root, absolute) : "";
  return json_pack("{s{s{so ss*} so*}}", "physicalLocation", "artifactLocation", "uri",
                   uri_of(path), "uriBaseId", *path == '/' ? NULL : SOURCE_ROOT, "region", region);
}

// A line of a notebook's cell is not a line of its file. The message gives it.
static json_t *line_region(int cell, int line) {
  return line > 0 ? json_pack("{si}", "startLine", cell ? 1 : line) : NULL;
}

static json_t *region_of(const Finding *finding) {
  json_t *region = line_region(finding->cell, finding->line);
  if (!region || finding->cell) return region;
  json_object_set_new(region, "endLine", json_integer(MAX(finding->end_line, finding->line)));
  if (finding->column > 0) {
    json_object_set_new(region, "startColumn", json_integer(finding->column));
    json_object_set_new(region, "endColumn", json_integer(finding_end_column(finding)));
  }
  return region;
}

static json_t *code_flows_of(const char *root, const Finding *finding) {
  if (!finding->trace->len) return NULL;
  json_t *steps = json_array();
  for (guint i = 0; i < finding->trace->len; i++) {
    const TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    json_t *location = location_of(root, step->path, line_region(step->cell, step->line));
    json_object_set_new(location, "message", message_of(step->note));
    json_array_append_new(steps, json_pack("{so}", "location", location));
  }
  return json_pack("[{s[{so}]}]", "threadFlows", "locations", steps);
}

// What a baseline knows a finding by, and its number among those that are alike (3.27.17). GitHub
// reads only the second key. Its upload makes that from the line, which serves unless there is
// none.
static json_t *fingerprints_of(const char *root, const Finding *finding, GHashTable *seen) {
  g_autofree char *line = line_fingerprint(finding->source);
  g_autofree char *identity =
      g_strjoin("\n", finding->rule, finding->path ? path_from(root, finding->path) : "",
                finding->scope ? finding->scope : "", line, NULL);
  char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
  int number = GPOINTER_TO_INT(g_hash_table_lookup(seen, hash)) + 1;
  g_autofree char *value = g_strdup_printf("%.16s:%d", hash, number);
  g_hash_table_insert(seen, hash, GINT_TO_POINTER(number));
  return json_pack("{ss ss*}", "gpuguard/v1", value, "primaryLocationLineHash",
                   finding->cell || finding->line < 1 ? value : NULL);
}

// The run still counts as successful, since GitHub refuses all the results of one that is not.
static json_t *invocation_of(const Report *report) {
  json_t *notifications = json_array();
  for (guint i = 0; i < report->skipped->len; i++) {
    const Skip *skip = &g_array_index(report->skipped, Skip, i);
    g_autofree char *text = skip_describe(skip, report->root);
    json_t *places =
        skip->path ? json_pack("[o]", location_of(report->root, skip->path, NULL)) : NULL;
    json_array_append_new(notifications, json_pack("{ss so so*}", "level", "error", "message",
                                                   message_of(text), "locations", places));
  }
  return json_pack("{sb so}", "executionSuccessful", true, "toolExecutionNotifications",
                   notifications);
}

static json_t *result_of(const char *root, const Finding *finding, GHashTable *seen) {
  g_autofree char *message = finding_full_message(finding);
  const Rule *rule = rule_find(finding->rule);
  return json_pack("{ss si ss so s[o] so so* so*}", "ruleId", finding->rule, "ruleIndex",
                   rule ? (int)(rule - RULES) : -1, "level", severity_name(finding->severity),
                   "message", message_of(message), "locations",
                   location_of(root, finding->path, region_of(finding)), "partialFingerprints",
                   fingerprints_of(root, finding, seen), "codeFlows", code_flows_of(root, finding),
                   "properties", finding_further_fields(finding));
}

static json_t *rule_descriptors(void) {
  json_t *rules = json_array();
  for (const Rule *rule = RULES; rule < RULES + RULE_COUNT; rule++) {
    json_array_append_new(
        rules, json_pack("{ss so so s{ss ss}}", "id", rule->id, "shortDescription",
                         message_of(rule->summary), "fullDescription", message_of(rule->summary),
                         "help", "text", rule->explanation, "markdown", rule->explanation));
  }
  return rules;
}

void write_sarif(GString *out, const Report *report) {
  json_t *results = json_array();
  g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < report->findings->len; i++) {
    json_array_append_new(results, result_of(report->root, report->findings->pdata[i], seen));
  }
  g_autofree char *root =
      g_build_filename(report->root ? report->root : working_directory(), "/", NULL);
  json_t *run =
      json_pack("{s{s{ss ss so}} s{s{so}} ss s[o] so}", "tool", "driver", "name", "gpuguard",
                "version", GG_VERSION, "rules", rule_descriptors(), "originalUriBaseIds",
                SOURCE_ROOT, "uri", uri_of(root), "columnKind", "unicodeCodePoints", "invocations",
                invocation_of(report), "results", results);
  json_auto_t *log =
      json_pack("{ss ss s[o]}", "$schema", SCHEMA_URI, "version", "2.1.0", "runs", run);
  append_json(out, log, JSON_INDENT(1));
  g_string_append_c(out, '\n');
}
