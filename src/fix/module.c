// One walk over a module: its calls, its names for torch, and which names hold devices. Scopes are
// not told apart, so a name once given a dtype or a tensor counts as such everywhere.
#include <string.h>

#include "fix/rewrite.h"

enum { HOLDS_DEVICE = 1, HOLDS_UNKNOWN = 2, HOLDS_OTHER = 4, PASSED_AS_DEVICE = 8 };

static char *text_copy(const Module *module, TSNode node) {
  Text text = node_text(module->source, node);
  return g_strndup(text.start, text.size);
}

bool node_text_in(const Module *module, TSNode node, const char *const *texts) {
  for (; *texts; texts++) {
    if (text_is(node_text(module->source, node), *texts)) return true;
  }
  return false;
}

// `pattern` is a literal, compiled on first use.
static bool text_matches(const Module *module, TSNode node, const char *pattern) {
  static GHashTable *compiled;
  if (!compiled) compiled = g_hash_table_new(NULL, NULL);
  GRegex *regex = g_hash_table_lookup(compiled, pattern);
  if (!regex) {
    regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_hash_table_insert(compiled, (void *)pattern, regex);
  }
  Text text = node_text(module->source, node);
  return g_regex_match_full(regex, text.start, (gssize)text.size, 0, 0, NULL, NULL);
}

// `name`, or `name.attribute.attribute`
static bool is_dotted_name(TSNode node) {
  while (node_is(node, "attribute")) node = node_field(node, "object");
  return node_is(node, "identifier");
}

static bool is_plainly_device(const Module *module, TSNode node) {
  if (node_is(node, "string"))
    return text_matches(module, node, "^f?[\"'](cuda|cpu|mps|xpu)(:|[\"'])");
  if (node_is(node, "attribute"))
    return node_text_in(module, node_field(node, "attribute"), TEXTS("device"));
  return node_is(node, "call") &&
         text_matches(module, node_field(node, "function"), "^\\w+\\.device$");
}

static bool is_named_like_device(const Module *module, TSNode node) {
  return text_matches(module, node, "(?i)(^|[._])(device|dev)$");
}

static void learn(Module *module, TSNode name, unsigned fact) {
  if (!is_dotted_name(name)) return;
  char *text = text_copy(module, name);
  fact |= GPOINTER_TO_UINT(g_hash_table_lookup(module->names, text));
  g_hash_table_insert(module->names, text, GUINT_TO_POINTER(fact));
}

static void learn_binding(Module *module, TSNode name, TSNode value, TSNode type) {
  TSNode chosen = node_is(value, "conditional_expression") ? ts_node_named_child(value, 0) : value;
  bool is_device = is_plainly_device(module, chosen) ||
                   (!ts_node_is_null(type) && text_matches(module, type, "^\\w+\\.device$"));
  bool is_other =
      !is_device && !ts_node_is_null(value) &&
      text_matches(module, value,
                   "^(torch\\.(?!cuda|accelerator|distributed|get_default_device)|[\\w.]*dtype$)");
  learn(module, name, is_device ? HOLDS_DEVICE : is_other ? HOLDS_OTHER : HOLDS_UNKNOWN);
}

static void learn_import(Module *module, TSNode statement) {
  for (uint32_t i = 0; i < ts_node_named_child_count(statement); i++) {
    TSNode item = ts_node_named_child(statement, i);
    TSNode alias = node_field(item, "alias");
    if (ts_node_is_null(alias)) {
      if (text_matches(module, item, "^torch($|\\.)"))
        g_hash_table_add(module->torch_names, g_strdup("torch"));
    } else if (node_text_in(module, node_field(item, "name"), TEXTS("torch"))) {
      g_hash_table_add(module->torch_names, text_copy(module, alias));
    } else {
      learn(module, alias, HOLDS_OTHER);
    }
  }
}

// Anything not listed here might bind the name.
static bool is_only_read(TSNode name) {
  static const char *const readers[] = {"argument_list",
                                        "keyword_argument",
                                        "binary_operator",
                                        "comparison_operator",
                                        "unary_operator",
                                        "return_statement",
                                        "subscript",
                                        "parenthesized_expression",
                                        "interpolation",
                                        "conditional_expression",
                                        "call",
                                        "pair",
                                        NULL};
  TSNode parent = ts_node_parent(name);
  bool is_item = node_is(parent, "list") || node_is(parent, "tuple");
  return g_strv_contains(readers, ts_node_type(parent)) ||
         (is_item && !node_is(ts_node_parent(parent), "as_pattern_target")) ||
         ts_node_eq(name, node_field(parent, "right")) ||
         ts_node_eq(name, node_field(parent, "value"));
}

static void learn_identifier(Module *module, TSNode name) {
  Text text = node_text(module->source, name);
  module->sets_default_dtype |=
      text_is(text, "set_default_dtype") || text_is(text, "set_default_tensor_type");
  if (!text.size || g_ascii_islower(*text.start) ||
      !text_matches(module, name, "^_?[A-Z][A-Z0-9_]*$") || is_only_read(name)) {
    return;
  }
  char *key = text_copy(module, name);
  TSNode assignment = ts_node_parent(name);
  TSNode value = node_field(assignment, "right");
  bool is_first = node_is(assignment, "assignment") &&
                  node_is(ts_node_parent(ts_node_parent(assignment)), "module") &&
                  !g_hash_table_contains(module->constants, key);
  g_hash_table_insert(module->constants, key, is_first ? g_memdup2(&value, sizeof value) : NULL);
}

static void visit(Module *module, TSNode node) {
  const TSNode none = {0};
  if (node_is(node, "call")) {
    g_array_append_val(module->calls, node);
  } else if (node_is(node, "identifier")) {
    learn_identifier(module, node);
  } else if (node_is(node, "import_statement")) {
    learn_import(module, node);
  } else if (node_is(node, "assignment")) {
    learn_binding(module, node_field(node, "left"), node_field(node, "right"),
                  node_field(node, "type"));
  } else if (node_is(node, "for_statement") || node_is(node, "for_in_clause")) {
    learn(module, node_field(node, "left"), HOLDS_UNKNOWN);
  } else if (node_is(node, "parameters") || node_is(node, "pattern_list")) {
    for (uint32_t i = 0; i < ts_node_named_child_count(node); i++) {
      TSNode item = ts_node_named_child(node, i);
      TSNode name = is_dotted_name(item) || !ts_node_named_child_count(item)
                        ? item
                        : ts_node_named_child(item, 0);
      learn_binding(module, name, none, node_field(item, "type"));
    }
  } else if (node_is(node, "keyword_argument") &&
             node_text_in(module, node_field(node, "name"), TEXTS("device"))) {
    learn(module, node_field(node, "value"), PASSED_AS_DEVICE);
  }
}

static gboolean is_rebound(void *name, G_GNUC_UNUSED void *value, void *names) {
  return g_hash_table_contains(names, name);
}

Module *module_read(const SourceTree *source) {
  Module *module = g_new(Module, 1);
  *module = (Module){.source = source,
                     .calls = g_array_new(FALSE, FALSE, sizeof(TSNode)),
                     .torch_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     .constants = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
  TSTreeCursor cursor = ts_tree_cursor_new(ts_tree_root_node(source->tree));
  for (bool more = true; more;) {
    visit(module, ts_tree_cursor_current_node(&cursor));
    if (ts_tree_cursor_goto_first_child(&cursor)) continue;
    while (more && !ts_tree_cursor_goto_next_sibling(&cursor))
      more = ts_tree_cursor_goto_parent(&cursor);
  }
  ts_tree_cursor_delete(&cursor);
  g_hash_table_foreach_remove(module->torch_names, is_rebound, module->names);
  return module;
}

void module_free(Module *module) {
  g_array_unref(module->calls);
  g_hash_table_unref(module->torch_names);
  g_hash_table_unref(module->names);
  g_hash_table_unref(module->constants);
  g_free(module);
}

bool module_is_device(const Module *module, TSNode node) {
  if (is_plainly_device(module, node)) return true;
  if (!is_dotted_name(node)) return false;
  g_autofree char *text = text_copy(module, node);
  unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(module->names, text));
  if (known & HOLDS_OTHER) return false;
  return (known & PASSED_AS_DEVICE) || known == HOLDS_DEVICE || is_named_like_device(module, node);
}

TSNode module_constant(const Module *module, TSNode name) {
  g_autofree char *text = text_copy(module, name);
  const TSNode *value = g_hash_table_lookup(module->constants, text);
  return value ? *value : (TSNode){0};
}
