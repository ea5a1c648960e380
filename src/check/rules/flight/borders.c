// A download that crosses from one function to another, as a result or as an argument. The solver
// carries that in two bits of the value.
#include "check/rules/flight/walk.h"

static const Function *function_of(const Walk *w) {
  const RuleContext *context = w->context;
  return context->function->kind == FACT_FUNCTION
             ? &context->outline->functions.at[context->function->link]
             : NULL;
}

static const Call *call_of(const Walk *w, const Fact *call) {
  return call->link ? &w->context->outline->calls.at[call->link - 1] : NULL;
}

static Flight received(Walk *w, Fact *fact, uint32_t input, bool is_parameter) {
  Value value = w->context->queued_inputs ? w->context->queued_inputs[input] : (Value){0};
  if (!value.maybe_queued) return NOTHING;
  Download *download = g_hash_table_lookup(w->downloads, fact);
  if (!download) {
    download = walk_add_download(
        w, (Download){fact, .certainty = value.queued ? CERTAINTY_KNOWN : CERTAINTY_LIKELY,
                      .library = value.library, .is_parameter = is_parameter});
  }
  bool is_collection = value.nesting > 0 && is_python_code(w);
  return (Flight){.kind = FLIGHT_DOWNLOAD,
                  .download = download,
                  .unwaited = CERTAINTY_KNOWN,
                  .is_collection = is_collection,
                  .is_mapping = value.mapping,
                  .has_older = is_collection};
}

// The receiver tells a collection by the value, so the two must agree.
static void send(const Walk *w, const Flight *flight, uint32_t output) {
  Value *value = &w->context->outputs[output];
  if (flight->kind != FLIGHT_DOWNLOAD || value->kind == KIND_NOTHING) return;
  if (is_python_code(w) && flight->is_collection != (value->nesting > 0)) return;
  Certainty certainty = MIN(flight->unwaited, flight->download->certainty);
  value->maybe_queued |= certainty >= CERTAINTY_LIKELY;
  value->queued |= certainty == CERTAINTY_KNOWN;
}

void walk_enter(Walk *w, Flights *flights) {
  const Function *function = function_of(w);
  if (!function) return;
  uint32_t input = function->first_input;
  FOR_EACH_CHILD(parameter, function_head(w->context->function)) {
    if (parameter->role != ROLE_PARAMETER || !is_passed_parameter(w->facts, parameter)) continue;
    Fact *name = fact_first_name(parameter);
    Flight given = received(w, parameter, input++, true);
    if (name && given.kind) flights_bind(flights, fact_text(w->facts, name), given);
  }
}

Flight walk_result(Walk *w, Fact *call) {
  const Call *known = call_of(w, call);
  return known && known->result_count ? received(w, call, known->first_input, false) : NOTHING;
}

void walk_pass(Walk *w, Fact *call, uint32_t position, const Flight *argument) {
  const Call *known = call_of(w, call);
  if (known && position < known->argument_count) send(w, argument, known->first_output + position);
}

// What one caller gave says nothing of what the others get back.
void walk_return(Walk *w, const Flight *value) {
  bool is_queued = value->kind == FLIGHT_DOWNLOAD && value->unwaited >= CERTAINTY_LIKELY &&
                   !value->download->is_parameter;
  if (is_queued) w->returned = *value;
  w->returns_another |= !is_queued;
}

void walk_leave(Walk *w) {
  const Function *function = function_of(w);
  if (w->returns_another) w->returned.unwaited = MIN(w->returned.unwaited, CERTAINTY_LIKELY);
  if (function && function->return_count) send(w, &w->returned, function->first_output);
}
