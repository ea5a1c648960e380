// wave-sync: lanes that talk through memory with no barrier, and lanes that spin on each other.
#include "port/scan/body.h"

enum { ACCESSES_REMEMBERED = 8 };

static void report(const Body *body, const Node *node, const char *message, const char *hint) {
  Risk *risk =
      body_report(body, "wave-sync", SEVERITY_WARNING, node->first, node->last, message, hint);
  risk->fixable = false;
}

static bool has_barrier(const Body *body, int first, int last) {
  for (int i = first; i <= last; i++) {
    Text name = token_text(body->tokens, i);
    if (!token_is_name(body->tokens, i)) continue;
    if (text_mentions(name, "sync") || text_mentions(name, "barrier")) return true;
    const Body *callee = body_callee(body, i);
    if (callee && callee->below & HAS_BARRIER) return true;
  }
  return false;
}

static bool is_written(const Node *access) {
  const Node *user = node_parent(access);
  return user && user->kind == NODE_ASSIGNMENT && node_child(user, 0) == access;
}

static Text node_source(const Body *body, const Node *node) {
  return tokens_text(body->tokens, node->first, node->last);
}

// Whether the read can see another lane's write with no barrier between the two.
static bool reads_unordered(const Body *body, const Node *write, const Node *read) {
  if (symbol_at(body->file, read->first) != symbol_at(body->file, write->first) ||
      text_equal(node_source(body, read), node_source(body, write))) {
    return false;
  }
  const Node *assignment = node_parent(write);
  if (read->first > assignment->last) return !has_barrier(body, assignment->last, read->first);
  const Node *loop = node_enclosing(write, NODE_FOR) ?: node_enclosing(write, NODE_WHILE);
  return loop && !has_barrier(body, loop->first, loop->last);
}

static bool relies_on_lockstep(const Body *body, const Node *write) {
  const Symbol *array = symbol_at(body->file, write->first);
  unsigned index = origin_of(body->file, write->first + 2, write->last - 1) |
                   node_origin(body, node_child(write, -1) + 1);
  if (!(index & FROM_THREAD) && !(array && array->kind == SYMBOL_PARAMETER)) return false;
  if (symbol_declared_with(array, "volatile")) return true;
  return symbol_declared_with(array, "__shared__") &&
         (index & (FROM_32 | FROM_WARP_SIZE) || node_in_first_warp(body, write));
}

// s[t] += s[t + 16], where the steps that have no barrier start.
static void check_first_step(const Body *body, const Node *write) {
  const Node *assignment = node_parent(write);
  FOR_NODES(sum, assignment) {
    if (!node_operator_in(body, sum, "+ ^") || node_parent(sum)->kind != NODE_INDEX) continue;
    if (!node_equals(body, node_child(sum, 1), 16) && !node_equals(body, node_child(sum, 1), 32))
      continue;
    body_report(body, "wave-reduction", SEVERITY_WARNING, sum->first, sum->last,
                "these steps are written for 32 lanes, but the code around them uses warpSize",
                "Keep 32 in the tests and indices around them, or start from warpSize.");
  }
}

static void check_exchanges(const Body *body) {
  const Node *writes[ACCESSES_REMEMBERED] = {0};
  size_t count = 0;
  bool reported = false;
  FOR_NODES(access, body->nodes) {
    if (access->kind != NODE_SUBSCRIPT || node_parent(access)->kind == NODE_SUBSCRIPT) continue;
    if (is_written(access)) {
      if (node_child(access, -1) && node_child(access, -1)->size > 1 &&
          relies_on_lockstep(body, access)) {
        writes[count++ % ACCESSES_REMEMBERED] = access;
      }
      continue;
    }
    for (size_t i = 0; i < MIN(count, ACCESSES_REMEMBERED); i++) {
      if (!reads_unordered(body, writes[i], access)) continue;
      if (!reported && body->around & USES_WARP_SIZE) check_first_step(body, writes[i]);
      reported = true;
      report(body, access,
             "this reads another lane's write with no barrier, and relies on the warp moving in "
             "lockstep",
             "Put a barrier between the write and the read (warp32_sync() in ported code), or use "
             "shuffles.");
      break;
    }
  }
}

// while (atomicCAS(lock, 0, 1)) {}
static void check_spin(const Body *body, const Node *loop) {
  const Node *test = node_child(loop, 0), *statement = node_child(loop, 1);
  if (!statement || test->kind != NODE_PARENTHESES || statement->last - statement->first > 6)
    return;
  for (int i = test->first; i <= test->last; i++) {
    const Symbol *symbol = symbol_at(body->file, i);
    if (!token_in(body->tokens, i, "atomicCAS atomicExch") &&
        !(symbol_declared_with(symbol, "volatile") && symbol_declared_with(symbol, "__shared__"))) {
      continue;
    }
    report(body, test,
           "on AMD this never ends if the thread that it waits for is in the same wavefront",
           "Do the work inside the loop, in the branch that wins the lock; or wait with "
           "__syncthreads().");
    return;
  }
}

void check_barriers(const Body *body) {
  check_exchanges(body);
  FOR_NODES(loop, body->nodes) {
    if (loop->kind == NODE_WHILE) check_spin(body, loop);
  }
}
