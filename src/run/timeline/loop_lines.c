#include "run/timeline/loop_lines.h"

#include "run/symbols/known_code.h"
#include "run/timeline/source_loops.h"

uint32_t loop_around(const CallTree *tree, uint32_t id, Frame *header) {
  for (; id; id = call_node(tree, id)->parent) {
    *header = call_node_frame(tree, id);
    header->line = header->owner != OWNER_RUNTIME ? source_loop_around(header).header : 0;
    if (header->line) return id;
  }
  *header = (Frame){0};
  return 0;
}

static bool is_alone_in_loop(const CallTree *tree, uint32_t id, Frame header) {
  Frame other;
  for (guint i = 0; i < tree->counted->len; i++) {
    if (call_tree_counted(tree, i) != id &&
        call_node(tree, call_tree_counted(tree, i))->parent == call_node(tree, id)->parent &&
        loop_around(tree, call_tree_counted(tree, i), &other) && other.path == header.path &&
        other.line == header.line)
      return false;
  }
  return true;
}

// A function such as map() calls back without a frame of its own.
static Frame place_without_loop(const CallTree *tree, const Level *level) {
  uint32_t site = call_node(tree, level->earliest)->site;
  const Folding *folding = tree->foldings ? &tree->foldings[site] : NULL;
  if (folding && folding->deeper)
    return site_frame(tree->process, process_site(tree->process, folding->deeper), folding->call);
  Frame own = call_node_frame(tree, level->top);
  Frame caller = call_node_frame(tree, call_node(tree, level->top)->parent);
  bool called_back = own.owner == OWNER_USER && caller.owner == OWNER_USER &&
                     source_code(&own, own.line) && source_maps(&caller);
  return called_back ? caller : *site_place(tree->process, site);
}

// Rather than the turns of a loop around it.
static bool counts_recursion(const CallTree *tree, const Level *level) {
  uint32_t site = call_node(tree, level->earliest)->site;
  return tree->foldings && tree->foldings[site].deeper &&
         call_node(tree, tree->last_leaves[site])->count <= level->highest;
}

// A call that is alone in an inner loop is entered anew only after the calls beside that loop. If
// no loop of their function holds them all, it is the function that is called again.
uint32_t level_loop(const CallTree *tree, const Level *level, Frame *header) {
  uint32_t id = loop_around(tree, level->top, header);
  if (id != level->top && counts_recursion(tree, level)) id = header->line = 0;
  if (id != level->top) return id;
  const CallNode *top = call_node(tree, id);
  bool alone = is_alone_in_loop(tree, id, *header);
  for (guint i = 0; i < tree->counted->len; i++) {
    const CallNode *node = call_node(tree, call_tree_counted(tree, i));
    bool takes_turns = (node->count == top->count || (alone && node->count > top->count)) &&
                       node->first < top->last && top->first < node->last;
    if (node->parent != top->parent || !takes_turns) continue;
    Frame other = call_node_frame(tree, call_tree_counted(tree, i));
    if (other.path != header->path || (other.python && other.function != header->function))
      continue;
    header->line = source_loop_holding(*header, other.line);
    if (!header->line) return loop_around(tree, top->parent, header);
  }
  return id;
}

Frame level_place(const CallTree *tree, const Level *level) {
  Frame header;
  return level_loop(tree, level, &header) ? header : place_without_loop(tree, level);
}

uint32_t branch_to(const CallTree *tree, uint32_t node, uint32_t other) {
  while (!call_node_is_under(tree, other, call_node(tree, node)->parent))
    node = call_node(tree, node)->parent;
  return node;
}

bool branch_evaluates(const CallTree *tree, uint32_t id, uint32_t other) {
  uint32_t branch = branch_to(tree, id, other);
  for (; id != call_node(tree, branch)->parent; id = call_node(tree, id)->parent) {
    Frame frame = call_node_frame(tree, id);
    if (frame.owner == OWNER_RUNTIME || (call_node(tree, id)->traits & CODE_MODEL)) continue;
    if (source_loop_around(&frame).periodic || source_is_in_evaluation(&frame)) return true;
  }
  return false;
}
