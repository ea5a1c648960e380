// The file is a header, then entries. An entry is its size and checksum, then spans of plain data,
// each with its length in front and padded to 8 bytes. A later entry for a path replaces an earlier
// one. Appending is one write, and rewriting is a rename, so runs can share the file.
#include "check/project/cache.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>
// The file is checked in one sweep, which waits for memory.
#define XXH_PREFETCH_DIST 2048
#include <xxhash.h>

#include "base/save.h"
#include "check/project/spans.h"

enum { CACHE_VERSION = 4 };

typedef struct {
  char magic[8];
  uint64_t version;
  uint64_t fingerprint;  // of everything but the files that summaries depend on
} Header;

typedef struct {
  uint64_t size, checksum;  // of what follows
} EntryHead;

typedef struct {
  Stamp stamp;
  uint64_t content_hash, is_cold;
} Origin;

typedef struct {
  Summary summary;
  size_t size;
} Entry;

struct Cache {
  char *path;
  Header header;
  GMappedFile *file;
  GHashTable *summaries;
  size_t entry_count;
  size_t replaced_size;  // of the entries that later ones replace
  bool is_whole;         // it can be appended to
};

static uint64_t hash_text(const char *text, uint64_t seed) {
  return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) + 1 : 0, seed);
}

// Summaries are laid out and made by this very binary, with the user's API rows.
static uint64_t fingerprint(const CheckRequest *request) {
  struct stat binary = {0};
  stat("/proc/self/exe", &binary);
  uint64_t identity[] = {binary.st_size, binary.st_mtim.tv_sec, binary.st_mtim.tv_nsec};
  uint64_t hash = hash_text(GG_VERSION, XXH3_64bits(identity, sizeof identity));
  for (size_t i = 0; i < request->api_row_count; i++) {
    const CheckApiRow *row = &request->api_rows[i];
    hash = hash_text(row->language, hash_text(row->call, hash));
    hash = hash_text(row->effect, hash_text(row->returns, hash));
  }
  return hash;
}

#define X(type, name) owner->name.at = span_read(reader, sizeof(type), &owner->name.count);
static void read_outline(SpanReader *reader, Outline *owner) {
  OUTLINE_SPANS(X)
}

#undef X

static bool read_entry(Cache *cache, SpanReader reader) {
  size_t size = reader.end - reader.at, path_size, origin_count;
  const char *path = span_read(&reader, 1, &path_size);
  const Origin *origin = span_read(&reader, sizeof *origin, &origin_count);
  if (path_size == 0 || path[path_size - 1] || origin_count != 1) return false;
  Summary summary = {origin->stamp, origin->content_hash, .is_cold = origin->is_cold};
  read_outline(&reader, &summary.outline);
  summary.rows.at = span_read(&reader, sizeof(Row), &summary.rows.count);
  summary.evaluations.at = span_read(&reader, sizeof(uint64_t), &summary.evaluations.count);
  if (reader.is_short) return false;
  const Entry *earlier = g_hash_table_lookup(cache->summaries, path);
  if (earlier) cache->replaced_size += earlier->size;
  Entry entry = {summary, size};
  g_hash_table_replace(cache->summaries, (char *)path, g_memdup2(&entry, sizeof entry));
  cache->entry_count++;
  return true;
}

// Returns false at the first damage, keeping the entries before it.
static bool read_entries(Cache *cache, const char *at, size_t size) {
  if (size < sizeof(Header) || memcmp(at, &cache->header, sizeof(Header)) != 0) return false;
  const char *end = at + size;
  for (at += sizeof(Header); at < end;) {
    EntryHead head;
    if ((size_t)(end - at) < sizeof head) return false;
    memcpy(&head, at, sizeof head);
    at += sizeof head;
    if (head.size > (size_t)(end - at) || head.size % SPAN_ALIGNMENT != 0) return false;
    if (XXH3_64bits_withSeed(at, head.size, cache->header.fingerprint) != head.checksum)
      return false;
    if (!read_entry(cache, (SpanReader){at, at + head.size, false})) return false;
    at += head.size;
  }
  return true;
}

Cache *cache_open(const CheckRequest *request) {
  Cache *cache = g_new0(Cache, 1);
  cache->summaries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
  if (!request->cache_dir) return cache;
  cache->header = (Header){"ggcheck", CACHE_VERSION, fingerprint(request)};
  cache->path = g_strdup_printf("%s/check-%016" G_GINT64_MODIFIER "x", request->cache_dir,
                                hash_text(request->root, 0));
  cache->file = g_mapped_file_new(cache->path, FALSE, NULL);
  cache->is_whole = cache->file && read_entries(cache, g_mapped_file_get_contents(cache->file),
                                                g_mapped_file_get_length(cache->file));
  return cache;
}

uint64_t cache_fingerprint(const Cache *cache) {
  return cache->header.fingerprint;
}

char *cache_links_path(const Cache *cache) {
  return cache->path ? g_strconcat(cache->path, ".links", NULL) : NULL;
}

const Summary *cache_find(const Cache *cache, const char *path) {
  const Entry *entry = g_hash_table_lookup(cache->summaries, path);
  return entry ? &entry->summary : NULL;
}

#define X(type, name) span_write(out, owner->name.at, owner->name.count * sizeof(type));
static void write_outline(GString *out, const Outline *owner) {
  OUTLINE_SPANS(X)
}

#undef X

static void write_evaluations(GString *out, const Unit *unit) {
  g_autofree Row *rows = g_new(Row, unit->used.len + 1);
  uint64_t size = 0;
  for (uint32_t i = 0; i < unit->used.len; i++) {
    const Evaluation *evaluation = unit_used(unit, i)->evaluation;
    rows[i] = (Row){evaluation->key, evaluation->task, size / sizeof(uint64_t)};
    size += evaluation->size;
  }
  span_write(out, rows, unit->used.len * sizeof *rows);
  g_string_append_len(out, (const char *)&size, sizeof size);
  for (uint32_t i = 0; i < unit->used.len; i++) {
    const Evaluation *evaluation = unit_used(unit, i)->evaluation;
    g_string_append_len(out, (const char *)evaluation, evaluation->size);
  }
}

static void write_entry(const Cache *cache, GString *out, const Unit *unit) {
  const Summary *summary = &unit->summary;
  const char *path = unit->file->path;
  size_t start = out->len + sizeof(EntryHead);
  g_string_set_size(out, start);
  Origin origin = {summary->stamp, summary->content_hash, summary->is_cold};
  span_write(out, path, strlen(path) + 1);
  span_write(out, &origin, sizeof origin);
  write_outline(out, &summary->outline);
  write_evaluations(out, unit);
  EntryHead head = {out->len - start, XXH3_64bits_withSeed(out->str + start, out->len - start,
                                                           cache->header.fingerprint)};
  memcpy(out->str + start - sizeof head, &head, sizeof head);
}

static void append_to_file(const Cache *cache, const Unit *units, size_t count) {
  g_autoptr(GString) out = g_string_new("");
  for (const Unit *unit = units; unit < units + count; unit++) {
    if (unit->needs_saving) write_entry(cache, out, unit);
  }
  int descriptor = open(cache->path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (descriptor < 0) return;
  if (write(descriptor, out->str, out->len) != (ssize_t)out->len) g_unlink(cache->path);
  close(descriptor);
}

// Large writes get large pages in the page cache, which later runs map sooner.
static void replace_file(const Cache *cache, const Unit *units, size_t count) {
  enum { WRITE_SIZE = 4 << 20 };
  g_autofree char *folder = g_path_get_dirname(cache->path);
  g_mkdir_with_parents(folder, 0700);
  Save save;
  if (save_begin(&save, cache->path, (SaveOptions){.mode = 0600}) != 0) return;
  g_autoptr(GString) out = g_string_new_len((const char *)&cache->header, sizeof cache->header);
  for (const Unit *unit = units; unit < units + count; unit++) {
    if (unit->needs_saving || unit->is_cached) write_entry(cache, out, unit);
    if (out->len < WRITE_SIZE) continue;
    fwrite(out->str, 1, WRITE_SIZE, save.file);
    g_string_erase(out, 0, WRITE_SIZE);
  }
  fwrite(out->str, 1, out->len, save.file);
  save_commit(&save);
}

void cache_save(Cache *cache, const Unit *units, size_t count) {
  size_t changed = 0;
  for (size_t i = 0; i < count; i++) changed += units[i].needs_saving;
  if (!cache->path || changed == 0) return;
  // Every run checks every entry, and the files that people edit are the large ones.
  bool appends = cache->is_whole && cache->entry_count + changed <= count + count / 2 + 16 &&
                 cache->replaced_size <= g_mapped_file_get_length(cache->file) / 4 + (1 << 20);
  (appends ? append_to_file : replace_file)(cache, units, count);
}

void cache_close(Cache *cache) {
  g_hash_table_unref(cache->summaries);
  if (cache->file) g_mapped_file_unref(cache->file);
  g_free(cache->path);
  g_free(cache);
}
