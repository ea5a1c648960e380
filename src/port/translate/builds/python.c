// PyTorch's extensions. On ROCm, PyTorch builds a CUDAExtension with hipcc, and hands it the flags
// that are meant for nvcc.
#include <string.h>

#include "port/translate/builds/build.h"

typedef struct {
  BuildFile *build;
  const SourceTree *source;
  size_t done;  // what is before this byte has been rewritten
} Walk;

static const char *const LIBRARIES[] = {"cuda",  "cudart", "cublas",   "cublasLt",
                                        "cufft", "curand", "cusparse", "cusolver",
                                        "nccl",  "nvrtc",  NULL};

static TSNode next_item(TSNode node) {
  do node = ts_node_next_named_sibling(node);
  while (node_is(node, "comment"));
  return node;
}

// The text between a string's quotes, or NULL for any other node.
static char *content_of(const Walk *walk, TSNode node) {
  if (!node_is(node, "string")) return NULL;
  size_t start = ts_node_end_byte(ts_node_child(node, 0)),
         end = ts_node_start_byte(ts_node_child(node, ts_node_child_count(node) - 1));
  return g_strndup(walk->build->text + start, end > start ? end - start : 0);
}

// X in the statement `flags.append(X)`, or a null node.
static TSNode appended_by(const Walk *walk, TSNode statement) {
  TSNode call =
      node_is(statement, "expression_statement") ? ts_node_named_child(statement, 0) : statement;
  TSNode method = node_is(call, "call") ? node_field(call, "function") : call;
  bool appends = node_is(call, "call") && node_is(method, "attribute") &&
                 text_is(node_text(walk->source, node_field(method, "attribute")), "append");
  return appends ? ts_node_named_child(node_field(call, "arguments"), 0) : (TSNode){0};
}

// The string that an item starts with, as in "-arch=sm_" + version or "...".format(version).
static TSNode leading_string(TSNode item) {
  while (node_is(item, "binary_operator") || node_is(item, "call") || node_is(item, "attribute"))
    item = ts_node_named_child(item, 0);
  return item;
}

// `item` is an element of a list, or a statement that appends one.
static void replace_item(Walk *walk, TSNode item, const char *flags) {
  const char *text = walk->build->text;
  size_t start = ts_node_start_byte(item), end = ts_node_end_byte(item);
  TSNode appended = appended_by(walk, item);
  g_autoptr(GString) words = g_string_new(flags);
  g_string_replace(words, " ", "\", \"", 0);
  g_autofree char *quoted = g_strconcat("\"", words->str, "\"", NULL);
  if (!ts_node_is_null(appended) && *flags) {
    g_autofree char *call = g_strconcat("extend([", quoted, "])", NULL);
    TSNode method =
        node_field(node_field(ts_node_parent(ts_node_parent(appended)), "function"), "attribute");
    build_replace(walk->build, ts_node_start_byte(method), end, call);
  } else if (*flags || !ts_node_is_null(appended)) {
    build_replace(walk->build, start, end, *flags ? quoted : "pass");
  } else {
    TSNode comma = ts_node_next_sibling(item);
    if (node_is(comma, ","))
      end = ts_node_end_byte(comma) + strspn(text + ts_node_end_byte(comma), " ");
    build_replace(walk->build, start, end, "");
  }
  walk->done = end;
}

static void rewrite_item(Walk *walk, TSNode item, bool appends, bool names_libraries) {
  TSNode value = appends ? appended_by(walk, item) : item;
  g_autofree char *word = content_of(walk, leading_string(value));
  if (word && names_libraries && g_strv_contains(LIBRARIES, word)) {
    g_autofree char *flag = g_strconcat("-l", word, NULL);
    g_autofree char *new = flag_translate(walk->build, ts_node_start_byte(item), flag, NULL, true);
    replace_item(walk, item, new + 2);
  }
  if (!word || *word != '-') return;
  size_t size = strcspn(word, "= ");
  g_autofree char *name = g_strndup(word, size),
                  *argument = word[size] ? g_strdup(word + size + 1) : NULL;
  TSNode next = next_item(item);
  bool takes_next = !argument && flag_takes_value(name) && !ts_node_is_null(next);
  if (takes_next) value = appends ? appended_by(walk, next) : next;
  if (ts_node_is_null(value)) return;
  bool is_plain = node_is(value, "string") && !memchr(node_text(walk->source, value).start, '{',
                                                      node_text(walk->source, value).size);
  if (takes_next) argument = content_of(walk, value);
  // What is computed stands as a variable does in a Makefile.
  g_autofree char *new =
      flag_translate(walk->build, ts_node_start_byte(item), name, is_plain ? argument : "$", true);
  if (!new || g_str_equal(new, word)) return;
  bool keeps_next = takes_next && g_str_equal(new, "$");
  if (strchr(new, '$') && !keeps_next) {
    build_warn(walk->build, ts_node_start_byte(item), "hipcc does not take this flag of nvcc's",
               "Pass on its value alone.");
    return;
  }
  replace_item(walk, item, keeps_next ? "" : new);
  if (takes_next && !keeps_next) replace_item(walk, next, "");
}

static void visit(Walk *walk, TSNode node) {
  if (ts_node_start_byte(node) < walk->done) return;
  if (node_is(node, "expression_statement") && !ts_node_is_null(appended_by(walk, node)))
    rewrite_item(walk, node, true, false);
  if (!node_is(node, "list")) return;
  TSNode owner = ts_node_parent(node);
  Text key = node_text(walk->source, ts_node_named_child(owner, 0));
  for (TSNode item = ts_node_named_child(node, 0); !ts_node_is_null(item); item = next_item(item)) {
    if (ts_node_start_byte(item) >= walk->done)
      rewrite_item(walk, item, false, text_is(key, "libraries"));
  }
}

void rewrite_python(BuildFile *build) {
  g_autoptr(SourceTree) source = source_tree_parse(LANGUAGE_PYTHON, build->text, build->size);
  if (!source) {
    build_warn(build, 0, "this file could not be parsed, so nvcc's flags are still in it",
               "Take them out by hand.");
    return;
  }
  Walk walk = {build, source, 0};
  TSTreeCursor cursor = ts_tree_cursor_new(ts_tree_root_node(source->tree));
  for (bool more = true; more;) {
    visit(&walk, ts_tree_cursor_current_node(&cursor));
    if (ts_tree_cursor_goto_first_child(&cursor)) continue;
    while (more && !ts_tree_cursor_goto_next_sibling(&cursor))
      more = ts_tree_cursor_goto_parent(&cursor);
  }
  ts_tree_cursor_delete(&cursor);
  g_autoptr(GMatchInfo) asks = build_match(
      build,
      "(?m)^(?!\\s*(#|from|import)).*(\\bCUDA_HOME\\b(?!,$)|/nvcc\\b|torch\\.version\\.cuda)", 0,
      build->size);
  int at;
  if (g_match_info_matches(asks) && g_match_info_fetch_pos(asks, 0, &at, NULL)) {
    build_warn(build, at, "this asks for the CUDA toolkit, and on ROCm PyTorch has none",
               "Skip it when torch.version.hip is set, or use ROCM_HOME.");
  }
}
