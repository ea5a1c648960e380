// The catalogue of rules. A rule is a row of rules.def and a page in data/rules/.
#pragma once

#include <stddef.h>

typedef struct {
  const char *id;
  const char *commands;  // those that report it, such as "check, run"
  const char *summary;
  const char *explanation;  // Markdown, with a before and an after
} Rule;

extern const Rule RULES[];
extern const size_t RULE_COUNT;

// NULL for an unknown id. A finding can keep the returned `id`: it is static.
const Rule *rule_find(const char *id);
// The same for what a user typed: in any letter case, and with `_` for `-`.
const Rule *rule_find_as_typed(const char *name);
