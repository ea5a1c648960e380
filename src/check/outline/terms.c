// Says which function, class, object or module an expression may be, in terms that the linker
// resolves once it has all the files.
#include "check/outline/builder.h"

enum { KEY_TERM = 1, KEY_FIELD = 20, LONGEST_NAME = 200 };

TermRef add_variable(Builder *builder) {
  g_array_append_val(builder->terms, ((Term){.kind = TERM_VARIABLE}));
  return builder->terms->len - 1;
}

TermRef add_term(Builder *builder, TermKind kind, uint32_t of, NameHash name) {
  bool needs_owner = kind == TERM_MEMBER || kind == TERM_INSTANCE;
  if (needs_owner && of <= FOREIGN_TERM) return kind == TERM_MEMBER ? of : 0;
  uint32_t *known = map_at(&builder->index, map_key(KEY_TERM + kind, of, name));
  if (*known) return *known;
  g_array_append_val(builder->terms, ((Term){.name = name, .of = of, .kind = kind}));
  return *known = builder->terms->len - 1;
}

void add_alias(Builder *builder, TermRef target, TermRef source) {
  if (target > FOREIGN_TERM && source && target != source)
    g_array_append_val(builder->aliases, ((Alias){target, source}));
}

TermRef join_terms(Builder *builder, TermRef a, TermRef b) {
  if (a <= FOREIGN_TERM || b <= FOREIGN_TERM || a == b) return MAX(a, b);
  TermRef both = add_variable(builder);
  add_alias(builder, both, a);
  add_alias(builder, both, b);
  return both;
}

static TermRef own_class(Builder *builder, const Scope *scope) {
  return scope->class == NONE ? 0 : add_term(builder, TERM_CLASS, scope->class, 0);
}

static TermRef own_object(Builder *builder, const Scope *scope) {
  return add_term(builder, TERM_INSTANCE, own_class(builder, scope), 0);
}

static TermRef term_of_native_path(Builder *builder, const char *name, const Scope *scope) {
  program_expand(builder->program, name, builder->path);
  char *path = builder->path->str, *dot = strrchr(path, '.');
  if (!dot) return add_term(builder, TERM_GLOBAL, 0, name_hash(path));
  if (g_str_has_prefix(path, "std.")) return 0;
  *dot = '\0';
  const char *owner = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
  if (strcmp(owner, "Self") == 0)
    return add_term(builder, TERM_MEMBER, own_object(builder, scope), name_hash(dot + 1));
  TermRef of = add_term(builder, TERM_GLOBAL, 0, name_hash(owner));
  if (owner > path && g_ascii_isupper(*owner)) {
    path[owner - path - 1] = '\0';
    const char *module = strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
    of = add_term(builder, TERM_PATH, add_term(builder, TERM_GLOBAL, 0, name_hash(module)),
                  name_hash(owner));
  }
  TermRef term = add_term(builder, TERM_PATH, of, name_hash(dot + 1));
  // A type that the project does not have is a library's, but a namespace need not be.
  BUILT(builder, terms, Term, term)->is_common =
      g_ascii_isupper(*owner) ||
      (builder->facts->language == LANGUAGE_RUST && name_classes(dot + 1) & NAMED(COMMON_METHOD));
  return term;
}

TermRef term_of_path(Builder *builder, const char *path, const Scope *scope) {
  if (!builds_python(builder))
    return strcmp(path, "Self") == 0 ? own_class(builder, scope)
                                     : term_of_native_path(builder, path, scope);
  TermRef term = 0;
  char copy[LONGEST_NAME], *rest = copy;
  g_strlcpy(copy, path, sizeof copy);
  for (char *part; (part = strsep(&rest, "."));)
    term = add_term(builder, term ? TERM_MEMBER : TERM_GLOBAL, term, name_hash(part));
  return term;
}

static TermRef term_of_name(Builder *builder, Fact *fact, const Scope *scope) {
  const NameState *name = &builder->names[fact->name];
  const char *text = fact_name(builder->facts, fact);
  if (scope->class != NONE && fact_is_self(builder->facts, fact)) return own_object(builder, scope);
  if (scope->class != NONE && strcmp(text, "cls") == 0) {
    Fact *parameter = function_parameter(scope->function_fact, fact);
    if (!parameter || !is_passed_parameter(builder->facts, parameter))
      return own_class(builder, scope);
  }
  if (name->local) return name->local;
  if (builds_python(builder)) {
    return name->import && !name->is_variable
               ? name->import
               : add_term(builder, TERM_GLOBAL, 0, hash_of(builder, fact));
  }
  bool may_be_member =
      builder->facts->language == LANGUAGE_CUDA && scope->class != NONE && !strchr(text, '.');
  return may_be_member
             ? add_term(builder, TERM_IMPLICIT, own_object(builder, scope), hash_of(builder, fact))
             : term_of_path(builder, text, scope);
}

static TermRef term_of_any(Builder *builder, Fact *fact, const Scope *scope) {
  TermRef all = 0;
  FOR_EACH_CHILD(part, fact) {
    if (part->role != ROLE_CONDITION && part->role != ROLE_TARGET && part->role != ROLE_KEY &&
        part->kind != FACT_LOOP && (part->role != ROLE_VALUE || fact->kind != FACT_MATCH))
      all = join_terms(builder, all, term_of(builder, part, scope));
  }
  return all;
}

TermRef term_of(Builder *builder, Fact *fact, const Scope *scope) {
  if (!fact) return 0;
  switch (fact->kind) {
    case FACT_NAME:
      return fact->tag ? FOREIGN_TERM : term_of_name(builder, fact, scope);
    case FACT_ATTRIBUTE:
      if (fact->tag) return FOREIGN_TERM;
      return add_term(builder, TERM_MEMBER, term_of(builder, fact_first(fact), scope),
                      hash_of(builder, fact));
    case FACT_CALL:
      return builder->call_terms[fact - builder->facts->root];
    case FACT_INDEX:
    case FACT_UNARY:
    case FACT_SPREAD:
    case FACT_KEYWORD:
      return term_of(builder, fact_first(fact), scope);
    case FACT_STATEMENT:
      return fact_is(fact_first(fact), FACT_CALL) ? 0 : term_of(builder, fact_first(fact), scope);
    case FACT_BLOCK:
    case FACT_ASSIGN:
      return term_of(builder, fact_last(fact), scope);
    case FACT_FUNCTION:
      return fact_is_lambda(fact) ? add_term(builder, TERM_FUNCTION, fact->link, 0) : 0;
    case FACT_LAMBDA:
      return builds_python(builder) ? 0 : term_of(builder, fact_last(fact), scope);
    case FACT_OPERATOR:
      if (!fact_named(builder->facts, fact, "or") && !fact_is(fact_first(fact), FACT_LIST) &&
          !fact_is(fact_last(fact), FACT_LIST))
        return 0;
      return term_of_any(builder, fact, scope);
    case FACT_LIST:
    case FACT_TUPLE:
    case FACT_DICT:
    case FACT_COMPREHENSION:
    case FACT_IF:
    case FACT_MATCH:
    case FACT_ARM:
      return term_of_any(builder, fact, scope);
    default:
      return 0;
  }
}

TermRef term_of_type(Builder *builder, Fact *type, const Scope *scope) {
  if (!type) return 0;
  const char *text = fact_name(builder->facts, type);
  NameState *state = &builder->names[type->name];
  if (state->type_term) return state->type_term - 1;
  TermRef all = 0;
  g_autoptr(GString) name = g_string_new("");
  for (const char *c = text; *c; c += *c != '\0') {
    for (g_string_truncate(name, 0); g_ascii_isalnum(*c) || (*c && strchr("_.:", *c)); c++) {
      if (*c != ':' || c[1] != ':') g_string_append_c(name, *c == ':' ? '.' : *c);
    }
    if (!g_ascii_isalpha(*name->str) && *name->str != '_') continue;
    if (builder->facts->language == LANGUAGE_CUDA && strcmp(name->str, "struct") == 0) continue;
    program_expand(builder->program, name->str, builder->path);
    const ApiRow *row = program_find_path(builder->program, ":", builder->path->str);
    if (row && api_fixed_value(row, 0).kind == KIND_ARRAY) all = MAX(all, FOREIGN_TERM);
    if (row) continue;
    TermRef class = term_of_path(builder, name->str, scope);
    all = join_terms(builder, all, add_term(builder, TERM_INSTANCE, class, 0));
  }
  if (!strstr(text, "Self")) state->type_term = all + 1;
  return all;
}

TermRef term_defined(Builder *builder, Fact *name, const Scope *scope) {
  TermRef local = builder->names[name->name].local;
  if (local && !scope->in_class_body) return local;
  TermRef term = scope->in_class_body ? add_term(builder, TERM_MEMBER, own_class(builder, scope),
                                                 hash_of(builder, name))
                                      : add_term(builder, TERM_GLOBAL, 0, hash_of(builder, name));
  BUILT(builder, terms, Term, term)->is_assigned = true;
  return term;
}

void bind_target(Builder *builder, Fact *target, TermRef source, const Scope *scope) {
  if (!target || scope->is_absent) return;
  if (target->kind == FACT_NAME || target->kind == FACT_ATTRIBUTE) {
    bool defines = target->kind == FACT_NAME && !target->tag &&
                   (scope->in_class_body || scope->function == 0 || builds_python(builder));
    TermRef term = defines ? term_defined(builder, target, scope) : term_of(builder, target, scope);
    add_alias(builder, term, source);
    link_field(builder, target, term, true, scope);
    if (target->kind == FACT_ATTRIBUTE) note_member_use(builder, target, true, scope);
  } else if (target->kind == FACT_INDEX && scope->function != 0) {
    // The container gains an element, but is not defined here.
    TermRef term = term_of(builder, target, scope);
    add_alias(builder, term, source);
    link_field(builder, program_container(builder->program, target), term, true, scope);
  } else if (target->kind == FACT_INDEX || target->kind == FACT_ASSIGN) {
    bind_target(builder, fact_first(target), source, scope);
  } else {
    if (tuple_parts(target)) link_positions(builder, target, source, 0, tuple_parts(target), scope);
    FOR_EACH_CHILD(part, target) {
      if (part->role != ROLE_PARAMETER) bind_target(builder, part, source, scope);
    }
  }
}

void link_field(Builder *builder, Fact *fact, TermRef term, bool is_written, const Scope *scope) {
  if (!fact_may_be_field(fact) || BUILT(builder, terms, Term, term)->kind < TERM_GLOBAL ||
      scope->is_absent)
    return;
  uint32_t *known = map_at(&builder->index, map_key(KEY_FIELD, scope->task, term));
  if (!*known) {
    g_array_append_val(builder->fields,
                       ((Field){term, scope->task, NONE, NONE, .preset = PRESET_NONE}));
    *known = builder->fields->len;
  }
  fact->link = *known;
  Field *field = BUILT(builder, fields, Field, fact->link - 1);
  if (is_written) {
    if (field->output == NONE) field->output = (int32_t)take_outputs(builder, scope, 1);
    if (scope->in_class_body && builds_python(builder)) field->preset = PRESET_IN_CLASS;
    return;
  }
  if (field->input == NONE) field->input = (int32_t)take_inputs(builder, scope, 1);
  if (fact->kind == FACT_ATTRIBUTE && fact->role != ROLE_TARGET)
    note_member_use(builder, fact, false, scope);
}

static void need_roots(Builder *builder, Term *terms) {
#define NEED(array, type, field)                  \
  for (guint i = 0; i < builder->array->len; i++) \
  terms[BUILT(builder, array, type, i)->field].is_needed = true
  NEED(calls, Call, callee);
  NEED(arguments, Named, term);
  NEED(callbacks, Callback, term);
  NEED(bases, Base, term);
  NEED(functions, Function, returned);
#undef NEED
  for (guint i = 0; i < builder->star_imports->len; i++)
    terms[*BUILT(builder, star_imports, TermRef, i)].is_needed = true;
  for (guint i = builder->import_term_count; i < builder->terms->len; i++) {
    if (terms[i].kind == TERM_INSTANCE || terms[i].kind >= TERM_MEMBER)
      terms[terms[i].of].is_needed = true;
  }
}

static void need_owner(Term *terms, TermRef term) {
  if (terms[term].kind == TERM_MEMBER) terms[terms[term].of].is_needed = true;
}

// An import that its own file does not use is left until another file looks it up.
static void need_used_imports(Builder *builder, Term *terms) {
  for (guint i = 0; i < builder->fields->len; i++)
    need_owner(terms, BUILT(builder, fields, Field, i)->term);
  for (guint i = 0; i < builder->aliases->len; i++)
    need_owner(terms, BUILT(builder, aliases, Alias, i)->target);
  for (TermRef term = builder->import_term_count; term-- > 0;) {
    if (terms[term].is_needed) need_owner(terms, term);
  }
}

static bool is_live(const Term *terms, const Alias *alias) {
  return terms[alias->target].kind != TERM_VARIABLE || terms[alias->target].is_needed;
}

void prune_terms(Builder *builder) {
  enum { MOST_PASSES = 8 };
  Term *terms = (Term *)builder->terms->data;
  Alias *aliases = (Alias *)builder->aliases->data;
  need_roots(builder, terms);
  bool has_grown = true;
  for (int pass = 0; has_grown; pass++) {
    has_grown = false;
    for (guint i = builder->aliases->len; i-- > 0;) {
      if (terms[aliases[i].source].is_needed ||
          (pass < MOST_PASSES && !is_live(terms, &aliases[i])))
        continue;
      terms[aliases[i].source].is_needed = true;
      has_grown = true;
    }
  }
  guint kept = 0;
  for (guint i = 0; i < builder->aliases->len; i++) {
    if (is_live(terms, &aliases[i])) aliases[kept++] = aliases[i];
  }
  g_array_set_size(builder->aliases, kept);
  need_used_imports(builder, terms);
}
