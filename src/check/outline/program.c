#include "check/outline/program.h"

enum { LARGEST_ALIAS = 24, LONGEST_PATH = 8 };

static NameInfo *name_at(Program *program, const Fact *fact) {
  return &program->names[fact->name];
}

static const ApiRow *find_member(const Program *program, const char *prefix, const char *name) {
  char key[128];
  g_strlcpy(g_stpcpy(key, prefix), name, sizeof key - strlen(prefix));
  return program_usable_row(program, api_find(program->api, key));
}

const NameInfo *program_name(Program *program, const Fact *fact) {
  NameInfo *info = name_at(program, fact);
  if (info->looked_up) return info;
  const char *name = fact_name(program->facts, fact), *dot = strrchr(name, '.');
  info->looked_up = true;
  info->hash = name_hash(name);
  info->classes = name_classes(dot ? dot + 1 : name);
  info->methods = find_member(program, ".", name);
  info->attributes = find_member(program, "@.", name);
  return info;
}

NameClasses program_classes(Program *program, Fact *fact) {
  while (fact_is(fact, FACT_CALL) || fact_is(fact, FACT_INDEX) || fact_is(fact, FACT_UNARY)) {
    fact = fact_first(fact);
  }
  bool is_named = fact_is(fact, FACT_NAME) || fact_is(fact, FACT_ATTRIBUTE);
  return is_named ? program_name(program, fact)->classes : 0;
}

NameClasses program_classes_below(Program *program, Fact *fact) {
  NameClasses classes = 0;
  if (!fact) return 0;
  FOR_EACH_IN_TREE(node, fact) {
    if (node->kind == FACT_NAME || node->kind == FACT_ATTRIBUTE) {
      classes |= program_name(program, node)->classes;
    }
  }
  return classes;
}

Fact *function_head(Fact *function) {
  for (Fact *inner; fact_is(inner = fact_child(function, ROLE_TARGET), FACT_UNARY);) {
    function = inner;
  }
  return function;
}

Fact *function_parameter(Fact *function, const Fact *name) {
  if (!function || name->kind != FACT_NAME) return NULL;
  FOR_EACH_CHILD(parameter, function_head(function)) {
    Fact *bound = parameter->role == ROLE_PARAMETER ? fact_first_name(parameter) : NULL;
    if (bound && bound->name == name->name) return parameter;
  }
  return NULL;
}

// The first parameter of a class method. Elsewhere, as in `def register(cls)`, it is passed.
static bool is_own_class(const Facts *facts, Fact *parameter) {
  Fact *function = parameter - 2;
  if (!fact_named(facts, fact_first_name(parameter), "cls") || function <= facts->root ||
      function->kind != FACT_FUNCTION)
    return false;
  for (Fact *decorator = function - 1; decorator->kind == FACT_DECORATOR; decorator--) {
    if (fact_text_contains(facts, decorator, "class")) return true;
  }
  return g_str_has_prefix(fact_name(facts, function + 1), "__");
}

bool is_passed_parameter(const Facts *facts, Fact *parameter) {
  if (parameter->role != ROLE_PARAMETER) return false;
  Fact *name = fact_first_name(parameter);
  bool is_spread = parameter->kind == FACT_SPREAD || fact_is(fact_first(parameter), FACT_SPREAD);
  // PyTorch gives an autograd function its context, as Python gives a method its object.
  bool is_context =
      facts->language == LANGUAGE_PYTHON && fact_named(facts, name, "ctx") &&
      (fact_named(facts, parameter - 1, "forward") || fact_named(facts, parameter - 1, "backward"));
  return !is_spread && !is_context && !fact_is_self(facts, name) && !is_own_class(facts, parameter);
}

const ApiRow *program_usable_row(const Program *program, const ApiRow *row) {
  Language language = program->facts->language;
  for (; row; row = row->next) {
    // In Python a value can come from a library that the file never names.
    bool is_used = language == LANGUAGE_PYTHON || program->libraries >> row->library & 1;
    if (is_used && api_row_is_for(program->api, row, language)) break;
  }
  return row;
}

// Tries "a.b.*", then "a.*", for "a.b.c".
static const ApiRow *find_namespace(const Program *program, const char *prefix, const char *path) {
  char key[128];
  g_strlcpy(key, path, sizeof key - 2);
  for (char *dot; (dot = strrchr(key, '.')); *dot = '\0') {
    g_stpcpy(dot, ".*");
    const ApiRow *row = find_member(program, prefix, key);
    if (row) return row;
  }
  return NULL;
}

static const char *after_dot(const char *path) {
  const char *dot = strchr(path, '.');
  return dot ? dot + 1 : NULL;
}

const ApiRow *program_find_path(const Program *program, const char *prefix, const char *path) {
  // Crates re-export under many names, so the end of a path is what counts. In Python it is so
  // only for types, and for the user's own rows.
  bool by_suffix = program->facts->language != LANGUAGE_PYTHON || *prefix == ':';
  for (const char *rest = path; rest; rest = after_dot(rest)) {
    const ApiRow *row = find_member(program, prefix, rest);
    if (row && (rest == path || by_suffix || row->library == LIBRARY_USER)) return row;
  }
  return find_namespace(program, prefix, path);
}

void program_expand(const Program *program, const char *name, GString *path) {
  size_t first = strcspn(name, ".");
  g_string_append_len(g_string_truncate(path, 0), name, (gssize)first);
  const char *import = g_hash_table_lookup(program->imports, path->str);
  if (import) g_string_assign(path, import);
  g_string_append(path, name + first);
}

bool program_path(Program *program, Fact *fact, GString *path) {
  Fact *root = fact;
  while (root->kind == FACT_ATTRIBUTE && root->size > 1 && root - fact < LONGEST_PATH) root++;
  if (root->kind != FACT_NAME) return false;
  const char *name = fact_name(program->facts, root), *import = name_at(program, root)->import;
  if (root != fact && (!import || program->facts->language != LANGUAGE_PYTHON)) return false;
  if (strchr(name, '.')) {
    program_expand(program, name, path);
  } else {
    g_string_assign(path, import ? import : name);
  }
  while (root-- != fact) {
    g_string_append_c(path, '.');
    g_string_append(path, fact_name(program->facts, root));
  }
  return true;
}

const ApiRow *program_call_row(Program *program, Fact *call, GString *path) {
  Fact *callee = fact_is(call, FACT_CALL) ? fact_first(call) : NULL;
  if (!callee) return NULL;
  const ApiRow *row =
      program_path(program, callee, path) ? program_find_path(program, "", path->str) : NULL;
  return row || callee->kind != FACT_ATTRIBUTE ? row : program_name(program, callee)->methods;
}

Fact *program_container(Program *program, Fact *part) {
  for (;;) {
    bool is_method = part->kind == FACT_CALL && part->size > 2 && part[1].kind == FACT_ATTRIBUTE;
    const ApiRow *row = is_method ? program_name(program, part + 1)->methods : NULL;
    if (row && row->effect == EFFECT_APPEND && row->result == RESULT_ELEMENT) {
      part += 2;
    } else if (part->kind == FACT_INDEX && part->size > 1) {
      part++;
    } else {
      return part;
    }
  }
}

// As a whole word, or the start of one such as "torchvision".
static bool mentions(const Facts *facts, const char *word) {
  const char *end = facts->text + facts->size;
  for (const char *at = facts->text; (at = memmem(at, end - at, word, strlen(word))); at++) {
    if (at == facts->text || !g_ascii_isalnum(at[-1])) return true;
  }
  return false;
}

static gboolean is_from_package(G_GNUC_UNUSED void *name, void *path, void *package) {
  return g_str_has_prefix(path, package);
}

static bool uses_library(const Program *program, const LibraryInfo *library) {
  if (!library->mentions[0]) return true;
  for (const char *const *word = library->mentions; *word; word++) {
    bool is_found =
        program->facts->language == LANGUAGE_PYTHON
            ? g_hash_table_find(program->imports, is_from_package, (void *)*word) != NULL
            : mentions(program->facts, *word);
    if (is_found) return true;
  }
  return false;
}

static void find_libraries(Program *program) {
  const Facts *facts = program->facts;
  for (Library library = 0; library < LIBRARY_COUNT; library++) {
    const LibraryInfo *info = &LIBRARY_INFO[library];
    if (!(info->languages >> facts->language & 1)) continue;
    if (info->has_gpu_arrays && !program->array_library) program->array_library = library;
    if (!uses_library(program, info)) continue;
    program->libraries |= 1U << library;
    if (!info->has_gpu_arrays || program->uses_gpu_arrays) continue;
    program->uses_gpu_arrays = true;
    program->array_library = library;
  }
}

// `wait = torch.cuda.synchronize` is as good as an import. So is `… if on_gpu else lambda: None`.
static void note_alias(Program *program, Fact *assignment, GString *path) {
  Fact *name = fact_first(assignment), *value = fact_last(assignment);
  if (!fact_is(name, FACT_NAME)) return;
  bool is_choice = fact_is(value, FACT_IF) && program->facts->language == LANGUAGE_PYTHON;
  if (is_choice) {
    Fact *taken = fact_child(value, ROLE_BODY), *otherwise = fact_child(value, ROLE_ELSE);
    value = fact_is(taken, FACT_LAMBDA)       ? otherwise
            : fact_is(otherwise, FACT_LAMBDA) ? taken
                                              : NULL;
  }
  bool is_path = fact_is(value, FACT_ATTRIBUTE) || (is_choice && fact_is(value, FACT_NAME));
  const ApiRow *row =
      is_path && program_path(program, value, path) ? api_find(program->api, path->str) : NULL;
  if (!row || row->effect == EFFECT_NONE) return;
  name_at(program, name)->import = g_string_chunk_insert(program->facts->name_storage, path->str);
  name_at(program, name)->is_choice = is_choice;
}

// `xp = cupy.get_array_module(x)` is CuPy, but for those who pass NumPy's arrays.
static void note_array_module(Program *program, Fact *assignment, GString *path) {
  Fact *name = fact_first(assignment), *value = fact_last(assignment);
  if (!fact_is(name, FACT_NAME) || !fact_is(value, FACT_CALL) || value->size < 2 ||
      !program_path(program, value + 1, path))
    return;
  const ApiRow *row = api_find(program->api, path->str);
  if (!row || !row_has(row, TRAIT_PICKS_LIBRARY)) return;
  name_at(program, name)->import = LIBRARY_INFO[row->library].name;
  name_at(program, name)->is_choice = true;
}

static void add_import(Program *program, Fact *name, const char *path) {
  if (name_at(program, name)->import) return;
  name_at(program, name)->import = path;
  g_hash_table_insert(program->imports, (void *)fact_name(program->facts, name), (void *)path);
}

// `using Vector = thrust::device_vector<float>;`, for a type whose arguments say nothing more.
static void note_type_alias(Program *program, Fact *alias) {
  Fact *name = fact_child(alias, ROLE_TARGET), *type = fact_child(alias, ROLE_VALUE);
  if (fact_is(type, FACT_OTHER) && type->size == 2) type++;
  if (!fact_is(name, FACT_NAME) || !fact_is(type, FACT_NAME)) return;
  const char *path = fact_name(program->facts, type);
  const ApiRow *row = NULL;
  for (const char *rest = path; rest && !row; rest = after_dot(rest)) {
    g_autofree char *key = g_strconcat(":", rest, NULL);
    row = api_find(program->api, key);
  }
  if (row && api_fixed_value(row, 0).kind == KIND_ARRAY) add_import(program, name, path);
}

static void find_imports(Program *program) {
  g_autoptr(GString) path = g_string_new("");
  // libtorch has one set of functions under two names.
  if (program->facts->language == LANGUAGE_CUDA)
    g_hash_table_insert(program->imports, "at", "torch");
  FOR_EACH_IN_TREE(fact, program->facts->root) {
    if (fact->kind == FACT_ASSIGN && fact->size <= LARGEST_ALIAS) {
      note_alias(program, fact, path);
      note_array_module(program, fact, path);
    }
    if (fact->kind == FACT_OTHER && fact->name && fact_named(program->facts, fact, "typedef"))
      note_type_alias(program, fact);
    if (fact->kind == FACT_IMPORT && fact->name)
      add_import(program, fact, fact_name(program->facts, fact_first(fact)));
  }
}

Program *program_new(Facts *facts, const Api *api) {
  Program *program = g_new(Program, 1);
  *program = (Program){.facts = facts,
                       .api = api,
                       .default_place = PLACE_HOST,
                       .names = g_new0(NameInfo, facts->names->len),
                       .imports = g_hash_table_new(g_str_hash, g_str_equal),
                       .types = g_array_new(FALSE, FALSE, sizeof(Value)),
                       .branches = g_array_new(FALSE, TRUE, sizeof(BranchRegions)),
                       .tasks = g_ptr_array_new()};
  g_ptr_array_add(program->tasks, facts->root);
  find_imports(program);
  find_libraries(program);
  return program;
}

void program_free(Program *program) {
  facts_free(program->facts);
  g_hash_table_unref(program->imports);
  g_array_unref(program->types);
  g_array_unref(program->branches);
  g_ptr_array_unref(program->tasks);
  g_free(program->names);
  g_free(program);
}
