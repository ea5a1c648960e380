// Says why a site is hot, by following its best path back.
#include "check/frequency/heat.h"

enum { LONGEST_TRACE = 12 };

static char *describe_start(const Heat *heat, const Unit *unit, int32_t index, Reach reach) {
  static const char *const loops[] = {[REGION_PROVED_LOOP] = "this loop runs once per step",
                                      [REGION_STEP_LOOP] = "this loop runs once per step",
                                      [REGION_REPEAT_LOOP] = "this loop runs many times",
                                      [REGION_WORK_LOOP] = "this loop repeats its work",
                                      [REGION_ITEM_LOOP] = "this loop runs once per item",
                                      [REGION_SIDE_LOOP] = "this loop runs once per item",
                                      [REGION_EPOCH_LOOP] = "this loop runs once per epoch"};
  const Region *region = &unit->summary.outline.regions.at[index];
  uint32_t function = unit->first_function + region->function;
  FunctionRole role = project_function(heat->project, function)->role;
  const char *title = project_title(heat->project, function);
  if (heat->signs[unit->first_region + index].is_measured)
    return g_strdup("the profile saw this run on every step");
  if (region_is_loop(region->kind)) return g_strdup(loops[region->kind]);
  if (region->kind == REGION_MARKED_HOT || role == FUNCTION_MARKED)
    return g_strdup("marked `gpu-hot`");
  if (reach == REACH_LISTED) return g_strdup("this file is listed as hot");
  if (reach != REACH_INTERFACE) return g_strconcat("`", title, "` runs on every step", NULL);
  const char *why = role == FUNCTION_OPERATOR ? "` is named like part of a step"
                                              : "` computes on what it is given";
  return g_strconcat("`", title, why, ", so it is likely hot", NULL);
}

static void explain(const Heat *heat, const Unit *unit, int32_t index, Reach reach, int room,
                    Finding *finding) {
  const Project *project = heat->project;
  const Region *regions = unit->summary.outline.regions.at;
  while (regions[index].kind != REGION_FUNCTION &&
         !(heat_at(heat, unit, index).starts >> reach & 1))
    index = regions[index].parent;
  const Region *region = &regions[index];
  uint32_t function = unit->first_function + region->function;
  bool starts_here = heat_at(heat, unit, index).starts >> reach & 1;
  if (starts_here && (reach == REACH_OPTION || reach == REACH_PERIODIC)) {
    Reach before = MIN(site_reach(heat_at(heat, unit, region->parent)), REACH_OPTION);
    if (room > 1) explain(heat, unit, region->parent, before, room - 1, finding);
    finding_add_trace(finding, unit->full_path, region->line,
                      reach == REACH_OPTION
                          ? "nothing in the project sets the option that leads here"
                          : "few steps come this way");
    return;
  }
  uint32_t cause = starts_here ? 0 : heat->functions[function].causes[reach];
  if (!cause) {
    g_autofree char *note = describe_start(heat, unit, index, reach);
    finding_add_trace(finding, unit->full_path, region->line, note);
    return;
  }
  const Edge *edge = &g_array_index(project->edges, Edge, cause - 1);
  const Unit *caller = project->unit_of_function[edge->caller];
  if (room > 1) explain(heat, caller, edge->region, reach, room - 1, finding);
  g_autofree char *note = g_strconcat(edge->kind == EDGE_SURE ? "calls `" : "may call `",
                                      project_title(project, function), "`", NULL);
  finding_add_trace(finding, caller->full_path, edge->line, note);
}

void heat_explain(const Heat *heat, const Unit *unit, int32_t region, Finding *finding) {
  Reach reach = site_reach(heat_at(heat, unit, region));
  if (reach <= REACH_LOOP || reach == REACH_PERIODIC) {
    explain(heat, unit, region, reach, LONGEST_TRACE, finding);
  } else if (unit->file->listed_hot) {
    finding_add_trace(finding, unit->full_path, finding->line, "this file is listed as hot");
  }
}
