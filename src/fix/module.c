// One walk over a module: its calls, and which names stand for imports and builtins. Scopes are not
// told apart, so a name that is bound anywhere else in the file stands for nothing.
#include <string.h>

#include "fix/rewrite.h"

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

// `import a.b` binds `a` to a, and `import a.b as c` binds `c` to a.b.
static void learn_import(Module *module, TSNode item) {
  TSNode alias = node_field(item, "alias");
  bool has_alias = !ts_node_is_null(alias);
  TSNode bound = has_alias ? alias : ts_node_named_child(item, 0);
  if (ts_node_is_null(bound)) return;
  char *name = text_copy(module, bound);
  char *imported = text_copy(module, has_alias ? node_field(item, "name") : bound);
  const char *earlier = g_hash_table_lookup(module->imports, name);
  if (earlier && strcmp(earlier, imported) != 0) g_hash_table_add(module->rebound, g_strdup(name));
  g_hash_table_insert(module->imports, name, imported);
}

// Anything not listed here might bind the name.
static bool is_only_read(TSNode name, TSNode parent, TSNode grandparent) {
  static const char *const readers[] = {"attribute",
                                        "call",
                                        "argument_list",
                                        "keyword_argument",
                                        "type",
                                        "subscript",
                                        "binary_operator",
                                        "boolean_operator",
                                        "comparison_operator",
                                        "conditional_expression",
                                        "return_statement",
                                        "pair",
                                        NULL};
  if (node_is(parent, "dotted_name")) {
    return ts_node_eq(parent, node_field(grandparent, "module_name")) ||
           node_is(grandparent, "aliased_import");
  }
  bool is_item = node_is(parent, "list") || node_is(parent, "tuple");
  return g_strv_contains(readers, ts_node_type(parent)) ||
         (is_item && node_is(grandparent, "argument_list")) ||
         ts_node_eq(name, node_field(parent, "right")) ||
         ts_node_eq(name, node_field(parent, "value"));
}

// `above` has the node's ancestors, the nearest last. Returns whether to look inside the node.
static bool visit(Module *module, TSNode node, const GArray *above, size_t *string_end) {
  if (node_is(node, "import_statement")) {
    for (uint32_t i = 0; i < ts_node_named_child_count(node); i++)
      learn_import(module, ts_node_named_child(node, i));
    Text text = node_text(module->source, node);
    module->mentions_fx |= g_strstr_len(text.start, (gssize)text.size, "torch.fx") != NULL;
    return false;
  }
  // `f"{x=}"` prints its own text, and before Python 3.12 cannot hold its own kind of quotes.
  if (node_is(node, "string")) *string_end = MAX(*string_end, ts_node_end_byte(node));
  if (node_is(node, "call") && ts_node_start_byte(node) >= *string_end)
    g_array_append_val(module->calls, node);
  if (!node_is(node, "identifier") || above->len < 2) return true;
  module->leans_on_waits |=
      node_text_in(module, node,
                   TEXTS("Stream", "ExternalStream", "set_stream", "wait_stream", "record_stream"));
  module->mentions_fx |=
      node_text_in(module, node, TEXTS("fx", "symbolic_trace", "create_feature_extractor"));
  const TSNode *parent = &g_array_index(above, TSNode, above->len - 1);
  module->leans_on_waits |= node_text_in(module, node, TEXTS("stream")) &&
                            node_is(parent[0], "attribute") && node_is(parent[-1], "call");
  if (!is_only_read(node, parent[0], parent[-1]))
    g_hash_table_add(module->rebound, text_copy(module, node));
  return true;
}

// `x.to("cpu", non_blocking=…)`, or a `copy_` that may be the same.
static bool may_queue_download(const Module *module, TSNode node) {
  MethodCall call;
  if (!method_call_read(node, &call) ||
      ts_node_is_null(method_call_keyword(module, &call, "non_blocking")))
    return false;
  TSNode device =
      call.positional_count ? call.positional[0] : method_call_keyword(module, &call, "device");
  Text text = node_text(module->source, device);
  return node_text_in(module, call.method, TEXTS("copy_")) ||
         (text.size && g_strstr_len(text.start, (gssize)text.size, "cpu"));
}

Module *module_read(const SourceTree *source, const char *path, const Evidence *evidence) {
  Module *module = g_new(Module, 1);
  *module = (Module){.source = source,
                     .path = path,
                     .evidence = evidence,
                     .calls = g_array_new(FALSE, FALSE, sizeof(TSNode)),
                     .imports = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .rebound = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  g_autoptr(GArray) above = g_array_new(FALSE, FALSE, sizeof(TSNode));
  size_t string_end = 0;
  TSTreeCursor cursor = ts_tree_cursor_new(ts_tree_root_node(source->tree));
  for (bool more = true; more;) {
    TSNode node = ts_tree_cursor_current_node(&cursor);
    if (visit(module, node, above, &string_end) && ts_tree_cursor_goto_first_child(&cursor)) {
      g_array_append_val(above, node);
      continue;
    }
    while (more && !ts_tree_cursor_goto_next_sibling(&cursor)) {
      more = ts_tree_cursor_goto_parent(&cursor);
      g_array_set_size(above, above->len - more);
    }
  }
  ts_tree_cursor_delete(&cursor);
  for (guint i = 0; i < module->calls->len; i++)
    module->leans_on_waits |= may_queue_download(module, g_array_index(module->calls, TSNode, i));
  return module;
}

void module_free(Module *module) {
  g_array_unref(module->calls);
  g_hash_table_unref(module->imports);
  g_hash_table_unref(module->rebound);
  g_free(module);
}

static bool is_bound_only_to(const Module *module, TSNode node, const char *imported) {
  if (!node_is(node, "identifier")) return false;
  g_autofree char *name = text_copy(module, node);
  return g_strcmp0(g_hash_table_lookup(module->imports, name), imported) == 0 &&
         !g_hash_table_contains(module->rebound, name);
}

bool module_has_builtin(const Module *module, const char *name) {
  return !g_hash_table_contains(module->imports, name) &&
         !g_hash_table_contains(module->rebound, name);
}

bool module_names_member(const Module *module, TSNode node, const char *imported,
                         const char *const *members) {
  return node_is(node, "attribute") &&
         node_text_in(module, node_field(node, "attribute"), members) &&
         is_bound_only_to(module, node_field(node, "object"), imported);
}
