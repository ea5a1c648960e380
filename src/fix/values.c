// What a rewrite may take an expression for: what the analysis proves, and nothing more.
#include <string.h>

#include "fix/rewrite.h"

enum { MOST_PLAIN_BYTES = 400 };

static const ValueFacts *facts_of(const Module *module, TSNode node) {
  if (ts_node_is_null(node)) return NULL;
  return evidence_find(module->evidence, module->path, ts_node_start_byte(node),
                       ts_node_end_byte(node));
}

static bool is_proved(const Module *module, TSNode node, Holds holds) {
  const ValueFacts *facts = facts_of(module, node);
  return facts && facts->is_proved && !facts->is_container && facts->holds == holds;
}

bool is_device(const Module *module, TSNode node) {
  return is_proved(module, node, HOLDS_DEVICE) || is_proved(module, node, HOLDS_TEXT);
}

bool is_tensor(const Module *module, TSNode node) {
  return is_proved(module, node, HOLDS_ARRAY) &&
         g_strcmp0(facts_of(module, node)->library, "torch") == 0;
}

bool is_python_data(const Module *module, TSNode node) {
  return node_is(node, "list") || node_is(node, "tuple") || node_is(node, "list_comprehension") ||
         is_proved(module, node, HOLDS_NUMBER);
}

bool seems_python_data(const Module *module, TSNode node) {
  const ValueFacts *facts = facts_of(module, node);
  if (facts && facts->holds == HOLDS_ARRAY) return false;
  return is_python_data(module, node) ||
         (facts && (facts->holds == HOLDS_NUMBER || facts->is_container));
}

bool is_host_device(const Module *module, TSNode node) {
  return node_text_in(module, node, TEXTS("\"cpu\"", "'cpu'", "None"));
}

bool is_plain(TSNode node) {
  static const char *const impure[] = {"call",  "named_expression", "await",
                                       "yield", "list_splat",       NULL};
  if (ts_node_is_null(node)) return true;
  if (g_strv_contains(impure, ts_node_type(node)) ||
      ts_node_end_byte(node) - ts_node_start_byte(node) > MOST_PLAIN_BYTES) {
    return false;
  }
  for (uint32_t i = 0; i < ts_node_named_child_count(node); i++) {
    if (!is_plain(ts_node_named_child(node, i))) return false;
  }
  return true;
}
