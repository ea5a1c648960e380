// Records functions and classes.
#include "check/outline/builder.h"

enum { KEY_CLASS = 0 };

uint32_t tuple_parts(Fact *fact) {
  return fact_is(fact, FACT_TUPLE) ? MIN(fact_child_count(fact), MOST_TUPLE_PARTS) : 0;
}

uint32_t take_inputs(Builder *builder, const Scope *scope, uint32_t count) {
  return (BUILT(builder, tasks, Task, scope->task)->input_count += count) - count;
}

uint32_t take_outputs(Builder *builder, const Scope *scope, uint32_t count) {
  return (BUILT(builder, tasks, Task, scope->task)->output_count += count) - count;
}

static uint32_t parts_returned(Fact *body) {
  uint32_t most = 0;
  for (Fact *fact = body; body && fact < body + body->size; fact++) {
    if (fact->kind == FACT_FUNCTION) {
      fact += fact->size - 1;
    } else if (fact->kind == FACT_RETURN) {
      most = MAX(most, tuple_parts(fact_first(fact)));
    }
  }
  return most;
}

// In Rust and C++ a class has its methods in several blocks; in Python each `class` is a new one.
static int32_t class_called(Builder *builder, const char *path) {
  NameHash name = name_hash(strrchr(path, '.') ? strrchr(path, '.') + 1 : path);
  uint32_t *known = map_at(&builder->index, map_key(KEY_CLASS, 0, name));
  if (!*known || builds_python(builder)) {
    g_array_append_val(builder->classes, ((Class){.name = name}));
    *known = builder->classes->len;
  }
  return (int32_t)*known - 1;
}

static void name_function(Builder *builder, Function *function, Fact *named, const Scope *scope) {
  const char *name = fact_name(builder->facts, named), *dot = strrchr(name, '.');
  g_autofree char *owner = dot ? g_strndup(name, dot - name) : NULL;
  g_autofree char *title =
      scope->in_class_body
          ? g_strconcat(fact_name(builder->facts, scope->class_fact), ".", name, NULL)
          : g_strdup(name);
  function->name = name_hash(dot ? dot + 1 : name);
  function->title = strings_add(builder->strings, title, strlen(title));
  function->class = scope->in_class_body ? scope->class
                    : owner              ? class_called(builder, owner)
                                         : NONE;
  function->is_main = strcmp(name, "main") == 0;
}

static void add_parameters(Builder *builder, Fact *head, const Scope *scope) {
  Function *function = BUILT(builder, functions, Function, scope->function);
  function->first_parameter = builder->parameters->len;
  FOR_EACH_CHILD(parameter, head) {
    if (parameter->role != ROLE_PARAMETER) continue;
    Fact *name = fact_first_name(parameter);
    if (!is_passed_parameter(builder->facts, parameter)) {
      bool is_self = fact_is_self(builder->facts, name);
      function->takes_self |= is_self;
      function->is_variadic |= !is_self && !fact_named(builder->facts, name, "cls");
      continue;
    }
    Named named = {hash_of(builder, name), name ? builder->names[name->name].local : 0};
    g_array_append_val(builder->parameters, named);
    function->parameter_count++;
    function->required_count += !fact_child(parameter, ROLE_VALUE);
  }
  function->gathers = function->is_variadic && builds_python(builder);
  function->first_input = take_inputs(builder, scope, function_input_count(function));
}

Scope add_function(Builder *builder, Function function, Fact *fact, Scope scope) {
  if (scope.function == 0) {
    g_array_append_val(builder->tasks, ((Task){.function = (int32_t)builder->functions->len}));
    scope.task = builder->tasks->len - 1;
  }
  function.task = scope.task;
  function.region = (int32_t)builder->regions->len;
  function.first_output = take_outputs(builder, &scope, function.return_count);
  function.returned = add_variable(builder);
  g_array_append_val(builder->functions, function);
  scope.function = (int32_t)builder->functions->len - 1;
  scope.is_absent = function.role == FUNCTION_ABSENT;
  scope.is_rare = false;
  scope.counter = 0;
  if (function.role >= FUNCTION_OFF) scope.imposed = function.role;
  return add_region(builder, scope, REGION_FUNCTION, fact->start, fact->end);
}

// With all the overloads of its name so far.
static void note_linkage(Builder *builder, Fact *function, NameHash name, const Scope *scope) {
  if (builder->facts->language != LANGUAGE_CUDA) return;
  TermRef global = add_term(builder, TERM_GLOBAL, 0, name);
  Term *term = BUILT(builder, terms, Term, global);
  term->is_private = (term->is_private || !term->is_assigned) && !function->name &&
                     (scope->is_nameless || fact_text_starts(builder->facts, function, "static "));
}

static void define_function(Builder *builder, const Function *function, Fact *named, TermRef term,
                            const Scope *scope) {
  if (!named || function->role == FUNCTION_ABSENT) return;
  TermRef name = function->class == NONE
                     ? term_defined(builder, named, scope)
                     : add_term(builder, TERM_MEMBER,
                                add_term(builder, TERM_CLASS, function->class, 0), function->name);
  BUILT(builder, terms, Term, name)->is_assigned = true;
  add_alias(builder, name, term);
  bool is_in_doubt = builder->facts->has_syntax_errors && !builds_python(builder);
  NameHash space = is_in_doubt ? UNKNOWN_SPACE : scope->space;
  if (!space || function->class != NONE || scope->function != 0) return;
  name = add_term(builder, TERM_GLOBAL, 0, name_within(space, function->name));
  BUILT(builder, terms, Term, name)->is_assigned = true;
  add_alias(builder, name, term);
}

static uint32_t batch_index(Builder *builder, const Function *function, Fact *fact) {
  if (function->class == NONE || !builds_python(builder) || !takes_batch_index(function->name))
    return 0;
  bool follows_batch = false;
  FOR_EACH_CHILD(parameter, fact) {
    Fact *name = parameter->role == ROLE_PARAMETER ? fact_first_name(parameter) : NULL;
    if (!name) continue;
    if (follows_batch || program_classes(builder->program, name) & NAMED(COUNTER))
      return name->name;
    follows_batch = g_str_has_suffix(fact_name(builder->facts, name), "batch");
  }
  return 0;
}

void walk_function(Builder *builder, Fact *fact, Fact *decorators, Scope scope) {
  Fact *head = function_head(fact), *named = fact_child(head, ROLE_TARGET);
  Fact *body = fact_child(fact, ROLE_BODY);
  Function function = {.return_count = 1 + parts_returned(body)};
  name_function(builder, &function, named, &scope);
  read_role(builder, &function, fact, decorators, &scope);
  fact->link = builder->functions->len;
  bool is_lambda = fact_is_lambda(fact);
  if (is_lambda) {
    function.title = strings_add(builder->strings, "lambda", strlen("lambda"));
    function.is_private = true;
    function.is_variadic =
        builder->facts->language == LANGUAGE_CUDA;  // its parameters were not kept
  }
  TermRef term = add_term(builder, TERM_FUNCTION, fact->link, 0);
  if (named && function.class == NONE) note_linkage(builder, fact, function.name, &scope);
  define_function(builder, &function, named, term, &scope);
  outline_decorators(builder, decorators, fact, term, &scope);
  if (scope.in_step_loop) add_callback(builder, (Callback){term, .call = NONE}, fact, &scope);
  if (scope.function == 0) g_ptr_array_add(builder->program->tasks, fact);

  Scope around = scope;
  scope = add_function(builder, function, fact, scope);
  outline_wrappers(builder, decorators, fact, &around, &scope);
  if (function.class != NONE) scope.class = function.class;
  scope.function_fact = fact;
  scope.counter = batch_index(builder, &function, fact);
  scope.runs_model = runs_model(builder, fact);
  BUILT(builder, functions, Function, scope.function)->runs_model = scope.runs_model;
  scope.trains = computes_gradients(builder, fact);
  scope.in_class_body = scope.in_step_loop = scope.in_work_loop = false;
  guint outside = enter_locals(builder, fact);
  add_parameters(builder, head, &scope);
  // Where a build switch is off, another macro of this name takes its place.
  bool is_optional = fact_named(builder->facts, fact, "#") &&
                     BUILT(builder, regions, Region, around.region)->kind == REGION_CHOICE;
  walk_children(builder, fact, is_optional ? enter(builder, scope, REGION_CHOICE, fact) : scope);
  TermRef returned = BUILT(builder, functions, Function, scope.function)->returned;
  add_alias(builder, returned, term_of_type(builder, fact_child(fact, ROLE_TYPE), &scope));
  if (builder->facts->language == LANGUAGE_RUST || (is_lambda && builds_python(builder)))
    add_alias(builder, returned, term_of(builder, body, &scope));
  leave_locals(builder, outside);
}

// A class with no constructor of its own takes its annotated fields, in order.
static void add_record_fields(Builder *builder, Fact *body, Class *class) {
  class->first_field = builder->record_fields->len;
  class->field_count = 0;
  FOR_EACH_CHILD(statement, body) {
    Fact *field = builds_python(builder) ? fact_first(statement) : statement;
    if (!fact_is(field, builds_python(builder) ? FACT_ASSIGN : FACT_DECLARE) ||
        !fact_child(field, ROLE_TYPE))
      continue;
    FOR_EACH_CHILD(target, field) {
      if (target->role != ROLE_TARGET) continue;
      NameHash name = hash_of(builder, fact_first_name(target));
      g_array_append_val(builder->record_fields, name);
      class->field_count++;
    }
  }
}

static void add_bases(Builder *builder, Fact *fact, int32_t class, const Scope *outside) {
  FOR_EACH_CHILD(base, fact) {
    if (base->role != ROLE_ARGUMENT || base->kind == FACT_KEYWORD) continue;
    const char *name =
        fact_name(builder->facts, base->kind == FACT_INDEX ? fact_first(base) : base);
    const char *dot = strrchr(name, '.');
    TermRef term = builds_python(builder) ? term_of(builder, base, outside)
                                          : term_of_path(builder, name, outside);
    BUILT(builder, classes, Class, class)->is_tuple |= strcmp(name, "NamedTuple") == 0;
    if (*name)
      g_array_append_val(builder->bases, ((Base){name_hash(dot ? dot + 1 : name), class, term}));
  }
}

void walk_class(Builder *builder, Fact *fact, Fact *decorators, Scope scope) {
  Fact *body = fact_child(fact, ROLE_BODY);
  if (!body && builder->facts->language == LANGUAGE_CUDA) return;
  // `typedef struct { … } Name;`
  bool is_named_after =
      !fact->name && fact[-1].kind == FACT_OTHER && fact_named(builder->facts, fact - 1, "typedef");
  if (is_named_after) fact->name = fact_last(fact - 1)->name;
  int32_t index = class_called(builder, fact_name(builder->facts, fact));
  TermRef term = add_term(builder, TERM_CLASS, index, 0);
  bool is_test = scope.imposed == FUNCTION_PLAIN && class_is_test(builder, fact);
  if (!fact_text_starts(builder->facts, fact, "impl") && !is_test && !scope.is_absent) {
    BUILT(builder, classes, Class, index)->is_declared = true;
    Scope defining = scope;
    defining.in_class_body &= builds_python(builder);
    add_alias(builder, term_defined(builder, fact, &defining), term);
  }
  add_bases(builder, fact, index, &scope);
  outline_decorators(builder, decorators, fact, term, &scope);
  if (body && builder->facts->language != LANGUAGE_RUST)
    add_record_fields(builder, body, BUILT(builder, classes, Class, index));
  scope.class = index;
  scope.class_fact = fact;
  scope.in_class_body = true;
  walk_children(builder, fact, is_test ? enter(builder, scope, REGION_ABSENT, fact) : scope);
}
