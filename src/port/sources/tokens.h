// C and CUDA source as tokens. Translation works on these, because it must also reach macro bodies
// and code that does not parse. Comments and white space give no token.
#pragma once

#include "syntax/parse.h"

typedef enum {
  TOKEN_END,
  TOKEN_NAME,
  TOKEN_NUMBER,
  TOKEN_STRING,  // or a character
  TOKEN_HEADER,  // the <name> or "name" of an #include, with its quotes
  TOKEN_PUNCTUATION,
} TokenKind;

typedef struct {
  uint32_t start, end;  // bytes
  uint32_t directive;   // 0 in code; otherwise the same number for each token of one directive
  uint32_t partner;     // for a bracket, the index of the other one; else its own
  TokenKind kind;
} Token;

// Indices outside [0, count) are allowed everywhere, and give an empty TOKEN_END.
typedef struct {
  Text source;  // borrowed
  Token *items;
  int count;
  int depth;  // of the deepest bracket
} Tokens;

Tokens *tokens_new(Text source);
void tokens_free(Tokens *tokens);

const Token *token_at(const Tokens *tokens, int i);
Text token_text(const Tokens *tokens, int i);
char *token_dup(const Tokens *tokens, int i);
bool token_is(const Tokens *tokens, int i, const char *word);
bool token_is_name(const Tokens *tokens, int i);
// `words` is separated by spaces.
bool token_in(const Tokens *tokens, int i, const char *words);
// From the start of `first` to the end of `last`.
Text tokens_text(const Tokens *tokens, int first, int last);
// The first token that starts at or after the byte.
int token_from(const Tokens *tokens, size_t byte);
// The next token, or the one after the group if `i` opens a bracket.
int token_skip(const Tokens *tokens, int i);
// The first of `words` from `i` on and outside brackets. Stops at a bracket that closes, and at the
// end of the text or of the directive, and returns that place.
int token_find(const Tokens *tokens, int i, const char *words);
// Whether `i` is the # that opens one of the directives in `words`.
bool token_opens_directive(const Tokens *tokens, int i, const char *words);
// Whether ## follows it.
bool token_is_pasted(const Tokens *tokens, int i);
// Whether the name at `i` follows . or ->
bool token_is_member(const Tokens *tokens, int i);

bool text_in(Text text, const char *words);
bool text_equal(Text a, Text b);
bool text_starts(Text text, const char *prefix);
// Ignores the case of the text; `part` is in lower case.
bool text_mentions(Text text, const char *part);
char *text_dup(Text text);
Text text_of(const char *string);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tokens, tokens_free)
