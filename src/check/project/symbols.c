#include "check/project/symbols.h"

enum { MOST_NAMESAKES = 48 };

// One table holds every kind of key.
typedef enum {
  KEY_FUNCTION_IN_FILE = 1,
  KEY_FUNCTION,
  KEY_CLASS_IN_FILE,
  KEY_CLASS,
  KEY_METHOD,
  KEY_METHOD_ELSEWHERE,
  KEY_ANY_METHOD,
  KEY_ATTRIBUTE,
  KEY_ANY_ATTRIBUTE,
  KEY_MODULE,
  KEY_FOLDER,
} KeyKind;

static void *key(KeyKind kind, uint64_t scope, NameHash name) {
  return GSIZE_TO_POINTER(name ^ ((scope << 4 | kind) * 0x9e3779b97f4a7c15ULL));
}

static int32_t look_up(const Symbols *symbols, void *key) {
  return GPOINTER_TO_INT(g_hash_table_lookup(symbols->index, key)) - 1;
}

static void enter(Symbols *symbols, void *key, uint32_t index) {
  g_hash_table_insert(symbols->index, key, GUINT_TO_POINTER(index + 1));
}

static void chain(Symbols *symbols, void *key, uint32_t index, int32_t *next) {
  next[index] = look_up(symbols, key);
  enter(symbols, key, index);
}

static uint32_t language_of(const Unit *unit) {
  return unit->summary.outline.head.at->language;
}

static size_t number_of(const Symbols *symbols, const Unit *unit) {
  return unit - symbols->project->units;
}

// `__init__.py`, `mod.rs` and `lib.rs` go by their folder's name.
static void index_path(Symbols *symbols, const Unit *unit) {
  g_autofree char *path = g_strdup(unit->file->path);
  char *suffix = strrchr(path, '.'), *rest = path;
  if (suffix) *suffix = '\0';
  NameHash module = 0;
  for (char *part; (part = strsep(&rest, "/"));) {
    if (!strcmp(part, "__init__") || !strcmp(part, "mod") || !strcmp(part, "lib")) continue;
    module = name_hash(part);
    enter(symbols, key(rest ? KEY_FOLDER : KEY_MODULE, 0, module), 0);
  }
  symbols->module_names[number_of(symbols, unit)] = module;
}

static void index_functions(Symbols *symbols, const Unit *unit) {
  const Outline *outline = &unit->summary.outline;
  int32_t *next_method = symbols->project->next_of_name;
  for (size_t i = outline->functions.count; i-- > 1;) {
    const Function *function = &outline->functions.at[i];
    uint32_t index = unit->first_function + i;
    if (function->role == FUNCTION_ABSENT || function->is_nested) continue;
    if (function->class == NONE) {
      enter(symbols, key(KEY_FUNCTION_IN_FILE, number_of(symbols, unit), function->name), index);
      chain(symbols, key(KEY_FUNCTION, language_of(unit), function->name), index,
            symbols->next_function);
    } else {
      enter(symbols, key(KEY_METHOD, unit->first_class + function->class, function->name), index);
      if (language_of(unit) != LANGUAGE_PYTHON)
        enter(symbols,
              key(KEY_METHOD_ELSEWHERE, outline->classes.at[function->class].name, function->name),
              index);
      chain(symbols, key(KEY_ANY_METHOD, language_of(unit), function->name), index, next_method);
      symbols->namesakes[index] =
          1 + (next_method[index] == NONE ? 0 : symbols->namesakes[next_method[index]]);
    }
  }
}

static void index_classes(Symbols *symbols, Unit *unit) {
  for (size_t i = 0; i < unit->summary.outline.classes.count; i++) {
    uint32_t index = unit->first_class + i;
    NameHash name = unit->summary.outline.classes.at[i].name;
    symbols->classes[index].unit = unit;
    enter(symbols, key(KEY_CLASS_IN_FILE, number_of(symbols, unit), name), index);
    chain(symbols, key(KEY_CLASS, language_of(unit), name), index, symbols->next_class);
  }
}

static size_t closeness(const Symbols *symbols, const Unit *from, const Unit *to, NameHash module) {
  size_t shared = 0;
  while (from->file->path[shared] && from->file->path[shared] == to->file->path[shared]) shared++;
  return 1 + shared + (symbols->module_names[number_of(symbols, to)] == module ? PATH_MAX : 0);
}

static int32_t find_nearest(const Symbols *symbols, const Unit *from, NameHash name,
                            NameHash module, bool is_class) {
  int32_t best = look_up(symbols, key(is_class ? KEY_CLASS_IN_FILE : KEY_FUNCTION_IN_FILE,
                                      number_of(symbols, from), name));
  if (best != NONE && module == 0) return best;
  const int32_t *next = is_class ? symbols->next_class : symbols->next_function;
  int32_t index =
      look_up(symbols, key(is_class ? KEY_CLASS : KEY_FUNCTION, language_of(from), name));
  size_t best_closeness = 0;
  for (int tried = 0; index != NONE && tried < MOST_NAMESAKES; index = next[index], tried++) {
    const Unit *unit =
        is_class ? symbols->classes[index].unit : symbols->project->unit_of_function[index];
    size_t own = unit == from ? 0 : closeness(symbols, from, unit, module);
    if (own <= best_closeness) continue;
    best = index;
    best_closeness = own;
  }
  return best;
}

int32_t find_function(const Symbols *symbols, const Unit *from, NameHash name, NameHash module) {
  return find_nearest(symbols, from, name, module, false);
}

int32_t find_class(const Symbols *symbols, const Unit *from, NameHash name, NameHash module) {
  return name ? find_nearest(symbols, from, name, module, true) : NONE;
}

static void add_ancestor(ClassInfo *info, int32_t ancestor) {
  for (int i = 0; i < info->ancestor_count; i++) {
    if (info->ancestors[i] == ancestor) return;
  }
  if (info->ancestor_count < MOST_ANCESTORS) info->ancestors[info->ancestor_count++] = ancestor;
}

// Breadth first, which for the usual mixins is Python's order.
static void find_ancestors(Symbols *symbols, int32_t index) {
  ClassInfo *info = &symbols->classes[index];
  add_ancestor(info, index);
  for (int i = 0; i < info->ancestor_count; i++) {
    const Unit *unit = symbols->classes[info->ancestors[i]].unit;
    g_assert(unit);
    const Outline *outline = &unit->summary.outline;
    const Class *class = &outline->classes.at[info->ancestors[i] - unit->first_class];
    for (uint32_t b = 0; b < class->base_count; b++) {
      int32_t base = find_class(symbols, unit, outline->bases.at[class->first_base + b], 0);
      if (base == NONE || base == index) continue;
      symbols->classes[base].is_base = true;
      add_ancestor(info, base);
    }
  }
}

static void index_base_attributes(Symbols *symbols, const Unit *unit) {
  for (size_t i = 0; i < unit->summary.outline.attributes.count; i++) {
    const Attribute *attribute = &unit->summary.outline.attributes.at[i];
    if (attribute->class == NONE || !symbols->classes[unit->first_class + attribute->class].is_base)
      continue;
    enter(symbols, key(KEY_ATTRIBUTE, unit->first_class + attribute->class, attribute->name), i);
    enter(symbols, key(KEY_ANY_ATTRIBUTE, 0, attribute->name), 0);
  }
}

Symbols symbols_index(Project *project) {
  Symbols symbols = {
      .project = project,
      .classes = g_new0(ClassInfo, project->class_count),
      .module_names = g_new(NameHash, project->unit_count),
      .next_function = g_new(int32_t, project->function_count),
      .next_class = g_new(int32_t, project->class_count),
      .namesakes = g_new(uint32_t, project->function_count),
      .index = g_hash_table_new(NULL, NULL),
  };
  for (size_t i = project->unit_count; i-- > 0;) {
    Unit *unit = &project->units[i];
    if (unit->summary.outline.functions.count == 0) continue;
    index_path(&symbols, unit);
    index_functions(&symbols, unit);
    index_classes(&symbols, unit);
  }
  for (uint32_t i = 0; i < project->class_count; i++) find_ancestors(&symbols, (int32_t)i);
  for (size_t i = 0; i < project->unit_count; i++)
    index_base_attributes(&symbols, &project->units[i]);
  // The project's own folder may be the package.
  g_autofree char *root = g_path_get_basename(project->request->root);
  enter(&symbols, key(KEY_FOLDER, 0, name_hash(root)), 0);
  return symbols;
}

void symbols_clear(Symbols *symbols) {
  g_free(symbols->classes);
  g_free(symbols->module_names);
  g_free(symbols->next_function);
  g_free(symbols->next_class);
  g_free(symbols->namesakes);
  g_hash_table_unref(symbols->index);
}

int32_t find_method(const Symbols *symbols, int32_t class, int first, NameHash name) {
  for (int i = first; class != NONE && i < symbols->classes[class].ancestor_count; i++) {
    int32_t method = look_up(symbols, key(KEY_METHOD, symbols->classes[class].ancestors[i], name));
    if (method != NONE) return method;
  }
  // In Rust and C++, a type's methods can be in several files.
  const Unit *unit = class != NONE && first == 0 ? symbols->classes[class].unit : NULL;
  if (!unit || language_of(unit) == LANGUAGE_PYTHON) return NONE;
  NameHash type = unit->summary.outline.classes.at[class - unit->first_class].name;
  return look_up(symbols, key(KEY_METHOD_ELSEWHERE, type, name));
}

int32_t find_any_method(const Symbols *symbols, const Unit *from, NameHash name) {
  return look_up(symbols, key(KEY_ANY_METHOD, language_of(from), name));
}

int32_t find_base_attribute(const Symbols *symbols, int32_t class, NameHash name) {
  return look_up(symbols, key(KEY_ATTRIBUTE, class, name));
}

bool any_base_has_attribute(const Symbols *symbols, NameHash name) {
  return look_up(symbols, key(KEY_ANY_ATTRIBUTE, 0, name)) != NONE;
}

bool is_project_folder(const Symbols *symbols, NameHash name) {
  return look_up(symbols, key(KEY_FOLDER, 0, name)) != NONE;
}

bool is_project_module(const Symbols *symbols, NameHash name) {
  return look_up(symbols, key(KEY_MODULE, 0, name)) != NONE;
}
