#include "report/rules.h"

#include <glib.h>
#include <string.h>

#define RULE(name, id, commands, summary) extern const char explanation_of_##name[];
#include "report/rules.def"
#undef RULE

const Rule RULES[] = {
#define RULE(name, id, commands, summary) {id, commands, summary, explanation_of_##name},
#include "report/rules.def"
#undef RULE
};
const size_t RULE_COUNT = G_N_ELEMENTS(RULES);

const Rule *rule_find(const char *id) {
  for (size_t i = 0; i < RULE_COUNT; i++) {
    if (strcmp(RULES[i].id, id) == 0) return &RULES[i];
  }
  return NULL;
}

const Rule *rule_find_as_typed(const char *name) {
  g_autofree char *id = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
  return rule_find(id);
}
