// `gpuguard port`: CUDA sources in; HIP sources, findings and evidence out.
#pragma once

#include <stdio.h>

#include "report/finding.h"

// Everything is borrowed. A NULL string means "not given".
typedef struct {
  char **paths;
  char *out, *patch, *html;
  const char *report, *baseline, *write_baseline;  // only to check that no input is overwritten
  char *compile_commands;
  gboolean force, scan_only, rename_only, verify, no_optimize, simple;
  char *fixer;
  char *test;          // the project's own command, instead of its programs
  char *as_compiler;   // set by the compilers of that test
  char **drivers;      // descriptions of kernel calls
  char *expect;        // a file with the original's output, used instead of emulating it
  char *ignore;        // a pattern for output lines that are not compared
  char *hipcc, *arch;  // the HIP compiler's command, and its target
  char *cflags, *arguments;
  char *effort;                     // "term=hours,..."
  double rate, tolerance, timeout;  // the last is NAN by default
  int retries, jobs;
  FILE *events;  // or NULL
} PortOptions;

PortOptions port_default_options(void);

typedef struct Port Port;

// Runs the stages, and fills in the report's findings and summary.
Port *port_run(const PortOptions *options, Report *report, GError **error);
// Writes the output folder, the patch and the page, and the report's text. Call it once the
// report is filtered.
bool port_write(Port *port, Report *report, GError **error);
// Why verification could not be done on this machine, or NULL.
const char *port_missing_tool(const Port *port);
void port_free(Port *port);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Port, port_free)
