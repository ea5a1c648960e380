// --test: the project's own command builds and tests a copy of it, with compilers on its PATH that
// build for the emulator. Those are scripts, which come back to stand_in.c.
#include <stdlib.h>
#include <sys/wait.h>

#include "port/tree.h"
#include "port/verify/workshop.h"
#include "report/files.h"

static char *write_compilers(const Verifier *verifier, const char *folder, bool is_hip, int lanes) {
  const char *names[] = {is_hip ? "hipcc" : "nvcc", "g++", "c++", "clang++"};
  g_autofree char *self = g_file_read_link("/proc/self/exe", NULL),
                  *quoted = g_shell_quote(self ?: "gpuguard");
  g_autofree char *setting = g_strdup_printf("%d,%d,%s", is_hip, lanes, verifier->folder);
  g_autofree char *quoted_setting = g_shell_quote(setting),
                  *path = g_shell_quote(g_getenv("PATH") ?: "");
  g_autofree char *script = g_strdup_printf(
      "#!/bin/sh\nPATH=%s exec %s port --as-compiler %s -- \"$@\"\n", path, quoted, quoted_setting);
  g_autoptr(GError) error = NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    if (!tree_write_with_mode(folder, names[i], text_of(script), 0700, &error))
      return g_strdup(error->message);
  }
  return NULL;
}

static void note_built(const Verifier *verifier, Program *program, const char *copy,
                       const GPtrArray *built) {
  g_autofree char *root = realpath(copy, NULL);
  FOR_EACH(PortFile, file, verifier->sources->files) {
    g_autofree char *path = g_build_filename(root ?: copy, file->name, NULL);
    if (g_ptr_array_find_with_equal_func((GPtrArray *)built, path, g_str_equal, NULL) &&
        !g_ptr_array_find(program->linked, file, NULL))
      g_ptr_array_add(program->linked, file);
  }
}

// `lanes` is 0 for the real compiler and GPU.
void own_test_run(const Verifier *verifier, Program *program, const char *tree, int lanes,
                  Run *run) {
  g_autofree char *from = g_build_filename(verifier->folder, tree, NULL),
                  *copy = g_strconcat(from, "-test", NULL);
  g_autofree char *compilers = g_strconcat(copy, "-bin", NULL),
                  *report = g_strconcat(copy, ".report", NULL);
  g_autofree char *problem =
      lanes ? write_compilers(verifier, compilers, g_str_equal(tree, "port"), lanes) : NULL;
  g_autofree char *path = g_strconcat(compilers, ":", g_getenv("PATH"), NULL);
  g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "GPUGUARD_REPORT", report, TRUE);
  environment = g_environ_setenv(environment, "GPUGUARD_LANES", lanes == 64 ? "64" : "32", TRUE);
  if (lanes) environment = g_environ_setenv(environment, "PATH", path, TRUE);
  g_auto(Process) process = {verifier->folder, .environment = environment,
                             .seconds = verifier->options->timeout};
  const char *command[] = {"/bin/sh",
                           "-c",
                           "cp -a \"$1\" \"$2\" && cd \"$2\" && exec /bin/sh -c \"$3\"",
                           "gpuguard-test",
                           from,
                           copy,
                           verifier->options->test,
                           NULL};
  process_run(&process, command);
  *run = (Run){.exit_code = WEXITSTATUS(process.status)};
  run_take_report(run, report);
  if (g_str_equal(tree, "port")) note_built(verifier, program, copy, run->built);
  tree_remove(copy);

  g_autofree char *who = lanes ? g_strdup_printf("the test of the %s at %d lanes", tree, lanes)
                               : g_strdup("the test on the AMD GPU");
  // A build may try things that fail, so what is lacking counts only if the test fails too.
  if (problem || (run->lacks && !process_succeeded(&process))) {
    run->status = STATUS_UNSUPPORTED;
    run->reason = intern_taken(g_strconcat("the emulator lacks ", problem ?: run->lacks, NULL));
  } else if (!process_succeeded(&process)) {
    run->status = process.timed_out || process.flooded ? STATUS_HUNG : STATUS_MISMATCH;
    run->reason = intern_taken(process_describe(&process, who));
  }
  run->output = g_steal_pointer(&process.out);
}
