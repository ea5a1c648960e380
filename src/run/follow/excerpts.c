#include "run/follow/excerpts.h"

#include <string.h>

#include "base/save.h"
#include "log/samples.h"
#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/known_code.h"
#include "run/timeline/source_loops.h"

enum { LAST_LINE = 1 << 20 };

typedef struct {
  bool python, library;
  GTree *lines;  // number → text
} Excerpt;

static GHashTable *excerpts;  // interned path → Excerpt
static bool unsaved;

static int by_number(const void *a, const void *b, G_GNUC_UNUSED void *data) {
  return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static Excerpt *excerpt_of(const Frame *file) {
  if (!excerpts) excerpts = g_hash_table_new(NULL, NULL);
  Excerpt *excerpt = g_hash_table_lookup(excerpts, file->path);
  if (excerpt) return excerpt;
  excerpt = g_new(Excerpt, 1);
  *excerpt = (Excerpt){file->python, file->owner == OWNER_LIBRARY,
                       g_tree_new_full(by_number, NULL, NULL, g_free)};
  g_hash_table_insert(excerpts, (char *)file->path, excerpt);
  return excerpt;
}

static void add_with_headers(const Frame *file, int line) {
  for (const char *text; (text = source_code(file, line)); line = source_line_around(file, line)) {
    GTree *lines = excerpt_of(file)->lines;
    if (g_tree_lookup(lines, GINT_TO_POINTER(line))) return;
    g_tree_insert(lines, GINT_TO_POINTER(line), g_strdup(text));
    unsaved = true;
  }
}

static void add_frame(const Frame *frame) {
  if (!frame->line || source_is_pinned(frame->path)) return;
  add_with_headers(frame, frame->line);
  add_with_headers(frame, frame->end_line);
}

static bool names_its_class(const Frame *frame) {
  return frame->python && g_str_has_prefix(frame->function, "__");
}

// A framework's own loops are never looked at.
void excerpts_add_site(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  unsigned count = site->record->python_count;
  if (!count && process->runs_python) return;
  g_autofree Stack *stack =
      stack_new(process, site->native, count ? 0 : site->record->native_count, site->python, count);
  for (unsigned i = 0; i < stack->count; i++) {
    const Frame *frame = &stack->frames[i];
    if (frame->owner != OWNER_RUNTIME || i == stack->place || (count && !i) ||
        names_its_class(frame))
      add_frame(frame);
  }
}

static bool is_under_users_code(const Process *process, const LogSampleNode *node) {
  for (; (node = process->nodes->pdata[node->caller]);)
    if (node->is_python && owner_of(python_frame_traits(process, &node->python)) == OWNER_USER)
      return true;
  return false;
}

// Samples reach far more files than calls do, and few of their frames can be a finding's place.
void excerpts_add_sampled(const Process *process, uint32_t id) {
  const LogSampleNode *node = process->nodes->pdata[id];
  if (!node->is_python) return;
  g_autofree Stack *stack = stack_new(process, NULL, 0, &node->python, 1);
  const Frame *frame = stack->frames;
  if (frame->owner == OWNER_USER || names_its_class(frame) || !is_under_users_code(process, node))
    add_frame(frame);
}

static gboolean append_line(void *number, void *text, void *array) {
  json_array_append_new(array, json_pack("[i,o]", GPOINTER_TO_INT(number), json_text(text)));
  return FALSE;
}

static void append_file(void *path, void *element, void *array) {
  const Excerpt *excerpt = element;
  json_t *lines = json_array();
  g_tree_foreach(excerpt->lines, append_line, lines);
  json_array_append_new(
      array, json_pack("{s:o,s:b,s:b,s:o}", "path", json_text(path), "python", excerpt->python,
                       "library", excerpt->library, "lines", lines));
}

void excerpts_save(const char *folder) {
  if (!unsaved) return;
  json_auto_t *files = json_array();
  g_hash_table_foreach(excerpts, append_file, files);
  g_autofree char *text = json_dumps(files, JSON_COMPACT);
  g_autofree char *path = g_build_filename(folder, EXCERPTS_FILE, NULL);
  unsaved = !text || save_bytes(path, text, strlen(text), (SaveOptions){.mode = 0600});
}

// The other lines are left empty.
static void stand_in(const Frame *file, GTree *lines) {
  g_autoptr(GString) text = g_string_new("");
  bool differs = source_is_pinned(file->path);
  int at = 1;
  for (GTreeNode *node = g_tree_node_first(lines); node; node = g_tree_node_next(node)) {
    for (; at < GPOINTER_TO_INT(g_tree_node_key(node)); at++) g_string_append_c(text, '\n');
    g_string_append(text, g_tree_node_value(node));
    differs |= g_strcmp0(source_code(file, at), g_tree_node_value(node)) != 0;
  }
  g_autoptr(GBytes) bytes = differs ? g_string_free_to_bytes(g_steal_pointer(&text)) : NULL;
  if (bytes) source_replace(file->path, bytes);
}

// Each command of a job has its own folder, and their lines add up.
static void take_file(json_t *entry) {
  const char *path, *text;
  int python, library, number;
  json_t *lines;
  if (json_unpack(entry, "{s:s,s:b,s:b,s:o}", "path", &path, "python", &python, "library", &library,
                  "lines", &lines) != 0)
    return;
  if (library) path_note_library(path);
  Frame file = {g_intern_string(path), .python = python};
  GTree *known = excerpt_of(&file)->lines;
  int before = g_tree_nnodes(known);
  for (size_t i = 0; i < json_array_size(lines); i++) {
    if (json_unpack(json_array_get(lines, i), "[i,s]", &number, &text) == 0 && number > 0 &&
        number <= LAST_LINE)
      g_tree_insert(known, GINT_TO_POINTER(number), g_strdup(text));
  }
  if (g_tree_nnodes(known) > before) stand_in(&file, known);
}

void excerpts_take(const char *folder) {
  g_autofree char *path = g_build_filename(folder, EXCERPTS_FILE, NULL);
  json_auto_t *files =
      g_file_test(path, G_FILE_TEST_IS_REGULAR) ? file_read_json(path, NULL) : NULL;
  for (size_t i = 0; i < json_array_size(files); i++) take_file(json_array_get(files, i));
}
