// Each function starts at the level that its own name and body suggest, and calls carry the level
// of their site to their callee until nothing rises.
#include "check/project/heat.h"

static bool is_always_hot(const Function *function) {
  return function->role == FUNCTION_ENTRY || function->role == FUNCTION_MARKED;
}

static Site site_of_function(const Heat *heat, const Unit *unit, const Region *region,
                             int32_t index) {
  const Function *function = &unit->summary.outline.functions.at[region->function];
  Site site = {.level = heat->functions[unit->first_function + region->function].level,
               .source = index,
               .is_in_cold_function = function->role == FUNCTION_COLD,
               .is_excluded = function->role >= FUNCTION_OFF || unit->is_removed};
  // Around a step loop there is only its set-up.
  if (function->has_step_loop && !is_always_hot(function) && function->role != FUNCTION_OPERATOR)
    site.level = HEAT_COLD;
  return site;
}

static HeatLevel level_of_loop(RegionKind kind, const Function *function, HeatLevel outside) {
  switch (kind) {
    case REGION_STEP_LOOP:
      return HEAT_STEP;
    case REGION_REPEAT_LOOP:
      if (outside > HEAT_COLD) return HEAT_STEP;
      return function->role == FUNCTION_SETUP ? HEAT_COLD : HEAT_LOOP;
    case REGION_SIDE_LOOP:
      return outside;
    case REGION_ITEM_LOOP:
      return outside == HEAT_COLD ? HEAT_COLD : MAX(outside, HEAT_LOOP);
    default:
      return MAX(outside, HEAT_ONCE);
  }
}

static Site site_within(const Heat *heat, const Unit *unit, int32_t index, Site site) {
  const Region *region = &unit->summary.outline.regions.at[index];
  const FunctionHeat *function = &heat->functions[unit->first_function + region->function];
  if (region->kind == REGION_MARKED_HOT) return (Site){HEAT_STEP, index, .in_loop = site.in_loop};
  site.is_excluded |= region->kind >= REGION_OFF;
  site.is_rare |= region->kind == REGION_RARE;
  if (region->kind == REGION_UNSET) {
    if (site.level == HEAT_LIKELY) site.level = HEAT_COLD;
  } else if (region->kind == REGION_AFTER_LOOP) {
    if (site.level == HEAT_LIKELY && !function->cause) site.level = HEAT_ONCE;
  } else if (region->kind < REGION_AFTER_LOOP) {
    site.in_loop = true;
    bool is_outer =
        heat->runs_steps[unit->first_region + index] && region->kind != REGION_STEP_LOOP;
    HeatLevel level =
        level_of_loop(is_outer ? REGION_EPOCH_LOOP : region->kind,
                      &unit->summary.outline.functions.at[region->function], site.level);
    if (level > site.level && heat->project->request->infer) {
      site.level = level;
      site.source = index;
    }
  }
  return site;
}

Site heat_at(const Heat *heat, const Unit *unit, int32_t index) {
  const Region *region = &unit->summary.outline.regions.at[index];
  Site site = region->kind == REGION_FUNCTION
                  ? site_of_function(heat, unit, region, index)
                  : site_within(heat, unit, index, heat_at(heat, unit, region->parent));
  if (heat->is_measured[unit->first_region + index])
    return (Site){HEAT_STEP, index, .is_excluded = site.is_excluded, .in_loop = site.in_loop};
  if (site.is_rare || site.is_in_cold_function || site.is_excluded) site.level = HEAT_COLD;
  return site;
}

static bool looks_hot(const Heat *heat, uint32_t index) {
  const Unit *unit = heat->project->unit_of_function[index];
  const Function *function = project_function(heat->project, index);
  if (index == unit->first_function || function->role == FUNCTION_SETUP) return false;
  return function->role == FUNCTION_OPERATOR ||
         unit->latest->computes.at[index - unit->first_function];
}

// The level that a function takes from a caller's.
static HeatLevel level_taken(const Function *function, HeatLevel offered) {
  if (function->role >= FUNCTION_COLD) return HEAT_COLD;
  if (function->role == FUNCTION_SETUP && offered < HEAT_LIKELY && offered != HEAT_LISTED)
    return HEAT_COLD;
  return offered;
}

static void raise_to(Heat *heat, uint32_t index, HeatLevel level, const Edge *cause) {
  FunctionHeat *function = &heat->functions[index];
  if (level <= function->level) return;
  level = level_taken(project_function(heat->project, index), level);
  if (level >= HEAT_OPEN && level < HEAT_LIKELY && heat->project->request->infer &&
      looks_hot(heat, index)) {
    level = HEAT_LIKELY;
    cause = NULL;
  }
  if (level <= function->level) return;
  function->level = level;
  function->cause = cause;
  if (!function->is_queued) g_queue_push_tail(&heat->queue, GUINT_TO_POINTER(index));
  function->is_queued = true;
}

static void follow_edge(Heat *heat, const Edge *edge) {
  const Unit *unit = heat->project->unit_of_function[edge->caller];
  HeatLevel level = edge->kind == EDGE_OVERRIDE ? heat->functions[edge->caller].level
                                                : heat_at(heat, unit, edge->region).level;
  if (edge->kind != EDGE_BY_NAME) {
    raise_to(heat, edge->callee, edge->kind == EDGE_POSSIBLE ? MIN(level, HEAT_LIKELY) : level,
             edge);
    return;
  }
  // So loose a match cannot make them hot, but it does keep them from being shown cold.
  level = MIN(level, HEAT_OPEN);
  if (level <= heat->functions[edge->callee].name_level) return;
  heat->functions[edge->callee].name_level = level;
  for (int32_t method = (int32_t)edge->callee; method != NONE;
       method = heat->project->next_of_name[method]) {
    raise_to(heat, method, level, edge);
  }
}

static void spread(Heat *heat) {
  while (!g_queue_is_empty(&heat->queue)) {
    uint32_t index = GPOINTER_TO_UINT(g_queue_pop_head(&heat->queue));
    heat->functions[index].is_queued = false;
    for (uint32_t i = heat->first_edges[index]; i < heat->first_edges[index + 1]; i++)
      follow_edge(heat, heat->edges[i]);
  }
}

// That an example calls a library's function once says nothing of how others use it.
static void note_caller(Heat *heat, const Edge *edge) {
  const Project *project = heat->project;
  bool from_example = heat->is_example[project->unit_of_function[edge->caller] - project->units];
  int32_t callee = (int32_t)edge->callee;
  if (edge->kind == EDGE_PASSED) return;
  if (edge->kind == EDGE_BY_NAME && heat->functions[callee].is_called_by_name) return;
  heat->functions[callee].is_called_by_name |= edge->kind == EDGE_BY_NAME && !from_example;
  for (; callee != NONE;
       callee = edge->kind == EDGE_BY_NAME ? project->next_of_name[callee] : NONE) {
    heat->functions[callee].has_callers |=
        !from_example || heat->is_example[project->unit_of_function[callee] - project->units];
    if (from_example && edge->kind == EDGE_BY_NAME) break;
  }
}

static void index_edges(Heat *heat) {
  const Project *project = heat->project;
  const Edge *edges = (const Edge *)project->edges->data;
  for (guint i = 0; i < project->edges->len; i++) {
    heat->first_edges[edges[i].caller + 2]++;
    note_caller(heat, &edges[i]);
    const Function *callee = project_function(project, edges[i].callee);
    if (edges[i].kind == EDGE_SURE && callee->has_step_loop && callee->role != FUNCTION_OPERATOR &&
        !is_always_hot(callee)) {
      heat->runs_steps[project->unit_of_function[edges[i].caller]->first_region + edges[i].region] =
          true;
    }
  }
  for (uint32_t i = 0; i < project->function_count; i++)
    heat->first_edges[i + 2] += heat->first_edges[i + 1];
  for (guint i = 0; i < project->edges->len; i++)
    heat->edges[heat->first_edges[edges[i].caller + 1]++] = &edges[i];
}

static void mark_measured(Heat *heat, const Unit *unit, int line) {
  int32_t found = outline_region_on_line(&unit->summary.outline, line);
  if (found > 0) heat->is_measured[unit->first_region + found] = true;
}

static void start_function(Heat *heat, uint32_t index) {
  const Unit *unit = heat->project->unit_of_function[index];
  const Function *function = project_function(heat->project, index);
  bool infers = heat->project->request->infer;
  if (function->role == FUNCTION_MARKED || (infers && is_always_hot(function))) {
    raise_to(heat, index, HEAT_STEP, NULL);
  } else if (index == unit->first_function || function->is_main) {
    raise_to(heat, index, HEAT_ONCE, NULL);
  } else if (!heat->functions[index].has_callers) {
    raise_to(heat, index, HEAT_OPEN, NULL);
  }
  if (unit->file->listed_hot && infers) raise_to(heat, index, HEAT_LISTED, NULL);
  // Even a cold function can have a step loop.
  if (!heat->functions[index].is_queued) g_queue_push_tail(&heat->queue, GUINT_TO_POINTER(index));
  heat->functions[index].is_queued = true;
}

Heat *heat_new(const Project *project) {
  Heat *heat = g_new(Heat, 1);
  *heat = (Heat){.project = project,
                 .functions = g_new0(FunctionHeat, project->function_count),
                 .is_measured = g_new0(bool, project->region_count),
                 .runs_steps = g_new0(bool, project->region_count),
                 .is_example = g_new(bool, project->unit_count),
                 .first_edges = g_new0(uint32_t, project->function_count + 2),
                 .edges = g_new(const Edge *, project->edges->len)};
  for (size_t i = 0; i < project->unit_count; i++) {
    heat->is_example[i] = project->units[i].path_classes & NAMED(EXAMPLE_FOLDER);
  }
  for (size_t i = 0; i < project->request->profile_count; i++) {
    const Unit *unit = project_find_unit(project, project->request->profile[i].path);
    if (unit) mark_measured(heat, unit, project->request->profile[i].line);
  }
  index_edges(heat);
  for (uint32_t i = 0; i < project->function_count; i++) start_function(heat, i);
  if (project->request->infer) spread(heat);
  g_queue_clear(&heat->queue);
  return heat;
}

void heat_free(Heat *heat) {
  g_free(heat->functions);
  g_free(heat->is_measured);
  g_free(heat->runs_steps);
  g_free(heat->is_example);
  g_free(heat->first_edges);
  g_free(heat->edges);
  g_free(heat);
}

Frequency site_frequency(Site site) {
  if (site.is_excluded) return FREQUENCY_NEVER;
  if (site.is_rare) return FREQUENCY_PERIODIC;
  if (site.level >= HEAT_LISTED) return FREQUENCY_STEP;
  return site.level == HEAT_OPEN ? FREQUENCY_UNKNOWN : FREQUENCY_ONCE;
}

Certainty site_certainty(Site site) {
  return site.level == HEAT_STEP ? CERTAINTY_KNOWN : CERTAINTY_LIKELY;
}

const char *site_reason(Site site) {
  if (site.is_excluded) return "it is a test, for another back end, or marked `gpu-cold`";
  if (site.is_rare) return "it is on a branch that few steps take";
  return site.level >= HEAT_LISTED ? "a step reaches it" : "no step reaches it";
}
