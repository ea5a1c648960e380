// The project's folders and files as a tree of modules, and where a name from another file is.
#include "check/link/linker.h"

enum { ROOT_MODULE = 1 };

static Module *module_at(const Linker *linker, uint32_t index) {
  return AT(linker, modules, Module, index);
}

uint32_t find_child(const Linker *linker, uint32_t module, NameHash name) {
  return map_get(&linker->index, map_key(KEY_CHILD, module, name));
}

bool is_module_name(const Linker *linker, NameHash name) {
  return map_get(&linker->index, map_key(KEY_MODULE_NAME, 0, name)) != 0;
}

static uint32_t add_child(Linker *linker, uint32_t parent, NameHash key, char *name) {
  uint32_t index = find_child(linker, parent, key);
  if (index) return index;
  index = *map_at(&linker->index, map_key(KEY_CHILD, parent, key)) = linker->modules.len;
  Module module = {parent, module_at(linker, parent)->depth + 1,
                   .name = name_hash(g_strdelimit(name, "-", '_')), .key = key};
  uint32_t *first = map_at(&linker->index, map_key(KEY_MODULE_NAME, 0, module.name));
  module.next_namesake = *first;
  *first = index;
  VECTOR_ADD(&linker->modules, module);
  return index;
}

static uint32_t add_path(Linker *linker, const Unit *unit) {
  g_autofree char *path = g_strdup(unit->file->path);
  char *part = path;
  uint32_t module = ROOT_MODULE;
  for (char *slash; (slash = strchr(part, '/')); part = slash + 1) {
    *slash = '\0';
    NameHash key = name_hash(part);
    module = add_child(linker, module, key, part);
  }
  if (strcmp(part, "__init__.py") == 0 || strcmp(part, "mod.rs") == 0) return module;
  NameHash whole = name_hash(part);
  bool is_importable = g_str_has_suffix(part, ".py");
  part[strcspn(part, ".")] = '\0';
  NameHash key = is_importable ? name_hash(part) : whole;
  uint32_t file = add_child(linker, module, key, part);
  return module_at(linker, file)->unit ? add_child(linker, module, whole, part) : file;
}

void index_modules(Linker *linker) {
  g_autofree char *root = g_path_get_basename(linker->project->request->root);
  VECTOR_ADD(&linker->modules, (Module){0});
  NameHash key = name_hash(root);
  add_child(linker, 0, key, root);
  FOR_EACH_UNIT(unit, linker->project) {
    uint32_t module = add_path(linker, unit);
    unit->module = module;
    module_at(linker, module)->unit = unit;
    if (unit_language(unit) == LANGUAGE_PYTHON || unit->is_removed) continue;
    // What a header has for itself, every file that includes it has.
    bool is_header = strpbrk(strrchr(unit->file->path, '.') ?: "", "hi");
    FOR_EACH_IN(Term, term, unit->summary.outline.terms) {
      if (term->kind != TERM_GLOBAL || !term->is_assigned) continue;
      if (term->is_private && !is_header) {
        *map_at(&linker->index, map_key(KEY_PRIVATE, module, term->name)) = true;
        continue;
      }
      add_listed(linker,
                 map_at(&linker->index, map_key(KEY_DEFINERS, unit_language(unit), term->name)),
                 module);
    }
  }
}

static uint32_t shared_depth(const Linker *linker, uint32_t a, uint32_t b) {
  while (a != b) {
    uint32_t *deeper = module_at(linker, a)->depth > module_at(linker, b)->depth ? &a : &b;
    *deeper = module_at(linker, *deeper)->parent;
  }
  return module_at(linker, a)->depth;
}

uint32_t closeness(const Linker *linker, const Unit *a, const Unit *b) {
  return shared_depth(linker, a->module, b->module);
}

static bool is_package(const Linker *linker, uint32_t module) {
  const Unit *unit = module_at(linker, module)->unit;
  return unit && g_str_has_suffix(unit->file->path, "__init__.py");
}

// How well `import name` in a module fits a candidate. Python looks in folders that are not
// packages: as a rule those around the script, or one such as `src` that holds a package.
static uint32_t fit(const Linker *linker, uint32_t from, uint32_t candidate) {
  uint32_t folder = module_at(linker, candidate)->parent;
  uint32_t shared = shared_depth(linker, from, folder);
  bool is_around = shared == module_at(linker, folder)->depth;
  bool is_code = module_at(linker, candidate)->unit != NULL;
  if (candidate == from && !is_package(linker, from)) return 0;
  if (is_package(linker, folder)) return folder == module_at(linker, from)->parent && is_code;
  if (is_package(linker, candidate) || (is_around && is_code)) return 4 + 2 * shared + is_around;
  return is_code ? 0 : is_around ? 3 : module_at(linker, folder)->name == name_hash("src") ? 2 : 0;
}

void find_package(Linker *linker, const Unit *from, const Term *term, uint32_t node) {
  uint32_t module = from->module, best = 0;
  if (term->of > 0) {
    for (uint32_t up = is_package(linker, module); up < term->of && module; up++)
      module = module_at(linker, module)->parent;
    if (module) add_object(linker, node, object_of(OBJECT_MODULE, module));
    return;
  }
  uint32_t first = map_get(&linker->index, map_key(KEY_MODULE_NAME, 0, term->name));
  for (uint32_t at = first; at; at = module_at(linker, at)->next_namesake)
    best = MAX(best, fit(linker, module, at));
  for (uint32_t at = first; at && best; at = module_at(linker, at)->next_namesake) {
    if (fit(linker, module, at) == best) add_object(linker, node, object_of(OBJECT_MODULE, at));
  }
  if (!best) add_object(linker, node, object_of(OBJECT_FOREIGN, 0));
}

static uint32_t nearness(const Linker *linker, uint32_t from, uint32_t module, NameHash hint) {
  enum { IN_HINTED_FOLDER = 1000, IN_HINTED_FILE = 2000 };
  uint32_t depth = shared_depth(linker, from, module);
  for (uint32_t at = module; at && hint; at = module_at(linker, at)->parent) {
    if (module_at(linker, at)->name == hint)
      return depth + (at == module ? IN_HINTED_FILE : IN_HINTED_FOLDER);
  }
  return depth;
}

void find_definers(Linker *linker, const Unit *from, NameHash name, NameHash hint, uint32_t node) {
  uint32_t first = map_get(&linker->index, map_key(KEY_DEFINERS, unit_language(from), name));
  uint32_t module = from->module, best = 0;
  if (map_get(&linker->index, map_key(KEY_PRIVATE, module, name))) {
    add_object(linker, node, object_of(OBJECT_MODULE, module));
    best = nearness(linker, module, module, hint);
  }
  FOR_EACH_LINKED(linker, at, first)
  best = MAX(best, nearness(linker, module, ITEM(linker, at), hint));
  FOR_EACH_LINKED(linker, at, first) {
    if (nearness(linker, module, ITEM(linker, at), hint) == best)
      add_object(linker, node, object_of(OBJECT_MODULE, ITEM(linker, at)));
  }
}
