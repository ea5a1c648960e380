// Says what each call refers to: a row of the API tables, or perhaps a function of the project.
#include "check/outline/builder.h"

enum { MOST_ARGUMENTS = 256 };

// A library's own rows for a method, which apply if the receiver turns out to be its object.
static const ApiRow *rows_of(Builder *builder, Fact *callee) {
  if (callee->tag) return api_row(builder->program->api, callee->tag);
  return callee->kind == FACT_ATTRIBUTE ? program_name(builder->program, callee)->methods : NULL;
}

static void note_what_it_does(Builder *builder, Fact *call, const Scope *scope) {
  Fact *callee = fact_first(call);
  Function *function = BUILT(builder, functions, Function, scope->function);
  const ApiRow *row = rows_of(builder, callee);
  const ApiRow *method =
      callee->kind == FACT_ATTRIBUTE ? program_name(builder->program, callee)->methods : NULL;
  if (row && row_has(row, TRAIT_SAVES) && !scope->is_rare) function->saves = true;
  if (row && row_has(row, TRAIT_TRAINS)) function->trains = true;
  if (method && row_has(method, TRAIT_SKIPS_CHECKS) && !scope->is_absent)
    builder->totals.skips_checks |= fact_text_contains(builder->facts, fact_last(call), "False");
}

void resolve_callee(Builder *builder, Fact *call, const Scope *scope) {
  Program *program = builder->program;
  Fact *callee = fact_child(call, ROLE_SUBJECT);
  if (callee != call + 1) return;
  const NameInfo *name = callee->kind == FACT_NAME ? program_name(program, callee) : NULL;
  bool is_local = name && builder->names[callee->name].local && !name->import;
  if (!is_local && program_path(program, callee, builder->path)) {
    const ApiRow *row = program_find_path(program, "", builder->path->str);
    if (row && (!name || !name->definition || (name->import && !builds_python(builder)) ||
                row->library == LIBRARY_USER)) {
      callee->tag = row->id;
      if (row->effect == EFFECT_DEFAULT_DEVICE)
        program->default_place =
            fact_text_contains(builder->facts, call, "cuda") ? PLACE_LIKELY_DEVICE : PLACE_UNKNOWN;
    }
  }
  note_what_it_does(builder, call, scope);
}

void add_callback(Builder *builder, Callback callback, const Fact *where, const Scope *scope) {
  if (scope->is_absent || callback.term <= FOREIGN_TERM) return;
  callback.region = scope->region;
  callback.line = facts_line_at(builder->facts, where->start);
  g_array_append_val(builder->callbacks, callback);
}

bool runs_lambdas_at_once(Builder *builder, Fact *call) {
  const ApiRow *row = api_row(builder->program->api, call[1].tag);
  return !builds_python(builder) ||
         (row && (row->effect == EFFECT_READBACK || row_has(row, TRAIT_MAPS) ||
                  argument_is_set(row->factory)));
}

// Only what is passed by its own name counts: a variable could be anything that was ever in it.
static void note_callbacks(Builder *builder, Fact *call, int32_t index, const Scope *scope) {
  FOR_EACH_CHILD(argument, call) {
    Fact *passed = argument->kind == FACT_KEYWORD ? fact_first(argument) : argument;
    if (argument->role != ROLE_ARGUMENT || !passed) continue;
    Root root = passed != argument ? root_of_callback(hash_of(builder, argument)) : ROOT_NONE;
    if (!root) root = root_of_callback(hash_of(builder, call + 1));
    bool is_function =
        passed->kind == FACT_NAME
            ? !builder->names[passed->name].local ||
                  program_name(builder->program, passed)->is_function
            : passed->kind == FACT_ATTRIBUTE && fact_is_self(builder->facts, fact_first(passed));
    if (root || is_function) {
      // A hook that is set for one run of the model runs as often as the code that sets it.
      if (root == ROOT_STEP && scope->function_fact && scope->runs_model &&
          hooks_one_run(builder, scope->function_fact, call))
        root = ROOT_NONE;
      add_callback(builder, (Callback){term_of(builder, passed, scope), index, .root = root},
                   passed, scope);
    }
  }
}

static TermRef term_of_arguments(Builder *builder, Fact *call, const Scope *scope) {
  TermRef all = 0;
  FOR_EACH_CHILD(argument, call) {
    if (argument->role == ROLE_ARGUMENT)
      all = join_terms(builder, all, term_of(builder, argument, scope));
  }
  return all;
}

static bool gives_subject(const ApiRow *row) {
  return row->result == RESULT_SUBJECT || row->result == RESULT_ELEMENT ||
         row->result == RESULT_EITHER || row->effect == EFFECT_MOVE || row_has(row, TRAIT_ZIPS) ||
         row_has(row, TRAIT_ENUMERATES);
}

// `getattr(self, METHODS[mode])` may be any function of the file that a table of texts names.
static TermRef term_of_methods_in_texts(Builder *builder, Fact *self, const Scope *scope) {
  if (builder->tabled_class == scope->class + 1) return builder->tabled_methods;
  TermRef all = 0;
  FOR_EACH_IN_TREE(table, builder->facts->root) {
    if (table->kind != FACT_DICT) continue;
    FOR_EACH_CHILD(text, table) {
      if (text->kind != FACT_STRING || !text->name ||
          !builder->program->names[text->name].is_function)
        continue;
      TermRef method =
          add_term(builder, TERM_MEMBER, term_of(builder, self, scope), hash_of(builder, text));
      all = join_terms(builder, all, method);
    }
  }
  builder->tabled_class = scope->class + 1;
  return builder->tabled_methods = all;
}

// What `default_factory=Meter` or `default_factory=lambda: [Meter()]` makes.
static TermRef term_of_factory(Builder *builder, Fact *call, const ApiRow *row,
                               const Scope *scope) {
  FOR_EACH_CHILD(argument, call) {
    bool is_keyword = argument->kind == FACT_KEYWORD;
    if (argument->role != ROLE_ARGUMENT ||
        !(is_keyword ? fact_named(builder->facts, argument, row->factory.keyword)
                     : row->factory.first == 0 && argument == call + 1 + call[1].size))
      continue;
    Fact *factory = is_keyword ? fact_first(argument) : argument;
    return fact_is(factory, FACT_LAMBDA)
               ? term_of(builder, fact_child(factory, ROLE_BODY), scope)
               : add_term(builder, TERM_INSTANCE, term_of(builder, factory, scope), 0);
  }
  return term_of_arguments(builder, call, scope);
}

// The keywords are stored in a copy of the first argument, or in an object of a nameless class.
static TermRef term_of_record(Builder *builder, Fact *call, const ApiRow *row, const Scope *scope) {
  TermRef record =
      gives_subject(row) ? term_of(builder, fact_child(call, ROLE_ARGUMENT), scope) : 0;
  FOR_EACH_CHILD(keyword, call) {
    if (keyword->kind != FACT_KEYWORD) continue;
    if (!record && !gives_subject(row)) {
      g_array_append_val(builder->classes,
                         ((Class){.name = hash_of(builder, call + 1), .is_declared = true}));
      record = add_term(builder, TERM_INSTANCE,
                        add_term(builder, TERM_CLASS, builder->classes->len - 1, 0), 0);
    }
    TermRef member = add_term(builder, TERM_MEMBER, record, hash_of(builder, keyword));
    add_alias(builder, member, term_of(builder, keyword, scope));
    link_field(builder, keyword, member, true, scope);
  }
  return record;
}

// What a library's function gives, where that may be an object of the project.
static TermRef term_of_function_result(Builder *builder, Fact *call, const ApiRow *row,
                                       const Scope *scope) {
  Fact *first = fact_child(call, ROLE_ARGUMENT), *second = first ? first + first->size : NULL;
  if (row_has(row, TRAIT_SUPER))
    return scope->class == NONE ? 0 : add_term(builder, TERM_SUPER, scope->class, 0);
  if (row_has(row, TRAIT_MEMBER) && first && second < call + call->size &&
      second->kind == FACT_STRING && second->name && second->size == 1) {
    TermRef member = term_of_named_member(builder, first, second, scope);
    note_member_use(builder, second, false, scope);
    return member;
  }
  if (row->effect == EFFECT_TUPLE_CLASS) return term_of_tuple_class(builder, call);
  if (row_has(row, TRAIT_MEMBER) && scope->class != NONE && first && second < call + call->size &&
      fact_is_self(builder->facts, first + first->size - 1)) {
    TermRef prefixed =
        first->size == 1 ? term_of_prefixed_methods(builder, first, second, scope) : 0;
    if (prefixed) return prefixed;
    if (second->kind != FACT_STRING)
      return term_of_methods_in_texts(builder, first + first->size - 1, scope);
  }
  if (row->effect == EFFECT_FIELDS) return term_of_record(builder, call, row, scope);
  if (row->factory.keyword) return term_of_factory(builder, call, row, scope);
  if (row_has(row, TRAIT_HOLDS) || row_has(row, TRAIT_ZIPS) || row->subject.first > 0)
    return term_of_arguments(builder, call, scope);
  if (gives_subject(row)) return term_of(builder, first, scope);
  return row->result == RESULT_UNKNOWN || row->result == RESULT_NOTHING ? 0 : FOREIGN_TERM;
}

// The same for a method, with what it stores in its receiver.
static TermRef term_of_method_result(Builder *builder, Fact *call, const Scope *scope) {
  Fact *receiver = fact_first(call + 1);
  TermRef result = 0;
  for (const ApiRow *row = rows_of(builder, call + 1); row && receiver && !result;
       row = program_usable_row(builder->program, row->next)) {
    if (row->effect == EFFECT_APPEND) {
      // Many an `update` is a meter's or an average's.
      if (row_has(row, TRAIT_MAPPING) && !fact_is(fact_last(call), FACT_DICT)) return 0;
      TermRef container = term_of(builder, receiver, scope);
      add_alias(builder, container, term_of_arguments(builder, call, scope));
      link_field(builder, program_container(builder->program, receiver), container, true, scope);
      return gives_subject(row) ? container : 0;
    }
    if (row->effect == EFFECT_REGISTER && fact_is(fact_child(call, ROLE_ARGUMENT), FACT_STRING)) {
      Fact *name = fact_child(call, ROLE_ARGUMENT);
      TermRef member =
          add_term(builder, TERM_MEMBER, term_of(builder, receiver, scope), hash_of(builder, name));
      add_alias(builder, member, term_of_arguments(builder, call, scope));
      link_field(builder, name, member, true, scope);
    }
    if (row_has(row, TRAIT_HOLDS) || (gives_subject(row) && row->subject.first > 0)) {
      result = term_of_arguments(builder, call, scope);
    } else if (gives_subject(row) || row_has(row, TRAIT_CHAINS)) {
      result = term_of(builder, receiver, scope);
    }
  }
  return result;
}

// `Base.forward(self, x)` and `helper(self, x)` give by position what a method takes unasked.
static bool passes_self(Builder *builder, Fact *call, const Scope *scope) {
  Fact *callee = call + 1;
  if (!builds_python(builder) || !fact_is_self(builder->facts, fact_child(call, ROLE_ARGUMENT)))
    return false;
  return callee->kind == FACT_NAME ||
         (hash_of(builder, callee) == BUILT(builder, functions, Function, scope->function)->name &&
          g_ascii_isupper(*fact_name(builder->facts, fact_first(callee))));
}

static void add_call(Builder *builder, Call call, const Fact *where, const Scope *scope) {
  call.region = scope->region;
  call.line = facts_line_at(builder->facts, where->end);
  call.first_argument = builder->arguments->len - call.argument_count;
  call.first_output = take_outputs(builder, scope, call.argument_count + call.has_spread);
  call.first_input = take_inputs(builder, scope, call.result_count);
  g_array_append_val(builder->calls, call);
}

TermRef outline_blind_call(Builder *builder, TermRef callee, const Fact *where,
                           const Scope *scope) {
  Call call = {callee, add_variable(builder), .result_count = 1, .has_spread = true};
  add_call(builder, call, where, scope);
  return call.result;
}

// Is it `**kwargs` as the function got it, but for what has been taken out?
static bool is_own_keywords(Builder *builder, Fact *spread, const Scope *scope) {
  enum { LARGEST_FUNCTION_SEARCHED = 4000 };
  Fact *name = fact_first(spread), *function = scope->function_fact;
  Fact *parameter = name ? function_parameter(function, name) : NULL;
  if (!parameter || !fact_text_starts(builder->facts, parameter, "**") ||
      function->size > LARGEST_FUNCTION_SEARCHED)
    return false;
  for (Fact *fact = parameter + parameter->size; fact < spread; fact++) {
    if (fact->kind != FACT_NAME || fact->name != name->name) continue;
    if (fact->role == ROLE_TARGET ||
        (fact[-1].kind == FACT_INDEX && fact[-1].role == ROLE_TARGET) ||
        fact_named(builder->facts, fact - 1, "update"))
      return false;
  }
  return true;
}

static void add_arguments(Builder *builder, Fact *fact, const Fact *callee, Call *call,
                          const Scope *scope) {
  FOR_EACH_CHILD(argument, fact) {
    if (argument->role != ROLE_ARGUMENT || argument == callee) continue;
    if (argument->kind == FACT_SPREAD && builder->facts->text[argument->start + 1] == '*') {
      call->has_keyword_spread = true;
      call->forwards_keywords |= is_own_keywords(builder, argument, scope);
    } else if (argument->kind == FACT_SPREAD || call->argument_count == MOST_ARGUMENTS) {
      call->has_spread = true;
    }
    if (argument->kind != FACT_KEYWORD && (call->has_spread || call->has_keyword_spread)) continue;
    if (call->argument_count == MOST_ARGUMENTS) break;
    Named passed = {argument->kind == FACT_KEYWORD ? hash_of(builder, argument) : 0,
                    term_of(builder, argument, scope)};
    g_array_append_val(builder->arguments, passed);
    call->argument_count++;
  }
}

// `view`, `unsqueeze` and the like are many of all calls, and only arrays have them.
static bool is_array_method(Builder *builder, Fact *callee) {
  const ApiRow *row =
      callee->kind == FACT_ATTRIBUTE ? program_name(builder->program, callee)->methods : NULL;
  return row && row_has(row, TRAIT_PROVES) && row->effect == EFFECT_NONE &&
         row->result == RESULT_ARRAY && !fact_is_self(builder->facts, fact_first(callee)) &&
         builds_python(builder) && !program_path(builder->program, callee, builder->path);
}

static TermRef term_of_callee(Builder *builder, Fact *callee, const Scope *scope) {
  // A namespace's catch-all row may be covering the project's own code.
  uint16_t tag = callee->tag;
  if (tag && !row_has(api_row(builder->program->api, tag), TRAIT_NAMESPACE)) return 0;
  callee->tag = 0;
  TermRef term = is_array_method(builder, callee) ? 0 : term_of(builder, callee, scope);
  callee->tag = tag;
  if (callee->kind != FACT_ATTRIBUTE) return term;
  const NameInfo *method = program_name(builder->program, callee);
  bool is_common = (method->methods && !row_has(method->methods, TRAIT_NAMESPACE)) ||
                   method->classes & NAMED(COMMON_METHOD);
  // With nothing known of the receiver, the method's name may still tell.
  if (!term && !is_common)
    term = add_term(builder, TERM_MEMBER, add_variable(builder), method->hash);
  if (term > FOREIGN_TERM) BUILT(builder, terms, Term, term)->is_common = is_common;
  return term;
}

// A name is a leaf of the tree, with its template arguments.
static Text template_argument(const Facts *facts, const Fact *name) {
  Text text = fact_text(facts, name);
  const char *open = memchr(text.start, '<', text.size);
  return open ? (Text){open + 1, text.start + text.size - open - 1} : (Text){text.start, 0};
}

void outline_call(Builder *builder, Fact *fact, uint32_t unpacked, const Scope *scope) {
  Fact *callee = fact_child(fact, ROLE_SUBJECT);
  if (callee != fact + 1 || scope->is_absent) return;
  const ApiRow *row = rows_of(builder, callee);
  if (row && row->effect == EFFECT_OPTION) outline_option(builder, fact, scope);
  if (row && row->effect == EFFECT_STORE) outline_member_store(builder, fact, scope);
  TermRef *term = &builder->call_terms[fact - builder->facts->root];
  *term = row && callee->tag ? term_of_function_result(builder, fact, row, scope)
                             : term_of_method_result(builder, fact, scope);
  if (row && callee->tag) outline_texts(builder, fact, row, scope);
  Call call = {.result_count = 1 + unpacked};
  if (callee->tag && row_forwards(row)) {
    callee = fact_child(fact, ROLE_ARGUMENT);
    call.callee = term_of(builder, callee, scope);
    call.only_binds = row_has(row, TRAIT_BINDS);
  } else {
    call.callee = term_of_callee(builder, callee, scope);
    call.passes_self = passes_self(builder, fact, scope);
  }
  bool is_recorded = call.callee > FOREIGN_TERM;
  if (row && row_has(row, TRAIT_TRACES)) {
    TermRef traced = term_of(builder, fact_child(fact, ROLE_ARGUMENT), scope);
    add_callback(builder, (Callback){traced, NONE, .is_traced = true}, fact, scope);
  } else {
    note_callbacks(builder, fact,
                   is_recorded && !call.only_binds ? (int32_t)builder->calls->len : NONE, scope);
  }
  if (row && row_has(row, TRAIT_MAKES))
    outline_creation(builder, template_argument(builder->facts, callee), callee, scope);
  if (!is_recorded) return;
  call.result = add_variable(builder);
  add_alias(builder, call.result, *term);
  if (!call.only_binds) *term = call.result;
  add_arguments(builder, fact, callee, &call, scope);
  add_call(builder, call, callee, scope);
  fact->link = builder->calls->len;
  TermRef hook = term_of_hook(builder, fact);
  if (hook) outline_blind_call(builder, hook, callee, scope);
}

static void add_initializer(Builder *builder, TermRef class, Fact *list, const Scope *scope) {
  if (fact_child_count(list) > MOST_ARGUMENTS) return;
  bool names_any = false;
  FOR_EACH_CHILD(item, list) names_any |= fact_first_name(item) != NULL;
  if (!names_any) return;
  Call call = {.callee = class, .result = add_variable(builder), .result_count = 1};
  FOR_EACH_CHILD(item, list) {
    const char *field = item->kind == FACT_KEYWORD ? fact_name(builder->facts, item) : "";
    Named given = {name_hash(field + (*field == '.')), term_of(builder, item, scope)};
    g_array_append_val(builder->arguments, given);
    call.argument_count++;
  }
  add_call(builder, call, list, scope);
}

void outline_initializers(Builder *builder, Fact *declaration, const Scope *scope) {
  if (builder->facts->language != LANGUAGE_CUDA || scope->is_absent) return;
  FOR_EACH_CHILD(declarator, declaration) {
    if (declarator->role == ROLE_TARGET) outline_lifetime(builder, declaration, declarator, scope);
    Fact *list = declarator->kind == FACT_ASSIGN ? fact_child(declarator, ROLE_VALUE) : NULL;
    if (!fact_is(list, FACT_LIST)) continue;
    TermRef type = term_of_type(builder, fact_child(declaration, ROLE_TYPE), scope);
    Term object = *BUILT(builder, terms, Term, type);
    if (object.kind != TERM_INSTANCE) continue;
    bool is_array = fact_is(fact_child(declarator, ROLE_TARGET), FACT_INDEX);
    if (!is_array) add_initializer(builder, object.of, list, scope);
    FOR_EACH_CHILD(element, list) {
      if (is_array && element->kind == FACT_LIST)
        add_initializer(builder, object.of, element, scope);
    }
  }
}

bool read_decorator(Builder *builder, const Fact *decorator) {
  const char *text = builder->facts->text;
  uint32_t start =
      MIN(decorator->start + strlen(builds_python(builder) ? "@" : "#["), decorator->end);
  uint32_t end = start;
  while (end < decorator->end &&
         (g_ascii_isalnum(text[end]) || text[end] == '_' || text[end] == '.'))
    end++;
  g_string_truncate(builder->path, 0);
  g_string_append_len(builder->path, text + start, end - start);
  return end < decorator->end && text[end] == '(';
}

void outline_decorators(Builder *builder, Fact *first, Fact *end, TermRef decorated,
                        const Scope *scope) {
  for (Fact *decorator = first; builds_python(builder) && decorator < end; decorator++) {
    bool has_arguments = read_decorator(builder, decorator);
    // Any other decorator of a function is more likely a wrapper, which is as good as the function.
    bool registers = decorator_registers(builder, builder->path->str);
    if ((!registers && end->kind != FACT_CLASS) || scope->is_absent) continue;
    Call call = {.callee = term_of_path(builder, builder->path->str, scope), .result_count = 1};
    Term callee = *BUILT(builder, terms, Term, call.callee);
    // A library's registry is a container like any other.
    if (registers && callee.kind == TERM_MEMBER) add_alias(builder, callee.of, decorated);
    BUILT(builder, terms, Term, call.callee)->is_common = true;
    if (has_arguments) {
      call.has_spread = true;
      call.result = add_variable(builder);
      add_call(builder, call, decorator, scope);
      call = (Call){.callee = call.result, .result_count = 1};
    }
    call.result = add_variable(builder);
    call.argument_count = 1;
    g_array_append_val(builder->arguments, ((Named){0, decorated}));
    add_call(builder, call, decorator, scope);
  }
}
