#include "port/sources/constructs.h"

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
