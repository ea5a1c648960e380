// Joins the files: an edge for each call to a function of the project, and a flow for each value
// that goes from one function to another.
#include "check/project/symbols.h"

enum { MOST_GUESSES = 3, MOST_FIELDS_SEARCHED = 1000 };

typedef struct {
  Project *project;
  Symbols symbols;
  NameHash constructor, call_operator, forward;
  size_t flow_room;
} Linker;

static void add_flow(Linker *linker, size_t output, size_t input) {
  Project *project = linker->project;
  if (project->flow_count == linker->flow_room) {
    linker->flow_room = 2 * linker->flow_room + project->output_count + 1;
    project->flows = g_renew(Flow, project->flows, linker->flow_room);
  }
  project->flows[project->flow_count++] = (Flow){output, input};
}

static uint32_t caller_of(const Unit *unit, const Call *call) {
  return unit->first_function + unit->summary.outline.regions.at[call->region].function;
}

static void add_edge(Linker *linker, const Unit *unit, const Call *call, int32_t callee,
                     EdgeKind kind) {
  Edge edge = {caller_of(unit, call), callee, call->region, call->line, kind};
  if (edge.caller != edge.callee || kind == EDGE_BY_NAME)
    g_array_append_val(linker->project->edges, edge);
}

static int32_t parameter_called(const Outline *outline, const Function *function,
                                NameHash keyword) {
  for (uint32_t i = 0; i < function->parameter_count; i++) {
    if (outline->parameters.at[function->first_parameter + i] == keyword) return (int32_t)i;
  }
  return NONE;
}

static void pass_arguments(Linker *linker, const Unit *unit, const Call *call, int32_t callee) {
  const Unit *home = linker->project->unit_of_function[callee];
  const Function *function = project_function(linker->project, callee);
  for (uint32_t i = 0; i < call->argument_count; i++) {
    NameHash keyword = unit->summary.outline.keywords.at[call->first_argument + i];
    int32_t parameter =
        keyword ? parameter_called(&home->summary.outline, function, keyword) : (int32_t)i;
    if (parameter == NONE || (uint32_t)parameter >= function->parameter_count) continue;
    add_flow(linker, unit->first_output + call->first_argument + i,
             home->first_input + function->first_parameter + parameter);
  }
}

static size_t first_result(const Unit *unit, const Call *call) {
  return unit->first_input + result_input(&unit->summary.outline, call->first_result);
}

static bool call_function(Linker *linker, const Unit *unit, const Call *call, int32_t callee) {
  if (callee == NONE) return false;
  const Unit *home = linker->project->unit_of_function[callee];
  const Function *function = project_function(linker->project, callee);
  add_edge(linker, unit, call, callee, EDGE_SURE);
  pass_arguments(linker, unit, call, callee);
  size_t returned =
      home->first_output + return_output(&home->summary.outline, function->first_return);
  uint32_t parts = call->result_count == function->return_count ? call->result_count : 1;
  for (uint32_t i = 0; i < parts; i++) add_flow(linker, returned + i, first_result(unit, call) + i);
  return true;
}

static void call_class(Linker *linker, const Unit *unit, const Call *call, int32_t class) {
  if (class == NONE) return;
  int32_t constructor = find_method(&linker->symbols, class, 0, linker->constructor);
  if (constructor != NONE) pass_arguments(linker, unit, call, constructor);
  uint32_t result = first_result(unit, call);
  g_array_append_val(linker->project->constructions, result);
}

// With no class to go by, the method's name alone says which it may be.
static void call_by_name(Linker *linker, const Unit *unit, const Call *call) {
  int32_t method =
      call->is_common_name ? NONE : find_any_method(&linker->symbols, unit, call->name);
  if (method == NONE) return;
  if (linker->symbols.namesakes[method] == 1) {
    call_function(linker, unit, call, method);
  } else if (linker->symbols.namesakes[method] > MOST_GUESSES) {
    add_edge(linker, unit, call, method, EDGE_BY_NAME);
  } else {
    for (; method != NONE; method = linker->project->next_of_name[method]) {
      add_edge(linker, unit, call, method, EDGE_POSSIBLE);
    }
  }
}

static int32_t class_around(const Unit *unit, const Call *call) {
  const Outline *outline = &unit->summary.outline;
  for (int32_t region = call->region; region != NONE; region = outline->regions.at[region].parent) {
    int32_t class = outline->functions.at[outline->regions.at[region].function].class;
    if (class != NONE) return (int32_t)unit->first_class + class;
  }
  return NONE;
}

static bool call_method(Linker *linker, const Unit *unit, const Call *call, int32_t class,
                        NameHash name) {
  return call_function(linker, unit, call,
                       find_method(&linker->symbols, class, call->kind == CALLEE_SUPER, name));
}

static void call_top_level(Linker *linker, const Unit *unit, const Call *call) {
  if (call_function(linker, unit, call,
                    find_function(&linker->symbols, unit, call->name, call->owner)))
    return;
  call_class(linker, unit, call, find_class(&linker->symbols, unit, call->name, call->owner));
}

static int32_t class_of_callee(const Linker *linker, const Unit *unit, const Call *call) {
  // In a C++ method, a bare name may be another method.
  bool may_be_own =
      call->kind == CALLEE_GLOBAL && unit->summary.outline.head.at->language == LANGUAGE_CUDA;
  if (may_be_own || call->kind == CALLEE_SELF || call->kind == CALLEE_SUPER)
    return class_around(unit, call);
  return find_class(&linker->symbols, unit, call->owner, 0);
}

static bool may_be_in_project(const Symbols *symbols, const Call *call) {
  if (!call->package) return !call->is_library_name;
  return is_project_folder(symbols, call->package) ||
         (!call->is_library_name && is_project_module(symbols, call->package));
}

static void link_call(Linker *linker, const Unit *unit, const Call *call) {
  if (!may_be_in_project(&linker->symbols, call)) return;
  int32_t class = class_of_callee(linker, unit, call);
  if (call->kind == CALLEE_LOCAL) {
    call_function(linker, unit, call, (int32_t)unit->first_function + call->local);
  } else if (call->kind == CALLEE_PASSED) {
    add_edge(linker, unit, call, (int32_t)unit->first_function + call->local, EDGE_PASSED);
  } else if (call->kind == CALLEE_INSTANCE) {
    if (!call_method(linker, unit, call, class, linker->call_operator))
      call_method(linker, unit, call, class, linker->forward);
  } else if (call_method(linker, unit, call, class, call->name)) {
    return;
  } else if (call->kind == CALLEE_SELF || call->kind == CALLEE_METHOD) {
    call_by_name(linker, unit, call);
  } else if (call->kind == CALLEE_GLOBAL ||
             (call->kind == CALLEE_PATH && class == NONE &&
              (!call->is_common_name || is_project_module(&linker->symbols, call->owner)))) {
    call_top_level(linker, unit, call);
  }
}

// A call of a method may reach any override of it.
static void link_overrides(Linker *linker, const Unit *unit) {
  const Outline *outline = &unit->summary.outline;
  for (size_t i = 1; i < outline->functions.count; i++) {
    const Function *function = &outline->functions.at[i];
    if (function->class == NONE || function->role > FUNCTION_SETUP ||
        function->role == FUNCTION_ENTRY)
      continue;
    int32_t base = find_method(&linker->symbols, (int32_t)unit->first_class + function->class, 1,
                               function->name);
    if (base == NONE) continue;
    Edge edge = {base, unit->first_function + i, NONE, 0, EDGE_OVERRIDE};
    g_array_append_val(linker->project->edges, edge);
  }
}

static void link_field(Linker *linker, const Unit *unit, const Attribute *field, size_t input) {
  int32_t class = find_class(&linker->symbols, unit, field->owner, 0);
  if (class == NONE) return;
  const Unit *home = linker->symbols.classes[class].unit;
  const Outline *outline = &home->summary.outline;
  for (size_t i = 0; i < MIN(outline->attributes.count, MOST_FIELDS_SEARCHED); i++) {
    const Attribute *own = &outline->attributes.at[i];
    if (own->name != field->name || own->class != class - (int32_t)home->first_class) continue;
    add_flow(linker, home->first_output + attribute_output(outline, i), input);
    return;
  }
}

// A class shares its attributes with its ancestors, both ways.
static void link_attribute(Linker *linker, const Unit *unit, size_t index) {
  const Outline *outline = &unit->summary.outline;
  const Attribute *attribute = &outline->attributes.at[index];
  size_t output = unit->first_output + attribute_output(outline, index);
  size_t input = unit->first_input + attribute_input(outline, index);
  add_flow(linker, output, input);
  if (attribute->owner) link_field(linker, unit, attribute, input);
  if (attribute->class == NONE) return;
  const ClassInfo *class = &linker->symbols.classes[unit->first_class + attribute->class];
  if (class->ancestor_count == 1 || !any_base_has_attribute(&linker->symbols, attribute->name))
    return;
  for (int i = 1; i < class->ancestor_count; i++) {
    int32_t shared = find_base_attribute(&linker->symbols, class->ancestors[i], attribute->name);
    if (shared == NONE) continue;
    const Unit *home = linker->symbols.classes[class->ancestors[i]].unit;
    add_flow(linker, home->first_output + attribute_output(&home->summary.outline, shared), input);
    add_flow(linker, output, home->first_input + attribute_input(&home->summary.outline, shared));
  }
}

static void number_units(Project *project) {
  for (Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    const Outline *outline = &unit->summary.outline;
    unit->first_function = project->function_count;
    unit->first_region = project->region_count;
    unit->first_class = project->class_count;
    unit->first_input = project->input_count;
    unit->first_output = project->output_count;
    project->function_count += outline->functions.count;
    project->region_count += outline->regions.count;
    project->class_count += outline->classes.count;
    project->input_count += input_count(outline);
    project->output_count += output_count(outline);
  }
  project->unit_of_function = g_new(Unit *, project->function_count);
  project->next_of_name = g_new(int32_t, project->function_count);
  for (Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    for (size_t i = 0; i < unit->summary.outline.functions.count; i++) {
      project->unit_of_function[unit->first_function + i] = unit;
    }
  }
}

void project_link(Project *project) {
  number_units(project);
  Linker linker = {project,
                   symbols_index(project),
                   name_hash("__init__"),
                   name_hash("__call__"),
                   name_hash("forward"),
                   0};
  for (const Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    const Outline *outline = &unit->summary.outline;
    if (unit->is_removed) continue;
    for (size_t i = 0; i < outline->calls.count; i++)
      link_call(&linker, unit, &outline->calls.at[i]);
    for (size_t i = 0; i < outline->attributes.count; i++) link_attribute(&linker, unit, i);
    link_overrides(&linker, unit);
  }
  symbols_clear(&linker.symbols);
}
