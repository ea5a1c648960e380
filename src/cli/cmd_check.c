// `gpuguard check`: from the options to the files, the findings and the exit status.
#include <unistd.h>

#include "check/checker.h"
#include "check/coverage.h"
#include "check/present/overview.h"
#include "check/present/rank.h"
#include "cli/commands.h"
#include "cli/entry_option.h"
#include "cli/output.h"
#include "fix/fix.h"
#include "report/error.h"
#include "report/files.h"
#include "report/rules.h"
#include "report/writers.h"
#include "workspace/changes.h"
#include "workspace/project.h"

enum { MOST_JOBS = 1024, MOST_FIX_ROUNDS = 10 };

typedef struct {
  OutputOptions output;
  GPtrArray *paths;
  char **hot;
  GPtrArray *selected;  // of rule ids; NULL for all
  char *diff;
  bool diff_names_revision;
  char *profile;
  char **entries;  // as given
  EntryOption entry;
  gboolean staged, all, fix, dry_run, no_cache, no_baseline;
  char *hook_range;    // the change that pre-commit runs us for, or NULL
  Evidence *evidence;  // for --fix
  int jobs;
} Arguments;

static void arguments_clear(Arguments *arguments) {
  output_options_clear(&arguments->output);
  g_ptr_array_unref(arguments->paths);
  g_strfreev(arguments->hot);
  g_clear_pointer(&arguments->selected, g_ptr_array_unref);
  g_free(arguments->diff);
  g_free(arguments->hook_range);
  g_clear_pointer(&arguments->evidence, evidence_free);
  g_free(arguments->profile);
  g_strfreev(arguments->entries);
  entry_option_clear(&arguments->entry);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

// The word after --diff is a path if it is a file and no revision.
static gboolean parse_diff(G_GNUC_UNUSED const char *option, const char *value, void *data,
                           G_GNUC_UNUSED GError **error) {
  Arguments *arguments = data;
  bool is_path = value && g_file_test(value, G_FILE_TEST_EXISTS) &&
                 !git_knows_revision(working_directory(), value);
  if (is_path) g_ptr_array_add(arguments->paths, g_strdup(value));
  g_free(arguments->diff);
  arguments->diff_names_revision = value && !is_path;
  arguments->diff = g_strdup(arguments->diff_names_revision ? value : "HEAD");
  return TRUE;
}

static gboolean parse_select(G_GNUC_UNUSED const char *option, const char *value, void *data,
                             GError **error) {
  Arguments *arguments = data;
  if (!arguments->selected) arguments->selected = g_ptr_array_new();
  g_auto(GStrv) names = g_strsplit(value, ",", -1);
  for (char **name = names; *name; name++) {
    if (!*g_strstrip(*name)) continue;
    const Rule *rule = rule_find_as_typed(*name);
    if (!rule || !strstr(rule->commands, "check")) {
      return error_set(error, "--select: `check` has no rule '%s'; `gpuguard explain` lists them",
                       *name);
    }
    g_ptr_array_add(arguments->selected, (void *)rule->id);
  }
  return arguments->selected->len || error_set(error, "--select needs a rule");
}

static bool check_combination(const Arguments *arguments, GError **error) {
  const OutputOptions *output = &arguments->output;
  if (output->write_baseline && arguments->selected) {
    return error_set(error, "--write-baseline needs all findings: leave out --select");
  }
  if (output->write_baseline && arguments->entries) {
    return error_set(error, "--write-baseline needs all findings: leave out --entry");
  }
  if (output->counts_only && output->format != FORMAT_TEXT && output->format != FORMAT_JSON) {
    return error_set(error, "--statistics needs --format text or json");
  }
  if (arguments->all && (arguments->staged || arguments->diff)) {
    return error_set(error, "--all cannot be combined with --staged or --diff");
  }
  if (arguments->fix && arguments->staged) {
    return error_set(error, "--fix changes the work tree, so it cannot be combined with --staged");
  }
  if (range_end(arguments->diff) && (arguments->fix || arguments->staged)) {
    return error_set(error, "--diff %s checks a commit, so it cannot be combined with %s",
                     arguments->diff, arguments->fix ? "--fix" : "--staged");
  }
  if (arguments->no_baseline && arguments->output.baseline) {
    return error_set(error, "--no-baseline cannot be combined with --baseline");
  }
  if (arguments->output.write_baseline && (arguments->staged || arguments->diff)) {
    return error_set(error, "--write-baseline needs all findings: leave out --staged and --diff");
  }
  if (arguments->dry_run && !arguments->fix) return error_set(error, "--dry-run needs --fix");
  return (arguments->jobs >= 0 && arguments->jobs <= MOST_JOBS) ||
         error_set(error, "--jobs takes a number from 1 to %d, or 0 for all cores", MOST_JOBS);
}

// pre-commit names only the files of a change, and gives the revisions of --from-ref, or of a push,
// in the environment. Other programs that a hook starts inherit that, so the folder must be git's.
static char *range_of_hook(const Arguments *arguments) {
  const char *from = g_getenv("PRE_COMMIT_FROM_REF"), *to = g_getenv("PRE_COMMIT_TO_REF");
  if ((!g_getenv("PRE_COMMIT") && !from) || arguments->all || arguments->staged ||
      arguments->diff_names_revision || arguments->output.write_baseline ||
      !folder_has(working_directory(), ".git")) {
    return NULL;
  }
  if (!from || !to) return g_strdup("HEAD");
  return arguments->fix ? g_strdup(from) : g_strconcat(from, "...", to, NULL);
}

static const char *since_of(const Arguments *arguments) {
  if (arguments->diff) return arguments->diff;
  return arguments->staged ? "HEAD" : arguments->hook_range;
}

// With no path named, the entry's whole project is checked.
static bool resolve_entry(Arguments *arguments, GError **error) {
  if (!entry_option_read(&arguments->entry, arguments->entries, error)) return false;
  const char *path = arguments->entry.path;
  if (!path || arguments->paths->len > 0) return true;
  const char *root = project_root_of(path);
  bool is_here = path_below(working_directory(), path) != NULL;
  g_ptr_array_add(arguments->paths,
                  root || is_here ? g_strdup(root ? root : ".") : g_path_get_dirname(path));
  return true;
}

static bool parse_arguments(Arguments *arguments, int argc, char **argv, GError **error) {
  const GOptionEntry entries[] = {
      {"all", 0, 0, G_OPTION_ARG_NONE, &arguments->all, "Check the whole project", NULL},
      {"staged", 0, 0, G_OPTION_ARG_NONE, &arguments->staged,
       "Check the staged files as they are in git's index, and what they bring about", NULL},
      {"diff", 0, G_OPTION_FLAG_OPTIONAL_ARG | G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK,
       parse_diff, "Report what the change since REV, or since HEAD, brings about; A..B checks B",
       "[REV]"},
      {"entry", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->entries,
       "Report what this program's steps reach, in any file, and nothing else", "FILE[:FUNCTION]"},
      {"hot", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->hot,
       "Take the files that match as hot; may be repeated", "PATTERN"},
      {"profile", 0, 0, G_OPTION_ARG_FILENAME, &arguments->profile,
       "Use what `gpuguard run --format json` measured", "FILE"},
      {"select", 0, 0, G_OPTION_ARG_CALLBACK, parse_select, "Report, and fix, only these rules",
       "RULE,..."},
      {"statistics", 0, 0, G_OPTION_ARG_NONE, &arguments->output.counts_only,
       "Count the findings by rule and by folder, in place of listing them", NULL},
      {"no-baseline", 0, 0, G_OPTION_ARG_NONE, &arguments->no_baseline,
       "Leave out the baseline that the configuration names", NULL},
      {"fix", 0, 0, G_OPTION_ARG_NONE, &arguments->fix, "Make the rewrites that keep the meaning",
       NULL},
      {"dry-run", 0, 0, G_OPTION_ARG_NONE, &arguments->dry_run,
       "With --fix: print the rewrites as a diff, and change nothing", NULL},
      {"jobs", 'j', 0, G_OPTION_ARG_INT, &arguments->jobs, "Use N threads, not one for each core",
       "N"},
      {"no-cache", 0, 0, G_OPTION_ARG_NONE, &arguments->no_cache,
       "Neither read nor write the cache", NULL},
      {0},
  };
  g_autoptr(GOptionContext) context = g_option_context_new("[PATH...]");
  g_option_context_set_summary(
      context, "Finds GPU stalls in source code, by default under the working directory.");
  GOptionGroup *group = g_option_group_new("check", "", "", arguments, NULL);
  g_option_group_add_entries(group, entries);
  g_option_context_set_main_group(context, group);
  output_options_add(&arguments->output, context);
  if (!g_option_context_parse(context, &argc, &argv, error)) return false;
  for (int i = 1 + (argc > 1 && g_str_equal(argv[1], "--")); i < argc; i++) {
    g_ptr_array_add(arguments->paths, g_strdup(argv[i]));
  }
  arguments->hook_range = range_of_hook(arguments);
  if (arguments->hook_range && arguments->diff) {
    g_free(arguments->diff);
    arguments->diff = g_steal_pointer(&arguments->hook_range);
  }
  if (arguments->fix) arguments->evidence = evidence_new();
  const NamedFile profile = {arguments->profile, "--profile"};
  return check_combination(arguments, error) && resolve_entry(arguments, error) &&
         output_check_files(&arguments->output, NULL, 0, &profile, 1, error);
}

// --all widens each path to its project. So do --staged and --diff, when no path is named.
static Discovery *discover_wanted(Arguments *arguments, GError **error) {
  GPtrArray *paths = arguments->paths;
  bool whole = arguments->all || (!paths->len && (arguments->staged || arguments->diff));
  if (!paths->len) g_ptr_array_add(paths, g_strdup("."));
  for (guint i = 0; whole && i < paths->len; i++) {
    g_autofree char *path = realpath(paths->pdata[i], NULL);
    const char *root = project_root_of(path);
    if (!root) continue;
    g_free(paths->pdata[i]);
    paths->pdata[i] = g_strdup(root);
  }
  g_ptr_array_add(paths, NULL);
  const char *revision = range_end(since_of(arguments));
  return revision ? discover_revision((const char *const *)paths->pdata, revision, error)
                  : discover((const char *const *)paths->pdata, arguments->staged, error);
}

// A terminal gets one line that is rewritten; a log gets a line now and then.
static void show_progress(size_t done, size_t total, void *data) {
  gint64 *next_time = data;
  static bool shown;
  bool terminal = isatty(STDERR_FILENO);
  if (done == total && shown) {
    fputs("\r\033[K", stderr);
    shown = false;
  }
  if (done == total || g_get_monotonic_time() < *next_time) return;
  fprintf(stderr, "%sReading files: %zu of %zu%s", terminal ? "\r" : "", done, total,
          terminal ? "" : "\n");
  shown = terminal;
  *next_time = g_get_monotonic_time() + (terminal ? G_USEC_PER_SEC / 10 : 10 * G_USEC_PER_SEC);
}

static void describe_files(Report *report) {
  g_string_append(report->footer, "Checked ");
  append_count(report->footer, summary_count(report, "files"), "file");
  size_t broken = summary_count(report, "files_with_syntax_errors");
  size_t skipped = summary_count(report, "files_skipped");
  if (broken) g_string_append_printf(report->footer, ", %zu with syntax errors", broken);
  if (skipped) g_string_append_printf(report->footer, "; skipped %zu", skipped);
  g_string_append(report->footer, ".");
  if (report->findings->len)
    g_string_append(report->footer, " `gpuguard explain FILE:LINE` or `RULE` says more.");
}

static bool account_for_profile(const Profile *profile, const char *path, Report *report,
                                GError **error) {
  size_t found = profile_found_count(profile);
  size_t count = profile_line_count(profile);
  if (count && !found) {
    return error_set(error, "%s is from another program: none of its %zu lines is in this project",
                     path, count);
  }
  g_string_append_printf(report->footer, "Found %zu of the profile's %zu lines.\n", found, count);
  json_object_set_new(report->summary, "profile_lines", json_integer((json_int_t)count));
  json_object_set_new(report->summary, "profile_lines_found", json_integer((json_int_t)found));
  return true;
}

static bool is_left_out(Finding *finding, G_GNUC_UNUSED size_t index, void *selected) {
  return !g_ptr_array_find_with_equal_func(selected, finding->rule, g_str_equal, NULL);
}

static Report *check(const Arguments *arguments, Discovery *discovery, GError **error) {
  const OutputOptions *output = &arguments->output;
  bool reads_baseline = output->baseline && !output->write_baseline;
  g_autoptr(Baseline) baseline =
      reads_baseline ? baseline_load(output->baseline, "check", error) : NULL;
  if (reads_baseline && !baseline) return NULL;
  g_autoptr(Profile) profile = arguments->profile ? profile_load(arguments->profile, error) : NULL;
  if (arguments->profile && !profile) return NULL;
  gint64 progress_time =
      g_get_monotonic_time() + (isatty(STDERR_FILENO) ? G_USEC_PER_SEC / 2 : 10 * G_USEC_PER_SEC);
  CheckerOptions options = {.hot = arguments->hot,
                            .entry = arguments->entry.path,
                            .entry_function = arguments->entry.function,
                            .since = since_of(arguments),
                            .only_changes = arguments->diff != NULL,
                            .staged = arguments->staged,
                            .baseline = baseline,
                            .no_baseline = arguments->no_baseline,
                            .writes_baseline = output->write_baseline != NULL,
                            .profile = profile,
                            .jobs = arguments->jobs,
                            .no_cache = arguments->no_cache,
                            .progress = show_progress,
                            .progress_data = &progress_time,
                            .inspect = arguments->fix ? evidence_gather : NULL,
                            .inspect_data = arguments->evidence};
  g_autoptr(Report) report = checker_run(discovery, &options, error);
  if (report && arguments->selected) report_drop(report, is_left_out, arguments->selected);
  if (report && profile && !account_for_profile(profile, arguments->profile, report, error))
    return NULL;
  return g_steal_pointer(&report);
}

static int preview_fixes(const Arguments *arguments, const Report *report) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GString) patch = g_string_new("");
  size_t count = 0;
  if (!fix_files(report, arguments->evidence, patch, &count, &error) ||
      !output_send_patch(&arguments->output, patch, &error)) {
    return trouble("%s", error->message);
  }
  output_name_skipped(report);
  if (count && arguments->output.fail_on <= SEVERITY_ERROR) return EXIT_FINDINGS;
  return report->skipped->len ? EXIT_TROUBLE : EXIT_CLEAN;
}

// Returns what is left to report once the files are rewritten. A rewrite tells the analysis more
// about where a tensor lives, which can bring up a finding that allows another.
static Report *fix_and_check_again(const Arguments *arguments, Discovery *discovery, Report *before,
                                   GError **error) {
  g_autoptr(Report) report = before;
  size_t count = 0;
  for (int round = 0; round < MOST_FIX_ROUNDS; round++) {
    size_t count_before = count;
    if (!fix_files(report, arguments->evidence, NULL, &count, error)) return NULL;
    if (count == count_before) break;
    report_free(report);
    report = check(arguments, discovery, error);
    if (!report) return NULL;
  }
  json_object_set_new(report->summary, "fixed", json_integer((json_int_t)count));
  g_string_append(report->footer, "Made ");
  append_count(report->footer, count, "rewrite");
  g_string_append(report->footer, ".\n");
  return g_steal_pointer(&report);
}

static bool write_baseline(const char *path, const Discovery *discovery, Report *report,
                           GError **error) {
  if (!path || (report->skipped->len && !summary_count(report, "files"))) return true;
  if (!coverage_save_baseline(path, discovery, report, error)) return false;
  json_object_set_new(report->summary, "baselined", json_integer(report->findings->len));
  g_ptr_array_set_size(report->findings, 0);
  return true;
}

// JSON stays in the order of places, so that two reports compare line by line.
static void present(const OutputOptions *output, Report *report) {
  rank_findings(report, output->format != FORMAT_JSON);
  if (output->counts_only) {
    overview_add_statistics(report);
  } else if (output->format == FORMAT_TEXT) {
    overview_open(report);
  }
}

int command_check(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(Arguments) arguments = {.paths = g_ptr_array_new_with_free_func(g_free)};
  if (!parse_arguments(&arguments, argc, argv, &error)) return trouble("%s", error->message);
  g_autoptr(Discovery) discovery = discover_wanted(&arguments, &error);
  g_autoptr(Report) report = discovery ? check(&arguments, discovery, &error) : NULL;
  if (!report) return trouble("%s", error->message);
  for (guint i = 0; i < discovery->notices->len; i++)
    trouble("%s", g_strdelimit(discovery->notices->pdata[i], "\n", ' '));

  if (arguments.dry_run) return preview_fixes(&arguments, report);
  if (arguments.fix) report = fix_and_check_again(&arguments, discovery, report, &error);
  if (!report || !write_baseline(arguments.output.write_baseline, discovery, report, &error)) {
    return trouble("%s", error->message);
  }
  describe_files(report);
  present(&arguments.output, report);
  return output_write(&arguments.output, report);
}
