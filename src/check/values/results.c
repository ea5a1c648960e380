// The value that a call gives, from its row.
#include "check/values/evaluator.h"

static Place place_named_by(Value value) {
  if (value.kind == KIND_NUMBER) return PLACE_LIKELY_DEVICE;  // a device's index
  bool names_place =
      value.kind == KIND_DEVICE || value.kind == KIND_TEXT || value_is_sure_array(value);
  return names_place ? value.place : PLACE_UNKNOWN;
}

Place place_asked(const ApiRow *row, const Operands *operands, Place otherwise) {
  bool may_be_given =
      operands->has_keyword_spread || (operands->has_spread && row->effect == EFFECT_MOVE);
  Place place = may_be_given ? PLACE_UNKNOWN : otherwise;
  // `**dict(device=…, dtype=…)`
  if (may_be_given && value_is(operands->spread, KIND_DEVICE)) place = operands->spread.place;
  for (int i = 0; i < operands->count; i++) {
    const Operand *operand = &operands->at[i];
    if (!operand_is_named_by(operands, i, row->device)) continue;
    Value value = operand->value;
    if (value.kind == KIND_OBJECT || operand->fact->kind == FACT_NONE ||
        operand->fact->kind == FACT_BOOL)
      continue;
    if (value_is_open(value) && (operand->keyword || row->device.first == row->device.last)) {
      return PLACE_LIKELY_DEVICE;
    }
    if (place_named_by(value) != PLACE_UNKNOWN) return place_named_by(value);
    if (value.kind == KIND_DEVICE || !place_is_device(otherwise)) place = PLACE_UNKNOWN;
  }
  return place;
}

// The rank that a shape gives: `(2, 3)` or `2, 3` is 2.
static int rank_of_shape(const Operands *operands, int first) {
  int rank = 0;
  for (int i = first; i < operands->count && !operands->at[i].keyword; i++, rank++) {
    Fact *fact = operands->at[i].fact;
    if (fact->kind == FACT_TUPLE || fact->kind == FACT_LIST) {
      FOR_EACH_CHILD(item, fact) rank = item->kind == FACT_SPREAD ? RANK_UNKNOWN : rank + 1;
      return i == first ? MIN(rank, RANK_UNKNOWN) : RANK_UNKNOWN;
    }
    if (!value_is(operands->at[i].value, KIND_NUMBER)) return RANK_UNKNOWN;
  }
  return rank == 0 || operands->has_spread ? RANK_UNKNOWN : MIN(rank, RANK_UNKNOWN);
}

static bool reduces_everything(const Operands *operands) {
  for (int i = 1; i < operands->count; i++) {
    const char *keyword = operands->at[i].keyword;
    if (!keyword || (strcmp(keyword, "dtype") != 0 && strcmp(keyword, "p") != 0)) return false;
  }
  return true;
}

static Value computed_array(Evaluator *ev, const ApiRow *row, const Operands *operands,
                            Value subject) {
  Value result = array_from(operands->at, operands->count);
  if (result.kind != KIND_ARRAY) {
    Place place = is_python(ev) && !subject.downloaded ? PLACE_LIKELY_DEVICE : PLACE_UNKNOWN;
    if (value_is(subject, KIND_NUMBER) && row_has(row, TRAIT_ANY_OPERAND)) place = PLACE_HOST;
    result = value_array(api_array_library(row, ev->program->array_library), place);
    result.from_caller = subject.from_caller;
  }
  result.unsure = false;
  result.mask = row_has(row, TRAIT_KEEPS_MASK) && subject.mask;
  result.pinned = row_has(row, TRAIT_KEEPS_MASK) && subject.pinned;
  if (!row_has(row, TRAIT_SAME_RANK)) result.rank = RANK_UNKNOWN;
  if (row_has(row, TRAIT_SHAPED)) result.rank = rank_of_shape(operands, 1);
  if (row_has(row, TRAIT_REDUCES) && reduces_everything(operands)) result.rank = 0;
  if (row->effect != EFFECT_READBACK) note_gpu_work(ev, result);
  return result;
}

static bool has_no_elements(const Operands *operands, int first) {
  for (int i = first; i < operands->count && !operands->at[i].keyword; i++) {
    Fact *size = operands->at[i].fact;
    if (size->kind == FACT_NUMBER && operands->at[i].value.constant == CONSTANT_FALSE) return true;
  }
  return false;
}

static Value made_array(Evaluator *ev, const ApiRow *row, const Operands *operands, Value subject) {
  bool is_beside = row->result == RESULT_NEW_BESIDE;
  Place usual = !is_beside                   ? ev->default_place
                : subject.kind == KIND_ARRAY ? subject.place
                                             : PLACE_LIKELY_DEVICE;
  Value result = value_array(api_array_library(row, ev->program->array_library),
                             place_asked(row, operands, usual));
  if (row_has(row, TRAIT_SHAPED)) result.rank = rank_of_shape(operands, is_beside);
  if (row_has(row, TRAIT_SHAPED) && has_no_elements(operands, is_beside))
    result.marks |= MARKED(EMPTY);
  if (row_has(row, TRAIT_SAME_RANK) && subject.kind == KIND_ARRAY) result.rank = subject.rank;
  const Operand *device = operand_find(operands, row->device);
  result.grounded = device && place_is_device(result.place);
  result.from_caller =
      is_beside ? subject.from_caller : device && device->value.from_caller && !is_python(ev);
  return result;
}

static Value element_for(const ApiRow *row, Value all) {
  return row_has(row, TRAIT_ITERATES) ? value_iterated(all) : value_element(all);
}

// One pair of `table.items()`.
static Value entry_with_key(Value table) {
  Value pair = value_list_of(value_element(table));
  pair.some_sure = pair.kind == KIND_ARRAY && (table.some_sure || !table.unsure);
  pair.unsure = pair.kind == KIND_ARRAY;
  return pair;
}

static Value any_operand(const ApiRow *row, const Operands *operands) {
  if (operands->count == 1 && row_has(row, TRAIT_ITERATES))
    return element_for(row, operands->at[0].value);
  ValueSet all = {0};
  for (int i = 0; i < operands->count; i++) {
    if (!operands->at[i].keyword) value_set_add(&all, operands->at[i].value);
  }
  return value_set_read(&all);
}

// The tuple that `zip` gives on each turn.
static Value zipped_item(Evaluator *ev, const Operands *operands) {
  ValueSet items = {0};
  if (operands->has_spread) value_set_add(&items, value_element(operands->spread));
  for (int i = 0; i < operands->count; i++) {
    Value all = operands->at[i].value;
    if (!operands->at[i].keyword) value_set_add(&items, value_iterated(all));
  }
  Value item = value_set_read_elements(&items);
  bool are_arrays = item.kind == KIND_ARRAY && !item.unsure && is_python(ev);
  return are_arrays ? item : value_of(KIND_UNKNOWN);
}

// In `dict(zip(names, losses))`, the second list has the entries. Nothing for any other argument.
static Value zipped_entries(Evaluator *ev, Fact *pairs) {
  const ApiRow *row = callee_row(ev, pairs);
  if (!row || !row_has(row, TRAIT_ZIPS) || fact_child_count(pairs) != 3)
    return value_of(KIND_NOTHING);
  Value all = evaluate_aside(ev, fact_last(pairs));
  if (all.kind != KIND_ARRAY || all.mapping) return value_of(KIND_NOTHING);
  Value entries = value_list_of(value_element(all));
  entries.some_sure = all.some_sure;
  entries.mapping = true;
  return entries;
}

static Value plain_result(Evaluator *ev, const ApiRow *row, const Operands *operands) {
  const Operand *found = operand_find(operands, row->subject);
  Value subject = found ? found->value : value_of(KIND_NOTHING), result;
  if (row_has(row, TRAIT_ZIPS)) return zipped_item(ev, operands);
  if (row_has(row, TRAIT_MAPS) && row_has(row, TRAIT_LIST)) {
    bool gives_arrays = found && found->fact->kind == FACT_LAMBDA && value_is_sure_array(subject);
    return gives_arrays ? subject : value_of(KIND_UNKNOWN);
  }
  switch (row->result) {
    case RESULT_ARRAY:
      return computed_array(ev, row, operands, subject);
    case RESULT_NEW:
    case RESULT_NEW_BESIDE:
      return made_array(ev, row, operands, subject);
    case RESULT_SUBJECT:
      return subject;
    case RESULT_ELEMENT:
      // `deque([])` is as empty as `deque()`.
      if (row_has(row, TRAIT_LIST) && subject.kind == KIND_NOTHING && subject.nesting == 1 &&
          !subject.mapping && found && found->fact->kind == FACT_LIST)
        return value_of(KIND_NOTHING);
      result = found ? element_for(row, subject) : subject;
      if (row_has(row, TRAIT_ENUMERATES) && is_python(ev)) return entry_with_key(subject);
      // `list(values)` and `table.values()` have all that was there.
      result.some_sure = subject.some_sure && row_has(row, TRAIT_LIST) && result.kind == KIND_ARRAY;
      return result;
    case RESULT_EITHER:
      return any_operand(row, operands);
    case RESULT_DEVICE:
      result = value_of(KIND_DEVICE);
      result.place = place_asked(row, operands, PLACE_LIKELY_DEVICE);
      result.from_caller = subject.from_caller && subject.kind == KIND_ARRAY;
      return result;
    default:
      result = api_fixed_value(row, ev->program->array_library);
  }
  if (result.kind != KIND_ARRAY) return result;
  result.grounded = place_is_device(result.place);
  // NumPy hands all its work on to CuPy, and some to JAX.
  if (row_has(row, TRAIT_NAMESPACE) && value_is_sure_array(subject) &&
      (subject.library == LIBRARY_CUPY ||
       (subject.library == LIBRARY_JAX && row_has(row, TRAIT_DEFERS))))
    result =
        value_array(subject.library, MAX(subject.place, MIN(result.place, PLACE_LIKELY_DEVICE)));
  if (row_has(row, TRAIT_SHAPED)) result.rank = rank_of_shape(operands, 0);
  if (row_has(row, TRAIT_SAME_RANK) && value_is(subject, KIND_ARRAY)) result.rank = subject.rank;
  if (row_has(row, TRAIT_SAME_RANK) && value_is(subject, KIND_NUMBER)) result.rank = 0;
  if (row_has(row, TRAIT_REDUCES) && reduces_everything(operands)) result.rank = 0;
  for (int i = 0; i < operands->count; i++) result.from_caller |= operands->at[i].value.from_caller;
  result.mask = row_has(row, TRAIT_KEEPS_MASK) && subject.mask;
  note_gpu_work(ev, result);
  return result;
}

// Keywords that mean the same in every call: `dtype=bool` and `pin_memory=True`.
static Value with_options(const Operands *operands, Value result) {
  for (int i = 0; i < operands->count && result.kind == KIND_ARRAY; i++) {
    const Operand *operand = &operands->at[i];
    if (value_is(operand->value, KIND_OBJECT) && operand->value.mask) result.mask = true;
    if (operand->keyword && strcmp(operand->keyword, "pin_memory") == 0) result.pinned = true;
  }
  return result;
}

Value row_result(Evaluator *ev, const ApiRow *row, const Operands *operands) {
  Value result = api_wrap_result(row, with_options(operands, plain_result(ev, row, operands)));
  if (row_has(row, TRAIT_MAPS) && result.kind == KIND_UNKNOWN) result.nesting = 0;
  // In `dict(loss=loss)`, the keywords are the entries; `dict(other)` has the same ones.
  for (int i = 0; i < operands->count && row_has(row, TRAIT_MAPPING); i++) {
    Value given = operands->at[i].value;
    if (!operands->at[i].keyword && operands->at[i].fact->kind == FACT_CALL && !given.mapping)
      given = zipped_entries(ev, operands->at[i].fact);
    if (operands->at[i].keyword) {
      result = value_with_element(result, given);
    } else if (value_has_keys(given) && !result.tuple && result.kind == KIND_NOTHING &&
               row->effect == EFFECT_NONE) {
      result = given;
    }
  }
  // A size says nothing of the data, and a new array does not hold it.
  bool holds_data = row->result != RESULT_NEW && row->result != RESULT_NEW_BESIDE &&
                    (row->result != RESULT_NUMBER || row->effect != EFFECT_NONE);
  for (int i = 0; i < operands->count && !place_is_device(result.place); i++) {
    result.downloaded |= holds_data && operands->at[i].value.downloaded;
    result.fallback |= operands->at[i].value.fallback;
  }
  return result;
}
