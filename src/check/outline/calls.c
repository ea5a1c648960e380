// Says what each call refers to: a row of the API tables, or perhaps a function of the project.
#include "check/outline/builder.h"

static const char *last_part(const char *path) {
  const char *dot = strrchr(path, '.');
  return dot ? dot + 1 : path;
}

// Shortens the path by its last part, and returns that part's hash.
static NameHash take_last_part(GString *path) {
  const char *part = last_part(path->str);
  NameHash hash = name_hash(part);
  g_string_truncate(path, part > path->str ? part - path->str - 1 : 0);
  return hash;
}

static void link_slot(Builder *builder, Fact *name, int32_t class, NameHash owner) {
  void *key =
      GSIZE_TO_POINTER(owner + (size_t)(class + 1) * builder->facts->names->len + name->name);
  name->link = GPOINTER_TO_UINT(g_hash_table_lookup(builder->attribute_indexes, key));
  if (name->link) return;
  Attribute attribute = {name_hash(fact_name(builder->facts, name)), owner, class};
  g_array_append_val(builder->attributes, attribute);
  name->link = builder->attributes->len;
  g_hash_table_insert(builder->attribute_indexes, key, GUINT_TO_POINTER(name->link));
}

// Stands for any class of the API tables, none of whose methods are the project's.
static const NameHash LIBRARY_CLASS = 1;

void link_attribute(Builder *builder, Fact *name, int32_t class) {
  link_slot(builder, name, class, 0);
}

static NameHash *class_held_by(Builder *builder, const Fact *holder) {
  if (fact_is(holder, FACT_NAME)) return &builder->variable_classes[holder->name];
  return fact_is(holder, FACT_ATTRIBUTE) ? &builder->attribute_classes[holder->name] : NULL;
}

void link_field_of_object(Builder *builder, Fact *attribute) {
  const NameHash *class = class_held_by(builder, fact_first(attribute));
  if (class && *class > LIBRARY_CLASS && !program_name(builder->program, attribute)->attributes)
    link_slot(builder, attribute, NONE, *class);
}

// The last name that starts with a capital: `Model` in `Optional[nets.Model]` or `Model::new`.
static NameHash class_named_in(const char *text) {
  char name[96] = "";
  for (const char *c = text; *c;) {
    size_t size = 0;
    while (g_ascii_isalnum(c[size]) || c[size] == '_') size++;
    if (g_ascii_isupper(*c) && size < sizeof name && !g_str_has_prefix(c, "None")) {
      g_strlcpy(name, c, size + 1);
    }
    c += MAX(size, 1);
  }
  return name_hash(name);
}

static NameHash class_made_by(Builder *builder, Fact *value) {
  // Looks through `Model(…).to(device)` and `Model.load(…)`.
  for (int i = 0; i < 8 && (fact_is(value, FACT_CALL) || (i > 0 && fact_is(value, FACT_ATTRIBUTE)));
       i++) {
    value = fact_first(value);
    NameHash class = class_named_in(fact_name(builder->facts, value));
    Fact *defined =
        fact_is(value, FACT_NAME) ? builder->program->names[value->name].definition : NULL;
    if (defined)
      return i == 0 ? class_named_in(fact_name(builder->facts, fact_child(defined, ROLE_TYPE))) : 0;
    if (class) return value->tag ? LIBRARY_CLASS : class;
  }
  NameHash *held = class_held_by(builder, value);
  return held && fact_is(value, FACT_NAME) ? *held : 0;
}

void note_class_of_target(Builder *builder, Fact *fact, const Scope *scope) {
  Fact *target = fact->kind == FACT_NAME ? fact : fact_child(fact, ROLE_TARGET);
  Fact *type = fact_child(fact, ROLE_TYPE);
  while (fact_is(target, FACT_UNARY) || fact_is(target, FACT_ASSIGN)) target = fact_first(target);
  NameHash *held = class_held_by(builder, target);
  if (!held) return;
  if (scope->in_class_body) held = &builder->attribute_classes[target->name];
  NameHash class = type ? class_named_in(fact_name(builder->facts, type)) : 0;
  *held = class ? class : class_made_by(builder, fact_child(fact, ROLE_VALUE));
}

static bool refer_to_path(Builder *builder, GString *path, const Scope *scope, Call *call) {
  bool is_python = builder->facts->language == LANGUAGE_PYTHON;
  if (is_python && path->str[0] != '.' && strchr(path->str, '.')) {
    g_autofree char *package = g_strndup(path->str, strcspn(path->str, "."));
    call->package = name_hash(package);
  }
  bool is_bare = !strchr(path->str, '.');
  if (g_str_has_prefix(path->str, "std.")) return false;
  call->is_common_name = builder->facts->language == LANGUAGE_RUST &&
                         name_classes(last_part(path->str)) & NAMED(COMMON_METHOD);
  call->name = take_last_part(path);
  bool is_own = strcmp(path->str, "Self") == 0 && scope->class != NONE;
  call->owner = take_last_part(path);
  call->kind = is_own ? CALLEE_SELF : is_bare ? CALLEE_GLOBAL : CALLEE_PATH;
  return call->name != 0;
}

static bool refer_to_method(Builder *builder, Fact *callee, const Scope *scope, Call *call) {
  Fact *receiver = fact_first(callee);
  const NameInfo *method = program_name(builder->program, callee);
  NameHash *held = class_held_by(builder, receiver);
  call->name = name_hash(fact_name(builder->facts, callee));
  if (fact_is_self(builder->facts, receiver) && scope->class != NONE) {
    call->owner = builder->attribute_classes[callee->name];
    call->kind = call->owner ? CALLEE_INSTANCE : CALLEE_SELF;
    return true;
  }
  if (fact_is(receiver, FACT_CALL) && fact_named(builder->facts, fact_first(receiver), "super")) {
    call->kind = CALLEE_SUPER;
    return scope->class != NONE;
  }
  call->kind = CALLEE_METHOD;
  call->owner = held ? *held : 0;
  if (!call->owner && fact_is(receiver, FACT_NAME)) {
    call->owner = class_named_in(fact_name(builder->facts, receiver));
  }
  call->is_common_name = method->methods || method->classes & NAMED(COMMON_METHOD);
  return call->owner || !call->is_common_name;
}

// Returns false if the call cannot lead into the project.
static bool refer(Builder *builder, Fact *callee, const Scope *scope, Call *call) {
  Program *program = builder->program;
  if (!program_path(program, callee, builder->path)) {
    return callee->kind == FACT_ATTRIBUTE && refer_to_method(builder, callee, scope, call);
  }
  const ApiRow *row = program_find_path(program, "", builder->path->str);
  const NameInfo *name = callee->kind == FACT_NAME ? program_name(program, callee) : NULL;
  if (row && (!name || !name->definition || row->library == LIBRARY_USER)) {
    callee->tag = row->id;
    program->sets_default_device |= row->effect == EFFECT_DEFAULT_DEVICE;
    // A namespace's catch-all row may be covering the project's own code.
    if (!row_has(row, TRAIT_NAMESPACE)) return false;
    call->is_library_name = true;
  }
  if (name && !name->import && builder->variable_classes[callee->name]) {
    call->kind = CALLEE_INSTANCE;
    call->owner = builder->variable_classes[callee->name];
    return true;
  }
  if (name && name->nested_function) {
    call->kind = CALLEE_LOCAL;
    call->local = name->nested_function;
    return true;
  }
  return refer_to_path(builder, builder->path, scope, call);
}

// `self.register_buffer("name", …)` defines an attribute.
static void link_registered(Builder *builder, Fact *fact, Fact *callee, const Scope *scope) {
  if (callee->kind != FACT_ATTRIBUTE || scope->class == NONE) return;
  const ApiRow *row = program_name(builder->program, callee)->methods;
  Fact *name = row && row->effect == EFFECT_REGISTER ? fact_child(fact, ROLE_ARGUMENT) : NULL;
  if (fact_is(name, FACT_STRING)) link_attribute(builder, name, scope->class);
}

void outline_call(Builder *builder, Fact *fact, uint32_t unpacked, const Scope *scope) {
  Fact *callee = fact_child(fact, ROLE_SUBJECT);
  Call call = {0};
  if (!callee) return;
  link_registered(builder, fact, callee, scope);
  if (!refer(builder, callee, scope, &call) || call.owner == LIBRARY_CLASS || scope->is_absent)
    return;
  call.region = scope->region;
  call.line = facts_line_at(builder->facts, callee->end);
  call.first_argument = builder->keywords->len;
  FOR_EACH_CHILD(argument, fact) {
    if (argument->role != ROLE_ARGUMENT) continue;
    if (argument->kind == FACT_SPREAD) break;
    NameHash keyword =
        argument->kind == FACT_KEYWORD ? name_hash(fact_name(builder->facts, argument)) : 0;
    g_array_append_val(builder->keywords, keyword);
    call.argument_count++;
  }
  call.first_result = builder->totals.result_count;
  call.result_count = 1 + unpacked;
  builder->totals.result_count += call.result_count;
  g_array_append_val(builder->calls, call);
  fact->link = builder->calls->len;
}

static void add_implicit_call(Builder *builder, Call call, const Fact *where, const Scope *scope) {
  if (scope->is_absent) return;
  call.region = scope->region;
  call.line = facts_line_at(builder->facts, where->start);
  call.first_result = builder->totals.result_count++;
  call.result_count = 1;
  g_array_append_val(builder->calls, call);
}

void call_later(Builder *builder, int32_t function, const Fact *where, const Scope *scope) {
  add_implicit_call(builder, (Call){.kind = CALLEE_PASSED, .local = function}, where, scope);
}

void call_property(Builder *builder, Fact *attribute, const Scope *scope) {
  Call call = {.kind = CALLEE_SELF,
               .name = name_hash(fact_name(builder->facts, attribute)),
               .is_common_name = true};
  add_implicit_call(builder, call, attribute, scope);
}
