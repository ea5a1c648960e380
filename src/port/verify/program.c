// One program's runs, and the verdict that they come to.
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "port/verify/workshop.h"
#include "report/files.h"

enum { PORT_PATIENCE = 3 };

void run_clear(Run *run) {
  if (run->output) g_string_free(run->output, TRUE);
  if (run->kernels) g_ptr_array_unref(run->kernels);
  if (run->samples) g_ptr_array_unref(run->samples);
  if (run->built) g_ptr_array_unref(run->built);
  *run = (Run){0};
}

void outcome_free(Outcome *outcome) {
  if (outcome->output) g_string_free(outcome->output, TRUE);
  if (outcome->kernels_run) g_ptr_array_unref(outcome->kernels_run);
  g_free(outcome);
}

void run_take_report(Run *run, const char *path) {
  g_autoptr(GPtrArray) lines = file_lines(path);
  run->kernels = g_ptr_array_new();
  run->samples = g_ptr_array_new();
  run->built = g_ptr_array_new_with_free_func(g_free);
  FOR_EACH(char, line, lines) {
    char *rest = strchr(line, ' ');
    if (!rest || !g_utf8_validate(line, -1, NULL)) continue;
    *rest++ = '\0';
    double number = g_ascii_strtod(rest, NULL);
    if (g_str_equal(line, "kernel")) g_ptr_array_add(run->kernels, (char *)intern(rest));
    if (g_str_equal(line, "sample") && strchr(rest, ' '))
      g_ptr_array_add(run->samples, (char *)intern(rest));
    if (g_str_equal(line, "lacks") && !run->lacks) run->lacks = intern(rest);
    if (g_str_equal(line, "results")) run->results = intern(rest);
    if (g_str_equal(line, "built")) g_ptr_array_add(run->built, g_strdup(rest));
    run->needs_lockstep |= g_str_equal(line, "needs");
    run->has_atomics |= g_str_equal(line, "has");
    run->too_slow |= g_str_equal(line, "too");
    run->reads_clock |= g_str_equal(line, "reads");
    run->shares_memory |= g_str_equal(line, "shares");
    if (g_str_equal(line, "kernel_ms")) run->performance.kernel_ms = number;
    if (g_str_equal(line, "copy_ms")) run->performance.copy_ms = number;
    if (g_str_equal(line, "copy_bytes")) run->performance.copy_bytes = number;
  }
  g_ptr_array_sort(run->kernels, compare_names);
  for (unsigned i = run->kernels->len; i > 1; i--) {  // a test may run many programs
    if (run->kernels->pdata[i - 1] == run->kernels->pdata[i - 2])
      g_ptr_array_remove_index(run->kernels, i - 1);
  }
  (void)remove(path);
}

void run_program(const Verifier *verifier, const Program *program, const char *tree,
                 const char *executable, int lanes, const char *who, Run *run) {
  g_autofree char *source = g_build_filename(verifier->folder, tree, program->main, NULL),
                  *folder = g_path_get_dirname(source);
  g_autofree char *report = g_strconcat(executable, ".report", NULL),
                  *alias = g_strdup_printf("%s/.gpuguard-%u", folder, program->number);
  g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "GPUGUARD_REPORT", report, TRUE);
  environment = g_environ_setenv(environment, "GPUGUARD_LANES", lanes == 64 ? "64" : "32", TRUE);
  // Only the original is held to the limit itself. A port that is merely slower has not hung.
  bool is_original = g_str_equal(tree, "original");
  double seconds =
      MAX(verifier->options->timeout, is_original ? 0 : PORT_PATIENCE * program->original_seconds);
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  environment =
      g_environ_setenv(environment, "GPUGUARD_SECONDS",
                       g_ascii_dtostr(number, sizeof number, is_original ? seconds : 0), TRUE);
  environment = g_environ_setenv(environment, "GPUGUARD_SAMPLE",
                                 g_ascii_dtostr(number, sizeof number, program->sample), TRUE);
  if (program->mirrored)
    environment = g_environ_setenv(environment, "GPUGUARD_MIRRORED", "1", TRUE);
  // Every version runs under one name, because programs print argv[0].
  (void)remove(alias);
  g_autoptr(GPtrArray) command = command_new();
  g_ptr_array_add(command, symlink(executable, alias) == 0
                               ? g_strconcat(".", strrchr(alias, '/'), NULL)
                               : g_strdup(executable));
  command_add_line(command, verifier->options->arguments, NULL);
  g_auto(Process) process = {folder, .environment = environment, .seconds = seconds};
  process_run(&process, COMMAND_WORDS(command));

  *run = (Run){.exit_code = WEXITSTATUS(process.status)};
  run->seconds = process.took;
  run_take_report(run, report);
  if (run->lacks) {
    run->status = STATUS_UNSUPPORTED;
    run->reason = intern_taken(g_strconcat("the emulator lacks ", run->lacks, NULL));
  } else if (run->too_slow) {
    run->status = STATUS_HUNG;
    run->reason = intern_taken(g_strdup_printf(
        "%s has a launch that would run far past the time limit of %g s", who, seconds));
  } else if (!process_exited(&process)) {
    run->too_slow = process.timed_out;
    run->status = process.timed_out || process.flooded ? STATUS_HUNG : STATUS_CRASHED;
    run->crashed = run->status == STATUS_CRASHED;
    run->reason = intern_taken(process_describe(&process, who));
  }
  run->output = g_steal_pointer(&process.out);
}

void program_emulate(const Verifier *verifier, Program *program, const char *tree, int lanes,
                     bool builds, Run *run) {
  g_autofree char *executable =
      g_strdup_printf("%s/%u-%s", verifier->folder, program->number, tree);
  g_autofree char *who = g_strdup_printf("the %s at %d lanes", tree, lanes);
  g_autofree char *problem =
      builds ? emulator_build(verifier, program, tree, lanes, executable) : NULL;
  if (!program->lockstep && program_sees_lanes(program)) {
    *run = (Run){STATUS_UNSUPPORTED, .needs_lockstep = true};
  } else if (problem) {
    *run = (Run){STATUS_UNSUPPORTED,
                 .reason = intern_taken(g_strdup_printf(
                     "the emulator lacks something that the %s uses: %s", tree, problem))};
  } else {
    run_program(verifier, program, tree, executable, lanes, who, run);
    if (g_str_equal(tree, "original")) program->original_seconds = run->seconds;
  }
  if (!run->needs_lockstep || program->lockstep) return;
  program->lockstep = true;
  run_clear(run);
  program_emulate(verifier, program, tree, lanes, true, run);
}

void outcome_conclude(Outcome *outcome, Status status, const char *reason) {
  if (outcome->status) return;
  outcome->status = status;
  outcome->reason = intern(reason);
}

RunRecord *outcome_record(Outcome *outcome, const Run *run, bool of_port, int lanes) {
  RunRecord *record = &outcome->runs[outcome->run_count++];
  *record = (RunRecord){of_port, lanes, run->reason, run->status ? 0 : output_checksum(run->output),
                        .exit_code = run->exit_code};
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
  program_emulate(verifier, program, "original", 32, true, reference);
  if (reference->status && reference->status != STATUS_UNSUPPORTED)
    reference->status = STATUS_ORIGINAL_FAILS;
  if (!reference->status && reference->exit_code) {
    reference->status = STATUS_ORIGINAL_FAILS;
    reference->reason = intern_taken(
        g_strdup_printf("the original at 32 lanes exited with status %d", reference->exit_code));
  }
}

static bool is_repeatable(const Verifier *verifier, Program *program) {
  if (verifier->expected) return true;
  g_auto(Run) again = {0};
  Comparison how;
  program_emulate(verifier, program, "original", 32, false, &again);
  g_autofree char *difference =
      again.status ? g_strdup("") : compare_runs(verifier, &program->reference, &again, &how);
  return !difference;
}

// Returns whether the run agrees with the original's.
static bool judge(const Verifier *verifier, Program *program, Outcome *outcome, const Run *run,
                  int lanes) {
  RunRecord *record = outcome_record(outcome, run, true, lanes);
  if (run->status) outcome_conclude(outcome, run->status, run->reason);
  if (run->status || program->reference.status) return false;
  Comparison how = BY_CHECKSUM;
  g_autofree char *difference = compare_runs(verifier, &program->reference, run, &how);
  g_autofree char *where =
      lanes ? g_strdup_printf("at %d lanes", lanes) : g_strdup("on the AMD GPU");
  if (difference && !is_repeatable(verifier, program)) {
    outcome_conclude(outcome, STATUS_UNSTABLE, "the original's own output changes from run to run");
  } else if (difference) {
    g_autofree char *reason =
        g_strdup_printf("the port differs from the original %s: %s", where, difference);
    outcome_conclude(outcome, STATUS_MISMATCH, reason);
  } else if (how == BY_NOTHING) {
    outcome_conclude(
        outcome, STATUS_NO_OUTPUT,
        "it prints nothing and its kernels leave no results, so there is nothing to compare");
    return false;
  } else if (outcome->compared_by != BY_TOLERANCE) {
    outcome->compared_by = how;
  }
  record->compared = true;
  return record->matched = !difference;
}

static void check_on_gpu(const Verifier *verifier, Program *program, Outcome *outcome) {
  g_auto(Run) port = {0}, plain = {0};
  hip_run(verifier, program, "port", &port);
  outcome->origin = ORIGIN_AMD_GPU;
  outcome->matched = judge(verifier, program, outcome, &port, 0);
  if (!outcome->matched) return;
  // A translation that is wrong has no time worth comparing with.
  hip_run(verifier, program, "plain", &plain);
  Comparison how;
  g_autofree char *difference =
      plain.status ? g_strdup("") : compare_runs(verifier, &program->reference, &plain, &how);
  outcome->performance = port.performance;
  if (!difference) outcome->performance.plain_kernel_ms = plain.performance.kernel_ms;
}

static bool names_width(const Verifier *verifier, const PortFile *file) {
  g_autofree char *path = g_build_filename(verifier->folder, "port", file->name, NULL);
  g_autoptr(GBytes) content = file_read(path, NULL);
  const char *text = content ? g_bytes_get_data(content, NULL) : "";
  return strstr(text, "warpSize") || strstr(text, "WAVEFRONT_SIZE") || strstr(text, "hipcub") ||
         strstr(text, "__GFX9__");
}

bool program_compiles_width_in(const Verifier *verifier, const Program *program) {
  for (unsigned i = 0; i <= program->linked->len; i++) {
    const PortFile *unit = i ? program->linked->pdata[i - 1] : program->file;
    FOR_EACH(PortFile, included, unit->includes) {
      if (names_width(verifier, included)) return true;
    }
    if (names_width(verifier, unit) || unit->has_foreign_header) return true;
  }
  return false;
}

static void record_kernels(Outcome *outcome, const Program *program, const Run *run) {
  outcome->kernels_run = g_ptr_array_ref(run->kernels);
  if (!run->kernels->len && file_mentions(program->file, "__global__"))
    outcome_conclude(outcome, STATUS_NO_OUTPUT,
                     "it launched no kernel, so its output shows nothing about them");
}

// Timings are the same on every run, so a program that prints only those would always match.
static void check_results(Outcome *outcome, const Run *reference, const Run *port) {
  if (!reference->kernels || !port->kernels->len) return;
  if (reference->reads_clock && !reference->results && !reference->shares_memory)
    outcome_conclude(outcome, STATUS_NO_OUTPUT, "it times its kernels, but they leave no results");
  outcome->copies_differ = reference->results != port->results;
}

// A test passes or fails by itself, so the original runs only to tell whose fault a failure is.
static void check_own_test(const Verifier *verifier, Program *program, Outcome *outcome) {
  const int widths[] = {64, 32, 0};
  for (int i = 0; i < 2 + verifier->has_amd_gpu && !outcome->status; i++) {
    g_auto(Run) run = {0};
    own_test_run(verifier, program, "port", widths[i], &run);
    outcome_record(outcome, &run, true, widths[i]);
    if (!widths[i]) outcome->origin = ORIGIN_AMD_GPU;
    if (run.status && run.status != STATUS_UNSUPPORTED && !program->reference.output) {
      own_test_run(verifier, program, "original", 32, &program->reference);
      outcome_record(outcome, &program->reference, false, 32);
    }
    if (run.status && program->reference.status) {
      g_autofree char *both = g_strconcat(run.reason, "; and ", program->reference.reason, NULL);
      outcome_conclude(outcome, STATUS_ORIGINAL_FAILS, both);
    }
    if (run.status) outcome_conclude(outcome, run.status, run.reason);
    if (i) continue;
    outcome->output = g_steal_pointer(&run.output);
    outcome->kernels_run = g_ptr_array_ref(run.kernels);
    if (!run.kernels->len)
      outcome_conclude(outcome, STATUS_NO_OUTPUT, "the test launched no kernel on the emulator");
  }
  outcome->compared_by = BY_TEST;
  outcome->ran = outcome->matched = !outcome->status;
}

// Out of lockstep, the run at 32 lanes also shows whether the order of threads matters.
static bool depends_on_order(const Verifier *verifier, const Program *program, const Run *wide,
                             const Run *mirrored) {
  if (program->lockstep || wide->has_atomics) return false;
  Comparison how;
  g_autofree char *difference =
      mirrored->status ? g_strdup("") : compare_runs(verifier, wide, mirrored, &how);
  return difference || wide->results != mirrored->results;
}

// NULL if only lockstep can tell.
static Outcome *check_once(const Verifier *verifier, Program *program) {
  Outcome *outcome = g_new0(Outcome, 1);
  outcome->origin = ORIGIN_EMULATED;
  if (!program->file) {
    check_own_test(verifier, program, outcome);
    return outcome;
  }
  find_reference(verifier, program);
  const Run *reference = &program->reference;
  if (!verifier->expected) outcome_record(outcome, reference, false, 32);
  if (reference->too_slow && reference->kernels->len &&
      program_check_sample(verifier, program, outcome))
    return outcome;
  if (reference->status) outcome_conclude(outcome, reference->status, reference->reason);
  // After a hang, another run would only wait as long again.
  if (reference->status == STATUS_ORIGINAL_FAILS) return outcome;

  g_auto(Run) narrow = {0}, wide = {0};
  program_emulate(verifier, program, "port", 64, true, &wide);
  outcome->matched = judge(verifier, program, outcome, &wide, 64);
  if (!wide.status) {
    program->mirrored = !program->lockstep && !wide.has_atomics;
    program_emulate(verifier, program, "port", 32, program_compiles_width_in(verifier, program),
                    &narrow);
    program->mirrored = false;
    if (outcome->matched && depends_on_order(verifier, program, &wide, &narrow)) {
      outcome_free(outcome);
      return NULL;
    }
    outcome->matched &= judge(verifier, program, outcome, &narrow, 32);
    outcome->ran = !narrow.status;
    record_kernels(outcome, program, &wide);
    check_results(outcome, reference, &wide);
  }
  outcome->output = g_steal_pointer(&wide.output);
  if (outcome->matched && verifier->has_amd_gpu) check_on_gpu(verifier, program, outcome);
  return outcome;
}

// Optimized code is less kind to undefined behaviour, and a real GPU's output may rest on lockstep.
Outcome *program_check(const Verifier *verifier, Program *program) {
  if (program->file) program->lockstep |= program_sees_lanes(program);
  Outcome *outcome = check_once(verifier, program);
  bool in_doubt = !outcome || (verifier->expected ? status_is_wrong_result(outcome->status)
                                                  : program->reference.crashed);
  if (program->lockstep || !in_doubt) return outcome;
  if (outcome) outcome_free(outcome);
  run_clear(&program->reference);
  program->lockstep = true;
  return check_once(verifier, program);
}
