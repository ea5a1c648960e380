// Records functions and classes.
#include "check/outline/builder.h"

enum { MOST_TUPLE_PARTS = 8 };

uint32_t tuple_parts(Fact *fact) {
  return fact_is(fact, FACT_TUPLE) ? MIN(fact_child_count(fact), MOST_TUPLE_PARTS) : 0;
}

static uint32_t parts_returned(Fact *body) {
  for (Fact *fact = body; body && fact < body + body->size; fact++) {
    if (fact->kind == FACT_FUNCTION) {
      fact += fact->size - 1;
    } else if (fact->kind == FACT_RETURN && tuple_parts(fact_first(fact))) {
      return tuple_parts(fact_first(fact));
    }
  }
  return 0;
}

static int32_t class_called(Builder *builder, const char *name) {
  NameHash hash = name_hash(name);
  void *index = g_hash_table_lookup(builder->class_indexes, GSIZE_TO_POINTER(hash));
  if (index) return GPOINTER_TO_INT(index) - 1;
  g_array_append_val(builder->classes, ((Class){hash, builder->bases->len, 0}));
  g_hash_table_insert(builder->class_indexes, GSIZE_TO_POINTER(hash),
                      GUINT_TO_POINTER(builder->classes->len));
  return (int32_t)builder->classes->len - 1;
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
  function->is_nested = scope->function != 0 && !scope->in_class_body;
}

static void add_parameters(Builder *builder, Function *function, Fact *head) {
  function->first_parameter = builder->parameters->len;
  FOR_EACH_CHILD(parameter, head) {
    if (!is_passed_parameter(builder->facts, parameter)) continue;
    NameHash name = name_hash(fact_name(builder->facts, fact_first_name(parameter)));
    g_array_append_val(builder->parameters, name);
    function->parameter_count++;
  }
}

Scope add_function(Builder *builder, Function function, Fact *fact, Scope scope) {
  function.region = (int32_t)builder->regions->len;
  function.first_return = builder->totals.return_count;
  builder->totals.return_count += function.return_count;
  g_array_append_val(builder->functions, function);
  scope.function = (int32_t)builder->functions->len - 1;
  scope.is_absent = function.role == FUNCTION_ABSENT;
  if (function.role >= FUNCTION_OFF) scope.imposed = function.role;
  return add_region(builder, scope, REGION_FUNCTION, fact->start, fact->end);
}

void walk_function(Builder *builder, Fact *fact, Fact *decorators, Scope scope) {
  Fact *head = function_head(fact), *named = fact_child(head, ROLE_TARGET);
  Function function = {.role = function_role(builder, fact, decorators, &scope),
                       .return_count = 1 + parts_returned(fact_child(fact, ROLE_BODY))};
  name_function(builder, &function, named, &scope);
  add_parameters(builder, &function, head);
  fact->link = builder->functions->len;
  if (function.is_nested && named)
    builder->program->names[named->name].nested_function = (int32_t)fact->link;

  if (scope.in_step_loop) call_later(builder, (int32_t)fact->link, fact, &scope);
  scope = add_function(builder, function, fact, scope);
  if (function.class != NONE) scope.class = function.class;
  scope.function_fact = fact;
  scope.runs_model = runs_model(builder, fact);
  scope.in_class_body = scope.in_step_loop = false;
  walk_children(builder, fact, scope);
  FOR_EACH_IN_TREE(inner, fact) {
    Fact *name =
        inner != fact && inner->kind == FACT_FUNCTION ? fact_child(inner, ROLE_TARGET) : NULL;
    if (name) builder->program->names[name->name].nested_function = 0;
  }
}

void walk_class(Builder *builder, Fact *fact, Scope scope) {
  scope.class = class_called(builder, fact_name(builder->facts, fact));
  scope.class_fact = fact;
  scope.in_class_body = true;
  Class *class = BUILT(builder, classes, Class, scope.class);
  bool can_add_bases = class->first_base + class->base_count == builder->bases->len;
  FOR_EACH_CHILD(base, fact) {
    if (base->role != ROLE_ARGUMENT || base->kind == FACT_KEYWORD || !can_add_bases) continue;
    const char *name =
        fact_name(builder->facts, base->kind == FACT_INDEX ? fact_first(base) : base);
    const char *dot = strrchr(name, '.');
    NameHash hash = name_hash(dot ? dot + 1 : name);
    g_array_append_val(builder->bases, hash);
    class->base_count++;
  }
  bool is_test = scope.imposed == FUNCTION_PLAIN && class_is_test(builder, fact);
  walk_children(builder, fact, is_test ? enter(builder, scope, REGION_ABSENT, fact) : scope);
}
