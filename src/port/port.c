// The five stages in order, and what their results come to.
#include "port/port.h"

#include <math.h>
#include <string.h>

#include "base/pool.h"
#include "port/events.h"
#include "port/fixer.h"
#include "port/optimize.h"
#include "port/outputs.h"
#include "port/scan/scan.h"
#include "port/translate/builds/build.h"
#include "port/translate/translate.h"

struct Port {
  PortResult result;
  Verifier *verifier;
};

PortOptions port_default_options(void) {
  return (PortOptions){
      .rate = 100, .tolerance = 1e-5, .timeout = NAN, .retries = 2, .jobs = (int)usable_cores()};
}

static bool run_analyze(Port *port, GError **error) {
  PortResult *result = &port->result;
  if (!outputs_check_folder(result, error)) return false;
  SourceRequest request = {result->options->paths, result->out, result->options->compile_commands};
  result->sources = sources_load(&request, error);
  if (!result->sources || !outputs_spare_inputs(result, error)) return false;
  analyze_sources(&result->analysis, result->sources);
  return true;
}

static bool run_scan(Port *port, GError **error) {
  (void)error;
  scan_sources(port->result.sources);
  if (port->result.options->scan_only) sources_set_withheld_apart(port->result.sources);
  return true;
}

static bool run_translate(Port *port, GError **error) {
  PortResult *result = &port->result;
  translate_sources(result->sources, result->options->rename_only);
  sources_set_withheld_apart(result->sources);
  return translate_builds(result->sources, result->options->arch, error) &&
         analyze_difficulty(&result->analysis, result->sources, result->options, error);
}

static bool run_verify(Port *port, GError **error) {
  const PortOptions *options = port->result.options;
  port->verifier = verifier_new(port->result.sources, options, error);
  if (!port->verifier) return false;
  verifier_check_all(port->verifier);
  if (options->fixer) fixer_run(port->result.sources, port->verifier, options);
  return true;
}

static bool run_optimize(Port *port, GError **error) {
  (void)error;
  optimize_sources(port->result.sources, port->verifier, port->result.options);
  return true;
}

static const char *first_failure(const Port *port) {
  FOR_EACH(PortFile, file, port->result.sources->files) {
    Status status = file->verdict.status;
    if (status != STATUS_VERIFIED && status != STATUS_NOT_RUN) return file->verdict.reason;
  }
  return NULL;
}

static bool run_stages(Port *port, GError **error) {
  const PortOptions *options = port->result.options;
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

// The line of the original from which a line of the port comes.
static int original_line(const PortFile *file, int ported_line) {
  int added = 0;
  FOR_ITEMS(Change, change, file->changes) {
    int line = file_line_of(file, change->start);
    if (change->start != change->end) continue;  // a replacement keeps its line breaks
    for (const char *at = change->text; (at = strchr(at, '\n')); at++) {
      if (line + added >= ported_line) return MAX(ported_line - added, 1);
      added++;
    }
  }
  return MAX(ported_line - added, 1);
}

static void report_verdict(PortFile *file) {
  const Verdict *verdict = &file->verdict;
  bool speaks_for_itself = !file->is_header || (verdict->outcome && !verdict->part_of &&
                                                verdict->outcome->compared_by != BY_TEST);
  if (verdict->status == STATUS_VERIFIED && verdict->outcome && verdict->outcome->copies_differ &&
      !verdict->part_of) {
    file_report(file, "port-unverified", SEVERITY_WARNING, -1, -1, false,
                "the port prints the same, but its kernels give other bytes",
                "The order of atomics can do that. Make sure that the program prints or checks its "
                "results.")
        ->origin = verdict->origin;
  }
  if (verdict->status == STATUS_VERIFIED || !speaks_for_itself) return;
  Severity severity = status_is_failure(verdict->status)  ? SEVERITY_ERROR
                      : verdict->status == STATUS_NOT_RUN ? SEVERITY_NOTE
                                                          : SEVERITY_WARNING;
  g_autofree char *message =
      g_strconcat(verdict->status == STATUS_SAMPLED ? "only partly verified: " : "not verified: ",
                  verdict->reason, NULL);
  Risk *risk = file_report(file, "port-unverified", severity, -1, -1, false, message,
                           status_advice(verdict->status));
  risk->origin = verdict->origin;
  if (verdict->status == STATUS_NOT_COMPILED && verdict->is_unit && !file->fixer.edits)
    risk->finding.line = original_line(file, verdict->compilation->error_line);
}

// The input still has a risk that the port has fixed, so every format shows its place. As a note,
// it does not fail the run.
static void reword_as_fixed(Finding *finding) {
  g_autofree char *message = finding->message;
  finding->message = g_strconcat("fixed in the port: ", message, NULL);
  g_free(finding->hint);
  finding->hint = g_strdup("Nothing to do: the patch shows the change.");
  finding->severity = SEVERITY_NOTE;
}

static void move_risks(GPtrArray *risks, Report *report) {
  gsize count;
  g_autofree Risk **moved = (Risk **)g_ptr_array_steal(risks, &count);
  for (gsize i = 0; i < count; i++) {
    if (moved[i]->fixed_by) reword_as_fixed(&moved[i]->finding);
    report_add(report, &moved[i]->finding);
  }
}

static void settle_file(const Port *port, PortFile *file, Totals *totals) {
  const Verdict *verdict = &file->verdict;
  bool has_port = port->result.out || port->result.options->patch || port->verifier;
  if (port->verifier) report_verdict(file);
  FOR_EACH(Risk, risk, file->risks) {
    if (has_port && risk->fixable && !status_is_wrong_result(verdict->status))
      risk->fixed_by = "gpuguard";
    file->fixed += risk->fixed_by != NULL;
  }
  totals->lines += (int)file->line_starts->len;
  totals->changes += file->changes ? (int)file->changes->len : 0;
  totals->fixer_changes += file->fixer.edits ? (int)file->fixer.edits->len : 0;
  totals->fixed += file->fixed;
  totals->compiled += verdict_compiled(verdict);
  totals->ran += verdict->outcome && verdict->outcome->ran;
  totals->matched += verdict->outcome && verdict->outcome->matched;
  totals->verified += verdict->status == STATUS_VERIFIED;
}

Port *port_run(const PortOptions *options, Report *report, GError **error) {
  g_autoptr(Port) port = g_new0(Port, 1);
  PortResult *result = &port->result;
  result->options = options;
  result->out = options->out ? g_canonicalize_filename(options->out, NULL) : NULL;
  if (!run_stages(port, error)) return NULL;
  FOR_EACH(PortFile, file, result->sources->files) settle_file(port, file, &result->totals);
  present_json(report, result);
  FOR_EACH(PortFile, file, result->sources->files) move_risks(file->risks, report);
  FOR_EACH(Risk, risk, result->sources->risks) {
    if (risk->is_unread)
      report_skip(report, risk->finding.path, "it is a link to source that is not ported");
  }
  move_risks(result->sources->risks, report);
  return g_steal_pointer(&port);
}

bool port_write(Port *port, Report *report, GError **error) {
  const PortResult *result = &port->result;
  // The project's configuration may have raised their rule.
  FOR_EACH(Finding, finding, report->findings) {
    if (finding_is_fixed(finding)) finding->severity = SEVERITY_NOTE;
  }
  if (!outputs_write_port(result, error)) return false;
  present_text(report, result);
  if (!result->options->html) return true;
  g_autoptr(GString) page = present_html(report, result->sources);
  return outputs_write_quoting(result, result->options->html, page, error);
}

const char *port_missing_tool(const Port *port) {
  return port->verifier ? verifier_missing_tool(port->verifier) : NULL;
}

void port_free(Port *port) {
  if (port->verifier) verifier_free(port->verifier);
  if (port->result.sources) sources_free(port->result.sources);
  analysis_clear(&port->result.analysis);
  g_free(port->result.out);
  g_free(port);
}
