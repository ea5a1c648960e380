// Gets a file's outline: from the cache, or by reading and parsing it.
#include <sys/stat.h>
#include <xxhash.h>

#include "check/outline/outline.h"
#include "check/project/cache.h"
#include "report/files.h"

enum { LARGEST_FILE = 8 << 20, MOST_EDITED = 4 };
static const char TOO_LARGE[] = "it is larger than 8 MiB";

// `size` is set even where the stamp is not to be trusted.
static Stamp read_stamp(const Unit *unit, size_t *size) {
  *size = unit->file->content ? g_bytes_get_size(unit->file->content) : 0;
  if (unit->file->content) return (Stamp){0};
  *size = unit->file->stamp.size;
  if (unit->file->stamp.changed_ns) return unit->file->stamp;
  struct stat status;
  if (stat(unit->full_path, &status) != 0) return (Stamp){0};
  *size = status.st_size;
  return stamp_of(&status);
}

static bool is_cold(const Project *project, const Unit *unit) {
  return g_strcmp0(unit->file->path, project->request->entry_path) != 0 &&
         !unit->file->listed_hot && !unit->file->all_default_streams &&
         unit->path_classes & (NAMED(COLD_FOLDER) | NAMED(COLD_FILE));
}

static void take_cached(Unit *unit, const Summary *cached) {
  unit->is_cached = true;
  unit->summary.content_hash = cached->content_hash;
  unit->summary.outline = cached->outline;
  unit->summary.rows = cached->rows;
  unit->summary.evaluations = cached->evaluations;
}

static const Summary *find_cached(const Project *project, const Unit *unit) {
  const Summary *cached = cache_find(project->cache, unit->file->path);
  return cached && cached->is_cold == unit->summary.is_cold ? cached : NULL;
}

bool unit_reuse(Project *project, Unit *unit) {
  unit->summary.stamp = read_stamp(unit, &unit->size);
  unit->summary.is_cold = is_cold(project, unit);
  const Summary *cached = find_cached(project, unit);
  if (!cached || unit->summary.stamp.changed_ns == 0) return false;
  if (memcmp(&cached->stamp, &unit->summary.stamp, sizeof(Stamp)) != 0) return false;
  take_cached(unit, cached);
  return true;
}

static bool read_text(Unit *unit, uint64_t *hash) {
  if (!unit->text) {
    unit->text = unit->file->content ? g_bytes_ref(unit->file->content)
                                     : file_read(unit->full_path, &unit->error);
  }
  if (!unit->text) return false;
  size_t size;
  const void *text = g_bytes_get_data(unit->text, &size);
  *hash = XXH3_64bits(text, size);
  return true;
}

static Outline parse(const Project *project, Unit *unit, bool is_edited) {
  Language language = language_of_path(unit->file->path);
  size_t size;
  const char *text = g_bytes_get_data(unit->text, &size), *refusal = NULL;
  // A test says nothing about the rest, unless a comment in it speaks to us.
  bool is_skipped = size == 0 || (unit->summary.is_cold && !memmem(text, size, "gpu-", 4));
  Facts *facts = is_skipped  ? NULL
                 : is_edited ? read_edited(project, unit, (Text){text, size}, &refusal)
                             : facts_read(language, text, size, &refusal);
  if (!facts) {
    g_clear_pointer(&unit->text, g_bytes_unref);
    return outline_empty(language, refusal);
  }
  unit->program = program_new(facts, project->api);
  return outline_program(unit->program, unit->summary.is_cold);
}

void unit_read(Project *project, Unit *unit) {
  Summary *summary = &unit->summary;
  if (unit->size > LARGEST_FILE || !read_text(unit, &summary->content_hash)) {
    summary->outline = outline_empty(LANGUAGE_NONE, unit->error ? NULL : TOO_LARGE);
    return;
  }
  const Summary *cached = find_cached(project, unit);
  if (cached && cached->content_hash == summary->content_hash) {
    take_cached(unit, cached);
    unit->needs_saving = summary->stamp.changed_ns != 0;
  } else {
    // Many changed files are a checkout's doing.
    bool is_edited = cached && g_atomic_int_add(&project->edited_count, 1) < MOST_EDITED;
    summary->outline = parse(project, unit, is_edited);
    unit->needs_saving = true;
  }
}

bool unit_parse_again(Project *project, Unit *unit) {
  uint64_t hash;
  if (!read_text(unit, &hash) || hash != unit->summary.content_hash) return false;
  // Outlining is done again for the marks that it leaves on the facts.
  Outline same = parse(project, unit, false);
  outline_clear(&same);
  return unit->program != NULL;
}

static bool is_own(const Unit *unit, const void *evaluation) {
  return (uintptr_t)evaluation - (uintptr_t)unit->summary.evaluations.at >=
         unit->summary.evaluations.count * sizeof(uint64_t);
}

void unit_drop_evaluations(Unit *unit) {
  for (uint32_t i = 0; i < unit->used.len; i++) {
    const Evaluation *evaluation = unit_used(unit, i)->evaluation;
    if (is_own(unit, evaluation)) g_free((void *)evaluation);
  }
  unit->used.len = 0;
}

void unit_clear(Unit *unit) {
  if (!unit->is_cached) outline_clear(&unit->summary.outline);
  unit_drop_evaluations(unit);
  vector_clear(&unit->used);
  vector_clear(&unit->due);
  g_clear_pointer(&unit->program, program_free);
  g_clear_pointer(&unit->text, g_bytes_unref);
  g_clear_error(&unit->error);
  g_free(unit->full_path);
}
