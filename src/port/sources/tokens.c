#include "port/sources/tokens.h"

#include <string.h>

typedef struct {
  const char *text;
  size_t size, at;
  uint32_t directive, directives;
  bool line_is_empty;
} Lexer;

static char peek(const Lexer *lexer, size_t ahead) {
  return lexer->at + ahead < lexer->size ? lexer->text[lexer->at + ahead] : '\0';
}

static bool is_name_byte(char c) {
  return g_ascii_isalnum(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static void skip_past(Lexer *lexer, const char *mark, size_t size) {
  const char *found = memmem(lexer->text + lexer->at, lexer->size - lexer->at, mark, size);
  lexer->at = found ? (size_t)(found - lexer->text) + size : lexer->size;
}

static bool skip_continuation(Lexer *lexer) {
  if (peek(lexer, 0) != '\\') return false;
  size_t length = peek(lexer, 1) == '\r' ? 2 : 1;
  if (peek(lexer, length) != '\n') return false;
  lexer->at += length + 1;
  return true;
}

static void skip_blanks(Lexer *lexer) {
  while (lexer->at < lexer->size) {
    char c = peek(lexer, 0);
    if (c == '\n') {
      lexer->directive = 0;
      lexer->line_is_empty = true;
    }
    if (g_ascii_isspace(c)) {
      lexer->at++;
    } else if (c == '/' && peek(lexer, 1) == '*') {
      lexer->at += 2;
      skip_past(lexer, "*/", 2);
    } else if (c == '/' && peek(lexer, 1) == '/') {
      while (lexer->at < lexer->size && peek(lexer, 0) != '\n') {
        if (!skip_continuation(lexer)) lexer->at++;
      }
    } else if (!skip_continuation(lexer)) {
      return;
    }
  }
}

// An unclosed quote ends with its line, as prose under `#if 0` needs.
static void skip_quoted(Lexer *lexer, char closing, bool escapes) {
  for (lexer->at++; lexer->at < lexer->size && peek(lexer, 0) != '\n';) {
    if (skip_continuation(lexer)) continue;
    char c = lexer->text[lexer->at++];
    if (c == closing) return;
    if (c == '\\' && escapes && lexer->at < lexer->size) lexer->at++;
  }
}

static void skip_raw_string(Lexer *lexer) {
  char closing[20] = ")";
  size_t size = 1;
  for (lexer->at++; size < 18 && lexer->at < lexer->size && peek(lexer, 0) != '('; lexer->at++) {
    closing[size++] = peek(lexer, 0);
  }
  closing[size++] = '"';
  skip_past(lexer, closing, size);
}

static TokenKind read_name(Lexer *lexer) {
  size_t start = lexer->at;
  while (is_name_byte(peek(lexer, 0))) lexer->at++;
  Text name = {lexer->text + start, lexer->at - start};
  if (peek(lexer, 0) != '"' || !text_in(name, "R LR uR UR u8R")) return TOKEN_NAME;
  skip_raw_string(lexer);
  return TOKEN_STRING;
}

static TokenKind read_token(Lexer *lexer, bool after_include) {
  char c = peek(lexer, 0);
  if (after_include && (c == '<' || c == '"')) {
    skip_quoted(lexer, c == '<' ? '>' : '"', false);
    return TOKEN_HEADER;
  }
  if (c == '"' || c == '\'') {
    skip_quoted(lexer, c, true);
    return TOKEN_STRING;
  }
  if (g_ascii_isdigit(c)) {
    while (is_name_byte(peek(lexer, 0)) || peek(lexer, 0) == '.' ||
           (peek(lexer, 0) == '\'' && is_name_byte(peek(lexer, 1)))) {
      lexer->at++;
    }
    return TOKEN_NUMBER;
  }
  if (is_name_byte(c)) return read_name(lexer);
  char next = peek(lexer, 1);
  bool doubled = c == next && c && strchr("<>:&|+-=#", c);
  bool paired = (next == '=' && c && strchr("<>!+-*/%&|^", c)) || (c == '-' && next == '>');
  lexer->at += doubled || paired ? 2 : 1;
  return TOKEN_PUNCTUATION;
}

// Brackets pair within the code, or within one directive. One that is left over pairs with itself.
static void pair_brackets(Tokens *tokens) {
  g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(int));
  for (int i = 0; i < tokens->count; i++) {
    Token *token = &tokens->items[i];
    char c = tokens->source.start[token->start];
    if (token->kind != TOKEN_PUNCTUATION || !c || !strchr("([{)]}", c)) continue;
    Token *top = NULL;
    for (; open->len; open->len--, top = NULL) {
      top = &tokens->items[g_array_index(open, int, open->len - 1)];
      if (!top->directive || top->directive == token->directive) break;
    }
    if (strchr("([{", c)) {
      g_array_append_val(open, i);
      tokens->depth = MAX(tokens->depth, (int)open->len);
    } else if (top && top->directive == token->directive) {
      token->partner = top->partner;
      top->partner = i;
      open->len--;
    }
  }
}

Tokens *tokens_new(Text source) {
  Lexer lexer = {source.start, source.size, .line_is_empty = true};
  if (text_starts(source, "\xEF\xBB\xBF")) lexer.at = 3;
  GArray *items = g_array_sized_new(FALSE, FALSE, sizeof(Token), source.size / 6 + 1);
  bool after_include = false;
  for (skip_blanks(&lexer); lexer.at < lexer.size; skip_blanks(&lexer)) {
    if (lexer.line_is_empty && peek(&lexer, 0) == '#') lexer.directive = ++lexer.directives;
    lexer.line_is_empty = false;
    Token token = {.start = lexer.at, .directive = lexer.directive, .partner = items->len};
    token.kind = read_token(&lexer, after_include && lexer.directive);
    token.end = lexer.at;
    Text text = {source.start + token.start, token.end - token.start};
    after_include = lexer.directive && text_is(text, "include");
    g_array_append_val(items, token);
  }
  Tokens *tokens = g_new0(Tokens, 1);
  tokens->source = source;
  tokens->count = (int)items->len;
  tokens->items = (Token *)(void *)g_array_free(items, FALSE);
  pair_brackets(tokens);
  return tokens;
}

void tokens_free(Tokens *tokens) {
  if (tokens) g_free(tokens->items);
  g_free(tokens);
}

const Token *token_at(const Tokens *tokens, int i) {
  static const Token none = {.kind = TOKEN_END};
  return i >= 0 && i < tokens->count ? &tokens->items[i] : &none;
}

Text token_text(const Tokens *tokens, int i) {
  return tokens_text(tokens, i, i);
}

char *token_dup(const Tokens *tokens, int i) {
  return text_dup(token_text(tokens, i));
}

bool token_is(const Tokens *tokens, int i, const char *word) {
  Text text = token_text(tokens, i);
  return text.size && text.start[0] == word[0] && text_is(text, word);
}

bool token_is_name(const Tokens *tokens, int i) {
  return token_at(tokens, i)->kind == TOKEN_NAME;
}

bool token_in(const Tokens *tokens, int i, const char *words) {
  return text_in(token_text(tokens, i), words);
}

Text tokens_text(const Tokens *tokens, int first, int last) {
  uint32_t start = token_at(tokens, first)->start, end = token_at(tokens, last)->end;
  return (Text){tokens->source.start + start, end > start ? end - start : 0};
}

int token_from(const Tokens *tokens, size_t byte) {
  int low = 0, high = tokens->count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (tokens->items[middle].start < byte) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

int token_skip(const Tokens *tokens, int i) {
  return MAX(i, (int)token_at(tokens, i)->partner) + 1;
}

int token_find(const Tokens *tokens, int i, const char *words) {
  uint32_t directive = token_at(tokens, i)->directive;
  for (; i >= 0 && i < tokens->count; i = token_skip(tokens, i)) {
    const Token *token = &tokens->items[i];
    if (token->directive != directive) {
      if (directive) break;
    } else if ((int)token->partner < i || token_in(tokens, i, words)) {
      break;
    }
  }
  return i;
}

bool token_opens_directive(const Tokens *tokens, int i, const char *words) {
  uint32_t directive = token_at(tokens, i)->directive;
  return directive && token_at(tokens, i - 1)->directive != directive &&
         token_in(tokens, i + 1, words);
}

bool token_is_pasted(const Tokens *tokens, int i) {
  Text next = token_text(tokens, i + 1);
  return token_at(tokens, i)->directive && next.size && next.start[0] == '#' &&
         next.start[1] == '#';
}

bool token_is_member(const Tokens *tokens, int i) {
  return token_is(tokens, i - 1, ".") || token_is(tokens, i - 1, "->");
}

bool text_in(Text text, const char *words) {
  for (const char *at = words; text.size && *text.start && (at = strchr(at, *text.start)); at++) {
    if ((at == words || at[-1] == ' ') && strcspn(at, " ") == text.size &&
        memcmp(at, text.start, text.size) == 0) {
      return true;
    }
  }
  return false;
}

bool text_equal(Text a, Text b) {
  return a.size == b.size && memcmp(a.start, b.start, a.size) == 0;
}

bool text_starts(Text text, const char *prefix) {
  size_t size = strlen(prefix);
  return text.size >= size && memcmp(text.start, prefix, size) == 0;
}

bool text_mentions(Text text, const char *part) {
  size_t size = strlen(part);
  for (size_t i = 0; i + size <= text.size; i++) {
    if ((text.start[i] | 0x20) == (part[0] | 0x20) &&
        g_ascii_strncasecmp(text.start + i, part, size) == 0) {
      return true;
    }
  }
  return false;
}

char *text_dup(Text text) {
  return g_strndup(text.start, text.size);
}

Text text_of(const char *string) {
  return (Text){string, strlen(string)};
}
