// Schema 1 of the report's summary, as docs/port.md gives it.
#include "port/present/present.h"
#include "port/translate/translate.h"
#include "port/tree.h"
#include "report/escape.h"
#include "report/files.h"

#define set json_object_set_new

static json_t *taken_text(char *text) {
  json_t *string = json_text(text);
  g_free(text);
  return string;
}

static json_t *names_json(const GPtrArray *names) {
  json_t *list = json_array();
  FOR_EACH(char, name, names) json_array_append_new(list, json_text(name));
  return list;
}

static gboolean add_api(void *name, void *calls, void *object) {
  set(object, name, json_integer(GPOINTER_TO_INT(calls)));
  return FALSE;
}

static json_t *effort_json(const Analysis *analysis, double rate) {
  json_t *each = json_object(), *counts = json_object();
  for (Term term = 0; term < TERM_COUNT; term++) {
    double count = analysis->counts[term];
    set(each, term_name(term), json_real(analysis->hours_each[term]));
    set(counts, term_name(term),
        term == TERM_KLOC ? json_real(count) : json_integer((json_int_t)count));
  }
  return json_pack("{ss,sf,sf,sf,ss,so,so}", "origin", "estimated", "hours", analysis->hours,
                   "rate", rate, "cost", analysis->cost, "formula", analysis->formula, "hours_each",
                   each, "counts", counts);
}

static json_t *analysis_json(const Analysis *analysis, double rate) {
  json_t *apis = json_object();
  g_tree_foreach(analysis->apis, add_api, apis);
  json_t *object = json_pack(
      "{ss,si,si,so,so,sb,ss,so}", "origin", "estimated", "lines", analysis->lines, "kernels",
      analysis->kernels, "apis", apis, "libraries", names_json(analysis->libraries), "multi_gpu",
      analysis->multi_gpu_reason != NULL, "bound", bound_name(analysis->bound), "bound_reason",
      json_text(analysis->bound_reason));
  if (analysis->multi_gpu_reason)
    set(object, "multi_gpu_reason", json_text(analysis->multi_gpu_reason));
  if (!analysis->difficulty) return object;
  json_t *predictions = json_array();
  FOR_ITEMS(Prediction, one, analysis->predictions) {
    json_array_append_new(
        predictions, json_pack("{ss,ss,ss,si,si}", "rule", one->rule, "cause", one->cause, "effect",
                               one->effect, "places", one->places, "fixable", one->fixable));
  }
  json_object_update_new(
      object, json_pack("{so,si,ss,ss,so,so}", "unsupported", names_json(analysis->unsupported),
                        "score", analysis->score, "difficulty", analysis->difficulty,
                        "difficulty_reason", analysis->difficulty_reason, "predictions",
                        predictions, "effort", effort_json(analysis, rate)));
  return object;
}

static json_t *resources_json(const Resources *resources) {
  static const char *const names[FIGURE_COUNT] = {"sgprs",     "vgprs",       "scratch_bytes",
                                                  "occupancy", "vgpr_spills", "lds_bytes"};
  json_t *object =
      json_pack("{so,ss}", "kernel", json_text(resources->kernel), "origin", "compiled");
  for (int i = 0; i < FIGURE_COUNT; i++) {
    if (resources->figures[i] >= 0) set(object, names[i], json_integer(resources->figures[i]));
  }
  return object;
}

static json_t *ratio_if_measured(double dividend, double divisor) {
  return (dividend > 0 && divisor > 0 ? json_real(dividend / divisor) : NULL)
             ?: json_string("not measured");
}

static json_t *performance_json(const Outcome *outcome) {
  Performance p = outcome ? outcome->performance : (Performance){0};
  return json_pack("{so,so,so,ss,ss*}", "kernel_ms", ratio_if_measured(p.kernel_ms, 1), "speedup",
                   ratio_if_measured(p.plain_kernel_ms, p.kernel_ms), "copy_gb_per_s",
                   ratio_if_measured(p.copy_bytes, p.copy_ms * 1e6), "bottleneck",
                   p.kernel_ms <= 0           ? "not measured"
                   : p.kernel_ms >= p.copy_ms ? "kernels"
                                              : "copies",
                   "origin", p.kernel_ms > 0 ? "amd-gpu" : NULL);
}

static json_t *runs_json(const Outcome *outcome) {
  json_t *runs = json_array();
  for (const RunRecord *run = outcome->runs; run < outcome->runs + outcome->run_count; run++) {
    json_t *object = json_pack("{ss,so,ss,sb}", "version", run->of_port ? "port" : "original",
                               "lanes", run->lanes ? json_integer(run->lanes) : json_null(),
                               "origin", run->lanes ? "emulated" : "amd-gpu", "ran", !run->reason);
    if (run->reason) {
      set(object, "reason", json_text(run->reason));
    } else {
      set(object, "checksum", json_sprintf("%016" G_GINT64_MODIFIER "x", (guint64)run->checksum));
      set(object, "exit_code", json_integer(run->exit_code));
    }
    if (run->compared) set(object, "matched", json_boolean(run->matched));
    json_array_append_new(runs, object);
  }
  return runs;
}

static void add_outcome(json_t *entry, const Outcome *outcome, bool is_own, double tolerance) {
  static const char *const comparisons[] = {NULL, "checksum", "downloads", "tolerance", "test"};
  json_object_update_new(
      entry, json_pack("{sb,sb,so,sf,ss*}", "ran", outcome->ran, "matched", outcome->matched,
                       "stdout", outcome->output ? json_text(outcome->output->str) : json_null(),
                       "tolerance", tolerance, "compared_by", comparisons[outcome->compared_by]));
  if (is_own) set(entry, "runs", runs_json(outcome));
  if (outcome->kernels_run) set(entry, "kernels_run", names_json(outcome->kernels_run));
}

static void add_verdict(json_t *entry, const PortFile *file, double tolerance) {
  const Verdict *verdict = &file->verdict;
  json_t *not_run = json_array();
  FOR_ITEMS(KernelFacts, kernel, file->kernels) {
    if (!outcome_ran_kernel(verdict->outcome, kernel->name))
      json_array_append_new(not_run, json_text(kernel->name));
  }
  json_object_update_new(
      entry,
      json_pack("{sb,sb,sb,ss,so,ss,so,so}", "compiled", verdict_compiled(verdict), "ran", false,
                "matched", false, "status", status_name(verdict->status), "reason",
                json_text(verdict->reason), "origin", evidence_name(verdict->origin), "performance",
                performance_json(verdict->outcome), "kernels_not_run", not_run));
  if (verdict->outcome) add_outcome(entry, verdict->outcome, !verdict->part_of, tolerance);
  if (verdict->part_of) set(entry, "part_of", json_text(path_shorten(verdict->part_of)));
  if (!verdict->is_unit || !verdict_compiled(verdict)) return;
  json_t *resources = json_array();
  FOR_ITEMS(Resources, one, verdict->compilation->resources)
  json_array_append_new(resources, resources_json(one));
  set(entry, "resources", resources);
}

static json_t *optimization_json(const PortFile *file) {
  static const char *const kinds[] = {"launch-bounds", "lds-padding", "block-size"};
  json_t *proposals = json_array();
  FOR_ITEMS(Proposal, proposal, file->optimization.proposals) {
    json_t *object = json_pack("{ss,so,si,so,ss,sb,ss}", "kind", kinds[proposal->kind], "kernel",
                               json_text(proposal->kernel), "line", proposal->line, "change",
                               json_text(proposal->change), "reason", proposal->reason, "kept",
                               proposal->kept, "origin", evidence_name(proposal->origin));
    if (proposal->before) set(object, "before", resources_json(proposal->before));
    if (proposal->outcome) set(object, "outcome", json_text(proposal->outcome));
    if (proposal->after) set(object, "after", resources_json(proposal->after));
    json_array_append_new(proposals, object);
  }
  json_t *object =
      json_pack("{so,si}", "proposals", proposals, "attempts", file->optimization.attempts);
  if (file->optimized) {
    set(object, "output", taken_text(optimized_name(file->name)));
    set(object, "performance", performance_json(file->optimization.outcome));
  }
  return object;
}

static json_t *change_json(int line, json_t *old, const char *new, const char *confidence,
                           const char *source) {
  return json_pack("{si,so,so,ss,ss}", "line", line, "old", old, "new", json_text(new),
                   "confidence", confidence, "source", source);
}

static json_t *changes_json(const GArray *changes, Text original) {
  json_t *list = json_array();
  size_t counted = 0;
  int line = 1;
  FOR_ITEMS(Change, change, changes) {
    for (; counted < change->start; counted++) line += original.start[counted] == '\n';
    char *old = g_strndup(original.start + change->start, change->end - change->start);
    json_array_append_new(
        list, change_json(line, taken_text(old), change->text, change->confidence, change->source));
  }
  return list;
}

static json_t *fixer_json(const FixerRecord *record) {
  json_t *edits = json_array();
  FOR_ITEMS(FixerEdit, edit, record->edits) {
    json_array_append_new(
        edits, change_json(edit->line, json_text(edit->old), edit->new, "medium", "fixer"));
  }
  return json_pack("{si,sb,so,so}", "attempts", record->attempts, "kept", record->edits != NULL,
                   "changes", edits, "outcome", json_text(record->outcome));
}

// Also gives each risk its further fields. Returns those that are fixed.
static json_t *describe_risks(const GPtrArray *risks) {
  json_t *fixed = json_array();
  FOR_EACH(Risk, risk, risks) {
    Finding *finding = &risk->finding;
    finding->extra =
        json_pack("{ss,sb,ss,ss*}", "risk", risk_name(risk->level), "fixable", risk->fixable,
                  "origin", evidence_name(risk->origin), "fixed_by", risk->fixed_by);
    if (risk->lacking) set(finding->extra, "name", json_text(risk->lacking));
    if (!risk->fixed_by) continue;
    json_array_append_new(fixed, json_pack("{ss,ss,si,so,ss}", "rule", finding->rule, "risk",
                                           risk_name(risk->level), "line", finding->line, "message",
                                           json_text(finding->message), "by", risk->fixed_by));
  }
  return fixed;
}

static json_t *entry_new(const PortResult *result, const char *path, const char *name) {
  json_t *entry = json_pack("{so}", "path", json_text(path_shorten(path)));
  if (result->out)
    set(entry, "output", taken_text(g_build_filename(path_shorten(result->out), name, NULL)));
  return entry;
}

static json_t *file_json(const PortResult *result, const PortFile *file) {
  json_t *entry = entry_new(result, file->path, file->name), *kernels = json_array();
  FOR_ITEMS(KernelFacts, kernel, file->kernels) {
    json_array_append_new(
        kernels,
        json_pack("{so,si,ss,so}", "name", json_text(kernel->name), "line", kernel->line, "bound",
                  bound_name(kernel->bound), "reason", json_text(kernel->reason)));
  }
  json_object_update_new(
      entry,
      json_pack("{sn,sn,sn,sn,sb,si,so,so}", "compiled", "ran", "matched", "stdout", "verified",
                file->verdict.status == STATUS_VERIFIED, "lines", (int)file->line_starts->len,
                "kernels", kernels, "fixed", describe_risks(file->risks)));
  if (file->changes) set(entry, "changes", changes_json(file->changes, file->tokens->source));
  if (file->verdict.status) add_verdict(entry, file, result->options->tolerance);
  if (file->fixer.attempts) set(entry, "fixer", fixer_json(&file->fixer));
  if (file->optimization.proposals) set(entry, "optimization", optimization_json(file));
  return entry;
}

static json_t *totals_json(const PortResult *result) {
  const Totals *t = &result->totals;
  json_t *object = json_pack("{si,si,si}", "files", (int)result->sources->files->len, "lines",
                             t->lines, "fixed", t->fixed);
  if (!result->options->scan_only)
    json_object_update_new(
        object, json_pack("{si,si}", "changes", t->changes, "fixer_changes", t->fixer_changes));
  if (result->options->verify)
    json_object_update_new(
        object, json_pack("{si,si,si,si}", "compiled", t->compiled, "ran", t->ran, "matched",
                          t->matched, "verified", t->verified));
  return object;
}

void present_json(Report *report, const PortResult *result) {
  const Sources *sources = result->sources;
  json_t *files = json_array(), *build_files = json_array();
  FOR_EACH(PortFile, file, sources->files) json_array_append_new(files, file_json(result, file));
  FOR_EACH(OtherFile, other, sources->others) {
    if (!other->ported) continue;
    json_t *entry = entry_new(result, other->path, other->name);
    Text original = {g_bytes_get_data(other->content, NULL), g_bytes_get_size(other->content)};
    set(entry, "changes", changes_json(other->changes, original));
    json_array_append_new(build_files, entry);
  }
  json_decref(describe_risks(sources->risks));
  json_object_update_new(
      report->summary, json_pack("{so,so,so,so,si}", "analysis",
                                 analysis_json(&result->analysis, result->options->rate), "totals",
                                 totals_json(result), "files", files, "build_files", build_files,
                                 "ignored_by_git", (int)sources->left_out->len));
  if (sources->compile_commands)
    set(report->summary, "compile_commands", json_text(path_shorten(sources->compile_commands)));
}

GString *present_fixer_request(const FixerRequest *request) {
  json_t *findings = json_array();
  FOR_EACH(Finding, finding, request->findings) {
    json_array_append_new(findings, json_pack("{ss,ss,si,so,so}", "rule", finding->rule, "severity",
                                              severity_name(finding->severity), "original_line",
                                              finding->line, "message", json_text(finding->message),
                                              "hint", json_text(finding->hint)));
  }
  json_auto_t *object =
      json_pack("{si,so,so,so,si,so}", "schema", 1, "original", json_text(request->original),
                "findings", findings, "verification", json_text(request->verification), "attempt",
                request->attempt, "path", json_text(request->path));
  GString *text = g_string_new("");
  append_json(text, object, 0);
  return text;
}
