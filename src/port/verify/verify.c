#include <string.h>
#include <unistd.h>

#include "port/translate/translate.h"
#include "port/tree.h"
#include "port/verify/workshop.h"
#include "report/error.h"
#include "report/files.h"

void add_project_flags(const Verifier *verifier, const PortFile *file, GPtrArray *command) {
  FOR_EACH(char, flag, file->flags ?: verifier->sources->include_flags) {
    command_add(command, flag, NULL);
  }
  command_add_line(command, verifier->options->cflags, NULL);
}

static void program_free(Program *program) {
  g_free(program->main);
  g_ptr_array_unref(program->linked);
  run_clear(&program->reference);
  g_free(program);
}

bool write_in_tree(const Verifier *verifier, const char *tree, const char *name,
                   const GString *text, GError **error) {
  g_autofree char *folder = g_build_filename(verifier->folder, tree, NULL);
  return tree_write_file(folder, name, text_of_string(text), error);
}

static bool write_drivers(const Verifier *verifier, const Program *program,
                          const GPtrArray *descriptions, GError **error) {
  static const char *const trees[] = {"original", "port", "plain"};
  for (size_t i = 0; i < G_N_ELEMENTS(trees); i++) {
    g_autoptr(GString) text = g_string_new("");
    const char *prefix = i == 0 && !program->file->is_hip ? "cuda" : "hip";
    if (!driver_write(text, program->file->name, descriptions, prefix, error) ||
        !write_in_tree(verifier, trees[i], program->main, text, error))
      return false;
  }
  return true;
}

static bool find_programs(Verifier *verifier, GError **error) {
  if (verifier->options->test) {
    g_ptr_array_add(verifier->programs,
                    g_memdup2(&(Program){.linked = g_ptr_array_new()}, sizeof(Program)));
    return true;
  }
  g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  FOR_EACH(PortFile, file, verifier->sources->files) {
    g_autoptr(GPtrArray) descriptions = driver_descriptions(file, verifier->options->drivers);
    if (file->has_main ? file->is_header : !descriptions->len) continue;
    Program *program = g_new(Program, 1);
    *program = (Program){file, g_strconcat(file->name, file->has_main ? "" : ".driver.cu", NULL),
                         verifier->programs->len, .linked = g_ptr_array_new()};
    g_ptr_array_add(verifier->programs, program);
    if (file->has_main) continue;
    if (!write_drivers(verifier, program, descriptions, error)) return false;
    FOR_EACH(char, description, descriptions) g_hash_table_add(used, g_strdup(description));
  }
  for (char **given = verifier->options->drivers; given && *given; given++) {
    if (!g_hash_table_contains(used, *given))
      return error_set(error, "--driver '%s' names no kernel of a file that has no main()", *given);
  }
  if (verifier->expected && verifier->programs->len != 1) {
    return error_set(error, "--expect is for one program, but there are %u",
                     verifier->programs->len);
  }
  return true;
}

static bool write_trees(const Verifier *verifier, GError **error) {
  g_autofree char *original = g_build_filename(verifier->folder, "original", NULL),
                  *port = g_build_filename(verifier->folder, "port", NULL);
  if (!tree_write(verifier->sources, TREE_ORIGINAL, original, error) ||
      !tree_write(verifier->sources, TREE_PORTED, port, error) ||
      !tree_write_withheld(verifier->sources, TREE_ORIGINAL, original, error) ||
      !tree_write_withheld(verifier->sources, TREE_PORTED, port, error))
    return false;
  if (!verifier->has_amd_gpu) return true;
  g_autofree char *folder = g_build_filename(verifier->folder, "plain", NULL);
  g_autoptr(Sources) plain =
      sources_load(&(SourceRequest){.paths = (char *[]){original, NULL}}, error);
  if (plain) translate_sources(plain, true);
  return plain && tree_write(plain, TREE_PORTED, folder, error);
}

static bool read_options(Verifier *verifier, GError **error) {
  const PortOptions *options = verifier->options;
  g_autoptr(GPtrArray) words = command_new();
  const char *lines[][2] = {
      {verifier->hipcc, "--hipcc"}, {options->cflags, "--cflags"}, {options->arguments, "--args"}};
  for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
    if (command_add_line(words, lines[i][0], error)) continue;
    g_prefix_error(error, "%s: ", lines[i][1]);
    return false;
  }
  g_autofree char *found = *verifier->hipcc ? g_find_program_in_path(words->pdata[0]) : NULL;
  if (!found)
    verifier->no_hipcc = g_strdup_printf(
        "the HIP compiler '%s' was not found; install hipcc, or name it with --hipcc",
        verifier->hipcc);
  if (found) verifier->hipcc_path = g_canonicalize_filename(found, NULL);
  if (options->ignore && !(verifier->ignored = g_regex_new(options->ignore, G_REGEX_RAW, 0, error)))
    return false;
  return !options->expect || (verifier->expected = file_read(options->expect, error));
}

Verifier *verifier_new(Sources *sources, const PortOptions *options, GError **error) {
  Verifier *verifier = g_new(Verifier, 1);
  bool has_rocm = access("/opt/rocm/bin/hipcc", X_OK) == 0;
  *verifier = (Verifier){
      .sources = sources,
      .options = options,
      .programs = g_ptr_array_new_with_free_func((GDestroyNotify)program_free),
      .compiled = g_hash_table_new(NULL, NULL),
.compilations = g_ptr_array_new_with_free_func((GDestroyNotify)compilation_free),
.outcomes = g_ptr_array_new_with_free_func((GDestroyNotify)outcome_free),
      .hipcc = options->hipcc ?: g_getenv("HIPCC") ?: has_rocm ? "/opt/rocm/bin/hipcc" : "hipcc",
      .arch = options->arch ?: "gfx90a",
      .cxx = g_getenv("GPUGUARD_CXX") ?: "g++",
      .has_amd_gpu = access(g_getenv("GPUGUARD_AMD_DEVICE") ?: "/dev/kfd", R_OK | W_OK) == 0,
  };
  if (!read_options(verifier, error) ||
      !(verifier->folder = g_dir_make_tmp("gpuguard-port-XXXXXX", error)) ||
      !write_trees(verifier, error) || !find_programs(verifier, error)) {
    verifier_free(verifier);
    return NULL;
  }
  verifier->has_amd_gpu &= !verifier->no_hipcc;
  if (verifier->programs->len) verifier->no_emulator = emulator_prepare(verifier);
  return verifier;
}

void verifier_free(Verifier *verifier) {
  if (verifier->folder) tree_remove(verifier->folder);
  g_free(verifier->folder);
  g_ptr_array_unref(verifier->programs);
  g_hash_table_unref(verifier->compiled);
  g_ptr_array_unref(verifier->compilations);
  g_ptr_array_unref(verifier->outcomes);
  if (verifier->ignored) g_regex_unref(verifier->ignored);
  g_bytes_unref(verifier->expected);
  g_free(verifier->hipcc_path);
  g_free(verifier->no_hipcc);
  g_free(verifier->no_emulator);
  g_free(verifier);
}

const char *verifier_folder(const Verifier *verifier) {
  return verifier->folder;
}

const char *verifier_missing_tool(const Verifier *verifier) {
  return verifier->no_hipcc ?: verifier->no_emulator;
}
