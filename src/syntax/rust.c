// Rust's parse tree, as facts.
#include "syntax/lower.h"

enum { DEEPEST_USE = 32, DEEPEST_TOKENS = 64 };

// Macros whose arguments are expressions. The grammar sees only tokens inside a macro.
static const char *const CALL_LIKE_MACROS[] = {
    "assert",      "assert_eq", "assert_ne", "bail",  "dbg",     "ensure", "eprint",
    "eprintln",    "format",    "panic",     "print", "println", "todo",   "unimplemented",
    "unreachable", "write",     "writeln",   "cfg",   "vec",     NULL};

static bool is_identifier_byte(char c) {
  return g_ascii_isalnum(c) || c == '_';
}

// Turns `name!(…)` into the call `name (…)`, and `vec![…]` into the array `[…]`.
static void turn_macros_into_calls(char *text, size_t size) {
  for (char *bang = text; (bang = memchr(bang, '!', text + size - 1 - bang)); bang++) {
    char *start = bang, name[16];
    while (start > text && is_identifier_byte(start[-1])) start--;
    if (bang - start >= (ptrdiff_t)sizeof name) continue;
    g_snprintf(name, sizeof name, "%.*s", (int)(bang - start), start);
    if (!g_strv_contains(CALL_LIKE_MACROS, name)) continue;
    if (strcmp(name, "vec") != 0) {
      if (bang[1] == '(') *bang = ' ';
    } else if (bang[1] == '[' && (start == text || start[-1] != ':')) {
      memset(start, ' ', bang + 1 - start);
    }
  }
}

// A format string displays the variables that it names, as in "{loss}" or "{loss:.3}".
static bool lower_string(Lowering *lowering, TSNode node, FactRole role) {
  Text text = lowering_text(lowering, node);
  const char *end = text.start + text.size;
  size_t string = lowering_open(lowering, FACT_STRING, role, node, (Text){0});
  for (const char *c = text.start; role == ROLE_ARGUMENT && c < end; c++) {
    if (*c != '{' || c[-1] == '{') continue;
    Text name = {c + 1, 0};
    while (c + 1 < end && is_identifier_byte(c[1])) c++, name.size++;
    const char *close = memchr(c, '}', MIN(end - c, 16));
    if (name.size > 0 && close && close[-1] != '?') {
      lowering_open(lowering, FACT_NAME, ROLE_ARGUMENT, node, name);
    }
  }
  lowering_close(lowering, string);
  return true;
}

static bool token_is(const Lowering *lowering, const GArray *tokens, guint index,
                     const char *word) {
  return index < tokens->len &&
         text_is(lowering_text(lowering, g_array_index(tokens, TSNode, index)), word);
}

static void lower_tokens(Lowering *lowering, TSNode tree, FactRole role, int depth);

// Makes a call of `. name (…)` or `. name ::<…> (…)` at `dot`. Returns the index of its last token,
// or `dot` if it is no call.
static guint lower_method_tokens(Lowering *lowering, const GArray *tokens, guint dot, FactRole role,
                                 int depth) {
  const TSNode *at = (TSNode *)tokens->data;
  guint last = dot + 2;
  if (token_is(lowering, tokens, last, "::")) {
    while (last < MIN(tokens->len, dot + 16) && !node_is(at[last], "token_tree")) last++;
  }
  if (dot == 0 || last >= tokens->len || !node_is(at[last], "token_tree")) return dot;
  size_t call = lowering_open(lowering, FACT_CALL, role, at[dot], (Text){0});
  size_t method = lowering_open(lowering, FACT_ATTRIBUTE, ROLE_SUBJECT, at[dot],
                                lowering_text(lowering, at[dot + 1]));
  bool is_variable =
      node_is(at[dot - 1], "identifier") && !token_is(lowering, tokens, dot - 2, ".");
  lowering_open(lowering, is_variable ? FACT_NAME : FACT_OTHER, ROLE_SUBJECT, at[dot - 1],
                is_variable ? lowering_text(lowering, at[dot - 1]) : (Text){0});
  lowering_close(lowering, method);
  lower_tokens(lowering, at[last], ROLE_ARGUMENT, depth + 1);
  lowering_close(lowering, call);
  lowering_set_span(lowering, method, at[dot - 1], at[dot + 1]);
  lowering_set_span(lowering, call, at[dot - 1], at[last]);
  return last;
}

// In any other macro, only method calls and `Device::Cpu` are picked out of the tokens.
static void lower_tokens(Lowering *lowering, TSNode tree, FactRole role, int depth) {
  g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(TSNode));
  TSTreeCursor cursor = ts_tree_cursor_new(tree);
  for (bool more = depth < DEEPEST_TOKENS && ts_tree_cursor_goto_first_child(&cursor); more;
       more = ts_tree_cursor_goto_next_sibling(&cursor)) {
    TSNode token = ts_tree_cursor_current_node(&cursor);
    g_array_append_val(tokens, token);
  }
  ts_tree_cursor_delete(&cursor);
  for (guint i = 0; i < tokens->len; i++) {
    const TSNode *at = &g_array_index(tokens, TSNode, i);
    if (token_is(lowering, tokens, i, ".")) {
      i = lower_method_tokens(lowering, tokens, i, role, depth);
    } else if (token_is(lowering, tokens, i, "Device") &&
               token_is(lowering, tokens, i + 2, "Cpu")) {
      Text path = {"Device::Cpu", strlen("Device::Cpu")};
      lowering_set_span(lowering, lowering_open(lowering, FACT_NAME, role, *at, path), at[0],
                        at[2]);
    } else if (!node_is(*at, "string_literal") && !ts_node_is_extra(*at) &&
               ts_node_child_count(*at) > 0) {
      lower_tokens(lowering, *at, role, depth + 1);
    }
  }
}

static bool lower_macro(Lowering *lowering, TSNode node, FactRole role) {
  Text name = lowering_text(lowering, node_field(node, "macro"));
  bool is_for_debugging =
      memmem(name.start, name.size, "debug", strlen("debug")) || text_is(name, "trace");
  size_t macro = lowering_open(lowering, FACT_OTHER, role, node, (Text){0});
  if (!is_for_debugging && !text_is(name, "matches")) lower_tokens(lowering, node, ROLE_NONE, 0);
  lowering_close(lowering, macro);
  return true;
}

static void append_path(Lowering *lowering, GString *path, TSNode node) {
  if (ts_node_is_null(node) || (path->len > 0 && node_is(node, "self"))) return;
  if (path->len > 0) g_string_append_c(path, '.');
  append_dotted(path, lowering_text(lowering, node));
}

static void lower_use_tree(Lowering *lowering, TSNode node, const char *prefix, int depth) {
  if (ts_node_is_null(node) || ts_node_is_extra(node) || depth > DEEPEST_USE) return;
  g_autoptr(GString) path = g_string_new(prefix);
  if (node_is(node, "use_list")) {
    for (uint32_t i = 0; i < ts_node_named_child_count(node); i++) {
      lower_use_tree(lowering, ts_node_named_child(node, i), prefix, depth + 1);
    }
  } else if (node_is(node, "scoped_use_list")) {
    append_path(lowering, path, node_field(node, "path"));
    lower_use_tree(lowering, node_field(node, "list"), path->str, depth + 1);
  } else if (node_is(node, "use_as_clause")) {
    append_path(lowering, path, node_field(node, "path"));
    Text alias = lowering_text(lowering, node_field(node, "alias"));
    lowering_add_import(lowering, node, alias, path->str);
  } else {
    append_path(lowering, path, node);
    const char *dot = strrchr(path->str, '.'), *name = dot ? dot + 1 : path->str;
    lowering_add_import(lowering, node, (Text){name, strlen(name)}, path->str);
  }
}

static bool lower_use(Lowering *lowering, TSNode node, G_GNUC_UNUSED FactRole role) {
  lower_use_tree(lowering, node_field(node, "argument"), "", 0);
  return true;
}

// clang-format off
static const LoweringRow ROWS[] = {
    {"identifier self scoped_identifier type_identifier scoped_type_identifier shorthand_field_identifier", .kind = FACT_NAME},
    {"integer_literal float_literal char_literal", .kind = FACT_NUMBER},
    {"boolean_literal", .kind = FACT_BOOL},
    {"string_literal", .kind = FACT_STRING, .hook = lower_string},
    {"macro_invocation macro_definition", FACT_OTHER, .hook = lower_macro},
    {"raw_string_literal mutable_specifier lifetime label "
     "visibility_modifier type_item enum_item union_item foreign_mod_item function_signature_item "
     "extern_crate_declaration empty_statement associated_type", .kind = LOWER_DROP},
    {"parenthesized_expression try_expression await_expression reference_expression arguments "
     "parameters closure_parameters self_parameter unsafe_block else_clause match_block mut_pattern "
     "ref_pattern reference_pattern field_initializer_list", .kind = LOWER_INLINE},
    {"generic_function generic_type", LOWER_INLINE, .children = "type_arguments=drop"},
    {"type_cast_expression", LOWER_INLINE, .children = "type=drop"},
    {"tuple_struct_pattern", LOWER_INLINE, .children = "type=drop", .name = "unwraps"},
    {"struct_pattern", FACT_TUPLE, .children = "type=drop"},

    {"field_expression", FACT_ATTRIBUTE, .children = "value=subject field=name"},
    {"call_expression", FACT_CALL, .children = "function=subject arguments=argument"},
    {"index_expression", FACT_INDEX, .children = "1=subject 2=argument"},
    {"range_expression", .kind = FACT_SLICE},
    {"binary_expression", FACT_OPERATOR, .children = "operator=name"},
    {"let_chain", FACT_OPERATOR, .name = "&&"},
    {"unary_expression", .kind = FACT_UNARY},
    {"array_expression", FACT_LIST, .children = "length=condition"},
    {"tuple_expression unit_expression tuple_pattern slice_pattern", .kind = FACT_TUPLE},
    {"struct_expression", FACT_CALL, .children = "name=subject body=argument"},
    {"field_initializer", FACT_KEYWORD, .children = "field=name value=value"},
    {"closure_expression", FACT_LAMBDA, .children = "parameters=parameter body=body *=drop"},

    {"block declaration_list field_declaration_list", .kind = FACT_BLOCK},
    {"expression_statement", .kind = FACT_STATEMENT},
    {"assignment_expression", FACT_ASSIGN, .children = "left=target right=value"},
    {"compound_assignment_expr", FACT_ASSIGN, .children = "left=target operator=name right=value"},
    {"let_declaration let_condition parameter", FACT_DECLARE, .children = "pattern=target type=type value=value alternative=else"},
    {"field_declaration const_item static_item", FACT_DECLARE, .children = "name=target type=type value=value"},
    {"field_identifier", .kind = FACT_NAME},
    {"if_expression", FACT_IF, .children = "condition=condition consequence=body alternative=else"},
    {"for_expression", FACT_LOOP, .children = "pattern=target value=value body=body"},
    {"while_expression loop_expression", FACT_LOOP, .children = "condition=condition body=body"},
    {"match_expression", FACT_MATCH, .children = "value=value"},
    {"match_arm", FACT_ARM, .children = "pattern=target value=body"},
    {"return_expression", .kind = FACT_RETURN},
    {"break_expression continue_expression", .kind = FACT_JUMP},

    {"function_item", FACT_FUNCTION, .children = "name=target parameters=parameter return_type=type body=body *=drop"},
    {"struct_item trait_item", FACT_CLASS, .children = "name=name body=body *=drop"},
    {"impl_item", FACT_CLASS, .children = "type=name trait=argument body=body *=drop"},
    {"mod_item", FACT_OTHER, .children = "name=name body=body *=drop"},
    {"attribute_item inner_attribute_item", .kind = FACT_DECORATOR},
    {"use_declaration", FACT_IMPORT, .hook = lower_use},
    {0},
};
// clang-format on

const LoweringTable RUST_LOWERING = {.rows = ROWS, .prepare = turn_macros_into_calls};
