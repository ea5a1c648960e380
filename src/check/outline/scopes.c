// Which names are a function's own, which are the file's, and which are imported.
#include "check/outline/builder.h"

typedef void (*Binder)(Builder *builder, const Fact *name);

static void each_bound_name(Builder *builder, Fact *target, Binder bind) {
  if (!target || target->kind == FACT_ATTRIBUTE || target->kind == FACT_TYPE) return;
  // Only in a C declaration does `name[…]` introduce the name.
  if (target->kind == FACT_INDEX && builder->facts->language != LANGUAGE_CUDA) return;
  if (target->kind == FACT_NAME) bind(builder, target);
  FOR_EACH_CHILD(part, target) {
    if (part->role != ROLE_VALUE && part->role != ROLE_PARAMETER)
      each_bound_name(builder, part, bind);
  }
}

// The grammar reads `void (*name)() = f` as an assignment to the result of two calls.
static bool declares_pointer(Builder *builder, Fact *assignment) {
  return assignment->size > 4 && assignment[1].kind == FACT_CALL &&
         assignment[2].kind == FACT_CALL && fact_is(fact_last(assignment + 2), FACT_UNARY) &&
         builder->facts->language == LANGUAGE_CUDA;
}

static void each_name_bound_in(Builder *builder, Fact *code, Binder bind) {
  for (Fact *fact = code; fact < code + code->size; fact++) {
    bool is_definition = fact != code && (fact->kind == FACT_FUNCTION || fact->kind == FACT_CLASS);
    if (is_definition && builds_python(builder) && code->kind == FACT_FUNCTION)
      bind(builder, fact->kind == FACT_CLASS ? fact : fact + 1);
    if (is_definition) {
      fact += fact->size - 1;
    } else if (fact->role == ROLE_PARAMETER && fact->kind != FACT_DECLARE) {
      each_bound_name(builder, fact, bind);
    } else if (fact->kind == FACT_DECLARE || fact->kind == FACT_LOOP || fact->kind == FACT_ARM ||
               (fact->kind == FACT_ASSIGN &&
                (builds_python(builder) || declares_pointer(builder, fact)))) {
      FOR_EACH_CHILD(part, fact) {
        if (part->role == ROLE_TARGET) each_bound_name(builder, part, bind);
      }
    }
  }
}

static void set_local(Builder *builder, const Fact *name, TermRef term) {
  g_array_append_val(builder->shadowed, ((Alias){name->name, builder->names[name->name].local}));
  builder->names[name->name].local = term;
}

static void bind_local(Builder *builder, const Fact *name) {
  // Terms are made in order, so one that is this function's comes after its first.
  Alias first = g_array_index(builder->shadowed, Alias, 0);
  if (name->name && builder->names[name->name].local < first.source)
    set_local(builder, name, add_variable(builder));
}

guint enter_locals(Builder *builder, Fact *function) {
  if (builder->shadowed->len == 0) g_array_set_size(builder->shadowed, 1);
  guint outside = builder->shadowed->len;
  g_array_index(builder->shadowed, Alias, 0).source = builder->terms->len;
  each_name_bound_in(builder, function, bind_local);
  Fact *body = builds_python(builder) ? fact_child(function, ROLE_BODY) : NULL;
  if (!body) return outside;
  FOR_EACH_CHILD(statement, body) {
    if (statement->kind != FACT_OTHER || !fact_named(builder->facts, statement, "global")) continue;
    FOR_EACH_CHILD(name, statement) {
      set_local(builder, name, 0);
      builder->names[name->name].is_variable = true;
    }
  }
  return outside;
}

void leave_locals(Builder *builder, guint outside) {
  for (guint i = builder->shadowed->len; i-- > outside;) {
    Alias old = g_array_index(builder->shadowed, Alias, i);
    builder->names[old.target].local = old.source;
  }
  g_array_set_size(builder->shadowed, outside);
}

static void bind_global(Builder *builder, const Fact *name) {
  builder->names[name->name].is_variable = true;
}

void note_globals(Builder *builder) {
  each_name_bound_in(builder, builder->facts->root, bind_global);
  FOR_EACH_CHILD(statement, builder->facts->root) {
    if (statement->kind != FACT_STATEMENT ||
        !fact_text_starts(builder->facts, statement, "__all__"))
      continue;
    FOR_EACH_IN_TREE(fact, statement)
    builder->names[fact->name].is_exported |= fact->kind == FACT_STRING;
  }
}

void note_import(Builder *builder, Fact *import) {
  if (!builds_python(builder)) return;
  const char *path = fact_name(builder->facts, fact_first(import));
  size_t levels = strspn(path, ".");
  TermRef term = levels ? add_term(builder, TERM_PACKAGE, levels, 0) : 0;
  g_auto(GStrv) parts = g_strsplit(path + levels, ".", -1);
  for (char **part = parts; *part && **part; part++)
    term = add_term(builder, term ? TERM_MEMBER : TERM_PACKAGE, term, name_hash(*part));
  if (fact_named(builder->facts, import, "*")) {
    g_array_append_val(builder->star_imports, term);
    return;
  }
  TermRef global = add_term(builder, TERM_GLOBAL, 0, hash_of(builder, import));
  BUILT(builder, terms, Term, global)->is_assigned = true;
  if (term) g_array_append_val(builder->imports, ((Alias){global, term}));
  NameState *name = &builder->names[import->name];
  name->import = name->import && name->import != term ? global : term;
}
