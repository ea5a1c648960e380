// What a function or a region does to the paths that lead into it, and what a site's paths mean.
#include "check/frequency/heat.h"

// Past this, a finding is a note: most of those with more are not paid on every step.
enum { MOST_DOUBTS = 1 };

#define BIT(reach) (1U << REACH_##reach)
enum {
  STEPS = BIT(PROVED) | BIT(STEP) | BIT(INNER),
  HOT = STEPS | BIT(INTERFACE) | BIT(LISTED),
  WARM = BIT(OPTION) | BIT(LOOP) | BIT(REQUEST) | BIT(OPEN) | BIT(SCRIPT),
};

static uint8_t strongest(const Site *site, unsigned reaches) {
  uint8_t best = 0;
  for (; reaches; reaches &= reaches - 1)
    best = MAX(best, site->strength.of[__builtin_ctz(reaches)]);
  return best;
}

static void start(Site *site, Reach reach, uint8_t strength) {
  if (strength <= site->strength.of[reach]) return;
  site->strength.of[reach] = strength;
  site->starts |= 1U << reach;
}

// From here on, paths of these kinds are of another.
static void turn(Site *site, unsigned reaches, Reach into) {
  uint8_t best = strongest(site, reaches);
  for (; reaches; reaches &= reaches - 1) site->strength.of[__builtin_ctz(reaches)] = 0;
  start(site, into, best);
}

static void weaken(Site *site, Reach reach, int doubts) {
  uint8_t *strength = &site->strength.of[reach];
  if (*strength) *strength = MAX(*strength - doubts, 1);
}

static void doubt(Site *site) {
  for (Reach reach = 0; reach < REACH_COUNT; reach++)
    site->strength.of[reach] -= site->strength.of[reach] > 1;
}

static void start_steps(Site *site, bool is_proved) {
  start(site, REACH_STEP, FULL_STRENGTH);
  if (is_proved) start(site, REACH_PROVED, FULL_STRENGTH);
}

static bool is_operator(const Heat *heat, uint32_t index) {
  const Unit *unit = heat->project->unit_of_function[index];
  const Function *function = project_function(heat->project, index);
  if (index == unit->first_function || function->is_main || function->saves ||
      heat->project->entry != NONE)
    return false;
  bool is_python = unit_language(unit) == LANGUAGE_PYTHON;
  bool is_inner = unit->summary.outline.tasks.at[function->task].function !=
                  (int32_t)(index - unit->first_function);
  if (is_python && (is_inner || function->is_private)) return false;
  if (function->role == FUNCTION_OPERATOR) return true;
  // A program, unlike a library, has its callers in it.
  if (unit->summary.outline.head.at->is_script ||
      (unit->path_classes & (NAMED(EXAMPLE_FOLDER) | NAMED(HOST_FOLDER)) && is_python))
    return false;
  return heat->signs[unit->first_region + function->region].computes;
}

// What hot code may call is an operator to the library's other users too. In Python, where much is
// public that only prepares or inspects data, it is a doubt that nothing hot calls it.
static uint8_t strength_as_operator(const Heat *heat, uint32_t index, const Site *site) {
  const Project *project = heat->project;
  const Function *function = project_function(project, index);
  uint8_t open = site->strength.of[REACH_OPEN];
  Language language = unit_language(project->unit_of_function[index]);
  // What is private in Rust has no other users.
  if (language == LANGUAGE_RUST && !function->is_exported) return open;
  if (language != LANGUAGE_PYTHON)
    return strongest(site, STEPS | BIT(INTERFACE)) + MOST_DOUBTS + 1 >= FULL_STRENGTH
               ? FULL_STRENGTH
               : open;
  if (function->is_exported && strongest(site, STEPS)) return FULL_STRENGTH;
  if (function->role == FUNCTION_OPERATOR) return open;
  // What the project itself calls, but not from a step, is as a rule a helper for other work.
  bool is_helper =
      heat->functions[index].has_callers && !function->is_exported && !strongest(site, STEPS);
  int doubts =
      1 + is_helper +
      heat->signs[project->unit_of_function[index]->first_region + function->region].inspects;
  return open ? MAX(open - doubts, 1) : 0;
}

// A name that sounds like set-up breaks ties only: it yields to a call that every step makes.
static void weigh_role(const Heat *heat, uint32_t index, Site *site) {
  const Function *function = project_function(heat->project, index);
  bool is_steady = site->strength.of[REACH_STEP] == FULL_STRENGTH;
  if (function->role == FUNCTION_KEPT || (function->role == FUNCTION_COLD && !is_steady)) {
    turn(site, HOT | WARM, REACH_SETUP);
  } else if (function->has_step_loop && function->role != FUNCTION_OPERATOR) {
    // Around a step loop there is only its set-up.
    turn(site, STEPS | BIT(OPTION), REACH_EPOCH);
    turn(site, HOT | WARM, REACH_SETUP);
  } else if (function->role >= FUNCTION_SETUP || heat->project->links[index].root == ROOT_WORKER) {
    turn(site, WARM | (function->role == FUNCTION_SETUP ? 0 : BIT(INTERFACE)), REACH_SETUP);
    // Such a name is the last doubt that a path can bear, however many it meets.
    for (Reach reach = 0; reach <= REACH_INTERFACE && !is_steady; reach++)
      site->strength.of[reach] = MIN(site->strength.of[reach], FULL_STRENGTH - MOST_DOUBTS);
  } else if (heat->project->request->infer && is_operator(heat, index)) {
    start(site, REACH_INTERFACE, strength_as_operator(heat, index, site));
  }
}

// A layer is written for steps, but that proves nothing of one that the project's own steps leave
// alone, such as a vendored loss.
static void start_layer(const Heat *heat, uint32_t index, Site *site) {
  FunctionLinks links = heat->project->links[index];
  // One that its own file makes for a tracer has no other callers than those that we see.
  if (links.is_traced && !links.is_passed_on && !heat->functions[index].is_made_elsewhere) return;
  bool is_stepped = site->strength.of[REACH_PROVED] == FULL_STRENGTH;
  site->strength.of[REACH_PROVED] = site->strength.of[REACH_STEP] = 0;
  start_steps(site, is_stepped);
}

Site site_of_function(const Heat *heat, uint32_t index) {
  const Unit *unit = heat->project->unit_of_function[index];
  const Function *function = project_function(heat->project, index);
  const FunctionLinks *links = &heat->project->links[index];
  Site site = {.strength = heat->functions[index].offered};
  if (function->role >= FUNCTION_OFF || unit->is_removed || links->is_out_of_use)
    return (Site){.is_excluded = true};
  if (heat->functions[index].awaits_step) start_layer(heat, index, &site);
  site.is_alternative = heat->functions[index].has_makers && function->role != FUNCTION_MARKED &&
                        heat->functions[index].made < FULL_STRENGTH;
  if (site.is_alternative) site.strength.of[REACH_PROVED] = 0;
  if (!is_always_hot(heat->project, index)) weigh_role(heat, index, &site);
  if (heat->signs[unit->first_region + function->region].is_measured) start_steps(&site, true);
  return site;
}

static void enter_loop(Site *site, RegionKind kind, const Unit *unit, const Function *function,
                       Root root) {
  bool is_cold = function->role >= FUNCTION_COLD || root == ROOT_ONCE || site->is_rare;
  uint8_t outside =
      strongest(site, BIT(OPEN) | BIT(SCRIPT) | BIT(INTERFACE) | BIT(LISTED) | BIT(LOOP));
  if (kind == REGION_EPOCH_LOOP) {
    start(site, REACH_EPOCH, FULL_STRENGTH);
    return;
  }
  start(site, REACH_INNER, site->strength.of[REACH_STEP]);
  // A server answers with a readback, but need not make one for each item.
  if (site->strength.of[REACH_REQUEST]) start(site, REACH_STEP, site->strength.of[REACH_REQUEST]);
  // A program's options choose between its loops, such as training's and testing's. In a library,
  // an unlikely loop is as unlikely as its branch.
  bool is_program = function->trains || function->is_main || function->region == 0 ||
                    unit->summary.outline.head.at->is_script;
  // Words alone start no steps in a function that nothing reaches. A method may have unseen
  // callers.
  if (kind == REGION_STEP_LOOP && !is_program && !function->runs_model && function->class == NONE &&
      site_reach(*site) == REACH_COUNT)
    return;
  if (kind == REGION_STEP_LOOP && site->is_unlikely && !is_program && !is_cold && !site->is_rare) {
    start(site, REACH_STEP, FULL_STRENGTH - MOST_DOUBTS - 1);
  } else if (kind <= REGION_STEP_LOOP && !site->is_rare && (!is_cold || function->trains)) {
    start_steps(site, kind == REGION_PROVED_LOOP && !site->is_alternative);
  } else if (kind == REGION_REPEAT_LOOP && !is_cold && function->role != FUNCTION_SETUP) {
    start(site, outside ? REACH_STEP : REACH_LOOP, outside ? outside : FULL_STRENGTH);
  } else if (kind == REGION_WORK_LOOP || kind == REGION_ITEM_LOOP) {
    // A program may have several main loops, one after the other.
    bool is_main = function->is_main || function->region == 0;
    if (kind == REGION_WORK_LOOP && !is_cold && !site->is_unlikely)
      start(site, REACH_STEP, strongest(site, BIT(SCRIPT) | (is_main ? BIT(SETUP) : 0)));
    start(site, REACH_LOOP, outside);
  }
}

Site site_within(const Heat *heat, const Unit *unit, int32_t index) {
  const Project *project = heat->project;
  const Region *region = &unit->summary.outline.regions.at[index];
  RegionSigns signs = heat->signs[unit->first_region + index];
  Site site = heat_at(heat, unit, region->parent);
  RegionKind kind = region->kind;
  site.starts = 0;
  bool is_other_script = kind == REGION_SCRIPT && project->entry != NONE &&
                         project->entry != (int32_t)unit->first_function;
  if (kind >= REGION_OFF || is_other_script ||
      project->links[unit->first_function + region->function].is_out_of_use)
    return (Site){.is_excluded = true};
  if (kind == REGION_MARKED_HOT || (signs.is_measured && !site.is_excluded)) {
    site = (Site){.strength.of[REACH_USED] = FULL_STRENGTH,
                  .in_loop = site.in_loop || region_is_loop(kind)};
    start_steps(&site, true);
  } else if (site.is_excluded || kind == REGION_SCRIPT) {
    return site;
  } else if (region_is_loop(kind)) {
    site.in_loop = true;
    site.picks_items = kind >= REGION_WORK_LOOP && kind <= REGION_SIDE_LOOP;
    bool is_outer = signs.runs_steps && kind > REGION_STEP_LOOP;
    if (signs.takes_step) kind = MIN(kind, REGION_STEP_LOOP);
    Root root = project->links[unit->first_function + region->function].root;
    // What a data set does to all its batches, it does ahead of the steps.
    if (kind == REGION_STEP_LOOP && !signs.takes_step && root == ROOT_WORKER)
      kind = REGION_ITEM_LOOP;
    if (project->request->infer)
      enter_loop(&site, is_outer ? REGION_EPOCH_LOOP : kind, unit,
                 &unit->summary.outline.functions.at[region->function], root);
  } else if (kind == REGION_RARE && signs.has_no_period) {
    site.strength.of[REACH_PROVED] = 0;
    doubt(&site);
  } else if (kind == REGION_RARE) {
    site.is_rare = true;
    weaken(&site, REACH_USED, 1);
    turn(&site, HOT | BIT(OPTION), REACH_PERIODIC);
    turn(&site, WARM, REACH_SETUP);
  } else if (signs.is_skipped) {
    site.is_unlikely = true;
    weaken(&site, REACH_USED, 3);
    turn(&site, HOT, REACH_OPTION);
    turn(&site, WARM & ~BIT(OPTION) & ~BIT(SCRIPT), REACH_SETUP);
  } else if (signs.is_optional || (kind == REGION_CHOICE && !signs.is_taken)) {
    site.strength.of[REACH_PROVED] = 0;
    site.picks_items = false;
    site.is_unlikely = true;
    for (int i = 0; i < 2 + signs.is_on_menu; i++) doubt(&site);
  } else if (kind == REGION_AFTER_LOOP) {
    if (!heat->functions[unit->first_function + region->function].causes[REACH_INTERFACE])
      turn(&site, BIT(INTERFACE), REACH_SETUP);
  } else if (kind >= REGION_LIKELY) {
    site.strength.of[REACH_PROVED] = 0;
    if (kind == REGION_UNSET && !signs.is_taken)
      turn(&site, BIT(INTERFACE) | BIT(OPEN), REACH_SETUP);
    uint8_t interface = site.strength.of[REACH_INTERFACE];
    if (kind > REGION_LIKELY && !signs.is_taken && !site.picks_items) doubt(&site);
    // Some of a library's users pass each type that it accepts.
    if (signs.is_for_arrays) site.strength.of[REACH_INTERFACE] = interface;
    site.picks_items &= kind == REGION_LIKELY;
  }
  return site;
}

static bool is_likely(Site site, Reach reach) {
  return site.strength.of[reach] + MOST_DOUBTS >= FULL_STRENGTH;
}

Site site_of_stall(const Heat *heat, const Unit *unit, const Stall *stall) {
  Site site = heat_at(heat, unit, stall->region);
  uint8_t *strength = site.strength.of;
  uint32_t function =
      unit->first_function + unit->summary.outline.regions.at[stall->region].function;
  bool is_root = is_always_hot(heat->project, function);
  // An operator's arguments are wherever its users keep them, so only a step's are in doubt.
  if (stall->is_assumed && !is_root) {
    strength[REACH_PROVED] = 0;
    strength[REACH_STEP] = MIN(strength[REACH_STEP], FULL_STRENGTH - MOST_DOUBTS - 1);
  }
  // JAX's operators are written to be traced, so what one of them reads is a plain number.
  if (stall->library == LIBRARY_JAX) {
    strength[REACH_INTERFACE] = MIN(strength[REACH_INTERFACE], FULL_STRENGTH - MOST_DOUBTS - 2);
  }
  // That a stall is certain does not make up for its own branch being unlikely.
  if (stall->certainty != CERTAINTY_KNOWN ||
      (site.is_unlikely && unit_language(unit) != LANGUAGE_PYTHON))
    return site;
  if (is_root || unit_language(unit) != LANGUAGE_PYTHON)
    strength[REACH_STEP] += strength[REACH_STEP] == FULL_STRENGTH - MOST_DOUBTS - 1;
  if (unit_language(unit) != LANGUAGE_RUST)
    strength[REACH_INTERFACE] += strength[REACH_INTERFACE] == FULL_STRENGTH - MOST_DOUBTS - 1;
  return site;
}

Reach site_reach(Site site) {
  if (site.strength.of[REACH_PROVED] == FULL_STRENGTH) return REACH_PROVED;
  if (!is_likely(site, REACH_STEP) && is_likely(site, REACH_INTERFACE)) return REACH_INTERFACE;
  Reach reach = REACH_STEP;
  while (reach < REACH_USED && !site.strength.of[reach]) reach++;
  return reach < REACH_USED ? reach : REACH_COUNT;
}

Certainty site_heat(Site site) {
  Reach reach = site_reach(site);
  if (reach == REACH_PROVED) return CERTAINTY_KNOWN;
  if (site.strength.of[REACH_LISTED] || is_likely(site, REACH_STEP) ||
      is_likely(site, REACH_INTERFACE))
    return CERTAINTY_LIKELY;
  return reach <= REACH_LOOP ? CERTAINTY_POSSIBLE : CERTAINTY_NONE;
}

Frequency site_frequency(Site site) {
  static const Frequency frequencies[REACH_COUNT + 1] = {
      [REACH_OPTION] = FREQUENCY_PERIODIC, [REACH_LOOP] = FREQUENCY_UNKNOWN,
      [REACH_REQUEST] = FREQUENCY_UNKNOWN, [REACH_PERIODIC] = FREQUENCY_PERIODIC,
      [REACH_EPOCH] = FREQUENCY_EPOCH,     [REACH_OPEN] = FREQUENCY_UNKNOWN,
      [REACH_SCRIPT] = FREQUENCY_ONCE,     [REACH_SETUP] = FREQUENCY_ONCE};
  Reach reach = site_reach(site);
  if (reach > REACH_LISTED) return frequencies[reach];
  return site.strength.of[REACH_INNER] >= site.strength.of[reach] ? FREQUENCY_INNER
                                                                  : FREQUENCY_STEP;
}

Certainty site_certainty(Site site) {
  if (site_reach(site) <= REACH_LOOP) return site_heat(site);
  return site.is_excluded ? CERTAINTY_KNOWN : CERTAINTY_LIKELY;
}

const char *site_reason(Site site) {
  static const char *const reasons[REACH_COUNT + 1] = {
      [REACH_PROVED] = "every step reaches it",
      [REACH_STEP] = "a step reaches it",
      [REACH_INTERFACE] = "a public function that computes on its arguments reaches it",
      [REACH_LISTED] = "a file that is listed as hot reaches it",
      [REACH_OPTION] = "it runs only with an option that nothing in the project sets",
      [REACH_LOOP] = "it is in a loop, but no step reaches it",
      [REACH_REQUEST] = "it runs once for each request, to give the answer",
      [REACH_PERIODIC] = "it is on a branch that few steps take",
      [REACH_EPOCH] = "it runs between the steps' loops",
      [REACH_OPEN] = "no step reaches it",
      [REACH_SCRIPT] = "no step reaches it",
      [REACH_SETUP] = "only set-up code reaches it",
      [REACH_COUNT] = "nothing reaches it",
  };
  if (site.is_excluded)
    return "it is a test, for another back end, outside the entry's program, or marked `gpu-cold`";
  bool is_doubted = site_reach(site) <= REACH_INTERFACE && site_heat(site) == CERTAINTY_POSSIBLE;
  if (!is_doubted) return reasons[site_reach(site)];
  return site_reach(site) == REACH_INTERFACE
             ? "no step reaches it, and few calls of a public function would"
             : "a step reaches it only through an unlikely branch or callee, or several open ones";
}

const char *stall_reason(const Heat *heat, const Unit *unit, const Stall *stall) {
  Site site = heat_at(heat, unit, stall->region);
  if (site_heat(site_of_stall(heat, unit, stall)) >= site_heat(site)) return site_reason(site);
  return site_reach(site) == REACH_INTERFACE
             ? "no step reaches it, and JAX may be tracing the public function that does"
             : "a step reaches it, but nothing in its function is seen to come from a device";
}
