// The constructors and destructors that Rust and C++ run without a call.
#include "check/outline/builder.h"
#include "syntax/lower.h"

enum { FURTHEST_LOOK = 4000 };

void outline_creation(Builder *builder, Text type, const Fact *where, const Scope *scope) {
  if (scope->is_absent) return;
  g_autoptr(GString) path = g_string_new("");
  append_dotted(path, type);
  TermRef class = g_ascii_isalpha(*path->str) ? term_of_path(builder, path->str, scope) : 0;
  if (class) outline_blind_call(builder, class, where, scope);
}

static void call_method(Builder *builder, TermRef object, const char *name, const Fact *where,
                        const Scope *scope) {
  if (object <= FOREIGN_TERM) return;
  TermRef method = add_term(builder, TERM_MEMBER, object, name_hash(name));
  BUILT(builder, terms, Term, method)->is_common = true;
  outline_blind_call(builder, method, where, scope);
}

// A local that is never named again is there for what its constructor and destructor do.
static bool is_guard(Fact *name, const Scope *scope) {
  Fact *end = scope->function_fact + scope->function_fact->size;
  for (Fact *fact = name + 1; fact < end; fact++) {
    if (fact->name == name->name || fact - name > FURTHEST_LOOK) return false;
  }
  return true;
}

static bool has_arguments(const Facts *facts, const Fact *name, const Fact *declaration) {
  uint32_t at = name->end;
  while (at < declaration->end && facts->text[at] == ' ') at++;
  return at < declaration->end && (facts->text[at] == '(' || facts->text[at] == '{');
}

// An object that is made of nothing seldom holds anything, unless it is a guard.
void outline_lifetime(Builder *builder, Fact *declaration, Fact *declarator, const Scope *scope) {
  Fact *type = fact_child(declaration, ROLE_TYPE);
  Fact *name = declarator->kind == FACT_ASSIGN ? fact_first(declarator) : declarator;
  if (!scope->function_fact || declaration->role == ROLE_PARAMETER || !type ||
      !fact_is(name, FACT_NAME) || name->start < type->end ||
      memchr(builder->facts->text + type->end, '&', name->start - type->end))
    return;
  if (!has_arguments(builder->facts, name, declaration) &&
      (name != declarator || !is_guard(name, scope)))
    return;
  g_autoptr(GString) path = g_string_new("");
  append_dotted(path, fact_text(builder->facts, type));
  if (program_find_path(builder->program, ":", path->str)) return;
  TermRef object = add_term(builder, TERM_INSTANCE, term_of_path(builder, path->str, scope), 0);
  const char *dot = strrchr(path->str, '.');
  g_autofree char *destructor = g_strconcat("~", dot ? dot + 1 : path->str, NULL);
  call_method(builder, object, destructor, name, scope);
  call_method(builder, object, destructor + 1, name, scope);
}

void outline_guard(Builder *builder, Fact *declaration, const Scope *scope) {
  Fact *name = fact_child(declaration, ROLE_TARGET), *value = fact_child(declaration, ROLE_VALUE);
  if (builder->facts->language == LANGUAGE_RUST && declaration->kind == FACT_DECLARE &&
      scope->function_fact && !scope->is_absent && fact_is(name, FACT_NAME) &&
      fact_is(value, FACT_CALL) && is_guard(name, scope))
    call_method(builder, term_of(builder, value, scope), "drop", name, scope);
}
