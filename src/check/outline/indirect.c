// Calls that are not written as calls: of a lambda, of the methods behind `with` and `for`, of a
// decorator's wrapper, and of a hook that is named by a text.
#include "check/outline/builder.h"

enum { FURTHEST_LOOK = 4000, SHORTEST_PREFIX = 3, KEY_REGISTRY = 30 };

static bool is_called_in_loop(const Fact *name, Fact *after, Fact *end) {
  Fact *loop_end = after;
  for (Fact *fact = after; fact < end && fact < after + FURTHEST_LOOK; fact++) {
    if (fact->kind == FACT_LOOP) loop_end = MAX(loop_end, fact + fact->size);
    if (fact < loop_end && fact->kind == FACT_NAME && fact->name == name->name) return true;
  }
  return false;
}

// Otherwise it is read as a part of the code around it, whose variables it then sees as they are.
static bool runs_elsewhere(Builder *builder, Fact *lambda, const Scope *scope) {
  if (builds_python(builder)) return true;
  Fact *function = scope->function_fact;
  return function && lambda->role == ROLE_VALUE && lambda[-1].kind == FACT_NAME &&
         lambda[-1].role == ROLE_TARGET &&
         is_called_in_loop(lambda - 1, lambda + lambda->size, function + function->size);
}

void walk_lambda(Builder *builder, Fact *lambda, bool is_kept, Scope scope) {
  if (scope.is_absent || (!is_kept && !runs_elsewhere(builder, lambda, &scope))) {
    walk_children(builder, lambda, scope);
    return;
  }
  lambda->kind = FACT_FUNCTION;
  scope.in_class_body = scope.in_step_loop = false;
  walk_function(builder, lambda, lambda, scope);
  add_callback(builder, (Callback){term_of(builder, lambda, &scope), .call = NONE}, lambda, &scope);
}

void outline_implicit_call(Builder *builder, Implicit implicit, Fact *object, const Scope *scope) {
  TermRef term = builds_python(builder) ? term_of(builder, object, scope) : 0;
  for (const NameHash *name = implicit_methods(implicit); term > FOREIGN_TERM && *name; name++) {
    add_callback(builder, (Callback){add_term(builder, TERM_MEMBER, term, *name), .call = NONE},
                 object, scope);
  }
}

// Subscripts are too many to look each one up, so only those in a step's own text are.
void outline_subscript(Builder *builder, Fact *index, const Scope *scope) {
  bool is_step = scope->in_step_loop || scope->trains;
  if (!is_step || fact_child_count(index) != 2 ||
      program_name(builder->program, index + 1)->attributes)
    return;
  outline_implicit_call(builder, index->role == ROLE_TARGET ? IMPLICIT_STORE : IMPLICIT_INDEX,
                        index + 1, scope);
}

void outline_texts(Builder *builder, Fact *call, const ApiRow *row, const Scope *scope) {
  if (row->advice != builder->text_advice) return;
  FOR_EACH_CHILD(argument, call) {
    if (argument->role != ROLE_ARGUMENT) continue;
    outline_implicit_call(builder, IMPLICIT_TEXT, argument, scope);
    if (argument->kind != FACT_STRING) continue;
    FOR_EACH_CHILD(part, argument) outline_implicit_call(builder, IMPLICIT_TEXT, part, scope);
  }
}

// `TABLE[name] = function` or `HOOKS.append(function)`, of a parameter that is then returned.
static bool keeps_parameter(Builder *builder, Fact *function) {
  Fact *body = fact_child(function, ROLE_BODY), *last = body ? fact_last(body) : NULL;
  if (!fact_is(last, FACT_RETURN) || last->size != 2 || !function_parameter(function, last + 1))
    return false;
  FOR_EACH_CHILD(statement, body) {
    Fact *store = statement->kind == FACT_STATEMENT ? fact_first(statement) : NULL;
    if (!store || store->size < 3 || !fact_is(fact_last(store), FACT_NAME) ||
        fact_last(store)->name != last[1].name)
      continue;
    const ApiRow *row = program_call_row(builder->program, store, builder->path);
    if (row ? row->effect == EFFECT_APPEND : store[1].kind == FACT_INDEX) return true;
  }
  return false;
}

void note_registries(Builder *builder) {
  if (!builds_python(builder)) return;
  FOR_EACH_CHILD(function, builder->facts->root) {
    if (function->kind != FACT_FUNCTION || function->size > LARGEST_GUARD) continue;
    FOR_EACH_IN_TREE(inner, function) {
      if (inner->kind == FACT_FUNCTION && keeps_parameter(builder, inner))
        *map_at(&builder->index, map_key(KEY_REGISTRY, 0, hash_of(builder, function + 1))) = true;
    }
  }
}

bool decorator_registers(Builder *builder, const char *path) {
  return name_classes(path) & NAMED(REGISTRY) ||
         map_get(&builder->index, map_key(KEY_REGISTRY, 0, name_hash(path)));
}

void outline_wrappers(Builder *builder, Fact *first, Fact *function, const Scope *outside,
                      const Scope *inside) {
  for (Fact *decorator = first; builds_python(builder) && decorator < function; decorator++) {
    bool has_arguments = read_decorator(builder, decorator);
    g_autofree char *path = g_strdup(builder->path->str);
    program_expand(builder->program, path, builder->path);
    if (inside->is_absent || decorator_registers(builder, path) ||
        program_find_path(builder->program, "", builder->path->str))
      continue;
    // It is not given the function, or all that it decorates would seem to call each other.
    TermRef term = term_of_path(builder, path, outside);
    BUILT(builder, terms, Term, term)->is_common = true;
    for (int i = 0; i <= has_arguments; i++)
      term = outline_blind_call(builder, term, decorator, outside);
    add_callback(builder, (Callback){term, .call = NONE}, decorator, inside);
  }
}

// The place of a parameter among those that callers pass, from 1, or 0.
static uint8_t place_of_parameter(Builder *builder, Fact *function, const Fact *name) {
  uint8_t place = 0;
  FOR_EACH_CHILD(parameter, function) {
    if (!is_passed_parameter(builder->facts, parameter)) continue;
    Fact *own = fact_first_name(parameter);
    if (++place == 0 || (own && own->name == name->name)) return place;
  }
  return 0;
}

// The second argument of `getattr(object, name)`, if that is a variable.
static Fact *variable_member(Builder *builder, Fact *call) {
  Fact *callee = fact_first(call), *object = fact_child(call, ROLE_ARGUMENT);
  if (!fact_is(callee, FACT_NAME) || !object || !fact_named(builder->facts, callee, "getattr"))
    return NULL;
  Fact *name = object + object->size;
  return name < call + call->size && name->kind == FACT_NAME ? name : NULL;
}

static bool is_called(Fact *function, Fact *result) {
  if (result[-1].kind == FACT_CALL) return result->role == ROLE_SUBJECT;
  if (result->role != ROLE_VALUE || result[-1].kind != FACT_NAME) return false;
  for (Fact *fact = result; fact + 1 < function + function->size; fact++) {
    if (fact->kind == FACT_CALL && fact[1].kind == FACT_NAME && fact[1].name == result[-1].name)
      return true;
  }
  return false;
}

void note_dispatchers(Builder *builder) {
  Fact *function = NULL;
  if (!builds_python(builder)) return;
  FOR_EACH_IN_TREE(fact, builder->facts->root) {
    if (fact->kind == FACT_FUNCTION) function = fact;
    if (fact->kind != FACT_CALL || !function || fact >= function + function->size) continue;
    Fact *name = function->size <= FURTHEST_LOOK ? variable_member(builder, fact) : NULL;
    uint8_t place = name ? place_of_parameter(builder, function, name) : 0;
    if (place && is_called(function, fact)) builder->names[function[1].name].hook_place = place;
  }
}

TermRef term_of_hook(Builder *builder, Fact *call) {
  bool is_named = call[1].kind == FACT_NAME || call[1].kind == FACT_ATTRIBUTE;
  int place = is_named ? builder->names[call[1].name].hook_place : 0;
  FOR_EACH_CHILD(argument, call) {
    if (argument->role != ROLE_ARGUMENT || --place != 0) continue;
    if (argument->kind != FACT_STRING || !argument->name) break;
    const NameInfo *hook = program_name(builder->program, argument);
    if (hook->methods || hook->classes & NAMED(COMMON_METHOD)) break;
    return add_term(builder, TERM_MEMBER, add_variable(builder), hook->hash);
  }
  return 0;
}

// The letters that a text starts with, however the rest of it is put together.
static Text leading_word(const Facts *facts, const Fact *text) {
  const char *start = facts->text + text->start, *end = facts->text + text->end;
  start += start < end && *start == 'f';
  if (start == end || (*start != '"' && *start != '\'')) return (Text){0};
  const char *at = ++start;
  while (at < end && (g_ascii_isalnum(*at) || *at == '_')) at++;
  return (Text){start, at - start};
}

TermRef term_of_prefixed_methods(Builder *builder, Fact *self, Fact *name, const Scope *scope) {
  Text prefix = leading_word(builder->facts, name);
  Fact *body = scope->class_fact ? fact_child(scope->class_fact, ROLE_BODY) : NULL;
  TermRef all = 0;
  if (prefix.size < SHORTEST_PREFIX || !body) return 0;
  for (Fact *fact = body; fact < body + body->size;
       fact += fact->kind == FACT_FUNCTION ? fact->size : 1) {
    Fact *method = fact->kind == FACT_FUNCTION ? fact_child(fact, ROLE_TARGET) : NULL;
    if (!method || strncmp(fact_name(builder->facts, method), prefix.start, prefix.size) != 0)
      continue;
    TermRef member =
        add_term(builder, TERM_MEMBER, term_of(builder, self, scope), hash_of(builder, method));
    all = join_terms(builder, all, member);
  }
  return all;
}
