#include "port/sources/constructs.h"

#include <string.h>

enum { LONGEST_HEAD = 400 };  // tokens searched for the parts of one construct

// The < that matches the > or >> at `i`.
static int template_start(const Tokens *tokens, int i) {
  for (int depth = 0, limit = MAX(i - LONGEST_HEAD, 0); i > limit; i--) {
    i = MIN(i, (int)token_at(tokens, i)->partner);
    depth += token_is(tokens, i, ">") + 2 * token_is(tokens, i, ">>") - token_is(tokens, i, "<");
    if (depth <= 0) break;
  }
  return i;
}

static void find_callee(const Tokens *tokens, Launch *launch) {
  launch->name = -1;
  launch->callee = launch->open;
  for (int i = launch->open - 1; i >= 0; i--) {
    if (token_in(tokens, i, "> >>")) {
      i = template_start(tokens, i);
    } else if (token_in(tokens, i, ") ]")) {
      launch->callee = i = MIN(i, (int)token_at(tokens, i)->partner);
      if (token_is(tokens, i, "(")) return;
    } else if (token_is_name(tokens, i) && !token_in(tokens, i, "else do return")) {
      if (launch->name < 0) launch->name = i;
      launch->callee = i;
      if (!token_in(tokens, i - 1, ":: . ->")) return;
      launch->callee = --i;
      if (token_is(tokens, i - 1, ")")) return;
    } else {
      return;
    }
  }
}

bool launch_at(const Tokens *tokens, int i, Launch *launch) {
  if (!token_is(tokens, i, "<<") || !token_is(tokens, i + 1, "<") ||
      token_is(tokens, i - 1, "operator")) {
    return false;
  }
  for (int at = i + 2; at < i + LONGEST_HEAD; at = token_skip(tokens, at)) {
    bool closes = (token_is(tokens, at, ">>") && token_is(tokens, at + 1, ">")) ||
                  (token_is(tokens, at, ">") && token_is(tokens, at + 1, ">>"));
    if (!closes || token_in(tokens, at + 2, "> >>")) continue;
    *launch = (Launch){.open = i, .close = at, .end = at + 1};
    if (token_is(tokens, at + 2, "(")) launch->end = (int)token_at(tokens, at + 2)->partner;
    find_callee(tokens, launch);
    return true;
  }
  return false;
}

bool launch_argument(const Tokens *tokens, const Launch *launch, int index, int *first, int *last) {
  *first = launch->open + 2;
  for (int at = *first; at <= launch->close; at = token_skip(tokens, at)) {
    if (at < launch->close && !token_is(tokens, at, ",")) continue;
    *last = at - 1;
    if (index-- == 0) return *first <= *last;
    *first = at + 1;
  }
  return false;
}

bool kernel_at(const Tokens *tokens, int i, Kernel *kernel) {
  if (!token_is(tokens, i, "__global__")) return false;
  *kernel = (Kernel){-1, -1, -1};
  int before = i - 1;
  while (token_in(tokens, before, "static inline void")) before--;
  before = (int)token_at(tokens, before)->partner - 1;
  if (token_is(tokens, before, "__launch_bounds__")) kernel->bounds = before;

  int at = i + 1;
  for (; at < i + LONGEST_HEAD && !token_in(tokens, at, "{ ;"); at = token_skip(tokens, at)) {
    if (token_is(tokens, at, "__launch_bounds__")) {
      kernel->bounds = at;
    } else if (kernel->name < 0 && token_is_name(tokens, at) && token_in(tokens, at + 1, "( <") &&
               !token_in(tokens, at, "__attribute__ __cluster_dims__ __maxnreg__")) {
      kernel->name = at;
    }
  }
  if (token_is(tokens, at, "{")) kernel->body = at;
  return kernel->name >= 0;
}

// PTX's opcodes carry dotted suffixes, as in mov.u32.
static bool reads_as_ptx(Text code) {
  g_autofree char *text = text_dup(code);
  return g_regex_match_simple(
      "^(\"|\\s|\\\\[nt])*(\\{|\\.reg|@|[a-z][a-z0-9]*\\.[a-zA-Z]|trap;|exit;)", text, G_REGEX_RAW,
      0);
}

static const char *lane_register(Text code) {
  static const char *const names[] = {"laneid",      "lanemask_lt", "lanemask_le",
                                      "lanemask_gt", "lanemask_ge", "lanemask_eq"};
  g_autofree char *text = text_dup(code);
  const char *only_a_move = "^\"\\s*mov\\.[usb]32\\s+%0\\s*,\\s*%%?lane\\w+\\s*;(\\s|\\\\[nt])*\"$";
  if (!g_regex_match_simple(only_a_move, text, G_REGEX_RAW, 0)) return NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    if (strstr(text, names[i])) return names[i];
  }
  return NULL;
}

bool ptx_at(const Tokens *tokens, int i, Ptx *ptx) {
  if (!token_in(tokens, i, "asm __asm__ __asm")) return false;
  int open = i + 1 + token_in(tokens, i + 1, "volatile __volatile__");
  int last = open;
  while (token_at(tokens, last + 1)->kind == TOKEN_STRING) last++;
  Text code = tokens_text(tokens, open + 1, last);
  if (!token_is(tokens, open, "(") || last == open || !reads_as_ptx(code)) return false;
  *ptx = (Ptx){.end = (int)token_at(tokens, open)->partner};
  int output = last + 3;  // : "=r" (
  if (token_is(tokens, last + 1, ":") && token_is(tokens, output, "(")) {
    ptx->lane = lane_register(code);
    ptx->output = tokens_text(tokens, output + 1, (int)token_at(tokens, output)->partner - 1);
  }
  return true;
}
