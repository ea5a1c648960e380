#include "port/present/present.h"
#include "port/tree.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"

#define put g_string_append_printf

static void put_list(GString *out, const char *label, const GPtrArray *names) {
  enum { SHOWN = 8 };
  for (unsigned i = 0; i < MIN(names->len, SHOWN); i++)
    put(out, "%s%s", i ? ", " : label, (const char *)names->pdata[i]);
  if (names->len > SHOWN) put(out, " and %u more", names->len - SHOWN);
  if (names->len) put(out, "\n");
}

static void put_size(GString *out, const PortResult *result) {
  append_count(out, result->sources->files->len, "file");
  put(out, ", ");
  append_count(out, result->analysis.lines, "line");
  put(out, ", ");
  append_count(out, result->analysis.kernels, "kernel");
}

static void put_analysis(GString *out, const PortResult *result) {
  const Analysis *analysis = &result->analysis;
  put(out, "Analysis (estimated): ");
  put_size(out, result);
  put(out, ", ");
  append_count(out, g_tree_nnodes(analysis->apis), "CUDA API");
  put(out, "\n  difficulty   %s, %d of 100: %s\n", analysis->difficulty, analysis->score,
      analysis->difficulty_reason);
  put(out, "  bound by     %s: %s\n", bound_name(analysis->bound), analysis->bound_reason);
  put_list(out, "  libraries    ", analysis->libraries);
  put_list(out, "  not in HIP   ", analysis->unsupported);
  if (analysis->multi_gpu_reason) put(out, "  several GPUs %s\n", analysis->multi_gpu_reason);
  FOR_ITEMS(Prediction, prediction, analysis->predictions) {
    put(out, "  will break   %s, so %s (%s: %d, of which %d fixable)\n", prediction->cause,
        prediction->effect, prediction->rule, prediction->places, prediction->fixable);
  }
  put(out, "  effort       %g h = %s; %.0f at a rate of %g an hour\n", analysis->hours,
      analysis->formula, analysis->cost, result->options->rate);
}

static void put_figures(GString *out, const char *label, const Resources *resources) {
  if (!resources) return;
  const int *figures = resources->figures;
  put(out, "%s%d VGPRs, %d SGPRs, %d B LDS, %d waves/SIMD", label, figures[FIGURE_VGPRS],
      figures[FIGURE_SGPRS], figures[FIGURE_LDS], figures[FIGURE_OCCUPANCY]);
}

static void put_proposals(GString *out, const PortFile *file) {
  FOR_ITEMS(Proposal, proposal, file->optimization.proposals) {
    const char *fate = proposal->kept ? "kept" : proposal->outcome ? "dropped" : "proposed";
    put(out, "  %-9s %s for %s: %s\n", fate, proposal->change, proposal->kernel, proposal->reason);
    put_figures(out, "            compiled: ", proposal->before);
    put_figures(out, " -> ", proposal->after);
    if (proposal->before) put(out, "\n");
  }
  g_autofree char *second = file->optimized ? optimized_name(file->name) : NULL;
  if (second) put(out, "  what was kept is in %s\n", second);
}

static void put_ratio(GString *out, const char *label, double dividend, double divisor,
                      const char *unit) {
  if (dividend > 0 && divisor > 0) {
    put(out, "%s %.3g%s", label, dividend / divisor, unit);
  } else {
    put(out, "%s not measured", label);
  }
}

static bool is_measured(const PortFile *file) {
  return file->verdict.outcome && file->verdict.outcome->performance.kernel_ms > 0;
}

static void put_performance(GString *out, const Performance *p) {
  put_ratio(out, "  amd-gpu   kernel time", p->kernel_ms, 1, " ms");
  put_ratio(out, ", speed-up", p->plain_kernel_ms, p->kernel_ms, "×");
  put_ratio(out, ", copy bandwidth", p->copy_bytes, p->copy_ms * 1e6, " GB/s");
  put(out, ", bottleneck %s\n", p->kernel_ms >= p->copy_ms ? "kernels" : "copies");
}

static void put_changes(GString *out, const char *path, const GArray *changes) {
  append_terminal_text(out, path_shorten(path));
  put(out, ": ");
  append_count(out, changes->len, "change");
}

static void put_file(GString *out, const PortFile *file) {
  const Verdict *verdict = &file->verdict;
  if (!file->changes->len && !verdict->status) return;
  put_changes(out, file->path, file->changes);
  put(out, ", ");
  append_count(out, file->fixed, "wavefront risk");
  put(out, " fixed\n");
  if (verdict->status)
    put(out, "  %-9s %s (%s)\n", status_name(verdict->status), verdict->reason,
        evidence_name(verdict->origin));
  if (file->fixer.attempts) {
    put(out, "  fixer     ");
    append_count(out, file->fixer.edits ? file->fixer.edits->len : 0, "edit");
    put(out, " kept: %s\n", file->fixer.outcome);
  }
  if (is_measured(file)) put_performance(out, &verdict->outcome->performance);
  put_proposals(out, file);
}

static bool any_measured(const Sources *sources) {
  FOR_EACH(PortFile, file, sources->files) {
    if (is_measured(file)) return true;
  }
  return false;
}

static void put_files(GString *out, const Sources *sources) {
  FOR_EACH(PortFile, file, sources->files) put_file(out, file);
  FOR_EACH(OtherFile, other, sources->others) {
    if (!other->ported) continue;
    put_changes(out, other->path, other->changes);
    put(out, " to the build\n");
  }
  if (!sources->left_out->len) return;
  put(out, "Left out, because git ignores them: ");
  append_count(out, sources->left_out->len, "path");
  put(out, ".\n");
}

static void put_totals(GString *out, const PortResult *result) {
  const PortOptions *options = result->options;
  const Totals *totals = &result->totals;
  put(out, "Total: ");
  append_count(out, totals->changes, "change");
  put(out, " in ");
  append_count(out, result->sources->files->len, "file");
  if (options->fixer) put(out, ", and %d by the fixer", totals->fixer_changes);
  if (options->verify) {
    put(out, "; %d compiled, %d ran, %d matched.\n", totals->compiled, totals->ran,
        totals->matched);
  } else {
    put(out, "; not verified (add --verify).\n");
  }
  if (!any_measured(result->sources))
    put(out,
        "Time, speed-up, bandwidth and bottleneck: not measured (that needs --verify on an AMD "
        "GPU).\n");
  if (options->out) put(out, "The port is in %s.\n", options->out);
  if (!options->out && !options->patch) put(out, "Nothing was written (add --out DIR).\n");
}

static void put_simple_verdict(GString *out, const PortResult *result) {
  int files = (int)result->sources->files->len, verified = result->totals.verified, wrong = 0;
  FOR_EACH(PortFile, file, result->sources->files) wrong += status_is_failure(file->verdict.status);
  if (verified == files) {
    put(out,
        "We built the new code for AMD and ran the old and the new on a simulated GPU. They gave "
        "the same answers.\n");
  } else if (wrong) {
    put(out,
        "We tested the new code, and %d of %d files do not work yet. Do not use it as it is.\n",
        wrong, files);
  } else {
    put(out, "We could show that the answers stay the same for only %d of %d files.\n", verified,
        files);
  }
}

static void put_simple(GString *out, const Report *report, const PortResult *result) {
  const PortOptions *options = result->options;
  put(out,
      "NVIDIA's GPUs run threads in teams of 32, and most of AMD's in teams of 64. Code that "
      "counts on 32\n"
      "can build without complaint on AMD and still give wrong answers.\nWe read ");
  put_size(out, result);
  put(out, " (a kernel is a function that runs on the GPU).\n");
  if (!options->scan_only) {
    g_autofree char *difficulty = g_ascii_strdown(result->analysis.difficulty, -1);
    put(out, "The move looks %s: we guess %g hours of a person's time.\nWe made ", difficulty,
        result->analysis.hours);
    append_count(out, result->totals.changes, "edit");
    put(out, " to a copy of the code, and fixed ");
    append_count(out, result->totals.fixed, "place");
    put(out, " that counted on 32.\n");
  }
  unsigned left = 0;
  FOR_EACH(Finding, finding, report->findings) left += !finding_is_fixed(finding);
  put(out, "Places that a person should look at: %u.\n", left);
  if (options->verify) put_simple_verdict(out, result);
  if (!options->verify && !options->scan_only)
    put(out, "The new code has not been tested. Add --verify to test it.\n");
  if (!options->scan_only && !any_measured(result->sources))
    put(out, "Its speed was not measured: that takes a real AMD GPU.\n");
}

void present_text(Report *report, const PortResult *result) {
  if (result->options->simple) {
    put_simple(report->headline, report, result);
    json_object_set_new(report->summary, "explanation", json_text(report->headline->str));
  } else if (!result->options->scan_only) {
    put_analysis(report->headline, result);
    put_files(report->footer, result->sources);
    put_totals(report->footer, result);
  }
}
