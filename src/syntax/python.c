// Python's parse tree, as facts.
#include "syntax/lower.h"
#include "syntax/python_newer.h"

// Only an f-string has anything inside that matters.
static bool lower_plain_string(Lowering *lowering, TSNode node, FactRole role) {
  Text text = lowering_text(lowering, node);
  size_t prefix = 0;
  for (; prefix < text.size && g_ascii_isalpha(text.start[prefix]); prefix++) {
    if (g_ascii_tolower(text.start[prefix]) == 'f') return false;
  }
  Text content = {text.start + prefix + 1, text.size > prefix + 2 ? text.size - prefix - 2 : 0};
  lowering_open(lowering, FACT_STRING, role, node, content);
  return true;
}

// `import a.b` binds `a` to `a`; `import a.b as c` and `from a import b as c` bind `c` to `a.b`.
static void lower_imported_name(Lowering *lowering, TSNode node, Text module) {
  bool aliased = node_is(node, "aliased_import");
  Text path = lowering_text(lowering, aliased ? node_field(node, "name") : node);
  const char *dot = memchr(path.start, '.', path.size);
  if (dot && !aliased) {
    // The inner module is imported too, under a name that no code can spell.
    g_autofree char *whole = g_strndup(path.start, path.size);
    lowering_add_import(lowering, node, path, whole);
    path.size = dot - path.start;
  }
  bool needs_dot = module.size > 0 && module.start[module.size - 1] != '.';
  g_autofree char *dotted = g_strdup_printf("%.*s%s%.*s", (int)module.size, module.start,
                                            needs_dot ? "." : "", (int)path.size, path.start);
  Text name = aliased ? lowering_text(lowering, node_field(node, "alias")) : path;
  lowering_add_import(lowering, node, name, dotted);
}

static bool lower_import(Lowering *lowering, TSNode node, G_GNUC_UNUSED FactRole role) {
  TSNode module = node_field(node, "module_name");
  TSTreeCursor cursor = ts_tree_cursor_new(node);
  for (bool more = ts_tree_cursor_goto_first_child(&cursor); more;
       more = ts_tree_cursor_goto_next_sibling(&cursor)) {
    if (node_is(ts_tree_cursor_current_node(&cursor), "wildcard_import")) {
      Text text = lowering_text(lowering, module);
      g_autofree char *path = g_strndup(text.start, text.size);
      lowering_add_import(lowering, node, (Text){"*", 1}, path);
    }
    if (g_strcmp0(ts_tree_cursor_current_field_name(&cursor), "name") != 0) continue;
    lower_imported_name(lowering, ts_tree_cursor_current_node(&cursor),
                        lowering_text(lowering, module));
  }
  ts_tree_cursor_delete(&cursor);
  return true;
}

// `x` binds a name, as do `*x` and `… as x`. `Kind.X`, a class and a keyword do not.
static void lower_captures(Lowering *lowering, TSNode node, FactRole role, int depth) {
  enum { DEEPEST_PATTERN = 32 };
  uint32_t count = ts_node_named_child_count(node);
  if (node_is(node, "identifier"))
    lowering_open(lowering, FACT_NAME, role, node, lowering_text(lowering, node));
  if (depth == DEEPEST_PATTERN || (node_is(node, "dotted_name") && count > 1)) return;
  bool is_named = node_is(node, "class_pattern") || node_is(node, "keyword_pattern");
  for (uint32_t i = is_named; i < count; i++)
    lower_captures(lowering, ts_node_named_child(node, i), role, depth + 1);
}

// A pattern is one name, or the tuple of the names that it binds.
static bool lower_pattern(Lowering *lowering, TSNode node, FactRole role) {
  TSNode first = ts_node_named_child(node, 0);
  if (!ts_node_is_null(first) && node_is(first, "dotted_name")) {
    lower_captures(lowering, first, role, 0);
    return true;
  }
  size_t tuple = lowering_open(lowering, FACT_TUPLE, role, node, (Text){0});
  lower_captures(lowering, node, ROLE_NONE, 0);
  lowering_close(lowering, tuple);
  return true;
}

// Of `del`, only a variable that loses an entry is kept.
static bool lower_deletion(Lowering *lowering, TSNode node, FactRole role) {
  TSNode entry = ts_node_named_child(node, 0);
  TSNode table = node_is(entry, "subscript") ? node_field(entry, "value") : (TSNode){0};
  if (!node_is(table, "identifier")) return true;
  size_t deletion = lowering_open(lowering, FACT_OTHER, role, node, (Text){"del", strlen("del")});
  lowering_open(lowering, FACT_NAME, ROLE_SUBJECT, table, lowering_text(lowering, table));
  lowering_close(lowering, deletion);
  return true;
}

// An unclosed bracket would swallow the rest of the file. It is blanked once a line follows that is
// indented no further than its own.
static bool blank_unclosed_brackets(char *text, size_t size) {
  g_autoptr(GPtrArray) open = g_ptr_array_new();
  size_t indent = 0;
  bool is_changed = false;
  for (char *c = text; c < text + size; c = python_skip_token(c, text + size)) {
    if (*c == '(' || *c == '[' || *c == '{') g_ptr_array_add(open, c);
    if ((*c == ')' || *c == ']' || *c == '}') && open->len > 0)
      g_ptr_array_set_size(open, (int)open->len - 1);
    if (*c != '\n') continue;
    size_t next = strspn(c + 1, " \t");
    bool starts_statement =
        g_ascii_isalpha(c[1 + next]) || c[1 + next] == '@' || c[1 + next] == '_';
    if (open->len > 0 && (!starts_statement || next > indent)) continue;
    for (guint i = 0; i < open->len; i++) *(char *)g_ptr_array_index(open, i) = ' ';
    is_changed |= open->len > 0;
    g_ptr_array_set_size(open, 0);
    indent = next;
  }
  return is_changed;
}

// clang-format off
static const LoweringRow ROWS[] = {
    {"identifier", .kind = FACT_NAME},
    {"integer float", .kind = FACT_NUMBER},
    {"true false", .kind = FACT_BOOL},
    {"none", .kind = FACT_NONE},
    {"string", .kind = FACT_STRING, .hook = lower_plain_string},
    {"concatenated_string", .kind = FACT_STRING},
    {"interpolation format_expression", LOWER_INLINE, .children = "expression=argument format_specifier=argument *=drop"},
    {"format_specifier", .kind = LOWER_INLINE},
    {"string_start string_content string_end pass_statement "
     "future_import_statement type_alias_statement keyword_separator positional_separator", .kind = LOWER_DROP},
    {"parenthesized_expression await argument_list parameters lambda_parameters "
     "decorated_definition with_clause with_item as_pattern_target", .kind = LOWER_INLINE},

    {"attribute", FACT_ATTRIBUTE, .children = "object=subject attribute=name"},
    {"call", FACT_CALL, .children = "function=subject arguments=argument"},
    {"keyword_argument", FACT_KEYWORD, .children = "name=name value=value"},
    {"list_splat dictionary_splat list_splat_pattern dictionary_splat_pattern", .kind = FACT_SPREAD},
    {"subscript", FACT_INDEX, .children = "value=subject subscript=argument"},
    {"slice ellipsis", .kind = FACT_SLICE},
    {"binary_operator boolean_operator", FACT_OPERATOR, .children = "operator=name"},
    {"comparison_operator", FACT_OPERATOR, .children = "operators=name"},
    {"unary_operator", FACT_UNARY, .children = "operator=name"},
    {"not_operator", FACT_UNARY, .name = "not"},
    {"conditional_expression", FACT_IF, .children = "1=body 2=condition 3=else"},
    {"list set", .kind = FACT_LIST},
    {"tuple expression_list pattern_list tuple_pattern list_pattern", .kind = FACT_TUPLE},
    {"dictionary", .kind = FACT_DICT},
    {"pair", LOWER_INLINE, .children = "key=key"},
    {"list_comprehension set_comprehension generator_expression", FACT_COMPREHENSION, .children = "body=value"},
    {"dictionary_comprehension", FACT_COMPREHENSION, .children = "body=value", .name = "dict"},
    {"for_in_clause", FACT_LOOP, .children = "left=target right=value"},
    {"if_clause", LOWER_INLINE, .children = "*=condition"},
    {"lambda", FACT_LAMBDA, .children = "parameters=parameter body=body"},

    {"block", .kind = FACT_BLOCK},
    {"global_statement", FACT_OTHER, .name = "global"},
    {"nonlocal_statement", FACT_OTHER, .name = "nonlocal"},
    {"delete_statement", FACT_OTHER, .hook = lower_deletion},
    {"yield", FACT_OTHER, .name = "yield"},
    {"expression_statement", .kind = FACT_STATEMENT},
    {"assignment", FACT_ASSIGN, .children = "left=target type=type right=value"},
    {"augmented_assignment", FACT_ASSIGN, .children = "left=target operator=name right=value"},
    {"named_expression", FACT_ASSIGN, .children = "name=target value=value"},
    {"as_pattern", FACT_ASSIGN, .children = "alias=target *=value"},
    {"if_statement", FACT_IF, .children = "condition=condition consequence=body alternative=else"},
    {"elif_clause", FACT_IF, .children = "condition=condition consequence=body", .adopts_siblings = true},
    {"else_clause", .kind = LOWER_INLINE},
    {"for_statement", FACT_LOOP, .children = "left=target right=value body=body alternative=else"},
    {"while_statement", FACT_LOOP, .children = "condition=condition body=body alternative=else"},
    {"match_statement", FACT_MATCH, .children = "subject=value"},
    {"case_clause", FACT_ARM, .children = "consequence=body guard=condition *=target"},
    {"case_pattern", FACT_TUPLE, .hook = lower_pattern},
    {"with_statement", FACT_WITH, .children = "body=body"},
    {"except_clause", .kind = FACT_HANDLER},
    {"return_statement", .kind = FACT_RETURN},
    {"raise_statement", .kind = FACT_RAISE},
    {"break_statement continue_statement", .kind = FACT_JUMP},
    {"assert_statement", FACT_ASSERT, .children = "1=condition 2=else"},

    {"function_definition", FACT_FUNCTION, .children = "name=target parameters=parameter return_type=type body=body *=drop"},
    {"typed_parameter", FACT_DECLARE, .children = "type=type *=target"},
    {"default_parameter typed_default_parameter", FACT_DECLARE, .children = "name=target type=type value=value"},
    {"class_definition", FACT_CLASS, .children = "name=name superclasses=argument body=body *=drop"},
    {"decorator", .kind = FACT_DECORATOR},
    {"import_statement import_from_statement", FACT_IMPORT, .hook = lower_import},
    {0},
};
// clang-format on

const LoweringTable PYTHON_LOWERING = {.rows = ROWS, .repair = blank_unclosed_brackets};
