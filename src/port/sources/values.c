// The value of an expression, or failing that, what it is computed from.
#include <string.h>

#include "port/sources/symbols.h"

enum { MOST_STEPS = 2000, DEEPEST_ORIGIN = 64 };

typedef struct {
  const PortFile *file;
  int at, last;
  int *steps;  // left, so that macros which name each other end quickly
} Evaluator;

static bool evaluate(Evaluator *e, int lowest, int64_t *value);

static bool evaluate_all(const PortFile *file, int first, int last, int *steps, int64_t *value) {
  Evaluator e = {file, first, last, steps};
  return first <= last && evaluate(&e, 0, value) && e.at > last;
}

static bool read_number(Text text, int64_t *value) {
  char digits[72], *end;
  size_t size = 0;
  for (size_t i = 0; i < text.size && size + 1 < sizeof digits; i++) {
    if (text.start[i] != '\'') digits[size++] = g_ascii_tolower(text.start[i]);
  }
  digits[size] = '\0';
  bool binary = g_str_has_prefix(digits, "0b");
  *value = (int64_t)g_ascii_strtoull(digits + (binary ? 2 : 0), &end, binary ? 2 : 0);
  return end[strspn(end, "ul")] == '\0';
}

static bool evaluate_name(Evaluator *e, int64_t *value) {
  const Tokens *tokens = e->file->tokens;
  while (token_is(tokens, e->at + 1, "::") && e->at + 2 <= e->last) e->at += 2;
  const Symbol *symbol = symbol_at(e->file, e->at++);
  if (!symbol || symbol->changes || symbol->is_warp_size || symbol->kind == SYMBOL_FUNCTION)
    return false;
  if (!evaluate_all(symbol->file, symbol->first, symbol->last, e->steps, value)) return false;
  // A parameter's default is not certain, but one of 32 is what the wavefront rules look for.
  return symbol->kind != SYMBOL_PARAMETER || *value == 32;
}

static bool evaluate_operand(Evaluator *e, int64_t *value) {
  const Tokens *tokens = e->file->tokens;
  int i = e->at, partner = (int)token_at(tokens, i)->partner;
  if (i > e->last || --*e->steps < 0) return false;
  if (token_at(tokens, i)->kind == TOKEN_NUMBER)
    return read_number(token_text(tokens, e->at++), value);
  if (token_in(tokens, i, "- ~ +")) {
    e->at++;
    if (!evaluate_operand(e, value)) return false;
    if (!token_is(tokens, i, "+")) *value = (int64_t)(~(uint64_t)*value + token_is(tokens, i, "-"));
    return true;
  }
  if (token_is(tokens, i, "(") && partner > i) {
    e->at = partner + 1;
    bool is_cast = token_in(tokens, i + 1, BUILT_IN_TYPES) && !token_is(tokens, i + 2, "(");
    return is_cast ? evaluate_operand(e, value)
                   : evaluate_all(e->file, i + 1, partner - 1, e->steps, value);
  }
  if (token_in(tokens, i, BUILT_IN_TYPES) && token_is(tokens, i + 1, "(")) {
    e->at++;
    return evaluate_operand(e, value);
  }
  return token_is_name(tokens, i) && evaluate_name(e, value);
}

static int precedence(const Tokens *tokens, int i) {
  static const char *const levels[] = {"|", "^", "&", "<< >>", "+ -", "* / %"};
  for (size_t level = 0; level < G_N_ELEMENTS(levels); level++) {
    if (token_in(tokens, i, levels[level])) return (int)level + 1;
  }
  return 0;
}

static bool apply(char operation, int64_t *left, int64_t right) {
  uint64_t a = *left, b = right;
  if ((strchr("/%", operation) && right <= 0) || (strchr("<>", operation) && b > 63)) return false;
  // clang-format off
  switch (operation) {
    case '|': a |= b; break;
    case '^': a ^= b; break;
    case '&': a &= b; break;
    case '<': a <<= b; break;
    case '>': a >>= b; break;
    case '+': a += b; break;
    case '-': a -= b; break;
    case '*': a *= b; break;
    case '/': a = *left / right; break;
    default: a = *left % right; break;
  }
  // clang-format on
  *left = (int64_t)a;
  return true;
}

static bool evaluate(Evaluator *e, int lowest, int64_t *value) {
  if (!evaluate_operand(e, value)) return false;
  for (int level; e->at <= e->last && (level = precedence(e->file->tokens, e->at)) > lowest;) {
    char operation = *token_text(e->file->tokens, e->at++).start;
    int64_t right;
    if (!evaluate(e, level, &right) || !apply(operation, value, right)) return false;
  }
  return true;
}

bool constant_value(const PortFile *file, int first, int last, int64_t *value) {
  int steps = MOST_STEPS;
  return evaluate_all(file, first, last, &steps, value);
}

bool constant_is(const PortFile *file, int first, int last, int64_t wanted) {
  int64_t value;
  return constant_value(file, first, last, &value) && value == wanted;
}

bool names_lanes(Text name) {
  if (text_mentions(name, "lane")) return !text_mentions(name, "plane");
  if (text_in(name, "wid WID")) return true;
  if (!text_mentions(name, "warp")) return false;
  return !text_mentions(name, "image") && !text_mentions(name, "affine") &&
         !text_mentions(name, "warped");
}

bool names_warp_size(Text name) {
  if (text_in(name, "WARP WAVE WAVEFRONT LANES kWarp kWave kLanes")) return true;
  return (text_mentions(name, "warp") || text_mentions(name, "wave")) &&
         (text_mentions(name, "size") || text_mentions(name, "width") ||
          text_mentions(name, "lanes"));
}

static unsigned origin_within(const PortFile *file, int first, int last, int depth);

static unsigned symbol_origin(Symbol *symbol, int depth) {
  if (symbol->is_warp_size) return FROM_WARP_SIZE;
  if (symbol->origin_known || symbol->visiting || depth > DEEPEST_ORIGIN) return symbol->origin;
  symbol->visiting = true;
  Text name = token_text(symbol->file->tokens, symbol->name);
  int64_t value;
  unsigned origin = origin_within(symbol->file, symbol->first, symbol->last, depth + 1);
  if (!symbol->changes && constant_value(symbol->file, symbol->first, symbol->last, &value)) {
    origin |= names_lanes(name) ? FROM_WARP_NAME : 0;
  } else if (symbol->first > symbol->last || symbol->kind == SYMBOL_FUNCTION) {
    // Its value comes from elsewhere, so its name has to tell.
    bool is_lane =
        text_mentions(name, "lane") && names_lanes(name) && !text_mentions(name, "lanes");
    if (is_lane || text_in(name, "tid tx tidx thread thread_id threadId")) origin |= FROM_THREAD;
  }
  symbol->origin_known = true;
  return symbol->origin = origin;
}

static bool divides_by_32(const PortFile *file, int operation) {
  static const struct {
    const char *operations;
    int64_t operand;
  } forms[] = {{"/ %", 32}, {"&", 31}, {">>", 5}};
  for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
    if (!token_in(file->tokens, operation, forms[i].operations)) continue;
    return constant_is(file, operation + 1, token_skip(file->tokens, operation + 1) - 1,
                       forms[i].operand);
  }
  return false;
}

static unsigned origin_within(const PortFile *file, int first, int last, int depth) {
  const Tokens *tokens = file->tokens;
  unsigned origin = 0;
  for (int i = first; i <= last; i++) {
    Symbol *symbol = symbol_at(file, i);
    if (token_is(tokens, i, "[") ||
        (token_is(tokens, i, "(") && text_starts(token_text(tokens, i - 1), "__"))) {
      i = token_skip(tokens, i) - 1;
    } else if (symbol) {
      if (!token_is(tokens, i + 1, "[")) origin |= symbol_origin(symbol, depth);
    } else if (token_in(tokens, i, "threadIdx hipThreadIdx_x thread_rank __lane_id")) {
      origin |= FROM_THREAD;
    } else if (token_in(tokens, i, "blockDim hipBlockDim_x")) {
      origin |= FROM_BLOCK_SIZE;
    } else if (token_is(tokens, i, "warpSize")) {
      origin |= FROM_WARP_SIZE;
    } else if (token_in(tokens, i, "% & / >>")) {
      origin |= (divides_by_32(file, i) ? FROM_32 : 0) |
                (token_in(tokens, i, "% &") ? FROM_REMAINDER : 0);
    }
  }
  return origin;
}

unsigned origin_of(const PortFile *file, int first, int last) {
  return origin_within(file, first, last, 0);
}

int64_t launch_threads(const PortFile *file, const Launch *launch) {
  int first, last;
  if (!launch_argument(file->tokens, launch, 1, &first, &last)) return 0;
  const Symbol *variable = first == last ? symbol_at(file, first) : NULL;
  if (variable && !variable->changes && symbol_declared_with(variable, "dim3") &&
      variable->kind == SYMBOL_VARIABLE) {
    file = variable->file;
    first = variable->first;
    last = variable->last;
  }
  if (token_is(file->tokens, first, "dim3")) first += 2, last--;
  int64_t threads = first <= last, size;
  for (int end; first <= last; first = end + 1) {
    end = MIN(token_find(file->tokens, first, ","), last + 1);
    if (!constant_value(file, first, end - 1, &size) || size < 1 || size > 1024 || threads > 1024)
      return 0;
    threads *= size;
  }
  return threads;
}
