// One program's runs, and the verdict that they come to.
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "port/fields.h"
#include "port/verify/workshop.h"
#include "report/files.h"

void run_clear(Run *run) {
  g_free(run->reason);
  if (run->output) g_string_free(run->output, TRUE);
  json_decref(run->report);
  *run = (Run){0};
}

static json_t *take_report(const char *path) {
  json_t *report = json_object();
  g_autoptr(GPtrArray) lines = file_lines(path);
  FOR_EACH(char, line, lines) {
    char *rest = strchr(line, ' ');
    if (!rest || !g_utf8_validate(line, -1, NULL)) continue;
    *rest++ = '\0';
    if (!json_object_get(report, line)) json_object_set_new(report, line, json_array());
    json_array_append_new(json_object_get(report, line), json_string(rest));
  }
  (void)remove(path);
  return report;
}

void run_program(const Verifier *verifier, const Program *program, const char *tree,
                 const char *executable, int lanes, const char *who, Run *run) {
  g_autofree char *source = g_build_filename(verifier->folder, tree, program->main, NULL),
                  *folder = g_path_get_dirname(source);
  g_autofree char *report = g_strconcat(executable, ".report", NULL),
                  *alias = g_strdup_printf("%s/.gpuguard-%u", folder, program->number);
  g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "GPUGUARD_REPORT", report, TRUE);
  environment = g_environ_setenv(environment, "GPUGUARD_LANES", lanes == 64 ? "64" : "32", TRUE);
  // Every version runs under one name, because programs print argv[0].
  (void)remove(alias);
  g_autoptr(GPtrArray) command = command_new();
  g_ptr_array_add(command, symlink(executable, alias) == 0
                               ? g_strconcat(".", strrchr(alias, '/'), NULL)
                               : g_strdup(executable));
  command_add_line(command, verifier->options->arguments, NULL);
  g_auto(Process)
      process = {folder, .environment = environment, .seconds = verifier->options->timeout};
  process_run(&process, COMMAND_WORDS(command));

  *run = (Run){.report = take_report(report), .exit_code = WEXITSTATUS(process.status)};
  const char *lacks = json_string_value(json_array_get(json_object_get(run->report, "lacks"), 0));
  if (lacks) {
    run->status = "unsupported";
    run->reason = g_strconcat("the emulator lacks ", lacks, NULL);
  } else if (!process_exited(&process)) {
    run->status = process.timed_out || process.flooded ? "hung" : "crashed";
    run->reason = process_describe(&process, who);
  }
  run->output = g_steal_pointer(&process.out);
}

static void emulate(const Verifier *verifier, Program *program, const char *tree, int lanes,
                    bool builds, Run *run) {
  g_autofree char *executable =
      g_strdup_printf("%s/%u-%s", verifier->folder, program->number, tree);
  g_autofree char *who = g_strdup_printf("the %s at %d lanes", tree, lanes);
  g_autofree char *problem =
      builds ? emulator_build(verifier, program, tree, lanes, executable) : NULL;
  if (problem) {
    *run = (Run){"unsupported",
                 .reason = g_strdup_printf("the emulator lacks something that the %s uses: %s",
                                           tree, problem)};
  } else {
    run_program(verifier, program, tree, executable, lanes, who, run);
  }
}

// The first thing that goes wrong is the verdict.
static void conclude(json_t *verdict, const char *status, const char *reason) {
  if (json_object_get(verdict, "status")) return;
  field_set_text(verdict, "status", status);
  field_set_text(verdict, "reason", reason);
}

static json_t *record_run(json_t *verdict, const Run *run, const char *version, int lanes,
                          const char *origin) {
  json_t *record =
      json_pack("{ss,so,ss,sb}", "version", version, "lanes",
                lanes ? json_integer(lanes) : json_null(), "origin", origin, "ran", !run->status);
  if (run->status) {
    field_set_text(record, "reason", run->reason);
  } else {
    json_object_set_new(record, "checksum", json_take_text(output_checksum(run->output)));
    field_add(record, "exit_code", run->exit_code);
  }
  json_array_append_new(json_object_get(verdict, "runs"), record);
  return record;
}

static void find_reference(const Verifier *verifier, Program *program) {
  Run *reference = &program->reference;
  if (reference->output || reference->status) return;
  if (verifier->expected) {
    reference->output = g_string_new_len(g_bytes_get_data(verifier->expected, NULL),
                                         (gssize)g_bytes_get_size(verifier->expected));
    return;
  }
  emulate(verifier, program, "original", 32, true, reference);
  if (reference->status && strcmp(reference->status, "unsupported") != 0)
    reference->status = "original-fails";
  if (!reference->status && reference->exit_code) {
    reference->status = "original-fails";
    reference->reason =
        g_strdup_printf("the original at 32 lanes exited with status %d", reference->exit_code);
  }
}

static bool is_repeatable(const Verifier *verifier, Program *program) {
  if (verifier->expected) return true;
  g_auto(Run) again = {0};
  const char *how;
  emulate(verifier, program, "original", 32, false, &again);
  g_autofree char *difference =
      again.status ? g_strdup("") : compare_runs(verifier, &program->reference, &again, &how);
  return !difference;
}

// Returns whether the run agrees with the original's.
static bool judge(const Verifier *verifier, Program *program, json_t *verdict, const Run *run,
                  int lanes) {
  json_t *record = record_run(verdict, run, "port", lanes, lanes ? "emulated" : "amd-gpu");
  if (run->status) conclude(verdict, run->status, run->reason);
  if (run->status || program->reference.status) return false;
  const char *how = "checksum";
  g_autofree char *difference = compare_runs(verifier, &program->reference, run, &how);
  g_autofree char *where =
      lanes ? g_strdup_printf("at %d lanes", lanes) : g_strdup("on the AMD GPU");
  if (difference && !is_repeatable(verifier, program)) {
    conclude(verdict, "unstable", "the original's own output changes from run to run");
  } else if (difference) {
    g_autofree char *reason =
        g_strdup_printf("the port differs from the original %s: %s", where, difference);
    conclude(verdict, "mismatch", reason);
  } else if (strcmp(how, "nothing") == 0) {
    conclude(verdict, "no-output",
             "it prints nothing and copies nothing back, so there is nothing to compare");
    return false;
  } else if (!field_is(verdict, "compared_by", "tolerance")) {
    field_set_text(verdict, "compared_by", how);
  }
  json_object_set(record, "matched", json_boolean(!difference));
  return !difference;
}

static void check_on_gpu(const Verifier *verifier, Program *program, json_t *verdict) {
  g_auto(Run) port = {0}, plain = {0};
  hip_run(verifier, program, "port", &port);
  field_set_text(verdict, "origin", "amd-gpu");
  bool matched = judge(verifier, program, verdict, &port, 0);
  json_object_set(verdict, "matched", json_boolean(matched));
  if (!matched) return;
  // A translation that is wrong has no time worth comparing with.
  hip_run(verifier, program, "plain", &plain);
  const char *how;
  g_autofree char *difference =
      plain.status ? g_strdup("") : compare_runs(verifier, &program->reference, &plain, &how);
  json_object_set_new(verdict, "performance", hip_performance(&port, difference ? NULL : &plain));
}

static bool names_width(const Verifier *verifier, const PortFile *file) {
  g_autofree char *path = g_build_filename(verifier->folder, "port", file->name, NULL);
  g_autoptr(GBytes) content = file_read(path, NULL);
  const char *text = content ? g_bytes_get_data(content, NULL) : "";
  return strstr(text, "warpSize") || strstr(text, "WAVEFRONT_SIZE");
}

// Whether the width may be compiled in, so that each width needs a build of its own.
static bool compiles_width_in(const Verifier *verifier, const Program *program) {
  FOR_EACH(PortFile, included, program->file->includes) {
    if (names_width(verifier, included)) return true;
  }
  return names_width(verifier, program->file) || program->linked->len || verifier->options->cflags;
}

static void record_kernels(json_t *verdict, const Program *program, const Run *run) {
  json_t *launched = json_object_get(run->report, "kernel");
  json_object_set_new(verdict, "kernels_run", launched ? json_incref(launched) : json_array());
  if (!launched && !run->status && file_mentions(program->file, "__global__")) {
    conclude(verdict, "no-output", "it launched no kernel, so its output shows nothing about them");
  }
}

json_t *program_check(const Verifier *verifier, Program *program) {
  json_t *verdict = json_pack("{ss,s[],sf}", "origin", "emulated", "runs", "tolerance",
                              verifier->options->tolerance);
  find_reference(verifier, program);
  const Run *reference = &program->reference;
  if (!verifier->expected) record_run(verdict, reference, "original", 32, "emulated");
  if (reference->status) conclude(verdict, reference->status, reference->reason);

  g_auto(Run) narrow = {0}, wide = {0};
  // After a hang, another run would only wait as long again.
  bool hopeless = reference->status && strcmp(reference->status, "unsupported") != 0;
  if (!hopeless) emulate(verifier, program, "port", 64, true, &wide);
  bool matched = !hopeless && judge(verifier, program, verdict, &wide, 64),
       ran = !hopeless && !wide.status;
  if (ran) {
    emulate(verifier, program, "port", 32, compiles_width_in(verifier, program), &narrow);
    matched &= judge(verifier, program, verdict, &narrow, 32);
    record_kernels(verdict, program, &wide);
  }
  json_object_update_new(
      verdict, json_pack("{sb,sb,so}", "ran", ran && !narrow.status, "matched", matched, "stdout",
                         wide.output ? json_text(wide.output->str) : json_null()));
  if (matched && verifier->has_amd_gpu) check_on_gpu(verifier, program, verdict);
  return verdict;
}
