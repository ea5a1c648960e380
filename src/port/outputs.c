#include "port/outputs.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>

#include "base/paths.h"
#include "base/save.h"
#include "port/tree.h"
#include "report/error.h"
#include "report/files.h"

#define PATCH_NAME "gpuguard.patch"

bool outputs_check_folder(const PortResult *port, GError **error) {
  const char *given = port->options->out;
  if (!port->out || !g_file_test(port->out, G_FILE_TEST_EXISTS)) return true;
  g_autoptr(GDir) listing = g_dir_open(port->out, 0, NULL);
  if (!listing) return error_set(error, "%s exists and is not a folder that can be read", given);
  if (g_dir_read_name(listing) && !port->options->force) {
    return error_set(
        error, "%s exists and is not empty; choose another folder, or add --force to write into it",
        given);
  }
  return true;
}

// Whether the file starts as gpuguard's own patches, pages, reports and baselines do.
static bool is_earlier_output(const char *path) {
  char start[400] = "";
  FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
  if (!file) return false;
  size_t size = fread(start, 1, sizeof start - 1, file);
  (void)fclose(file);
  return !size ||
         g_regex_match_simple(
             "\\A(Analysis \\(estimated\\): |--- a/|<!doctype html>.*<title>gpuguard port<|"
             "\\{.*(\"tool\": ?\"port\"|\"name\": ?\"gpuguard\"))",
             start, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

static void add_named(GArray *files, const char *path, const char *role) {
  g_array_append_vals(files, &(NamedFile){path, role}, 1);
}

static bool check_output_files(const PortResult *port, GError **error) {
  const PortOptions *options = port->options;
  const Sources *sources = port->sources;
  const NamedFile outputs[] = {{options->patch, "--patch"},
                               {options->html, "--html"},
                               {options->report, "-o"},
                               {options->write_baseline, "--write-baseline"}};
  g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(NamedFile));
  FOR_EACH(PortFile, file, sources->files) add_named(inputs, file->path, "an input");
  FOR_EACH(OtherFile, other, sources->others) {
    // The patch or the report of an earlier run may lie in the folder.
    bool is_output = false;
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
      is_output |= outputs[i].path && path_is_same_file(outputs[i].path, other->path);
    if (is_output && !is_earlier_output(other->path)) add_named(inputs, other->path, "an input");
  }
  add_named(inputs, sources->compile_commands, "an input");
  add_named(inputs, options->expect, "--expect");
  // A baseline may be read and written again, but nothing else may replace it.
  if (!options->write_baseline) add_named(inputs, options->baseline, "--baseline");
  return files_check_outputs(outputs, G_N_ELEMENTS(outputs), (NamedFile *)(void *)inputs->data,
                             inputs->len, error);
}

// The port's own files replace links, so only the output folder's place matters.
static bool check_port_spares_inputs(const PortResult *port, GError **error) {
  g_autofree char *out = port->out ? realpath(port->out, NULL) : NULL;
  if (!out) return true;
  g_autoptr(GPtrArray) names = tree_names(port->sources);
  g_autoptr(GHashTable) inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *root = realpath(port->sources->root, NULL);
  FOR_EACH(char, name, names) {
    g_autofree char *path = g_build_filename(port->sources->root, name, NULL);
    g_hash_table_add(inputs, g_build_filename(root ?: "", name, NULL));
    g_hash_table_add(inputs, realpath(path, NULL) ?: g_strdup(path));
  }
  const char *others[] = {port->options->expect, port->options->baseline};
  for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
    if (others[i]) g_hash_table_add(inputs, realpath(others[i], NULL) ?: g_strdup(others[i]));
  }
  g_ptr_array_add(names, PATCH_NAME);
  FOR_EACH(char, name, names) {
    g_autofree char *target = g_build_filename(out, name, NULL);
    if (g_hash_table_contains(inputs, target))
      return error_set(error, "writing %s would overwrite an input", path_shorten(target));
  }
  return true;
}

bool outputs_spare_inputs(const PortResult *port, GError **error) {
  return check_output_files(port, error) && check_port_spares_inputs(port, error);
}

static bool write_contents(const PortResult *port, const char *folder, const GString *patch,
                           GError **error) {
  if (!tree_write(port->sources, TREE_PORTED, folder, error)) return false;
  return !patch->len || port->options->patch ||
         tree_write_with_mode(folder, PATCH_NAME, text_of_string(patch),
                              tree_quoting_mode(port->sources) & ~(S_IWGRP | S_IWOTH), error);
}

// A new folder appears whole or not at all.
static bool write_folder(const PortResult *port, const GString *patch, GError **error) {
  if (g_file_test(port->out, G_FILE_TEST_EXISTS))
    return write_contents(port, port->out, patch, error);
  g_autofree char *parent = g_path_get_dirname(port->out),
                  *draft = g_strconcat(port->out, ".XXXXXX", NULL);
  GStatBuf root;
  int mode = g_stat(port->sources->root, &root) == 0 ? (int)(root.st_mode & 0777) | S_IRWXU : 0700;
  if (g_mkdir_with_parents(parent, 0777) || !g_mkdtemp_full(draft, mode)) {
    return error_set(error, "cannot create %s: %s", port->options->out, g_strerror(errno));
  }
  bool written = write_contents(port, draft, patch, error) &&
                 (g_rename(draft, port->out) == 0 ||
                  error_set(error, "cannot create %s: %s", port->options->out, g_strerror(errno)));
  if (!written) tree_remove(draft);
  return written;
}

bool outputs_write_quoting(const PortResult *port, const char *path, const GString *text,
                           GError **error) {
  SaveOptions options = {.mode = tree_quoting_mode(port->sources)};
  int cause = save_bytes(path, text->str, text->len, options);
  return !cause || error_set(error, "cannot write %s: %s", path, save_strerror(cause));
}

bool outputs_write_port(const PortResult *port, GError **error) {
  g_autoptr(GString) patch = g_string_new("");
  if (port->out || port->options->patch) tree_append_patch(patch, port->sources);
  if (port->out && !write_folder(port, patch, error)) return false;
  return !port->options->patch || outputs_write_quoting(port, port->options->patch, patch, error);
}
