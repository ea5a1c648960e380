// The parse tree of C, C++ and CUDA, as facts. A checking macro such as `CHECK(call)` parses
// as a call with the real one as its argument.
#include "syntax/lower.h"

static bool contains(Text text, const char *word) {
  return memmem(text.start, text.size, word, strlen(word)) != NULL;
}

// Code that runs only on the device cannot stall the host.
static bool drop_device_function(Lowering *lowering, TSNode node, G_GNUC_UNUSED FactRole role) {
  TSNode declarator = node_field(node, "declarator");
  if (ts_node_is_null(declarator)) return false;
  Text head = lowering_text(lowering, node);
  head.size = ts_node_start_byte(declarator) - ts_node_start_byte(node);
  return contains(head, "__global__") ||
         (contains(head, "__device__") && !contains(head, "__host__"));
}

// Projects also spell it by a macro, as in `[=] MY_DEVICE(int i) { … }`.
static bool names_device_code(Text text) {
  return contains(text, "__device__") || contains(text, "DEVICE");
}

static bool drop_device_lambda(Lowering *lowering, TSNode node, FactRole role) {
  Text head = lowering_text(lowering, node);
  const char *open = memchr(head.start, '{', head.size);
  const char *close = memchr(head.start, ']', head.size);
  if (!open || !close || close > open) return false;
  const char *parameters = memchr(close, '(', open - close);
  head = (Text){close, (parameters ?: open) - close};
  if (!names_device_code(head)) return false;
  lowering_open(lowering, FACT_OTHER, role, node, (Text){0});
  return true;
}

static bool lower_namespace_alias(Lowering *lowering, TSNode node, G_GNUC_UNUSED FactRole role) {
  g_autoptr(GString) path = g_string_new("");
  append_dotted(path, lowering_text(lowering, ts_node_named_child(node, 1)));
  lowering_add_import(lowering, node, lowering_text(lowering, node_field(node, "name")), path->str);
  return true;
}

// `using thrust::reduce;`
static bool lower_using(Lowering *lowering, TSNode node, G_GNUC_UNUSED FactRole role) {
  g_autoptr(GString) path = g_string_new("");
  append_dotted(path, lowering_text(lowering, ts_node_named_child(node, 0)));
  const char *dot = strrchr(path->str, '.');
  if (dot) lowering_add_import(lowering, node, (Text){dot + 1, strlen(dot + 1)}, path->str);
  return true;
}

static bool lower_string(Lowering *lowering, TSNode node, FactRole role) {
  Text text = lowering_text(lowering, node);
  lowering_open(lowering, FACT_STRING, role, node, (Text){text.start + 1, MAX(text.size, 2) - 2});
  return true;
}

static bool is_checking_macro(Text name) {
  static const char *const words[] = {"CHECK", "heck", "CALL", "TRY", "SAFE", "chk", "CHK"};
  for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
    if (contains(name, words[i])) return true;
  }
  return false;
}

static char *closing_parenthesis(char *open) {
  int depth = 0;
  for (char *c = open; *c && *c != ';' && c - open < 1000; c++) {
    depth += (*c == '(') - (*c == ')');
    if (depth == 0) return c;
  }
  return NULL;
}

static bool is_name_byte(char c) {
  return g_ascii_isalnum(c) || c == '_';
}

// The end of the parentheses that open here, or of the text.
static size_t parentheses_end(Text text, size_t open) {
  int depth = 0;
  for (size_t i = open; i < text.size; i++) {
    depth += (text.start[i] == '(') - (text.start[i] == ')');
    if (depth == 0) return i + 1;
  }
  return text.size;
}

static void lower_macro_call(Lowering *lowering, TSNode body, Text name, uint32_t start,
                             uint32_t end) {
  size_t call = lowering_open(lowering, FACT_CALL, ROLE_NONE, body, (Text){0});
  size_t callee = lowering_open(lowering, FACT_NAME, ROLE_SUBJECT, body, name);
  lowering_set_bytes(lowering, callee, start, start + name.size);
  lowering_set_bytes(lowering, call, start, end);
  lowering_close(lowering, call);
}

// The grammar leaves a macro's body as text. The calls in it are picked out as far as the condition
// of its first `if`, since what follows that is as a rule an error path.
static void lower_macro_calls(Lowering *lowering, TSNode body) {
  enum { LONGEST_BODY = 4000 };
  Text text = lowering_text(lowering, body);
  uint32_t start = ts_node_start_byte(body);
  text.size = MIN(text.size, LONGEST_BODY);
  for (size_t i = 0, end = text.size; i < end; i++) {
    Text name = {text.start + i, 0};
    bool is_member = i > 0 && strchr(".>#", text.start[i - 1]);
    for (; i < end && (is_name_byte(text.start[i]) || text.start[i] == ':'); i++) name.size++;
    size_t open = i + (i < end && text.start[i] == ' ');
    if (name.size == 0 || is_member || open >= end || text.start[open] != '(') continue;
    if (text_is(name, "if")) end = parentheses_end(text, open);
    lower_macro_call(lowering, body, name, start + i - name.size,
                     start + parentheses_end(text, open));
  }
}

// The one name or whole number that a macro's body consists of, with nothing but a comment after
// it; or no text.
static Text lone_name(Text body) {
  const char *at = body.start, *end = at + body.size;
  while (at < end && g_ascii_isspace(*at)) at++;
  Text name = {at, 0};
  for (; at < end && (is_name_byte(*at) || *at == ':'); at++) name.size++;
  while (at < end && g_ascii_isspace(*at)) at++;
  bool is_alone = at == end || (end - at > 1 && at[0] == '/' && (at[1] == '/' || at[1] == '*'));
  return is_alone && name.size > 0 && g_ascii_isalnum(*name.start) ? name : (Text){0};
}

// `#define USE_GRAPHS` and `#define CHECK_EACH 0` declare a constant.
static void lower_macro_constant(Lowering *lowering, TSNode node, TSNode name, Text digits) {
  size_t declaration = lowering_open(lowering, FACT_DECLARE, ROLE_NONE, node, (Text){0});
  size_t assignment = lowering_open(lowering, FACT_ASSIGN, ROLE_TARGET, node, (Text){0});
  lowering_open(lowering, FACT_NAME, ROLE_TARGET, name, lowering_text(lowering, name));
  lowering_open(lowering, FACT_NUMBER, ROLE_VALUE, name, digits);
  lowering_close(lowering, assignment);
  lowering_close(lowering, declaration);
}

// A macro with calls in it is read as a function of any arguments, and one that is only another
// name as an import. For the files that include it, that one is also a function that calls the
// name.
static bool lower_macro(Lowering *lowering, TSNode node, FactRole role) {
  TSNode name = node_field(node, "name"), body = node_field(node, "value");
  Text text = lowering_text(lowering, body);
  bool is_plain = node_is(node, "preproc_def");
  Text other = is_plain && text.size > 0 ? lone_name(text) : (Text){0};
  if (is_plain && (text.size == 0 || (other.size > 0 && g_ascii_isdigit(*other.start)))) {
    lower_macro_constant(lowering, node, name, text.size ? other : (Text){"1", 1});
    return true;
  }
  if (text.size == 0) return true;
  if (other.size > 0) {
    g_autofree char *path = g_strndup(other.start, other.size);
    lowering_add_import(lowering, node, lowering_text(lowering, name), path);
  }
  if (other.size > 0 ? !g_ascii_islower(*other.start) : is_plain && !contains(text, "("))
    return true;
  size_t function = lowering_open(lowering, FACT_FUNCTION, role, node, (Text){"#", 1});
  lowering_open(lowering, FACT_NAME, ROLE_TARGET, name, lowering_text(lowering, name));
  lowering_open(lowering, FACT_SPREAD, ROLE_PARAMETER, name, (Text){0});
  size_t block = lowering_open(lowering, FACT_BLOCK, ROLE_BODY, body, (Text){0});
  if (other.size > 0) {
    uint32_t start = ts_node_start_byte(body) + (other.start - text.start);
    lower_macro_call(lowering, body, other, start, start + other.size);
  } else {
    lower_macro_calls(lowering, body);
  }
  lowering_close(lowering, block);
  lowering_close(lowering, function);
  return true;
}

// A macro that is a block needs no semicolon. Turns such a line's `CHECK(call)` into `call;`.
static bool unwrap_unterminated_checks(char *text) {
  bool is_changed = false;
  for (char *line = text; (line = strchr(line, '\n')); line++) {
    char *name = line + 1 + strspn(line + 1, " \t"), *open = name;
    while (g_ascii_isalnum(*open) || *open == '_') open++;
    char *close = *open == '(' && is_checking_macro((Text){name, open - name})
                      ? closing_parenthesis(open)
                      : NULL;
    if (!close) continue;
    char next = close[1 + strspn(close + 1, " \t\r\n")];
    if (!g_ascii_isalpha(next) && next != '}' && next != '/' && next != '#') continue;
    memset(name, ' ', open + 1 - name);
    *close = ';';
    is_changed = true;
  }
  return is_changed;
}

// The grammar allows no word between the captures and the parameters.
static bool blank_lambda_macros(char *text) {
  bool is_changed = false;
  for (char *at = text; (at = strchr(at, ']')); at++) {
    char *name = at + 1 + strspn(at + 1, " "), *end = name;
    while (is_name_byte(*end)) end++;
    if (end[strspn(end, " ")] != '(' || !names_device_code((Text){name, end - name})) continue;
    memset(name, ' ', end - name);
    is_changed = true;
  }
  return is_changed;
}

static bool repair(char *text, G_GNUC_UNUSED size_t size) {
  bool is_changed = unwrap_unterminated_checks(text);
  return blank_lambda_macros(text) || is_changed;
}

// clang-format off
static const LoweringRow ROWS[] = {
    {"identifier this field_identifier type_identifier qualified_identifier template_function "
     "template_type destructor_name operator_name", .kind = FACT_NAME},
    {"number_literal char_literal sizeof_expression", .kind = FACT_NUMBER},
    {"true false", .kind = FACT_BOOL},
    {"null", .kind = FACT_NONE},
    {"string_literal raw_string_literal concatenated_string", .kind = FACT_STRING, .hook = lower_string},
    {"preproc_def preproc_function_def", FACT_FUNCTION, .hook = lower_macro},
    {"preproc_include preproc_call template_parameter_list "
     "type_qualifier static_assert_declaration enum_specifier access_specifier "
     "friend_declaration gnu_asm_expression field_initializer_list", .kind = LOWER_DROP},
    {"parenthesized_expression argument_list parameter_list subscript_argument_list else_clause "
     "parenthesized_declarator reference_declarator template_declaration base_class_clause condition_clause", .kind = LOWER_INLINE},
    {"cast_expression compound_literal_expression", LOWER_INLINE, .children = "type=drop"},

    {"field_expression", FACT_ATTRIBUTE, .children = "argument=subject field=name"},
    {"call_expression", FACT_CALL, .children = "function=subject arguments=argument"},
    {"kernel_call_syntax", .kind = FACT_LAUNCH},
    {"subscript_expression", FACT_INDEX, .children = "argument=subject indices=argument"},
    {"binary_expression", FACT_OPERATOR, .children = "operator=name"},
    {"unary_expression pointer_expression update_expression", FACT_UNARY, .children = "operator=name"},
    {"new_expression", FACT_UNARY, .children = "type=type", .name = "new"},
    {"conditional_expression if_statement", FACT_IF, .children = "condition=condition consequence=body alternative=else"},
    {"initializer_list", .kind = FACT_LIST},
    {"initializer_pair", FACT_KEYWORD, .children = "designator=name value=value"},
    {"lambda_expression", FACT_LAMBDA, .children = "body=body *=drop", .hook = drop_device_lambda},

    {"compound_statement declaration_list field_declaration_list preproc_else", .kind = FACT_BLOCK},
    {"expression_statement", .kind = FACT_STATEMENT},
    {"assignment_expression", FACT_ASSIGN, .children = "left=target operator=name right=value"},
    {"declaration field_declaration parameter_declaration optional_parameter_declaration", FACT_DECLARE,
     .children = "type=type declarator=target default_value=value *=drop"},
    {"init_declarator", FACT_ASSIGN, .children = "declarator=target value=value"},
    {"pointer_declarator", FACT_UNARY, .children = "declarator=target *=drop", .name = "*"},
    {"array_declarator", FACT_INDEX, .children = "declarator=subject *=drop"},
    {"preproc_if preproc_elif", FACT_IF, .children = "condition=condition alternative=else *=body"},
    {"preproc_ifdef", FACT_IF, .children = "name=name alternative=else *=body"},
    {"preproc_defined", FACT_OTHER, .children = "1=name"},
    {"for_statement while_statement do_statement", FACT_LOOP, .children = "condition=condition body=body"},
    {"for_range_loop", FACT_LOOP, .children = "declarator=target right=value body=body *=drop"},
    {"switch_statement", FACT_MATCH, .children = "condition=value"},
    {"case_statement", FACT_ARM, .children = "value=target *=body"},
    {"labeled_statement", FACT_OTHER, .children = "label=drop", .name = "label:"},
    {"catch_clause", .kind = FACT_HANDLER},
    {"return_statement", .kind = FACT_RETURN},
    {"throw_statement", .kind = FACT_RAISE},
    {"break_statement continue_statement goto_statement", .kind = FACT_JUMP},

    {"function_definition", FACT_FUNCTION, .children = "declarator=target type=type body=body *=drop", .hook = drop_device_function},
    {"function_declarator", LOWER_INLINE, .children = "declarator=target parameters=parameter *=drop"},
    {"class_specifier struct_specifier", FACT_CLASS, .children = "name=name body=body *=argument"},
    {"type_definition", FACT_OTHER, .children = "declarator=target type=value", .name = "typedef"},
    {"alias_declaration", FACT_OTHER, .children = "name=target type=value", .name = "typedef"},
    {"namespace_definition", FACT_OTHER, .children = "name=name body=body"},
    {"namespace_alias_definition", FACT_IMPORT, .hook = lower_namespace_alias},
    {"using_declaration", FACT_IMPORT, .hook = lower_using},
    {0},
};
// clang-format on

const LoweringTable CUDA_LOWERING = {.rows = ROWS, .repair = repair};
