// What a step loop takes from an unknown source and first of all sends to a device is a batch,
// which a loader made on the host. So is what a function sends part by part.
#include "check/values/evaluator.h"

enum { FURTHEST_LOOK = 400 };

static bool is_step_loop(Evaluator *ev, Fact *body, Fact *collection) {
  RegionKind kind = ev->outline->regions.at[outline_region_at(ev->outline, body->start)].kind;
  if (kind != REGION_PROVED_LOOP && kind != REGION_STEP_LOOP && kind != REGION_WORK_LOOP)
    return false;
  NameClasses names = program_classes_below(ev->program, collection);
  // A sampler's `timesteps` are as likely on the device already.
  return ev->outline->functions.at[ev->function].trains || names & NAMED(LOADER) ||
         !(names & NAMED(STEP));
}

bool mentions(Fact *code, const Fact *name) {
  FOR_EACH_IN_TREE(fact, code) {
    if (fact->kind == FACT_NAME && fact->name == name->name) return true;
  }
  return false;
}

static bool is_device(Evaluator *ev, Fact *fact) {
  if (fact->kind == FACT_STRING) return fact_text_contains(ev->facts, fact, "cuda");
  if (fact->tag) return api_row(ev->program->api, fact->tag)->result == RESULT_GPU;
  return program_classes(ev->program, fact) & NAMED(DEVICE_INDEX) ||
         value_is(variable_read(ev, fact), KIND_DEVICE);
}

// `batch.to(device)`, `[t.cuda() for t in batch]`, or `move(batch, device)`.
static bool sends(Evaluator *ev, Fact *statement, const Fact *name) {
  Fact *each_end = statement;
  FOR_EACH_IN_TREE(fact, statement) {
    if (fact->kind == FACT_COMPREHENSION && mentions(fact, name)) each_end = fact + fact->size;
    Fact *over = fact->kind == FACT_LOOP ? fact_child(fact, ROLE_VALUE) : NULL;
    if (over && mentions(over, name)) each_end = MAX(each_end, fact + fact->size);
    if (fact->kind != FACT_CALL || fact->size < 2) continue;
    const ApiRow *row = callee_row(ev, fact);
    bool names_device = program_classes_below(ev->program, fact) & NAMED(DEVICE);
    if (row && row->effect == EFFECT_MOVE &&
        (names_device || row->result == RESULT_GPU || is_device(ev, fact_last(fact)))) {
      Fact *first = fact_first_name(fact);
      if (fact < each_end || (first && first->name == name->name)) return true;
      // `torch.cat(batch["views"]).cuda()`
      if (fact[1].kind == FACT_ATTRIBUTE && fact[1].size > 2 && callee_row(ev, fact + 2) &&
          fact[3].tag && fact_child_count(fact + 2) == 2 && mentions(fact + 2, name))
        return true;
    } else if ((!row || row_has(row, TRAIT_MAPS)) && names_device && mentions(fact, name)) {
      if (fact_child_count(fact) == 3) return true;
    }
  }
  return false;
}

static bool is_sent_first(Evaluator *ev, Fact *start, Fact *end, const Fact *name) {
  for (Fact *statement = start; statement < end; statement += statement->size) {
    if (statement + statement->size > start + FURTHEST_LOOK) break;
    if (statement->kind != FACT_ASSERT && mentions(statement, name))
      return sends(ev, statement, name);
  }
  return false;
}

// `start` and `end` enclose the statements that follow the target's assignment.
static void note_if_sent(Evaluator *ev, Fact *target, Fact *start, Fact *end) {
  Library library = ev->program->array_library;
  if (!(is_python(ev) || ev->program->uses_gpu_arrays) ||
      (library != LIBRARY_TORCH && library != LIBRARY_TCH))
    return;
  FOR_EACH_IN_TREE(name, target) {
    Value item = variable_read(ev, name);
    bool is_unknown = value_is_open(item) &&
                      (item.kind != KIND_ARRAY || item.guessed || item.place == PLACE_UNKNOWN);
    if (name->kind != FACT_NAME || !is_unknown || !is_sent_first(ev, start, end, name)) continue;
    Value batch = value_array(library, PLACE_LIKELY_HOST);
    batch.unsure = true;
    variable_write(ev, name, batch);
  }
}

void note_batches(Evaluator *ev, Fact *loop) {
  Fact *target = fact_child(loop, ROLE_TARGET), *collection = fact_child(loop, ROLE_VALUE);
  Fact *body = fact_child(loop, ROLE_BODY);
  if (target && body && is_step_loop(ev, body, collection))
    note_if_sent(ev, target, body + 1, body + body->size);
}

void note_next_batch(Evaluator *ev, Fact *assignment) {
  Fact *target = fact_child(assignment, ROLE_TARGET), *source = fact_child(assignment, ROLE_VALUE);
  if (ev->loop && (fact_is(target, FACT_NAME) || fact_is(target, FACT_TUPLE)) &&
      fact_is(source, FACT_CALL) && source->size > 2 && source[1].kind == FACT_NAME &&
      fact_named(ev->facts, source + 1, "next"))
    note_if_sent(ev, target, assignment + assignment->size, ev->loop + ev->loop->size);
}

static bool calls_itself(Evaluator *ev) {
  NameHash own = ev->outline->functions.at[ev->function].name;
  FOR_EACH_IN_TREE(fact, ev->function_fact) {
    bool is_own_call = fact->kind == FACT_CALL && fact->size > 2 &&
                       (fact[1].kind == FACT_NAME || fact_is_self(ev->facts, fact + 2));
    if (is_own_call && program_name(ev->program, fact + 1)->hash == own) return true;
  }
  return false;
}

// `x.to(y.device)` only makes sure that the two are together, and with a type it is a cast.
static bool only_sends(Evaluator *ev, const ApiRow *row, const Operands *operands) {
  if (row->result == RESULT_GPU) return true;
  const Operand *target = operand_find(operands, row->device);
  if (!target || (!value_is(target->value, KIND_DEVICE) && !value_is(target->value, KIND_TEXT)) ||
      operand_find(operands, (ArgumentRef){2, 2, "dtype"}))
    return false;
  Fact *device = variable_source(ev, target->fact);
  Fact *owner = device->kind == FACT_ATTRIBUTE ? fact_first(device) : NULL;
  if (device != target->fact && !fact_is(owner, FACT_NAME)) return true;
  if (fact_is(owner, FACT_ATTRIBUTE) && fact_is_self(ev->facts, fact_first(owner)))
    return variable_read(ev, owner).kind != KIND_ARRAY;
  return !owner || (owner->kind == FACT_NAME && variable_read(ev, owner).kind != KIND_ARRAY);
}

// What an object keeps, as in `self.table = self.table.to(device)`, is as a rule moved only once.
static bool is_kept(Evaluator *ev, Fact *move, Fact *subject) {
  if (subject->kind == FACT_ATTRIBUTE && fact_is_self(ev->facts, fact_first(subject))) return true;
  Fact *target = move - subject->size;
  return subject->kind == FACT_INDEX && move->role == ROLE_VALUE &&
         target > (Fact *)g_ptr_array_index(ev->program->tasks, 0) && target->role == ROLE_TARGET &&
         target->size == subject->size && target[1].name == subject[1].name;
}

static bool is_in_program(const Evaluator *ev) {
  const Function *functions = ev->outline->functions.at;
  return functions[ev->function].has_step_loop || functions[0].has_step_loop ||
         ev->outline->head.at->is_script;
}

bool sends_host_data(Evaluator *ev, const ApiRow *row, Fact *move, const Operands *operands) {
  const Operand *subject = operands->at;
  Value value = subject->value;
  if (!is_python(ev) || value.place == PLACE_DEVICE || place_is_host(value.place) ||
      value.downloaded || operands->has_keyword_spread || !only_sends(ev, row, operands))
    return false;
  // What reaches a model has been moved.
  if (value.from_caller && ev->outline->functions.at[ev->function].role == FUNCTION_ENTRY)
    return false;
  // A library's layer moves its own state to be sure, so there only an argument counts.
  if (!value.grounded)
    return (value.from_caller || is_in_program(ev)) && !is_kept(ev, move, subject->fact);
  return move[-1].kind == FACT_RETURN && function_parameter(ev->function_fact, subject->fact) &&
         calls_itself(ev);
}
