#include "cli/chips_options.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "report/escape.h"

void chips_options_clear(ChipsOptions *options) {
  g_free(options->output);
  g_free(options->format);
  g_free(options->data);
  g_free(options->label);
  g_free(options->charset);
  g_free(options->separator);
  g_free(options->header);
  g_strfreev(options->ignore);
  g_free(options->test);
  g_free(options->backend);
  g_free(options->simd);
}

static void add_shared_options(GOptionContext *context, ChipsOptions *options, ChipsUses uses) {
  const GOptionEntry output[] = {
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output, "Write to this file", "FILE"},
      {0}};
  const GOptionEntry format[] = {
      {"format", 0, 0, G_OPTION_ARG_STRING, &options->format,
       uses == CHIPS_USES_FORMAT ? "c, verilog, blif, dot or rules (default: by the ending of -o)"
                                 : "text (default) or json",
       "FORMAT"},
      {0}};
  const GOptionEntry data[] = {
      {"data", 0, 0, G_OPTION_ARG_FILENAME, &options->data, "The samples, as PLA or CSV", "FILE"},
      {"label", 0, 0, G_OPTION_ARG_FILENAME, &options->label,
       "The CSV column of classes (default: label, class, target, or the last)", "COLUMN"},
      {"ignore", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->ignore,
       "A CSV column to leave out; may be repeated", "COLUMN"},
      {"encoding", 0, 0, G_OPTION_ARG_STRING, &options->charset,
       "The data's encoding, such as windows-1252 (default: UTF-8)", "NAME"},
      {"separator", 0, 0, G_OPTION_ARG_STRING, &options->separator,
       "What stands between CSV cells: a character, or tab", "CHAR"},
      {"header", 0, 0, G_OPTION_ARG_STRING, &options->header,
       "Whether the CSV's first row names the columns", "yes|no"},
      {0}};
  const GOptionEntry engine[] = {
      {"test", 0, 0, G_OPTION_ARG_FILENAME, &options->test, "Samples that are only scored", "FILE"},
      {"backend", 0, 0, G_OPTION_ARG_STRING, &options->backend,
       "auto (default), cpu, cuda or webgpu", "NAME"},
      {"threads", 0, 0, G_OPTION_ARG_INT, &options->threads, "CPU threads (default: one a core)",
       "N"},
      {"simd", 0, 0, G_OPTION_ARG_STRING, &options->simd,
       "avx512, avx2 or portable (default: the best there is)", "NAME"},
      {0}};
  g_option_context_add_main_entries(context, output, NULL);
  if (uses >= CHIPS_USES_FORMAT) g_option_context_add_main_entries(context, format, NULL);
  if (uses >= CHIPS_USES_DATA) g_option_context_add_main_entries(context, data, NULL);
  if (uses >= CHIPS_USES_ENGINE) g_option_context_add_main_entries(context, engine, NULL);
}

bool chips_options_parse(ChipsOptions *options, ChipsUses uses, const char *usage,
                         const GOptionEntry *own, int *argc, char ***argv) {
  g_autofree char *name = g_strconcat("gpuguard chips ", **argv, NULL);
  g_set_prgname(name);
  g_autoptr(GOptionContext) context = g_option_context_new(usage);
  add_shared_options(context, options, uses);
  if (own) g_option_context_add_main_entries(context, own, NULL);
  g_autoptr(GError) error = NULL;
  if (!g_option_context_parse(context, argc, argv, &error)) return !trouble("%s", error->message);
  if (uses < CHIPS_USES_DATA) return true;
  options->json = g_strcmp0(options->format, "json") == 0;
  if (options->format && !options->json && strcmp(options->format, "text") != 0) {
    return !trouble("--format is text or json, not '%s'", options->format);
  }
  const char *separator = options->separator, *header = options->header;
  if (separator && strcmp(separator, "tab") != 0 && (strlen(separator) != 1 || *separator == '"'))
    return !trouble("--separator is one character, or tab, not '%s'", separator);
  if (header && strcmp(header, "yes") != 0 && strcmp(header, "no") != 0)
    return !trouble("--header is yes or no, not '%s'", header);
  if (options->threads < 0) return !trouble("--threads cannot be negative");
  return options->data || !trouble("--data is required: %s %s", g_get_prgname(), usage);
}

bool chips_check_files(const ChipsOptions *options, const NamedFile *more_outputs,
                       size_t more_count, char *const *chips, const char *more_input) {
  g_autoptr(GArray) outputs = g_array_new(false, false, sizeof(NamedFile));
  g_autoptr(GArray) inputs = g_array_new(false, false, sizeof(NamedFile));
  g_array_append_vals(outputs, &(NamedFile){options->output, "-o"}, 1);
  g_array_append_vals(outputs, more_outputs, more_count);
  const NamedFile data[] = {
      {options->data, "--data"}, {options->test, "--test"}, {more_input, "--validate"}};
  g_array_append_vals(inputs, data, G_N_ELEMENTS(data));
  for (; chips && *chips; chips++) g_array_append_vals(inputs, &(NamedFile){*chips, "a chip"}, 1);
  OutputsError error;
  if (!outputs_check((NamedFile *)outputs->data, outputs->len, (NamedFile *)inputs->data,
                     inputs->len, &error)) {
    return !trouble("%s", error.message);
  }
  return chips_check_kind((NamedFile){options->output, "-o"}, options->output_kind);
}

bool chips_check_kind(NamedFile output, gg_chips_file_kind kind) {
  gg_chips_file_kind held = output.path ? gg_chips_kind_of_file(output.path) : kind;
  return held == kind || held == GG_CHIPS_FILE_OTHER ||
         !trouble("%s holds %s, which %s would destroy: name another file", output.path,
                  held == GG_CHIPS_FILE_CHIP ? "a chip" : "a saved search", output.role);
}

bool chips_holds_something(const char *path) {
  struct stat status;
  return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

bool chips_check_unused(const char *path) {
  return !chips_holds_something(path) ||
         !trouble("%s exists: pass --overwrite to replace it, or another -o", path);
}

gg_chips_table_options chips_table_options(const ChipsOptions *options) {
  gg_chips_table_options chosen = {
      .data = {.label = options->label, .ignore = (const char *const *)options->ignore},
      .charset = options->charset};
  if (options->separator) chosen.separator = options->separator[0];
  if (g_strcmp0(options->separator, "tab") == 0) chosen.separator = '\t';
  if (options->header)
    chosen.header = strcmp(options->header, "yes") == 0 ? GG_CHIPS_HEADER_YES : GG_CHIPS_HEADER_NO;
  return chosen;
}

gg_chips_data *chips_load(const char *path, const gg_chips_table_options *options,
                          gg_chips_error *error) {
  gg_chips_data *data = gg_chips_data_load(path, options, error);
  size_t count = 0;
  const gg_chips_unseen *unseen = data ? gg_chips_data_unseen(data, &count) : NULL;
  for (size_t i = 0; i < count; i++) {
    trouble(
        "warning: %s: in column '%s', %zu of %zu rows have a category that the chip does not "
        "list, such as '%.100s'",
        path, unseen[i].column, unseen[i].rows, gg_chips_data_samples(data), unseen[i].example);
  }
  return data;
}

GPtrArray *chips_read_all(char *const *paths, gg_chips_error *error) {
  g_autoptr(GPtrArray) chips = g_ptr_array_new_with_free_func((GDestroyNotify)gg_chip_free);
  for (; *paths; paths++) {
    gg_chip *chip = gg_chip_read(*paths, error);
    if (!chip) return NULL;
    g_ptr_array_add(chips, chip);
  }
  return g_steal_pointer(&chips);
}

gg_chips_engine *chips_open_engine(const ChipsOptions *options, gg_chips_error *error) {
  gg_chips_engine_options chosen = {options->backend, options->simd, options->threads};
  return gg_chips_engine_new(&chosen, error);
}

bool chips_score_once(gg_chips_engine *engine, const gg_chip *const *chips, size_t count,
                      const gg_chips_data *data, uint32_t *correct, gg_chips_error *error) {
  g_autoptr(gg_chips_batch) batch = gg_chips_batch_new(engine, chips, count, error);
  g_autoptr(gg_chips_resident) resident = batch ? gg_chips_resident_new(engine, data, error) : NULL;
  return resident && gg_chips_score(batch, resident, correct, error);
}

json_t *chips_json_new(const gg_chips_engine *engine) {
  json_t *document = json_pack("{si ss}", "schema", 1, "tool", "chips");
  if (!engine) return document;
  json_object_update_new(
      document, json_pack("{ss so ss}", "backend", gg_chips_engine_backend(engine), "adapter",
                          json_text(gg_chips_engine_adapter(engine)), "shader_hash",
                          gg_chips_engine_shader_hash(engine)));
  return document;
}

void chips_append_accuracy(GString *text, const char *name, uint32_t correct, size_t total) {
  if (!total) return;
  g_string_append_printf(text, "  %s %.2f%% (%u/%zu)", name, 100.0 * correct / total, correct,
                         total);
}

int chips_send(const char *path, const char *text) {
  OutputOptions output = {.path = (char *)path, .stream = stdout};
  GString view = {.str = (char *)text, .len = strlen(text)};
  g_autoptr(GError) error = NULL;
  return output_send(&output, &view, &error) ? EXIT_CLEAN : trouble("%s", error->message);
}

int chips_send_json(const char *path, const json_t *document) {
  g_autoptr(GString) text = g_string_new(NULL);
  append_json(text, document, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
  return chips_send(path, g_string_append_c(text, '\n')->str);
}
