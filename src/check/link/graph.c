// The call graph, from what the linker found each callee, property and callback to be.
#include "check/link/linker.h"

static void add_edge(Linker *linker, const Unit *unit, uint32_t site, uint32_t callee,
                     EdgeKind kind) {
  CallSite place = outline_site(&unit->summary.outline, site);
  Edge edge = {
      function_at_region(unit, place.region), callee, site, place.region, place.line, kind};
  if (edge.caller != edge.callee || kind == EDGE_BY_NAME)
    g_array_append_val(linker->project->edges, edge);
}

void add_call_edge(Linker *linker, uint32_t index, uint32_t callee, EdgeKind kind) {
  const Unit *unit = linker->unit_of_call[index];
  add_edge(linker, unit, index - unit->first_call, callee, kind);
}

static void link_properties(Linker *linker, const Unit *unit, const FieldUse *use) {
  const Outline *outline = &unit->summary.outline;
  uint32_t site = outline->calls.count + (use - outline->field_uses.at);
  TermRef term = outline->fields.at[use->field].term;
  if (!lexicon_has(linker->project->lexicon, outline->terms.at[term].name, NAME_IS_PROPERTY))
    return;
  FOR_EACH_OBJECT(linker, found, linker->owner_of_term[unit->first_term + term]) {
    if (object_kind(found) <= OBJECT_CLASS) continue;
    uint32_t view = view_of(linker, found, unit->summary.outline.terms.at[term].name);
    Group cells = AT(linker, views, View, view)->cells;
    for (uint32_t i = 0; i < cells.count; i++) {
      const Cell *cell =
          AT(linker, cells, Cell, *AT(linker, view_cells, uint32_t, cells.first + i));
      uint32_t accessor = use->is_store ? cell->setter : cell->property;
      if (accessor)
        add_edge(linker, unit, site, accessor - 1, cells.count > 2 ? EDGE_POSSIBLE : EDGE_SURE);
    }
  }
}

// Whoever is handed a class may make an object of it, and call that.
static void pass_class_on(Linker *linker, uint32_t class) {
  NameHash called = find_implicit(linker, class, IMPLICIT_CALL);
  if (!called) return;
  FOR_EACH_OBJECT(linker, found, class_member(linker, class, called)) {
    if (object_kind(found) == OBJECT_FUNCTION)
      linker->project->links[object_index(found)].is_passed_on = true;
  }
}

static uint32_t site_of_callback(const Outline *outline, const Callback *callback) {
  return outline->calls.count + outline->field_uses.count + (callback - outline->callbacks.at);
}

static void link_callback(Linker *linker, const Unit *unit, const Callback *callback, uint32_t node,
                          bool is_followed) {
  uint32_t site = site_of_callback(&unit->summary.outline, callback);
  FOR_EACH_OBJECT(linker, found, node) {
    uint32_t index = object_index(found);
    if (object_kind(found) == OBJECT_CLASS) pass_class_on(linker, index);
    if (object_kind(found) != OBJECT_FUNCTION) continue;
    FunctionLinks *links = &linker->project->links[index];
    links->is_passed_on = true;
    links->root = MAX(links->root, callback->root);
    if (!is_followed || callback->root) add_edge(linker, unit, site, index, EDGE_PASSED);
    if (callback->root == ROOT_STEP) add_edge(linker, unit, site, index, EDGE_MAKES);
  }
}

// An object that a library is given to call is called through one of its methods.
static void link_callable(Linker *linker, const Unit *unit, const Callback *callback) {
  FOR_EACH_OBJECT(linker, found, unit->first_term + callback->term) {
    if (object_kind(found) != OBJECT_INSTANCE) continue;
    uint32_t view = view_of(linker, found, *implicit_methods(IMPLICIT_CALL));
    Group cells = AT(linker, views, View, view)->cells;
    uint32_t cell = *AT(linker, view_cells, uint32_t, cells.first);
    link_callback(linker, unit, callback, AT(linker, cells, Cell, cell)->node, false);
  }
}

// A tracer calls what it is given once, and keeps only a record of that.
static void link_traced(Linker *linker, const Unit *unit, const Callback *callback, uint32_t node,
                        bool opens_objects) {
  FOR_EACH_OBJECT(linker, found, node) {
    uint32_t index = object_index(found);
    if (object_kind(found) == OBJECT_FUNCTION) {
      linker->project->links[index].is_traced = true;
      add_edge(linker, unit, site_of_callback(&unit->summary.outline, callback), index, EDGE_SURE);
    } else if (opens_objects &&
               (object_kind(found) == OBJECT_INSTANCE || object_kind(found) == OBJECT_FAMILY)) {
      NameHash called = find_implicit(linker, index, IMPLICIT_CALL);
      if (called) link_traced(linker, unit, callback, class_member(linker, index, called), false);
    }
  }
}

// A call through a base class leads to each override in some program, however many there are.
static bool is_dispatched(const Linker *linker, uint32_t call) {
  uint32_t callee = linker->unit_of_call[call]->first_term + call_at(linker, call)->callee;
  uint32_t nodes[] = {callee, linker->owner_of_term[callee]};
  for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
    if (object_count(linker, nodes[i]) == 1 &&
        object_kind(object_at(linker, nodes[i], 0)) == OBJECT_FAMILY)
      return true;
  }
  return false;
}

static uint32_t caller_of(const Linker *linker, const Target *target) {
  return function_at_region(linker->unit_of_call[target->call],
                            call_at(linker, target->call)->region);
}

// By function: it calls another of its own name, as with `super().update()`.
static bool *find_extenders(const Linker *linker) {
  const Project *project = linker->project;
  bool *extends = g_new0(bool, project->function_count + 1);
  for (guint i = 0; i < linker->targets.len; i++) {
    const Target *target = AT(linker, targets, Target, i);
    uint32_t caller = caller_of(linker, target);
    extends[caller] |=
        target->kind != TARGET_CLASS &&
        project_function(project, caller)->name == project_function(project, target->callee)->name;
  }
  return extends;
}

// A method's `self.part()` is not the part of a subclass that replaces the method itself.
static bool is_replaced(const Linker *linker, const Target *target, const bool *extends) {
  const Project *project = linker->project;
  uint32_t caller = caller_of(linker, target);
  const Function *method = project_function(project, caller);
  const Term *terms = linker->unit_of_call[target->call]->summary.outline.terms.at;
  const Term *callee = &terms[call_at(linker, target->call)->callee];
  if (method->class == NONE || project_function(project, target->callee)->class == NONE ||
      callee->kind != TERM_MEMBER || terms[callee->of].kind != TERM_INSTANCE ||
      terms[terms[callee->of].of].kind != TERM_CLASS)
    return false;
  uint32_t class = class_of_method(linker, target->callee);
  if (!class_descends(linker, class, class_of_method(linker, caller))) return false;
  bool is_other = false;
  FOR_EACH_OBJECT(linker, found, class_member(linker, class, method->name)) {
    if (object_kind(found) != OBJECT_FUNCTION || object_index(found) == caller ||
        extends[object_index(found)])
      return false;
    is_other = true;
  }
  return is_other;
}

static EdgeKind kind_of_edge(const Linker *linker, const Target *target) {
  uint32_t count = linker->callee_counts[target->call];
  if (target->kind == TARGET_NAMED) return EDGE_NAMED;
  if (count > MANY_CALLEES && !is_dispatched(linker, target->call)) return EDGE_REMOTE;
  uint32_t callee =
      linker->unit_of_call[target->call]->first_term + call_at(linker, target->call)->callee;
  FOR_EACH_OBJECT(linker, found, callee) count += object_kind(found) == OBJECT_FOREIGN;
  return count > 1 ? EDGE_POSSIBLE : EDGE_SURE;
}

// The first edge of the best path is the one that a finding shows, so the order in which the linker
// came upon them must not count.
static void sort_edges(Project *project) {
  GArray *edges = project->edges;
  static const size_t keys[] = {offsetof(Edge, callee), offsetof(Edge, site),
                                offsetof(Edge, caller)};
  g_autofree Edge *before = g_new(Edge, edges->len + 1);
  for (size_t pass = 0; pass < G_N_ELEMENTS(keys) && edges->len > 0; pass++) {
    memcpy(before, edges->data, edges->len * sizeof(Edge));
    uint32_t largest = 0;
    for (guint i = 0; i < edges->len; i++)
      largest = MAX(largest, G_STRUCT_MEMBER(uint32_t, &before[i], keys[pass]));
    g_auto(Lists) order =
        lists_new(largest + 1, edges->len, sizeof(Edge), (char *)before + keys[pass], NULL);
    for (guint i = 0; i < edges->len; i++) g_array_index(edges, Edge, i) = before[order.items[i]];
  }
}

// So that what follows reads the files one after another.
static void sort_targets(Linker *linker) {
  Vector *targets = &linker->targets;
  g_auto(Lists) order = LISTS_OF(linker->project->call_count, targets, Target, call);
  g_autofree Target *before = g_memdup2(targets->data, targets->len * sizeof(Target));
  for (uint32_t i = 0; i < targets->len; i++)
    *AT(linker, targets, Target, i) = before[order.items[i]];
}

void make_edges(Linker *linker) {
  sort_targets(linker);
  uint32_t *counts = linker->callee_counts = g_new0(uint32_t, linker->project->call_count + 1);
  g_autofree bool *extends = find_extenders(linker);
  const Target *targets = (const Target *)linker->targets.data;
  for (guint i = 0; i < linker->targets.len; i++)
    counts[targets[i].call] += targets[i].kind != TARGET_CLASS;
  for (guint i = 0; i < linker->targets.len; i++) {
    if (targets[i].kind != TARGET_CLASS && !call_at(linker, targets[i].call)->only_binds &&
        !is_replaced(linker, &targets[i], extends))
      add_call_edge(linker, targets[i].call, targets[i].callee, kind_of_edge(linker, &targets[i]));
  }
  for (guint i = 0; i < linker->loose_calls.len; i++) {
    Flow loose = *AT(linker, loose_calls, Flow, i);
    if (counts[loose.from] == 0) add_call_edge(linker, loose.from, loose.to, EDGE_BY_NAME);
  }
  FOR_EACH_UNIT(unit, linker->project) {
    if (unit->is_removed) continue;
    FOR_EACH_IN(FieldUse, use, unit->summary.outline.field_uses) link_properties(linker, unit, use);
    FOR_EACH_IN(Callback, callback, unit->summary.outline.callbacks) {
      if (callback->is_traced) {
        link_traced(linker, unit, callback, unit->first_term + callback->term, true);
        continue;
      }
      bool is_followed = callback->call != NONE && counts[unit->first_call + callback->call] > 0;
      link_callback(linker, unit, callback, unit->first_term + callback->term, is_followed);
      if (callback->root) link_callable(linker, unit, callback);
    }
  }
  link_makers(linker);
  sort_edges(linker->project);
}
