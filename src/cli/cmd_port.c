// `gpuguard port PATH...`
#include <math.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "port/verify/verify.h"

static void add_options(GOptionContext *context, PortOptions *o, gboolean *events) {
  // clang-format off
  const GOptionEntry entries[] = {
      {"out", 0, 0, G_OPTION_ARG_FILENAME, &o->out, "Write the port to this folder", "DIR"},
      {"force", 0, 0, G_OPTION_ARG_NONE, &o->force, "Write into a folder that is not empty", NULL},
      {"scan", 0, 0, G_OPTION_ARG_NONE, &o->scan_only, "Only report code that assumes 32 lanes", NULL},
      {"verify", 0, 0, G_OPTION_ARG_NONE, &o->verify, "Compile for AMD, then run your code on the emulator", NULL},
      {"patch", 0, 0, G_OPTION_ARG_FILENAME, &o->patch, "Write the patch here (default: DIR/gpuguard.patch)", "FILE"},
      {"html", 0, 0, G_OPTION_ARG_FILENAME, &o->html, "Write a page with the diff side by side", "FILE"},
      {"simple", 0, 0, G_OPTION_ARG_NONE, &o->simple, "Explain the result in plain words", NULL},
      {"events", 0, 0, G_OPTION_ARG_NONE, events, "Print each stage's state to stderr, as JSON lines", NULL},
      {"fixer", 0, 0, G_OPTION_ARG_FILENAME, &o->fixer, "Hand what is left to this program; implies --verify", "COMMAND"},
      {"test", 0, 0, G_OPTION_ARG_FILENAME, &o->test, "Verify with the project's own command; implies --verify", "COMMAND"},
      {"as-compiler", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &o->as_compiler, NULL, NULL},
      {"rename-only", 0, 0, G_OPTION_ARG_NONE, &o->rename_only, "Change names, but fix no wavefront risk", NULL},
      {"no-optimize", 0, 0, G_OPTION_ARG_NONE, &o->no_optimize, "Propose no changes for 64 lanes", NULL},
      {"driver", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->drivers, "Run a kernel of a file that has no main()", "CALL"},
      {"args", 0, 0, G_OPTION_ARG_FILENAME, &o->arguments, "Arguments for the programs", "WORDS"},
      {"expect", 0, 0, G_OPTION_ARG_FILENAME, &o->expect, "Compare with this output of the original", "FILE"},
      {"ignore", 0, 0, G_OPTION_ARG_FILENAME, &o->ignore, "Compare no line that matches", "REGEX"},
      {"tolerance", 0, 0, G_OPTION_ARG_DOUBLE, &o->tolerance, "Relative tolerance for floats (1e-5)", "X"},
      {"timeout", 0, 0, G_OPTION_ARG_DOUBLE, &o->timeout, "Time limit for each run (20; for --test, 600)", "SECONDS"},
      {"retries", 0, 0, G_OPTION_ARG_INT, &o->retries, "Further tries for the fixer and the optimizer (2)", "N"},
      {"jobs", 'j', 0, G_OPTION_ARG_INT, &o->jobs, "Compiles and runs at a time", "N"},
      {"hipcc", 0, 0, G_OPTION_ARG_FILENAME, &o->hipcc, "The HIP compiler ($HIPCC, or hipcc)", "COMMAND"},
      {"arch", 0, 0, G_OPTION_ARG_FILENAME, &o->arch, "The AMD target (gfx90a)", "NAME"},
      {"cflags", 0, 0, G_OPTION_ARG_FILENAME, &o->cflags, "Further flags for the compilers", "FLAGS"},
      {"compile-commands", 0, 0, G_OPTION_ARG_FILENAME, &o->compile_commands, "Take include paths and definitions from this file", "FILE"},
      {"rate", 0, 0, G_OPTION_ARG_DOUBLE, &o->rate, "The cost of an hour, for the estimate (100)", "X"},
      {"effort", 0, 0, G_OPTION_ARG_FILENAME, &o->effort, "Hours for a term of the estimate", "TERM=HOURS,..."},
      {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o->paths, NULL, NULL},
      {0},
  };
  // clang-format on
  g_option_context_add_main_entries(context, entries, NULL);
}

static void options_clear(PortOptions *o) {
  char *strings[] = {
      o->out,  o->patch,  o->html,      o->fixer,  o->expect,           o->ignore, o->hipcc,
      o->arch, o->cflags, o->arguments, o->effort, o->compile_commands, o->test,   o->as_compiler};
  for (size_t i = 0; i < G_N_ELEMENTS(strings); i++) g_free(strings[i]);
  g_strfreev(o->paths);
  g_strfreev(o->drivers);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PortOptions, options_clear)

static const char *find_conflict(const PortOptions *o) {
  if (!o->paths) return "name the files or folders to port";
  if (o->out && !*o->out) return "--out needs a folder";
  if (o->scan_only && (o->out || o->patch || o->verify))
    return "--scan only reports; it cannot go with --out, --patch, --verify or --fixer";
  if (!o->verify && (o->drivers || o->expect)) return "--driver and --expect need --verify";
  if (o->test && (o->drivers || o->expect || o->arguments || o->ignore))
    return "--test says itself what runs; it cannot go with --driver, --expect, --args or --ignore";
  if (!(o->timeout > 0 && o->timeout <= 1e6))
    return "--timeout must be a positive number of seconds";
  if (!(o->tolerance >= 0 && o->tolerance < 1)) return "--tolerance must be at least 0 and below 1";
  if (!(o->rate >= 0 && o->rate <= 1e9)) return "--rate must be between 0 and 1e9";
  if (o->retries < 0 || o->retries > 20) return "--retries must be between 0 and 20";
  return o->jobs < 1 ? "--jobs must be at least 1" : NULL;
}

int command_port(int argc, char **argv) {
  g_auto(PortOptions) options = port_default_options();
  g_auto(OutputOptions) output = {0};
  gboolean events = FALSE;
  g_autoptr(GOptionContext) context = g_option_context_new("PATH...");
  g_option_context_set_summary(
      context,
      "Moves CUDA code to HIP, and checks that it computes the same on 64-lane wavefronts.");
  add_options(context, &options, &events);
  output_options_add(&output, context);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, &argc, &argv, &error)) return trouble("%s", error->message);
  if (options.as_compiler) return verifier_stand_in(options.as_compiler, options.paths);
  options.verify |= options.fixer || options.test;
  if (isnan(options.timeout)) options.timeout = options.test ? 600 : 20;
  options.report = output.path;
  options.baseline = output.baseline;
  options.write_baseline = output.write_baseline;
  options.events = events ? stderr : NULL;
  const char *conflict = find_conflict(&options);
  if (conflict) return trouble("%s", conflict);
  const NamedFile more[] = {{options.patch, "--patch"}, {options.html, "--html"}};
  if (!output_check_files(&output, more, G_N_ELEMENTS(more), &(NamedFile){options.out, "--out"}, 1,
                          &error)) {
    return trouble("%s", error->message);
  }
  output.checked_paths = options.paths;

  g_autoptr(Report) report = report_new("port");
  g_autoptr(Port) port = port_run(&options, report, &error);
  if (!port || !output_filter(report, &error) || !output_apply_baseline(&output, report, &error) ||
      !port_write(port, report, &error)) {
    return trouble("%s", error->message);
  }
  int status = output_write(&output, report);
  return port_missing_tool(port) ? trouble("%s", port_missing_tool(port)) : status;
}
