// What a call does between the host and the device, from its row.
#include "check/values/evaluator.h"

typedef struct {
  const ApiRow *row;
  Fact *fact;
  const Operands *operands;
  Value subject, source;
} Invocation;

static Value operand_value(const Operands *operands, ArgumentRef wanted) {
  const Operand *operand = operand_find(operands, wanted);
  return operand ? operand->value : value_of(KIND_NOTHING);
}

static Value as_downloaded(Value result) {
  result.downloaded = !place_is_device(result.place);
  return result;
}

static Value read_back(Evaluator *ev, const Invocation *call, Value result) {
  Certainty certainty = CERTAINTY_NONE;
  // A receiver that may be anything is a logger or the like, and is not what is read.
  for (int i = row_has(call->row, TRAIT_ANY_RECEIVER) && row_has(call->row, TRAIT_ANY_OPERAND);
       i < call->operands->count; i++) {
    Value value = call->operands->at[i].value;
    bool is_read = row_has(call->row, TRAIT_ANY_OPERAND) ||
                   operand_is_named_by(call->operands, i, call->row->subject);
    // What a model gave and a tokenizer decodes is an array.
    if (i > 0 && row_has(call->row, TRAIT_SUGGESTS) && value.grounded && !value.by_name &&
        !value.guessed)
      value.unsure &= value.nesting > 0;
    if (!is_read || !holds_device_array(value)) continue;
    if (value.nesting > 0 && !row_has(call->row, TRAIT_ITERATES)) continue;
    // A dictionary is compared by its keys, and tuples by their first parts.
    if ((value_has_keys(value) || value.nesting > 1) &&
        call->row->advice == advice_called("compares"))
      continue;
    // An array of Numba's prints only its address.
    if (value.library == LIBRARY_NUMBA && call->row->advice == advice_called("text")) continue;
    certainty = MAX(certainty, certainty_on_device(value.place));
  }
  Value spread = call->operands->spread;
  if (row_has(call->row, TRAIT_ANY_OPERAND) && row_has(call->row, TRAIT_ITERATES) &&
      holds_device_array(spread))
    certainty = MAX(certainty, MIN(certainty_on_device(spread.place), CERTAINTY_LIKELY));
  // Only a call whose whole purpose is the transfer earns a note on so little.
  if (certainty == CERTAINTY_POSSIBLE && !row_has(call->row, TRAIT_TRANSFER)) return result;
  add_event(ev, EVENT_DOWNLOAD, call->fact, certainty, call->row);
  return certainty > CERTAINTY_POSSIBLE ? as_downloaded(result) : result;
}

static void read_scalars(Evaluator *ev, const Invocation *call) {
  for (int i = 0; i < call->operands->count; i++) {
    const Operand *operand = &call->operands->at[i];
    for (int s = 0; s < call->row->scalar_count && operand->value.kind == KIND_ARRAY; s++) {
      if (!operand_is_named_by(call->operands, i, call->row->scalars[s])) continue;
      needs_on_host(ev, "[number]", operand->fact, operand->value);
    }
  }
}

static void convert_to_numpy(Evaluator *ev, const Invocation *call) {
  for (int i = 0; i < call->operands->count; i++) {
    Value value = call->operands->at[i].value;
    if ((value.nesting > 0 || !row_has(call->row, TRAIT_DEFERS)) &&
        needs_on_host(ev, "[numpy]", call->fact, value))
      return;
  }
}

static Value move_module(Evaluator *ev, const Invocation *call, Place target) {
  Value module = call->subject;
  Fact *made = call->operands->at[0].fact;
  if (made->kind == FACT_CALL && made[1].tag && place_is_device(target)) {
    note_upload(ev, call->fact, certainty_on_device(target), module, call->row);
  }
  module.place = target;
  return module;
}

static Value move(Evaluator *ev, const Invocation *call, Value asked) {
  Value result = call->subject;
  Place target = call->row->result == RESULT_DEVICE
                     ? place_asked(call->row, call->operands, result.place)
                     : asked.place;
  // `x.to(y.device)` does not go down just because `y` might be on the host.
  if (target == PLACE_LIKELY_HOST && place_is_device(result.place)) target = PLACE_UNKNOWN;
  ev->minds_devices = true;
  if (result.kind == KIND_MODULE) return move_module(ev, call, target);
  if (!value_is(result, KIND_ARRAY)) return result;
  result.place = place_is_device(target) && result.place == PLACE_DEVICE ? PLACE_DEVICE : target;
  if (place_is_device(target) && result.unsure && call->subject.place == PLACE_LIKELY_HOST)
    result.sort = SORT_SENT;
  if (place_is_host(target) && row_has(call->row, TRAIT_ASYNC)) result.pinned = true;
  if (place_is_host(target) && call->subject.place == PLACE_UNKNOWN) {
    add_event(ev, EVENT_DOWNLOAD, call->fact, CERTAINTY_POSSIBLE, call->row);
  }
  Value source = call->subject;
  source.unsure = false;
  bool is_presumed =
      place_is_device(target) && sends_host_data(ev, call->row, call->fact, call->operands);
  if (is_presumed) source.place = PLACE_LIKELY_HOST;
  guint before = ev->events->len;
  note_copy(ev, call->fact, result, source, call->row);
  if (is_presumed && ev->events->len > before)
    g_array_index(ev->events, Event, before).when = WHEN_IN_STEP;
  result.downloaded = place_is_host(target) && (source.downloaded || place_is_device(source.place));
  for (int i = 1; i < call->operands->count; i++) {
    if (call->operands->at[i].value.kind == KIND_OBJECT)
      result.mask = call->operands->at[i].value.mask;
  }
  return result;
}

static bool is_empty_literal(const Operand *operand) {
  if (!operand) return true;
  FOR_EACH_IN_TREE(fact, operand->fact) {
    if (fact->kind != FACT_LIST && fact->kind != FACT_TUPLE) return false;
  }
  return true;
}

// An asynchronous upload from pageable memory waits only if it is large. A number that was computed
// from a readback is a round trip, however small.
static void upload(Evaluator *ev, const Invocation *call, Certainty certainty, Value source) {
  const Operand *size = operand_find(call->operands, call->row->size);
  bool is_queued = row_has(call->row, TRAIT_QUEUED);
  uint16_t marks = source.marks | (is_queued && size ? size_marks(ev, size->fact) : 0);
  bool is_few = marks & MARKED(FEW) || (value_is(source, KIND_NUMBER) && !source.downloaded);
  if (is_queued && is_few && !(marks & MARKED(MANY))) return;
  // What a caller hands to a plain copy is as a rule its data.
  bool is_data = source.from_caller && !argument_is_set(call->row->device);
  bool is_sized = !is_queued || marks & MARKED(MANY) || source.downloaded;
  guint before = ev->events->len;
  note_upload(ev, call->fact, is_sized ? certainty : MIN(certainty, CERTAINTY_LIKELY), source,
              call->row);
  if (ev->events->len > before && !is_sized && !is_data)
    g_array_index(ev->events, Event, before).when = WHEN_LARGE;
}

// Makes an array of the given data. With `iterates`, a lone number or a shape is a size.
static Value build(Evaluator *ev, const Invocation *call, Value result) {
  Value source = call->source;
  const Operand *given = operand_find(call->operands, call->row->source);
  bool is_shape = given && given->fact->kind != FACT_TUPLE && source.tuple && source.nesting == 1;
  bool is_size = source.kind == KIND_NUMBER && (is_shape || !source.nesting) &&
                 row_has(call->row, TRAIT_ITERATES);
  if (is_empty_literal(given)) result.marks |= MARKED(EMPTY);
  Event *last = ev->events->len ? &g_array_index(ev->events, Event, ev->events->len - 1) : NULL;
  if (last && last->kind == EVENT_ON_CPU && last->fact > call->fact) last->when = WHEN_FREE;
  if (is_size || result.marks & MARKED(EMPTY)) return result;
  if (source.kind == KIND_NUMBER && result.rank == RANK_UNKNOWN && is_python(ev))
    result.rank = source.nesting;
  result.mask |= source.mask;
  if (value_is_sure_array(source) && !place_is_host(source.place)) {
    if (!operand_find(call->operands, call->row->device) && is_python(ev))
      result.place = source.place;
    note_copy(ev, call->fact, result, source, call->row);
    return result;
  }
  if (source.nesting > 0 && holds_device_array(source) && place_is_device(source.place)) {
    Event *event =
        add_event(ev, EVENT_DOWNLOAD, call->fact, certainty_on_device(source.place), NULL);
    if (event) event->advice = advice_called("list-of-scalars");
    source.downloaded = true;
  }
  Certainty on_host = certainty_on_host(source);
  if (on_host == CERTAINTY_NONE) {
    bool may_be_array = source.nesting == 0 && row_has(call->row, TRAIT_KEEPS_MASK);
    on_host = !is_python(ev) ? CERTAINTY_KNOWN
              : may_be_array ? CERTAINTY_POSSIBLE
                             : CERTAINTY_LIKELY;
    if (may_be_array && !operand_find(call->operands, call->row->device))
      result.place = source.place;
  }
  if (place_is_device(result.place) &&
      (on_host > CERTAINTY_POSSIBLE || operand_find(call->operands, call->row->device))) {
    upload(ev, call, MIN(on_host, certainty_on_device(result.place)), source);
  }
  result.downloaded = source.downloaded && !place_is_device(result.place);
  result.fallback = source.fallback && !place_is_device(result.place);
  return result;
}

static Fact *without_address(Fact *fact) {
  while (fact_is(fact, FACT_UNARY) || fact_is(fact, FACT_INDEX)) fact = fact_first(fact);
  return fact;
}

// What an algorithm does depends on its policy, or on where its iterators point.
static Certainty certainty_by_policy(const Invocation *call) {
  if (!row_has(call->row, TRAIT_BY_POLICY) || call->operands->count == 0) return CERTAINTY_KNOWN;
  const Operand *first = &call->operands->at[0];
  if (value_is_among(first->value, SORTED(WAITS) | SORTED(NOSYNC) | SORTED(POOLED)))
    return CERTAINTY_KNOWN;
  if (first->value.kind == KIND_ARRAY) return certainty_on_device(first->value.place);
  // `v.begin(), v.end()` and `first, first + n` have no policy before them.
  Fact *own = fact_first_name(first->fact),
       *next = call->operands->count > 1 ? fact_first_name(call->operands->at[1].fact) : NULL;
  return own && next && own->name == next->name ? CERTAINTY_LIKELY : CERTAINTY_POSSIBLE;
}

// An asynchronous copy still waits if its destination is not pinned.
static Value download(Evaluator *ev, const Invocation *call, Value result) {
  const Operand *out = operand_find(call->operands, call->row->out);
  Certainty certainty = certainty_by_policy(call);
  if (row_has(call->row, TRAIT_ASYNC)) {
    bool is_pageable =
        out && !out->value.pinned && (out->value.place == PLACE_HOST || out->value.nesting > 0);
    certainty = is_pageable ? CERTAINTY_LIKELY : CERTAINTY_NONE;
    Certainty is_queued = out && out->value.pinned ? CERTAINTY_KNOWN : CERTAINTY_POSSIBLE;
    Event *event = out && !is_pageable
                       ? add_event(ev, EVENT_QUEUED_DOWNLOAD, call->fact, is_queued, call->row)
                       : NULL;
    if (event) event->landing = out->fact;
  }
  add_event(ev, EVENT_DOWNLOAD, call->fact, certainty, call->row);
  Fact *buffer = out ? without_address(out->fact) : NULL;
  if (buffer) variable_write(ev, buffer, as_downloaded(variable_read(ev, buffer)));
  return as_downloaded(result);
}

static void note_host_array(Evaluator *ev, const Invocation *call, Value result) {
  if (call->row->result != RESULT_NEW || result.place != PLACE_HOST || result.pinned) return;
  const Operand *device = operand_find(call->operands, call->row->device);
  if (device && device->fact->kind != FACT_STRING && !device->fact->tag &&
      device->fact->kind != FACT_CALL)
    return;
  // The constant `&Device::Cpu` is an event by itself.
  if (device && is_borrowed(ev->facts, device->fact)) return;
  // To wrap what is on the host already waits for nothing, and computes nothing.
  bool is_made = device && !(is_python(ev) && operand_find(call->operands, call->row->source));
  Event *event = add_event(ev, EVENT_ON_CPU, call->fact,
                           is_made ? CERTAINTY_LIKELY : CERTAINTY_POSSIBLE, NULL);
  if (event) event->when = WHEN_IN_STEP;
}

void note_stream_use(Evaluator *ev, Fact *call, Fact *stream) {
  const ApiRow *constant = stream ? api_row(ev->program->api, stream->tag) : NULL;
  bool is_default = !stream || stream->kind == FACT_NUMBER || stream->kind == FACT_NONE ||
                    (constant && row_has(constant, TRAIT_NO_STREAM));
  add_event(ev, is_default ? EVENT_DEFAULT_STREAM : EVENT_OWN_STREAM, call, CERTAINTY_KNOWN, NULL);
}

static void note_streams(Evaluator *ev, const Invocation *call) {
  const Operand *stream = operand_find(call->operands, call->row->stream);
  if (row_has(call->row, TRAIT_NO_STREAM) || argument_is_set(call->row->stream)) {
    note_stream_use(ev, call->fact, stream ? stream->fact : NULL);
  } else if (row_has(call->row, TRAIT_OWN_STREAM)) {
    add_event(ev, EVENT_OWN_STREAM, call->fact, CERTAINTY_KNOWN, NULL);
  }
}

static void store(Evaluator *ev, const Invocation *call, ArgumentRef where, Value value) {
  const Operand *operand = operand_find(call->operands, where);
  Fact *target = operand ? without_address(operand->fact) : NULL;
  if (target) variable_write(ev, target, value);
}

static void append(Evaluator *ev, const Invocation *call) {
  Fact *place = call->operands->at[0].fact;
  Value all = call->subject;
  if (!argument_is_set(call->row->source) && all.nesting > 0)
    variable_write(ev, place, (Value){.nesting = 1, .mapping = all.mapping, .tuple = all.tuple});
  for (int i = 1; i < call->operands->count; i++) {
    const Operand *given = &call->operands->at[i];
    Value element = given->value;
    if (operand_is_named_by(call->operands, i, call->row->source)) {
      if (row_has(call->row, TRAIT_ITERATES))
        element = value_has_keys(all) ? value_element(element) : value_iterated(element);
    } else if (!given->keyword || !row_has(call->row, TRAIT_MAPPING)) {
      continue;
    }
    variable_add_element(ev, place->kind == FACT_UNARY ? without_address(place) : place, all,
                         element);
    if (all.nesting > 0) all = value_with_element(all, element);
    if (row_has(call->row, TRAIT_MAPPING) && element.downloaded && mentions(given->fact, place))
      note_removed_entry(ev, place);
  }
}

// A buffer follows its module to the device.
static void register_buffer(Evaluator *ev, const Invocation *call, Value buffer) {
  buffer.rank = call->source.kind == KIND_ARRAY ? call->source.rank : RANK_UNKNOWN;
  buffer.mask = call->source.mask;
  store(ev, call, call->row->out, buffer);
}

static Value apply_effect(Evaluator *ev, const Invocation *call, Value result) {
  const ApiRow *row = call->row;
  Certainty certainty =
      argument_is_set(row->device) ? certainty_on_device(result.place) : CERTAINTY_KNOWN;
  Value source = call->source;
  switch (row->effect) {
    case EFFECT_READBACK:
      return read_back(ev, call, result);
    case EFFECT_DOWNLOAD:
      return download(ev, call, result);
    case EFFECT_MOVE:
      return move(ev, call, result);
    case EFFECT_BUILD:
      return build(ev, call, result);
    case EFFECT_ROUND_TRIP:
    case EFFECT_UPLOAD:
      source.downloaded |= row->effect == EFFECT_ROUND_TRIP;
      upload(ev, call, certainty, source);
      break;
    case EFFECT_COPY:
      note_copy(ev, call->fact, call->subject, source, row);
      break;
    case EFFECT_SYNC:
      note_wait(ev, row, call->fact, call->operands, certainty_by_policy(call));
      break;
    case EFFECT_ALLOC:
      note_wait(ev, row, call->fact, call->operands, MIN(certainty, certainty_by_policy(call)));
      break;
    case EFFECT_CPU_DEVICE:
      add_event(ev, EVENT_ON_CPU, call->fact, CERTAINTY_LIKELY, row);
      break;
    case EFFECT_DEFAULT_STREAM:
      add_event(ev, EVENT_DEFAULT_STREAM, call->fact, CERTAINTY_KNOWN, NULL);
      break;
    case EFFECT_LAUNCH:
      ev->computes = ev->has_launched = true;
      break;
    case EFFECT_APPEND:
      append(ev, call);
      break;
    case EFFECT_REGISTER:
      register_buffer(ev, call, result);
      return result;
    case EFFECT_STORE: {
      const Operand *name = operand_find(call->operands, row->out);
      if (name && name->fact->kind == FACT_STRING) variable_assign_member(ev, name->fact, source);
      return result;
    }
    case EFFECT_FIELDS:
      for (int i = 0; i < call->operands->count; i++) {
        const Operand *field = &call->operands->at[i];
        if (field->keyword) variable_write(ev, field->fact - 1, field->value);
      }
      break;
    case EFFECT_OPTION:
      declare_option(ev, row, call->operands);
      break;
    case EFFECT_DEFAULT_DEVICE:
      ev->default_place = result.place;
      break;
    default:
      break;
  }
  store(ev, call, row->out, result);
  return result;
}

Value apply_row(Evaluator *ev, const ApiRow *row, Fact *fact, const Operands *operands) {
  Invocation call = {row, fact, operands, operand_value(operands, row->subject),
                     operand_value(operands, row->source)};
  read_scalars(ev, &call);
  if (row_has(row, TRAIT_NEEDS_HOST) && operands->count > 0 &&
      fact_is(operands->at[0].fact, FACT_NAME) && call.subject.place != PLACE_DEVICE) {
    if (value_is_open(call.subject)) {
      call.subject.kind = KIND_ARRAY;
      call.subject.library = LIBRARY_NUMPY;
      call.subject.unsure = call.subject.guessed = false;
    }
    call.subject.place = PLACE_HOST;
    variable_write(ev, operands->at[0].fact, call.subject);
  }
  if (row->library == LIBRARY_NUMPY && row_has(row, TRAIT_NAMESPACE)) convert_to_numpy(ev, &call);
  if (row_has(row, TRAIT_CLOCK)) note_clock(ev, fact);
  Value result = apply_effect(ev, &call, row_result(ev, row, operands));
  if (row_has(row, TRAIT_REMOVES) && result.kind == KIND_ARRAY)
    note_removed_entry(ev, operands->at[0].fact);
  note_host_array(ev, &call, result);
  note_streams(ev, &call);
  return result;
}
