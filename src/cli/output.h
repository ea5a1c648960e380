// The end of `check`, `run` and `port`: filter the report, write it, and choose the exit status.
//
//   g_auto(OutputOptions) output = {0};
//   output_options_add(&output, context);
//   ...parse, and build the report...
//   return output_finish(&output, report);
#pragma once

#include <stdio.h>

#include "base/outputs.h"
#include "report/finding.h"

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_SARIF, FORMAT_GITHUB } Format;

typedef struct {
  char *format_name, *fail_on_name;  // as given
  Format format;
  int fail_on;  // a Severity, or one above them all for "never"
  char *path;   // -o
  char *baseline;
  char *write_baseline;
  char **checked_paths;  // if set, --write-baseline keeps the entries of files elsewhere; borrowed
  gboolean all_notes;
  gboolean counts_only;  // text leaves out the findings
  bool irreplaceable;    // so it goes to `stream` if -o can't be written after all
  FILE *stream;          // where the report goes without -o; stdout unless the command changes it
} OutputOptions;

// Sets the defaults, and adds --format, -o, --fail-on, --baseline, --write-baseline and --notes.
// Parsing then fails on a bad value, or on a file that could not be read or written later.
void output_options_add(OutputOptions *options, GOptionContext *context);
void output_options_clear(OutputOptions *options);
// Fails if -o, --write-baseline or one of `more_outputs` could not be written later, or would
// replace another of them, --baseline, one of `inputs`, or any source or configuration file.
// Parsing has done this for the options above; a command with further files does it again.
bool output_check_files(const OutputOptions *options, const NamedFile *more_outputs,
                        size_t more_count, const NamedFile *inputs, size_t input_count,
                        GError **error);

// For findings that do not come from `check`: applies gpu-ok comments, then the `exclude` and
// `rules` of each file's project, and loads `source`. Sets `suppressed` in the summary.
bool output_filter(Report *report, GError **error);
// Writes --write-baseline, then removes what it or --baseline lists. Sets `baselined`.
bool output_apply_baseline(const OutputOptions *options, Report *report, GError **error);
// On standard error. output_write() does this too.
void output_name_skipped(const Report *report);
// Writes the report, and returns the exit status: 1 for findings, or else 2 if anything was
// skipped.
int output_write(const OutputOptions *options, const Report *report);
// That status alone.
int output_status(const OutputOptions *options, const Report *report);
// The three above, in order.
int output_finish(const OutputOptions *options, Report *report);

// Writes any text where the report would go.
bool output_send(const OutputOptions *options, const GString *text, GError **error);
// The same for a diff, which a terminal gets in colour.
bool output_send_patch(const OutputOptions *options, const GString *patch, GError **error);
// Whether to colour what goes to the stream.
bool stream_wants_colour(FILE *stream);
// Prints "gpuguard: MESSAGE" to stderr, safe for a terminal, and returns EXIT_TROUBLE.
int trouble(const char *format, ...) G_GNUC_PRINTF(1, 2);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OutputOptions, output_options_clear)
