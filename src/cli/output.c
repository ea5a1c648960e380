#include "cli/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "cli/commands.h"
#include "report/baseline.h"
#include "report/error.h"
#include "report/escape.h"
#include "report/files.h"
#include "report/suppression.h"
#include "report/writers.h"
#include "syntax/markers.h"
#include "workspace/git.h"
#include "workspace/project.h"

// Leaves `chosen` alone if the option was not given.
static bool choose(const char *option, const char *value, const char *const *choices, int *chosen,
                   GError **error) {
  if (!value) return true;
  for (*chosen = 0; choices[*chosen]; ++*chosen) {
    if (g_ascii_strcasecmp(value, choices[*chosen]) == 0) return true;
  }
  g_autofree char *list = g_strjoinv(", ", (char **)choices);
  return error_set(error, "%s takes one of %s, not '%s'", option, list, value);
}

static bool read_choices(OutputOptions *options, GError **error) {
  static const char *const formats[] = {"text", "json", "sarif", "github", NULL};
  static const char *const levels[] = {"note", "warning", "error", "never", NULL};
  int format = FORMAT_TEXT;
  bool known = choose("--format", options->format_name, formats, &format, error);
  options->format = format;
  return known && choose("--fail-on", options->fail_on_name, levels, &options->fail_on, error);
}

static bool is_configuration(const char *path) {
  return g_str_has_suffix(path, CONFIG_FILE) || g_str_has_suffix(path, CONFIG_FILE_SHORT);
}

// Whether or not this command reads it: a program imports files that no argument names.
static bool is_users_own(const char *path) {
  g_autofree char *real = realpath(path, NULL);
  return real && g_file_test(real, G_FILE_TEST_IS_REGULAR) &&
         (language_of_file(real) != LANGUAGE_NONE || is_configuration(path) ||
          is_configuration(real));
}

bool output_check_files(const OutputOptions *options, const NamedFile *more_outputs,
                        size_t more_count, const NamedFile *inputs, size_t input_count,
                        GError **error) {
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(NamedFile));
  const NamedFile common[] = {{options->write_baseline, "--write-baseline"}, {options->path, "-o"}};
  g_array_append_vals(all, common, G_N_ELEMENTS(common));
  g_array_append_vals(all, more_outputs, more_count);
  const NamedFile *outputs = (NamedFile *)all->data;
  // Only --write-baseline may renew the baseline that is read.
  if (!files_check_outputs(outputs, all->len, inputs, input_count, error) ||
      !files_check_outputs(outputs + 1, all->len - 1, &(NamedFile){options->baseline, "--baseline"},
                           1, error)) {
    return false;
  }
  for (guint i = 0; i < all->len; i++) {
    // The configuration may name a baseline that no option does.
    if (i > 0 && outputs[i].path && file_is_baseline(outputs[i].path)) {
      return error_set(error, "%s %s would overwrite a baseline: choose another file",
                       outputs[i].role, outputs[i].path);
    }
    if (!outputs[i].path || !is_users_own(outputs[i].path)) continue;
    return error_set(error,
                     "%s %s would overwrite an input, a source or configuration file: choose "
                     "another file",
                     outputs[i].role, outputs[i].path);
  }
  return !options->write_baseline ||
         baseline_check_replaceable(options->write_baseline, NULL, error);
}

// A long run should not end in the news that its report has nowhere to go.
static gboolean check_options(G_GNUC_UNUSED GOptionContext *context,
                              G_GNUC_UNUSED GOptionGroup *group, void *data, GError **error) {
  OutputOptions *options = data;
  if (!read_choices(options, error)) return false;
  if (options->baseline && access(options->baseline, R_OK) != 0) {
    return error_set(error, "cannot read %s: %s", options->baseline, g_strerror(errno));
  }
  return output_check_files(options, NULL, 0, NULL, 0, error);
}

void output_options_add(OutputOptions *options, GOptionContext *context) {
  *options = (OutputOptions){.fail_on = SEVERITY_WARNING, .stream = stdout};
  const GOptionEntry entries[] = {
      {"format", 0, 0, G_OPTION_ARG_STRING, &options->format_name,
       "Write the report as text (the default), json, sarif or github", "FORMAT"},
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->path, "Write the report to FILE", "FILE"},
      {"fail-on", 0, 0, G_OPTION_ARG_STRING, &options->fail_on_name,
       "Exit 1 from this severity up: error, warning (the default), note or never", "LEVEL"},
      {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &options->baseline,
       "Accept the findings that FILE lists", "FILE"},
      {"write-baseline", 0, 0, G_OPTION_ARG_FILENAME, &options->write_baseline,
       "Accept today's findings, and list them in FILE", "FILE"},
      {"notes", 0, 0, G_OPTION_ARG_NONE, &options->all_notes,
       "Show every note in text output, however many", NULL},
      {0},
  };
  g_option_context_add_main_entries(context, entries, NULL);
  // The group is only for its hook: --help would leave its entries out.
  GOptionGroup *group = g_option_group_new("output", "", "", options, NULL);
  g_option_group_set_parse_hooks(group, NULL, check_options);
  g_option_context_add_group(context, group);
}

void output_options_clear(OutputOptions *options) {
  g_free(options->format_name);
  g_free(options->fail_on_name);
  g_free(options->path);
  g_free(options->baseline);
  g_free(options->write_baseline);
}

static void add_suppressions_in(const char *path, GPtrArray *suppressions) {
  Language language = language_of_file(path);
  if (language == LANGUAGE_NONE) return;
  g_autoptr(GBytes) content = source_read(path);
  gsize size = 0;
  const char *text = content ? g_bytes_get_data(content, &size) : NULL;
  if (!text || !memmem(text, size, "gpu-ok", strlen("gpu-ok"))) return;
  g_autoptr(SourceTree) source = source_tree_parse(language, text, size);
  g_autoptr(GArray) markers = source ? markers_find(source) : NULL;
  for (guint i = 0; markers && i < markers->len; i++) {
    const Marker *marker = &g_array_index(markers, Marker, i);
    if (marker->kind != MARKER_OK) continue;
    g_ptr_array_add(suppressions,
                    suppression_new(path, marker->line, marker->column, marker->first_line,
                                    marker->last_line, marker->reason));
  }
}

bool output_filter(Report *report, GError **error) {
  g_autoptr(GPtrArray) suppressions =
      g_ptr_array_new_with_free_func((GDestroyNotify)suppression_free);
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < report->findings->len; i++) {
    char *path = ((Finding *)report->findings->pdata[i])->path;
    if (path && g_hash_table_add(seen, path)) add_suppressions_in(path, suppressions);
  }
  size_t suppressed = suppressions_apply(suppressions, report, false);
  json_object_set_new(report->summary, "suppressed", json_integer((json_int_t)suppressed));
  report_load_sources(report);
  return projects_configure(report, error);
}

typedef struct {
  char **paths;
  GHashTable *with_findings;  // as a baseline names them; an included header may lie elsewhere
} Checked;

static bool was_checked(const char *name, void *data) {
  const Checked *checked = data;
  for (char **path = checked->paths; *path; path++) {
    g_autofree char *real = realpath(*path, NULL);
    g_autofree char *file = g_canonicalize_filename(name, project_root_of(real));
    if (path_is_within(file, *path)) return true;
  }
  return g_hash_table_contains(checked->with_findings, name);
}

static bool save_baseline(const OutputOptions *options, const Report *report, GError **error) {
  g_autoptr(GHashTable) with_findings = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < report->findings->len; i++) {
    const char *path = ((const Finding *)report->findings->pdata[i])->path;
    if (path) g_hash_table_add(with_findings, (char *)project_relative_path(path));
  }
  return baseline_save_part(options->write_baseline, report, project_relative_path,
                            options->checked_paths ? was_checked : NULL,
                            &(Checked){options->checked_paths, with_findings}, error);
}

bool output_apply_baseline(const OutputOptions *options, Report *report, GError **error) {
  size_t accepted = 0;
  if (options->write_baseline) {
    if (!save_baseline(options, report, error)) return false;
    accepted = report->findings->len;
    g_ptr_array_set_size(report->findings, 0);
  } else if (options->baseline) {
    g_autoptr(Baseline) baseline = baseline_load(options->baseline, report->tool, error);
    if (!baseline) return false;
    accepted = baseline_apply(baseline, report, project_relative_path);
  }
  json_object_set_new(report->summary, "baselined", json_integer((json_int_t)accepted));
  return true;
}

bool output_send(const OutputOptions *options, const GString *text, GError **error) {
  if (options->path) return file_write(options->path, text->str, text->len, error);
  return (fwrite(text->str, 1, text->len, options->stream) == text->len &&
          fflush(options->stream) == 0) ||
         error_set(error, "cannot write the report: %s", g_strerror(errno));
}

bool output_send_patch(const OutputOptions *options, const GString *patch, GError **error) {
  // A file or a pipe must get every byte, for `git apply`.
  if (options->path || !isatty(fileno(options->stream))) return output_send(options, patch, error);
  g_autoptr(GPtrArray) lines = text_lines(patch->str, patch->len);
  g_autoptr(GString) shown = g_string_new("");
  bool colour = stream_wants_colour(options->stream);
  for (guint i = 0; i < lines->len; i++) {
    const char *line = lines->pdata[i];
    bool coloured = colour && (*line == '+' || *line == '-');
    if (coloured) g_string_append(shown, *line == '+' ? "\033[32m" : "\033[31m");
    append_terminal_text(shown, line);
    g_string_append(shown, coloured ? "\033[0m\n" : "\n");
  }
  return output_send(options, shown, error);
}

// GitHub takes every path from the top of the repository, whatever folder a step runs in.
static char *root_for_github(void) {
  const char *variable = g_getenv("GITHUB_WORKSPACE");
  g_autofree char *workspace = variable ? realpath(variable, NULL) : NULL;
  return workspace && path_below(workspace, working_directory()) ? git_top(working_directory())
                                                                 : NULL;
}

void output_name_skipped(const Report *report) {
  for (guint i = 0; i < report->skipped->len; i++) {
    g_autofree char *text = skip_describe(&g_array_index(report->skipped, Skip, i), NULL);
    trouble("%s", g_strdelimit(text, "\n", '?'));
  }
}

int output_status(const OutputOptions *options, const Report *report) {
  for (int severity = options->fail_on; severity <= SEVERITY_ERROR; severity++) {
    if (report_count(report, severity)) return EXIT_FINDINGS;
  }
  return report->skipped->len ? EXIT_TROUBLE : EXIT_CLEAN;
}

int output_write(const OutputOptions *options, const Report *report) {
  static void (*const writers[])(GString *, const Report *) = {
      [FORMAT_JSON] = write_json, [FORMAT_SARIF] = write_sarif, [FORMAT_GITHUB] = write_github};
  g_autoptr(GString) text = g_string_sized_new(1024 * (gsize)report->findings->len);
  if (options->format == FORMAT_TEXT) {
    write_text(text, report,
               (TextStyle){.colour = !options->path && stream_wants_colour(options->stream),
                           .all_notes = options->all_notes || options->fail_on == SEVERITY_NOTE,
                           .no_findings = options->counts_only});
    defuse_workflow_commands(text);
  } else {
    g_autofree char *root = root_for_github();
    Report rooted = *report;
    rooted.root = root;
    writers[options->format](text, &rooted);
  }
  output_name_skipped(report);
  g_autoptr(GError) error = NULL;
  if (output_send(options, text, &error)) return output_status(options, report);
  if (!options->irreplaceable || !options->path) return trouble("%s", error->message);
  trouble("%s. The report follows", error->message);
  output_send(&(OutputOptions){.stream = options->stream}, text, NULL);
  return EXIT_TROUBLE;
}

int output_finish(const OutputOptions *options, Report *report) {
  g_autoptr(GError) error = NULL;
  if (!output_filter(report, &error) || !output_apply_baseline(options, report, &error)) {
    return trouble("%s", error->message);
  }
  return output_write(options, report);
}

bool stream_wants_colour(FILE *stream) {
  const char *no_colour = g_getenv("NO_COLOR");
  return isatty(fileno(stream)) && !(no_colour && *no_colour) &&
         g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

int trouble(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autoptr(GString) text = g_string_new("gpuguard: ");
  append_terminal_lines(text, message);
  defuse_workflow_commands(text);
  fprintf(stderr, "%s\n", text->str);
  return EXIT_TROUBLE;
}
