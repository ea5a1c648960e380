// Outline each file, link them, solve for the values, find how often each place runs, report. Only
// the first and third steps look at source, and the cache keeps what they give.
// docs/architecture/check.md has the reasons.
#include "check/check.h"

#include <stdlib.h>

#include "check/frequency/heat.h"
#include "check/outline/outline.h"
#include "check/project/cache.h"
#include "check/reuse/reuse.h"
#include "report/suppression.h"

enum { MANY_FILES = 100 };

static int compare_path_to_unit(const void *path, const void *unit) {
  return strcmp(path, ((const Unit *)unit)->file->path);
}

static int compare_units(const void *a, const void *b) {
  return compare_path_to_unit(((const Unit *)a)->file->path, b);
}

const Unit *project_find_unit(const Project *project, const char *path) {
  return bsearch(path, project->units, project->unit_count, sizeof(Unit), compare_path_to_unit);
}

static Project project_open(const CheckRequest *request, Api *api) {
  if (request->file_count >= MANY_FILES) heap_prepare_for_tables();
  Project project = {.request = request,
                     .api = api,
                     .cache = cache_open(request),
                     .units = g_new0(Unit, request->file_count + 1),
                     .unit_count = request->file_count,
                     .edges = g_array_new(FALSE, FALSE, sizeof(Edge)),
                     .groups = g_array_new(FALSE, FALSE, sizeof(Group)),
                     .group_members = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                     .entry = NONE};
  g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (size_t i = 0; i < request->file_count; i++) {
    project.units[i].file = &request->files[i];
    project.units[i].full_path = g_build_filename(request->root, request->files[i].path, NULL);
    project.units[i].path_classes = path_classes(request->files[i].path, folders);
  }
  qsort(project.units, project.unit_count, sizeof(Unit), compare_units);
  return project;
}

static void project_close(Project *project) {
  for (size_t i = 0; i < project->unit_count; i++) unit_clear(&project->units[i]);
  g_clear_pointer(&project->reuse, reuse_free);
  cache_close(project->cache);
  g_free(project->units);
  g_free(project->unit_of_function);
  g_free(project->links);
  g_free(project->lexicon.uses);
  g_free(project->latest);
  g_array_unref(project->edges);
  g_array_unref(project->groups);
  g_array_unref(project->group_members);
  vector_clear(&project->flows);
}

static bool read_units(Project *project, GError **error) {
  g_autofree Unit **due = g_new(Unit *, project->unit_count);
  size_t count = 0;
  for (Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    if (!unit_reuse(project, unit)) due[count++] = unit;
  }
  for_each_unit(project, due, count, unit_read, true);
  for (size_t i = 0; i < count; i++) {
    if (!due[i]->error || !due[i]->file->reported) continue;
    g_propagate_error(error, g_steal_pointer(&due[i]->error));
    return false;
  }
  return true;
}

static void describe_unit(const Unit *unit, bool with_context, CheckOutcome *outcome) {
  const Outline *outline = &unit->summary.outline;
  outcome->from_cache += unit->is_cached;
  bool is_reported = unit->file->reported;
  if (!is_reported && !with_context) return;
  outcome->files += is_reported;
  outcome->with_syntax_errors += is_reported && outline->head.at->has_syntax_errors;
  if (is_reported && outline->head.at->refusal) {
    g_ptr_array_add(
        outcome->refused,
        g_strconcat(unit->file->path, ": ", outline->strings.at + outline->head.at->refusal, NULL));
  }
  for (size_t i = 0; i < outline->suppressions.count; i++) {
    const SuppressionFact *fact = &outline->suppressions.at[i];
    g_ptr_array_add(outcome->suppressions,
                    suppression_new(unit->full_path, fact->line, fact->column, fact->first_line,
                                    fact->last_line, outline->strings.at + fact->reason));
  }
}

static bool has_step(const Project *project) {
  FOR_EACH_UNIT(unit, project) {
    for (int32_t i = 0; i < (int32_t)unit->summary.outline.regions.count; i++) {
      Strengths paths = heat_at(project->heat, unit, i).strength;
      if (paths.of[REACH_STEP] || paths.of[REACH_LISTED] || paths.of[REACH_REQUEST]) return true;
    }
  }
  return false;
}

static bool link_and_solve(Project *project, CheckOutcome *outcome, GError **error) {
  project_find_removed_modules(project);
  project_number(project);
  Reuse *reuse = project->reuse = reuse_links(project);
  if (!reuse && !project_link(project, error)) return false;
  outcome->kept_links = reuse != NULL;
  outcome->kept_values = reuse && reuse_values(reuse);
  if (reuse && !outcome->kept_values) reuse_flows(reuse);
  if (!outcome->kept_values) project_solve(project);
  if (project->changed_meanwhile) return true;
  reuse_save(project, reuse);
  cache_save(project->cache, project->units, project->unit_count);
  return true;
}

static bool check_with(const CheckRequest *request, Api *api, Report *report, CheckOutcome *outcome,
                       GError **error) {
  Project project = project_open(request, api);
  bool is_read = read_units(&project, error) && link_and_solve(&project, outcome, error);
  if (is_read && !project.changed_meanwhile) {
    g_autoptr(Heat) heat = heat_new(&project);
    project.heat = heat;
    g_autoptr(GHashTable) facts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    project.finding_facts = facts;
    project_report(&project, report);
    outcome->entry_has_no_step = project.entry != NONE && !has_step(&project);
    if (request->inspect) request->inspect(&project, report, request->inspect_data);
    for (size_t i = 0; i < project.unit_count; i++)
      describe_unit(&project.units[i], request->with_context, outcome);
  }
  project_close(&project);
  if (!project.changed_meanwhile) return is_read;
  // Without the cache, each file is read only once.
  CheckRequest uncached = *request;
  uncached.cache_dir = NULL;
  return check_with(&uncached, api, report, outcome, error);
}

bool check_project(const CheckRequest *request, Report *report, CheckOutcome *outcome,
                   GError **error) {
  *outcome = (CheckOutcome){
      .refused = g_ptr_array_new_with_free_func(g_free),
      .suppressions = g_ptr_array_new_with_free_func((GDestroyNotify)suppression_free)};
  g_autoptr(Api) api = api_new(request->api_rows, request->api_row_count, error);
  return api && check_with(request, api, report, outcome, error);
}

void check_outcome_clear(CheckOutcome *outcome) {
  g_clear_pointer(&outcome->refused, g_ptr_array_unref);
  g_clear_pointer(&outcome->suppressions, g_ptr_array_unref);
}

bool check_api_row(const CheckApiRow *row, GError **error) {
  g_autoptr(Api) api = api_new(row, 1, error);
  return api != NULL;
}
