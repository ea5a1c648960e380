#include "check/query.h"

#include "check/frequency/heat.h"
#include "check/rules/rules.h"
#include "check/values/evaluate.h"
#include "report/files.h"

const char *frequency_name(Frequency frequency) {
  static const char *const names[] = {
      "never",         "at an unknown rate",  "once", "once per epoch", "on some steps",
      "on every step", "several times a step"};
  return names[frequency];
}

const FindingFacts *query_finding(const CheckAnalysis *analysis, const Finding *finding) {
  return g_hash_table_lookup(analysis->finding_facts, finding);
}

bool query_has_suppressions(const CheckAnalysis *analysis) {
  FOR_EACH_UNIT(unit, analysis) {
    if (unit->summary.outline.suppressions.count > 0) return true;
  }
  return false;
}

static int inner_loops(const Heat *heat, const Unit *unit, int32_t index) {
  const Region *regions = unit->summary.outline.regions.at;
  int count = 0;
  for (; regions[index].kind != REGION_FUNCTION; index = regions[index].parent)
    count += region_is_loop(regions[index].kind) &&
             site_heat(heat_at(heat, unit, regions[index].parent)) >= CERTAINTY_LIKELY;
  return count;
}

GArray *query_calls(const CheckAnalysis *analysis, bool with_cold) {
  GArray *calls = g_array_new(FALSE, FALSE, sizeof(ProjectCall));
  for (guint i = 0; i < analysis->edges->len; i++) {
    const Edge *edge = &g_array_index(analysis->edges, Edge, i);
    const Unit *unit = analysis->unit_of_function[edge->caller];
    Site site = heat_at(analysis->heat, unit, edge->region);
    bool is_cold = site_heat(site) < CERTAINTY_LIKELY;
    if (!edge_is_call(edge) || (is_cold && !with_cold)) continue;
    uint32_t count;
    const uint32_t *callees = edge_callees(analysis, edge, &count);
    for (uint32_t j = 0; j < count; j++) {
      ProjectCall call = {unit->full_path,
                          project_title(analysis, edge->caller),
                          edge->line,
                          analysis->unit_of_function[callees[j]]->full_path,
                          project_title(analysis, callees[j]),
                          site_frequency(site),
                          is_cold ? 0 : inner_loops(analysis->heat, unit, edge->region),
                          edge->kind == EDGE_SURE,
                          is_cold};
      g_array_append_val(calls, call);
    }
  }
  return calls;
}

static Unit *unit_at(const CheckAnalysis *analysis, const char *path) {
  const char *relative = path_below(analysis->request->root, path);
  Unit *unit = relative ? (Unit *)project_find_unit(analysis, relative) : NULL;
  return unit && unit->summary.outline.functions.count > 0 ? unit : NULL;
}

static ValueFacts describe_value(const Facts *facts, const Observation *seen) {
  Value value = seen->value;
  bool is_exact = value.place == PLACE_HOST || value.place == PLACE_DEVICE;
  return (ValueFacts){
      .start = seen->fact->start,
      .end = seen->fact->end,
      .line = facts_line_at(facts, seen->fact->start),
      .column = facts_column_at(facts, seen->fact->start),
      .holds = value.kind == KIND_NOTHING ? HOLDS_UNKNOWN : value.kind - KIND_UNKNOWN,
      .is_container = value.nesting > 0,
      .is_proved = seen->is_proved,
      .lives = place_is_device(value.place) ? LIVES_ON_DEVICE
               : place_is_host(value.place) ? LIVES_ON_HOST
                                            : LIVES_UNKNOWN,
      .lives_surely = value.place == PLACE_UNKNOWN ? CERTAINTY_NONE
                      : value.unsure               ? CERTAINTY_POSSIBLE
                      : is_exact                   ? CERTAINTY_KNOWN
                                                   : CERTAINTY_LIKELY,
      .library = value.kind == KIND_ARRAY ? LIBRARY_INFO[value.library].name : NULL,
  };
}

GArray *query_values(CheckAnalysis *analysis, const char *path, int first_line, int last_line) {
  GArray *values = g_array_new(FALSE, FALSE, sizeof(ValueFacts));
  Unit *unit = unit_at(analysis, path);
  if (!unit || (!unit->program && !unit_parse_again(analysis, unit))) return values;
  g_autoptr(GArray) observed = g_array_new(FALSE, FALSE, sizeof(Observation));
  project_observe(analysis, unit, observed);
  const Facts *facts = unit->program->facts;
  for (guint i = 0; i < observed->len; i++) {
    const Observation *seen = &g_array_index(observed, Observation, i);
    int line = facts_line_at(facts, seen->fact->start);
    if (line >= first_line && line <= last_line)
      g_array_append_val(values, (ValueFacts[]){describe_value(facts, seen)}[0]);
  }
  return values;
}

// To ask about a `def` is to ask about its function.
static int32_t region_meant(const Outline *outline, int line) {
  FOR_EACH_IN(Function, function, outline->functions) {
    if (function->region > 0 && function->name &&
        outline->regions.at[function->region].line == line)
      return function->region;
  }
  return MAX(outline_region_on_line(outline, line), 0);
}

LineFacts *query_line(const CheckAnalysis *analysis, const char *path, int line) {
  const Unit *unit = unit_at(analysis, path);
  if (!unit) return NULL;
  const Outline *outline = &unit->summary.outline;
  int32_t region = region_meant(outline, line);
  LineFacts *facts = g_new0(LineFacts, 1);
  facts->stalls = g_array_new(FALSE, FALSE, sizeof(StallFacts));
  for (size_t task = 0; task < outline->tasks.count; task++) {
    const Evaluation *evaluation = analysis->latest[unit->first_task + task];
    for (uint32_t i = 0; i < evaluation->stall_count; i++) {
      const Stall *stall = &evaluation_stalls(evaluation)[i];
      if (stall->line != line) continue;
      region = stall->region;
      StallFacts found = {check_rule_id(stall->rule),
                          evaluation_strings(evaluation) + stall->code,
                          stall->column,
                          stall->certainty,
                          stall_verdict(analysis, unit, stall),
                          stall_reason(analysis->heat, unit, stall)};
      g_array_append_val(facts->stalls, found);
    }
  }
  Site site = heat_at(analysis->heat, unit, region);
  StringRef title = outline->functions.at[outline->regions.at[region].function].title;
  facts->function = title ? outline->strings.at + title : NULL;
  facts->frequency = site_frequency(site);
  facts->how_often = site_certainty(site);
  facts->why = site_reason(site);
  facts->chain = finding_new("readback", SEVERITY_NOTE, unit->full_path, line);
  heat_explain(analysis->heat, unit, region, facts->chain);
  return facts;
}

void line_facts_free(LineFacts *facts) {
  finding_free(facts->chain);
  g_array_unref(facts->stalls);
  g_free(facts);
}
