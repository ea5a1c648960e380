// Evaluates a call: by its API row, by what the project's function returns, or by a guess.
#include "check/values/evaluator.h"

static bool has_keyword(const Operands *operands, const char *keyword) {
  return operand_find(operands, (ArgumentRef){-1, -1, keyword}) != NULL;
}

// The array that a value of unknown kind must be, for this method to exist on it.
static Value as_array(Evaluator *ev, const ApiRow *row, const Operands *operands,
                      bool is_function) {
  Value value = operands->at[0].value;
  const Program *program = ev->program;
  bool is_proved = row_has(row, TRAIT_PROVES) || has_keyword(operands, "dim");
  if (value.kind != KIND_ARRAY) {
    bool is_general = row->library == LIBRARY_ARRAYS;
    bool may_be_numpy = program->libraries >> LIBRARY_NUMPY & 1 && !is_proved;
    bool is_likely = !is_general || (program->uses_gpu_arrays && !may_be_numpy);
    Place place = value.downloaded ? PLACE_HOST : is_likely ? PLACE_LIKELY_DEVICE : PLACE_UNKNOWN;
    Value array = value_array(api_array_library(row, program->array_library), place);
    array.from_caller = value.from_caller;
    array.downloaded = value.downloaded;
    array.grounded = value.grounded;
    array.unsure = true;
    value = array;
  }
  if ((is_proved || is_function) && value.place == PLACE_UNKNOWN && row->library != LIBRARY_ARRAYS)
    value.place = PLACE_LIKELY_DEVICE;
  value.guessed = false;
  // Modules have `.to()` and `.cuda()` too.
  if (row->effect != EFFECT_MOVE || row->result == RESULT_CPU) value.unsure = false;
  return value;
}

static bool suits_receiver(const ApiRow *row, Value receiver) {
  if (row_has(row, TRAIT_ANY_RECEIVER)) return true;
  bool is_for_arrays = LIBRARY_INFO[row->library].has_gpu_arrays || row->library == LIBRARY_NUMBA ||
                       row->library == LIBRARY_ARRAYS;
  if (value_is_open(receiver)) {
    return is_for_arrays && (row_has(row, TRAIT_PROVES) || row_has(row, TRAIT_SUGGESTS));
  }
  if (value_is(receiver, KIND_ARRAY))
    return row->library == receiver.library || row->library == LIBRARY_ARRAYS;
  if (value_is(receiver, KIND_MODULE)) return row->effect == EFFECT_MOVE;
  return !is_for_arrays && receiver.nesting > 0;
}

static const ApiRow *choose_method(Evaluator *ev, Fact *call, Operands *operands) {
  Operand *receiver = &operands->at[0];
  const ApiRow *row = program_name(ev->program, fact_first(call))->methods;
  // A batch or a model's output that has `values()` is a dictionary of arrays.
  if (row && row->library == LIBRARY_PYTHON && row_has(row, TRAIT_LIST) &&
      value_is(receiver->value, KIND_ARRAY) && receiver->value.unsure) {
    receiver->value = value_list_of(receiver->value);
    receiver->value.mapping = true;
  }
  // An entry that is appended to is a list, as in a `defaultdict(list)`.
  if (row && row->effect == EFFECT_APPEND && !row_has(row, TRAIT_MAPPING) &&
      receiver->fact->kind == FACT_INDEX && value_is_open(receiver->value) &&
      variable_read(ev, receiver->fact + 1).mapping)
    receiver->value = value_list_of(value_of(KIND_NOTHING));
  for (; row; row = program_usable_row(ev->program, row->next)) {
    if (suits_receiver(row, receiver->value) && row_conditions_hold(ev, row, call, operands)) break;
  }
  if (!row || row_has(row, TRAIT_ANY_RECEIVER) || !value_is_open(receiver->value)) return row;
  receiver->value = as_array(ev, row, operands, false);
  ev->taken_for_array = receiver->fact;
  if (receiver->fact->kind == FACT_NAME) variable_write(ev, receiver->fact, receiver->value);
  // Now that it is known for an array, a row that comes earlier may suit it.
  return receiver->value.unsure ? row : choose_method(ev, call, operands);
}

// What `torch.sum(x)` is given must be an array.
static void learn_from_function(Evaluator *ev, const ApiRow *row, Operands *operands) {
  Operand *first = operands->count > 0 ? &operands->at[0] : NULL;
  if (!first || (first->keyword && !operand_is_named_by(operands, 0, row->subject)) ||
      row_has(row, TRAIT_NAMESPACE) || !value_is_open(first->value))
    return;
  bool takes_list = row_has(row, TRAIT_ITERATES) || row_has(row, TRAIT_ANY_OPERAND);
  if (row->result != RESULT_ARRAY || takes_list || first->value.downloaded) return;
  first->value = as_array(ev, row, operands, true);
  if (first->fact->kind == FACT_NAME) variable_write(ev, first->fact, first->value);
}

// libtorch takes the device in a last argument of options, where PyTorch has a keyword.
static void name_options(Operands *operands) {
  Operand *last = operands->count > 1 ? &operands->at[operands->count - 1] : NULL;
  if (last && (value_is(last->value, KIND_DEVICE) || value_is_open(last->value)))
    last->keyword = "device";
}

// So is a batch that was sent to the device, in whichever place an operator takes it.
static void learn_from_operands(Evaluator *ev, const ApiRow *row, Operands *operands) {
  for (int i = 1; i < operands->count && row->result == RESULT_ARRAY; i++) {
    Operand *operand = &operands->at[i];
    if (operand->fact->kind != FACT_NAME || !value_is(operand->value, KIND_ARRAY) ||
        operand->value.sort != SORT_SENT)
      continue;
    operand->value.unsure = false;
    variable_write(ev, operand->fact, operand->value);
  }
}

// `xp.sum(x)`, after `xp = cupy.get_array_module(y)`: where y is. PLACE_DEVICE for other calls.
static Place place_of_module(Evaluator *ev, Fact *callee) {
  Fact *module = callee->tag && callee->kind == FACT_ATTRIBUTE ? fact_first_name(callee) : NULL;
  if (!module || !ev->program->names[module->name].is_choice) return PLACE_DEVICE;
  Fact *source = variable_source(ev, module);
  Value array = source->kind == FACT_CALL && source->size > source[1].size + 1
                    ? evaluate_aside(ev, fact_last(source))
                    : value_of(KIND_UNKNOWN);
  if (array.kind != KIND_ARRAY) return PLACE_UNKNOWN;
  return array.guessed ? PLACE_UNKNOWN : MIN(array.place, PLACE_LIKELY_DEVICE);
}

static const ApiRow *choose_function(Evaluator *ev, Fact *call, Operands *operands) {
  Value returned = call_result_part(ev, call, 0);
  bool is_alias = returned.sort == SORT_ALIAS && !call[1].tag;
  const ApiRow *row = api_row(ev->program->api, is_alias ? returned.constant : call[1].tag);
  while (row && !row_conditions_hold(ev, row, call, operands)) {
    row = program_usable_row(ev->program, row->next);
  }
  if (row) learn_from_function(ev, row, operands);
  if (row) learn_from_operands(ev, row, operands);
  if (row && row->library == LIBRARY_TORCH && !is_python(ev)) name_options(operands);
  return row;
}

const ApiRow *callee_row(Evaluator *ev, Fact *call) {
  Fact *callee = fact_is(call, FACT_CALL) ? fact_first(call) : NULL;
  if (callee && callee->tag) return api_row(ev->program->api, callee->tag);
  return fact_is(callee, FACT_ATTRIBUTE) ? program_name(ev->program, callee)->methods : NULL;
}

Value call_result_part(Evaluator *ev, Fact *fact, uint32_t part) {
  const Call *call = fact_is(fact, FACT_CALL) ? recorded_call(ev, fact) : NULL;
  if (!call || part >= call->result_count) return value_of(KIND_NOTHING);
  return ev->inputs[call->first_input + part];
}

// A function that computes on its arguments leaves the result where these particular ones are.
static Value result_here(Value returned, Value given) {
  bool follows = returned.kind == KIND_ARRAY && returned.from_caller && given.kind == KIND_ARRAY;
  if (follows && !given.unsure && returned.place != PLACE_HOST && given.place != PLACE_UNKNOWN) {
    returned.place = given.place;
  }
  returned.from_caller = given.from_caller;
  return returned;
}

// A function that only hands its argument back gives an array only to those who pass one.
static Value as_handed_back(Value returned, const Operands *operands) {
  bool has_array = operands->spread.kind == KIND_ARRAY, has_sure = has_array;
  for (int i = 0; i < operands->count; i++) {
    Value value = operands->at[i].value;
    has_array |= value.kind == KIND_ARRAY;
    has_sure |= value.kind == KIND_ARRAY && !value.unsure;
  }
  returned.sort = SORT_PLAIN;
  returned.unsure |= !has_sure;
  return has_array ? returned : value_of(KIND_UNKNOWN);
}

static Value guess_result(Evaluator *ev, Value callee, Value given, bool is_method_of_array) {
  bool is_module = value_is(callee, KIND_MODULE);
  if (given.kind != KIND_ARRAY && is_module && ev->program->uses_gpu_arrays) {
    given = value_array(ev->program->array_library, PLACE_LIKELY_DEVICE);
  }
  if (given.kind != KIND_ARRAY || (!is_python(ev) && !is_method_of_array && !is_module)) {
    return value_unknown_from(given);
  }
  // What reaches a model has been moved, though we did not see where.
  if (is_module && given.place != PLACE_HOST) given.place = MAX(given.place, PLACE_LIKELY_DEVICE);
  if (is_module && place_is_device(callee.place)) given.place = MAX(given.place, callee.place);
  if (is_module && callee.library == LIBRARY_JAX) given.library = LIBRARY_JAX;
  if (is_module || is_method_of_array) {
    given.unsure = false;
    note_gpu_work(ev, given);
  } else {
    given.unsure = true;
    given.place = place_is_device(given.place) ? PLACE_LIKELY_DEVICE : PLACE_UNKNOWN;
  }
  given.grounded |= is_module;
  given.rank = RANK_UNKNOWN;
  given.mask = given.pinned = given.by_name = false;
  if (is_module && given.place == PLACE_DEVICE && callee.place != PLACE_DEVICE && callee.by_name)
    given.place = PLACE_LIKELY_DEVICE;
  return given;
}

static void note_launch(Evaluator *ev, Fact *call, Fact *launch) {
  Fact *stream = fact_child_count(launch) >= 4 ? fact_last(launch) : NULL;
  evaluate_children(ev, launch);
  ev->computes = ev->has_launched = true;
  note_stream_use(ev, call, stream);
}

// `map(float, values)` and `tree.map(np.asarray, metrics)`.
static void note_mapped(Evaluator *ev, Fact *call, const Operands *operands) {
  g_autoptr(GString) path = g_string_new("");
  if (operands->count != 2 || !program_path(ev->program, operands->at[0].fact, path)) return;
  const ApiRow *row = program_find_path(ev->program, "", path->str);
  Value all = operands->at[1].value;
  if (row && row->effect == EFFECT_READBACK && !row->has_conditions && holds_device_array(all) &&
      place_is_device(all.place) &&
      !(value_has_keys(all) && row_has(callee_row(ev, call), TRAIT_LIST)))
    add_event(ev, EVENT_DOWNLOAD, call, MIN(certainty_on_device(all.place), CERTAINTY_LIKELY), row);
}

static void note_stream_arguments(Evaluator *ev, Fact *call, const Operands *operands) {
  for (int i = 0; i < operands->count && ev->facts->language == LANGUAGE_CUDA; i++) {
    Fact *argument = operands->at[i].fact;
    if (argument->tag || !(program_classes(ev->program, argument) & NAMED(STREAM))) continue;
    if (ev->facts->text[call[1].end] == '(' && argument > call + call[1].size) {
      add_event(ev, EVENT_OWN_STREAM, call, CERTAINTY_LIKELY, NULL);
    }
  }
}

static bool starts_at_import(Evaluator *ev, Fact *callee) {
  // A logger is often made in one module and imported by the rest.
  const ApiRow *row = program_name(ev->program, callee)->methods;
  if (row && (row->library == LIBRARY_LOGGERS || row->receiver)) return false;
  while (fact_is(callee, FACT_ATTRIBUTE)) callee = fact_first(callee);
  return is_python(ev) && fact_is(callee, FACT_NAME) && ev->program->names[callee->name].import;
}

// A library's layer may stall inside. The `[call]` rows with its mark say when.
static void note_layer(Evaluator *ev, Fact *call, const Operands *operands, bool has_receiver,
                       Value layer, Value given) {
  given.unsure &= given.guessed && !place_is_device(given.place);
  if (!holds_device_array(given) || given.nesting > 0 || !place_is_device(given.place)) return;
  Operands arguments = *operands;
  arguments.count -= has_receiver;
  memcpy(arguments.at, operands->at + has_receiver, arguments.count * sizeof(Operand));
  for (const ApiRow *row = api_find(ev->program->api, "[call]"); row; row = row->next) {
    if (row->sort != layer.sort || !row_conditions_hold(ev, row, call, &arguments)) continue;
    EventKind kind = row->effect == EFFECT_UPLOAD ? EVENT_UPLOAD : EVENT_DOWNLOAD;
    add_event(ev, kind, call, certainty_on_device(given.place), row);
    return;
  }
}

// Programs add methods of their own to PyTorch's tensors, and those may give anything.
static bool is_array_method(Evaluator *ev, Fact *method, Value receiver) {
  if (!value_is_sure_array(receiver)) return false;
  if (!is_python(ev) || receiver.library != LIBRARY_TORCH ||
      program_name(ev->program, method)->methods)
    return true;
  static const char *const prefixes[] = {"torch.", "torch.Tensor.", "."};
  for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
    g_autofree char *name = g_strconcat(prefixes[i], fact_name(ev->facts, method), NULL);
    if (g_str_has_suffix(name, "_")) name[strlen(name) - 1] = '\0';
    if (api_find(ev->program->api, name)) return true;
  }
  return false;
}

static Value evaluate_unlisted(Evaluator *ev, Fact *fact, const Operands *operands,
                               bool is_method) {
  Fact *callee = fact_first(fact);
  Value given = array_from(operands->at, operands->count);
  Value returned = call_result_part(ev, fact, 0);
  returned.marks &= ~MARKED(OWN);
  if (returned.sort == SORT_ALIAS) returned = value_of(KIND_UNKNOWN);
  if (returned.sort == SORT_HANDED_BACK) returned = as_handed_back(returned, operands);
  note_stream_arguments(ev, fact, operands);
  Value held = variable_read(ev, callee), kernel = value_is_kernel(held) ? held : returned;
  if (value_is_kernel(held) || value_is_made_kernel(returned))
    return call_kernel(ev, fact, operands, kernel);
  if (value_is(held, KIND_DEVICE) && place_is_device(held.place) && callee->kind == FACT_NAME &&
      is_python(ev)) {
    const ApiRow *row = construct_row(ev, "[type]", value_array(LIBRARY_TORCH, held.place));
    if (row) return apply_row(ev, row, fact, operands);
  }
  // Where a model may be one of many, what they have in common says less than that it is a model.
  bool is_vague =
      returned.unsure && returned.nesting == 0 && value_is(variable_read(ev, callee), KIND_MODULE);
  if ((returned.kind > KIND_UNKNOWN || returned.nesting > 0) && !is_vague) {
    returned =
        value_for_caller(ev, result_here(returned, given), is_method ? callee + 1 : NULL, fact);
    if (returned.kind == KIND_ARRAY) note_gpu_work(ev, returned);
    return returned;
  }
  if (is_python(ev) && (program_classes(ev->program, callee) & NAMED(TOKENIZER) ||
                        has_keyword(operands, "return_tensors"))) {
    Value tokens = value_array(LIBRARY_TORCH, PLACE_LIKELY_HOST);
    tokens.unsure = true;
    return tokens;
  }
  bool is_named = callee->kind == FACT_NAME || callee->kind == FACT_ATTRIBUTE;
  Value called =
      is_named ? value_with_name(ev, callee, variable_read(ev, callee)) : evaluate(ev, callee);
  if (value_is(called, KIND_MODULE) && called.sort)
    note_layer(ev, fact, operands, is_method, called, given);
  bool is_entry = is_method && program_name(ev->program, callee)->classes & NAMED(ENTRY);
  // What was moved with `.to()` and is now called must be a module.
  bool is_made_here = callee->kind == FACT_CALL && !place_is_device(called.place);
  if (is_entry || (value_is(called, KIND_ARRAY) && !called.from_caller && !is_made_here))
    called.kind = KIND_MODULE;
  return guess_result(ev, called, given,
                      is_method && is_array_method(ev, callee, operands->at[0].value));
}

Value evaluate_call(Evaluator *ev, Fact *fact) {
  Fact *callee = fact_child(fact, ROLE_SUBJECT);
  if (!callee || callee != fact + 1) return evaluate_children(ev, fact);
  Operands operands;
  operands.count = 0;
  operands.has_spread = operands.has_keyword_spread = false;
  operands.spread = value_of(KIND_NOTHING);
  bool is_method = callee->kind == FACT_ATTRIBUTE && callee->size > 1 && !callee->tag &&
                   !starts_at_import(ev, callee);
  if (is_method) add_operand(&operands, (Operand){callee + 1, evaluate(ev, callee + 1), NULL});
  evaluate_arguments(ev, fact, &operands);

  if (callee->kind == FACT_NAME) note_nonlocals(ev, callee);
  Fact *next = callee + callee->size;
  if (next < fact + fact->size && next->kind == FACT_LAUNCH) note_launch(ev, fact, next);
  if ((callee->kind == FACT_INDEX || callee->kind == FACT_CALL) && is_python(ev))
    note_configured_launch(ev, fact, &operands);
  bool is_own_method = is_method && call_result_part(ev, fact, 0).marks & MARKED(OWN) &&
                       value_is_open(operands.at[0].value) &&
                       operands.at[0].value.kind != KIND_ARRAY;
  if (is_own_method) operands.at[0].value = value_of(KIND_OBJECT);
  const ApiRow *row =
      is_method ? choose_method(ev, fact, &operands) : choose_function(ev, fact, &operands);
  bool is_own =
      row && row_has(row, TRAIT_NAMESPACE) && call_result_part(ev, fact, 0).kind > KIND_UNKNOWN;
  // Where the project has the callee's source, a stall stands at its innermost line, as in `run`.
  is_own |= row && (is_python(ev) || row->effect == EFFECT_SYNC) && row->effect != EFFECT_NONE &&
            row->effect < EFFECT_MOVE && row->library != LIBRARY_USER &&
            call_result_part(ev, fact, 0).marks & MARKED(OWN) &&
            (row_has(row, TRAIT_NAMESPACE) || row_has(row, TRAIT_ANY_RECEIVER));
  Place module = place_of_module(ev, callee);
  bool is_listed = row && !is_own && !row_has(row, TRAIT_CALLS) && place_is_device(module);
  if (is_listed && row_has(row, TRAIT_MAPS)) note_mapped(ev, fact, &operands);
  Value result = is_listed ? apply_row(ev, row, fact, &operands)
                           : evaluate_unlisted(ev, fact, &operands, is_method);
  if (module != PLACE_DEVICE && result.kind == KIND_ARRAY) result.place = MIN(result.place, module);
  // `getattr(state, "loss")`
  if (is_listed && row_has(row, TRAIT_MEMBER) && operands.count > 1 &&
      operands.at[1].fact->kind == FACT_STRING &&
      variable_read(ev, operands.at[1].fact).kind == KIND_ARRAY)
    result =
        value_for_caller(ev, variable_read(ev, operands.at[1].fact), operands.at[0].fact, NULL);
  Value returned = call_result_part(ev, fact, 0);
  bool is_answer = !is_listed && returned.marks & MARKED(OWN) && returned.sort != SORT_ALIAS;
  if (!is_answer && result.kind == KIND_ARRAY && defaults_to_flag(ev, fact, &operands))
    result = value_of(KIND_NUMBER);
  result.constant = is_answer ? returned.constant : preset_constant(ev, fact, &operands);
  if (is_listed && !is_method && result.mapping && row_has(row, TRAIT_MAPPING))
    result = value_of_keywords(ev, result, &operands);
  result.chosen = constant_truth(result) == CONSTANT_TRUE;
  return result;
}
