// Subscripts. Which of them stall is in each library's rows for "[mask]" and the like.
#include "check/values/evaluator.h"

typedef struct {
  Value subject;
  Value mask;      // a mask among the indices, or nothing
  bool has_array;  // of positions
  bool has_slice;
  bool is_by_name;  // a key, as in a dictionary
  bool is_plain;    // numbers, slices and None only
  int dropped;      // dimensions, if it is plain
  int count;
} Subscript;

static bool is_on_device(Value value) {
  return value_is(value, KIND_ARRAY) && place_is_device(value.place);
}

static void upload_for(Evaluator *ev, const char *construct, Fact *fact, Value array,
                       Certainty limit) {
  const ApiRow *row =
      is_on_device(array) && !array.unsure ? construct_row(ev, construct, array) : NULL;
  if (row) add_event(ev, EVENT_UPLOAD, fact, MIN(limit, certainty_on_device(array.place)), row);
}

static void read_array_index(Evaluator *ev, Fact *fact, Subscript *subscript, Value index) {
  if (index.rank == 0 && !index.mask) {
    // An object's own `__getitem__` may well take a tensor.
    if (!value_is(subscript->subject, KIND_OBJECT))
      needs_on_host(ev, is_on_device(subscript->subject) ? "[scalar]" : "[number]", fact, index);
    subscript->dropped++;
    return;
  }
  subscript->is_plain = false;
  if (index.mask && place_is_device(index.place)) {
    subscript->mask = index;
  } else if (!index.unsure) {
    subscript->has_array = true;
    bool is_sent = !index.mask || index.library == LIBRARY_NUMPY;
    if (is_sent) upload_for(ev, "[host]", fact, subscript->subject, certainty_on_host(index));
  }
}

static void read_index(Evaluator *ev, Fact *fact, Fact *part, Subscript *subscript) {
  subscript->count++;
  if (part->kind == FACT_SLICE) {
    FOR_EACH_CHILD(bound, part) needs_on_host(ev, "[number]", bound, evaluate(ev, bound));
    subscript->has_slice = true;
    return;
  }
  Value index = evaluate(ev, part);
  bool is_sequence = index.nesting > 0 && (!index.tuple || fact_child_count(fact) > 2);
  if (value_is(index, KIND_TEXT) || subscript->subject.mapping) {
    subscript->is_by_name = true;
  } else if (value_is(index, KIND_ARRAY)) {
    read_array_index(ev, fact, subscript, index);
  } else if (is_sequence && (index.kind == KIND_NUMBER || part->kind == FACT_LIST)) {
    // Only arrays take several indices.
    if (fact_child_count(fact) > 2) subscript->subject.unsure = false;
    upload_for(ev, "[host]", fact, subscript->subject,
               index.kind == KIND_NUMBER ? CERTAINTY_KNOWN : CERTAINTY_LIKELY);
    subscript->has_array = true;
    subscript->is_plain = false;
  } else {
    subscript->dropped += part->kind == FACT_NONE ? -1 : 1;
    subscript->is_plain &= part->kind == FACT_NONE || value_is(index, KIND_NUMBER);
  }
}

static Subscript read_subscript(Evaluator *ev, Fact *fact) {
  Subscript subscript = {.subject = evaluate(ev, fact_child(fact, ROLE_SUBJECT)), .is_plain = true};
  FOR_EACH_CHILD(part, fact) {
    if (part->role == ROLE_ARGUMENT) read_index(ev, fact, part, &subscript);
  }
  // Only an array takes a mask.
  if (subscript.mask.kind == KIND_ARRAY && value_is_open(subscript.subject)) {
    Value subject = subscript.subject;
    if (subject.kind != KIND_ARRAY && subscript.mask.unsure) return subscript;
    if (subject.kind != KIND_ARRAY)
      subscript.subject = value_array(subscript.mask.library, subscript.mask.place);
    if (subscript.subject.place == PLACE_UNKNOWN && !subscript.mask.unsure)
      subscript.subject.place = PLACE_LIKELY_DEVICE;
    subscript.subject.unsure = false;
  }
  return subscript;
}

static void count_mask(Evaluator *ev, const char *construct, Fact *fact, const Subscript *subscript,
                       Certainty limit) {
  if (subscript->mask.kind != KIND_ARRAY || !is_on_device(subscript->subject)) return;
  const ApiRow *row = construct_row(ev, construct, subscript->subject);
  if (row)
    add_event(ev, EVENT_DOWNLOAD, fact, MIN(limit, certainty_on_device(subscript->mask.place)),
              row);
}

static int rank_after(const Subscript *subscript) {
  int rank = subscript->subject.rank;
  if (rank == RANK_UNKNOWN || !subscript->is_plain || rank < subscript->dropped)
    return RANK_UNKNOWN;
  return MIN(rank - subscript->dropped, RANK_UNKNOWN);
}

Value evaluate_index(Evaluator *ev, Fact *fact) {
  Subscript subscript = read_subscript(ev, fact);
  Value result = subscript.subject;
  // `launch = kernel[grid, block]`
  if (subscript.count == 2 && result.kind != KIND_ARRAY && fact[1].kind == FACT_NAME &&
      ev->program->libraries >> LIBRARY_NUMBA & 1 && fact->role == ROLE_VALUE &&
      result.nesting == 0)
    return kernel_value(SORT_KERNEL);
  Value field = fact_is(fact_last(fact), FACT_NUMBER)
                    ? variable_at_position(ev, fact_last(fact), 0, result)
                    : value_of(KIND_NOTHING);
  if (field.kind != KIND_NOTHING) return field;
  if (!value_is(result, KIND_ARRAY)) {
    // The arrays of a mixed tuple may all lie outside the slice.
    if (subscript.has_slice && result.tuple) result.some_sure = false;
    if (!subscript.has_slice)
      result = result.constant ? value_entry(result, entry_of_key(ev, result, fact_last(fact)))
                               : value_element(result);
  } else if (subscript.is_by_name) {
    Value leaf = leaf_of_tree(ev, result, fact_last(fact));
    if (leaf.kind == KIND_ARRAY) return leaf;
    result.unsure = true;
    result.mask = false;
    result.sort = SORT_PLAIN;
    result.rank = RANK_UNKNOWN;
  } else {
    count_mask(ev, "[mask]", fact, &subscript, CERTAINTY_KNOWN);
    bool is_element = !is_python(ev) || (result.library == LIBRARY_NUMBA && subscript.is_plain &&
                                         !subscript.has_slice);
    // With fewer indices than dimensions, Numba gives a view.
    if (is_element && is_python(ev)) {
      is_element = result.rank == RANK_UNKNOWN || rank_after(&subscript) == 0;
      if (result.rank == RANK_UNKNOWN) result.place = MIN(result.place, PLACE_LIKELY_DEVICE);
    }
    if (is_element && needs_on_host(ev, "[element]", fact, result)) return value_of(KIND_NUMBER);
    result.rank = rank_after(&subscript);
    result.marks &= MARKED(MIXED);
    // What can be sent to a device and takes a position is no list or dictionary, but an array.
    if (result.sort == SORT_SENT && subscript.is_plain) result.unsure = false;
    result.sort = SORT_PLAIN;
    // Only arrays take several indices.
    if (subscript.count > 1) result.unsure = result.by_name = false;
  }
  Fact *key = fact_last(fact);
  return subscript.is_by_name && fact_is(key, FACT_STRING) ? value_with_name(ev, key, result)
                                                           : result;
}

static void assign_number(Evaluator *ev, Fact *target, const Subscript *subscript) {
  if (subscript->mask.kind == KIND_ARRAY) {
    count_mask(ev, "[mask]=number", target, subscript, CERTAINTY_KNOWN);
  } else if (subscript->has_array || rank_after(subscript) == 0 ||
             subscript->subject.library == LIBRARY_THRUST) {
    upload_for(ev, "[element]=number", target, subscript->subject, CERTAINTY_KNOWN);
  }
}

// An entry that is stored for each key of a dictionary, as in `for key in batch: batch[key] = …`,
// leaves none as it was.
static void note_replaced(Evaluator *ev, Fact *target, Value all, Value value) {
  Fact *key = fact_last(target), *loop = ev->inner_loop;
  if (is_python(ev) && !all.mapping && value.downloaded) note_removed_entry(ev, target + 1);
  if (!is_python(ev) || !(all.mapping || (value_is(all, KIND_ARRAY) && all.unsure))) return;
  Fact *own = loop ? fact_first_name(fact_child(loop, ROLE_TARGET)) : NULL;
  Fact *over = loop ? fact_first_name(fact_child(loop, ROLE_VALUE)) : NULL;
  if (own && over && key->kind == FACT_NAME && key->name == own->name &&
      target[1].kind == FACT_NAME && target[1].name == over->name) {
    if (value.kind != KIND_ARRAY && !all.mapping) return;
    ev->replaced = target + 1;
    ev->replacement = all.mapping ? value_list_of(value) : all;
    ev->replacement.mapping = all.mapping;
    ev->replacement.place = value.place;
  } else if (all.mapping && value.downloaded) {
    note_removed_entry(ev, target + 1);
  }
}

void assign_to_index(Evaluator *ev, Fact *target, Value value) {
  Subscript subscript = read_subscript(ev, target);
  Value subject = subscript.subject;
  if (subject.nesting > 0)
    variable_add_element(ev, target + 1, subject,
                         subscript.has_slice ? value_element(value) : value);
  note_stored_entry(ev, target, subject, value);
  note_replaced(ev, target, subject, value);
  if (!value_is(subject, KIND_ARRAY) || subscript.is_by_name) return;
  // Of NumPy's values, PyTorch takes only scalars here.
  bool must_be_scalar = value.library == LIBRARY_NUMPY && subject.library == LIBRARY_TORCH;
  bool is_host_scalar = value_is(value, KIND_ARRAY) && place_is_host(value.place) &&
                        (value.rank == 0 || must_be_scalar);
  if (subject.library == LIBRARY_NUMBA) {
    if (subject.sort != SORT_NOSYNC) upload_for(ev, "[]=", target, subject, CERTAINTY_LIKELY);
  } else if (value_is(value, KIND_NUMBER) || is_host_scalar || subject.library == LIBRARY_THRUST) {
    assign_number(ev, target, &subscript);
  } else if (subscript.mask.kind == KIND_ARRAY) {
    count_mask(ev, "[mask]=", target, &subscript,
               value_is_sure_array(value) ? CERTAINTY_KNOWN : CERTAINTY_POSSIBLE);
  } else if (!subject.unsure && !value.unsure) {
    note_copy(ev, target, subject, value,
              construct_row(ev, "[]=", place_is_device(subject.place) ? subject : value));
  }
}
