// What calling an object leads to, and which parameter each argument is for.
#include "check/link/linker.h"

static const Named *parameters_of(const Project *project, uint32_t function) {
  return project->unit_of_function[function]->summary.outline.parameters.at +
         project_function(project, function)->first_parameter;
}

int32_t parameter_named(const Project *project, uint32_t function, NameHash name) {
  for (uint32_t i = 0; i < project_function(project, function)->parameter_count; i++) {
    if (parameters_of(project, function)[i].name == name) return (int32_t)i;
  }
  return NONE;
}

int32_t parameter_for(const Linker *linker, const Target *target, uint32_t argument) {
  const Function *function = project_function(linker->project, target->callee);
  NameHash keyword = argument_at(linker, target->call, argument)->name;
  if (keyword) return parameter_named(linker->project, target->callee, keyword);
  bool skips_self = call_at(linker, target->call)->passes_self && function->takes_self &&
                    target->kind != TARGET_CONSTRUCTOR;
  uint32_t position = argument - skips_self;
  return position < function->parameter_count ? (int32_t)position : NONE;
}

NameHash field_for(const Linker *linker, const Target *target, uint32_t argument) {
  const Unit *unit = linker->classes[target->callee].unit;
  const Class *class = &unit->summary.outline.classes.at[target->callee - unit->first_class];
  if (class_declares(linker, target->callee, *implicit_methods(IMPLICIT_CONSTRUCT))) return 0;
  // In C++ a constructor has the name of its class.
  if (unit_language(unit) == LANGUAGE_CUDA && class_declares(linker, target->callee, class->name))
    return 0;
  NameHash keyword = argument_at(linker, target->call, argument)->name;
  if (keyword) return keyword;
  // The fields of a tuple struct are called by their position.
  if (unit_language(unit) == LANGUAGE_RUST && argument < 10)
    return name_hash((char[]){(char)('0' + argument), '\0'});
  bool is_in_order =
      linker->classes[target->callee].ancestors.count == 1 && argument < class->field_count;
  return is_in_order
             ? unit->summary.outline.record_fields.at[class->first_field + argument]
             : field_at_position(linker, object_of(OBJECT_INSTANCE, target->callee), argument + 1);
}

// Could the call be to this function, with the arguments that it has?
static bool accepts(const Linker *linker, const Target *target) {
  const Call *call = call_at(linker, target->call);
  const Function *function = project_function(linker->project, target->callee);
  // In C++ the defaults may be in a declaration that we do not see.
  bool may_lack = call->has_spread || call->has_keyword_spread ||
                  unit_language(linker->unit_of_call[target->call]) == LANGUAGE_CUDA;
  if (!may_lack && call->argument_count < function->required_count) return false;
  for (uint32_t i = call->passes_self; i < call->argument_count && !function->is_variadic; i++) {
    if (parameter_for(linker, target, i) == NONE) return false;
  }
  return true;
}

static bool add_target(Linker *linker, Target target) {
  uint32_t callee = 1 + 2 * target.callee + (target.kind == TARGET_CLASS);
  uint32_t *known = &linker->first_callees[target.call];
  if (*known && *known != callee)
    known = map_at(&linker->index, map_key(KEY_TARGET, target.call, callee));
  if (*known) return false;
  *known = callee;
  VECTOR_ADD(&linker->targets, target);
  return true;
}

static void call_function(Linker *linker, Target target) {
  const Unit *unit = linker->unit_of_call[target.call];
  const Unit *home = linker->project->unit_of_function[target.callee];
  const Call *call = call_at(linker, target.call);
  // Only in C++ does the name alone not say which it is.
  if (unit_language(unit) == LANGUAGE_CUDA && !accepts(linker, &target)) return;
  if (!add_target(linker, target)) return;
  for (uint32_t i = 0; i < call->argument_count; i++) {
    TermRef passed = argument_at(linker, target.call, i)->term;
    int32_t parameter = passed ? parameter_for(linker, &target, i) : NONE;
    TermRef taken =
        parameter == NONE ? 0 : parameters_of(linker->project, target.callee)[parameter].term;
    if (home->summary.outline.terms.at[taken].is_needed && taken)
      add_use(linker, unit->first_term + passed, USE_COPY, home->first_term + taken, 0);
  }
  if (target.kind == TARGET_CONSTRUCTOR || !unit->summary.outline.terms.at[call->result].is_needed)
    return;
  const Function *function = project_function(linker->project, target.callee);
  if (function->class == NONE) {
    add_use(linker, home->first_term + function->returned, USE_COPY,
            unit->first_term + call->result, 0);
  } else {
    add_use(linker, home->first_term + function->returned, USE_RETURN, target.call,
            linker->classes[home->first_class + function->class].home);
  }
}

// A method that returns an object of its own class, as `to` and `from_pretrained` do, returns one
// of the class that it was called on, not of every subclass.
void return_object(Linker *linker, uint32_t index, uint32_t class, Object object) {
  const Call *call = call_at(linker, index);
  uint32_t first = linker->unit_of_call[index]->first_term;
  bool is_own = object_kind(object) >= OBJECT_INSTANCE && object_kind(object) <= OBJECT_SUPER &&
                object_index(object) == class;
  if (is_own && linker->subclasses.starts[class] < linker->subclasses.starts[class + 1]) {
    add_use(linker, linker->owner_of_term[first + call->callee], USE_RECEIVER, first + call->result,
            0);
  } else {
    add_object(linker, first + call->result, object);
  }
}

static void call_member(Linker *linker, uint32_t call, Object owner, NameHash name, UseKind kind) {
  if (!name) return;
  uint32_t view = view_of(linker, owner, name);
  add_use(linker, AT(linker, views, View, view)->node, kind, call, 0);
}

static void construct(Linker *linker, uint32_t call, uint32_t class) {
  Target target = {call, class, TARGET_CLASS};
  if (!add_target(linker, target)) return;
  const Unit *unit = linker->unit_of_call[call];
  Object object = object_of(OBJECT_INSTANCE, class);
  add_object(linker, unit->first_term + call_at(linker, call)->result, object);
  // In C++ a constructor has the name of its class.
  const Unit *home = linker->classes[class].unit;
  NameHash constructor = unit_language(home) == LANGUAGE_CUDA
                             ? home->summary.outline.classes.at[class - home->first_class].name
                             : find_implicit(linker, class, IMPLICIT_CONSTRUCT);
  call_member(linker, call, object, constructor, USE_CONSTRUCT);
  for (uint32_t i = 0; i < call_at(linker, call)->argument_count; i++) {
    TermRef passed = argument_at(linker, call, i)->term;
    NameHash field = passed ? field_for(linker, &target, i) : 0;
    if (!field) continue;
    uint32_t cell = cell_of(linker, object, field);
    add_use(linker, unit->first_term + passed, USE_COPY, AT(linker, cells, Cell, cell)->node, 0);
  }
}

static void call_instance(Linker *linker, uint32_t call, Object object) {
  // An object's `__call__` may be the object itself.
  uint32_t *is_called = map_at(&linker->index, map_key(KEY_TARGET, call, ~(uint64_t)object));
  if (*is_called) return;
  *is_called = true;
  NameHash method = find_implicit(linker, object_index(object), IMPLICIT_CALL);
  call_member(linker, call, object, method, USE_CALL);
  // A container stands for its elements, also one of the project's own, such as a registry.
  if (!method)
    call_member(linker, call, object, find_implicit(linker, object_index(object), IMPLICIT_INDEX),
                USE_ELEMENT);
  if (method || object_kind(object) != OBJECT_FAMILY) return;
  for (const NameHash *name = implicit_methods(IMPLICIT_CALL); *name; name++)
    call_member(linker, call, object, *name, USE_CALL);
}

void call_returned(Linker *linker, uint32_t call, uint32_t function) {
  const Project *project = linker->project;
  add_use(linker,
          project->unit_of_function[function]->first_term +
              project_function(project, function)->returned,
          USE_CALL, call, 0);
}

void call_object(Linker *linker, uint32_t call, Object callee, bool constructs) {
  ObjectKind kind = object_kind(callee);
  if (kind == OBJECT_FUNCTION) {
    call_function(linker, (Target){call, object_index(callee),
                                   constructs ? TARGET_CONSTRUCTOR : TARGET_CALLED});
  } else if (kind == OBJECT_CLASS) {
    construct(linker, call, object_index(callee));
  } else if (kind == OBJECT_INSTANCE || kind == OBJECT_FAMILY) {
    call_instance(linker, call, callee);
  }
}

static void index_methods(Linker *linker) {
  for (uint32_t i = 0; i < linker->project->function_count; i++) {
    const Function *function = project_function(linker->project, i);
    const Unit *unit = linker->project->unit_of_function[i];
    if (function->class == NONE || function->role == FUNCTION_ABSENT || function->is_property ||
        function->is_setter || unit->is_removed)
      continue;
    add_listed(
        linker,
        map_at(&linker->index, map_key(KEY_METHOD_NAME, unit_language(unit), function->name)), i);
  }
}

// The methods of this name that take the call's arguments. Calls of one form share the group.
static uint32_t group_for(Linker *linker, uint32_t index, NameHash name, uint32_t methods) {
  Project *project = linker->project;
  const Call *call = call_at(linker, index);
  uint64_t form = map_key(call->has_spread || call->has_keyword_spread, methods, name);
  for (uint32_t i = 0; i < call->argument_count; i++)
    form = map_key(call->passes_self, form >> 8, argument_at(linker, index, i)->name);
  uint32_t *known = map_at(&linker->index, map_key(KEY_GROUP, 0, form));
  if (*known) return *known - 1;
  Group group = {project->group_members->len, 0};
  FOR_EACH_LINKED(linker, at, methods) {
    if (!accepts(linker, &(Target){index, ITEM(linker, at), TARGET_NAMED})) continue;
    g_array_append_val(project->group_members, ITEM(linker, at));
    group.count++;
  }
  g_array_append_val(project->groups, group);
  return (*known = project->groups->len) - 1;
}

static bool is_unknown(const Linker *linker, uint32_t node) {
  return object_count(linker, node) == 0;
}

void call_by_names(Linker *linker) {
  Project *project = linker->project;
  index_methods(linker);
  for (uint32_t i = 0; i < project->call_count; i++) {
    const Unit *unit = linker->unit_of_call[i];
    const Term *callee = &unit->summary.outline.terms.at[call_at(linker, i)->callee];
    if (callee->kind != TERM_MEMBER || callee->is_common || unit->is_removed ||
        !is_unknown(linker, unit->first_term + callee->of))
      continue;
    uint32_t methods =
        map_get(&linker->index, map_key(KEY_METHOD_NAME, unit_language(unit), callee->name));
    if (!methods) continue;
    uint32_t index = group_for(linker, i, callee->name, methods);
    Group group = g_array_index(project->groups, Group, index);
    if (group.count == 1) {
      call_function(
          linker,
          (Target){i, g_array_index(project->group_members, uint32_t, group.first), TARGET_NAMED});
    } else if (group.count > 1) {
      VECTOR_ADD(&linker->loose_calls, ((Flow){i, index}));
    }
  }
}
