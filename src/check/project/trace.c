// Says why a site is hot, by following its causes back.
#include "check/project/heat.h"

enum { LONGEST_TRACE = 12 };

static const char *title_of(const Project *project, uint32_t index) {
  return project->unit_of_function[index]->summary.outline.strings.at +
         project_function(project, index)->title;
}

static char *describe_source(const Heat *heat, const Unit *unit, int32_t index) {
  static const char *const loops[] = {[REGION_STEP_LOOP] = "this loop runs once per step",
                                      [REGION_REPEAT_LOOP] = "this loop runs many times",
                                      [REGION_ITEM_LOOP] = "this loop runs once per item",
                                      [REGION_EPOCH_LOOP] = "this loop runs once per epoch"};
  const Region *region = &unit->summary.outline.regions.at[index];
  uint32_t function = unit->first_function + region->function;
  FunctionRole role = project_function(heat->project, function)->role;
  const char *title = title_of(heat->project, function);
  if (heat->is_measured[unit->first_region + index])
    return g_strdup("the profile saw this run on every step");
  if (region->kind == REGION_MARKED_HOT || role == FUNCTION_MARKED)
    return g_strdup("marked `gpu-hot`");
  if (region->kind != REGION_FUNCTION) return g_strdup(loops[region->kind]);
  if (heat->functions[function].level <= HEAT_LISTED) return g_strdup("this file is listed as hot");
  if (role == FUNCTION_ENTRY) return g_strconcat("`", title, "` runs on every step", NULL);
  const char *why = role == FUNCTION_OPERATOR ? "` is named like part of a step"
                                              : "` computes on what it is given";
  return g_strconcat("`", title, why, ", so it is likely hot", NULL);
}

static void explain(const Heat *heat, const Unit *unit, int32_t source, int room,
                    Finding *finding) {
  const Region *region = &unit->summary.outline.regions.at[source];
  const Project *project = heat->project;
  uint32_t function = unit->first_function + region->function;
  bool is_called =
      region->kind == REGION_FUNCTION && !heat->is_measured[unit->first_region + source];
  const Edge *cause = is_called ? heat->functions[function].cause : NULL;
  if (!cause) {
    g_autofree char *note = describe_source(heat, unit, source);
    finding_add_trace(finding, unit->full_path, region->line, note);
    return;
  }
  const Unit *caller = project->unit_of_function[cause->caller];
  bool is_override = cause->kind == EDGE_OVERRIDE;
  int32_t site = is_override ? project_function(project, cause->caller)->region
                             : heat_at(heat, caller, cause->region).source;
  if (room > 1) explain(heat, caller, site, room - 1, finding);
  const char *verb = is_override                ? "is overridden by `"
                     : cause->kind == EDGE_SURE ? "calls `"
                                                : "may call `";
  g_autofree char *note = g_strconcat(verb, title_of(project, function), "`", NULL);
  finding_add_trace(finding, caller->full_path,
                    is_override ? caller->summary.outline.regions.at[site].line : cause->line,
                    note);
}

void heat_explain(const Heat *heat, const Unit *unit, Site site, Finding *finding) {
  if (site.level >= HEAT_LISTED) {
    explain(heat, unit, site.source, LONGEST_TRACE, finding);
  } else if (unit->file->listed_hot) {
    finding_add_trace(finding, unit->full_path, finding->line, "this file is listed as hot");
  }
}
