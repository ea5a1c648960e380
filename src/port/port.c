// The five stages in order, and what their results come to.
#include "port/port.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/paths.h"
#include "base/save.h"
#include "port/analyze.h"
#include "port/events.h"
#include "port/fields.h"
#include "port/fixer.h"
#include "port/optimize.h"
#include "port/present/present.h"
#include "port/scan/scan.h"
#include "port/translate/translate.h"
#include "port/tree.h"
#include "report/error.h"
#include "report/files.h"

#define PATCH_NAME "gpuguard.patch"

struct Port {
  const PortOptions *options;
  char *out;  // absolute, or NULL
  Sources *sources;
  json_t *analysis;
  Verifier *verifier;
};

PortOptions port_default_options(void) {
  return (PortOptions){.rate = 100,
                       .tolerance = 1e-5,
                       .timeout = 20,
                       .retries = 2,
                       .jobs = (int)g_get_num_processors()};
}

static bool check_output_folder(const Port *port, GError **error) {
  const char *given = port->options->out;
  if (!port->out || !g_file_test(port->out, G_FILE_TEST_EXISTS)) return true;
  g_autoptr(GDir) listing = g_dir_open(port->out, 0, NULL);
  if (!listing) return error_set(error, "%s exists and is not a folder that can be read", given);
  if (g_dir_read_name(listing) && !port->options->force) {
    return error_set(
        error, "%s exists and is not empty; choose another folder, or add --force to write into it",
        given);
  }
  return true;
}

// Whether the file starts as gpuguard's own patches, pages, reports and baselines do.
static bool is_earlier_output(const char *path) {
  char start[400] = "";
  FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
  if (!file) return false;
  size_t size = fread(start, 1, sizeof start - 1, file);
  (void)fclose(file);
  return !size ||
         g_regex_match_simple(
             "\\A(Analysis \\(estimated\\): |--- a/|<!doctype html>.*<title>gpuguard port<|"
             "\\{.*(\"tool\": ?\"port\"|\"name\": ?\"gpuguard\"))",
             start, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

static void add_named(GArray *files, const char *path, const char *role) {
  g_array_append_vals(files, &(NamedFile){path, role}, 1);
}

static bool check_output_files(const Port *port, GError **error) {
  const PortOptions *options = port->options;
  const Sources *sources = port->sources;
  const NamedFile outputs[] = {{options->patch, "--patch"},
                               {options->html, "--html"},
                               {options->report, "-o"},
                               {options->write_baseline, "--write-baseline"}};
  g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(NamedFile));
  FOR_EACH(PortFile, file, sources->files) add_named(inputs, file->path, "an input");
  FOR_EACH(OtherFile, other, sources->others) {
    // The patch or the report of an earlier run may lie in the folder.
    bool is_output = false;
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
      is_output |= outputs[i].path && path_is_same_file(outputs[i].path, other->path);
    if (is_output && !is_earlier_output(other->path)) add_named(inputs, other->path, "an input");
  }
  add_named(inputs, sources->compile_commands, "an input");
  add_named(inputs, options->expect, "--expect");
  // A baseline may be read and written again, but nothing else may replace it.
  if (!options->write_baseline) add_named(inputs, options->baseline, "--baseline");
  return files_check_outputs(outputs, G_N_ELEMENTS(outputs), (NamedFile *)(void *)inputs->data,
                             inputs->len, error);
}

// The port's own files replace links, so only the output folder's place matters.
static bool check_port_spares_inputs(const Port *port, GError **error) {
  g_autofree char *out = port->out ? realpath(port->out, NULL) : NULL;
  if (!out) return true;
  g_autoptr(GPtrArray) names = tree_names(port->sources);
  g_autoptr(GHashTable) inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *root = realpath(port->sources->root, NULL);
  FOR_EACH(char, name, names) {
    g_autofree char *path = g_build_filename(port->sources->root, name, NULL);
    g_hash_table_add(inputs, g_build_filename(root ?: "", name, NULL));
    g_hash_table_add(inputs, realpath(path, NULL) ?: g_strdup(path));
  }
  const char *others[] = {port->options->expect, port->options->baseline};
  for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
    if (others[i]) g_hash_table_add(inputs, realpath(others[i], NULL) ?: g_strdup(others[i]));
  }
  g_ptr_array_add(names, PATCH_NAME);
  FOR_EACH(char, name, names) {
    g_autofree char *target = g_build_filename(out, name, NULL);
    if (g_hash_table_contains(inputs, target))
      return error_set(error, "writing %s would overwrite an input", path_shorten(target));
  }
  return true;
}

static bool run_analyze(Port *port, GError **error) {
  if (!check_output_folder(port, error)) return false;
  SourceRequest request = {port->options->paths, port->out, port->options->compile_commands};
  port->sources = sources_load(&request, error);
  if (!port->sources || !check_output_files(port, error) || !check_port_spares_inputs(port, error))
    return false;
  FOR_EACH(PortFile, file, port->sources->files) {
    field_set_text(file->entry, "path", path_shorten(file->path));
    json_object_update_new(file->entry, json_pack("{sn,sn,sn,sn,sb}", "compiled", "ran", "matched",
                                                  "stdout", "verified", false));
  }
  port->analysis = analyze_sources(port->sources);
  return true;
}

static bool run_scan(Port *port, GError **error) {
  (void)error;
  scan_sources(port->sources);
  if (port->options->scan_only) sources_set_withheld_apart(port->sources);
  return true;
}

static bool run_translate(Port *port, GError **error) {
  translate_sources(port->sources, port->options->rename_only);
  sources_set_withheld_apart(port->sources);
  return analyze_difficulty(port->analysis, port->sources, port->options, error);
}

static bool run_verify(Port *port, GError **error) {
  port->verifier = verifier_new(port->sources, port->options, error);
  if (!port->verifier) return false;
  verifier_check_all(port->verifier);
  if (port->options->fixer) fixer_run(port->sources, port->verifier, port->options);
  return true;
}

static bool run_optimize(Port *port, GError **error) {
  (void)error;
  optimize_sources(port->sources, port->verifier, port->options);
  return true;
}

static const char *first_failure(const Port *port) {
  FOR_EACH(PortFile, file, port->sources->files) {
    if (!field_true(file->entry, "verified") && !field_is(file->entry, "status", "not-run"))
      return field_text(file->entry, "reason");
  }
  return NULL;
}

static bool run_stages(Port *port, GError **error) {
  const PortOptions *options = port->options;
  const struct {
    const char *name;
    bool wanted;
    bool (*run)(Port *, GError **);
  } stages[] = {
      {"analyze", true, run_analyze},
      {"scan", true, run_scan},
      {"translate", !options->scan_only, run_translate},
      {"verify", options->verify, run_verify},
      {"optimize", !options->scan_only && !options->no_optimize, run_optimize},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
    if (stages[i].wanted) event_emit(options, stages[i].name, "waiting", NULL);
  }
  for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
    if (!stages[i].wanted) continue;
    event_emit(options, stages[i].name, "running", NULL);
    bool ran = stages[i].run(port, error);
    const char *failure = !ran                          ? (*error)->message
                          : stages[i].run == run_verify ? first_failure(port)
                                                        : NULL;
    event_emit(options, stages[i].name, failure ? "failed" : "done", failure);
    if (!ran) return false;
  }
  return true;
}

static void record_changes(PortFile *file, json_t *totals) {
  json_t *changes = json_array();
  for (unsigned i = 0; i < file->changes->len; i++) {
    const Change *change = &g_array_index(file->changes, Change, i);
    Text old = {file->tokens->source.start + change->start, change->end - change->start};
    json_array_append_new(
        changes, json_pack("{si,so,so,ss,ss}", "line", file_line_of(file, change->start), "old",
                           json_take_text(text_dup(old)), "new", json_text(change->text),
                           "confidence", change->confidence, "source", change->source));
  }
  json_object_set_new(file->entry, "changes", changes);
  field_add(totals, "changes", file->changes->len);
  field_add(totals, "fixer_changes",
            (json_int_t)json_array_size(
                json_object_get(json_object_get(file->entry, "fixer"), "changes")));
}

static void report_verdict(PortFile *file) {
  if (field_true(file->entry, "verified") ||
      (file->is_header && !json_object_get(file->entry, "runs")))
    return;
  Severity severity = verdict_is_failure(file->entry)              ? SEVERITY_ERROR
                      : field_is(file->entry, "status", "not-run") ? SEVERITY_NOTE
                                                                   : SEVERITY_WARNING;
  g_autofree char *message = g_strconcat("not verified: ", field_text(file->entry, "reason"), NULL);
  Finding *finding = file_report(file, "port-unverified", severity, -1, -1, false, message,
                                 verdict_advice(file->entry));
  json_object_set(finding->extra, "origin", json_object_get(file->entry, "origin"));
}

// The input still has a risk that the port has fixed, so every format shows its place. As a note,
// it does not fail the run.
static void mark_fixed(Finding *finding, const char *by, json_t *fixed) {
  json_array_append_new(fixed, json_pack("{ss,ss,si,so,ss}", "rule", finding->rule, "risk",
                                         risk_name(finding->severity), "line", finding->line,
                                         "message", json_text(finding->message), "by", by));
  field_set_text(finding->extra, "fixed_by", by);
  g_autofree char *message = finding->message;
  finding->message = g_strconcat("fixed in the port: ", message, NULL);
  g_free(finding->hint);
  finding->hint = g_strdup("Nothing to do: the patch shows the change.");
  finding->severity = SEVERITY_NOTE;
}

static void move_findings(const Port *port, PortFile *file, Report *report, json_t *totals) {
  bool has_port = port->out || port->options->patch || port->verifier;
  bool fixes_hold = has_port && !verdict_is_wrong_result(file->entry);
  json_t *fixed = json_array();
  gsize count;
  g_autofree Finding **findings = (Finding **)g_ptr_array_steal(file->findings, &count);
  for (gsize i = 0; i < count; i++) {
    Finding *finding = findings[i];
    if (fixes_hold && risk_is_fixable(finding)) {
      mark_fixed(finding, "gpuguard", fixed);
    } else if (risk_is_fixed(finding)) {
      mark_fixed(finding, "fixer", fixed);
    }
    report_add(report, finding);
  }
  field_add(totals, "fixed", (json_int_t)json_array_size(fixed));
  json_object_set_new(file->entry, "fixed", fixed);
}

static void summarize(const Port *port, Report *report) {
  json_t *files = json_array(), *totals = json_object();
  FOR_EACH(PortFile, file, port->sources->files) {
    field_add(totals, "files", 1);
    field_add(totals, "lines", field_count(file->entry, "lines"));
    if (file->changes) record_changes(file, totals);
    if (port->out)
      json_object_set_new(
          file->entry, "output",
          json_take_text(g_build_filename(path_shorten(port->out), file->name, NULL)));
    if (port->verifier) report_verdict(file);
    move_findings(port, file, report, totals);
    static const char *const counted[] = {"compiled", "ran", "matched", "verified"};
    for (size_t i = 0; port->verifier && i < G_N_ELEMENTS(counted); i++)
      field_add(totals, counted[i], field_true(file->entry, counted[i]));
    json_array_append(files, file->entry);
  }
  gsize count;
  g_autofree Finding **rest = (Finding **)g_ptr_array_steal(port->sources->findings, &count);
  for (gsize i = 0; i < count; i++) report_add(report, rest[i]);
  json_object_update_new(report->summary, json_pack("{sO,so,so}", "analysis", port->analysis,
                                                    "totals", totals, "files", files));
}

Port *port_run(const PortOptions *options, Report *report, GError **error) {
  g_autoptr(Port) port = g_new0(Port, 1);
  port->options = options;
  port->out = options->out ? g_canonicalize_filename(options->out, NULL) : NULL;
  if (!run_stages(port, error)) return NULL;
  summarize(port, report);
  return g_steal_pointer(&port);
}

static bool write_contents(const Port *port, const char *folder, const GString *patch,
                           GError **error) {
  if (!tree_write(port->sources, TREE_PORTED, folder, error)) return false;
  return !patch->len || port->options->patch ||
         tree_write_with_mode(folder, PATCH_NAME, text_of_string(patch),
                              tree_quoting_mode(port->sources) & ~(S_IWGRP | S_IWOTH), error);
}

// A new folder appears whole or not at all.
static bool write_folder(const Port *port, const GString *patch, GError **error) {
  if (g_file_test(port->out, G_FILE_TEST_EXISTS))
    return write_contents(port, port->out, patch, error);
  g_autofree char *parent = g_path_get_dirname(port->out),
                  *draft = g_strconcat(port->out, ".XXXXXX", NULL);
  GStatBuf root;
  int mode = g_stat(port->sources->root, &root) == 0 ? (int)(root.st_mode & 0777) | S_IRWXU : 0700;
  if (g_mkdir_with_parents(parent, 0777) || !g_mkdtemp_full(draft, mode)) {
    return error_set(error, "cannot create %s: %s", port->options->out, g_strerror(errno));
  }
  bool written = write_contents(port, draft, patch, error) &&
                 (g_rename(draft, port->out) == 0 ||
                  error_set(error, "cannot create %s: %s", port->options->out, g_strerror(errno)));
  if (!written) tree_remove(draft);
  return written;
}

static bool write_quoting(const Port *port, const char *path, const GString *text, GError **error) {
  SaveOptions options = {.mode = tree_quoting_mode(port->sources)};
  int cause = save_bytes(path, text->str, text->len, options);
  return !cause || error_set(error, "cannot write %s: %s", path, save_strerror(cause));
}

bool port_write(Port *port, Report *report, GError **error) {
  const PortOptions *options = port->options;
  // The project's configuration may have raised their rule.
  FOR_EACH(Finding, finding, report->findings) {
    if (risk_is_fixed(finding)) finding->severity = SEVERITY_NOTE;
  }
  g_autoptr(GString) patch = g_string_new("");
  if (port->out || options->patch) tree_append_patch(patch, port->sources);
  if (port->out && !write_folder(port, patch, error)) return false;
  if (options->patch && !write_quoting(port, options->patch, patch, error)) return false;
  present_text(report, options);
  if (!options->html) return true;
  g_autoptr(GString) page = present_html(report, port->sources);
  return write_quoting(port, options->html, page, error);
}

const char *port_missing_tool(const Port *port) {
  return port->verifier ? verifier_missing_tool(port->verifier) : NULL;
}

void port_free(Port *port) {
  if (port->verifier) verifier_free(port->verifier);
  if (port->sources) sources_free(port->sources);
  json_decref(port->analysis);
  g_free(port->out);
  g_free(port);
}
