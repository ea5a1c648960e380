// Paths start at step loops, at what frameworks call, and at what nothing in the project calls.
// Calls carry them from their site to their callee until nothing rises. Only the regions around a
// call take part in that; the others, which are most, are worked out only if they are asked for.
#include "check/frequency/heat.h"

enum { WIDE_CHOICE = 4, LOOK_AHEAD = 3 };

static void queue(Heat *heat, uint32_t index) {
  if (heat->edges.starts[index] == heat->edges.starts[index + 1]) return;
  if (!heat->functions[index].is_queued) VECTOR_ADD(&heat->queue, index);
  heat->functions[index].is_queued = true;
}

// Compares eight strengths at once: a byte keeps its top bit unless more is taken from it.
static bool exceeds_at(const Strengths *offered, const Strengths *held, size_t first) {
  const uint64_t tops = 0x8080808080808080;
  uint64_t more, less;
  memcpy(&more, offered->of + first, sizeof more);
  memcpy(&less, held->of + first, sizeof less);
  return (((less | tops) - more) & tops) != tops;
}

static bool exceeds(const Strengths *offered, const Strengths *held) {
  _Static_assert(REACH_COUNT <= 16 && FULL_STRENGTH < 0x80, "two words hold all");
  return exceeds_at(offered, held, 0) || exceeds_at(offered, held, REACH_COUNT - 8);
}

// Returns a bit for each Reach that rose.
static unsigned raise_to(Strengths *held, Strengths offered) {
  unsigned risen = 0;
  if (!exceeds(&offered, held)) return 0;
  for (Reach reach = 0; reach < REACH_COUNT; reach++) {
    risen |= (unsigned)(offered.of[reach] > held->of[reach]) << reach;
    held->of[reach] = MAX(held->of[reach], offered.of[reach]);
  }
  return risen;
}

// The tables know better than its caller when a callback runs, and better than a mere possibility
// that a step runs a data loader's code.
static bool is_believed(const Project *project, const Edge *edge, uint32_t callee) {
  Root root = project->links[callee].root;
  return edge->kind == EDGE_PASSED ? !root : edge->kind == EDGE_SURE || root != ROOT_WORKER;
}

// Among how many plain functions a call picks, counted up to WIDE_CHOICE. Unlike a subclass's
// methods, which run in every program that has the class, they are alternatives of one program.
static uint32_t alternatives(const Project *project, uint32_t index) {
  const Edge *edges = (const Edge *)project->edges->data, *edge = edges + index;
  const Unit *unit = project->unit_of_function[edge->caller];
  if (unit_language(unit) != LANGUAGE_PYTHON ||
      project_function(project, edge->callee)->class != NONE)
    return 1;
  uint32_t count = 0;
  for (uint32_t i = index - MIN(index, WIDE_CHOICE - 1);
       i < MIN(index + WIDE_CHOICE, project->edges->len); i++)
    count +=
        edges[i].caller == edge->caller && edges[i].site == edge->site && edge_is_call(&edges[i]);
  return count;
}

static int doubts_of(const Project *project, uint32_t index, Site site, uint32_t callee_count) {
  const Edge *edge = &g_array_index(project->edges, Edge, index);
  EdgeKind kind = edge->kind;
  if (kind == EDGE_BY_NAME) return 1 + (callee_count > MANY_CALLEES);
  if (kind != EDGE_POSSIBLE && kind != EDGE_REMOTE) return 0;
  // A loop over a list of them calls each.
  if (!site.picks_items && alternatives(project, index) >= WIDE_CHOICE) return 2;
  // Among several possible callees, one that is named like set-up is the least likely.
  return kind == EDGE_REMOTE || project_function(project, edge->callee)->role >= FUNCTION_SETUP;
}

// A call that may lead to several layers runs each in the programs that have it. What may be a
// tracer's record of a layer does not.
static bool keeps_proof(const Project *project, const Edge *edge) {
  return edge->kind == EDGE_SURE ||
         (edge->kind == EDGE_POSSIBLE && is_layer(project, edge->callee) &&
          !project->links[edge->callee].is_traced);
}

static void follow_maker(Heat *heat, const Edge *edge, const Site *site) {
  uint8_t *made = &heat->functions[edge->callee].made;
  // A loop over a list of classes makes each.
  int strength =
      site->strength.of[REACH_USED] - (edge->kind == EDGE_MAY_MAKE && !site->picks_items);
  if (strength <= *made) return;
  *made = strength;
  queue(heat, edge->callee);
}

static void follow_edge(Heat *heat, uint32_t index) {
  const Edge *edge = &g_array_index(heat->project->edges, Edge, index);
  Site site = heat_at(heat, heat->project->unit_of_function[edge->caller], edge->region);
  Strengths offered = site.strength;
  uint32_t count;
  const uint32_t *callees = edge_callees(heat->project, edge, &count);
  int doubts = doubts_of(heat->project, index, site, count);
  for (Reach reach = 0; reach < REACH_COUNT && doubts; reach++) {
    if (offered.of[reach]) offered.of[reach] = MAX(offered.of[reach] - doubts, 1);
  }
  if (!keeps_proof(heat->project, edge)) offered.of[REACH_PROVED] = 0;
  if (edge->kind == EDGE_BY_NAME && !raise_to(&heat->groups[edge->callee], offered)) return;
  for (uint32_t i = 0; i < count; i++) {
    FunctionHeat *callee = &heat->functions[callees[i]];
    if (!is_believed(heat->project, edge, callees[i])) continue;
    for (unsigned risen = raise_to(&callee->offered, offered); risen; risen &= risen - 1) {
      callee->causes[__builtin_ctz(risen)] = index + 1;
      queue(heat, callees[i]);
    }
  }
}

static void work_out(const Heat *heat, const Unit *unit, int32_t index) {
  const Region *region = &unit->summary.outline.regions.at[index];
  Site *site = &heat->sites[unit->first_region + index];
  *site = region->kind == REGION_FUNCTION
              ? site_of_function(heat, unit->first_function + region->function)
              : site_within(heat, unit, index);
  site->is_worked_out = true;
}

// Early returns nest regions without limit, so those around it are not worked out by recursion.
void heat_work_out(const Heat *heat, const Unit *unit, int32_t index) {
  const Region *regions = unit->summary.outline.regions.at;
  g_auto(Vector) inner = {0};
  for (; regions[index].kind != REGION_FUNCTION &&
         !heat->sites[unit->first_region + regions[index].parent].is_worked_out;
       index = regions[index].parent)
    VECTOR_ADD(&inner, index);
  work_out(heat, unit, index);
  while (inner.len > 0) work_out(heat, unit, g_array_index(&inner, int32_t, --inner.len));
}

static void visit(Heat *heat, uint32_t index) {
  const Unit *unit = heat->project->unit_of_function[index];
  heat->functions[index].is_queued = false;
  FOR_EACH_LISTED(at, heat->regions, index) work_out(heat, unit, (int32_t)*at);
  if (!heat->project->request->infer) return;
  FOR_EACH_LISTED(at, heat->edges, index) {
    const Edge *edge = &g_array_index(heat->project->edges, Edge, *at);
    const Strengths *held = edge->kind == EDGE_BY_NAME ? &heat->groups[edge->callee]
                                                       : &heat->functions[edge->callee].offered;
    const Site *site = &heat->sites[unit->first_region + edge->region];
    if (!edge_is_call(edge)) {
      follow_maker(heat, edge, site);
    } else if (exceeds(&site->strength, held)) {  // most bring no path that is better
      follow_edge(heat, *at);
    }
  }
}

G_ALWAYS_INLINE static inline void prefetch_visit(const Heat *heat, const uint32_t *queued) {
  const Project *project = heat->project;
  uint32_t later = queued[2 * LOOK_AHEAD], sooner = queued[LOOK_AHEAD];
  __builtin_prefetch(project_function(project, later));
  __builtin_prefetch(&heat->functions[later]);
  __builtin_prefetch(&heat->regions.items[heat->regions.starts[later]]);
  __builtin_prefetch((const Edge *)project->edges->data + heat->edges.starts[later]);
  const Unit *unit = project->unit_of_function[sooner];
  int32_t region = project_function(project, sooner)->region;
  __builtin_prefetch(&unit->summary.outline.regions.at[region]);
  __builtin_prefetch(&heat->sites[unit->first_region + region]);
}

static bool is_example(const Project *project, uint32_t function) {
  return unit_is_example(project->unit_of_function[function]);
}

static bool has_step_loop_inside(const Outline *outline, int32_t index) {
  const Region *outer = outline->regions.at + index,
               *end = outline->regions.at + outline->regions.count;
  for (const Region *inner = outer + 1; inner < end && inner->start < outer->end; inner++) {
    if (region_is_loop(inner->kind) && inner->kind <= REGION_STEP_LOOP) return true;
  }
  return false;
}

// With all the data in one batch, `for epoch in …: train()` is the step loop.
static void note_step_call(Heat *heat, const Edge *edge, const Function *callee) {
  if (!callee->trains || callee->has_step_loop || edge->kind != EDGE_SURE) return;
  const Unit *unit = heat->project->unit_of_function[edge->caller];
  if (region_is_loop(unit->summary.outline.regions.at[edge->region].kind))
    heat->signs[unit->first_region + edge->region].takes_step =
        !has_step_loop_inside(&unit->summary.outline, edge->region);
}

G_ALWAYS_INLINE static inline void prefetch_callee(const Project *project, guint index) {
  if (index + 4 * LOOK_AHEAD >= project->edges->len) return;
  const Edge *edge = &g_array_index(project->edges, Edge, index + 4 * LOOK_AHEAD);
  if (edge->kind != EDGE_BY_NAME)
    __builtin_prefetch(&project_function(project, edge->callee)->role);
}

// A loop that repeats a whole run, such as a sampler's, is around the steps.
static void note_repeated_runs(Heat *heat, const bool *holds_steps) {
  const Project *project = heat->project;
  for (guint i = 0; i < project->edges->len; i++) {
    const Edge *edge = &g_array_index(project->edges, Edge, i);
    if (edge->kind > EDGE_NAMED || !holds_steps[edge->callee]) continue;
    const Unit *unit = project->unit_of_function[edge->caller];
    const Region *regions = unit->summary.outline.regions.at;
    for (int32_t at = edge->region; regions[at].kind != REGION_FUNCTION; at = regions[at].parent)
      heat->signs[unit->first_region + at].runs_steps |= regions[at].kind == REGION_REPEAT_LOOP;
  }
}

static void note_edges(Heat *heat) {
  const Project *project = heat->project;
  // By function: it has a step loop, or calls one that has.
  g_autofree bool *holds_steps = g_new0(bool, project->function_count + 1);
  g_autofree bool *is_noted = g_new0(bool, project->groups->len + 1);
  for (guint i = 0; i < project->edges->len; i++) {
    const Edge *edge = &g_array_index(project->edges, Edge, i);
    prefetch_callee(project, i);
    // That an example calls a library's function once says nothing of how others use it.
    bool from_example = is_example(project, edge->caller);
    if (!edge_is_call(edge)) {
      FunctionHeat *made = &heat->functions[edge->callee];
      made->has_makers |= !from_example || is_example(project, edge->callee);
      made->is_made_elsewhere |=
          project->unit_of_function[edge->caller] != project->unit_of_function[edge->callee];
      continue;
    }
    if (edge->kind == EDGE_PASSED ||
        (edge->kind == EDGE_BY_NAME && (from_example || is_noted[edge->callee])))
      continue;
    if (edge->kind == EDGE_BY_NAME) is_noted[edge->callee] = true;
    uint32_t count;
    const uint32_t *callees = edge_callees(project, edge, &count);
    for (uint32_t j = 0; j < count; j++)
      heat->functions[callees[j]].has_callers |= !from_example || is_example(project, callees[j]);
    const Function *callee = project_function(project, callees[0]);
    note_step_call(heat, edge, callee);
    if (edge->kind > EDGE_NAMED || !callee->has_step_loop || callee->role == FUNCTION_OPERATOR ||
        is_always_hot(project, edge->callee))
      continue;
    heat->signs[project->unit_of_function[edge->caller]->first_region + edge->region].runs_steps =
        true;
    holds_steps[edge->callee] = true;
    holds_steps[edge->caller] |= !is_always_hot(project, edge->caller);
  }
  note_repeated_runs(heat, holds_steps);
}

static void note_signs(Heat *heat) {
  const Project *project = heat->project;
  FOR_EACH_UNIT(unit, project) {
    for (size_t task = 0; task < unit->summary.outline.tasks.count; task++) {
      const Evaluation *evaluation = latest_in_turn(project, unit->first_task + task);
      for (uint32_t i = 0; i < evaluation->fact_count; i++) {
        RegionFact fact = evaluation_facts(evaluation)[i];
        RegionSigns *signs = &heat->signs[unit->first_region + fact.region];
        signs->is_taken |= fact.shown == SHOWN_TAKEN;
        signs->is_skipped |= fact.shown == SHOWN_SKIPPED;
        signs->is_optional |= fact.shown == SHOWN_OPTIONAL;
        signs->is_for_arrays |= fact.shown == SHOWN_FOR_ARRAYS;
        signs->is_on_menu |= fact.shown == SHOWN_ON_MENU;
        signs->computes |= fact.shown == SHOWN_COMPUTES;
        signs->has_no_period |= fact.shown == SHOWN_NO_PERIOD;
        signs->inspects |= fact.shown == SHOWN_INSPECTS;
      }
    }
  }
  for (size_t i = 0; i < project->request->profile_count; i++) {
    const Unit *unit = project_find_unit(project, project->request->profile[i].path);
    int32_t region =
        unit ? outline_region_on_line(&unit->summary.outline, project->request->profile[i].line)
             : NONE;
    if (region > 0) heat->signs[unit->first_region + region].is_measured = true;
  }
}

// How a function is reached from outside the project's own calls, or REACH_COUNT.
static Reach own_reach(const Heat *heat, uint32_t index) {
  static const Reach of_root[] = {[ROOT_ONCE] = REACH_SETUP,
                                  [ROOT_EPOCH] = REACH_EPOCH,
                                  [ROOT_REQUEST] = REACH_REQUEST,
                                  [ROOT_STEP] = REACH_PROVED,
                                  [ROOT_WORKER] = REACH_SETUP};
  const Project *project = heat->project;
  const Unit *unit = project->unit_of_function[index];
  const Function *function = project_function(project, index);
  FunctionLinks links = project->links[index];
  if (function->role == FUNCTION_MARKED) return REACH_PROVED;
  if (!project->request->infer) return REACH_OPEN;
  if (links.root) return of_root[links.root];
  if (function->role == FUNCTION_ENTRY) return REACH_STEP;
  if (index == unit->first_function || function->is_main || (int32_t)index == project->entry)
    return REACH_SCRIPT;
  if (heat->functions[index].has_callers) return REACH_COUNT;
  bool is_hidden = function->is_private && !links.is_hook && !links.is_passed_on;
  return is_hidden ? REACH_COUNT : REACH_OPEN;
}

static bool project_trains(const Project *project) {
  for (uint32_t i = 0; i < project->function_count; i++) {
    const Function *function = project_function(project, i);
    if (function->trains && function->role < FUNCTION_OFF && !is_example(project, i)) return true;
  }
  return false;
}

static void start_function(Heat *heat, uint32_t index, bool trains) {
  Strengths *own = &heat->functions[index].offered;
  FunctionHeat *function = &heat->functions[index];
  // A library's layers are called by its users. A project that trains has its callers in it.
  bool is_unused = trains && !heat->project->links[index].is_passed_on;
  function->awaits_step = (function->has_callers || is_unused) && is_layer(heat->project, index);
  Reach reach = function->awaits_step ? REACH_COUNT : own_reach(heat, index);
  if (reach < REACH_COUNT) own->of[reach] = FULL_STRENGTH;
  if (reach < REACH_COUNT || !function->has_callers) own->of[REACH_USED] = FULL_STRENGTH;
  if (reach == REACH_PROVED) own->of[REACH_STEP] = FULL_STRENGTH;
  if (heat->project->unit_of_function[index]->file->listed_hot && heat->project->request->infer)
    own->of[REACH_LISTED] = FULL_STRENGTH;
  queue(heat, index);
}

G_ALWAYS_INLINE static inline void prefetch_region(const Project *project, guint index) {
  if (index + 8 * LOOK_AHEAD >= project->edges->len) return;
  const Edge *edge = &g_array_index(project->edges, Edge, index + 8 * LOOK_AHEAD);
  __builtin_prefetch(
      &project->unit_of_function[edge->caller]->summary.outline.regions.at[edge->region]);
}

// Each region is listed after the one around it, by its number in its file.
static Lists list_regions_with_calls(const Heat *heat) {
  const Project *project = heat->project;
  g_autofree bool *is_listed = g_new0(bool, project->region_count + 1);
  Lists lists = {g_new0(uint32_t, project->function_count + 1),
                 g_new(uint32_t, project->region_count + 1)};
  uint32_t count = 0;
  for (uint32_t function = 0; function < project->function_count; function++) {
    const Unit *unit = project->unit_of_function[function];
    const Region *regions = unit->summary.outline.regions.at;
    FOR_EACH_LISTED(edge, heat->edges, function) {
      uint32_t first = count;
      prefetch_region(project, *edge);
      for (int32_t at = g_array_index(project->edges, Edge, *edge).region;
           !is_listed[unit->first_region + at]; at = regions[at].parent) {
        is_listed[unit->first_region + at] = true;
        lists.items[count++] = at;
        if (regions[at].kind == REGION_FUNCTION) break;
      }
      for (uint32_t last = count; first + 1 < last; first++) {
        uint32_t inner = lists.items[first];
        lists.items[first] = lists.items[--last];
        lists.items[last] = inner;
      }
    }
    lists.starts[function + 1] = count;
  }
  return lists;
}

Heat *heat_new(const Project *project) {
  Heat *heat = g_new(Heat, 1);
  *heat = (Heat){.project = project,
                 .functions = g_new0(FunctionHeat, project->function_count),
                 .groups = g_new0(Strengths, project->groups->len),
                 .sites = g_new0(Site, project->region_count),
                 .signs = g_new0(RegionSigns, project->region_count),
                 .edges = LISTS_OF(project->function_count, project->edges, Edge, caller)};
  heat->regions = list_regions_with_calls(heat);
  note_signs(heat);
  note_edges(heat);
  bool trains = project_trains(project);
  for (uint32_t i = 0; i < project->function_count; i++) start_function(heat, i, trains);
  for (uint32_t i = 0; i < heat->queue.len; i++) {
    const uint32_t *next = &g_array_index(&heat->queue, uint32_t, i);
    if (i + 2 * LOOK_AHEAD < heat->queue.len) prefetch_visit(heat, next);
    visit(heat, *next);
  }
  vector_clear(&heat->queue);
  return heat;
}

void heat_free(Heat *heat) {
  g_free(heat->functions);
  g_free(heat->groups);
  g_free(heat->sites);
  g_free(heat->signs);
  lists_clear(&heat->edges);
  lists_clear(&heat->regions);
  g_free(heat);
}
