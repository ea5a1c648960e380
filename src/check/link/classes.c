// Classes and their kin, and what a name means in an object, a class or a module.
#include "check/link/linker.h"

enum { MOST_ANCESTORS = 64 };

static const Class *class_at(const Linker *linker, uint32_t index) {
  const Unit *unit = linker->classes[index].unit;
  return &unit->summary.outline.classes.at[index - unit->first_class];
}

static uint64_t class_name_key(const Linker *linker, uint32_t index) {
  return map_key(KEY_CLASS_NAME, unit_language(linker->classes[index].unit),
                 class_at(linker, index)->name);
}

void index_classes(Linker *linker) {
  FOR_EACH_UNIT(unit, linker->project) {
    for (uint32_t i = 0; i < unit->summary.outline.classes.count; i++) {
      uint32_t index = unit->first_class + i;
      linker->classes[index] = (ClassInfo){unit, .home = index};
      if (class_at(linker, index)->is_declared && unit_language(unit) != LANGUAGE_PYTHON)
        add_listed(linker, map_at(&linker->index, class_name_key(linker, index)), index);
    }
  }
  for (uint32_t i = 0; i < linker->project->class_count; i++) {
    if (class_at(linker, i)->is_declared) continue;
    uint32_t best = 0;
    FOR_EACH_LINKED(linker, at, map_get(&linker->index, class_name_key(linker, i))) {
      uint32_t own =
          closeness(linker, linker->classes[i].unit, linker->classes[ITEM(linker, at)].unit);
      if (own < best) continue;
      best = own;
      linker->classes[i].home = ITEM(linker, at);
    }
  }
}

static void add_kin(Linker *linker, Group *group, uint32_t class, uint32_t *seen, uint32_t stamp) {
  if (seen[class] == stamp) return;
  seen[class] = stamp;
  VECTOR_ADD(&linker->kin, class);
  group->count++;
}

// Breadth first, which for the usual mixins is Python's order.
void find_ancestors(Linker *linker) {
  uint32_t count = linker->project->class_count;
  g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Flow));
  FOR_EACH_UNIT(unit, linker->project) {
    FOR_EACH_IN(Base, base, unit->summary.outline.bases) {
      FOR_EACH_OBJECT(linker, found, unit->first_term + base->term) {
        Flow pair = {linker->classes[unit->first_class + base->class].home, object_index(found)};
        if (object_kind(found) == OBJECT_CLASS) g_array_append_val(pairs, pair);
      }
    }
  }
  g_auto(Lists) bases = lists_of_flows(count, pairs, false);
  g_autofree uint32_t *seen = g_new0(uint32_t, count + 1);
  g_array_set_size(pairs, 0);
  for (uint32_t i = 0; i < count; i++) {
    Group *ancestors = &linker->classes[i].ancestors;
    ancestors->first = linker->kin.len;
    add_kin(linker, ancestors, i, seen, i + 1);
    for (uint32_t next = 0; next < MIN(ancestors->count, MOST_ANCESTORS); next++) {
      uint32_t ancestor = ancestor_at(linker, i, next);
      if (next > 0) g_array_append_val(pairs, ((Flow){ancestor, i}));
      FOR_EACH_LISTED(base, bases, ancestor) add_kin(linker, ancestors, *base, seen, i + 1);
    }
  }
  linker->subclasses = lists_of_flows(count, pairs, false);
  linker->knows_classes = true;
}

static const ClassInfo *with_family(Linker *linker, uint32_t class) {
  ClassInfo *info = &linker->classes[class];
  if (info->has_family) return info;
  info->has_family = true;
  info->family.first = linker->kin.len;
  Map seen = {0};
  FOR_EACH_LISTED(subclass, linker->subclasses, class) {
    *map_at(&seen, map_key(0, *subclass, 0)) = true;
    VECTOR_ADD(&linker->kin, *subclass);
    info->subclass_count++;
  }
  FOR_EACH_LISTED(subclass, linker->subclasses, class) {
    for (uint32_t i = 1; i < linker->classes[*subclass].ancestors.count; i++) {
      uint32_t other = ancestor_at(linker, *subclass, i),
               *is_seen = map_at(&seen, map_key(0, other, 0));
      if (!*is_seen && other != class) VECTOR_ADD(&linker->kin, other);
      *is_seen = true;
    }
  }
  info->family.count = linker->kin.len - info->family.first;
  map_clear(&seen);
  return info;
}

static Members *members_of(const Linker *linker, Object owner) {
  bool is_module = object_kind(owner) == OBJECT_MODULE;
  return &linker->members[(is_module ? linker->project->class_count : 0) + object_index(owner)];
}

uint32_t cell_of(Linker *linker, Object owner, NameHash name) {
  uint32_t *known = map_at(&members_of(linker, owner)->cells, name);
  if (*known) return *known;
  VECTOR_ADD(&linker->cells, ((Cell){.name = name, .node = add_node(linker)}));
  return *known = linker->cells.len - 1;
}

static uint64_t *declared_word(const Linker *linker, uint32_t class, NameHash name) {
  return &linker->members[class].declared[name / 64 % G_N_ELEMENTS(linker->members->declared)];
}

Cell *declare_cell(Linker *linker, uint32_t class, NameHash name) {
  uint32_t cell = cell_of(linker, object_of(OBJECT_CLASS, class), name);
  *declared_word(linker, class, name) |= 1ULL << name % 64;
  AT(linker, cells, Cell, cell)->is_declared = true;
  return AT(linker, cells, Cell, cell);
}

static uint32_t declared_cell(const Linker *linker, uint32_t class, NameHash name) {
  if (!(*declared_word(linker, class, name) >> name % 64 & 1)) return 0;
  uint32_t cell = map_get(&linker->members[class].cells, name);
  return AT(linker, cells, Cell, cell)->is_declared ? cell : 0;
}

const Cell *nearest_cell(const Linker *linker, uint32_t class, NameHash name) {
  uint32_t cell = 0;
  for (uint32_t i = 0; i < linker->classes[class].ancestors.count && !cell; i++)
    cell = declared_cell(linker, ancestor_at(linker, class, i), name);
  return AT(linker, cells, Cell, cell);
}

bool class_declares(const Linker *linker, uint32_t class, NameHash name) {
  return nearest_cell(linker, class, name)->is_declared;
}

uint32_t class_member(const Linker *linker, uint32_t class, NameHash name) {
  return nearest_cell(linker, class, name)->node;
}

bool class_descends(const Linker *linker, uint32_t class, uint32_t ancestor) {
  for (uint32_t i = 0; i < linker->classes[class].ancestors.count; i++) {
    if (ancestor_at(linker, class, i) == ancestor) return true;
  }
  return false;
}

NameHash find_implicit(const Linker *linker, uint32_t class, Implicit implicit) {
  const NameHash *name = implicit_methods(implicit);
  while (*name && !class_declares(linker, class, *name)) name++;
  return *name;
}

NameHash field_at_position(const Linker *linker, Object owner, uint32_t position) {
  if (object_kind(owner) != OBJECT_INSTANCE && object_kind(owner) != OBJECT_FAMILY) return 0;
  for (uint32_t i = 0; i < linker->classes[object_index(owner)].ancestors.count; i++) {
    uint32_t index = ancestor_at(linker, object_index(owner), i);
    const Class *class = class_at(linker, index);
    if (class->is_tuple && position <= class->field_count)
      return linker->classes[index]
          .unit->summary.outline.record_fields.at[class->first_field + position - 1];
  }
  return 0;
}

// The nearest method hides the others, but a field is one and the same in all of them.
static void find_cells(Linker *linker, Object owner, NameHash name) {
  uint32_t class = object_index(owner), before = linker->view_cells.len;
  bool has_method = false, is_super = object_kind(owner) == OBJECT_SUPER;
  for (uint32_t i = is_super; i < linker->classes[class].ancestors.count; i++) {
    uint32_t cell = declared_cell(linker, ancestor_at(linker, class, i), name);
    if (!cell || (has_method && AT(linker, cells, Cell, cell)->is_method)) continue;
    has_method |= AT(linker, cells, Cell, cell)->is_method;
    VECTOR_ADD(&linker->view_cells, cell);
  }
  bool is_inherited = linker->view_cells.len > before;
  if (!is_super && !declared_cell(linker, class, name)) {
    uint32_t own = cell_of(linker, owner, name);
    VECTOR_ADD(&linker->view_cells, own);
  }
  if (object_kind(owner) != OBJECT_FAMILY) return;
  // What a mixin lacks, it expects of the classes that it is mixed with.
  const ClassInfo *info = with_family(linker, class);
  for (uint32_t i = 0; i < (is_inherited ? info->subclass_count : info->family.count); i++) {
    uint32_t cell = declared_cell(linker, *AT(linker, kin, uint32_t, info->family.first + i), name);
    if (cell) VECTOR_ADD(&linker->view_cells, cell);
  }
}

static void import_into(Linker *linker, uint32_t module, NameHash name, uint32_t node) {
  uint32_t child = find_child(linker, module, name);
  if (child) add_object(linker, node, object_of(OBJECT_MODULE, child));
  const Unit *unit = AT(linker, modules, Module, module)->unit;
  if (!unit) return;
  FOR_EACH_IN(TermRef, star, unit->summary.outline.star_imports) {
    add_use(linker, unit->first_term + *star, USE_STAR, node, name);
  }
}

uint32_t view_of(Linker *linker, Object owner, NameHash name) {
  if (object_kind(owner) == OBJECT_CLASS && name == *implicit_methods(IMPLICIT_APPLY))
    name = find_implicit(linker, object_index(owner), IMPLICIT_APPLY);
  uint32_t *known = map_at(&members_of(linker, owner)->views, name + object_kind(owner));
  if (*known) return *known;
  uint32_t index = *known = linker->views.len;
  View view = {.cells.first = linker->view_cells.len, .name = name};
  if (object_kind(owner) == OBJECT_MODULE) {
    uint32_t cell = cell_of(linker, owner, name);
    VECTOR_ADD(&linker->view_cells, cell);
  } else {
    find_cells(linker, owner, name);
  }
  view.cells.count = linker->view_cells.len - view.cells.first;
  bool is_one_cell = view.cells.count == 1;
  view.node =
      is_one_cell
          ? AT(linker, cells, Cell, *AT(linker, view_cells, uint32_t, view.cells.first))->node
          : add_node(linker);
  VECTOR_ADD(&linker->views, view);
  for (uint32_t i = 0; i < view.cells.count && !is_one_cell; i++) {
    uint32_t cell = *AT(linker, view_cells, uint32_t, view.cells.first + i);
    add_use(linker, AT(linker, cells, Cell, cell)->node, USE_COPY, view.node, 0);
  }
  if (object_kind(owner) == OBJECT_MODULE)
    import_into(linker, object_index(owner), name, view.node);
  return index;
}

typedef struct {
  NameHash name;
  uint32_t class;
  uint32_t is_unknown;  // neither the project nor the tables have it
} NamedBase;

static void find_root(Linker *linker, const GArray *named, Lists bases, uint32_t index) {
  const Project *project = linker->project;
  const Function *function = project_function(project, index);
  FunctionLinks *links = &project->links[index];
  links->root = function->root;
  if (function->class == NONE) return;
  uint32_t class =
      linker->classes[project->unit_of_function[index]->first_class + function->class].home;
  bool has_unknown_base = false, has_known_base = false;
  for (uint32_t i = 0; i < linker->classes[class].ancestors.count && !links->root; i++) {
    FOR_EACH_LISTED(at, bases, ancestor_at(linker, class, i)) {
      const NamedBase *base = &g_array_index(named, NamedBase, *at);
      links->root = MAX(links->root, root_of_method(base->name, function->name));
      has_unknown_base |= base->is_unknown;
      has_known_base |= !base->is_unknown;
    }
  }
  links->is_hook = has_unknown_base && !has_known_base && !function->is_constructor;
}

void find_roots(Linker *linker) {
  g_autoptr(GArray) named = g_array_new(FALSE, FALSE, sizeof(NamedBase));
  FOR_EACH_UNIT(unit, linker->project) {
    FOR_EACH_IN(Base, base, unit->summary.outline.bases) {
      bool is_known = root_knows_base(base->name), is_own = false;
      FOR_EACH_OBJECT(linker, object, unit->first_term + base->term)
      is_own |= object_kind(object) == OBJECT_CLASS;
      NamedBase found = {base->name, linker->classes[unit->first_class + base->class].home,
                         !is_known};
      if (is_known || !is_own) g_array_append_val(named, found);
    }
  }
  g_auto(Lists) bases = LISTS_OF(linker->project->class_count, named, NamedBase, class);
  for (uint32_t i = 0; i < linker->project->function_count; i++) find_root(linker, named, bases, i);
}
