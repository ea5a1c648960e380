// Which values are what they seem whoever calls the function, whatever things are named, and
// whichever path is taken. A rewrite may rely on these alone.
//
// Evaluation follows the usual paths: it passes over handlers, and takes a loop to run. So its
// answers are proved afterwards, from literals, annotations and the API tables, through every
// binding that can reach a name.
#include "check/values/evaluator.h"

enum { MOST_STEPS = 500, MOST_BINDINGS = 64, LONGEST_TYPE = 200 };

typedef struct {
  Evaluator *ev;
  Fact *root;
  uint32_t *parents;         // by fact
  const Observation **seen;  // by fact
  GHashTable *bindings;      // a name to the array of facts that bind it, in order
  GPtrArray *arms;           // whose patterns are not among the facts
  GPtrArray *assumed;        // the bindings whose proofs are under way
  int steps;
} Prover;

static bool prove(Prover *p, Fact *fact);

static Fact *parent_of(const Prover *p, const Fact *fact) {
  return fact == p->root ? NULL : p->root + p->parents[fact - p->root];
}

static bool is_inside(const Fact *inner, const Fact *outer) {
  return inner >= outer && inner < outer + outer->size;
}

static Value value_at(const Prover *p, const Fact *fact) {
  const Observation *seen = fact ? p->seen[fact - p->root] : NULL;
  return seen ? seen->value : value_of(KIND_UNKNOWN);
}

// A device may be named by a text.
static bool is_same_kind(Value a, Value b) {
  bool both_name_devices = (a.kind == KIND_DEVICE || a.kind == KIND_TEXT) &&
                           (b.kind == KIND_DEVICE || b.kind == KIND_TEXT);
  return a.nesting == b.nesting &&
         (both_name_devices ||
          (a.kind == b.kind && (a.kind != KIND_ARRAY || a.library == b.library)));
}

static bool proves_kind(Prover *p, Fact *fact, Value value) {
  return fact && is_same_kind(value_at(p, fact), value) && prove(p, fact);
}

// The function or lambda that the fact is in, or the file.
static Fact *scope_of(const Prover *p, Fact *fact, bool outermost) {
  Fact *scope = p->root;
  for (Fact *above = parent_of(p, fact); above; above = parent_of(p, above)) {
    if (above->kind != FACT_FUNCTION && above->kind != FACT_LAMBDA) continue;
    scope = above;
    if (!outermost) break;
  }
  return scope;
}

static bool is_binding(const Prover *p, const Fact *name) {
  for (const Fact *part = name; part != p->root; part = parent_of(p, part)) {
    if (part->role == ROLE_TARGET || part->role == ROLE_PARAMETER) return true;
    FactKind around = parent_of(p, part)->kind;
    if (around != FACT_TUPLE && around != FACT_LIST && around != FACT_SPREAD) break;
  }
  return false;
}

// Every type that the annotation names must agree. None does no harm to an array, whose fields
// could not have been read then, but it is a device's way of saying "the default".
static bool annotation_proves(const Prover *p, Fact *parameter, Value value) {
  Fact *type = fact_child(parameter, ROLE_TYPE), *preset = fact_child(parameter, ROLE_VALUE);
  Value declared = type_value(p->ev->program, type), element = value;
  element.nesting = 0;
  if (!type || declared.unsure || !is_same_kind(declared, value)) return false;
  if (fact_is(preset, FACT_NONE) && value.kind != KIND_ARRAY) return false;
  Text text = fact_text(p->ev->facts, type);
  g_autofree char *whole = g_strndup(text.start, MIN(text.size, LONGEST_TYPE));
  g_auto(GStrv) words = g_strsplit_set(whole, "[], |\"'\n\t()", -1);
  for (char **word = words; *word; word++) {
    if (!**word || g_str_has_suffix(*word, "Union") || strcmp(*word, "...") == 0) continue;
    bool is_none = strcmp(*word, "None") == 0 || g_str_has_suffix(*word, "Optional");
    const ApiRow *row;
    Value part = program_read_type(p->ev->program, *word, &row);
    bool is_frame =
        value.nesting > 0 && (part.nesting > 0 || (value.mapping && part.kind == KIND_TEXT));
    if (is_none ? value.kind != KIND_ARRAY : !is_frame && !is_same_kind(part, element))
      return false;
  }
  return text.size <= LONGEST_TYPE;
}

// A binding that depends on itself, as in `x = x + 1`, holds if the others do.
static bool binding_proves(Prover *p, Fact *name, Value value) {
  Fact *owner = parent_of(p, name);
  if (owner->kind == FACT_DECLARE) return annotation_proves(p, owner, value);
  // A container that the function has made may have been given anything since.
  if (owner->kind != FACT_ASSIGN || value.nesting > 0) return false;
  if (parent_of(p, owner)->kind != FACT_STATEMENT) return false;  // `with … as`, and its like
  if (g_ptr_array_find(p->assumed, name, NULL)) return true;
  g_ptr_array_add(p->assumed, name);
  Fact *given = fact_child(owner, ROLE_VALUE);
  bool holds = !owner->name && proves_kind(p, given, value);
  g_ptr_array_set_size(p->assumed, (int)p->assumed->len - 1);
  return holds;
}

// Whether every path to the use passes this binding, and no other after it.
static bool is_sole_source(const Prover *p, Fact *use, Fact *name, Fact **all, int count) {
  Fact *owner = parent_of(p, name), *above = parent_of(p, owner);
  Fact *block = owner->kind == FACT_DECLARE              ? above
                : above && above->kind == FACT_STATEMENT ? parent_of(p, above)
                                                         : NULL;
  if (!block || !is_inside(use, block)) return false;
  Fact *loop = NULL, *scope = scope_of(p, use, false);
  for (Fact *around = use; around != block; around = parent_of(p, around)) {
    if (around == scope || around->kind == FACT_COMPREHENSION || around->kind == FACT_CLASS)
      return false;
    if (around->kind == FACT_LOOP) loop = around;
  }
  for (int i = 0; i < count; i++) {
    // In `x = f(x)`, the binding stands before the use but comes after it.
    const Fact *other = parent_of(p, all[i]);
    bool is_between =
        all[i] > name && all[i] < use && !(other->kind == FACT_ASSIGN && is_inside(use, other));
    if (is_between || (loop && is_inside(all[i], loop)) || scope_of(p, all[i], false) != scope)
      return false;
  }
  return true;
}

static bool is_captured_by_match(const Prover *p, const Fact *scope, const char *name) {
  for (guint i = 0; i < p->arms->len; i++) {
    Fact *arm = p->arms->pdata[i], *body = fact_child(arm, ROLE_BODY);
    const char *start = p->ev->facts->text + arm->start;
    if (is_inside(arm, scope) &&
        memmem(start, (body ? body->start : arm->end) - arm->start, name, strlen(name)))
      return true;
  }
  return false;
}

// The first of the bindings that is at or after the fact.
static guint first_from(const GPtrArray *bindings, const Fact *fact) {
  guint low = 0;
  for (guint high = bindings->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if ((const Fact *)bindings->pdata[middle] < fact) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Any module may assign to a global, so only the file's own code can rely on one.
static bool name_is_proved(Prover *p, Fact *use, Value value) {
  Fact *scope = scope_of(p, use, true);
  const GPtrArray *in_file = g_hash_table_lookup(p->bindings, GUINT_TO_POINTER(use->name));
  if (!in_file || (use->link && scope != p->root) ||
      is_captured_by_match(p, scope, fact_name(p->ev->facts, use)))
    return false;
  Fact *all[MOST_BINDINGS];
  int count = 0;
  guint end = first_from(in_file, scope + scope->size);
  for (guint i = first_from(in_file, scope); i < end; i++) {
    Fact *name = in_file->pdata[i];
    if (count == MOST_BINDINGS || ++p->steps > MOST_STEPS) return false;
    bool is_a_local = scope == p->root && !name->link && scope_of(p, name, false) != p->root;
    if (!is_a_local) all[count++] = name;
  }
  for (int i = count; i-- > 0;) {
    Fact *owner = parent_of(p, all[i]);
    if (owner + owner->size > use) continue;
    if (is_sole_source(p, use, all[i], all, count)) return binding_proves(p, all[i], value);
    break;
  }
  for (int i = 0; i < count; i++) {
    if (!binding_proves(p, all[i], value)) return false;
  }
  return count > 0;
}

static bool call_is_proved(Prover *p, Fact *call) {
  const ApiRow *row = callee_row(p->ev, call);
  if (!row || row_has(row, TRAIT_NAMESPACE) || row_has(row, TRAIT_UNSURE) ||
      row->result == RESULT_ELEMENT || row->result == RESULT_EITHER) {
    return false;
  }
  if (call[1].tag) return row->result != RESULT_SUBJECT;
  Fact *receiver = call[1].kind == FACT_ATTRIBUTE ? fact_first(call + 1) : NULL;
  return value_is(value_at(p, receiver), KIND_ARRAY) && prove(p, receiver);
}

// `a or b` is one of its operands, and `a * b` is made from both.
static bool operator_is_proved(Prover *p, Fact *fact, Value value) {
  bool chooses = fact_named(p->ev->facts, fact, "or") || fact_named(p->ev->facts, fact, "and");
  FOR_EACH_CHILD(part, fact) {
    if (chooses ? !proves_kind(p, part, value) : !prove(p, part)) return false;
  }
  return true;
}

static bool prove(Prover *p, Fact *fact) {
  Value value = value_at(p, fact);
  if (!fact || value.kind <= KIND_UNKNOWN || value.unsure || ++p->steps > MOST_STEPS) return false;
  Fact *first = fact_first(fact);
  switch (fact->kind) {
    case FACT_NUMBER:
    case FACT_BOOL:
    case FACT_STRING:
      return true;
    case FACT_NAME:
      return fact->tag || name_is_proved(p, fact, value);
    case FACT_ATTRIBUTE:
      return fact->tag || (value_is(value_at(p, first), KIND_ARRAY) &&
                           program_name(p->ev->program, fact)->attributes && prove(p, first));
    case FACT_CALL:
      return call_is_proved(p, fact);
    case FACT_IF:
      return proves_kind(p, fact_child(fact, ROLE_BODY), value) &&
             proves_kind(p, fact_child(fact, ROLE_ELSE), value);
    case FACT_INDEX:
      return first && prove(p, first);
    case FACT_OPERATOR:
    case FACT_UNARY:
      return operator_is_proved(p, fact, value);
    default:
      return false;
  }
}

static void index_facts(Prover *p) {
  FOR_EACH_IN_TREE(fact, p->root) {
    FOR_EACH_CHILD(child, fact) p->parents[child - p->root] = (uint32_t)(fact - p->root);
    // The grammar reads `match [a]:` with a `case [b]: …` after it as an annotated assignment.
    bool is_misread = fact->kind == FACT_ASSIGN && fact_child(fact, ROLE_TYPE) &&
                      fact_text_starts(p->ev->facts, fact, "match");
    if (fact->kind == FACT_ARM || is_misread) g_ptr_array_add(p->arms, fact);
    bool binds = fact->kind == FACT_IMPORT || fact->kind == FACT_CLASS ||
                 (fact->kind == FACT_NAME && is_binding(p, fact));
    if (!binds) continue;
    GPtrArray *bindings = g_hash_table_lookup(p->bindings, GUINT_TO_POINTER(fact->name));
    if (!bindings)
      g_hash_table_insert(p->bindings, GUINT_TO_POINTER(fact->name), bindings = g_ptr_array_new());
    g_ptr_array_add(bindings, fact);
  }
}

void evaluator_prove(Evaluator *ev) {
  if (!is_python(ev)) return;
  Fact *root = ev->facts->root;
  g_autofree uint32_t *parents = g_new0(uint32_t, root->size);
  g_autofree const Observation **seen = g_new0(const Observation *, root->size);
  g_autoptr(GHashTable) bindings =
      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
  g_autoptr(GPtrArray) arms = g_ptr_array_new(), assumed = g_ptr_array_new();
  Prover p = {ev, root, parents, seen, bindings, arms, assumed, 0};
  Observation *all = (Observation *)ev->observed->data;
  for (guint i = 0; i < ev->observed->len; i++) seen[all[i].fact - root] = &all[i];
  index_facts(&p);
  for (guint i = 0; i < ev->observed->len; i++) {
    Fact *fact = (Fact *)all[i].fact;
    p.steps = 0;
    all[i].is_proved = proves_kind(&p, fact, all[i].value);
  }
}
