// Forwards, this finds the terms that may hold something. The calls, stores and look-ups among them
// are kept; and backwards from those, the variables that feed them. Whatever the linker reads of an
// outline must be hashed here.
//
// What a parameter, a result or a look-up holds is taken from the last link. That stays true for as
// long as no slice changes, since each of them is itself in its slice.
#include "check/reuse/slice.h"

typedef struct {
  const Outline *outline;
  Lexicon lexicon;
  Slice *slice;
  uint8_t *holding;  // by term
  bool *is_exposed;  // by function: something may call it
  bool *has_kept;    // by function
  // What is hashed in place of a number: 1 + how many were met before it.
  uint32_t *term_ranks, *function_ranks, *call_ranks, term_count;
  bool is_given_up;
  uint32_t module;
} Slicer;

static const Term *term_at(const Slicer *slicer, TermRef term) {
  return &slicer->outline->terms.at[term];
}

static bool is_named(const Slicer *slicer, TermRef term, NameUse use) {
  return lexicon_has(slicer->lexicon, term_at(slicer, term)->name, use);
}

// Such as a function that nothing calls yet.
static bool is_unread_global(const Slicer *slicer, TermRef term) {
  return term_at(slicer, term)->kind == TERM_GLOBAL && !is_named(slicer, term, NAME_IS_READ);
}

void slice_note_names(const Outline *outline, Lexicon lexicon) {
  FOR_EACH_IN(Term, term, outline->terms) {
    if (term->kind < TERM_GLOBAL) continue;
    if (term->is_needed) lexicon_add(lexicon, term->name, NAME_IS_READ);
    if (term->kind == TERM_PATH) {
      lexicon_add(lexicon, name_within(outline->terms.at[term->of].name, term->name), NAME_IS_READ);
      lexicon_add(lexicon, name_within(UNKNOWN_SPACE, term->name), NAME_IS_READ);
    }
    if (term->kind == TERM_GLOBAL && term->is_assigned)
      lexicon_add(lexicon, term->name, NAME_HOLDS_OBJECT);
  }
  FOR_EACH_IN(Field, field, outline->fields) {
    const Term *term = &outline->terms.at[field->term];
    unsigned stored = NAME_HOLDS_VALUE | (term->kind == TERM_GLOBAL ? NAME_HOLDS_OBJECT : 0);
    lexicon_add(lexicon, term->name,
                (field->input != NONE ? NAME_IS_READ : 0) | (field->output != NONE ? stored : 0));
  }
}

static void expose(Slicer *slicer, TermRef term) {
  if (term_at(slicer, term)->kind == TERM_FUNCTION)
    slicer->is_exposed[term_at(slicer, term)->of] = true;
}

static void find_exposed(Slicer *slicer) {
  const Outline *outline = slicer->outline;
  FOR_EACH_IN(Alias, alias, outline->aliases) {
    if (!is_unread_global(slicer, alias->target)) expose(slicer, alias->source);
  }
  FOR_EACH_IN(Named, argument, outline->arguments) expose(slicer, argument->term);
  FOR_EACH_IN(Callback, callback, outline->callbacks) expose(slicer, callback->term);
  FOR_EACH_IN(Function, function, outline->functions) {
    bool *is_exposed = &slicer->is_exposed[function - outline->functions.at];
    *is_exposed |= function->class != NONE;
    for (uint32_t i = 0; *is_exposed && i < function->parameter_count; i++) {
      Named parameter = outline->parameters.at[function->first_parameter + i];
      slicer->holding[parameter.term] |= lexicon_holding(
          slicer->lexicon, place_of_parameter(slicer->module, function, parameter.name));
    }
  }
  if (outline->terms.count) slicer->holding[0] = HOLDS_NOTHING;
}

// Could a name that is looked up be found among the project's objects?
static bool may_find(const Slicer *slicer, TermRef index) {
  const Term *term = term_at(slicer, index);
  return term->kind >= TERM_GLOBAL && is_named(slicer, index, NAME_HOLDS_OBJECT) &&
         (term->kind != TERM_MEMBER || slicer->holding[term->of] & HOLDS_OWN);
}

static Holding holding_of(const Slicer *slicer, TermRef index) {
  const Term *term = term_at(slicer, index);
  if (term->kind == TERM_VARIABLE) return slicer->holding[index];
  if (term->kind == TERM_FOREIGN) return HOLDS_FOREIGN;
  if (term->kind == TERM_INSTANCE) return slicer->holding[term->of] & HOLDS_OWN;
  if (term->kind == TERM_PACKAGE)
    return term->of || is_named(slicer, index, NAME_IS_MODULE) ? HOLDS_ANY : HOLDS_FOREIGN;
  if (term->kind < TERM_GLOBAL) return HOLDS_OWN;
  if (term->kind > TERM_MEMBER) return may_find(slicer, index) ? HOLDS_ANY : HOLDS_FOREIGN;
  Holding holding = term->kind == TERM_MEMBER ? slicer->holding[term->of] & HOLDS_FOREIGN : 0;
  if (!may_find(slicer, index)) return holding;
  return holding |
         lexicon_holding(slicer->lexicon, place_of_look_up(slicer->module, slicer->outline, term));
}

static bool may_link(const Slicer *slicer, const Call *call) {
  const Term *callee = term_at(slicer, call->callee);
  return slicer->holding[call->callee] & HOLDS_OWN ||
         (callee->kind == TERM_MEMBER && !callee->is_common &&
          is_named(slicer, call->callee, NAME_IS_METHOD));
}

static bool raise_holding(Slicer *slicer, TermRef term, Holding holding) {
  if (!(holding & ~slicer->holding[term])) return false;
  slicer->holding[term] |= holding;
  return true;
}

// Generated code may pass an object down a chain so long that linking anew is quicker.
static bool may_go_on(Slicer *slicer, int pass) {
  enum { MOST_PASSES = 64 };
  slicer->is_given_up |= pass == MOST_PASSES;
  return !slicer->is_given_up;
}

static void find_holdings(Slicer *slicer) {
  const Outline *outline = slicer->outline;
  bool has_risen = true;
  for (int pass = 0; has_risen && may_go_on(slicer, pass); pass++) {
    has_risen = false;
    for (TermRef term = 0; term < outline->terms.count; term++)
      has_risen |= raise_holding(slicer, term, holding_of(slicer, term));
    FOR_EACH_IN(Call, call, outline->calls) {
      if (!may_link(slicer, call)) continue;
      LinkedPlace result = place_of_result(slicer->module, outline, call);
      has_risen |= raise_holding(slicer, call->result, lexicon_holding(slicer->lexicon, result));
    }
    FOR_EACH_IN(Alias, alias, outline->aliases) {
      if (term_at(slicer, alias->target)->kind == TERM_VARIABLE)
        has_risen |= raise_holding(slicer, alias->target, slicer->holding[alias->source]);
    }
  }
}

static void mix(Slicer *slicer, uint64_t word) {
  slicer->slice->hash =
      map_key(0, slicer->slice->hash >> 5, slicer->slice->hash ^ map_key(1, 0, word));
}

#define MIX(slicer, ...)                                                        \
  do {                                                                          \
    const uint64_t words[] = {__LINE__, __VA_ARGS__};                           \
    for (size_t at = 0; at < G_N_ELEMENTS(words); at++) mix(slicer, words[at]); \
  } while (0)

static uint32_t function_rank(Slicer *slicer, uint32_t function) {
  slicer->has_kept[function] = true;
  return slicer->function_ranks[function];
}

// Keeps the term, and gives its rank.
static uint32_t keep(Slicer *slicer, TermRef index) {
  if (slicer->term_ranks[index]) return slicer->term_ranks[index];
  const Term *term = term_at(slicer, index);
  bool has_owner = term->kind == TERM_INSTANCE || term->kind >= TERM_MEMBER;
  uint32_t of = has_owner                     ? keep(slicer, term->of)
                : term->kind == TERM_FUNCTION ? function_rank(slicer, term->of)
                                              : term->of;
  MIX(slicer, term->kind, term->name, of, term->is_assigned, term->is_private, term->is_common);
  return slicer->term_ranks[index] = ++slicer->term_count;
}

static uint32_t keep_if_holding(Slicer *slicer, TermRef term) {
  return slicer->holding[term] ? keep(slicer, term) : 0;
}

static void add_numbers(Vector *list, uint32_t first, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) VECTOR_ADD(list, first + i);
}

static void add_slots(Slicer *slicer, uint32_t task, uint32_t first_input, uint32_t input_count,
                      uint32_t first_output, uint32_t output_count) {
  const Task *own = &slicer->outline->tasks.at[task];
  add_numbers(&slicer->slice->inputs, own->first_input + first_input, input_count);
  add_numbers(&slicer->slice->outputs, own->first_output + first_output, output_count);
  MIX(slicer, function_rank(slicer, own->function), input_count, output_count);
}

static uint32_t add_site(Slicer *slicer, uint32_t site) {
  uint32_t function =
      slicer->outline->regions.at[outline_site(slicer->outline, site).region].function;
  VECTOR_ADD(&slicer->slice->sites, site);
  MIX(slicer, function_rank(slicer, function));
  return function;
}

static void keep_calls(Slicer *slicer) {
  const Outline *outline = slicer->outline;
  FOR_EACH_IN(Call, call, outline->calls) {
    if (!may_link(slicer, call)) continue;
    uint32_t function = add_site(slicer, call - outline->calls.at);
    slicer->call_ranks[call - outline->calls.at] = slicer->slice->sites.len;
    add_slots(slicer, outline->functions.at[function].task, call->first_input, call->result_count,
              call->first_output, call->argument_count + call->has_spread);
    uint32_t callee = keep(slicer, call->callee);
    MIX(slicer, callee, keep(slicer, call->result), call->passes_self, call->has_spread,
        call->has_keyword_spread, call->forwards_keywords, call->only_binds);
    for (uint32_t i = 0; i < call->argument_count; i++) {
      Named argument = outline->arguments.at[call->first_argument + i];
      MIX(slicer, argument.name, keep_if_holding(slicer, argument.term));
    }
  }
  FOR_EACH_IN(FieldUse, use, outline->field_uses) {
    TermRef term = outline->fields.at[use->field].term;
    if (!is_named(slicer, term, NAME_IS_PROPERTY)) continue;
    add_site(slicer, outline->calls.count + (use - outline->field_uses.at));
    MIX(slicer, keep(slicer, term), use->is_store);
  }
  FOR_EACH_IN(Callback, callback, outline->callbacks) {
    if (!(slicer->holding[callback->term] & HOLDS_OWN)) continue;
    add_site(slicer,
             outline->calls.count + outline->field_uses.count + (callback - outline->callbacks.at));
    MIX(slicer, keep(slicer, callback->term), callback->root, callback->is_traced,
        callback->call == NONE ? 0 : slicer->call_ranks[callback->call]);
  }
}

// A member of an object that is not the project's gets a value only as an option, or in C.
static bool may_get_value(const Slicer *slicer, TermRef index) {
  const Term *term = term_at(slicer, index);
  bool is_blind = term->kind == TERM_MEMBER && !(slicer->holding[term->of] & HOLDS_OWN) &&
                  slicer->outline->head.at->language != LANGUAGE_CUDA;
  return is_named(slicer, index, is_blind ? NAME_IS_OPTION : NAME_HOLDS_VALUE);
}

static void keep_fields(Slicer *slicer) {
  FOR_EACH_IN(Field, field, slicer->outline->fields) {
    bool is_read = field->input != NONE && may_get_value(slicer, field->term);
    bool is_written = field->output != NONE && !is_unread_global(slicer, field->term);
    if (!is_read && !is_written) continue;
    add_slots(slicer, field->task, field->input, is_read, field->output, is_written);
    MIX(slicer, keep(slicer, field->term), field->preset, field->is_converted, field->is_assigned,
        field->position);
  }
}

static void keep_definitions(Slicer *slicer) {
  const Outline *outline = slicer->outline;
  MIX(slicer, outline->head.at->language);
  FOR_EACH_IN(Class, class, outline->classes)
  MIX(slicer, class->name, class->is_declared, class->is_tuple, class->field_count);
  FOR_EACH_IN(NameHash, name, outline->record_fields) MIX(slicer, *name);
  FOR_EACH_IN(NameHash, name, outline->removed_modules) MIX(slicer, *name);
  FOR_EACH_IN(Base, base, outline->bases)
  MIX(slicer, base->name, base->class, keep(slicer, base->term));
  FOR_EACH_IN(TermRef, star, outline->star_imports) MIX(slicer, keep(slicer, *star));
  FOR_EACH_IN(Function, function, outline->functions) {
    if (slicer->is_exposed[function - outline->functions.at])
      MIX(slicer, function_rank(slicer, function - outline->functions.at),
          keep(slicer, function->returned));
  }
  // A look-up counts even if nothing comes of it, since it makes a later one of that name quicker
  // by a round, and which objects pass a node before it is cut off depends on rounds.
  for (TermRef term = 0; term < outline->terms.count; term++) {
    if (term_at(slicer, term)->is_needed && may_find(slicer, term)) MIX(slicer, keep(slicer, term));
  }
}

// A look-up of a name that held nothing may have been added since the link, and left no trace.
static bool may_be_looked_up(const Slicer *slicer, TermRef global) {
  LinkedPlace here = place_of_global(slicer->module, term_at(slicer, global)->name);
  return lexicon_holding(slicer->lexicon, here) ||
         (is_named(slicer, global, NAME_IS_READ) && !is_named(slicer, global, NAME_HELD_OBJECT));
}

static void keep_imports(Slicer *slicer) {
  FOR_EACH_IN(Alias, import, slicer->outline->imports) {
    if (!may_be_looked_up(slicer, import->target)) continue;
    MIX(slicer, term_at(slicer, import->target)->name, keep(slicer, import->source));
    for (const Term *term = term_at(slicer, import->source); term->kind == TERM_MEMBER;
         term = term_at(slicer, term->of))
      MIX(slicer, term->is_needed);
  }
}

static void keep_aliases(Slicer *slicer) {
  const Outline *outline = slicer->outline;
  g_autofree bool *is_done = g_new0(bool, outline->aliases.count + 1);
  bool has_grown = true;
  for (int pass = 0; has_grown && may_go_on(slicer, pass); pass++) {
    has_grown = false;
    for (size_t i = outline->aliases.count; i-- > 0;) {
      Alias alias = outline->aliases.at[i];
      bool counts = term_at(slicer, alias.target)->kind == TERM_VARIABLE
                        ? slicer->term_ranks[alias.target] && slicer->holding[alias.source]
                        : !is_unread_global(slicer, alias.target);
      if (is_done[i] || !counts) continue;
      is_done[i] = has_grown = true;
      uint32_t target = keep(slicer, alias.target);
      MIX(slicer, target, keep_if_holding(slicer, alias.source));
    }
  }
}

// Where a class has two bases by one name, the order of their packages can decide which is nearer.
static void keep_order_of_packages(Slicer *slicer) {
  for (TermRef term = 0; term < slicer->outline->terms.count; term++) {
    if (term_at(slicer, term)->kind == TERM_PACKAGE && slicer->term_ranks[term] &&
        slicer->holding[term] & HOLDS_OWN)
      MIX(slicer, slicer->term_ranks[term]);
  }
}

static void keep_functions(Slicer *slicer) {
  const Outline *outline = slicer->outline;
  for (uint32_t index = 0; index < outline->functions.count; index++) {
    const Function *function = &outline->functions.at[index];
    if (!slicer->has_kept[index]) continue;
    VECTOR_ADD(&slicer->slice->functions, index);
    VECTOR_ADD(&slicer->slice->tasks, function->task);
    add_slots(slicer, function->task, function->first_input, function_input_count(function),
              function->first_output, function->return_count);
    MIX(slicer, function->name, function->class, function->required_count, function->root,
        function->role == FUNCTION_ABSENT, function->has_step_loop, function->is_property,
        function->is_setter, function->is_constructor, function->is_variadic, function->takes_self,
        slicer->is_exposed[index]);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
      Named parameter = outline->parameters.at[function->first_parameter + i];
      MIX(slicer, parameter.name, slicer->term_ranks[parameter.term]);
    }
  }
}

static void walk(Slicer *slicer) {
  slice_clear(slicer->slice);
  memset(slicer->term_ranks, 0, slicer->outline->terms.count * sizeof *slicer->term_ranks);
  slicer->term_count = 0;
  keep_definitions(slicer);
  keep_imports(slicer);
  keep_calls(slicer);
  keep_fields(slicer);
  keep_aliases(slicer);
  keep_order_of_packages(slicer);
  keep_functions(slicer);
}

Slice slice_new(const Outline *outline, uint32_t module, Lexicon lexicon) {
  size_t terms = outline->terms.count + 1, functions = outline->functions.count + 1;
  g_autofree uint8_t *holding = g_new0(uint8_t, terms);
  g_autofree bool *flags = g_new0(bool, 2 * functions);
  g_autofree uint32_t *ranks = g_new0(uint32_t, terms + functions + outline->calls.count);
  Slice slice = {0};
  Slicer slicer = {outline, lexicon,       &slice,
                   holding, flags,         flags + functions,
                   ranks,   ranks + terms, ranks + terms + functions,
                   0,       false,         module};
  find_exposed(&slicer);
  find_holdings(&slicer);
  // The first walk finds which functions have a part in it, and so their ranks.
  slicer.has_kept[0] = true;
  walk(&slicer);
  for (uint32_t i = 0, rank = 0; i < outline->functions.count; i++)
    slicer.function_ranks[i] = rank += slicer.has_kept[i];
  walk(&slicer);
  if (slicer.is_given_up) slice.hash = 0;
  return slice;
}

void slice_clear(Slice *slice) {
  Vector *lists[] = {&slice->functions, &slice->sites, &slice->tasks, &slice->inputs,
                     &slice->outputs};
  for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) vector_clear(lists[i]);
  slice->hash = 0;
}
