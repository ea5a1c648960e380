// The real HIP compiler, and a real AMD GPU where there is one.
#include <libiberty/demangle.h>
#include <string.h>

#include "port/verify/workshop.h"

static const struct {
  const char *label;
  Figure figure;
} FIGURES[] = {
    {"VGPRs", FIGURE_VGPRS},
    {"SGPRs", FIGURE_SGPRS},
    {"TotalSGPRs", FIGURE_SGPRS},
    {"VGPRs Spill", FIGURE_SPILLS},
    {"ScratchSize [bytes/lane]", FIGURE_SCRATCH},
    {"Occupancy [waves/SIMD]", FIGURE_OCCUPANCY},
    {"LDS Size [bytes/block]", FIGURE_LDS},
};

// Reads lines such as "a.cu:2:1: remark:     VGPRs: 3 [-Rpass-analysis=kernel-resource-usage]".
static GArray *read_resources(const char *remarks) {
  g_autoptr(GRegex) remark = g_regex_new(
      "remark: (?:\\S+:\\d+:\\d+:)? *([^:\\n]+): (\\S+) \\[-Rpass", G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  GArray *kernels = g_array_new(FALSE, FALSE, sizeof(Resources));
  Resources *kernel = NULL;
  for (g_regex_match(remark, remarks, 0, &match); g_match_info_matches(match);
       g_match_info_next(match, NULL)) {
    g_autofree char *label = g_match_info_fetch(match, 1), *value = g_match_info_fetch(match, 2);
    if (strcmp(label, "Function Name") == 0) {
      kernel = NULL;
      if (g_str_has_prefix(value, "__ockl_")) continue;  // the device library's own, as for printf
      g_autofree char *plain = cplus_demangle_v3(value, 0);
      g_array_set_size(kernels, kernels->len + 1);
      kernel = &g_array_index(kernels, Resources, kernels->len - 1);
      kernel->kernel = intern(plain ?: value);
      memset(kernel->figures, -1, sizeof kernel->figures);
    }
    for (size_t i = 0; kernel && i < G_N_ELEMENTS(FIGURES); i++) {
      if (strcmp(label, FIGURES[i].label) == 0)
        kernel->figures[FIGURES[i].figure] = (int)g_ascii_strtoll(value, NULL, 10);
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

// The last line of the file that the compiler names on its way to the first error, or else the
// first after it, where it says what was being instantiated.
static int error_line(const char *messages, const char *name) {
  g_autofree char *place = g_strconcat("./", name, ":", NULL);
  const char *error = strstr(messages, "error:"), *found = NULL;
  for (const char *at = messages; error && (at = strstr(at, place)); at++) {
    const char *end = strchrnul(at, '\n');
    if (at > error && found) break;
    if (!memmem(at, end - at, "warning:", 8) && !memmem(at, end - at, "remark:", 7)) found = at;
  }
  return found ? (int)g_ascii_strtoll(found + strlen(place), NULL, 10) : 0;
}

void compilation_free(Compilation *compilation) {
  if (compilation->resources) g_array_unref(compilation->resources);
  g_free(compilation);
}

Compilation *hip_compile(const Verifier *verifier, const PortFile *file) {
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
  if (strstr(process.err->str, "undefined hidden symbol")) {  // a device function of another file
    command_add(command, "-fgpu-rdc", NULL);
    process_run(&process, COMMAND_WORDS(command));
  }
  Compilation *result = g_new0(Compilation, 1);
  if (!process_succeeded(&process)) {
    result->reason = intern_taken(process_describe(&process, "the HIP compiler"));
    result->error_line = error_line(process.err->str, file->name);
  } else if (remove(object) != 0) {
    result->reason = "the HIP compiler wrote no object file";
  } else {
    result->compiled = true;
    result->resources = read_resources(process.err->str);
  }
  return result;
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
    *run = (Run){STATUS_NOT_COMPILED,
                 .reason = intern_taken(process_describe(&process, "the build for the AMD GPU"))};
  }
}
