// The file of links is a checksum, then spans. It is replaced whole. The flows are as large as all
// the rest, so they have a file of their own, which changes only when the project is linked.
#include "check/reuse/kept.h"

#include <xxhash.h>

#include "base/save.h"
#include "check/project/cache.h"
#include "check/project/spans.h"

static uint64_t paths_hash(const Project *project) {
  uint64_t hash = 0;
  FOR_EACH_UNIT(unit, project) {
    hash = XXH3_64bits_withSeed(unit->file->path, strlen(unit->file->path),
                                hash + unit->summary.is_cold);
  }
  return hash;
}

uint64_t summary_evaluations_hash(const Summary *summary) {
  uint64_t sum = 0;
  FOR_EACH_IN(Row, row, summary->rows) sum += row->key;
  return sum;
}

// With `--entry`, links are those of one program only.
static char *path_of(const Project *project, uint64_t *fingerprint) {
  *fingerprint = cache_fingerprint(project->cache);
  return project->request->entry_path ? NULL : cache_links_path(project->cache);
}

static uint64_t checksum_of(const Kept *kept, uint64_t hash) {
#define X(type, name) \
  hash = XXH3_64bits_withSeed(kept->name.at, kept->name.count * sizeof(type), hash);
  KEPT_SPANS(X)
#undef X
  return hash;
}

static char *flows_path(const char *links) {
  return g_strdup_printf("%.*s.flows", (int)(strrchr(links, '.') - links), links);
}

static bool load_flows(Reuse *reuse, const char *links) {
  g_autofree char *path = flows_path(links);
  reuse->flows = g_mapped_file_new(path, FALSE, NULL);
  return reuse->flows &&
         XXH3_64bits(g_mapped_file_get_contents(reuse->flows),
                     g_mapped_file_get_length(reuse->flows)) == reuse->kept.head.at->flows_hash;
}

bool kept_load(Reuse *reuse) {
  uint64_t fingerprint, checksum;
  g_autofree char *path = path_of(reuse->project, &fingerprint);
  reuse->file = path ? g_mapped_file_new(path, FALSE, NULL) : NULL;
  size_t size = reuse->file ? g_mapped_file_get_length(reuse->file) : 0;
  if (size < sizeof checksum) return false;
  const char *data = g_mapped_file_get_contents(reuse->file);
  memcpy(&checksum, data, sizeof checksum);
  SpanReader reader = {data + sizeof checksum, data + size, false};
  Kept *kept = &reuse->kept;
#define X(type, name) kept->name.at = span_read(&reader, sizeof(type), &kept->name.count);
  KEPT_SPANS(X)
#undef X
  return !reader.is_short && checksum_of(kept, fingerprint) == checksum &&
         kept->head.at->paths_hash == paths_hash(reuse->project) && load_flows(reuse, path);
}

static KeptUnit describe_unit(Unit *unit) {
  KeptUnit kept = {unit->summary.content_hash,
                   0,
                   unit->first_function,
                   unit->first_task,
                   unit->first_input,
                   unit->first_output,
                   unit->module};
  for (uint32_t i = 0; i < unit->used.len; i++) kept.evaluations_hash += unit_used(unit, i)->key;
  // The next run takes the summary's evaluations for the history of the file's inputs.
  unit->needs_saving |=
      unit->is_cached && kept.evaluations_hash != summary_evaluations_hash(&unit->summary);
  return kept;
}

// Returns their hash.
static uint64_t write_flows(const Vector *flows, const char *links) {
  g_autofree char *folder = g_path_get_dirname(links), *path = flows_path(links);
  g_mkdir_with_parents(folder, 0700);
  Save save;
  if (save_begin(&save, path, (SaveOptions){.mode = 0600}) == 0) {
    if (flows->len) fwrite(flows->data, sizeof(Flow), flows->len, save.file);
    save_commit(&save);
  }
  return XXH3_64bits(flows->data, flows->len * sizeof(Flow));
}

static void write_kept(const Kept *kept, const char *path, uint64_t fingerprint) {
  Save save;
  if (save_begin(&save, path, (SaveOptions){.mode = 0600}) != 0) return;
  uint64_t checksum = checksum_of(kept, fingerprint);
  fwrite(&checksum, sizeof checksum, 1, save.file);
#define X(type, name) span_put(save.file, kept->name.at, kept->name.count * sizeof(type));
  KEPT_SPANS(X)
#undef X
  save_commit(&save);
}

void reuse_save(Project *project, const Reuse *reuse) {
  uint64_t fingerprint;
  g_autofree char *path = path_of(project, &fingerprint);
  if (!path || (reuse && reuse->has_values && reuse->edits->len == 0)) return;
  KeptHead head = {paths_hash(project),
                   reuse ? reuse->kept.head.at->flows_hash : write_flows(&project->flows, path),
                   project->function_count,
                   project->first_pool,
                   project->first_option,
                   project->slot_count,
                   reuse ? reuse->kept.head.at->linked_slot_count : project->slot_count};
  const Move unmoved = {0, 0, project->slot_count};
  g_autofree KeptUnit *units = g_new(KeptUnit, project->unit_count + 1);
  g_autofree uint64_t *keys = g_new(uint64_t, project->task_count + 1);
  FOR_EACH_UNIT(unit, project) {
    units[unit - project->units] = describe_unit(unit);
    if (!reuse) slice_note_names(&unit->summary.outline, project->lexicon);
  }
  if (!reuse) lexicon_seal(project->lexicon);
  for (uint32_t i = 0; i < project->task_count; i++) keys[i] = project->latest[i]->key;
#define ALL_OF(type, array) {(const type *)(array)->data, (array)->len}
  Kept kept = {
      {&head, 1},
      {units, project->unit_count},
      ALL_OF(Edge, project->edges),
      ALL_OF(Group, project->groups),
      ALL_OF(uint32_t, project->group_members),
      {project->links, project->function_count},
      {reuse ? (const Move *)reuse->slot_moves.data : &unmoved, reuse ? reuse->slot_moves.len : 1},
      {keys, project->task_count},
      {project->lexicon.uses, project->lexicon.count}};
#undef ALL_OF
  write_kept(&kept, path, fingerprint);
}
