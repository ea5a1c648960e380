#include "port/scan/body.h"

#include <string.h>

static const char ATTRIBUTES[] =
    "__launch_bounds__ __attribute__ __align__ alignas __declspec __cluster_dims__ decltype";

static void add_body(GPtrArray *bodies, Body body) {
  body.tokens = body.file->tokens;
  body.callees = g_ptr_array_new();
  g_ptr_array_add(bodies, g_memdup2(&body, sizeof body));
}

static void find_macros(PortFile *file, GPtrArray *bodies) {
  for (int i = 0; i < file->tokens->count; i++) {
    const Symbol *macro =
        token_opens_directive(file->tokens, i, "define") ? symbol_at(file, i + 2) : NULL;
    if (!macro || macro->name != i + 2 || macro->last <= macro->first) continue;
    add_body(bodies, (Body){file, .name = i + 2, .head = i, .first = macro->first,
                            .last = macro->last, .is_macro = true});
  }
}

// A brace opens a function if a parameter list came since the last declaration ended.
void bodies_find(PortFile *file, GPtrArray *bodies) {
  const Tokens *tokens = file->tokens;
  Body next = {file, .name = -1};
  for (int i = 0; i < tokens->count; i++) {
    if (tokens->items[i].directive) continue;
    next.is_kernel |= token_is(tokens, i, "__global__");
    if (token_is(tokens, i, "(")) {
      if (next.name < 0 && !token_in(tokens, i - 1, ATTRIBUTES)) next.name = MAX(i - 1, 0);
      i = token_skip(tokens, i) - 1;
    } else if (token_in(tokens, i, "; { }")) {
      if (next.name >= 0 && (int)tokens->items[i].partner > i) {
        next.first = i + 1;
        i = (int)tokens->items[i].partner;
        next.last = i - 1;
        add_body(bodies, next);
      }
      next = (Body){file, .name = -1, .head = i + 1};
    }
  }
  find_macros(file, bodies);
}

void body_free(Body *body) {
  g_ptr_array_unref(body->callees);
  g_free(body->nodes);
  g_free(body);
}

static const NodeKind *kinds_by_symbol(void) {
  static const struct {
    const char *types;
    NodeKind kind;
  } rows[] = {
      {"argument_list", NODE_ARGUMENTS},
      {"assignment_expression", NODE_ASSIGNMENT},
      {"binary_expression", NODE_BINARY},
      {"call_expression", NODE_CALL},
      {"cast_expression", NODE_CAST},
      {"init_declarator", NODE_DECLARATOR},
      {"for_statement", NODE_FOR},
      {"if_statement", NODE_IF},
      {"subscript_argument_list", NODE_INDEX},
      {"parenthesized_expression condition_clause", NODE_PARENTHESES},
      {"subscript_expression", NODE_SUBSCRIPT},
      {"while_statement do_statement", NODE_WHILE},
  };
  static NodeKind kinds[UINT16_MAX + 1];
  static bool filled;
  const TSLanguage *grammar = language_grammar(LANGUAGE_CUDA);
  for (uint32_t symbol = 0; !filled && symbol < ts_language_symbol_count(grammar); symbol++) {
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
      if (text_in(text_of(ts_language_symbol_name(grammar, symbol)), rows[i].types))
        kinds[symbol] = rows[i].kind;
    }
  }
  filled = true;
  return kinds;
}

// The text that is parsed: the body's tokens, without directives, in a function of its own.
typedef struct {
  GString *text;
  GArray *token_of_byte;  // of int
} Excerpt;

static void append_piece(Excerpt *excerpt, Text piece, int token) {
  size_t start = excerpt->text->len;
  g_string_append_c(g_string_append_len(excerpt->text, piece.start, (gssize)piece.size), ' ');
  g_array_set_size(excerpt->token_of_byte, excerpt->text->len + 1);
  for (size_t i = start; i <= excerpt->text->len; i++)
    g_array_index(excerpt->token_of_byte, int, i) = token;
}

static void write_excerpt(Excerpt *excerpt, const Body *body) {
  append_piece(excerpt, text_of("void f(){"), body->first);
  for (int i = body->first; i <= body->last; i++) {
    const Token *token = token_at(body->tokens, i);
    if (token->directive && !body->is_macro) continue;
    // Tokens that touch may be one to the grammar, such as >>= and <<<.
    if (token->start == token_at(body->tokens, i - 1)->end)
      g_string_truncate(excerpt->text, excerpt->text->len - 1);
    append_piece(excerpt,
                 token->kind == TOKEN_STRING ? text_of("\"\"") : token_text(body->tokens, i), i);
  }
  append_piece(excerpt, text_of(";}"), body->last);
}

static Node *flatten(TSNode root, const int *token_of_byte) {
  const NodeKind *kinds = kinds_by_symbol();
  GArray *nodes = g_array_new(FALSE, FALSE, sizeof(Node));
  g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(int));  // an index for each level
  TSTreeCursor cursor = ts_tree_cursor_new(root);
  for (bool more = true; more;) {
    TSNode current = ts_tree_cursor_current_node(&cursor);
    if (ts_node_is_named(current)) {
      int index = (int)nodes->len,
          parent = open->len ? g_array_index(open, int, open->len - 1) : index;
      Node node = {kinds[ts_node_symbol(current)], token_of_byte[ts_node_start_byte(current)],
                   token_of_byte[MAX(ts_node_end_byte(current), 1) - 1], 1, index - parent};
      g_array_append_val(nodes, node);
      // Deeper than this only long chains of operators go, and rules would climb them too often.
      if (open->len < 4 * MAX_NESTING && ts_tree_cursor_goto_first_child(&cursor)) {
        g_array_append_val(open, index);
        continue;
      }
    }
    while (!ts_tree_cursor_goto_next_sibling(&cursor) &&
           (more = ts_tree_cursor_goto_parent(&cursor))) {
      int closed = g_array_index(open, int, --open->len);
      g_array_index(nodes, Node, closed).size = (int)nodes->len - closed;
    }
  }
  ts_tree_cursor_delete(&cursor);
  return (Node *)(void *)g_array_free(nodes, FALSE);
}

void body_parse(Body *body) {
  g_autoptr(GString) text = g_string_new("");
  g_autoptr(GArray) token_of_byte = g_array_new(FALSE, FALSE, sizeof(int));
  write_excerpt(&(Excerpt){text, token_of_byte}, body);
  g_autoptr(SourceTree) source = source_tree_parse(LANGUAGE_CUDA, text->str, text->len);
  if (source)
    body->nodes = flatten(ts_tree_root_node(source->tree), (int *)(void *)token_of_byte->data);
}

const Body *body_callee(const Body *body, int i) {
  FOR_EACH(Body, callee, body->callees) {
    if (text_equal(token_text(body->tokens, i), token_text(callee->tokens, callee->name)))
      return callee;
  }
  return NULL;
}

const Node *node_child(const Node *node, int index) {
  if (!node) return NULL;
  const Node *end = node + node->size;
  for (const Node *child = node + 1; child < end; child += child->size) {
    if (index < 0 ? child + child->size == end : index-- == 0) return child;
  }
  return NULL;
}

const Node *node_parent(const Node *node) {
  return node && node->to_parent ? node - node->to_parent : NULL;
}

const Node *node_user(const Node *node) {
  do {
    node = node_parent(node);
  } while (node && (node->kind == NODE_PARENTHESES || node->kind == NODE_CAST));
  return node;
}

const Node *node_enclosing(const Node *node, NodeKind kind) {
  do {
    node = node_parent(node);
  } while (node && node->kind != kind);
  return node;
}

bool node_value(const Body *body, const Node *node, int64_t *value) {
  return node && constant_value(body->file, node->first, node->last, value);
}

bool node_equals(const Body *body, const Node *node, int64_t value) {
  return node && constant_is(body->file, node->first, node->last, value);
}

unsigned node_origin(const Body *body, const Node *node) {
  return node ? origin_of(body->file, node->first, node->last) : 0;
}

bool node_operator_in(const Body *body, const Node *node, const char *operators) {
  if (!node || (node->kind != NODE_BINARY && node->kind != NODE_ASSIGNMENT) || !node_child(node, 1))
    return false;
  return token_in(body->tokens, node_child(node, 0)->last + 1, operators);
}

const WarpFunction *node_warp_function(const Body *body, const Node *call) {
  bool is_call = call && call->kind == NODE_CALL && token_is(body->tokens, call->first + 1, "(");
  return is_call ? warp_function_find(token_text(body->tokens, call->first)) : NULL;
}

const Node *warp_argument(const Body *body, const Node *call, int index) {
  return node_child(node_child(call, -1), index + node_warp_function(body, call)->masked);
}

static bool selects_first_warp(const Body *body, const Node *test) {
  unsigned origin = node_origin(body, node_child(test, 0));
  int64_t bound;
  if (!(origin & FROM_THREAD) || !node_value(body, node_child(test, 1), &bound)) return false;
  if (node_operator_in(body, test, "<"))
    return bound <= 32 && !(origin & (FROM_32 | FROM_WARP_SIZE | FROM_BLOCK_SIZE));
  Text name = token_text(body->tokens, test->first);
  return node_operator_in(body, test, "==") && bound == 0 && names_lanes(name) &&
         !text_mentions(name, "lane");
}

bool node_in_first_warp(const Body *body, const Node *node) {
  for (const Node *branch = node; (branch = node_enclosing(branch, NODE_IF));) {
    const Node *condition = node_child(branch, 0), *then = node_child(branch, 1);
    if (!then || node < then || node >= then + then->size) continue;
    FOR_NODES(test, condition) {
      if (test->kind == NODE_BINARY && selects_first_warp(body, test)) return true;
    }
  }
  return body->one_warp;
}

Risk *body_report(const Body *body, const char *rule, Severity severity, int first, int last,
                  const char *message, const char *hint) {
  Risk *risk = file_report(body->file, rule, severity, first, last, true, message, hint);
  risk->finding.scope = token_dup(body->tokens, body->name);
  return risk;
}

void report_call(const Body *body, const Node *call, const char *rule, bool certain,
                 const char *message, const char *hint) {
  Severity severity =
      certain && !node_in_first_warp(body, call) ? SEVERITY_ERROR : SEVERITY_WARNING;
  body_report(body, rule, severity, call->first, call->last, message, hint);
}
