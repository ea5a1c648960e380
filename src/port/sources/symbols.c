#include "port/sources/symbols.h"

const char BUILT_IN_TYPES[] =
    "void bool char short int long float double unsigned signed auto uint size_t dim3 int32_t "
    "uint32_t int64_t uint64_t uint16_t uint8_t";
static const char NOT_TYPES[] =
    "return else case goto new delete throw do sizeof operator const volatile struct class enum "
    "union typename namespace using define ifdef ifndef undef defined if elif static extern inline "
    "typedef constexpr __device__ __host__ __shared__ __constant__ and or not";

enum { SHADOWS_SEARCHED = 32, LONGEST_VALUE = 2000 };

struct Symbols {
  GHashTable *by_name;  // Text * to a GPtrArray of Symbol, in source order
};

typedef struct {
  const PortFile *file;
  const Tokens *tokens;
  Symbols *symbols;
  int open[MAX_NESTING + 1];  // the brackets around the current token
  int depth;
  int function_end;     // of the body that we are in, or before the current token
  int next_declarator;  // after the comma of `int a, b`
  Symbol *previous;
} Collector;

static guint hash_text(gconstpointer key) {
  const Text *text = key;
  guint hash = 5381;
  for (size_t i = 0; i < text->size; i++) hash = hash * 33 + text->start[i];
  return hash;
}

static gboolean equal_texts(gconstpointer a, gconstpointer b) {
  return text_equal(*(const Text *)a, *(const Text *)b);
}

static Symbol *lookup(const Symbols *symbols, Text name, int use) {
  GPtrArray *all = g_hash_table_lookup(symbols->by_name, &name);
  if (!all) return NULL;
  unsigned low = 0, high = all->len;
  while (low < high) {
    unsigned middle = (low + high) / 2;
    if (((Symbol *)all->pdata[middle])->name <= use) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  for (unsigned i = low; i > 0 && low - i < SHADOWS_SEARCHED; i--) {
    if (((Symbol *)all->pdata[i - 1])->scope_end >= use) return all->pdata[i - 1];
  }
  Symbol *earliest = all->pdata[0];  // a macro's body may name what is defined after it
  return earliest->scope_end == INT_MAX ? earliest : NULL;
}

static Symbol *add(Collector *collector, SymbolKind kind, int name, int declaration) {
  Text text = token_text(collector->tokens, name);
  GPtrArray *all = g_hash_table_lookup(collector->symbols->by_name, &text);
  if (!all) {
    all = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_insert(collector->symbols->by_name, g_memdup2(&text, sizeof text), all);
  }
  Symbol *symbol = g_new(Symbol, 1);
  *symbol = (Symbol){collector->file, kind, name, declaration, INT_MAX, .last = -1};
  g_ptr_array_add(all, symbol);
  return symbol;
}

static int directive_end(const Tokens *tokens, int i) {
  uint32_t directive = token_at(tokens, i)->directive;
  while (token_at(tokens, i + 1)->directive == directive) i++;
  return i;
}

static void add_macro(Collector *collector, int name) {
  const Tokens *tokens = collector->tokens;
  Symbol *symbol = add(collector, SYMBOL_MACRO, name, name);
  bool has_parameters = token_is(tokens, name + 1, "(") &&
                        token_at(tokens, name + 1)->start == token_at(tokens, name)->end;
  symbol->first = has_parameters ? token_skip(tokens, name + 1) : name + 1;
  symbol->last = directive_end(tokens, name);
  for (int i = name + 2; i < symbol->first; i++) {
    if (token_is_name(tokens, i)) add(collector, SYMBOL_PARAMETER, i, i)->scope_end = symbol->last;
  }
}

// Whether the name at `i` is being declared, as in `int n = ` or `Matrix *m;`
static bool follows_type(const Tokens *tokens, int i) {
  int type = i - 1;
  while (token_in(tokens, type, "* & const __restrict__ __restrict")) type--;
  if (token_at(tokens, type)->directive != token_at(tokens, i)->directive) return false;
  if (token_opens_directive(tokens, type - 2, "define")) return false;  // a macro's own name
  if (token_in(tokens, type, BUILT_IN_TYPES)) return true;
  if (token_is(tokens, type, ">")) return token_is(tokens, i + 1, "=");
  if (!token_is_name(tokens, type) || token_in(tokens, type, NOT_TYPES)) return false;
  if (type == i - 1)
    return !token_in(tokens, i + 1, "( {") || !token_is(tokens, token_skip(tokens, i + 1), ";");
  // `a * b` is a product in most places.
  return token_in(tokens, type - 1, "const volatile __shared__") ||
         (token_in(tokens, type - 1, "; { }") && token_in(tokens, i + 1, "= ; [") &&
          !token_is(tokens, type - 2, "="));
}

static int declaration_start(const Tokens *tokens, int name) {
  int start = name;
  while (start > 0 && name - start < 24 && !token_in(tokens, start - 1, "; { } ( ,") &&
         token_at(tokens, start - 1)->directive == token_at(tokens, name)->directive) {
    start = MIN(start - 1, (int)token_at(tokens, start - 1)->partner);
  }
  return start;
}

static void set_value(const Tokens *tokens, Symbol *symbol, int first, const char *ends) {
  symbol->first = first;
  symbol->last = token_find(tokens, first, ends) - 1;
  if (symbol->last - first > LONGEST_VALUE) symbol->last = -1;
}

static void add_function(Collector *collector, int name, int declaration) {
  const Tokens *tokens = collector->tokens;
  int body = token_skip(tokens, name + 1);
  body += token_is(tokens, body, "const");
  if (!token_is(tokens, body, "{")) return;  // a prototype may be of a library's function
  Symbol *symbol = add(collector, SYMBOL_FUNCTION, name, declaration);
  if (token_is(tokens, body + 1, "return")) set_value(tokens, symbol, body + 2, ";");
}

static void add_variable(Collector *collector, int name, int declaration) {
  const Tokens *tokens = collector->tokens;
  int around = collector->depth ? collector->open[collector->depth - 1] : -1;
  bool in_parentheses = token_is(tokens, around, "(");
  bool of_template = token_is(tokens, declaration, "template") && name - declaration <= 4;
  of_template |= token_is(tokens, declaration - 1, ",") && !in_parentheses &&
                 token_in(tokens, declaration, BUILT_IN_TYPES);
  bool is_parameter = of_template || (in_parentheses && !token_in(tokens, around - 1, "for if"));
  Symbol *symbol =
      add(collector, is_parameter ? SYMBOL_PARAMETER : SYMBOL_VARIABLE, name, declaration);
  if (in_parentheses || of_template) {
    int after = in_parentheses ? token_skip(tokens, around) : name;
    symbol->scope_end = token_skip(tokens, token_find(tokens, after, "{ ;")) - 1;
  } else if (name < collector->function_end) {
    symbol->scope_end = (int)token_at(tokens, around)->partner;
  }
  if (token_is(tokens, name + 1, "=")) {
    set_value(tokens, symbol, name + 2, of_template ? ", >" : ", ;");
  } else if (token_in(tokens, name + 1, "( {")) {
    set_value(tokens, symbol, name + 2, "");
  }
  int end = token_find(tokens, name, ", ;");
  if (is_parameter || !token_is(tokens, end, ",")) return;
  collector->next_declarator = end + 1 + token_in(tokens, end + 1, "* &");
  collector->previous = symbol;
}

static void note_assignment(Collector *collector, int i) {
  const Tokens *tokens = collector->tokens;
  bool assigned = token_in(tokens, i + 1, "= += -= *= /= %= &= |= ^= ++ --") ||
                  (token_in(tokens, i + 1, "<< >>") && token_is(tokens, i + 2, "=")) ||
                  token_in(tokens, i - 1, "++ --") ||
                  (token_is(tokens, i - 1, "&") && token_in(tokens, i - 2, "( , =")) ||
                  (token_is(tokens, i + 1, ".") && token_in(tokens, i + 3, "= *= +="));
  Symbol *symbol = assigned ? lookup(collector->symbols, token_text(tokens, i), i) : NULL;
  if (!symbol || token_is_member(tokens, i)) return;
  symbol->changes = true;
  if (symbol->first > symbol->last && token_is(tokens, i + 1, "="))
    set_value(tokens, symbol, i + 2, ", ;");
}

static bool starts_enumerator(const Collector *collector, int i) {
  int around = collector->depth ? collector->open[collector->depth - 1] : -1;
  if (around != i - 1 || !token_is(collector->tokens, around, "{")) return false;
  return token_is(collector->tokens, around - 1, "enum") ||
         token_is(collector->tokens, around - 2, "enum");
}

static void read_name(Collector *collector, int i) {
  const Tokens *tokens = collector->tokens;
  if (token_opens_directive(tokens, i - 2, "define") && tokens->items[i].directive) {
    add_macro(collector, i);
  } else if (i == collector->next_declarator) {
    add_variable(collector, i, collector->previous->declaration);
  } else if (token_in(tokens, i + 1, "{ :") &&
             token_in(tokens, i - 1, "struct class enum union namespace")) {
    add(collector, SYMBOL_TYPE, i, i - 1);
  } else if (starts_enumerator(collector, i)) {
    add_variable(collector, i, i);
  } else if (!token_in(tokens, i + 1, "= ; , ) [ ( { >") || !follows_type(tokens, i)) {
    note_assignment(collector, i);
  } else if (token_is(tokens, i + 1, "(") && i > collector->function_end) {
    add_function(collector, i, declaration_start(tokens, i));
  } else if (!token_in(tokens, i, BUILT_IN_TYPES)) {
    add_variable(collector, i, declaration_start(tokens, i));
  }
}

static bool is_global_of_value(const Symbol *symbol, const char *value) {
  return symbol->scope_end == INT_MAX && symbol->first == symbol->last &&
         token_in(symbol->file->tokens, symbol->first, value);
}

static void mark_warp_size(void *name, void *definitions, void *unused) {
  (void)unused;
  GPtrArray *all = definitions;
  bool narrow = false, wide = false;
  FOR_EACH(Symbol, symbol, all) {
    narrow |= is_global_of_value(symbol, "32");
    wide |= is_global_of_value(symbol, "64 __AMDGCN_WAVEFRONT_SIZE __AMDGCN_WAVEFRONT_SIZE__");
  }
  if (!narrow || !wide || !names_warp_size(*(Text *)name)) return;
  FOR_EACH(Symbol, symbol, all) symbol->is_warp_size = symbol->scope_end == INT_MAX;
}

Symbols *symbols_new(const PortFile *file) {
  Symbols *symbols = g_new(Symbols, 1);
  symbols->by_name =
      g_hash_table_new_full(hash_text, equal_texts, g_free, (GDestroyNotify)g_ptr_array_unref);
  const Tokens *tokens = file->tokens;
  Collector collector = {file, tokens, symbols, .function_end = -1, .next_declarator = -1};
  for (int i = 0; i < tokens->count; i++) {
    int partner = (int)tokens->items[i].partner;
    if (partner > i) {
      if (collector.depth <= MAX_NESTING) collector.open[collector.depth++] = i;
      bool opens_body = token_is(tokens, i, "{") && token_in(tokens, i - 1, ") const noexcept do");
      if (opens_body) collector.function_end = MAX(collector.function_end, partner);
    } else if (partner < i) {
      collector.depth = MAX(collector.depth - 1, 0);
    } else if (tokens->items[i].kind == TOKEN_NAME) {
      read_name(&collector, i);
    }
  }
  g_hash_table_foreach(symbols->by_name, mark_warp_size, NULL);
  return symbols;
}

void symbols_free(Symbols *symbols) {
  g_hash_table_unref(symbols->by_name);
  g_free(symbols);
}

Symbol *symbol_named(const PortFile *file, Text name, int use) {
  Symbol *symbol = lookup(file->symbols, name, use);
  for (unsigned f = 0; !symbol && f < file->includes->len; f++) {
    symbol = lookup(((PortFile *)file->includes->pdata[f])->symbols, name, INT_MAX);
  }
  return symbol;
}

Symbol *symbol_at(const PortFile *file, int i) {
  if (!token_is_name(file->tokens, i) || token_is_member(file->tokens, i)) return NULL;
  return symbol_named(file, token_text(file->tokens, i), i);
}

static bool declares(const PortFile *file, Text name) {
  bool found = g_hash_table_contains(file->symbols->by_name, &name);
  FOR_EACH(PortFile, included, file->includes) {
    found = found || g_hash_table_contains(included->symbols->by_name, &name);
  }
  return found;
}

bool file_declares(const PortFile *file, Text name) {
  bool found = declares(file, name);
  FOR_EACH(PortFile, includer, file->includers) found = found || declares(includer, name);
  return found;
}

bool symbol_declared_with(const Symbol *symbol, const char *words) {
  if (!symbol) return false;
  for (int i = symbol->declaration; i < symbol->name && i < symbol->declaration + 24; i++) {
    if (token_in(symbol->file->tokens, i, words)) return true;
  }
  return false;
}
