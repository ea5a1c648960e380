#include "check/values/evaluator.h"

static StallCondition condition_of(const ApiRow *row) {
  if (row_has(row, TRAIT_IN_LOOP)) return WHEN_IN_LOOP;
  if (row_has(row, TRAIT_INFERRED)) return WHEN_INFERRED;
  return row_has(row, TRAIT_IN_STEP) ? WHEN_IN_STEP : WHEN_HOT;
}

Event *add_event(Evaluator *ev, EventKind kind, Fact *fact, Certainty certainty,
                 const ApiRow *row) {
  if (ev->is_rehearsal || certainty == CERTAINTY_NONE) return NULL;
  Event event = {.kind = kind, .fact = fact, .certainty = certainty};
  bool is_general = !row || row->library == LIBRARY_PYTHON || row->library == LIBRARY_ARRAYS ||
                    row->library == LIBRARY_NUMPY || row->library == LIBRARY_RUST;
  event.library = is_general ? ev->library : row->library;
  if (row) {
    event.when = condition_of(row);
    event.anywhere_if_listed = row_has(row, TRAIT_ANYWHERE);
    event.advice = row->advice;
    event.is_check = row_has(row, TRAIT_CHECKS);
    // The row was chosen by a name, or holds for most uses only.
    Fact *first = fact->kind == FACT_CALL ? fact_first_name(fact) : NULL;
    bool is_choice = first && ev->program->names[first->name].is_choice;
    if (row->receiver || row_has(row, TRAIT_MAYBE) || is_choice)
      event.certainty = MIN(certainty, CERTAINTY_LIKELY);
  }
  g_array_append_val(ev->events, event);
  return &g_array_index(ev->events, Event, ev->events->len - 1);
}

Certainty certainty_on_device(Place place) {
  if (place_is_host(place)) return CERTAINTY_NONE;
  if (place == PLACE_UNKNOWN) return CERTAINTY_POSSIBLE;
  return place == PLACE_DEVICE ? CERTAINTY_KNOWN : CERTAINTY_LIKELY;
}

Certainty certainty_on_host(Value value) {
  if (value.fallback) return CERTAINTY_POSSIBLE;
  if (value.kind == KIND_NUMBER || value.downloaded) return CERTAINTY_KNOWN;
  if (value.kind != KIND_ARRAY || !place_is_host(value.place)) return CERTAINTY_NONE;
  return value.place == PLACE_HOST ? CERTAINTY_KNOWN : CERTAINTY_LIKELY;
}

bool holds_device_array(Value value) {
  return value.kind == KIND_ARRAY && (!value.unsure || value.some_sure) &&
         value.sort != SORT_QUEUE && !place_is_host(value.place);
}

const ApiRow *construct_row(Evaluator *ev, const char *construct, Value array) {
  for (const ApiRow *row = api_find(ev->program->api, construct); row; row = row->next) {
    bool is_general = row->library == LIBRARY_PYTHON && is_python(ev);
    if (is_general || row->library == array.library) return row;
  }
  return NULL;
}

static bool is_set_to_none(const Evaluator *ev, const Fact *name) {
  if (name->kind != FACT_NAME || !ev->function_fact) return false;
  FOR_EACH_IN_TREE(fact, ev->function_fact) {
    if (fact->kind == FACT_ASSIGN && fact->size > 2 && fact[1].kind == FACT_NAME &&
        fact[1].name == name->name && fact_last(fact)->kind == FACT_NONE)
      return true;
  }
  return false;
}

// Few arrays have a truth value, so `if reverse:` and `if self.extra_loss:` test a setting.
// So does a test of a variable that the function also sets to None.
static bool tests_setting(const Evaluator *ev, Fact *fact, Value value) {
  return value.rank != 0 && !value.mask &&
         (fact->kind == FACT_ATTRIBUTE || function_parameter(ev->function_fact, fact) ||
          is_set_to_none(ev, fact));
}

// No array is called, whatever a factory that makes all sorts of things seems to return.
bool needs_on_host(Evaluator *ev, const char *construct, Fact *fact, Value value) {
  const ApiRow *row = holds_device_array(value) ? construct_row(ev, construct, value) : NULL;
  if (value.library == LIBRARY_NUMBA && !strcmp(construct, "[text]")) return false;
  if (!row || (value.nesting > 0 && !row_has(row, TRAIT_ITERATES)) || is_called(ev, fact))
    return false;
  Certainty certainty = certainty_on_device(value.place);
  if (certainty == CERTAINTY_LIKELY && !strcmp(construct, "[truth]") &&
      tests_setting(ev, fact, value))
    certainty = CERTAINTY_POSSIBLE;
  // A hidden readback of something that may not even be on the device is not worth a note.
  if (place_is_device(value.place)) add_event(ev, EVENT_DOWNLOAD, fact, certainty, row);
  return true;
}

void note_upload(Evaluator *ev, Fact *fact, Certainty certainty, Value source, const ApiRow *row) {
  if ((row_has(row, TRAIT_ASYNC) && !source.downloaded) || source.marks & MARKED(EMPTY)) return;
  Event *event = add_event(ev, EVENT_UPLOAD, fact, certainty, row);
  if (event) event->sends_back = source.downloaded;
}

void note_copy(Evaluator *ev, Fact *fact, Value destination, Value source, const ApiRow *row) {
  if (!row || !value_is(destination, KIND_ARRAY) || !value_is(source, KIND_ARRAY)) return;
  if (place_is_device(destination.place) && place_is_host(source.place)) {
    Certainty certainty = MIN(certainty_on_device(destination.place), certainty_on_host(source));
    note_upload(ev, fact, certainty, source, row);
  } else if (place_is_host(destination.place) && place_is_device(source.place) && !source.unsure) {
    bool is_pageable = destination.place == PLACE_HOST && !destination.pinned;
    if (row_has(row, TRAIT_ASYNC) && !is_pageable) {
      // Into memory that is not pinned, the copy would have waited.
      Certainty is_queued =
          destination.pinned ? certainty_on_device(source.place) : CERTAINTY_POSSIBLE;
      Event *event = add_event(ev, EVENT_QUEUED_DOWNLOAD, fact, is_queued, row);
      if (event && row->effect == EFFECT_COPY) event->landing = fact_first(fact + 1);
      return;
    }
    Certainty certainty = MIN(certainty_on_device(source.place), certainty_on_host(destination));
    add_event(ev, EVENT_DOWNLOAD, fact, certainty, row);
  }
}

static bool only_converts(const ApiRow *row) {
  return row && (row->effect == EFFECT_READBACK || row->effect == EFFECT_MOVE ||
                 (row->effect == EFFECT_NONE && row->result == RESULT_SUBJECT) ||
                 row->result == RESULT_HOST_ARRAY);
}

// A module, a tokenizer's batch or a graph moves its own tensors, so the result need not be kept.
static bool may_move_in_place(Evaluator *ev, const ApiRow *row, Fact *call) {
  if (!is_python(ev) || row->effect != EFFECT_MOVE || !fact_is(fact_first(call), FACT_ATTRIBUTE))
    return false;
  Fact *receiver = fact_first(fact_first(call));
  if (fact_is(receiver, FACT_CALL) || fact_is(receiver, FACT_OPERATOR)) return false;
  if (!fact_is(receiver, FACT_NAME) || receiver == ev->taken_for_array) return true;
  Value value = variable_read(ev, receiver);
  return !value_is(value, KIND_ARRAY) || value.unsure || value.by_name || value.guessed;
}

void note_unused(Evaluator *ev, Fact *expression) {
  while (ev->events->len > 0 && fact_is(expression, FACT_CALL)) {
    const ApiRow *row = callee_row(ev, expression);
    Event *event = &g_array_index(ev->events, Event, ev->events->len - 1);
    if (event->fact < expression) return;
    if (event->fact == expression) {
      event->is_unused =
          row && row_has(row, TRAIT_TRANSFER) && !may_move_in_place(ev, row, expression);
      return;
    }
    if (!only_converts(row) || !fact_is(fact_first(expression), FACT_ATTRIBUTE)) return;
    expression = fact_first(fact_first(expression));
  }
}
