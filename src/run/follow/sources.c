#include "run/follow/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "base/save.h"
#include "report/files.h"
#include "report/hidden_text.h"
#include "run/follow/excerpts.h"
#include "run/symbols/known_code.h"
#include "run/symbols/stacks.h"

enum { LARGEST_FILE = 1 << 20, MOST_BYTES = 32 << 20 };

// A copy holds the path, a NUL, and the text. People pass kept folders on.
static void save_copy(const char *folder, const char *path, GBytes *text) {
  g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_MD5, path, -1);
  g_autofree char *copy = g_strdup_printf("%s/%s" SOURCE_SUFFIX, folder, name);
  g_autoptr(GString) bytes = g_string_new_len(path, (gssize)strlen(path) + 1);
  g_string_append_len(bytes, g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text));
  source_hide_text(bytes->str + strlen(path) + 1, g_bytes_get_size(text), path);
  save_bytes(copy, bytes->str, bytes->len, (SaveOptions){.mode = 0600});
}

static void pin(const char *path, const char *folder) {
  static size_t pinned_bytes;
  struct stat status;
  if (source_is_pinned(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > LARGEST_FILE || pinned_bytes > MOST_BYTES)
    return;
  g_autoptr(GBytes) text = file_read(path, NULL);
  if (!text) return;
  pinned_bytes += g_bytes_get_size(text);
  source_pin(path, text, false);
  if (folder) save_copy(folder, path, text);
}

void sources_pin(const Process *process, SourcesSeen *seen, const char *folder) {
  for (; seen->strings < process->strings->len; seen->strings++) {
    const char *name = process_string(process, seen->strings);
    if (*name != '/' || !g_str_has_suffix(name, ".py")) continue;
    g_autofree char *path = g_canonicalize_filename(name, NULL);
    if (owner_of(path_traits(g_intern_string(path))) == OWNER_USER) pin(path, folder);
  }
  for (seen->sites = MAX(seen->sites, 1); seen->sites < process->sites->len; seen->sites++) {
    const Stack *stack = process->runs_python ? NULL : site_outline(process, seen->sites);
    for (unsigned i = 0; stack && i < stack->count; i++) {
      const Frame *frame = &stack->frames[i];
      if (frame->owner == OWNER_USER && frame->line) pin(frame->path, folder);
    }
    if (folder) excerpts_add_site(process, seen->sites);
  }
  if (!folder) return;
  for (seen->nodes = MAX(seen->nodes, 1); seen->nodes < process->nodes->len; seen->nodes++)
    excerpts_add_sampled(process, seen->nodes);
  excerpts_save(folder);
}

static size_t count_lines(GBytes *text) {
  size_t size = 0, lines = 0;
  const char *bytes = g_bytes_get_data(text, &size);
  for (size_t i = 0; i < size; i++) lines += bytes[i] == '\n';
  return lines;
}

// With as many lines, the new text is the better one: it may have got a gpu-ok comment.
void sources_pin_saved(const char *copy) {
  g_autoptr(GBytes) bytes =
      g_file_test(copy, G_FILE_TEST_IS_REGULAR) ? file_read(copy, NULL) : NULL;
  size_t size = 0;
  const char *path = bytes ? g_bytes_get_data(bytes, &size) : NULL;
  if (!path || strlen(path) >= size || source_is_pinned(path)) return;
  g_autoptr(GBytes) old = g_bytes_new_from_bytes(bytes, strlen(path) + 1, size - strlen(path) - 1);
  g_autoptr(GBytes) now = source_read(path);
  if (!now || count_lines(now) != count_lines(old)) source_pin(path, old, true);
}
