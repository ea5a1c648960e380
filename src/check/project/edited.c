// Whoever edits a large file is likely to edit it again, and parsing it whole would be a third of
// that run. So its facts are kept, in one of a few places that all projects share. They come with
// their text, so another file's are merely of no use. A place holds a checksum, then spans.
#include <xxhash.h>

#include "base/save.h"
#include "check/project/cache.h"
#include "check/project/spans.h"
#include "syntax/revise.h"

enum { PLACES = 16, SMALLEST_KEPT = 32 << 10, LARGEST_KEPT = 1 << 20 };

static uint64_t checksum_of(const EarlierFacts *facts, size_t count, uint64_t hash) {
  hash = XXH3_64bits_withSeed(facts->text.start, facts->text.size, hash);
  hash = XXH3_64bits_withSeed(facts->root, count * sizeof(Fact), hash);
  return XXH3_64bits_withSeed(facts->names.start, facts->names.size, hash);
}

static Facts *revise(const char *path, uint64_t fingerprint, Text text) {
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
  uint64_t checksum;
  size_t size = file ? g_mapped_file_get_length(file) : 0, count;
  if (size < sizeof checksum) return NULL;
  const char *data = g_mapped_file_get_contents(file);
  memcpy(&checksum, data, sizeof checksum);
  SpanReader reader = {data + sizeof checksum, data + size, false};
  EarlierFacts earlier;
  earlier.text.start = span_read(&reader, 1, &earlier.text.size);
  earlier.root = span_read(&reader, sizeof(Fact), &count);
  earlier.names.start = span_read(&reader, 1, &earlier.names.size);
  if (reader.is_short || checksum_of(&earlier, count, fingerprint) != checksum) return NULL;
  return facts_revise(&earlier, text.start, text.size);
}

static void keep(const Facts *facts, const char *path, uint64_t fingerprint) {
  g_autofree char *folder = g_path_get_dirname(path);
  g_mkdir_with_parents(folder, 0700);
  Save save;
  if (save_begin(&save, path, (SaveOptions){.mode = 0600}) != 0) return;
  g_autoptr(GString) names = g_string_new("");
  for (guint i = 0; i < facts->names->len; i++)
    g_string_append_len(names, facts->names->pdata[i], (gssize)strlen(facts->names->pdata[i]) + 1);
  EarlierFacts kept = {{facts->text, facts->size}, facts->root, {names->str, names->len}};
  uint64_t checksum = checksum_of(&kept, facts->root->size, fingerprint);
  fwrite(&checksum, sizeof checksum, 1, save.file);
  span_put(save.file, facts->text, facts->size);
  span_put(save.file, facts->root, facts->root->size * sizeof(Fact));
  span_put(save.file, names->str, names->len);
  save_commit(&save);
}

Facts *read_edited(const Project *project, const Unit *unit, Text text, const char **refusal) {
  Language language = language_of_path(unit->file->path);
  if (language != LANGUAGE_PYTHON || text.size < SMALLEST_KEPT || text.size > LARGEST_KEPT)
    return facts_read(language, text.start, text.size, refusal);
  unsigned place = XXH3_64bits(unit->file->path, strlen(unit->file->path)) % PLACES;
  g_autofree char *path = g_strdup_printf("%s/edited/%u", project->request->cache_dir, place);
  uint64_t fingerprint = cache_fingerprint(project->cache);
  Facts *facts = revise(path, fingerprint, text);
  if (!facts) facts = facts_read(language, text.start, text.size, refusal);
  if (facts && facts_can_be_revised(facts)) keep(facts, path, fingerprint);
  return facts;
}
