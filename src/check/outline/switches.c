// In Rust and C++, conditions that the build or the environment decides, and hints to the compiler.
#include "check/outline/builder.h"

static const Branches NEITHER = {REGION_FUNCTION, REGION_FUNCTION};

bool is_build_switch(const Facts *facts, Fact *choice, const Scope *scope) {
  // Whoever calls a function that is mostly behind a switch has that switch on.
  if (facts->language != LANGUAGE_CUDA ||
      (scope->function_fact && 2 * choice->size > scope->function_fact->size))
    return false;
  return fact_text_starts(facts, choice, "#") ||
         (fact_text_starts(facts, choice, "if constexpr") && !fact_child(choice, ROLE_ELSE));
}

// Whoever looks for stalls builds for a GPU, and the compiler's own macros choose no feature.
Branches judge_build_switch(Builder *builder, Fact *name) {
  bool is_defined = builder->names[name->name].is_variable;
  if (is_defined || *fact_name(builder->facts, name) == '_' ||
      program_name(builder->program, name)->classes & NAMED(GPU))
    return NEITHER;
  return (Branches){REGION_CHOICE, REGION_FUNCTION};
}

bool reads_environment(Builder *builder, Fact *condition) {
  if (builds_python(builder) || condition->kind != FACT_CALL) return false;
  bool asks_if_set = fact_named(builder->facts, fact_first(condition), "is_ok") ||
                     fact_named(builder->facts, fact_first(condition), "is_some");
  return call_has(builder, asks_if_set ? fact_first(condition + 1) : condition, TRAIT_PRESET);
}

bool is_declared_unlikely(const Facts *facts, Fact *fact) {
  if (!fact || facts->language != LANGUAGE_CUDA) return false;
  if (fact->kind != FACT_CALL) return fact_text_starts(facts, fact, "[[unlikely]]");
  return fact_named(facts, fact_first(fact), "__builtin_expect") &&
         is_false_literal(facts, fact_last(fact));
}

// A macro's arguments are only tokens to the grammar.
RegionKind judge_rust_macro(const Facts *facts, Fact *condition) {
  if (facts->language != LANGUAGE_RUST) return REGION_FUNCTION;
  if (condition->kind == FACT_OTHER && fact_text_contains(facts, condition, "enabled!"))
    return REGION_RARE;
  bool is_match = fact_text_starts(facts, condition, "matches!");
  if (!is_match && !fact_text_starts(facts, condition, "cfg!(feature")) return REGION_FUNCTION;
  Text text = fact_text(facts, condition);
  g_autofree char *words = g_strndup(text.start, text.size);
  if (name_classes(words) & NAMED(GPU)) return REGION_FUNCTION;
  if (!is_match) return REGION_CHOICE;
  return strstr(words, "::Cpu") || strstr(words, "::Metal") ? REGION_OFF : REGION_FUNCTION;
}
