// compile_commands.json: the include folders and definitions with which each file is built.
#include <stdlib.h>
#include <string.h>

#include "port/sources/loader.h"
#include "report/error.h"
#include "report/files.h"

enum { FOLDERS_SEARCHED_UPWARD = 2, DEEPEST_OPTIONS_FILE = 4 };

// The flags that decide what a file means, in each spelling that nvcc, GCC and Clang take.
static const struct {
  const char *spellings, *flag;
  bool takes_path;
} FLAGS[] = {
    {"-isystem --system-include", "-isystem", true},
    {"-iquote", "-iquote", true},
    {"-include --pre-include", "-include", true},
    {"-I --include-path", "-I", true},
    {"-D --define-macro", "-D", false},
    {"-U --undefine-macro", "-U", false},
    {"-std --std", "-std=", false},
    {"--options-file -optf @", "@", true},
};

// The value if the word is one of these flags. Steps over a value that is a word of its own.
static const char *flag_value(char ***word, const char *spellings) {
  for (size_t size; (size = strcspn(spellings, " ")); spellings += size + (spellings[size] != 0)) {
    if (strncmp(**word, spellings, size) != 0) continue;
    const char *rest = **word + size;
    return *rest ? rest + (*rest == '=') : (*word)[1] ? *++*word : NULL;
  }
  return NULL;
}

static bool is_toolkit_folder(const char *folder) {
  g_autofree char *runtime = g_build_filename(folder, "cuda_runtime.h", NULL),
                  *thrust = g_build_filename(folder, "thrust", "version.h", NULL);
  return g_file_test(runtime, G_FILE_TEST_EXISTS) || g_file_test(thrust, G_FILE_TEST_EXISTS);
}

// Adds each flag to `kept`, and then its value.
static void read_flags(Loader *loader, char **words, const char *folder, int depth,
                       GPtrArray *kept) {
  for (char **word = words; *word; word++) {
    const char *value = NULL;
    size_t row = 0;
    while (row < G_N_ELEMENTS(FLAGS) && !(value = flag_value(&word, FLAGS[row].spellings))) row++;
    if (!value) continue;
    g_autofree char *own =
        FLAGS[row].takes_path ? g_canonicalize_filename(value, folder) : g_strdup(value);
    if (*FLAGS[row].flag == '@') {
      g_autoptr(GBytes) text = depth < DEEPEST_OPTIONS_FILE ? file_read(own, NULL) : NULL;
      g_auto(GStrv) more = NULL;
      if (text && g_shell_parse_argv(g_bytes_get_data(text, NULL) ?: "", NULL, &more, NULL))
        read_flags(loader, more, folder, depth + 1, kept);
    } else if (!FLAGS[row].takes_path || !is_toolkit_folder(own)) {
      if (FLAGS[row].takes_path && g_file_test(own, G_FILE_TEST_IS_DIR) &&
          !g_ptr_array_find_with_equal_func(loader->folders, own, g_str_equal, NULL))
        g_ptr_array_add(loader->folders, g_strdup(own));
      g_ptr_array_add(kept, g_strdup(FLAGS[row].flag));
      g_ptr_array_add(kept, g_steal_pointer(&own));
    }
  }
}

static char **words_of(const json_t *entry) {
  const json_t *arguments = json_object_get(entry, "arguments");
  const char *command = json_string_value(json_object_get(entry, "command"));
  char **words = NULL;
  if (!json_is_array(arguments))
    return command && g_shell_parse_argv(command, NULL, &words, NULL) ? words : NULL;
  words = g_new0(char *, json_array_size(arguments) + 1);
  for (size_t i = 0; i < json_array_size(arguments); i++)
    words[i] = g_strdup(json_string_value(json_array_get(arguments, i)) ?: "");
  return words;
}

static bool read_entry(Loader *loader, const json_t *entry, const char *beside) {
  const char *directory = json_string_value(json_object_get(entry, "directory"));
  const char *file = json_string_value(json_object_get(entry, "file"));
  g_auto(GStrv) words = words_of(entry);
  if (!directory || !file || !words) return false;
  g_autofree char *folder = g_canonicalize_filename(directory, beside);
  g_autofree char *path = g_canonicalize_filename(file, folder), *real = realpath(path, NULL);
  if (!real || g_hash_table_contains(loader->flags, real)) return true;
  GPtrArray *kept = g_ptr_array_new_with_free_func(g_free);
  read_flags(loader, words, folder, 0, kept);
  g_hash_table_insert(loader->flags, g_steal_pointer(&real), kept);
  return true;
}

// In the first folder named, or its build/; failing that, a little further up.
static char *find_database(Loader *loader) {
  const char *named = loader->named->pdata[0];
  g_autofree char *folder =
      g_file_test(named, G_FILE_TEST_IS_DIR) ? g_strdup(named) : g_path_get_dirname(named);
  for (int up = 0; up <= FOLDERS_SEARCHED_UPWARD; up++) {
    for (int in_build = 0; in_build < 2; in_build++) {
      g_autofree char *path =
          g_build_filename(folder, in_build ? "build" : "", "compile_commands.json", NULL);
      if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) continue;
      loader->project = g_steal_pointer(&folder);
      return g_steal_pointer(&path);
    }
    g_autofree char *below = folder, *repository = g_build_filename(below, ".git", NULL);
    folder = g_path_get_dirname(below);
    if (g_file_test(repository, G_FILE_TEST_EXISTS)) break;
  }
  return NULL;
}

bool compile_commands_read(Loader *loader, GError **error) {
  const char *given = loader->request->compile_commands;
  char *path = given ? g_canonicalize_filename(given, NULL) : find_database(loader);
  if (!(loader->sources->compile_commands = path)) return true;
  json_auto_t *entries = file_read_json(path, error);
  if (!entries) return false;
  if (!json_is_array(entries))
    return error_set(error, "%s is not a list of compile commands", path_shorten(path));
  g_autofree char *beside = g_path_get_dirname(path);
  if (!loader->project) loader->project = g_strdup(loader->sources->root ?: beside);
  for (size_t i = 0; i < json_array_size(entries); i++) {
    if (read_entry(loader, json_array_get(entries, i), beside)) continue;
    return error_set(error, "%s: entry %zu needs directory, file, and command or arguments",
                     path_shorten(path), i + 1);
  }
  return true;
}

void compile_commands_apply(const Loader *loader, PortFile *file) {
  g_autofree char *real = g_hash_table_size(loader->flags) ? realpath(file->path, NULL) : NULL;
  const GPtrArray *kept = real ? g_hash_table_lookup(loader->flags, real) : NULL;
  if (!kept) return;
  file->flags = g_ptr_array_new_with_free_func(g_free);
  for (unsigned i = 0; i < kept->len; i += 2) {
    const char *flag = kept->pdata[i], *value = kept->pdata[i + 1];
    // The compilers run in a copy of the root, and AMD's libraries need C++17.
    const char *below = *value == '/' ? path_below(loader->sources->root, value) : NULL;
    if (g_str_equal(flag, "-std=") && !strstr(value, "++2")) continue;
    g_ptr_array_add(file->flags, g_strconcat(flag, below ? "./" : "", below ?: value, NULL));
  }
}
