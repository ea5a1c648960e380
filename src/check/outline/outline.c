// One walk over the facts, which opens a region wherever code runs more or less often than what is
// around it, and records functions, classes and calls with the region that they are in.
#include "check/outline/builder.h"
#include "syntax/markers.h"

enum { MOST_TUPLE_PARTS = 8 };

typedef struct {
  uint32_t start, end;
  bool is_hot;
} HeatMarker;

static void walk(Builder *builder, Fact *fact, Scope scope);
static void walk_children(Builder *builder, Fact *parent, Scope scope);

static Scope add_region(Builder *builder, Scope scope, RegionKind kind, uint32_t start,
                        uint32_t end) {
  Region region = {kind,
                   scope.region,
                   scope.function,
                   start,
                   end,
                   facts_line_at(builder->facts, start),
                   facts_line_at(builder->facts, end)};
  g_array_append_val(builder->regions, region);
  scope.region = (int32_t)builder->regions->len - 1;
  if (kind == REGION_MARKED_HOT || (kind > REGION_MARKED_HOT && !scope.is_absent)) {
    scope.is_absent = kind == REGION_ABSENT;
    scope.imposed = scope.is_absent      ? FUNCTION_ABSENT
                    : kind == REGION_OFF ? FUNCTION_OFF
                                         : FUNCTION_MARKED;
  }
  return scope;
}

// REGION_FUNCTION stands for no change.
static Scope enter(Builder *builder, Scope scope, RegionKind kind, const Fact *fact) {
  return kind == REGION_FUNCTION ? scope : add_region(builder, scope, kind, fact->start, fact->end);
}

static Scope enter_markers(Builder *builder, Scope scope, const Fact *fact) {
  const HeatMarker *markers = (HeatMarker *)builder->heat_markers->data;
  int count = (int)builder->heat_markers->len;
  while (builder->next_marker < count && markers[builder->next_marker].end <= fact->start) {
    builder->next_marker++;
  }
  for (int i = MAX(builder->next_marker, scope.marker + 1);
       i < count && markers[i].start <= fact->start; i++) {
    if (fact->end > markers[i].end || fact->kind == FACT_BLOCK) continue;
    scope = enter(builder, scope, markers[i].is_hot ? REGION_MARKED_HOT : REGION_OFF, fact);
    scope.marker = i;
  }
  return scope;
}

static uint32_t tuple_parts(Fact *fact) {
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

static Scope add_function(Builder *builder, Function function, Fact *fact, Scope scope) {
  function.region = (int32_t)builder->regions->len;
  function.first_return = builder->totals.return_count;
  builder->totals.return_count += function.return_count;
  g_array_append_val(builder->functions, function);
  scope.function = (int32_t)builder->functions->len - 1;
  scope.is_absent = function.role == FUNCTION_ABSENT;
  if (function.role >= FUNCTION_OFF) scope.imposed = function.role;
  return add_region(builder, scope, REGION_FUNCTION, fact->start, fact->end);
}

static void walk_function(Builder *builder, Fact *fact, Fact *decorators, Scope scope) {
  Fact *head = function_head(fact), *named = fact_child(head, ROLE_TARGET);
  Function function = {.role = function_role(builder, fact, decorators, &scope),
                       .return_count = 1 + parts_returned(fact_child(fact, ROLE_BODY))};
  name_function(builder, &function, named, &scope);
  add_parameters(builder, &function, head);
  fact->link = builder->functions->len;
  if (function.is_nested && named)
    builder->program->names[named->name].nested_function = (int32_t)fact->link;

  scope = add_function(builder, function, fact, scope);
  if (function.class != NONE) scope.class = function.class;
  scope.function_fact = fact;
  scope.in_class_body = scope.in_step_loop = false;
  walk_children(builder, fact, scope);
  FOR_EACH_IN_TREE(inner, fact) {
    Fact *name =
        inner != fact && inner->kind == FACT_FUNCTION ? fact_child(inner, ROLE_TARGET) : NULL;
    if (name) builder->program->names[name->name].nested_function = 0;
  }
}

static void walk_class(Builder *builder, Fact *fact, Scope scope) {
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

// Returns the kind of region that the rest of the block is in.
static RegionKind walk_loop(Builder *builder, Fact *loop, Scope scope) {
  Fact *body = fact_child(loop, ROLE_BODY);
  if (!body) {
    walk_children(builder, loop, scope);
    return REGION_FUNCTION;
  }
  RegionKind kind = loop_kind(builder, loop, body);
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
  bool runs_once = program_classes(builder->program, call) & NAMED(ONCE_CALL);
  FOR_EACH_CHILD(part, call) {
    if (part->role == ROLE_SUBJECT && (part->tag || part->kind == FACT_NAME)) continue;
    bool is_rare = runs_once && part->kind == FACT_LAMBDA;
    walk(builder, part, is_rare ? enter(builder, scope, REGION_RARE, part) : scope);
  }
}

static void walk_binding(Builder *builder, Fact *fact, Scope scope) {
  Fact *target = fact_child(fact, ROLE_TARGET);
  Text text = fact_text(builder->facts, fact);
  bool is_static =
      fact->kind == FACT_DECLARE && text.size > 7 && memcmp(text.start, "static ", 7) == 0;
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
  }
  walk_children(builder, fact, scope);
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
      break;
    case FACT_ATTRIBUTE:
      walk_attribute(builder, fact, scope);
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
  return REGION_FUNCTION;
}

static void walk_children(Builder *builder, Fact *parent, Scope scope) {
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

static int compare_markers(const void *left, const void *right) {
  const HeatMarker *a = left, *b = right;
  return a->start != b->start ? (a->start < b->start ? -1 : 1)
                              : (a->end < b->end) - (a->end > b->end);
}

static void read_markers(Builder *builder) {
  for (guint i = 0; i < builder->facts->markers->len; i++) {
    const Marker *marker = &g_array_index(builder->facts->markers, Marker, i);
    if (marker->kind == MARKER_OK) {
      const char *reason = marker->reason ? marker->reason : "";
      SuppressionFact suppression = {marker->line, marker->column, marker->first_line,
                                     marker->last_line,
                                     strings_add(builder->strings, reason, strlen(reason))};
      g_array_append_val(builder->suppressions, suppression);
    } else {
      HeatMarker heat = {facts_line_start(builder->facts, marker->first_line),
                         facts_line_start(builder->facts, marker->last_line + 1),
                         marker->kind == MARKER_HOT};
      g_array_append_val(builder->heat_markers, heat);
    }
  }
  g_array_sort(builder->heat_markers, compare_markers);
}

// The file's own functions hide built-in ones of the same name.
static void note_definitions(Program *program) {
  FOR_EACH_CHILD(fact, program->facts->root) {
    Fact *name = fact->kind == FACT_FUNCTION ? fact_child(fact, ROLE_TARGET) : NULL;
    if (name) program->names[name->name].is_defined = true;
  }
}

static Builder builder_start(Language language) {
  Builder builder = {.totals.language = language};
#define X(type, name) builder.name = g_array_new(FALSE, FALSE, sizeof(type));
  OUTLINE_SPANS(X)
#undef X
  strings_add(builder.strings, "", 0);
  return builder;
}

static Outline builder_finish(Builder *builder) {
  Outline outline;
  g_array_append_val(builder->head, builder->totals);
#define X(type, name)                      \
  outline.name.count = builder->name->len; \
  outline.name.at = (type *)g_array_free(builder->name, FALSE);
  OUTLINE_SPANS(X)
#undef X
  return outline;
}

Outline outline_empty(Language language, const char *refusal) {
  Builder builder = builder_start(language);
  if (refusal) builder.totals.refusal = strings_add(builder.strings, refusal, strlen(refusal));
  return builder_finish(&builder);
}

Outline outline_program(Program *program, bool is_cold_file) {
  Facts *facts = program->facts;
  g_autoptr(GHashTable) class_indexes = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) attribute_indexes = g_hash_table_new(NULL, NULL);
  g_autoptr(GArray) heat_markers = g_array_new(FALSE, FALSE, sizeof(HeatMarker));
  g_autoptr(GString) path = g_string_new("");
  g_autofree NameHash *held_classes = g_new0(NameHash, 2 * facts->names->len);
  g_autofree Fact **first_types = g_new0(Fact *, facts->names->len);

  Builder builder = builder_start(facts->language);
  builder.program = program;
  builder.facts = facts;
  builder.totals.has_syntax_errors = facts->has_syntax_errors;
  builder.class_indexes = class_indexes;
  builder.attribute_indexes = attribute_indexes;
  builder.variable_classes = held_classes;
  builder.attribute_classes = held_classes + facts->names->len;
  builder.first_types = first_types;
  builder.heat_markers = heat_markers;
  builder.path = path;

  read_markers(&builder);
  note_definitions(program);
  Function outside = {
      .class = NONE, .return_count = 1, .role = is_cold_file ? FUNCTION_ABSENT : FUNCTION_PLAIN};
  Scope scope = {.class = NONE, .region = NONE, .marker = NONE};
  walk_children(&builder, facts->root, add_function(&builder, outside, facts->root, scope));
  return builder_finish(&builder);
}
