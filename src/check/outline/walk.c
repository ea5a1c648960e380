// One walk over the facts, which opens a region wherever code runs more or less often than what is
// around it, and records functions, classes and calls with the region that they are in.
#include "check/outline/builder.h"

enum { LARGEST_GUARD = 200 };

static void walk(Builder *builder, Fact *fact, Scope scope);

// Returns the kind of region that the rest of the block is in.
static RegionKind walk_loop(Builder *builder, Fact *loop, Scope scope) {
  Fact *body = fact_child(loop, ROLE_BODY);
  if (!body) {
    walk_children(builder, loop, scope);
    return REGION_FUNCTION;
  }
  RegionKind kind = loop_kind(builder, loop, body, &scope);
  if (kind == REGION_STEP_LOOP || kind == REGION_EPOCH_LOOP) {
    BUILT(builder, functions, Function, scope.function)->has_step_loop |= !scope.is_absent;
  }
  // What a `for` goes over is evaluated once, before it; a condition is part of each turn.
  Fact *over = fact_child(loop, ROLE_VALUE);
  Scope inside = scope;
  bool is_inside = false;
  FOR_EACH_CHILD(part, loop) {
    if (!is_inside && (!over || part == body)) {
      inside = add_region(builder, scope, kind, part->start, over ? body->end : loop->end);
      inside.in_step_loop = kind == REGION_STEP_LOOP || kind == REGION_REPEAT_LOOP;
      BUILT(builder, regions, Region, inside.region)->line =
          facts_line_at(builder->facts, loop->start);
      is_inside = true;
    }
    walk(builder, part, over && part->role == ROLE_ELSE ? scope : inside);
  }
  return kind == REGION_REPEAT_LOOP ? REGION_AFTER_LOOP : REGION_FUNCTION;
}

// Returns the kind of region that the rest of the block is in.
static RegionKind walk_if(Builder *builder, Fact *fact, Fact *rest_end, Scope scope) {
  Branches branches = judge_if(builder, fact, rest_end, &scope);
  FOR_EACH_CHILD(part, fact) {
    RegionKind kind = part->role == ROLE_BODY   ? branches.taken
                      : part->role == ROLE_ELSE ? branches.not_taken
                                                : REGION_FUNCTION;
    part->is_off_branch = kind == REGION_OFF;
    walk(builder, part, enter(builder, scope, kind, part));
  }
  bool guards_rest = !fact_child(fact, ROLE_ELSE) && branch_leaves(fact_child(fact, ROLE_BODY));
  return guards_rest ? branches.not_taken : REGION_FUNCTION;
}

static void walk_match(Builder *builder, Fact *match, Scope scope) {
  FOR_EACH_CHILD(arm, match) {
    RegionKind kind =
        arm->kind == FACT_ARM ? judge_arm(builder, match, arm, &scope) : REGION_FUNCTION;
    walk(builder, arm, enter(builder, scope, kind, arm));
  }
}

static void walk_call(Builder *builder, Fact *call, uint32_t unpacked, Scope scope) {
  outline_call(builder, call, unpacked, &scope);
  NameClasses names = program_classes(builder->program, call);
  RegionKind of_closure = names & NAMED(ONCE_CALL)   ? REGION_RARE
                          : names & NAMED(LOOP_CALL) ? item_loop_kind(builder, call, &scope)
                                                     : REGION_FUNCTION;
  FOR_EACH_CHILD(part, call) {
    if (part->role == ROLE_SUBJECT && (part->tag || part->kind == FACT_NAME)) continue;
    if (part->role == ROLE_SUBJECT && part->kind == FACT_ATTRIBUTE &&
        !fact_is_self(builder->facts, fact_first(part))) {
      walk_children(builder, part, scope);  // a method is no field
    } else {
      walk(builder, part,
           part->kind == FACT_LAMBDA ? enter(builder, scope, of_closure, part) : scope);
    }
  }
}

static void walk_binding(Builder *builder, Fact *fact, Scope scope) {
  Fact *target = fact_child(fact, ROLE_TARGET);
  bool is_static = fact->kind == FACT_DECLARE && fact_text_starts(builder->facts, fact, "static ");
  if (is_static) scope = enter(builder, scope, REGION_RARE, fact);
  if (scope.in_class_body && fact_is(target, FACT_NAME)) {
    link_attribute(builder, target, builder->facts->language == LANGUAGE_CUDA ? NONE : scope.class);
  }
  FOR_EACH_CHILD(part, fact) {
    if (part->role == ROLE_VALUE && part->kind == FACT_CALL && tuple_parts(target)) {
      walk_call(builder, part, tuple_parts(target), scope);
    } else {
      walk(builder, part,
           part->role == ROLE_ELSE ? enter(builder, scope, REGION_RARE, part) : scope);
    }
  }
  note_class_of_target(builder, fact, &scope);
  Fact *value = fact_child(fact, ROLE_VALUE);
  if (fact_is(target, FACT_NAME)) {
    builder->is_rarely_true[target->name] =
        fact_is(value, FACT_OPERATOR) &&
        judge_condition(builder, value, &scope).taken == REGION_RARE;
  }
}

// In `step % 100 == 0 and x`, x is evaluated rarely.
static void walk_operator(Builder *builder, Fact *fact, Scope scope) {
  const char *sign = fact_name(builder->facts, fact);
  bool is_and = !strcmp(sign, "and") || !strcmp(sign, "&&"),
       is_or = !strcmp(sign, "or") || !strcmp(sign, "||");
  RegionKind kind = REGION_FUNCTION;
  FOR_EACH_CHILD(operand, fact) {
    walk(builder, operand, enter(builder, scope, kind, operand));
    if ((!is_and && !is_or) || operand->size > LARGEST_GUARD) continue;
    Branches branches = judge_condition(builder, operand, &scope);
    kind = MAX(kind, is_and ? branches.taken : branches.not_taken);
  }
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
  if (resolve_constant(builder, fact)) return;
  if (builder->facts->language == LANGUAGE_CUDA) {
    link_attribute(builder, fact, NONE);
  } else if (scope.class != NONE && fact_is_self(builder->facts, fact_first(fact))) {
    link_attribute(builder, fact, scope.class);
    if (builder->program->names[fact->name].is_property && fact->role != ROLE_TARGET)
      call_property(builder, fact, &scope);
  } else if (fact->role != ROLE_TARGET) {
    link_field_of_object(builder, fact);
  }
  walk_children(builder, fact, scope);
}

static void note_callback(Builder *builder, const Fact *argument, const Scope *scope) {
  const NameInfo *name = &builder->program->names[argument->name];
  // A function further down the file has no number yet.
  int32_t function = name->nested_function ? name->nested_function
                     : name->definition    ? (int32_t)name->definition->link
                                           : 0;
  if (function) call_later(builder, function, argument, scope);
}

static void resolve_type(Builder *builder, Fact *type) {
  Fact *seen = builder->first_types[type->name];
  if (seen) {
    type->link = seen->link;
    type->tag = seen->tag;
    return;
  }
  const ApiRow *row;
  Value value = program_read_type(builder->program, fact_name(builder->facts, type), &row);
  memcpy(&type->link, &value, sizeof value);
  type->tag = row ? row->id : 0;
  builder->first_types[type->name] = type;
}

static void walk(Builder *builder, Fact *fact, Scope scope) {
  switch (fact->kind) {
    case FACT_NAME:
      if (fact->role == ROLE_PARAMETER) note_class_of_target(builder, fact, &scope);
      if (fact->role != ROLE_TARGET) resolve_constant(builder, fact);
      if (fact->role == ROLE_ARGUMENT) note_callback(builder, fact, &scope);
      break;
    case FACT_ATTRIBUTE:
      walk_attribute(builder, fact, scope);
      break;
    case FACT_OPERATOR:
      walk_operator(builder, fact, scope);
      break;
    case FACT_TYPE:
      resolve_type(builder, fact);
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
      walk_match(builder, fact, scope);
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
    case FACT_CLASS:
      walk_class(builder, fact, scope);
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
  } else {
    walk(builder, fact, scope);
  }
  bool is_match = block->kind == FACT_BLOCK && inner->kind == FACT_MATCH;
  return is_match ? judge_after_match(builder, inner, block + block->size, &scope)
                  : REGION_FUNCTION;
}

void walk_children(Builder *builder, Fact *parent, Scope scope) {
  Fact *decorators = NULL;
  bool is_removed = false;
  RegionKind rest_so_far = REGION_FUNCTION;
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
    if (builder->heat_markers->len > 0) own = enter_markers(builder, own, child);
    RegionKind rest = walk_statement(builder, child, decorators ? decorators : child, parent, own);
    if (rest > rest_so_far && !is_removed) {
      rest_so_far = rest;
      scope = add_region(builder, scope, rest, child->end, parent->end);
    }
    decorators = NULL;
    is_removed = false;
  }
}
