// Walks a parse tree once, and makes facts of its nodes as the language's table says.
#include "syntax/lower.h"

#include <pthread.h>

#include "report/source_text.h"
#include "syntax/markers.h"
#include "syntax/scratch.h"

enum { POSITIONS = 4, LONGEST_NAME = 400, LONGEST_STRING = 24, LONGEST_MEMBER = 80 };

// What can become of a child, beyond getting a FactRole.
enum { CHILD_INHERITS = 100, CHILD_NAMES, CHILD_DROPPED };

// A row, with its text looked up in the grammar.
typedef struct {
  const LoweringRow *row;
  uint8_t *by_field;  // NULL if the row names no field
  uint8_t by_position[POSITIONS];
  uint8_t otherwise;
} Plan;

struct Lowering {
  Facts *facts;
  const Plan *plans;  // by symbol
  uint32_t plan_count;
  GArray *nodes;
  GHashTable *name_ids;
  GString *scratch;
  TSTreeCursor cursor;
  int depth;
  bool too_deep;
};

static const LoweringTable *const TABLES[] = {
    [LANGUAGE_PYTHON] = &PYTHON_LOWERING,
    [LANGUAGE_RUST] = &RUST_LOWERING,
    [LANGUAGE_CUDA] = &CUDA_LOWERING,
};
static const LoweringRow OTHER_ROW = {.kind = FACT_OTHER};
static const Plan ERROR_PLAN = {.row = &OTHER_ROW, .otherwise = CHILD_INHERITS};

static uint8_t treatment_named(const char *word) {
  static const char *const roles[] = {"none",  "subject",   "argument",  "target",
                                      "value", "type",      "condition", "body",
                                      "else",  "parameter", "key"};
  for (size_t role = ROLE_SUBJECT; role < G_N_ELEMENTS(roles); role++) {
    if (strcmp(word, roles[role]) == 0) return role;
  }
  g_assert(strcmp(word, "name") == 0 || strcmp(word, "drop") == 0);
  return word[0] == 'n' ? CHILD_NAMES : CHILD_DROPPED;
}

static Plan plan_row(const TSLanguage *grammar, const LoweringRow *row) {
  Plan plan = {.row = row, .otherwise = CHILD_INHERITS};
  g_auto(GStrv) words = g_strsplit_set(row->children ? row->children : "", " =", -1);
  for (char **word = words; word[0] && word[1]; word += 2) {
    uint8_t treatment = treatment_named(word[1]);
    if (**word == '*') {
      plan.otherwise = treatment;
    } else if (g_ascii_isdigit(**word)) {
      plan.by_position[**word - '1'] = treatment;
    } else {
      TSFieldId field = ts_language_field_id_for_name(grammar, *word, strlen(*word));
      g_assert(field != 0);
      if (!plan.by_field) plan.by_field = g_malloc0(ts_language_field_count(grammar) + 1);
      plan.by_field[field] = treatment;
    }
  }
  return plan;
}

static Plan *plan_language(Language language) {
  const TSLanguage *grammar = language_grammar(language);
  Plan *plans = g_new(Plan, ts_language_symbol_count(grammar));
  for (uint32_t i = 0; i < ts_language_symbol_count(grammar); i++) plans[i] = ERROR_PLAN;
  for (const LoweringRow *row = TABLES[language]->rows; row->types; row++) {
    g_auto(GStrv) types = g_strsplit(row->types, " ", -1);
    for (char **type = types; *type; type++) {
      TSSymbol symbol = ts_language_symbol_for_name(grammar, *type, strlen(*type), true);
      if (symbol == 0) g_error("the grammar has no node type %s", *type);
      plans[symbol] = plan_row(grammar, row);
    }
  }
  return plans;
}

static const Plan *plans_of(Language language) {
  static Plan *plans[G_N_ELEMENTS(TABLES)];
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // TSan cannot see GLib's locks
  pthread_mutex_lock(&lock);
  if (!plans[language]) plans[language] = plan_language(language);
  pthread_mutex_unlock(&lock);
  return plans[language];
}

void append_dotted(GString *out, Text path) {
  static const char keyword[] = "template ";
  if (path.size > strlen(keyword) && memcmp(path.start, keyword, strlen(keyword)) == 0) {
    path = (Text){path.start + strlen(keyword), path.size - strlen(keyword)};
  }
  int brackets = 0;
  for (const char *c = path.start; c < path.start + path.size; c++) {
    if (*c == '<' || *c == '>') {
      brackets += *c == '<' ? 1 : -1;
    } else if (brackets == 0 && *c != ':' && !g_ascii_isspace(*c)) {
      g_string_append_c(out, *c);
    } else if (brackets == 0 && *c == ':' && out->len && out->str[out->len - 1] != '.') {
      g_string_append_c(out, '.');
    }
  }
}

static uint32_t intern(Lowering *lowering, FactKind kind, Text name) {
  if (name.size == 0 || name.size > LONGEST_NAME) return 0;
  GString *text = g_string_truncate(lowering->scratch, 0);
  bool is_path = kind == FACT_NAME || kind == FACT_ATTRIBUTE || kind == FACT_CLASS;
  if (is_path && lowering->facts->language != LANGUAGE_PYTHON) {
    append_dotted(text, name);
  } else {
    g_string_append_len(text, name.start, (gssize)name.size);
  }
  uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(lowering->name_ids, text->str));
  if (id) return id;
  char *stored = g_string_chunk_insert(lowering->facts->name_storage, text->str);
  id = lowering->facts->names->len;
  g_ptr_array_add(lowering->facts->names, stored);
  g_hash_table_insert(lowering->name_ids, stored, GUINT_TO_POINTER(id));
  return id;
}

Text lowering_text(const Lowering *lowering, TSNode node) {
  return node_text(&(SourceTree){.text = lowering->facts->text}, node);
}

// As the text that `getattr` or `register_buffer` is given does.
static bool may_name_member(Text text) {
  size_t size = 0;
  while (size < MIN(text.size, LONGEST_MEMBER) &&
         (g_ascii_isalnum(text.start[size]) || text.start[size] == '_'))
    size++;
  return size == text.size;
}

size_t lowering_open(Lowering *lowering, FactKind kind, FactRole role, TSNode node, Text name) {
  if (kind == FACT_STRING && name.size > LONGEST_STRING && !may_name_member(name)) name.size = 0;
  Fact fact = {.kind = kind,
               .role = role,
               .name = intern(lowering, kind, name),
               .size = 1,
               .start = ts_node_start_byte(node),
               .end = ts_node_end_byte(node)};
  g_array_append_val(lowering->nodes, fact);
  return lowering->nodes->len - 1;
}

void lowering_close(Lowering *lowering, size_t handle) {
  g_array_index(lowering->nodes, Fact, handle).size = lowering->nodes->len - handle;
}

void lowering_set_bytes(Lowering *lowering, size_t handle, uint32_t start, uint32_t end) {
  g_array_index(lowering->nodes, Fact, handle).start = start;
  g_array_index(lowering->nodes, Fact, handle).end = end;
}

void lowering_set_span(Lowering *lowering, size_t handle, TSNode first, TSNode last) {
  lowering_set_bytes(lowering, handle, ts_node_start_byte(first), ts_node_end_byte(last));
}

void lowering_add_import(Lowering *lowering, TSNode node, Text name, const char *dotted_path) {
  size_t import = lowering_open(lowering, FACT_IMPORT, ROLE_NONE, node, name);
  lowering_open(lowering, FACT_NAME, ROLE_VALUE, node, (Text){dotted_path, strlen(dotted_path)});
  lowering_close(lowering, import);
}

static const Plan *plan_of(const Lowering *lowering, TSNode node) {
  TSSymbol symbol = ts_node_symbol(node);
  return symbol < lowering->plan_count ? &lowering->plans[symbol] : &ERROR_PLAN;
}

// `position` is -1 for punctuation and keywords, which count only as a name.
static uint8_t treatment_of_child(Lowering *lowering, const Plan *plan, int position) {
  uint8_t treatment =
      plan->by_field ? plan->by_field[ts_tree_cursor_current_field_id(&lowering->cursor)] : 0;
  if (position < 0) return treatment == CHILD_NAMES ? CHILD_NAMES : CHILD_DROPPED;
  if (!treatment && position < POSITIONS) treatment = plan->by_position[position];
  return treatment ? treatment : plan->otherwise;
}

static void lower_node(Lowering *lowering, TSNode node, FactRole role, size_t owner);

// Lowers the cursor's node and the siblings after it, as children of the fact `owner`.
static void lower_siblings(Lowering *lowering, const Plan *plan, size_t owner, FactRole inherited) {
  int position = 0;
  do {
    TSNode child = ts_tree_cursor_current_node(&lowering->cursor);
    if (ts_node_is_extra(child) && !ts_node_is_error(child)) continue;
    uint8_t treatment =
        treatment_of_child(lowering, plan, ts_node_is_named(child) ? position++ : -1);
    if (treatment == CHILD_DROPPED) continue;
    if (treatment == CHILD_NAMES) {
      Fact *fact = &g_array_index(lowering->nodes, Fact, owner);
      fact->name = intern(lowering, fact->kind, lowering_text(lowering, child));
      continue;
    }
    size_t handle = lowering->nodes->len;
    lower_node(lowering, child, treatment == CHILD_INHERITS ? inherited : treatment, owner);
    if (plan_of(lowering, child)->row->adopts_siblings && !lowering->too_deep &&
        ts_tree_cursor_goto_next_sibling(&lowering->cursor)) {
      lowering->depth++;
      lower_siblings(lowering, plan, owner, inherited);
      lowering->depth--;
      lowering_close(lowering, handle);
      g_array_index(lowering->nodes, Fact, handle).end =
          g_array_index(lowering->nodes, Fact, owner).end;
    }
  } while (!lowering->too_deep && ts_tree_cursor_goto_next_sibling(&lowering->cursor));
}

static void lower_children(Lowering *lowering, const Plan *plan, size_t owner, FactRole inherited) {
  if (!ts_tree_cursor_goto_first_child(&lowering->cursor)) return;
  lowering->depth++;
  lower_siblings(lowering, plan, owner, inherited);
  lowering->depth--;
  ts_tree_cursor_goto_parent(&lowering->cursor);
}

static bool is_leaf(int kind) {
  return kind == FACT_NAME || kind == FACT_NUMBER || kind == FACT_BOOL || kind == FACT_NONE ||
         kind == FACT_TYPE || kind == FACT_DECORATOR;
}

static void lower_node(Lowering *lowering, TSNode node, FactRole role, size_t owner) {
  const Plan *plan = plan_of(lowering, node);
  const LoweringRow *row = plan->row;
  int kind = role == ROLE_TYPE ? FACT_TYPE : row->kind;
  if (lowering->depth > FACTS_MAX_DEPTH) lowering->too_deep = true;
  if (lowering->too_deep || kind == LOWER_DROP) return;
  if (role == ROLE_KEY && kind == FACT_STRING && row->hook)
    lowering_open(lowering, kind, role, node, (Text){0});
  if (role == ROLE_KEY && kind != FACT_CALL && kind != FACT_INDEX) return;
  if (kind != FACT_TYPE && row->hook && row->hook(lowering, node, role)) return;
  Text name = {row->name, row->name ? strlen(row->name) : 0};
  if (kind == LOWER_INLINE) {
    Fact *around = &g_array_index(lowering->nodes, Fact, owner);
    if (row->name && around->kind == FACT_DECLARE)
      around->name = intern(lowering, FACT_DECLARE, name);
    lower_children(lowering, plan, owner, role);
  } else if (is_leaf(kind)) {
    lowering_open(lowering, kind, role, node, lowering_text(lowering, node));
  } else {
    size_t handle = lowering_open(lowering, kind, role, node, name);
    lower_children(lowering, plan, handle, ROLE_NONE);
    lowering_close(lowering, handle);
  }
}

static GArray *find_line_starts(const char *text, size_t size) {
  GArray *starts = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), size / 32 + 1);
  uint32_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  for (;;) {
    g_array_append_val(starts, start);
    const char *end = memchr(text + start, '\n', size - start);
    if (!end) return starts;
    start = end + 1 - text;
  }
}

Facts *facts_new(Language language, const char *text, size_t size) {
  Facts *facts = g_new(Facts, 1);
  *facts = (Facts){
      .language = language,
      .text = text,
      .size = size,
      .names = g_ptr_array_new(),
      .name_storage = g_string_chunk_new(4096),
      .line_starts = find_line_starts(text, size),
  };
  g_ptr_array_add(facts->names, "");
  return facts;
}

// Returns false if the tree is too deep.
static bool lower_tree(Facts *facts, TSNode root) {
  Lowering lowering = {
      .facts = facts,
      .plans = plans_of(facts->language),
      .plan_count = ts_language_symbol_count(language_grammar(facts->language)),
      .nodes = g_array_sized_new(FALSE, FALSE, sizeof(Fact), facts->size / 8 + 1),
      .name_ids = g_hash_table_new(g_str_hash, g_str_equal),
      .scratch = g_string_new(""),
      .cursor = ts_tree_cursor_new(root),
  };
  size_t top = lowering_open(&lowering, FACT_BLOCK, ROLE_NONE, root, (Text){0});
  lower_children(&lowering, &ERROR_PLAN, top, ROLE_NONE);
  lowering_close(&lowering, top);

  size_t count = lowering.nodes->len;
  facts->root = g_renew(Fact, g_array_free(lowering.nodes, FALSE), count);
  g_hash_table_unref(lowering.name_ids);
  g_string_free(lowering.scratch, TRUE);
  ts_tree_cursor_delete(&lowering.cursor);
  return !lowering.too_deep;
}

static SourceTree *parse_at_its_best(Language language, char *text, size_t size, bool *has_errors) {
  const LoweringTable *table = TABLES[language];
  if (table->prepare && size > 0) table->prepare(text, size);
  SourceTree *source = source_tree_parse(language, text, size);
  *has_errors = source && ts_node_has_error(ts_tree_root_node(source->tree));
  if (!*has_errors || !table->repair || !table->repair(text, size)) return source;
  source_tree_free(source);
  return source_tree_parse(language, text, size);
}

static Facts *parse_and_lower(Language language, const char *text, size_t size,
                              const char **refusal) {
  g_autofree char *copy = memcpy(g_malloc0(size + 1), text, size);
  bool has_errors = false;
  g_autoptr(SourceTree) source = parse_at_its_best(language, copy, size, &has_errors);
  if (!source) {
    *refusal = "it is so far from valid that parsing it takes too long";
    return NULL;
  }
  TSNode root = ts_tree_root_node(source->tree);
  Facts *facts = facts_new(language, text, size);
  facts->markers = markers_find(source);
  facts->has_syntax_errors = has_errors;
  facts->is_respelled = source->is_respelled;
  if (lower_tree(facts, root)) return facts;
  facts_free(facts);
  *refusal = "it is nested more than 2000 levels deep";
  return NULL;
}

Facts *facts_read(Language language, const char *text, size_t size, const char **refusal) {
  if (language == LANGUAGE_NONE) language = LANGUAGE_PYTHON;
  const char *cause = text_refusal(text, size);
  g_autoptr(GBytes) decoded =
      !cause && language == LANGUAGE_PYTHON ? source_decode(text, size, &cause) : NULL;
  if (cause) {
    *refusal = cause;
    return NULL;
  }
  if (decoded) text = g_bytes_get_data(decoded, &size);
  scratch_begin();
  Facts *facts = parse_and_lower(language, text, size, refusal);
  scratch_end();
  if (facts) facts->decoded = g_steal_pointer(&decoded);
  return facts;
}
