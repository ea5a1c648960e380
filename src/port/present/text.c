#include "port/fields.h"
#include "port/present/present.h"
#include "port/verify/verify.h"
#include "report/writers.h"

#define put g_string_append_printf

static void put_list(GString *out, const char *label, const json_t *names) {
  enum { SHOWN = 8 };
  size_t count = json_array_size(names);
  for (size_t i = 0; i < MIN(count, SHOWN); i++)
    put(out, "%s%s", i ? ", " : label, json_string_value(json_array_get(names, i)));
  if (count > SHOWN) put(out, " and %zu more", count - SHOWN);
  if (count) put(out, "\n");
}

static void put_size(GString *out, const json_t *summary) {
  const json_t *analysis = json_object_get(summary, "analysis");
  append_count(out, json_array_size(json_object_get(summary, "files")), "file");
  put(out, ", ");
  append_count(out, field_count(analysis, "lines"), "line");
  put(out, ", ");
  append_count(out, field_count(analysis, "kernels"), "kernel");
}

static void put_analysis(GString *out, const json_t *summary) {
  const json_t *analysis = json_object_get(summary, "analysis"),
               *effort = json_object_get(analysis, "effort");
  put(out, "Analysis (estimated): ");
  put_size(out, summary);
  put(out, ", ");
  append_count(out, json_object_size(json_object_get(analysis, "apis")), "CUDA API");
  put(out, "\n  difficulty   %s, %d of 100: %s\n", field_text(analysis, "difficulty"),
      field_count(analysis, "score"), field_text(analysis, "difficulty_reason"));
  put(out, "  bound by     %s: %s\n", field_text(analysis, "bound"),
      field_text(analysis, "bound_reason"));
  put_list(out, "  libraries    ", json_object_get(analysis, "libraries"));
  put_list(out, "  not in HIP   ", json_object_get(analysis, "unsupported"));
  if (field_true(analysis, "multi_gpu"))
    put(out, "  several GPUs %s\n", field_text(analysis, "multi_gpu_reason"));
  FOR_EACH_JSON(prediction, json_object_get(analysis, "predictions")) {
    put(out, "  will break   %s, so %s (%s: %d, of which %d fixable)\n",
        field_text(prediction, "cause"), field_text(prediction, "effect"),
        field_text(prediction, "rule"), field_count(prediction, "places"),
        field_count(prediction, "fixable"));
  }
  put(out, "  effort       %g h = %s; %.0f at a rate of %g an hour\n",
      field_number(effort, "hours"), field_text(effort, "formula"), field_number(effort, "cost"),
      field_number(effort, "rate"));
}

static void put_figures(GString *out, const char *label, const json_t *figures) {
  if (!figures) return;
  put(out, "%s%d VGPRs, %d SGPRs, %d B LDS, %d waves/SIMD", label, field_count(figures, "vgprs"),
      field_count(figures, "sgprs"), field_count(figures, "lds_bytes"),
      field_count(figures, "occupancy"));
}

static void put_proposals(GString *out, const json_t *optimization) {
  FOR_EACH_JSON(proposal, json_object_get(optimization, "proposals")) {
    const char *fate = field_true(proposal, "kept")       ? "kept"
                       : *field_text(proposal, "outcome") ? "dropped"
                                                          : "proposed";
    put(out, "  %-9s %s for %s: %s\n", fate, field_text(proposal, "change"),
        field_text(proposal, "kernel"), field_text(proposal, "reason"));
    put_figures(out, "            compiled: ", json_object_get(proposal, "before"));
    put_figures(out, " -> ", json_object_get(proposal, "after"));
    if (json_object_get(proposal, "before")) put(out, "\n");
  }
  if (*field_text(optimization, "output"))
    put(out, "  what was kept is in %s\n", field_text(optimization, "output"));
}

static void put_performance(GString *out, const json_t *performance) {
  static const char *const rows[][3] = {{"kernel_ms", "kernel time", " ms"},
                                        {"speedup", "speed-up", "×"},
                                        {"copy_gb_per_s", "copy bandwidth", " GB/s"},
                                        {"bottleneck", "bottleneck", ""}};
  if (!field_is(performance, "origin", "amd-gpu")) return;
  for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
    const json_t *value = json_object_get(performance, rows[i][0]);
    put(out, "%s%s ", i ? ", " : "  amd-gpu   ", rows[i][1]);
    if (json_is_number(value)) {
      put(out, "%.3g%s", json_number_value(value), rows[i][2]);
    } else {
      put(out, "%s", json_string_value(value));
    }
  }
  put(out, "\n");
}

static void put_file(GString *out, const json_t *file) {
  size_t changes = json_array_size(json_object_get(file, "changes"));
  if (!changes && !*field_text(file, "status")) return;
  put(out, "%s: ", field_text(file, "path"));
  append_count(out, changes, "change");
  put(out, ", ");
  append_count(out, json_array_size(json_object_get(file, "fixed")), "wavefront risk");
  put(out, " fixed\n");
  if (*field_text(file, "status")) {
    put(out, "  %-9s %s (%s)\n", field_text(file, "status"), field_text(file, "reason"),
        field_text(file, "origin"));
  }
  const json_t *fixer = json_object_get(file, "fixer");
  if (fixer) {
    put(out, "  fixer     ");
    append_count(out, json_array_size(json_object_get(fixer, "changes")), "edit");
    put(out, " kept: %s\n", field_text(fixer, "outcome"));
  }
  put_performance(out, json_object_get(file, "performance"));
  put_proposals(out, json_object_get(file, "optimization"));
}

static bool any_measured(const json_t *summary) {
  FOR_EACH_JSON(file, json_object_get(summary, "files")) {
    if (field_is(json_object_get(file, "performance"), "origin", "amd-gpu")) return true;
  }
  return false;
}

static void put_totals(GString *out, const json_t *summary, const PortOptions *options) {
  const json_t *totals = json_object_get(summary, "totals");
  put(out, "Total: ");
  append_count(out, field_count(totals, "changes"), "change");
  put(out, " in ");
  append_count(out, field_count(totals, "files"), "file");
  if (options->fixer) put(out, ", and %d by the fixer", field_count(totals, "fixer_changes"));
  if (options->verify) {
    put(out, "; %d compiled, %d ran, %d matched.\n", field_count(totals, "compiled"),
        field_count(totals, "ran"), field_count(totals, "matched"));
  } else {
    put(out, "; not verified (add --verify).\n");
  }
  if (!any_measured(summary))
    put(out,
        "Time, speed-up, bandwidth and bottleneck: not measured (that needs --verify on an AMD "
        "GPU).\n");
  if (options->out) put(out, "The port is in %s.\n", options->out);
  if (!options->out && !options->patch) put(out, "Nothing was written (add --out DIR).\n");
}

static void put_simple_verdict(GString *out, const json_t *summary) {
  int files = 0, verified = 0, wrong = 0;
  FOR_EACH_JSON(file, json_object_get(summary, "files")) {
    files++;
    verified += field_true(file, "verified");
    wrong += verdict_is_failure(file);
  }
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

static void put_simple(GString *out, const Report *report, const PortOptions *options) {
  const json_t *summary = report->summary, *totals = json_object_get(summary, "totals");
  const json_t *analysis = json_object_get(summary, "analysis");
  put(out,
      "NVIDIA's GPUs run threads in teams of 32, and most of AMD's in teams of 64. Code that "
      "counts on 32\n"
      "can build without complaint on AMD and still give wrong answers.\nWe read ");
  put_size(out, summary);
  put(out, " (a kernel is a function that runs on the GPU).\n");
  if (!options->scan_only) {
    g_autofree char *difficulty = g_ascii_strdown(field_text(analysis, "difficulty"), -1);
    put(out, "The move looks %s: we guess %g hours of a person's time.\nWe made ", difficulty,
        field_number(json_object_get(analysis, "effort"), "hours"));
    append_count(out, field_count(totals, "changes"), "edit");
    put(out, " to a copy of the code, and fixed ");
    append_count(out, field_count(totals, "fixed"), "place");
    put(out, " that counted on 32.\n");
  }
  unsigned left = 0;
  FOR_EACH(Finding, finding, report->findings) left += !risk_is_fixed(finding);
  put(out, "Places that a person should look at: %u.\n", left);
  if (options->verify) put_simple_verdict(out, summary);
  if (!options->verify && !options->scan_only)
    put(out, "The new code has not been tested. Add --verify to test it.\n");
  if (!options->scan_only && !any_measured(summary))
    put(out, "Its speed was not measured: that takes a real AMD GPU.\n");
}

void present_text(Report *report, const PortOptions *options) {
  if (options->simple) {
    put_simple(report->headline, report, options);
    field_set_text(report->summary, "explanation", report->headline->str);
  } else if (!options->scan_only) {
    put_analysis(report->headline, report->summary);
    FOR_EACH_JSON(file, json_object_get(report->summary, "files")) put_file(report->footer, file);
    put_totals(report->footer, report->summary, options);
  }
}
