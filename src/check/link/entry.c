// `--entry`: which functions one program uses. A method counts only if the program makes an object
// of its class, and then so do the methods of that class that a framework calls. A parameter holds
// what any program in the project passes, so Python's code counts only if this one imports it.
#include "check/link/linker.h"
#include "report/error.h"

typedef struct {
  Linker *linker;
  Project *project;
  bool *is_used, *is_wanted;  // by function: wanted ones wait for their class
  bool *is_made;              // by class
  bool *is_called;            // by class: the program calls it, or a subclass, to make an object
  bool *is_imported;          // by unit
  bool *loads;                // by function: it imports a module that is named at run time
  bool may_import_any;        // the program uses such a function
  bool has_more_files;        // than when its functions were last followed
  GArray *calls;              // the edges that are
  Lists edges, makes, constructs, methods;
  GArray *queue;
} Search;

static uint32_t class_of(const Search *search, uint32_t function) {
  return project_function(search->project, function)->class == NONE
             ? search->project->class_count
             : class_of_method(search->linker, function);
}

static void use(Search *search, uint32_t function) {
  if (search->is_used[function]) return;
  search->is_used[function] = true;
  g_array_append_val(search->queue, function);
}

// Importing a file runs its own code, and that of the files that it imports.
static void import(Search *search, const Unit *unit) {
  if (!unit || search->is_imported[unit - search->project->units]) return;
  search->is_imported[unit - search->project->units] = true;
  search->has_more_files = true;
  if (unit->summary.outline.functions.count > 0) use(search, unit->first_function);
}

static void make(Search *search, uint32_t class) {
  for (uint32_t i = 0; i < search->linker->classes[class].ancestors.count; i++) {
    uint32_t ancestor = ancestor_at(search->linker, class, i);
    if (search->is_made[ancestor]) continue;
    import(search, search->linker->classes[ancestor].unit);
    search->is_made[ancestor] = true;
    FOR_EACH_LISTED(method, search->methods, ancestor) {
      if (search->is_wanted[*method] || search->project->links[*method].root ||
          project_function(search->project, *method)->role == FUNCTION_ENTRY)
        use(search, *method);
    }
  }
}

static bool is_present(const Search *search, const Unit *unit) {
  return search->may_import_any || unit_language(unit) != LANGUAGE_PYTHON ||
         search->is_imported[unit - search->project->units];
}

static void follow(Search *search, uint32_t function) {
  Linker *linker = search->linker;
  const Unit *unit = search->project->unit_of_function[function];
  import(search, unit);
  if (search->loads[function] && !search->may_import_any)
    search->may_import_any = search->has_more_files = true;
  for (uint32_t i = 0; function == unit->first_function && i < unit->summary.outline.terms.count;
       i++) {
    FOR_EACH_OBJECT(linker, found, unit->first_term + i) {
      if (object_kind(found) == OBJECT_MODULE)
        import(search, AT(linker, modules, Module, object_index(found))->unit);
    }
  }
  FOR_EACH_LISTED(class, search->makes, function) {
    if (is_present(search, linker->classes[*class].unit)) make(search, *class);
  }
  FOR_EACH_LISTED(class, search->constructs, function) {
    if (!is_present(search, linker->classes[*class].unit)) continue;
    for (uint32_t i = 0; i < linker->classes[*class].ancestors.count; i++)
      search->is_called[ancestor_at(linker, *class, i)] = true;
  }
  FOR_EACH_LISTED(index, search->edges, function) {
    const Edge *edge = &g_array_index(search->calls, Edge, *index);
    uint32_t count;
    const uint32_t *callees = edge_callees(search->project, edge, &count);
    for (uint32_t i = 0; i < count; i++) {
      search->is_wanted[callees[i]] = true;
      bool is_certain =
          edge->kind == EDGE_SURE || edge->kind == EDGE_NAMED || edge->kind == EDGE_PASSED;
      bool may_run = is_certain || search->is_made[class_of(search, callees[i])];
      if (may_run && is_present(search, search->project->unit_of_function[callees[i]]))
        use(search, callees[i]);
    }
  }
}

static bool is_ancestor(const Search *search, uint32_t ancestor, uint32_t class) {
  return class < search->project->class_count && class_descends(search->linker, class, ancestor);
}

// The edges of one call. Its object is made out of sight if it may be of several classes, and the
// program makes none of them but their common base.
static bool is_made_out_of_sight(const Search *search, const Edge *first, const Edge *end) {
  uint32_t own = class_of(search, first->caller);
  for (const Edge *edge = first; edge < end; edge++) {
    if (edge->kind != EDGE_POSSIBLE && edge->kind != EDGE_REMOTE) return false;
    uint32_t class = class_of(search, edge->callee);
    if (is_ancestor(search, own, class)) return false;
    if (!search->is_made[class]) continue;
    if (class == search->project->class_count || search->is_called[class]) return false;
    for (const Edge *other = first; other < end; other++) {
      if (!is_ancestor(search, class, class_of(search, other->callee))) return false;
    }
  }
  return end - first > 1;
}

// Nothing is known of the call's object, and the program makes no class with such a method. Those
// that override another of them are a family, of which it may load any.
static void add_family(const Search *search, const Edge *edge, GArray *classes) {
  uint32_t count;
  const uint32_t *methods = edge_callees(search->project, edge, &count);
  for (uint32_t i = 0; i < count; i++) {
    if (search->is_made[class_of(search, methods[i])]) return;
  }
  for (uint32_t i = 0; i < count; i++) {
    uint32_t class = class_of(search, methods[i]), j = 0;
    while (j < count && (j == i || !is_ancestor(search, class_of(search, methods[j]), class))) j++;
    if (j < count) g_array_append_val(classes, class);
  }
}

// A configuration may name the class, as with `import_module(name)`. It may then be any of them.
static void make_unseen(Search *search) {
  const GArray *edges = search->calls;
  g_autoptr(GArray) classes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (guint i = 0, next; i < edges->len; i = next) {
    const Edge *first = &g_array_index(edges, Edge, i);
    for (next = i + 1; next < edges->len && first[next - i].caller == first->caller &&
                       first[next - i].site == first->site;)
      next++;
    if (!search->is_used[first->caller]) continue;
    if (first->kind == EDGE_BY_NAME && search->may_import_any) add_family(search, first, classes);
    if (!is_made_out_of_sight(search, first, first + (next - i))) continue;
    for (guint j = 0; j < next - i; j++)
      g_array_append_val(classes, (uint32_t[]){class_of(search, first[j].callee)}[0]);
  }
  for (guint i = 0; i < classes->len; i++) make(search, g_array_index(classes, uint32_t, i));
}

// Another file's `if __name__ == "__main__"` does not run.
static bool is_run(const Project *project, const Unit *unit, int32_t region) {
  const Region *regions = unit->summary.outline.regions.at;
  if (unit == project->unit_of_function[project->entry] &&
      project->entry == (int32_t)unit->first_function)
    return true;
  while (regions[region].function == 0 && region > 0 && regions[region].kind != REGION_SCRIPT)
    region = regions[region].parent;
  return regions[region].kind != REGION_SCRIPT;
}

static void note_classes(const Linker *linker, uint32_t node, uint32_t caller, GArray *makes) {
  FOR_EACH_OBJECT(linker, found, node) {
    if (object_kind(found) == OBJECT_CLASS)
      g_array_append_val(makes, ((Flow){caller, object_index(found)}));
  }
}

// A class is made where it is called, and perhaps where a method of the class itself is, as in
// `Model.from_pretrained()`, or where it is handed on.
static Lists find_makes(const Linker *linker, bool only_called) {
  g_autoptr(GArray) makes = g_array_new(FALSE, FALSE, sizeof(Flow));
  for (uint32_t i = 0; i < linker->project->call_count; i++) {
    const Unit *unit = linker->unit_of_call[i];
    const Call *call = call_at(linker, i);
    uint32_t caller = function_at_region(unit, call->region);
    if (!is_run(linker->project, unit, call->region)) continue;
    note_classes(linker, unit->first_term + call->callee, caller, makes);
    if (!only_called)
      note_classes(linker, linker->owner_of_term[unit->first_term + call->callee], caller, makes);
  }
  return lists_of_flows(linker->project->function_count, makes, false);
}

static bool *find_loaders(const Linker *linker) {
  bool *loads = g_new0(bool, linker->project->function_count + 1);
  for (uint32_t i = 0; i < linker->project->call_count; i++) {
    const Unit *unit = linker->unit_of_call[i];
    const Call *call = call_at(linker, i);
    if (loads_code(unit->summary.outline.terms.at[call->callee].name))
      loads[function_at_region(unit, call->region)] = true;
  }
  return loads;
}

// When all that is used has been followed.
static void widen(Search *search) {
  guint count = search->queue->len;
  bool looks_again = search->has_more_files;
  search->has_more_files = false;
  for (guint i = 0; looks_again && i < count; i++)
    follow(search, g_array_index(search->queue, uint32_t, i));
  if (search->queue->len == count) make_unseen(search);
}

static bool find_entry(Project *project, GError **error) {
  const CheckRequest *request = project->request;
  const Unit *unit = project_find_unit(project, request->entry_path);
  if (!unit || unit->summary.outline.functions.count == 0)
    return error_set(error, "the entry %s has no code that is checked", request->entry_path);
  for (uint32_t i = 0; i < unit->summary.outline.functions.count && project->entry == NONE; i++) {
    const Function *function = &unit->summary.outline.functions.at[i];
    const char *wanted = request->entry_function;
    bool is_it = wanted ? function->name == name_hash(wanted) ||
                              g_str_equal(project_title(project, unit->first_function + i), wanted)
                 : unit_language(unit) == LANGUAGE_PYTHON ? i == 0
                                                          : function->is_main;
    if (is_it) project->entry = (int32_t)(unit->first_function + i);
  }
  return project->entry != NONE ||
         error_set(error, "the entry %s has no function '%s'", request->entry_path,
                   request->entry_function ? request->entry_function : "main");
}

bool limit_to_entry(Linker *linker, GError **error) {
  Project *project = linker->project;
  if (!find_entry(project, error)) return false;
  guint kept = 0;
  g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(Edge));
  for (guint i = 0; i < project->edges->len; i++) {
    Edge edge = g_array_index(project->edges, Edge, i);
    if (!is_run(project, project->unit_of_function[edge.caller], edge.region)) continue;
    g_array_index(project->edges, Edge, kept++) = edge;
    if (edge_is_call(&edge)) g_array_append_val(calls, edge);
  }
  g_array_set_size(project->edges, kept);

  g_autofree bool *flags =
      g_new0(bool, 2 * project->function_count + project->class_count + 1 + project->unit_count);
  g_autofree uint32_t *classes = g_new(uint32_t, project->function_count);
  g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  Search search = {linker,
                   project,
                   .is_used = flags,
                   .is_wanted = flags + project->function_count,
                   .is_imported = flags + 2 * (size_t)project->function_count,
                   .calls = calls,
                   .queue = queue};
  search.is_made = search.is_imported + project->unit_count;
  search.is_made[project->class_count] = true;
  g_autofree bool *is_called = g_new0(bool, project->class_count + 1);
  search.is_called = is_called;
  g_autofree bool *loads = find_loaders(linker);
  search.loads = loads;
  for (uint32_t i = 0; i < project->function_count; i++) classes[i] = class_of(&search, i);
  search.edges = LISTS_OF(project->function_count, calls, Edge, caller);
  search.makes = find_makes(linker, false);
  search.constructs = find_makes(linker, true);
  search.methods =
      lists_new(project->class_count + 1, project->function_count, sizeof *classes, classes, NULL);

  use(&search, project->entry);
  if (classes[project->entry] < project->class_count) make(&search, classes[project->entry]);
  // A server's routes are registered by its own file.
  for (guint i = 0; i < queue->len; i++) {
    uint32_t function = g_array_index(queue, uint32_t, i);
    follow(&search, function);
    const Unit *unit = project->unit_of_function[function];
    for (uint32_t j = 1;
         function == unit->first_function && j < unit->summary.outline.functions.count; j++) {
      if (unit->summary.outline.functions.at[j].root == ROOT_REQUEST) use(&search, function + j);
    }
    if (i + 1 == queue->len) widen(&search);
  }
  for (uint32_t i = 0; i < project->function_count; i++)
    project->links[i].is_out_of_use = !search.is_used[i];
  lists_clear(&search.edges);
  lists_clear(&search.makes);
  lists_clear(&search.constructs);
  lists_clear(&search.methods);
  return true;
}
