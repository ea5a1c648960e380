// An inner function is evaluated after the code around it. One that assigns that code's variables
// is also rehearsed at each call, for what it leaves in them.
#include "check/values/evaluator.h"

static bool is_nonlocal(const Evaluator *ev, const Fact *statement) {
  return statement->kind == FACT_OTHER && fact_named(ev->facts, statement, "nonlocal");
}

// The latest function of this name that is defined in the current one, if it has `nonlocal`s.
static Fact *writer_called(Evaluator *ev, const Fact *callee) {
  Fact *outer = ev->function_fact;
  for (guint i = ev->deferred->len; i-- > 0;) {
    Fact *inner = g_ptr_array_index(ev->deferred, i), *body = fact_child(inner, ROLE_BODY);
    if (inner <= outer || inner >= outer + outer->size) return NULL;
    if (!body || inner[1].role != ROLE_TARGET || inner[1].name != callee->name) continue;
    FOR_EACH_CHILD(statement, body) {
      if (is_nonlocal(ev, statement)) return inner;
    }
    break;
  }
  return NULL;
}

void note_nonlocals(Evaluator *ev, Fact *callee) {
  if (!ev->function_fact || ev->in_inner_call || !ev->program->names[callee->name].is_function)
    return;
  Fact *inner = writer_called(ev, callee);
  if (!inner) return;
  Evaluator outside = *ev;
  guint trail_length = ev->trail->len;
  ev->is_rehearsal = ev->in_inner_call = true;
  ev->function = (int32_t)inner->link;
  ev->function_fact = inner;
  ev->loop = ev->inner_loop = NULL;
  Fact *body = fact_child(inner, ROLE_BODY);
  bind_parameters(ev, inner, &ev->outline->functions.at[inner->link]);
  evaluate(ev, body);
  g_autoptr(GArray) left = g_array_new(FALSE, FALSE, sizeof(Binding));
  FOR_EACH_CHILD(statement, body) {
    if (!is_nonlocal(ev, statement)) continue;
    FOR_EACH_CHILD(name, statement)
    g_array_append_val(left, ((Binding){name->name, ev->variables[name->name], false}));
  }
  variables_undo(ev, trail_length);
  // Their memory may have moved.
  outside.function_calls = ev->function_calls;
  outside.class_calls = ev->class_calls;
  *ev = outside;
  for (guint i = 0; i < left->len; i++) {
    Binding binding = g_array_index(left, Binding, i);
    binding.value.constant = CONSTANT_UNKNOWN;
    variable_write(ev, &(Fact){.kind = FACT_NAME, .name = binding.variable}, binding.value);
  }
}
