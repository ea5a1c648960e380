// One walk over the facts, which records functions, classes and calls with the region that they are
// in.
#include "check/outline/builder.h"

// In `items.map(|item| …)`, the closure is given an item.
static void bind_closure(Builder *builder, Fact *call, Fact *closure, const Scope *scope) {
  Fact *parameter = fact_child(closure, ROLE_PARAMETER);
  if (parameter && call[1].kind == FACT_ATTRIBUTE && !builds_python(builder))
    bind_target(builder, parameter, term_of(builder, fact_first(call + 1), scope), scope);
}

static void walk_call(Builder *builder, Fact *call, uint32_t unpacked, Scope scope) {
  resolve_callee(builder, call, &scope);
  const ApiRow *row = call->size > 1 ? api_row(builder->program->api, call[1].tag) : NULL;
  int before_message = row && row_has(row, TRAIT_EXPLAINS) ? row->source.first : INT_MAX;
  FOR_EACH_CHILD(part, call) {
    bool is_callee = part->role == ROLE_SUBJECT;
    if (!is_callee && before_message-- <= 0) {
      walk(builder, part, enter(builder, scope, REGION_RARE, part));
      continue;
    }
    Fact *given = part->kind == FACT_KEYWORD ? fact_first(part) : part;
    if (is_callee &&
        (part->tag || (part->kind == FACT_NAME && !builder->names[part->name].is_variable)))
      continue;
    if (is_callee && part->kind == FACT_ATTRIBUTE &&
        !fact_is_self(builder->facts, fact_first(part))) {
      walk_children(builder, part, scope);  // a method is no field
    } else if (part->kind == FACT_LAMBDA && keeps_closure(builder, call, part)) {
      walk_lambda(builder, part, true, scope);
    } else if (fact_is(given, FACT_LAMBDA) && runs_lambdas_at_once(builder, call)) {
      bind_closure(builder, call, given, &scope);
      walk_closure(builder, given, closure_kind(builder, call, given, &scope), scope);
    } else {
      walk(builder, part, scope);
    }
  }
  outline_call(builder, call, unpacked, &scope);
}

static void bind_values(Builder *builder, Fact *fact, const Scope *scope) {
  Fact *value = fact_child(fact, ROLE_VALUE), *first = fact_child(fact, ROLE_TARGET);
  if (fact_is(first, FACT_TUPLE) && fact_is(value, FACT_TUPLE) &&
      fact_child_count(first) == fact_child_count(value)) {
    Fact *source = value + 1;
    FOR_EACH_CHILD(part, first) {
      bind_target(builder, part, term_of(builder, source, scope), scope);
      source += source->size;
    }
    return;
  }
  TermRef source = join_terms(builder, term_of(builder, value, scope),
                              term_of_type(builder, fact_child(fact, ROLE_TYPE), scope));
  FOR_EACH_CHILD(target, fact) {
    if (target->role == ROLE_TARGET) bind_target(builder, target, source, scope);
  }
}

// In C, a prototype looks like a variable's declaration.
static bool is_defined_elsewhere(Builder *builder, Fact *fact, const Scope *scope) {
  Fact *name = fact_first_name(fact_child(fact, ROLE_TARGET));
  if (builder->facts->language != LANGUAGE_CUDA || scope->function != 0 || !name) return false;
  Fact rest = {.start = name->end, .end = fact->end};
  return fact_text_starts(builder->facts, &rest, "(") ||
         fact_text_starts(builder->facts, &rest, " (") ||
         fact_text_starts(builder->facts, fact, "extern ");
}

static void note_shared_stream(Builder *builder, Fact *fact, const Scope *scope) {
  Fact *type = scope->function == 0 && !scope->in_class_body && fact->role != ROLE_PARAMETER
                   ? fact_child(fact, ROLE_TYPE)
                   : NULL;
  if (type && type->tag && row_has(api_row(builder->program->api, type->tag), TRAIT_OWN_STREAM))
    builder->totals.stream_line = facts_line_at(builder->facts, fact->start);
}

// `self.loss = float(self.loss)`, in a constructor.
static void note_conversion(Builder *builder, Fact *target, Fact *value, const Scope *scope) {
  if (!value || !fact_is(target, FACT_ATTRIBUTE) || !target->link || !builds_python(builder) ||
      !BUILT(builder, functions, Function, scope->function)->is_constructor ||
      !fact_is_self(builder->facts, fact_first(target)))
    return;
  FOR_EACH_IN_TREE(fact, value) {
    if (fact->kind == FACT_ATTRIBUTE && fact->link == target->link)
      BUILT(builder, fields, Field, target->link - 1)->is_converted = true;
  }
}

// The words before a C++ declaration's type are not in the tree.
static bool is_static(const Facts *facts, Fact *declaration) {
  Fact *type = fact_child(declaration, ROLE_TYPE);
  if (declaration->kind != FACT_DECLARE) return false;
  if (facts->language != LANGUAGE_CUDA || !type)
    return fact_text_starts(facts, declaration, "static ");
  Fact before = {.start = declaration->start, .end = type->start};
  return fact_text_contains(facts, &before, "static") ||
         fact_text_contains(facts, &before, "thread_local");
}

static void note_flag(Builder *builder, Fact *name, Fact *value, const Scope *scope) {
  NameState *state = &builder->names[name->name];
  state->when_true = judge_variable(builder, value, scope);
  state->starts_true =
      fact_is(value, FACT_BOOL) && !is_false_literal(builder->facts, value) && !scope->in_step_loop;
  state->anomalies_in = holds_anomalies(builder, value, scope) ? scope->function + 1 : 0;
}

static void walk_binding(Builder *builder, Fact *fact, Scope scope) {
  Fact *target = fact_child(fact, ROLE_TARGET), *value = fact_child(fact, ROLE_VALUE);
  bool lasts = is_static(builder->facts, fact);
  if (lasts) scope = enter(builder, scope, REGION_RARE, fact);
  FOR_EACH_CHILD(part, fact) {
    if (part->role == ROLE_VALUE && part->kind == FACT_CALL && tuple_parts(target)) {
      walk_call(builder, part, tuple_parts(target), scope);
    } else {
      walk(builder, part,
           part->role == ROLE_ELSE ? enter(builder, scope, REGION_RARE, part) : scope);
    }
  }
  if (!is_defined_elsewhere(builder, fact, &scope)) {
    bind_values(builder, fact, &scope);
    note_conversion(builder, target, value, &scope);
    outline_initializers(builder, fact, &scope);
    outline_guard(builder, fact, &scope);
    note_shared_stream(builder, fact, &scope);
  }
  if (fact_is(target, FACT_NAME)) note_flag(builder, target, value, &scope);
  Fact *declared = fact->kind == FACT_DECLARE ? fact_first_name(target) : NULL;
  if (declared) builder->names[declared->name].is_static = lasts;
}

// A path that is not called may be a constant such as `torch.bool` or `Device::Cpu`.
static bool resolve_constant(Builder *builder, Fact *fact) {
  bool is_bare = fact->kind == FACT_NAME && !builder->program->names[fact->name].import &&
                 !strchr(fact_name(builder->facts, fact), '.');
  if (is_bare && builder->facts->language != LANGUAGE_CUDA) return false;
  if (!program_path(builder->program, fact, builder->path)) return false;
  const ApiRow *row = program_find_path(builder->program, "@", builder->path->str);
  fact->tag = row ? row->id : 0;
  return true;
}

static void walk_attribute(Builder *builder, Fact *fact, Scope scope) {
  if (resolve_constant(builder, fact) && fact->tag) return;
  walk_children(builder, fact, scope);
  if (fact_is_self(builder->facts, fact_first(fact)) ||
      !program_name(builder->program, fact)->attributes)
    link_field(builder, fact, term_of(builder, fact, &scope), false, &scope);
}

static void walk_name(Builder *builder, Fact *fact, const Scope *scope) {
  const NameState *name = &builder->names[fact->name];
  if (name->local || (scope->in_class_body && fact->role == ROLE_TARGET)) return;
  if (fact->role != ROLE_TARGET) resolve_constant(builder, fact);
  bool may_be_member = builder->facts->language == LANGUAGE_CUDA && scope->class != NONE;
  bool is_imported = name->import && fact->role != ROLE_SUBJECT;
  if (!fact->tag && (name->is_variable || is_imported || may_be_member))
    link_field(builder, fact, term_of(builder, fact, scope), false, scope);
}

// In C, whoever gets a field's address may fill it, as `cudaMalloc(&model->weights, …)` does.
static void note_address(Builder *builder, Fact *fact, const Scope *scope) {
  if (!fact_named(builder->facts, fact, "&")) return;
  Fact *place = fact_first(fact);
  while (fact_is(place, FACT_INDEX)) place = fact_first(place);
  if (place && place->link) link_field(builder, place, term_of(builder, place, scope), true, scope);
}

static void resolve_type(Builder *builder, Fact *type, const Scope *scope) {
  NameState *state = &builder->names[type->name];
  if (!state->type) {
    const ApiRow *row;
    Value value = program_read_type(builder->program, fact_name(builder->facts, type), &row);
    g_array_append_val(builder->program->types, value);
    state->type = builder->program->types->len;
    state->type_tag = row ? row->id : 0;
  }
  type->link = state->type;
  type->tag = state->type_tag;
  if (type->tag && row_has(api_row(builder->program->api, type->tag), TRAIT_SAVES))
    BUILT(builder, functions, Function, scope->function)->saves = true;
}

static void walk_with(Builder *builder, Fact *fact, Scope scope) {
  walk_children(builder, fact, scope);
  FOR_EACH_CHILD(item, fact) {
    if (item->role == ROLE_BODY) continue;
    outline_implicit_call(builder, IMPLICIT_WITH,
                          item->kind == FACT_ASSIGN ? fact_child(item, ROLE_VALUE) : item, &scope);
  }
}

void walk(Builder *builder, Fact *fact, Scope scope) {
  switch (fact->kind) {
    case FACT_NAME:
      walk_name(builder, fact, &scope);
      break;
    case FACT_COMPREHENSION:
      walk_comprehension(builder, fact, scope);
      break;
    case FACT_INDEX:
      walk_children(builder, fact, scope);
      outline_subscript(builder, fact, &scope);
      outline_position(builder, fact, &scope);
      break;
    case FACT_UNARY:
      walk_children(builder, fact, scope);
      note_address(builder, fact, &scope);
      if (fact_child(fact, ROLE_TYPE))
        outline_creation(builder, fact_text(builder->facts, fact_child(fact, ROLE_TYPE)), fact,
                         &scope);
      break;
    case FACT_RETURN:
    case FACT_OTHER:
      scope.is_nameless |= !fact->name && fact_text_starts(builder->facts, fact, "namespace");
      if (fact->name && fact_child(fact, ROLE_BODY)) {
        const char *path = fact_name(builder->facts, fact), *colon = strrchr(path, ':');
        scope.space = name_hash(colon ? colon + 1 : path);
      }
      walk_children(builder, fact, scope);
      if (fact->kind == FACT_OTHER && !fact_named(builder->facts, fact, "yield")) break;
      add_alias(builder, BUILT(builder, functions, Function, scope.function)->returned,
                term_of(builder, fact_first(fact), &scope));
      break;
    case FACT_ATTRIBUTE:
      walk_attribute(builder, fact, scope);
      break;
    case FACT_OPERATOR:
      walk_operator(builder, fact, scope);
      break;
    case FACT_TYPE:
      resolve_type(builder, fact, &scope);
      break;
    case FACT_CALL:
      walk_call(builder, fact, 0, scope);
      break;
    case FACT_ASSIGN:
    case FACT_DECLARE:
      walk_binding(builder, fact, scope);
      break;
    case FACT_IF:
      walk_if(builder, fact, fact + fact->size, scope);
      break;
    case FACT_LOOP:
      walk_loop(builder, fact, scope);
      break;
    case FACT_MATCH:
      walk_match(builder, fact, fact, scope);
      break;
    case FACT_HANDLER:
    case FACT_RAISE:
      walk_children(builder, fact, enter(builder, scope, REGION_RARE, fact));
      break;
    case FACT_ASSERT:
      FOR_EACH_CHILD(part, fact) {
        walk(builder, part,
             part->role == ROLE_ELSE ? enter(builder, scope, REGION_RARE, part) : scope);
      }
      break;
    case FACT_FUNCTION:
      walk_function(builder, fact, fact, scope);
      break;
    case FACT_LAMBDA:
      walk_lambda(builder, fact, false, scope);
      break;
    case FACT_WITH:
      walk_with(builder, fact, scope);
      break;
    case FACT_CLASS:
      walk_class(builder, fact, fact, scope);
      break;
    case FACT_IMPORT:
      break;
    default:
      walk_children(builder, fact, scope);
  }
}

// Returns the kind of region that the rest of the block is in.
static RegionKind walk_statement(Builder *builder, Fact *fact, Fact *decorators, Fact *block,
                                 Scope scope) {
  Fact *inner = fact->kind == FACT_STATEMENT && fact_child_count(fact) == 1 ? fact + 1 : fact;
  if (block->kind == FACT_BLOCK && inner->kind == FACT_IF) {
    return walk_if(builder, inner, block + block->size, scope);
  }
  if (block->kind == FACT_BLOCK && inner->kind == FACT_LOOP)
    return walk_loop(builder, inner, scope);
  if (fact->kind == FACT_FUNCTION) {
    walk_function(builder, fact, decorators, scope);
  } else if (fact->kind == FACT_CLASS) {
    walk_class(builder, fact, decorators, scope);
  } else {
    walk(builder, fact, scope);
  }
  // Only a `goto` gets past a `return`, as a rule to clean up after an error.
  Fact *next = fact + fact->size;
  if (fact->kind == FACT_RETURN && next < block + block->size &&
      fact_named(builder->facts, next, "label:"))
    return REGION_RARE;
  bool is_match = block->kind == FACT_BLOCK && inner->kind == FACT_MATCH;
  return is_match ? judge_after_match(builder, inner, block + block->size, &scope)
                  : REGION_FUNCTION;
}

bool walk_children(Builder *builder, Fact *parent, Scope scope) {
  Fact *decorators = NULL;
  bool is_removed = false, ends_rare = false;

  FOR_EACH_CHILD(child, parent) {
    if (child->kind == FACT_DECORATOR) {
      if (!decorators) decorators = child;
      if (!decorator_removes(builder->facts, child)) continue;
      // `#![cfg(…)]`, or an attribute of a match arm, is inside what it applies to.
      is_removed = parent->kind != FACT_ARM && builder->facts->text[child->start + 1] != '!';
      if (!is_removed) scope = add_region(builder, scope, REGION_ABSENT, child->start, parent->end);
      continue;
    }
    if (is_removed && child->kind == FACT_OTHER && child->size == 1 && child->name) {
      NameHash module = name_hash(fact_name(builder->facts, child));
      g_array_append_val(builder->removed_modules, module);
    }
    Scope own = is_removed ? enter(builder, scope, REGION_ABSENT, child) : scope;
    bool is_module =
        child->kind == FACT_OTHER && child->name && builder->facts->language == LANGUAGE_RUST;
    if (is_module && program_name(builder->program, child)->classes & NAMED(OTHER_PLATFORM))
      own = enter(builder, own, REGION_OFF, child);
    if (builder->heat_markers->len > 0) own = enter_markers(builder, own, child);
    RegionKind rest = walk_statement(builder, child, decorators ? decorators : child, parent, own);
    if (rest)
      scope = add_region(builder, scope, is_removed ? REGION_USUAL : rest, child->end, parent->end);
    ends_rare |= rest == REGION_RARE && !is_removed;
    decorators = NULL;
    is_removed = false;
  }
  return ends_rare;
}
