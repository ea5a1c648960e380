// The real HIP compiler, and a real AMD GPU where there is one.
#include <libiberty/demangle.h>
#include <string.h>

#include "port/fields.h"
#include "port/verify/workshop.h"

static const char *const FIGURES[][2] = {
    {"VGPRs", "vgprs"},
    {"SGPRs", "sgprs"},
    {"TotalSGPRs", "sgprs"},
    {"VGPRs Spill", "vgpr_spills"},
    {"ScratchSize [bytes/lane]", "scratch_bytes"},
    {"Occupancy [waves/SIMD]", "occupancy"},
    {"LDS Size [bytes/block]", "lds_bytes"},
};

// Reads lines such as "a.cu:2:1: remark:     VGPRs: 3 [-Rpass-analysis=kernel-resource-usage]".
static json_t *read_resources(const char *remarks) {
  g_autoptr(GRegex) remark = g_regex_new(
      "remark: (?:\\S+:\\d+:\\d+:)? *([^:\\n]+): (\\S+) \\[-Rpass", G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  json_t *kernels = json_array(), *kernel = NULL;
  for (g_regex_match(remark, remarks, 0, &match); g_match_info_matches(match);
       g_match_info_next(match, NULL)) {
    g_autofree char *label = g_match_info_fetch(match, 1), *value = g_match_info_fetch(match, 2);
    if (strcmp(label, "Function Name") == 0) {
      kernel = NULL;
      if (g_str_has_prefix(value, "__ockl_")) continue;  // the device library's own, as for printf
      g_autofree char *plain = cplus_demangle_v3(value, 0);
      kernel = json_pack("{so,ss}", "kernel", json_text(plain ?: value), "origin", "compiled");
      json_array_append_new(kernels, kernel);
    }
    for (size_t i = 0; kernel && i < G_N_ELEMENTS(FIGURES); i++) {
      if (strcmp(label, FIGURES[i][0]) == 0)
        field_add(kernel, FIGURES[i][1], g_ascii_strtoll(value, NULL, 10));
    }
  }
  return kernels;
}

static GPtrArray *hipcc_command(const Verifier *verifier, const char *arch) {
  GPtrArray *command = command_new();
  command_add_line(command, verifier->hipcc, NULL);
  g_free(command->pdata[0]);
  command->pdata[0] = g_strdup(verifier->hipcc_path);
  if (arch) g_ptr_array_add(command, g_strconcat("--offload-arch=", arch, NULL));
  command_add(command, "-O2", NULL);
  return command;
}

static void add_source(GPtrArray *command, const char *name) {
  g_ptr_array_add(command, g_strconcat("./", name, NULL));
}

json_t *hip_compile(const Verifier *verifier, const PortFile *file) {
  g_autoptr(GPtrArray) command = hipcc_command(verifier, verifier->arch);
  bool is_c = g_str_has_suffix(file->name, ".c");
  command_add_line(command,
                   is_c ? "-x c -D__HIP_PLATFORM_AMD__"
                        : "-x hip -std=c++17 -Rpass-analysis=kernel-resource-usage",
                   NULL);
  add_project_flags(verifier, file, command);
  g_autofree char *object = g_strdup_printf("%s/%p.o", verifier->folder, (const void *)file);
  command_add(command, "-o", object, "-c", NULL);
  add_source(command, file->name);
  g_autofree char *folder = g_build_filename(verifier->folder, "port", NULL);
  g_auto(Process) process = {folder, .seconds = COMPILE_SECONDS};
  process_run(&process, COMMAND_WORDS(command));
  if (!process_succeeded(&process)) {
    return json_pack("{sb,so}", "compiled", false, "reason",
                     json_take_text(process_describe(&process, "the HIP compiler")));
  }
  if (remove(object) != 0)
    return json_pack("{sb,ss}", "compiled", false, "reason",
                     "the HIP compiler wrote no object file");
  return json_pack("{sb,so}", "compiled", true, "resources", read_resources(process.err->str));
}

void hip_run(const Verifier *verifier, const Program *program, const char *tree, Run *run) {
  // With no target named, hipcc builds for the GPU that is present.
  g_autoptr(GPtrArray) command = hipcc_command(verifier, verifier->options->arch);
  g_autofree char *executable =
      g_strdup_printf("%s/%u-%s-gpu", verifier->folder, program->number, tree);
  command_add(command, "-std=c++17", "-Wl,--wrap=hipLaunchKernel,--wrap=hipMemcpy", "-o",
              executable, "-x", "hip", "../emulator/timer.hip", NULL);
  add_source(command, program->main);
  FOR_EACH(PortFile, unit, program->linked) add_source(command, unit->name);
  add_project_flags(verifier, program->file, command);
  g_autofree char *folder = g_build_filename(verifier->folder, tree, NULL);
  g_auto(Process) process = {folder, .seconds = COMPILE_SECONDS};
  process_run(&process, COMMAND_WORDS(command));
  if (process_succeeded(&process)) {
    run_program(verifier, program, tree, executable, 0, "the port on the AMD GPU", run);
  } else {
    *run = (Run){"not-compiled", .reason = process_describe(&process, "the build for the AMD GPU")};
  }
}

static double reported(const Run *run, const char *key) {
  const char *text =
      run ? json_string_value(json_array_get(json_object_get(run->report, key), 0)) : NULL;
  return text ? g_ascii_strtod(text, NULL) : 0;
}

static json_t *ratio_if_measured(double dividend, double divisor) {
  return (dividend > 0 && divisor > 0 ? json_real(dividend / divisor) : NULL)
             ?: json_string("not measured");
}

json_t *hip_performance(const Run *port, const Run *plain) {
  double kernel_ms = reported(port, "kernel_ms"), copy_ms = reported(port, "copy_ms");
  json_t *performance =
      json_pack("{so,so,so,ss}", "kernel_ms", ratio_if_measured(kernel_ms, 1), "speedup",
                ratio_if_measured(reported(plain, "kernel_ms"), kernel_ms), "copy_gb_per_s",
                ratio_if_measured(reported(port, "copy_bytes"), copy_ms * 1e6), "bottleneck",
                kernel_ms <= 0         ? "not measured"
                : kernel_ms >= copy_ms ? "kernels"
                                       : "copies");
  if (kernel_ms > 0) field_set_text(performance, "origin", "amd-gpu");
  return performance;
}
