// What a call does with memory that is in flight, and what it puts in flight.
#include "check/knowledge/host_memory.h"
#include "check/rules/flight/walk.h"
#include "check/rules/uses.h"

enum { MOST_PASSED = 8 };

// `&buffer`, a cast of it, or `buffer[:n]`, which all start where the buffer does.
static Fact *whole_of(const Facts *facts, Fact *place) {
  for (Fact *index; place;) {
    bool is_prefix = place->kind == FACT_INDEX && (index = fact_child(place, ROLE_ARGUMENT)) &&
                     index->kind == FACT_SLICE && facts->text[index->start] == ':';
    if (!is_prefix && place->kind != FACT_UNARY) break;
    place = is_prefix ? fact_first(place) : fact_last(place);
  }
  return place;
}

static void launch(Walk *w, Flights *flights, Fact *memory, Flight flight) {
  Fact *whole = whole_of(w->facts, memory);
  if (!whole) return;
  // A download into it is still to be waited for.
  if (flight.kind == FLIGHT_DOWNLOAD || walk_held_by(w, flights, whole).kind != FLIGHT_DOWNLOAD)
    flights_bind(flights, fact_text(w->facts, whole), flight);
}

// The value given for `non_blocking`, or NULL.
static Fact *non_blocking_of(const Facts *facts, Fact *call) {
  FOR_EACH_CHILD(argument, call) {
    if (argument->kind == FACT_KEYWORD && fact_named(facts, argument, "non_blocking"))
      return fact_first(argument);
  }
  return NULL;
}

static Flight queue_download(Walk *w, Flights *flights, Download *download) {
  Flight flight = {.kind = FLIGHT_DOWNLOAD, .download = download, .unwaited = CERTAINTY_KNOWN};
  // A variable may be false on just the paths that use the result.
  Fact *choice = non_blocking_of(w->facts, download->fact);
  if (choice && choice->kind != FACT_BOOL) flight.unwaited = CERTAINTY_POSSIBLE;
  if (download->landing) launch(w, flights, download->landing, flight);
  if (w->condition && w->condition_count < MOST_CONDITIONS)
    w->conditions[w->condition_count++] = fact_text(w->facts, w->condition);
  return is_python_code(w) ? flight : NOTHING;
}

// What the device will read or write later, other than by a download. False for any other call.
static bool queue_other_work(Walk *w, Flights *flights, Fact *call, Fact *receiver) {
  bool is_kernel = call->size > 1 + call[1].size && fact_is(call + 1 + call[1].size, FACT_LAUNCH);
  bool is_copy = is_python_code(w) ? non_blocking_of(w->facts, call) != NULL
                                   : g_str_has_suffix(call_last_name(w->facts, call), "Async");
  if (!is_kernel && !is_copy) return false;
  Flight flight = {.kind = is_kernel ? FLIGHT_KERNEL : FLIGHT_UPLOAD, .unwaited = CERTAINTY_KNOWN};
  if (receiver) launch(w, flights, receiver, flight);
  FOR_EACH_CHILD(argument, call) {
    if (argument->role == ROLE_ARGUMENT && argument->kind == FACT_NAME)
      launch(w, flights, argument, flight);
  }
  return true;
}

// Whether the tables say all that the call does. `CHECK(cudaMemcpyAsync(…))` is only a wrapper.
static bool is_library_call(const Walk *w, Fact *call, const Fact *receiver) {
  if (call[1].tag) return true;
  if (receiver) {
    return !fact_is_self(w->facts, receiver) &&
           program_name(w->context->program, call + 1)->methods;
  }
  Fact *wrapped = fact_child(call, ROLE_ARGUMENT);
  return !is_python_code(w) && fact_is(wrapped, FACT_CALL) && wrapped->size > 1 && wrapped[1].tag;
}

// Not every wait is an event: one for the last step's work is no stall, and a helper's is its own.
static bool is_wait(const char *name) {
  if (host_role_names(HOST_ORDERS, name)) return false;
  g_autoptr(GString) rest = g_string_new(name);
  g_string_replace(rest, "async", "", 0);
  g_string_replace(rest, "Async", "", 0);
  return host_role_is_within(HOST_WAITS, rest->str, -1);
}

// As walk_operands(). A function of the project learns which arguments are still in flight.
static Flight walk_arguments(Walk *w, Flights *flights, Fact *call, Fact *first) {
  Flight found = NOTHING, given[MOST_PASSED];
  uint32_t count = 0;
  for (Fact *child = first; child < call + call->size; child += child->size) {
    unsigned before = w->waits_passed;
    Flight flight = walk_fact(w, flights, child);
    for (uint32_t i = 0; w->waits_passed != before && i < count; i++) given[i] = NOTHING;
    if (w->waits_passed != before) found.unwaited = CERTAINTY_NONE;
    if (flight.kind && (!found.kind || flight.unwaited > found.unwaited)) found = flight;
    if (child->role == ROLE_ARGUMENT && count < MOST_PASSED) given[count++] = flight;
  }
  for (uint32_t i = 0; i < count; i++) walk_pass(w, call, i, &given[i]);
  return found;
}

static Flight follow_call(Walk *w, Flights *flights, Fact *call) {
  Fact *callee = fact_first(call);
  if (!callee) return NOTHING;
  Fact *receiver = callee->kind == FACT_ATTRIBUTE && !callee->tag ? fact_first(callee) : NULL;
  const char *name = call_last_name(w->facts, call);
  Flight subject = walk_fact(w, flights, callee->kind == FACT_ATTRIBUTE ? receiver : callee);
  unsigned before = w->waits_passed;
  Flight given = walk_arguments(w, flights, call, callee + callee->size);
  Download *download = g_hash_table_lookup(w->downloads, call);
  if (download && download->is_own) return queue_download(w, flights, download);
  if (w->waits_passed != before) subject.unwaited = CERTAINTY_NONE;
  if (g_hash_table_contains(w->waits, call) || queue_other_work(w, flights, call, receiver))
    return NOTHING;
  bool is_known = is_library_call(w, call, receiver);
  if (is_wait(name)) {
    walk_wait(w, flights, NULL);
    return NOTHING;
  }
  if (host_role_names(HOST_IGNORES, name)) return NOTHING;
  if (host_role_names(receiver ? HOST_SHARES : HOST_WRAPS, name)) {
    subject.is_mapping = false;
    return subject.kind ? subject : given.is_mapping ? NOTHING : given;
  }
  if (receiver && host_role_names(HOST_KEEPS, name) && (!subject.kind || subject.is_collection)) {
    given.is_collection = given.has_older = true;
    if (given.kind == FLIGHT_DOWNLOAD) flights_bind(flights, fact_text(w->facts, receiver), given);
    return NOTHING;
  }
  bool is_own_method = receiver && subject.kind && !subject.is_collection && is_python_code(w);
  if (is_own_method) walk_touch(&subject, call, g_str_has_suffix(name, "_"));
  // A method's other operand may be on the device, which then takes this one in order.
  if (is_python_code(w) && callee->tag) walk_touch(&given, call, false);
  walk_hand_over(&given);
  if (!is_known && !is_own_method) flights_doubt(flights);
  return NOTHING;
}

Flight walk_call(Walk *w, Flights *flights, Fact *call) {
  Flight flight = follow_call(w, flights, call);
  return flight.kind ? flight : walk_result(w, call);
}
