#include <string.h>
#include <unistd.h>

#include "base/pool.h"
#include "port/fields.h"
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
  json_decref(program->verdict);
  g_free(program);
}

static bool write_in_tree(const Verifier *verifier, const char *tree, const char *name,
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
      .compiled = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref),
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
  if (verifier->ignored) g_regex_unref(verifier->ignored);
  g_bytes_unref(verifier->expected);
  g_free(verifier->hipcc_path);
  g_free(verifier->no_hipcc);
  g_free(verifier->no_emulator);
  g_free(verifier);
}

static bool unit_holds(const PortFile *unit, const PortFile *file) {
  return unit == file || g_ptr_array_find(unit->includes, file, NULL);
}

static bool program_holds(const Program *program, const PortFile *file) {
  FOR_EACH(PortFile, unit, program->linked) {
    if (unit_holds(unit, file)) return true;
  }
  return unit_holds(program->file, file);
}

// A header is compiled as a part of the files that include it, if any does. So is a .cu file.
static bool is_unit(const Verifier *verifier, const PortFile *file) {
  FOR_EACH(PortFile, other, verifier->sources->files) {
    if (other != file && !other->is_header && !file->has_main && unit_holds(other, file))
      return false;
  }
  return true;
}

// One file to compile, or one program to run.
typedef struct {
  PortFile *unit;
  Program *program;
  json_t *result;
} Job;

typedef struct {
  Verifier *verifier;
  GArray *jobs;
} Queue;

static void run_job(void *data, size_t index, uint32_t worker) {
  (void)worker;
  const Queue *queue = data;
  Job *job = &g_array_index(queue->jobs, Job, index);
  job->result = job->unit ? hip_compile(queue->verifier, job->unit)
                          : program_check(queue->verifier, job->program);
}

static void run_jobs(Verifier *verifier, GArray *jobs) {
  // Timings on a GPU mean something only one at a time.
  uint32_t threads = verifier->has_amd_gpu ? 1 : MIN((uint32_t)verifier->options->jobs, jobs->len);
  pool_run_once(MAX(threads, 1), jobs->len, run_job, &(Queue){verifier, jobs});
}

// Does again whatever holds `changed`, or everything if that is NULL.
static void check_affected(Verifier *verifier, const PortFile *changed) {
  g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(Job));
  FOR_EACH(PortFile, file, verifier->sources->files) {
    if (!verifier->no_hipcc && (!changed || unit_holds(file, changed)) && is_unit(verifier, file))
      g_array_append_vals(jobs, &(Job){.unit = file}, 1);
  }
  FOR_EACH(Program, program, verifier->programs) {
    if (!verifier->no_emulator && (!changed || program_holds(program, changed)))
      g_array_append_vals(jobs, &(Job){.program = program}, 1);
  }
  run_jobs(verifier, jobs);
  for (const Job *job = (Job *)(void *)jobs->data;
       job && job < (Job *)(void *)jobs->data + jobs->len; job++) {
    if (job->unit) {
      g_hash_table_insert(verifier->compiled, job->unit, job->result);
    } else {
      json_decref(job->program->verdict);
      job->program->verdict = job->result;
    }
  }
}

// The file's own result; else the worst among those that hold it.
static json_t *compile_result_of(const Verifier *verifier, const PortFile *file) {
  json_t *result = g_hash_table_lookup(verifier->compiled, file);
  if (result) return result;
  FOR_EACH(PortFile, unit, verifier->sources->files) {
    json_t *other = unit_holds(unit, file) ? g_hash_table_lookup(verifier->compiled, unit) : NULL;
    if (other && (!result || field_true(result, "compiled"))) result = other;
  }
  return result;
}

static const Program *program_of(const Verifier *verifier, const PortFile *file) {
  const Program *worst = NULL;
  FOR_EACH(Program, program, verifier->programs) {
    if (program->file == file) return program;
    if (program_holds(program, file) && (!worst || !json_object_get(worst->verdict, "status")))
      worst = program;
  }
  return worst;
}

static void set_status(json_t *verdict, const char *status, const char *reason) {
  field_set_text(verdict, "status", status);
  field_set_text(verdict, "reason", reason);
}

static char *describe_success(const Verifier *verifier, const json_t *verdict) {
  g_autofree char *how =
      field_is(verdict, "compared_by", "tolerance")
          ? g_strdup_printf("within a relative tolerance of %g", verifier->options->tolerance)
          : g_strdup(field_is(verdict, "compared_by", "downloads")
                         ? "by the checksum of what it copies back"
                         : "by checksum");
  bool partial = json_array_size(json_object_get(verdict, "kernels_not_run")) > 0;
  return g_strdup_printf("compiles for %s; same output at 32 and 64 lanes%s, %s%s", verifier->arch,
                         field_is(verdict, "origin", "amd-gpu") ? " and on the GPU" : "", how,
                         partial ? "; but some of its kernels never ran" : "");
}

// The kernels that the file defines and that never ran. The verdict says nothing about them.
static json_t *kernels_not_run(const PortFile *file, const json_t *verdict) {
  json_t *names = json_array();
  FOR_EACH_JSON(kernel, json_object_get(file->entry, "kernels")) {
    bool ran = false;
    FOR_EACH_JSON(name, json_object_get(verdict, "kernels_run"))
    ran |= json_equal(name, json_object_get(kernel, "name"));
    if (!ran) json_array_append(names, json_object_get(kernel, "name"));
  }
  return names;
}

static json_t *verdict_of(const Verifier *verifier, const PortFile *file) {
  const Program *program = program_of(verifier, file);
  const json_t *compile = compile_result_of(verifier, file);
  bool compiled = field_true(compile, "compiled");
  json_t *verdict = json_pack("{sb,sb,sb,sn,ss,so}", "compiled", compiled, "ran", false, "matched",
                              false, "stdout", "origin", compile ? "compiled" : "estimated",
                              "performance", hip_performance(NULL, NULL));
  if (program && program->verdict) json_object_update(verdict, program->verdict);
  if (program && program->file != file) {
    field_set_text(verdict, "part_of", path_shorten(program->file->path));
    json_object_del(verdict, "runs");
  }
  if (compiled && g_hash_table_contains(verifier->compiled, file))
    json_object_set(verdict, "resources", json_object_get(compile, "resources"));
  json_object_set_new(verdict, "kernels_not_run", kernels_not_run(file, verdict));

  bool concluded = json_object_get(verdict, "status");
  if (compile && !compiled && !verdict_is_wrong_result(verdict)) {
    set_status(verdict, "not-compiled", field_text(compile, "reason"));
    field_set_text(verdict, "origin", "compiled");
  } else if (!concluded && (!compile || (program && verifier->no_emulator))) {
    set_status(verdict, "no-toolchain", verifier_missing_tool(verifier));
  } else if (!program) {
    set_status(verdict, "not-run", "it compiles, but no program runs it");
  } else if (!concluded) {
    g_autofree char *reason = describe_success(verifier, verdict);
    set_status(verdict, "verified", reason);
  }
  json_object_set(verdict, "verified", json_boolean(field_is(verdict, "status", "verified")));
  return verdict;
}

static void update_entries(const Verifier *verifier) {
  FOR_EACH(PortFile, file, verifier->sources->files)
  json_object_update_new(file->entry, verdict_of(verifier, file));
}

void verifier_check_all(Verifier *verifier) {
  check_affected(verifier, NULL);
  update_entries(verifier);
}

// A trial must leave the other files' verdicts as they were.
static void restore(Verifier *verifier, GHashTable *compiled, const GPtrArray *verdicts) {
  g_hash_table_unref(verifier->compiled);
  verifier->compiled = g_hash_table_ref(compiled);
  FOR_EACH(Program, program, verifier->programs) {
    json_decref(program->verdict);
    program->verdict = json_incref(verdicts->pdata[program->number]);
  }
}

static void copy_result(void *file, void *result, void *table) {
  g_hash_table_insert(table, file, json_incref(result));
}

json_t *verifier_try(Verifier *verifier, PortFile *file, const GString *text, bool keep) {
  g_autoptr(GError) error = NULL;
  if (!write_in_tree(verifier, "port", file->name, text, &error))
    return json_pack("{so}", "reason", json_text(error->message));
  g_autoptr(GHashTable) compiled = g_hash_table_new_similar(verifier->compiled);
  g_hash_table_foreach(verifier->compiled, copy_result, compiled);
  g_autoptr(GPtrArray) verdicts = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
  FOR_EACH(Program, program, verifier->programs)
  g_ptr_array_add(verdicts, json_incref(program->verdict));

  check_affected(verifier, file);
  json_t *verdict = verdict_of(verifier, file);
  if (keep && field_true(verdict, "verified")) {
    update_entries(verifier);
  } else {
    restore(verifier, compiled, verdicts);
    write_in_tree(verifier, "port", file->name, file->ported, NULL);
  }
  return verdict;
}

const char *verifier_folder(const Verifier *verifier) {
  return verifier->folder;
}

const char *verifier_missing_tool(const Verifier *verifier) {
  return verifier->no_hipcc ?: verifier->no_emulator;
}

bool verdict_is_wrong_result(const json_t *verdict) {
  return text_in(text_of(field_text(verdict, "status")), "mismatch crashed hung");
}

bool verdict_is_failure(const json_t *verdict) {
  return verdict_is_wrong_result(verdict) || field_is(verdict, "status", "not-compiled");
}

const char *verdict_advice(const json_t *verdict) {
  static const char *const advice[][2] = {
      {"not-run",
       "Describe a call with --driver 'kernel<<<grid, block>>>(in float[N], out float[N], N)'."},
      {"unsupported",
       "Give the original's real output with --expect FILE, or run the port on an AMD GPU."},
      {"original-fails",
       "Give it a smaller input with --args, more time with --timeout, or its real output with "
       "--expect."},
      {"unstable", "Leave out the lines that change, such as timings, with --ignore PATTERN."},
      {"no-output", "Make the program print its results, or a checksum of them."},
      {"no-toolchain", "Install hipcc and g++."},
      {"hung", "Look for lanes that wait for each other, or allow more time with --timeout."},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(advice); i++) {
    if (field_is(verdict, "status", advice[i][0])) return advice[i][1];
  }
  return "Start from this file's other findings, or hand it to --fixer.";
}
