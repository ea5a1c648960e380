#include "run/symbols/known_code.h"

#include <fnmatch.h>
#include <string.h>

enum {
  RUNTIME = CODE_RUNTIME,
  LIBRARY = CODE_LIBRARY,
  PACKAGE = CODE_PACKAGE,
  STANDARD_LIBRARY = CODE_STANDARD_LIBRARY,
  LAUNCH_STUB = CODE_LAUNCH_STUB,
  LOADS = CODE_LOADS,
  ONLY_WAITS = CODE_ONLY_WAITS,
  AWAITS_QUEUE = CODE_AWAITS_QUEUE,
  HANDLES_REQUEST = CODE_HANDLES_REQUEST,
  SERVES_CONNECTION = CODE_SERVES_CONNECTION,
  AWAITS_REQUEST = CODE_AWAITS_REQUEST,
  READS_STREAM = CODE_READS_STREAM,
  AWAITS_PEERS = CODE_AWAITS_PEERS,
  READS_OWN_TIMERS = CODE_READS_OWN_TIMERS,
  FIRST_CALL = CODE_FIRST_CALL,
  COMPILES = CODE_COMPILES,
  MODEL = CODE_MODEL,
  BACKWARD = CODE_BACKWARD,
  OPTIMIZER = CODE_OPTIMIZER,
  SAVES = CODE_SAVES,
  WRITES_DATA = CODE_WRITES_DATA,
  AWAITS_WORKERS = CODE_AWAITS_WORKERS,
  MAKES_BATCH = CODE_MAKES_BATCH,
  AWAITS_THREAD = CODE_AWAITS_THREAD,
  DISPATCHES = CODE_DISPATCHES,
  AWAITS_ARRAY = CODE_AWAITS_ARRAY,
  ASKS_ONCE = CODE_ASKS_ONCE,
  HARMLESS_ACCESS = CODE_HARMLESS_ACCESS,
  WAITS_BY_HOST_FUNCTIONS = CODE_WAITS_BY_HOST_FUNCTIONS,
  PLUMBING = CODE_PLUMBING,
  AWAITS_DOWNLOAD = CODE_AWAITS_DOWNLOAD,
};

static const struct {
  bool of_function;
  unsigned traits;
  const char *glob;
} ROWS[] = {
#define PATH(traits, glob) {false, traits, glob},
#define FUNCTION(traits, glob) {true, traits, glob},
#include "run/symbols/known_code.def"
#undef PATH
#undef FUNCTION
};

// The script that pip installs beside the interpreter for a package's command.
static bool is_console_script(const char *path) {
  g_autofree char *folder = g_path_get_dirname(path);
  if (!g_str_has_suffix(folder, "/bin") || strchr(path + strlen(folder), '.')) return false;
  g_autofree char *python = g_build_filename(folder, "python3", NULL);
  return g_file_test(python, G_FILE_TEST_EXISTS);
}

static GHashTable *known_traits[2];  // of paths, and of functions

static unsigned traits_of(const char *text, bool of_function) {
  GHashTable **known = known_traits;
  if (!known[of_function]) known[of_function] = g_hash_table_new(g_str_hash, g_str_equal);
  void *found = NULL;
  if (g_hash_table_lookup_extended(known[of_function], text, NULL, &found)) {
    return GPOINTER_TO_UINT(found);
  }
  unsigned traits = !of_function && is_console_script(text) ? LIBRARY : 0;
  for (size_t i = 0; i < G_N_ELEMENTS(ROWS); i++) {
    if (ROWS[i].of_function == of_function && fnmatch(ROWS[i].glob, text, 0) == 0) {
      traits |= ROWS[i].traits;
    }
  }
  g_hash_table_insert(known[of_function], (char *)g_intern_string(text), GUINT_TO_POINTER(traits));
  return traits;
}

void path_note_library(const char *path) {
  unsigned traits = traits_of(path, false) | LIBRARY;
  g_hash_table_insert(known_traits[false], (char *)g_intern_string(path), GUINT_TO_POINTER(traits));
}

unsigned path_traits(const char *path) {
  return traits_of(path, false);
}

unsigned function_traits(const char *function) {
  return function ? traits_of(function, true) : 0;
}

unsigned module_traits(const Process *process, uint32_t module) {
  const char *path = g_array_index(process->modules, Module, module).path;
  return path ? path_traits(path) : 0;
}

unsigned python_frame_traits(const Process *process, const LogPythonFrame *frame) {
  void *key = GSIZE_TO_POINTER((uint64_t)frame->path << 32 | frame->function), *known = NULL;
  if (g_hash_table_lookup_extended(process->frame_traits, key, NULL, &known))
    return GPOINTER_TO_UINT(known);
  const char *path = process_string(process, frame->path);
  g_autofree char *name = g_strconcat(path, ":", process_string(process, frame->function), NULL);
  unsigned traits = path_traits(path) | function_traits(name);
  g_hash_table_insert(process->frame_traits, key, GUINT_TO_POINTER(traits));
  return traits;
}

unsigned site_python_traits(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  unsigned traits = 0;
  for (unsigned i = 0; i < site->record->python_count; i++)
    traits |= python_frame_traits(process, &site->python[i]);
  return traits;
}

unsigned site_module_traits(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  unsigned traits = 0;
  for (unsigned i = 0; i < site->record->native_count; i++)
    traits |= module_traits(process, site->native[i].module);
  return traits;
}

Owner owner_of(unsigned traits) {
  if (traits & RUNTIME) return OWNER_RUNTIME;
  if (traits & PACKAGE) return OWNER_LIBRARY;
  if (traits & STANDARD_LIBRARY) return OWNER_RUNTIME;
  return traits & LIBRARY ? OWNER_LIBRARY : OWNER_USER;
}
