// Where the host's waits are all that orders two streams, their advice keeps the order.
#include "check/knowledge/host_memory.h"
#include "check/rules/flight/walk.h"
#include "check/rules/uses.h"

enum { LONGEST_FUNCTION = 20000, MOST_PIECES = 64 };

// Work that is queued on one stream: a Python `with`, a launch, or an asynchronous call.
typedef struct {
  Fact *fact;
  Text stream;
} Piece;

static bool read_piece(const Facts *facts, Fact *fact, Piece *piece) {
  Fact *first = fact_first(fact);
  *piece = (Piece){fact, {"0", 1}};
  if (fact->kind == FACT_WITH && first) {
    piece->stream = fact_text(facts, first);
    return fact_text_contains(facts, first, "tream");
  }
  if (fact->kind != FACT_CALL || facts->language != LANGUAGE_CUDA || fact_child_count(fact) < 2)
    return false;
  Fact *second = first + first->size;
  bool is_launch = second->kind == FACT_LAUNCH;
  if (!is_launch || fact_child_count(second) == 4)
    piece->stream = fact_text(facts, fact_last(is_launch ? second : fact));
  return is_launch || g_str_has_suffix(call_last_name(facts, fact), "Async");
}

static bool is_variable(const Facts *facts, const Fact *fact, Text stream) {
  if (fact->kind != FACT_NAME || fact->tag || fact_is_self(facts, fact)) return false;
  const char *name = fact_name(facts, fact);
  bool is_called = fact->role == ROLE_SUBJECT && fact[-1].kind == FACT_CALL;
  return !is_called && !memmem(stream.start, stream.size, name, strlen(name));
}

// Whether the piece names a variable that the facts from `start` to `end` name too.
static bool shares_variable(const Facts *facts, const Piece *piece, const Fact *start,
                            const Fact *end) {
  g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
  FOR_EACH_CHILD(part, piece->fact) {
    if (part->role != ROLE_BODY && part->role != ROLE_ARGUMENT) continue;
    FOR_EACH_IN_TREE(name, part) {
      if (is_variable(facts, name, piece->stream))
        g_hash_table_add(names, GUINT_TO_POINTER(name->name));
    }
  }
  for (const Fact *name = start; name < end; name++) {
    if (name->kind == FACT_NAME && g_hash_table_contains(names, GUINT_TO_POINTER(name->name)))
      return true;
  }
  return false;
}

static bool meets_other_stream(const Facts *facts, const Piece *piece, const Piece *others,
                               int count) {
  for (const Piece *other = others; other < others + count; other++) {
    bool is_same = other->stream.size == piece->stream.size &&
                   memcmp(other->stream.start, piece->stream.start, piece->stream.size) == 0;
    if (!is_same && shares_variable(facts, piece, other->fact, other->fact + other->fact->size))
      return true;
  }
  return false;
}

// Whether two streams use one variable, and no stream waits for another.
static bool leaves_order_to_host(const RuleContext *context) {
  const Facts *facts = context->facts;
  Fact *start = context->function + 1;
  Fact *end = context->function + MIN(context->function->size, LONGEST_FUNCTION);
  Piece pieces[MOST_PIECES];
  int count = 0;
  for (Fact *fact = start; fact < end; fact += fact->kind == FACT_FUNCTION ? fact->size : 1) {
    if (fact->kind == FACT_CALL && host_role_names(HOST_ORDERS, call_last_name(facts, fact)))
      return false;
    if (count < MOST_PIECES) count += read_piece(facts, fact, &pieces[count]);
  }
  for (const Piece *piece = pieces; piece < pieces + count; piece++) {
    Fact *after = piece->fact + piece->fact->size;
    if (piece->fact->kind == FACT_WITH
            ? shares_variable(facts, piece, start, piece->fact) ||
                  shares_variable(facts, piece, after, end)
            : meets_other_stream(facts, piece, pieces, (int)(piece - pieces))) {
      return true;
    }
  }
  return false;
}

static bool is_on_side_stream(const RuleContext *context, const Event *event) {
  Piece piece;
  for (Fact *above = event->fact; above > context->function && event->fact - above < FURTHEST_FACT;
       above--) {
    bool holds_it = above->kind == FACT_WITH && above + above->size > event->fact;
    if (holds_it && read_piece(context->facts, above, &piece)) return true;
  }
  return false;
}

// With no explicit wait, a blocking copy on the side stream is what finishes its work.
void keep_waits_between_streams(RuleContext *context) {
  bool is_explicit = false, waits = false;
  FOR_EACH_UNCLAIMED(event, context) {
    is_explicit |= event->kind == EVENT_SYNC;
    waits |= event->kind == EVENT_SYNC ||
             (event->kind < EVENT_SYNC && is_on_side_stream(context, event));
  }
  if (!waits || !leaves_order_to_host(context)) return;
  FOR_EACH_UNCLAIMED(event, context) {
    bool orders = is_explicit ? event->kind == EVENT_SYNC
                              : event->kind < EVENT_SYNC && is_on_side_stream(context, event);
    if (!orders) continue;
    event->advice = advice_called("ordering-wait");
    event->is_unused = false;
  }
}
