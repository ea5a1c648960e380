// Where objects are made. A framework calls a method on every step only in a program that makes an
// object of its class, so each such method gets an edge from each place that does.
#include "check/link/linker.h"

// By class: its own methods where steps may start.
static Lists list_steppers(const Linker *linker) {
  const Project *project = linker->project;
  g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Flow));
  for (uint32_t i = 0; i < project->function_count; i++) {
    const Function *function = project_function(project, i);
    if (function->class != NONE && (project->links[i].root == ROOT_STEP || function->has_step_loop))
      g_array_append_val(pairs, ((Flow){class_of_method(linker, i), i}));
  }
  return lists_of_flows(project->class_count, pairs, false);
}

// A table, a variable or a parameter may as well hold another class, also one of a library.
static bool names_its_class(const Linker *linker, const Target *target) {
  const Unit *unit = linker->unit_of_call[target->call],
             *home = linker->classes[target->callee].unit;
  TermRef callee = call_at(linker, target->call)->callee;
  const Term *term = &unit->summary.outline.terms.at[callee];
  NameHash name = home->summary.outline.classes.at[target->callee - home->first_class].name;
  return object_count(linker, unit->first_term + callee) == 1 &&
         (term->kind == TERM_CLASS || term->name == name);
}

void link_makers(Linker *linker) {
  g_auto(Lists) steppers = list_steppers(linker);
  for (uint32_t i = 0; i < linker->targets.len; i++) {
    const Target *target = AT(linker, targets, Target, i);
    if (target->kind != TARGET_CLASS) continue;
    EdgeKind kind = names_its_class(linker, target) ? EDGE_MAKES : EDGE_MAY_MAKE;
    for (uint32_t j = 0; j < linker->classes[target->callee].ancestors.count; j++) {
      FOR_EACH_LISTED(method, steppers, ancestor_at(linker, target->callee, j))
      add_call_edge(linker, target->call, *method, kind);
    }
  }
}
