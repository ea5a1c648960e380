// Which values are what they seem whoever calls the function, and whatever things are named. A
// rewrite may rely on these alone.
#include "check/values/evaluator.h"

static bool row_proves(const ApiRow *row) {
  return row && !row_has(row, TRAIT_NAMESPACE) && !row_has(row, TRAIT_UNSURE) &&
         row->result != RESULT_SUBJECT && row->result != RESULT_ELEMENT &&
         row->result != RESULT_EITHER;
}

// `parts` says whether all that was evaluated for the fact is proved, and `first` the first of it.
bool value_is_proved(Evaluator *ev, Fact *fact, Value value, bool first, bool parts) {
  if (value.kind <= KIND_UNKNOWN || value.unsure) return false;
  switch (fact->kind) {
    case FACT_NUMBER:
    case FACT_BOOL:
    case FACT_STRING:
      return true;
    case FACT_NAME:
      return fact->tag || value.proved;
    case FACT_ATTRIBUTE:
      return fact->tag || (first && program_name(ev->program, fact)->attributes);
    case FACT_CALL:
      return row_proves(callee_row(ev, fact)) && (fact[1].tag || first);
    case FACT_IF:
      return value.proved;
    case FACT_INDEX:
      return first;
    case FACT_OPERATOR:
    case FACT_UNARY:
    case FACT_LIST:
    case FACT_TUPLE:
      return parts;
    default:
      return false;
  }
}
