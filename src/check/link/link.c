// Joins the files: an edge for each call to a function of the project, and a flow for each value
// that goes from one function to another. Imports are followed first, then classes get their bases,
// and only then are members looked up and calls made, so that an override is never missed.
#include "check/link/linker.h"

void project_number(Project *project) {
  uint32_t slots = FIXED_SLOT_COUNT;
  project->term_count = 1;  // node 0 is none
  FOR_EACH_UNIT(unit, project) {
    const Outline *outline = &unit->summary.outline;
#define NUMBER(name, span)                    \
  unit->first_##name = project->name##_count; \
  project->name##_count += outline->span.count;
    NUMBER(function, functions)
    NUMBER(region, regions)
    NUMBER(class, classes)
    NUMBER(task, tasks)
    NUMBER(term, terms)
    NUMBER(call, calls)
#undef NUMBER
    unit->first_output = slots;
    slots += outline->head.at->output_count;
    project->skips_checks |= outline->head.at->skips_checks;
  }
  project->first_input = slots;
  project->unit_of_function = g_new(Unit *, project->function_count + 1);
  project->latest = g_new0(const Evaluation *, project->task_count + 1);
  project->links = g_new0(FunctionLinks, project->function_count + 1);
  FOR_EACH_UNIT(unit, project) {
    unit->first_input = slots;
    slots += unit->summary.outline.head.at->input_count;
    for (size_t i = 0; i < unit->summary.outline.functions.count; i++)
      project->unit_of_function[unit->first_function + i] = unit;
  }
  project->first_pool = project->slot_count = slots;
}

// The class that a term is, or is an object of, where its own file shows that; else NONE.
static int64_t own_class(const Linker *linker, const Unit *unit, TermRef index) {
  const Term *terms = unit->summary.outline.terms.at, *term = &terms[index];
  if (term->kind == TERM_INSTANCE) term = &terms[term->of];
  return term->kind == TERM_CLASS ? (int64_t)linker->classes[unit->first_class + term->of].home
                                  : NONE;
}

// Marks the cell that a class's own text gives a value to. NULL for any other term.
static Cell *declare(Linker *linker, const Unit *unit, TermRef index) {
  const Term *term = &unit->summary.outline.terms.at[index];
  int64_t class = term->kind == TERM_MEMBER ? own_class(linker, unit, term->of) : NONE;
  return class == NONE ? NULL : declare_cell(linker, class, term->name);
}

static bool is_defined(const Linker *linker, const Unit *from, NameHash name) {
  return map_get(&linker->index, map_key(KEY_DEFINERS, unit_language(from), name));
}

static NameHash name_looked_up(const Linker *linker, const Unit *unit, const Term *term) {
  if (term->kind != TERM_PATH || is_defined(linker, unit, name_within(UNKNOWN_SPACE, term->name)))
    return term->name;
  NameHash within = name_within(unit->summary.outline.terms.at[term->of].name, term->name);
  return is_defined(linker, unit, within) ? within : term->name;
}

static uint32_t owner_of_path(Linker *linker, const Unit *unit, const Term *term) {
  NameHash owner = unit->summary.outline.terms.at[term->of].name;
  NameHash name = name_looked_up(linker, unit, term);
  if (name == term->name &&
      map_get(&linker->index, map_key(KEY_CLASS_NAME, unit_language(unit), owner)))
    return unit->first_term + term->of;
  uint32_t node = add_node(linker);
  bool is_inside = owner == name_hash("crate") || owner == name_hash("super") ||
                   owner == name_hash("self") || name != term->name ||
                   is_module_name(linker, owner);
  if (is_inside || (unit_language(unit) == LANGUAGE_CUDA && !term->is_common))
    find_definers(linker, unit, name, owner, node);
  return node;
}

// The node whose objects have the member that the term names. `file` holds the term's own module.
static uint32_t find_owner(Linker *linker, const Unit *unit, const Term *term, uint32_t file) {
  if (term->kind == TERM_PATH) return owner_of_path(linker, unit, term);
  if (term->kind == TERM_MEMBER ||
      (term->kind == TERM_IMPLICIT &&
       class_declares(linker, own_class(linker, unit, term->of), term->name)))
    return unit->first_term + term->of;
  if (term->is_assigned || unit_language(unit) == LANGUAGE_PYTHON) return file;
  uint32_t node = add_node(linker);
  find_definers(linker, unit, term->name, 0, node);
  return node;
}

static void link_term(Linker *linker, const Unit *unit, const Term *term, uint32_t file) {
  uint32_t node = unit->first_term + (term - unit->summary.outline.terms.at);
  switch (term->kind) {
    case TERM_VARIABLE:
      break;
    case TERM_FOREIGN:
      add_object(linker, node, object_of(OBJECT_FOREIGN, 0));
      break;
    case TERM_FUNCTION:
      add_object(linker, node, object_of(OBJECT_FUNCTION, unit->first_function + term->of));
      break;
    case TERM_CLASS:
    case TERM_SUPER:
      add_object(linker, node,
                 object_of(term->kind == TERM_CLASS ? OBJECT_CLASS : OBJECT_SUPER,
                           linker->classes[unit->first_class + term->of].home));
      break;
    case TERM_INSTANCE:
      add_use(linker, unit->first_term + term->of, USE_INSTANCE, node, 0);
      break;
    case TERM_PACKAGE:
      find_package(linker, unit, term, node);
      break;
    default:
      linker->owner_of_term[node] = find_owner(linker, unit, term, file);
      if (term->is_needed)
        add_use(linker, linker->owner_of_term[node], USE_LOAD, node,
                name_looked_up(linker, unit, term));
  }
}

static void link_alias(Linker *linker, const Unit *unit, const Alias *alias) {
  const Outline *outline = &unit->summary.outline;
  const Term *given = &outline->terms.at[alias->source];
  uint32_t source = unit->first_term + alias->source, target = unit->first_term + alias->target;
  Cell *cell = declare(linker, unit, alias->target);
  const Function *function =
      given->kind == TERM_FUNCTION ? &outline->functions.at[given->of] : NULL;
  if (cell && function) cell->is_method = true;
  if (cell && function && function->is_setter) {
    cell->setter = 1 + unit->first_function + given->of;
    TermRef taken =
        function->parameter_count ? outline->parameters.at[function->first_parameter].term : 0;
    if (taken && outline->terms.at[taken].is_needed)
      add_use(linker, cell->node, USE_COPY, unit->first_term + taken, 0);
    return;
  }
  if (cell && function && function->is_property) {
    cell->property = 1 + unit->first_function + given->of;
    source = unit->first_term + function->returned;
  }
  if (cell || !linker->owner_of_term[target]) {
    add_use(linker, source, USE_COPY, cell ? cell->node : target, 0);
  } else {
    add_use(linker, linker->owner_of_term[target], USE_STORE, source,
            outline->terms.at[alias->target].name);
  }
}

// Whether a bare name in C++ is a member is known only once its class has its bases.
static void link_terms(Linker *linker, const Unit *unit, bool are_implicit) {
  const Outline *outline = &unit->summary.outline;
  if (unit->is_removed || (are_implicit && unit_language(unit) != LANGUAGE_CUDA)) return;
  uint32_t file = add_node(linker);
  add_object(linker, file, object_of(OBJECT_MODULE, unit->module));
  FOR_EACH_IN(Term, term, outline->terms) {
    if ((term->kind == TERM_IMPLICIT) == are_implicit) link_term(linker, unit, term, file);
  }
  if (!are_implicit) add_imports(linker, unit);
  FOR_EACH_IN(Alias, alias, outline->aliases) {
    if ((outline->terms.at[alias->target].kind == TERM_IMPLICIT) == are_implicit)
      link_alias(linker, unit, alias);
  }
  FOR_EACH_IN(Field, field, outline->fields) {
    if (field->output != NONE && !are_implicit) declare(linker, unit, field->term);
  }
}

static void resolve(Linker *linker) {
  Project *project = linker->project;
  index_modules(linker);
  index_classes(linker);
  linker->members = g_new0(Members, project->class_count + linker->modules.len);
  FOR_EACH_UNIT(unit, project) link_terms(linker, unit, false);
  propagate(linker);
  find_ancestors(linker);
  FOR_EACH_UNIT(unit, project) {
    link_terms(linker, unit, true);
    for (uint32_t i = 0; i < unit->summary.outline.calls.count; i++) {
      linker->unit_of_call[unit->first_call + i] = unit;
      if (!unit->is_removed)
        add_use(linker, unit->first_term + unit->summary.outline.calls.at[i].callee, USE_CALL,
                unit->first_call + i, 0);
    }
  }
  propagate(linker);
  call_by_names(linker);
  propagate(linker);
}

static void note_object_names(const Linker *linker) {
  Lexicon lexicon = linker->project->lexicon;
  for (uint32_t i = 0; i < linker->cells.len; i++) {
    const Cell *cell = AT(linker, cells, Cell, i);
    if (cell->is_method || AT(linker, nodes, Node, cell->node)->object_count)
      lexicon_add(lexicon, cell->name, NAME_HOLDS_OBJECT);
    if (cell->property || cell->setter)
      lexicon_add(lexicon, cell->name, NAME_IS_PROPERTY | NAME_HOLDS_VALUE);
  }
  for (uint32_t i = 0; i < linker->modules.len; i++)
    lexicon_add(lexicon, AT(linker, modules, Module, i)->key, NAME_HOLDS_OBJECT);
  lexicon_add(lexicon, *implicit_methods(IMPLICIT_APPLY), NAME_HOLDS_OBJECT);
  FOR_EACH_UNIT(unit, linker->project) {
    FOR_EACH_IN(Class, class, unit->summary.outline.classes) {
      if (class->is_tuple) lexicon_add(lexicon, name_hash(BY_POSITION), NAME_HOLDS_VALUE);
    }
  }
}

// X(name, type, the number of blank items that it starts with, its usual length in % of the terms)
// clang-format off
#define LINKER_ARRAYS(X) \
  X(nodes, Node, project->term_count, 130) \
  X(objects, Object, 0, 200) \
  X(uses, Use, 1, 170) \
  X(listed, Listed, 1, 5) \
  X(pending, Flow, 0, 15) \
  X(deferred, Flow, 0, 20) \
  X(cells, Cell, 1, 25) \
  X(views, View, 1, 15) \
  X(view_cells, uint32_t, 0, 20) \
  X(modules, Module, 0, 0) \
  X(imports, Import, 1, 5) \
  X(kin, uint32_t, 0, 0) \
  X(targets, Target, 0, 12) \
  X(loose_calls, Flow, 0, 0)
// clang-format on

bool project_link(Project *project, GError **error) {
  project->lexicon = lexicon_new(project->term_count);
  g_autofree uint32_t *owner_of_term = g_new0(uint32_t, project->term_count);
  g_autofree Unit **unit_of_call = g_new(Unit *, project->call_count + 1);
  g_autofree ClassInfo *classes = g_new(ClassInfo, project->class_count + 1);
  g_autofree uint32_t *first_callees = g_new0(uint32_t, project->call_count + 1);
  Linker linker = {project, .first_callees = first_callees, .owner_of_term = owner_of_term,
                   .unit_of_call = unit_of_call, .classes = classes};
#define X(name, type, count, share)                                                            \
  vector_reserve(&linker.name, 1 + (size_t)project->term_count * (share) / 100, sizeof(type)); \
  vector_add_blanks(&linker.name, count, sizeof(type));
  LINKER_ARRAYS(X)
#undef X
  map_reserve(&linker.index, project->term_count / 12);
  resolve(&linker);
  note_object_names(&linker);
  if (project->request->cache_dir) note_holdings(&linker);
  find_roots(&linker);
  make_edges(&linker);
  bool is_linked = !project->request->entry_path || limit_to_entry(&linker, error);
  if (is_linked) make_flows(&linker);
  lists_clear(&linker.subclasses);
  g_free(linker.callee_counts);
  map_clear(&linker.index);
  for (uint32_t i = 0; i < project->class_count + linker.modules.len; i++) {
    map_clear(&linker.members[i].cells);
    map_clear(&linker.members[i].views);
  }
  g_free(linker.members);
#define X(name, type, count, share) vector_clear(&linker.name);
  LINKER_ARRAYS(X)
#undef X
  return is_linked;
}
