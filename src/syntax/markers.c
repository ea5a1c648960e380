// One pass over a tree's tokens, remembering the statement that each belongs to. A comment after
// code is settled at once, from the token before it. One on its own line waits for the next token.
#include "syntax/markers.h"

#include <string.h>

static const char *const WORDS[] = {
    [MARKER_OK] = "gpu-ok", [MARKER_HOT] = "gpu-hot", [MARKER_COLD] = "gpu-cold"};

// Node types, in all three grammars, whose children are statements.
static const char *const CONTAINERS[] = {"module",
                                         "source_file",
                                         "translation_unit",
                                         "block",
                                         "match_block",
                                         "compound_statement",
                                         "case_statement",
                                         "declaration_list",
                                         "field_declaration_list",
                                         "preproc_if",
                                         "preproc_ifdef",
                                         "preproc_else",
                                         "preproc_elif",
                                         NULL};
static const char *const BODIES[] = {
    "block", "match_block", "compound_statement", "declaration_list", "field_declaration_list",
    NULL};
static const char *const BRANCHES[] = {"elif_clause",    "else_clause",  "except_clause",
                                       "finally_clause", "catch_clause", NULL};
static const char *const WRAPPERS[] = {"decorated_definition", "template_declaration",
                                       "expression_statement", NULL};

typedef struct {
  TSNode node;
  TSNode statement;  // the innermost one that holds the node; may be null
} Place;

typedef struct {
  const SourceTree *source;
  GArray *markers;
  guint settled;     // markers from here on wait for the next statement
  GArray *path;      // of Place, from the root to the current node
  Place previous;    // the last token
  TSNode opened;     // the function, loop or branch whose body has had no code yet; may be null
  TSNode attribute;  // the first of the Rust attributes that were just passed; may be null
} Scan;

static bool node_in(TSNode node, const char *const *types) {
  return !ts_node_is_null(node) && g_strv_contains(types, ts_node_type(node));
}

static bool type_ends_with(TSNode node, const char *suffix) {
  return !ts_node_is_null(node) && g_str_has_suffix(ts_node_type(node), suffix);
}

static int first_line(TSNode node) {
  return (int)ts_node_start_point(node).row + 1;
}

static int last_line(TSNode node) {
  TSPoint end = ts_node_end_point(node);
  return MAX((int)end.row + (end.column > 0), first_line(node));
}

static TSNode last_named_child(TSNode node) {
  return ts_node_named_child(node, MAX(ts_node_named_child_count(node), 1) - 1);
}

static bool is_statement(TSNode node, TSNode parent) {
  if (!ts_node_is_named(node) || ts_node_is_error(node)) return false;
  if (node_in(parent, CONTAINERS) || node_in(node, BRANCHES)) return true;
  if (node_in(node, BODIES)) return false;
  return type_ends_with(node, "_statement") || node_is(parent, "else_clause");
}

static TSNode unwrap(TSNode statement) {
  return node_in(statement, WRAPPERS) && ts_node_named_child_count(statement)
             ? last_named_child(statement)
             : statement;
}

// Null for a simple statement.
static TSNode body_of(TSNode statement) {
  TSNode node = unwrap(statement);
  TSNode body = node_field(node, "consequence");
  if (ts_node_is_null(body)) body = node_field(node, "body");
  if (ts_node_is_null(body) && node_in(node, BRANCHES)) body = last_named_child(node);
  return node_in(body, BODIES) || type_ends_with(body, "_statement") ? body : (TSNode){0};
}

static int header_last_line(TSNode statement, TSNode body) {
  TSNode node = unwrap(statement);
  int line = first_line(node);
  for (uint32_t i = 0; i < ts_node_child_count(node); i++) {
    TSNode child = ts_node_child(node, i);
    if (ts_node_eq(child, body)) break;
    if (!ts_node_is_extra(child)) line = last_line(child);
  }
  return line;
}

static void apply_to(Marker *marker, TSNode statement) {
  if (ts_node_is_null(statement)) return;
  marker->first_line = first_line(statement);
  marker->last_line = last_line(statement);
  TSNode body = body_of(statement);
  if (ts_node_is_null(body)) return;
  if (marker->kind != MARKER_OK) {
    bool has_other_branches = !ts_node_is_null(node_field(unwrap(statement), "consequence"));
    if (has_other_branches) marker->last_line = last_line(body);
  } else if (marker->line >= last_line(body) && last_line(body) > first_line(statement)) {
    marker->first_line = last_line(body);  // after the body, as in `} while (...);`
  } else {
    marker->last_line = header_last_line(statement, body);
  }
}

// Prose that mentions a marker is not one: it must open a remark, or have a colon.
static bool is_marker_word(Text comment, const char *word, size_t length) {
  const char *end = comment.start + comment.size;
  char before = word[-1];
  char after = word + length < end ? word[length] : ' ';
  if (g_ascii_isalnum(before) || strchr("-_`'\"", before)) return false;
  if (g_ascii_isalnum(after) || after == '-' || after == '_') return false;
  const char *lead = word - 1;
  while (lead > comment.start && (*lead == ' ' || *lead == '\t')) lead--;
  return after == ':' || strchr("#/*!;,\n", *lead);
}

static char *reason_after(const char *at, const char *end) {
  while (at < end && (*at == ' ' || *at == '\t')) at++;
  if (at == end || *at != ':') return NULL;
  const char *newline = memchr(at, '\n', end - at);
  char *reason = g_strndup(at + 1, (newline ? newline : end) - at - 1);
  if (g_str_has_suffix(g_strstrip(reason), "*/")) reason[strlen(reason) - 2] = '\0';
  return g_strstrip(reason);
}

static int column_at(const SourceTree *source, const char *at) {
  const char *newline = memrchr(source->text, '\n', at - source->text);
  const char *start = newline ? newline + 1 : source->text;
  int column = newline || strncmp(start, "\xEF\xBB\xBF", 3) != 0;
  for (; start < at; start++) column += (*start & 0xC0) != 0x80;
  return column;
}

static void read_comment(Scan *scan, TSNode node) {
  Text comment = node_text(scan->source, node);
  const char *end = comment.start + comment.size;
  int line = first_line(node);
  for (const char *at = comment.start + 1; at < end; at++) {
    line += *at == '\n';
    for (MarkerKind kind = 0; *at == 'g' && kind < G_N_ELEMENTS(WORDS); kind++) {
      size_t length = strlen(WORDS[kind]);
      if ((size_t)(end - at) < length || memcmp(at, WORDS[kind], length) != 0) continue;
      if (!is_marker_word(comment, at, length)) continue;
      Marker marker = {kind, line, column_at(scan->source, at),
                       line, line, reason_after(at + length, end)};
      g_array_append_val(scan->markers, marker);
    }
  }
}

static void visit_comment(Scan *scan, TSNode node) {
  read_comment(scan, node);
  if (ts_node_is_null(scan->previous.node) || last_line(scan->previous.node) != first_line(node)) {
    return;
  }
  for (; scan->settled < scan->markers->len; scan->settled++) {
    Marker *marker = &g_array_index(scan->markers, Marker, scan->settled);
    bool on_opener = marker->kind != MARKER_OK && !ts_node_is_null(scan->opened);
    apply_to(marker, on_opener ? scan->opened : scan->previous.statement);
  }
}

// `next` is the statement that follows the waiting markers.
static void settle(Scan *scan, TSNode next) {
  for (; scan->settled < scan->markers->len; scan->settled++) {
    Marker *marker = &g_array_index(scan->markers, Marker, scan->settled);
    bool first_in_body = marker->kind != MARKER_OK && !ts_node_is_null(scan->opened);
    bool next_is_simple = ts_node_is_null(next) || ts_node_is_null(body_of(next));
    apply_to(marker, first_in_body && next_is_simple ? scan->opened : next);
    if (!ts_node_is_null(scan->attribute)) {
      marker->first_line = MIN(marker->first_line, first_line(scan->attribute));
    }
  }
}

static Place ancestor(const Scan *scan, guint levels) {
  guint depth = scan->path->len;
  return levels < depth ? g_array_index(scan->path, Place, depth - 1 - levels) : (Place){0};
}

// The owner of the body that is open, and still empty, after this token.
static TSNode opened_after(const Scan *scan, Place token) {
  Place parent = ancestor(scan, 1);
  if (node_is(token.node, "{") && node_in(parent.node, BODIES)) {
    Place owner = ancestor(scan, 2);
    bool stands_alone = ts_node_is_null(owner.node) || node_in(owner.node, CONTAINERS);
    return stands_alone ? parent.node : owner.node;
  }
  if (scan->source->language != LANGUAGE_PYTHON || ts_node_is_null(token.statement)) {
    return (TSNode){0};
  }
  if (node_is(token.node, ":") && ts_node_eq(parent.node, unwrap(token.statement)) &&
      !ts_node_is_null(body_of(token.statement))) {
    return token.statement;
  }
  bool is_docstring = node_is(parent.node, "string") && node_is(unwrap(token.statement), "string");
  return is_docstring ? scan->opened : (TSNode){0};
}

static void visit_token(Scan *scan, Place token) {
  if (node_is(token.statement, "attribute_item")) {
    if (ts_node_is_null(scan->attribute)) scan->attribute = token.statement;
    scan->previous = (Place){0};
    return;
  }
  bool ends_body = node_is(token.node, "}") && node_in(ancestor(scan, 1).node, BODIES);
  settle(scan, ends_body ? (TSNode){0} : token.statement);
  scan->attribute = (TSNode){0};
  scan->opened = opened_after(scan, token);
  scan->previous = token;
}

// Returns whether the node has parts to visit.
static bool enter(Scan *scan, TSNode node) {
  Place parent = ancestor(scan, 0);
  Place place = {node, is_statement(node, parent.node) ? node : parent.statement};
  g_array_append_val(scan->path, place);
  if (type_ends_with(node, "comment")) {
    visit_comment(scan, node);
    return false;
  }
  if (ts_node_child_count(node) > 0) return true;
  if (ts_node_end_byte(node) > ts_node_start_byte(node)) visit_token(scan, place);
  return false;
}

static bool mentions_marker(const SourceTree *source) {
  const char *end = source->text + source->size;
  for (const char *at = source->text; at < end && (at = memmem(at, end - at, "gpu-", 4)); at++) {
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
      size_t length = strlen(WORDS[i]);
      if ((size_t)(end - at) >= length && memcmp(at, WORDS[i], length) == 0) return true;
    }
  }
  return false;
}

static void marker_clear(void *marker) {
  g_free(((Marker *)marker)->reason);
}

GArray *markers_find(const SourceTree *source) {
  GArray *markers = g_array_new(FALSE, FALSE, sizeof(Marker));
  g_array_set_clear_func(markers, marker_clear);
  if (!mentions_marker(source)) return markers;

  g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(Place));
  Scan scan = {.source = source, .markers = markers, .path = path};
  TSTreeCursor cursor = ts_tree_cursor_new(ts_tree_root_node(source->tree));
  do {
    if (enter(&scan, ts_tree_cursor_current_node(&cursor)) &&
        ts_tree_cursor_goto_first_child(&cursor)) {
      continue;
    }
    do {
      g_array_set_size(path, path->len - 1);
    } while (!ts_tree_cursor_goto_next_sibling(&cursor) && ts_tree_cursor_goto_parent(&cursor));
  } while (path->len > 0);
  ts_tree_cursor_delete(&cursor);
  return markers;
}
