// A flow for each value that goes from one task to another: an argument, a result, or a field. All
// that is stored in a field meets in a pool, which its readers share.
#include "check/link/linker.h"

// A field's first value, and the slots of a constructor that converts it.
typedef enum { STAGE_LATER, STAGE_GIVEN, STAGE_CONVERTING } Stage;

typedef struct {
  Linker *linker;
  Project *project;
  uint8_t *bound;           // by function: how many of its first parameters a `partial` fills
  uint8_t *stages;          // of Stage, by input or output
  Vector stores;            // of Flow: a cell, and a slot that is stored in it
  Vector loads;             // of Flow: a view, and the input that reads it
  Lists forwards;           // by function: the targets that it passes its `**kwargs` on to
  uint32_t *visits, visit;  // by function, for one keyword
  // An option is a name that some class or command line has a default for.
  uint32_t option_count;
  Vector option_stores, option_loads;  // of Flow: an option, and a slot
} Wiring;

static void add_flow(Wiring *wiring, uint32_t from, uint32_t to) {
  VECTOR_ADD(&wiring->project->flows, ((Flow){from, to}));
}

static const Task *task_of(const Project *project, uint32_t function) {
  return &project->unit_of_function[function]
              ->summary.outline.tasks.at[project_function(project, function)->task];
}

// These give the project's number for a slot of the function's task.
static uint32_t input_slot(const Project *project, uint32_t function, uint32_t input) {
  return project->unit_of_function[function]->first_input +
         task_of(project, function)->first_input + input;
}

static uint32_t output_slot(const Project *project, uint32_t function, uint32_t output) {
  return project->unit_of_function[function]->first_output +
         task_of(project, function)->first_output + output;
}

// A file's own command line comes before the rest of the project, whose `unit` is NULL.
static uint64_t option_key(const Wiring *wiring, const Unit *unit, NameHash name) {
  return map_key(KEY_OPTION, unit ? 1 + unit - wiring->project->units : 0, name);
}

static void number_options(Wiring *wiring, const Unit *unit) {
  FOR_EACH_IN(Field, field, unit->summary.outline.fields) {
    NameHash name = unit->summary.outline.terms.at[field->term].name;
    for (Preset preset = PRESET_IN_CLASS; preset <= field->preset; preset++) {
      uint32_t *known = map_at(&wiring->linker->index,
                               option_key(wiring, preset == PRESET_IN_CLASS ? NULL : unit, name));
      if (!*known) *known = ++wiring->option_count;
      lexicon_add(wiring->project->lexicon, name, NAME_IS_OPTION);
    }
  }
}

static bool wire_option(Wiring *wiring, Vector *flows, const Unit *unit, NameHash name,
                        uint32_t slot) {
  if (!lexicon_has(wiring->project->lexicon, name, NAME_IS_OPTION)) return false;
  uint32_t option = map_get(&wiring->linker->index, option_key(wiring, unit, name));
  if (option) VECTOR_ADD(flows, ((Flow){option - 1, slot}));
  return option;
}

static void wire_record(Wiring *wiring, const Target *target, uint32_t caller) {
  Linker *linker = wiring->linker;
  const Call *call = call_at(linker, target->call);
  NameHash called = find_implicit(linker, target->callee, IMPLICIT_CALL);
  bool is_module = called && root_of_method(name_hash("Module"), called);
  add_flow(wiring, is_module ? SLOT_MODULE : SLOT_OBJECT,
           input_slot(wiring->project, caller, call->first_input));
  // What an example chooses says nothing of what a library's users do.
  bool is_example = unit_is_example(linker->unit_of_call[target->call]) &&
                    !unit_is_example(linker->classes[target->callee].unit) &&
                    wiring->project->entry == NONE;
  for (uint32_t i = 0; i < call->argument_count && !is_example; i++) {
    NameHash field = field_for(linker, target, i);
    if (!field) continue;
    Flow store = {cell_of(linker, object_of(OBJECT_CLASS, target->callee), field),
                  output_slot(wiring->project, caller, call->first_output + i)};
    VECTOR_ADD(&wiring->stores, store);
    wiring->stages[store.to] = STAGE_GIVEN;
    lexicon_add(wiring->project->lexicon, field, NAME_HOLDS_VALUE);
    wire_option(wiring, &wiring->option_stores, NULL, field, store.to);
  }
}

static void note_bound(Wiring *wiring, const Target *target) {
  const Call *call = call_at(wiring->linker, target->call);
  if (!call->only_binds || target->kind == TARGET_CLASS) return;
  uint32_t count = 0;
  while (count < call->argument_count && !argument_at(wiring->linker, target->call, count)->name)
    count++;
  wiring->bound[target->callee] = MAX(wiring->bound[target->callee], MIN(count, UINT8_MAX));
}

// Takes a keyword that a function gathers to the parameters that it is passed on to.
static void forward_keyword(Wiring *wiring, uint32_t gatherer, NameHash keyword, uint32_t slot) {
  if (wiring->visits[gatherer] == wiring->visit) return;
  wiring->visits[gatherer] = wiring->visit;
  FOR_EACH_LISTED(index, wiring->forwards, gatherer) {
    uint32_t callee = AT(wiring->linker, targets, Target, *index)->callee;
    const Function *function = project_function(wiring->project, callee);
    int32_t parameter = parameter_named(wiring->project, callee, keyword);
    if (parameter == NONE) {
      forward_keyword(wiring, callee, keyword, slot);
      continue;
    }
    uint32_t input = input_slot(wiring->project, callee, function->first_input + parameter);
    add_flow(wiring, slot, input);
    add_flow(wiring, SLOT_OMITTED, input);  // by its other callers
  }
}

static Lists find_forwards(Linker *linker) {
  g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Flow));
  for (guint i = 0; i < linker->targets.len; i++) {
    const Target *target = AT(linker, targets, Target, i);
    const Call *call = call_at(linker, target->call);
    if (!call->forwards_keywords || target->kind == TARGET_CLASS ||
        linker->callee_counts[target->call] > MANY_CALLEES)
      continue;
    Flow pair = {function_at_region(linker->unit_of_call[target->call], call->region), i};
    g_array_append_val(pairs, pair);
  }
  return lists_of_flows(linker->project->function_count, pairs, false);
}

// Returns a bit for each parameter that is given.
static uint64_t wire_arguments(Wiring *wiring, const Target *target, uint32_t arguments,
                               uint32_t parameters) {
  const Call *call = call_at(wiring->linker, target->call);
  const Function *function = project_function(wiring->project, target->callee);
  // A call that lacks arguments goes through a `partial`.
  bool is_partial = !call->only_binds && !call->has_spread && !call->has_keyword_spread &&
                    call->argument_count < function->required_count;
  uint32_t shift = is_partial ? wiring->bound[target->callee] : 0;
  uint32_t count = function->parameter_count, next = shift;
  uint64_t given = 0;
  for (uint32_t i = 0; i < call->argument_count; i++) {
    int32_t found = parameter_for(wiring->linker, target, i);
    NameHash keyword = argument_at(wiring->linker, target->call, i)->name;
    bool is_keyword = keyword;
    uint32_t parameter = found == NONE ? count : found + (is_keyword ? 0 : shift);
    if (parameter < count) {
      add_flow(wiring, arguments + i, parameters + parameter);
      given |= 1ULL << (parameter & 63);
      if (!is_keyword) next = parameter + 1;
    } else if (function->gathers && !(i == 0 && call->passes_self)) {
      add_flow(wiring, arguments + i, parameters + count + is_keyword);
      wiring->visit++;
      if (is_keyword) forward_keyword(wiring, target->callee, keyword, arguments + i);
    }
  }
  uint32_t items = arguments + call->argument_count;
  // Which of several callees the items suit is not known.
  bool is_spread = call->has_spread && !call->has_keyword_spread &&
                   wiring->linker->callee_counts[target->call] == 1;
  uint32_t end = is_spread ? function->required_count : 0;
  for (; next < end && !(given >> (next & 63) & 1); next++)
    add_flow(wiring, items, parameters + next);
  if (call->has_spread && function->gathers) add_flow(wiring, items, parameters + count);
  return given;
}

static void wire_call(Wiring *wiring, const Target *target, uint32_t caller) {
  const Project *project = wiring->project;
  const Call *call = call_at(wiring->linker, target->call);
  const Function *function = project_function(project, target->callee);
  uint32_t parameters = input_slot(project, target->callee, function->first_input);
  uint64_t given =
      wire_arguments(wiring, target, output_slot(project, caller, call->first_output), parameters);
  if (call->only_binds) return;
  for (uint32_t i = function->required_count; i < function->parameter_count; i++) {
    if (given >> (i & 63) & 1 || (call->has_keyword_spread && function->is_constructor)) continue;
    FixedSlot rest = call->has_spread ? SLOT_VARIES : SLOT_OMITTED;
    add_flow(wiring, call->has_keyword_spread ? SLOT_SPREAD : rest, parameters + i);
  }
  if (target->kind == TARGET_CONSTRUCTOR) return;
  uint32_t results = input_slot(project, caller, call->first_input);
  uint32_t parts = call->result_count == function->return_count ? call->result_count : 1;
  for (uint32_t i = 0; i < parts; i++)
    add_flow(wiring, output_slot(project, target->callee, function->first_output + i), results + i);
  if (target->kind == TARGET_CALLED) add_flow(wiring, SLOT_OWN, results);
}

static void vary_parameters(Wiring *wiring, uint32_t index) {
  const Function *function = project_function(wiring->project, index);
  for (uint32_t i = 0; i < function->parameter_count; i++)
    add_flow(wiring, SLOT_VARIES, input_slot(wiring->project, index, function->first_input + i));
}

static void wire_owner(Wiring *wiring, Object owner, NameHash name, int64_t input, int64_t output) {
  if (output != NONE)
    VECTOR_ADD(&wiring->stores, ((Flow){cell_of(wiring->linker, owner, name), output}));
  if (input != NONE)
    VECTOR_ADD(&wiring->loads, ((Flow){view_of(wiring->linker, owner, name), input}));
}

// What is assigned to a property goes to its setter. False if there is none.
static bool wire_setter(Wiring *wiring, Object owner, NameHash name, int64_t input,
                        uint32_t output) {
  Linker *linker = wiring->linker;
  if (!lexicon_has(wiring->project->lexicon, name, NAME_IS_PROPERTY)) return false;
  uint32_t view = view_of(linker, owner, name);
  Group cells = AT(linker, views, View, view)->cells;
  bool has_setter = false;
  for (uint32_t i = 0; i < cells.count; i++) {
    uint32_t setter =
        AT(linker, cells, Cell, *AT(linker, view_cells, uint32_t, cells.first + i))->setter;
    const Function *function = setter ? project_function(wiring->project, setter - 1) : NULL;
    if (!function || function->parameter_count != 1) continue;
    add_flow(wiring, output, input_slot(wiring->project, setter - 1, function->first_input));
    has_setter = true;
  }
  if (has_setter && input != NONE) add_flow(wiring, SLOT_OWN, input);
  return has_setter;
}

static void wire_field(Wiring *wiring, const Unit *unit, const Field *field) {
  Linker *linker = wiring->linker;
  const Task *task = &unit->summary.outline.tasks.at[field->task];
  NameHash name = unit->summary.outline.terms.at[field->term].name;
  int64_t input =
      field->input == NONE ? NONE : (int64_t)unit->first_input + task->first_input + field->input;
  int64_t output = field->output == NONE
                       ? NONE
                       : (int64_t)unit->first_output + task->first_output + field->output;
  bool has_owner = false;
  FOR_EACH_OBJECT(linker, found, linker->owner_of_term[unit->first_term + field->term]) {
    if (object_kind(found) <= OBJECT_FUNCTION) continue;
    NameHash own = field->position ? field_at_position(linker, found, field->position) : name;
    bool is_set = field->is_assigned && wire_setter(wiring, found, name, input, output);
    if (own) wire_owner(wiring, found, own, input, is_set ? NONE : output);
    has_owner = true;
  }
  if (field->position) return;
  const Term *term = &unit->summary.outline.terms.at[field->term];
  if (term->kind == TERM_MEMBER && unit_language(unit) == LANGUAGE_PYTHON) {
    if (output != NONE && unit->summary.outline.functions.at[task->function].is_constructor &&
        unit->summary.outline.terms.at[term->of].kind == TERM_INSTANCE)
      wiring->stages[output] = field->is_converted ? STAGE_CONVERTING : STAGE_GIVEN;
    if (input != NONE && field->is_converted) wiring->stages[input] = STAGE_CONVERTING;
    if (output != NONE && (field->preset || !has_owner)) {
      wire_option(wiring, &wiring->option_stores, NULL, name, output);
      wire_option(wiring, &wiring->option_stores, unit, name, output);
    }
    if (input != NONE && !has_owner &&
        !wire_option(wiring, &wiring->option_loads, unit, name, input))
      wire_option(wiring, &wiring->option_loads, NULL, name, input);
  }
  if (has_owner || field->preset) return;
  if (output != NONE) *map_at(&linker->index, map_key(KEY_STORED_BLINDLY, 0, name)) = true;
  // In C, the fields of one name in one file are as a rule one field.
  Object file = object_of(OBJECT_MODULE, unit->module);
  if (unit_language(unit) == LANGUAGE_CUDA) wire_owner(wiring, file, ~name, input, output);
}

static bool is_converted(const Wiring *wiring, const View *view, Lists stores) {
  for (uint32_t i = 0; i < view->cells.count; i++) {
    uint32_t cell = *AT(wiring->linker, view_cells, uint32_t, view->cells.first + i);
    FOR_EACH_LISTED(slot, stores, cell) {
      if (wiring->stages[*slot] == STAGE_CONVERTING) return true;
    }
  }
  return false;
}

// Returns 0 if nothing is stored in the view's cells.
static uint32_t make_pool(Wiring *wiring, const View *view, Lists stores, bool has_given) {
  Project *project = wiring->project;
  guint before = project->flows.len;
  for (uint32_t i = 0; i < view->cells.count; i++) {
    uint32_t cell = *AT(wiring->linker, view_cells, uint32_t, view->cells.first + i);
    uint32_t property = AT(wiring->linker, cells, Cell, cell)->property;
    FOR_EACH_LISTED(slot, stores, cell) {
      if (has_given || wiring->stages[*slot] != STAGE_GIVEN)
        add_flow(wiring, *slot, project->slot_count);
    }
    if (property--) {
      add_flow(wiring,
               output_slot(project, property, project_function(project, property)->first_output),
               project->slot_count);
    }
  }
  if (project->flows.len == before) return 0;
  if (map_get(&wiring->linker->index, map_key(KEY_STORED_BLINDLY, 0, view->name)))
    add_flow(wiring, SLOT_VARIES, project->slot_count);
  return project->slot_count++;
}

static void wire_pools(Wiring *wiring) {
  Linker *linker = wiring->linker;
  g_auto(Lists) stores = lists_of_flows(linker->cells.len, &wiring->stores, false);
  g_auto(Lists) loads = lists_of_flows(linker->views.len, &wiring->loads, false);
  for (uint32_t i = 0; i < linker->views.len; i++) {
    if (loads.starts[i] == loads.starts[i + 1]) continue;
    const View *view = AT(linker, views, View, i);
    uint32_t given = make_pool(wiring, view, stores, true);
    if (!given) continue;
    // Only the constructor that converts a field sees what it was given.
    uint32_t pool =
        is_converted(wiring, view, stores) ? make_pool(wiring, view, stores, false) : given;
    FOR_EACH_LISTED(input, loads, i)
    add_flow(wiring, wiring->stages[*input] == STAGE_CONVERTING ? given : pool, *input);
  }
}

// Where nothing is known of an object, its option has the default that all of that name agree on.
static void wire_options(Wiring *wiring) {
  Project *project = wiring->project;
  g_auto(Lists) stores = lists_of_flows(wiring->option_count, &wiring->option_stores, false);
  g_auto(Lists) loads = lists_of_flows(wiring->option_count, &wiring->option_loads, false);
  project->first_option = project->slot_count;
  for (uint32_t i = 0; i < wiring->option_count; i++) {
    if (loads.starts[i] == loads.starts[i + 1]) continue;
    FOR_EACH_LISTED(slot, stores, i) add_flow(wiring, *slot, project->slot_count);
    FOR_EACH_LISTED(input, loads, i) add_flow(wiring, project->slot_count, *input);
    project->slot_count++;
  }
}

void make_flows(Linker *linker) {
  Project *project = linker->project;
  g_autofree bool *varies = g_new0(bool, project->function_count + 1);
  g_autofree uint8_t *bound = g_new0(uint8_t, project->function_count + 1);
  g_autofree uint8_t *stages = g_new0(uint8_t, project->slot_count + 1);
  g_autofree uint32_t *visits = g_new0(uint32_t, project->function_count + 1);
  g_auto(Lists) forwards = find_forwards(linker);
  Wiring wiring = {.linker = linker,
                   .project = project,
                   .bound = bound,
                   .stages = stages,
                   .forwards = forwards,
                   .visits = visits};
  vector_reserve(&project->flows, project->slot_count, sizeof(Flow));
  FOR_EACH_UNIT(unit, project) number_options(&wiring, unit);
  for (guint i = 0; i < linker->targets.len; i++)
    note_bound(&wiring, AT(linker, targets, Target, i));
  for (guint i = 0; i < linker->targets.len; i++) {
    const Target *target = AT(linker, targets, Target, i);
    uint32_t caller = function_at_region(linker->unit_of_call[target->call],
                                         call_at(linker, target->call)->region);
    if (project->links[caller].is_out_of_use) continue;
    if (target->kind == TARGET_CLASS) {
      wire_record(&wiring, target, caller);
    } else if (linker->callee_counts[target->call] <= MANY_CALLEES) {
      wire_call(&wiring, target, caller);
    } else {
      varies[target->callee] = true;
    }
  }
  for (guint i = 0; i < project->group_members->len; i++)
    varies[g_array_index(project->group_members, uint32_t, i)] = true;
  for (uint32_t i = 0; i < project->function_count; i++) {
    if (varies[i] || project_function(project, i)->is_setter) vary_parameters(&wiring, i);
  }
  FOR_EACH_UNIT(unit, project) {
    FOR_EACH_IN(Field, field, unit->summary.outline.fields) {
      if (!unit->is_removed) wire_field(&wiring, unit, field);
    }
  }
  wire_pools(&wiring);
  wire_options(&wiring);
  vector_clear(&wiring.stores);
  vector_clear(&wiring.loads);
  vector_clear(&wiring.option_stores);
  vector_clear(&wiring.option_loads);
}
