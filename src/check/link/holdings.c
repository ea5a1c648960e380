// Leaves in the lexicon what linking found, for the slices of files that are edited later.
#include "check/link/linker.h"

static Holding holding_of(const Linker *linker, uint32_t index) {
  const Node *node = AT(linker, nodes, Node, index);
  if (node->weight > MOST_WEIGHT) return HOLDS_ANY;
  return node->has_foreign * HOLDS_FOREIGN | (node->object_count > node->has_foreign) * HOLDS_OWN;
}

// A term that nothing needs is given nothing, so an edit that needs it may find anything there.
static Holding holding_if_needed(const Linker *linker, const Unit *unit, TermRef term) {
  return unit->summary.outline.terms.at[term].is_needed
             ? holding_of(linker, unit->first_term + term)
             : HOLDS_ANY;
}

static void note_unit(const Linker *linker, const Unit *unit) {
  const Outline *outline = &unit->summary.outline;
  Lexicon lexicon = linker->project->lexicon;
  FOR_EACH_IN(Term, term, outline->terms) {
    if (!term->is_needed || (term->kind != TERM_GLOBAL && term->kind != TERM_MEMBER)) continue;
    Holding holding = holding_of(linker, unit->first_term + (term - outline->terms.at));
    if (holding)
      lexicon_add_holding(lexicon, place_of_look_up(unit->module, outline, term), holding);
  }
  FOR_EACH_IN(Function, function, outline->functions) {
    if (function->class != NONE) lexicon_add(lexicon, function->name, NAME_IS_METHOD);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
      Named parameter = outline->parameters.at[function->first_parameter + i];
      lexicon_add_holding(lexicon, place_of_parameter(unit->module, function, parameter.name),
                          holding_if_needed(linker, unit, parameter.term));
    }
  }
  for (uint32_t i = 0; i < outline->calls.count; i++) {
    const Call *call = &outline->calls.at[i];
    if (linker->first_callees[unit->first_call + i])
      lexicon_add_holding(lexicon, place_of_result(unit->module, outline, call),
                          holding_if_needed(linker, unit, call->result));
  }
}

void note_holdings(const Linker *linker) {
  FOR_EACH_UNIT(unit, linker->project) note_unit(linker, unit);
  for (uint32_t i = 0; i < linker->modules.len; i++)
    lexicon_add(linker->project->lexicon, AT(linker, modules, Module, i)->name, NAME_IS_MODULE);
}
