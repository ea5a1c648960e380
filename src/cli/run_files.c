#include "cli/run_files.h"

#include "log/format.h"
#include "report/baseline.h"
#include "run/follow/excerpts.h"
#include "run/follow/sources.h"

static void add_input(GArray *inputs, GStringChunk *texts, const char *path, const char *role) {
  if (!path || !*path) return;
  g_array_append_vals(inputs, &(NamedFile){g_string_chunk_insert(texts, path), role}, 1);
}

// Any word may name a file: alone, after `=`, or inside the argument of `sh -c`.
static void add_command(GArray *inputs, GStringChunk *texts, char **command) {
  static const char ROLE[] = "named in the command";
  g_autofree char *program = *command ? g_find_program_in_path(*command) : NULL;
  add_input(inputs, texts, program, "the program");
  for (char **word = command; *word; word++) {
    add_input(inputs, texts, *word, ROLE);
    g_auto(GStrv) parts = g_strsplit_set(*word, "= \t\n;&|<>()'\"", -1);
    for (char **part = parts; *part; part++) {
      if (g_file_test(*part, G_FILE_TEST_IS_REGULAR)) add_input(inputs, texts, *part, ROLE);
    }
  }
}

// Runs that share a folder each have one inside it.
static void add_logs(GArray *inputs, GStringChunk *texts, const char *folder, int depth) {
  g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, NULL) : NULL;
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (g_str_has_suffix(name, LOG_SUFFIX) || g_str_has_suffix(name, SEGMENT_SUFFIX) ||
        g_str_has_suffix(name, TABLES_SUFFIX))
      add_input(inputs, texts, path, "a kept log");
    else if (g_str_has_suffix(name, PROFILE_SUFFIX) || g_str_has_suffix(name, DETAILS_SUFFIX) ||
             g_str_has_suffix(name, SO_FAR_SUFFIX))
      add_input(inputs, texts, path, "a kept profile");
    else if (g_str_has_suffix(name, SOURCE_SUFFIX) || g_str_equal(name, EXCERPTS_FILE))
      add_input(inputs, texts, path, "kept source");
    else if (depth)
      add_logs(inputs, texts, path, depth - 1);
  }
}

bool run_files_check(const RunOptions *options, char **command, GError **error) {
  g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(NamedFile));
  g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
  add_command(inputs, texts, command);
  add_logs(inputs, texts, options->from_log, 1);
  for (char **folder = options->folders; folder && *folder; folder++)
    add_logs(inputs, texts, *folder, 1);
  add_input(inputs, texts, options->keep_log, "--keep-log");
  const NamedFile outputs[] = {{options->html, "--html"}, {options->trace, "--trace"}};
  const char *baseline = options->output.write_baseline;
  return output_check_files(&options->output, outputs, G_N_ELEMENTS(outputs),
                            (NamedFile *)inputs->data, inputs->len, error) &&
         (!baseline || baseline_check_replaceable(baseline, "run", error));
}
