// What a function's name, class, decorators and path say about how often it runs.
#include <pthread.h>

#include "check/outline/builder.h"

static NameClasses folder_classes(const char *name, GHashTable *folders) {
  _Static_assert(sizeof(NameClasses) <= sizeof(void *), "the table holds them as pointers");
  void *known;
  if (!g_hash_table_lookup_extended(folders, name, NULL, &known))
    g_hash_table_insert(folders, g_strdup(name), known = GSIZE_TO_POINTER(name_classes(name)));
  return GPOINTER_TO_SIZE(known);
}

NameClasses path_classes(const char *path, GHashTable *folders) {
  g_autofree char *copy = g_strdup(path);
  char *suffix = strrchr(copy, '.'), *rest = copy;
  if (suffix) *suffix = '\0';
  // In Python, "cpu" and "metal" are as likely to be the subject of the work as its platform.
  NameClasses platform = language_of_path(path) == LANGUAGE_PYTHON ? 0 : NAMED(OTHER_PLATFORM);
  NameClasses classes = 0;
  for (char *part; (part = strsep(&rest, "/"));) {
    NameClasses names = rest ? folder_classes(part, folders) : name_classes(part);
    classes |= names & (rest ? NAMED(COLD_FOLDER) | NAMED(EXAMPLE_FOLDER) | NAMED(HOST_FOLDER)
                             : NAMED(COLD_FILE));
    if (names & platform && (rest || names & NAMED(OTHER_BACKEND))) classes |= NAMED(COLD_FILE);
  }
  return classes;
}

static GRegex *removing_attribute;

static void compile_removing_attribute(void) {
  const char *pattern =
      "^#\\[(\\w+::)*(test|bench)\\b|^#\\[cfg\\((all\\((.*,)?)?("
      "test\\b|debug_assertions|feature=\"metal\"|not\\((any\\([^)]*)?feature=\"cuda\")";
  removing_attribute = g_regex_new(pattern, 0, 0, NULL);
}

bool decorator_removes(const Facts *facts, const Fact *decorator) {
  if (facts->language != LANGUAGE_RUST) return false;
  g_autoptr(GString) text = g_string_new("");
  for (uint32_t i = decorator->start; i < decorator->end; i++) {
    if (!g_ascii_isspace(facts->text[i]) && facts->text[i] != '!') {
      g_string_append_c(text, facts->text[i]);
    }
  }
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compile_removing_attribute);
  return g_utf8_validate(text->str, -1, NULL) &&
         g_regex_match(removing_attribute, text->str, 0, NULL);
}

static NameClasses class_names(Builder *builder, Fact *class) {
  if (!class) return 0;
  NameClasses classes = program_name(builder->program, class)->classes;
  FOR_EACH_CHILD(base, class) {
    if (base->role == ROLE_ARGUMENT) classes |= program_classes(builder->program, base);
  }
  return classes;
}

bool class_is_test(Builder *builder, Fact *class) {
  return class_names(builder, class) & NAMED(TEST_CLASS);
}

static NameClasses decorator_names(const Facts *facts, Fact *first, const Fact *function) {
  NameClasses classes = 0;
  for (Fact *decorator = first; decorator < function; decorator++) {
    classes |= name_classes(fact_name(facts, decorator));
  }
  return classes;
}

// In C++, `Type::Type` and `~Type`.
static bool is_named_after_class(const Facts *facts, const char *name, const Fact *class) {
  if (facts->language != LANGUAGE_CUDA) return false;
  const char *dot = strrchr(name, '.');
  if (strchr(name, '~') || (class && strcmp(name, fact_name(facts, class)) == 0)) return true;
  size_t size = dot ? strlen(dot + 1) : 0;
  return dot && (size_t)(dot - name) >= size && g_str_has_prefix(dot - size, dot + 1);
}

static bool is_entry(const char *name, NameClasses own, NameClasses class) {
  if (own & NAMED(ENTRY)) return true;
  if (own & NAMED(STEP_METHOD)) return class & NAMED(STEPPER);
  return strcmp(name, "__call__") == 0 && class & NAMED(LOSS);
}

static bool builds_model(Builder *builder, Fact *function) {
  FOR_EACH_CHILD(parameter, function) {
    if (parameter->role == ROLE_PARAMETER &&
        program_classes(builder->program, fact_first(parameter)) & NAMED(BUILDER))
      return true;
  }
  return false;
}

static FunctionRole role_by_name(Builder *builder, Fact *fact, Fact *named, Fact *class) {
  NameClasses own = program_classes(builder->program, named),
              of_class = class_names(builder, class);
  if (own & (NAMED(COLD) | NAMED(OTHER_BACKEND))) return FUNCTION_COLD;
  // Outside Python, `gemm_cpu` is the other half of `gemm_cuda`; `copy_to_cpu` is not.
  if (own & NAMED(OTHER_PLATFORM) && !builds_python(builder) &&
      !fact_text_contains(builder->facts, named, "to_") &&
      !fact_text_contains(builder->facts, named, "To"))
    return FUNCTION_KEPT;
  if (is_entry(fact_name(builder->facts, named), own, of_class)) return FUNCTION_ENTRY;
  // What Python launches is more often a job than a kernel.
  if (named && builds_python(builder) && fact_text_contains(builder->facts, named, "launch"))
    own &= ~NAMED(OPERATOR);
  if (own & (NAMED(OPERATOR) | NAMED(STEP_METHOD))) return FUNCTION_OPERATOR;
  if (own & NAMED(SETUP) || builds_model(builder, fact)) return FUNCTION_SETUP;
  if (of_class & NAMED(SAMPLER)) return FUNCTION_OPERATOR;
  return of_class & NAMED(SETUP_CLASS) ? FUNCTION_SETUP : FUNCTION_PLAIN;
}

static void read_decorators(Builder *builder, Function *function, Fact *first, const Fact *end) {
  for (Fact *decorator = first; decorator < end; decorator++) {
    bool has_arguments = read_decorator(builder, decorator);
    const char *path = builder->path->str, *dot = strrchr(path, '.');
    function->is_property |= g_str_has_suffix(path, "property");
    function->is_setter |= g_str_has_suffix(path, ".setter");
    Root root = root_of_decorator(name_hash(dot ? dot + 1 : path));
    // `@mock.patch("module")` is no route.
    bool has_route = fact_text_contains(builder->facts, decorator, "\"/") ||
                     fact_text_contains(builder->facts, decorator, "'/");
    if (root != ROOT_REQUEST || has_route || !dot || !has_arguments)
      function->root = MAX(function->root, root);
    if (name_classes(path) & NAMED(REGISTRY)) function->is_private = false;
  }
}

// A `test_dataloader` that gives something makes the loader of the test set, and is no test.
static bool gives_loader(NameClasses own, Fact *function) {
  if (!(own & NAMED(LOADER))) return false;
  for (Fact *at = function + 1; at < function + function->size;
       at += at->kind == FACT_FUNCTION ? at->size : 1) {
    if (at->kind == FACT_RETURN && at->size > 1) return true;
  }
  return false;
}

// `TEST(Suite, Case) { … }` parses as a function with no type.
static bool is_test_macro(Builder *builder, Fact *function, const char *name) {
  return builder->facts->language == LANGUAGE_CUDA && !function->name && strstr(name, "TEST") &&
         !fact_child(function, ROLE_TYPE);
}

void read_role(Builder *builder, Function *function, Fact *fact, Fact *decorators,
               const Scope *scope) {
  Fact *named = fact_child(function_head(fact), ROLE_TARGET);
  const char *name = fact_name(builder->facts, named);
  Fact *class = scope->in_class_body ? scope->class_fact : NULL;
  NameClasses own = program_classes(builder->program, named);
  NameClasses decorated = decorator_names(builder->facts, decorators, fact);
  bool is_macro = fact_named(builder->facts, fact, "#");
  function->is_private =
      is_macro || (builds_python(builder) && name[0] == '_' && !g_str_has_suffix(name, "__"));
  function->is_exported = builder->facts->language == LANGUAGE_RUST
                              ? fact_text_starts(builder->facts, fact, "pub")
                              : named && !class && builder->names[named->name].is_exported;
  function->is_constructor =
      own & NAMED(CONSTRUCTOR) || is_named_after_class(builder->facts, name, class);
  function->is_traced = (decorated & NAMED(TRACED)) != 0;
  read_decorators(builder, function, decorators, fact);
  if (scope->imposed != FUNCTION_PLAIN) {
    function->role = scope->imposed;
  } else if ((own & NAMED(TEST) && !gives_loader(own, fact)) ||
             is_test_macro(builder, fact, name)) {
    function->role = FUNCTION_ABSENT;
  } else if (function->is_traced || api_is_configured(builder->program->api, name)) {
    // A wrapper that the user has described is reported where it is called.
    function->role = FUNCTION_OFF;
  } else if (decorated & NAMED(CACHED) || (scope->is_rare && !builds_python(builder))) {
    function->role = FUNCTION_KEPT;
  } else {
    function->role =
        function->is_constructor ? FUNCTION_COLD : role_by_name(builder, fact, named, class);
  }
}
