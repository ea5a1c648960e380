// Between two calls a new turn has begun if the program went back, or over to another branch or
// function, where no other loop could have taken it. A framework's loops are unknown, so its frames
// show no turn.
#include "run/timeline/turns.h"

#include "run/timeline/source_loops.h"

typedef struct {
  const CallTree *tree;
  uint32_t caller;  // the node whose children are the lines of the loop's function
  Frame header;
  int last_line;
  bool conditional;  // the node is in a branch
} Circuit;

static Circuit circuit_around(const CallTree *tree, uint32_t id) {
  Circuit circuit = {.tree = tree};
  for (; id && !circuit.header.line; id = call_node(tree, id)->parent) {
    Frame frame = call_node_frame(tree, id);
    if (!frame.line) continue;
    if (frame.owner == OWNER_RUNTIME) break;
    SourceLoop loop = source_loop_around(&frame);
    circuit.conditional |= loop.conditional;
    circuit.caller = call_node(tree, id)->parent;
    circuit.header = frame;
    circuit.header.line = loop.header;
  }
  if (circuit.header.line)
    circuit.last_line = source_loop_end(&circuit.header, circuit.header.line);
  return circuit;
}

// Python calls its special methods in pairs from one place.
static bool are_rivals(const Frame *a, const Frame *b) {
  return a->function && b->function && (a->function != b->function || a->path != b->path) &&
         !g_str_has_prefix(a->function, "__") && !g_str_has_prefix(b->function, "__");
}

// Another function is called from the same place, or an earlier line ends its turn.
static bool has_alternative(const Circuit *circuit, uint32_t id) {
  const CallTree *tree = circuit->tree;
  uint32_t parent = call_node(tree, id)->parent;
  Frame own = call_node_frame(tree, id);
  for (guint i = 0; own.line && i < tree->counted->len; i++) {
    uint32_t other = call_tree_counted(tree, i);
    if (call_node(tree, other)->parent != parent) continue;
    Frame frame = call_node_frame(tree, other);
    bool is_earlier = frame.line > circuit->header.line && frame.line < own.line;
    if (parent != circuit->caller ? are_rivals(&own, &frame)
                                  : is_earlier && source_lines_exclude(&own, frame.line, own.line))
      return true;
  }
  return false;
}

bool turns_may_skip(const CallTree *tree, uint32_t id) {
  Circuit circuit = circuit_around(tree, id);
  for (; circuit.last_line && id != circuit.caller; id = call_node(tree, id)->parent)
    if (circuit.conditional || has_alternative(&circuit, id)) return true;
  return false;
}

// The ancestor of the node, or the node, whose parent is `above`; or 0.
static uint32_t child_towards(const CallTree *tree, uint32_t above, uint32_t id) {
  while (id && call_node(tree, id)->parent != above) id = call_node(tree, id)->parent;
  return id;
}

static bool is_inside(const Circuit *circuit, uint32_t leaf) {
  Frame frame = call_node_frame(circuit->tree, child_towards(circuit->tree, circuit->caller, leaf));
  return frame.path == circuit->header.path && frame.line >= circuit->header.line &&
         frame.line <= circuit->last_line;
}

// Whether no loop but the circuit is around the frames from this node up.
static bool runs_once_a_turn(const Circuit *circuit, uint32_t id) {
  for (; id != circuit->caller; id = call_node(circuit->tree, id)->parent) {
    const CallNode *node = call_node(circuit->tree, id);
    Frame frame = call_node_frame(circuit->tree, id);
    if (node->kind != NODE_FRAME) continue;
    if (frame.owner == OWNER_RUNTIME || !source_code(&frame, frame.line) ||
        source_loop_around(&frame).header !=
            (node->parent == circuit->caller ? circuit->header.line : 0))
      return false;
  }
  return true;
}

// Below Python, a native loop would not show. But one that makes nothing except the same launch is
// rare, and a line that launches one kernel is common.
static bool is_lone_launch(const Circuit *circuit, uint32_t leaf) {
  const CallTree *tree = circuit->tree;
  uint32_t line = leaf;
  while (line && call_node(tree, line)->kind != NODE_FRAME) line = call_node(tree, line)->parent;
  for (uint32_t id = line; id < tree->nodes->len; id++)
    if (id != leaf && call_node(tree, id)->kind == NODE_LEAF && call_node_is_under(tree, id, line))
      return false;
  return call_node(tree, leaf)->weight;
}

static bool starts_turn(const Circuit *circuit, uint32_t before, uint32_t leaf) {
  const CallTree *tree = circuit->tree;
  uint32_t shared = leaf;
  while (!call_node_is_under(tree, before, shared)) shared = call_node(tree, shared)->parent;
  if (!runs_once_a_turn(circuit, shared)) return false;
  if (before == leaf) return is_lone_launch(circuit, leaf);
  Frame from = call_node_frame(tree, child_towards(tree, shared, before));
  Frame to = call_node_frame(tree, child_towards(tree, shared, leaf));
  if (!from.line || !to.line || MIN(from.owner, to.owner) == OWNER_RUNTIME) return false;
  if (from.path != to.path || (from.python && from.function != to.function))
    return are_rivals(&from, &to);
  if (source_loop_holding(from, to.line) != (shared == circuit->caller ? circuit->header.line : 0))
    return false;
  return are_rivals(&from, &to) || source_goes_back(&from, &to) ||
         source_lines_exclude(&to, from.line, to.line);
}

uint32_t turns_mark(const CallTree *tree, uint32_t node, uint32_t first, uint32_t end,
                    GArray *starts) {
  enum { UNKNOWN, NO, YES };
  Circuit circuit = circuit_around(tree, node);
  g_autofree uint8_t *inside = g_new0(uint8_t, tree->nodes->len);
  g_autoptr(GHashTable) verdicts = g_hash_table_new(NULL, NULL);
  uint32_t entry = end, last = end;
  for (uint32_t event = first; circuit.last_line && event < end; event++) {
    uint32_t leaf = tree->leaves[event];
    if (!leaf || (last < end && tree->threads[event] != tree->threads[last])) continue;
    if (!inside[leaf]) inside[leaf] = is_inside(&circuit, leaf) ? YES : NO;
    if (inside[leaf] == NO) continue;
    if (last < end) {
      void *pair = GSIZE_TO_POINTER((uint64_t)tree->leaves[last] << 32 | leaf);
      int verdict = GPOINTER_TO_INT(g_hash_table_lookup(verdicts, pair));
      if (!verdict) {
        verdict = starts_turn(&circuit, tree->leaves[last], leaf) ? YES : NO;
        g_hash_table_insert(verdicts, pair, GINT_TO_POINTER(verdict));
      }
      // Calls that don't count lead up to the next one that does.
      uint32_t start = event;
      while (!tree->leaves[start - 1]) start--;
      if (verdict == YES) g_array_append_val(starts, start);
    }
    entry = MIN(entry, last = event);
  }
  return entry;
}
