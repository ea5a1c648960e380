// Nodes are visited in dependency order, a child graph's in the place of the node that holds it. A
// node continues the lane of a predecessor that has no successor yet, or starts a new one, and is
// checked like any other work.
// NOLINTBEGIN(misc-no-recursion): graph.c limits the depth
#include "run/rules/race/graph_nodes.h"

enum { MAX_BRANCHES = 64 };

typedef struct {
  GHashTable *disabled;
  guint disabled_met;
  GraphContents *contents;
  History *history;  // or NULL
  uint32_t ticks[MAX_BRANCHES], lanes;
} Walk;

static void collide(void *data, const Access *earlier, const Access *later, bool certain) {
  bool is_sure = accesses_surely_race(earlier, later, certain);
  hazards_add(data, (Hazard){.kind = HAZARD_UNORDERED,
                             .severity = is_sure ? SEVERITY_ERROR : SEVERITY_WARNING,
                             .earlier = *earlier,
                             .later = *later});
}

// Any lane that the node has seen to its end will do. Past MAX_BRANCHES, a node is not checked.
static Epoch next_epoch(Walk *walk, const Clock *clock) {
  uint32_t lane = 0;
  while (lane < walk->lanes &&
         !clock_covers(clock, (Epoch){lane, walk->ticks[lane]}, VIEW_PRACTICE))
    lane++;
  walk->contents->has_gaps |= lane == MAX_BRANCHES;
  if (lane == MAX_BRANCHES || !walk->history) return (Epoch){0};
  walk->lanes = MAX(walk->lanes, lane + 1);
  return (Epoch){lane, ++walk->ticks[lane]};
}

static void visit_graph(Walk *walk, const Graph *graph, Clock *clock);

// `clock` is what is done before the node, and then after it.
static void visit_node(Walk *walk, const Node *node, Clock *clock) {
  if (g_hash_table_contains(walk->disabled, GSIZE_TO_POINTER(node->handle))) {
    walk->disabled_met++;
    return;
  }
  walk->contents->has_gaps |= node->is_unknown;
  if (node->child) visit_graph(walk, node->child, clock);
  if (!node->footprint && !node->ranges) return;
  Epoch epoch = next_epoch(walk, clock);
  if (node->footprint) g_ptr_array_add(walk->contents->kernels, footprint_ref(node->footprint));
  if (node->footprint && epoch.tick) {
    Launch launch = {.footprint = node->footprint, .epoch = epoch, .origin = node->origin};
    history_add_launch(walk->history, launch, clock);
  }
  for (guint i = 0; node->ranges && i < node->ranges->len; i++) {
    Access access = g_array_index(node->ranges, Access, i);
    g_array_append_val(walk->contents->ranges, access);
    access.epoch = epoch;
    access.origin = node->origin;
    if (epoch.tick) history_add(walk->history, &access, clock);
  }
  if (epoch.tick) clock_set(clock, epoch);
}

static int earlier_node_first(const void *a, const void *b) {
  return (a > b) - (a < b);
}

static void visit_graph(Walk *walk, const Graph *graph, Clock *clock) {
  const Node *nodes = (const Node *)graph->nodes->data;
  g_autoptr(GTree) ready = g_tree_new(earlier_node_first);
  g_autofree Clock *clocks = g_new0(Clock, graph->nodes->len);
  g_autofree uint32_t *arrived = g_new0(uint32_t, graph->nodes->len);
  for (guint i = 0; i < graph->nodes->len; i++) {
    if (nodes[i].predecessors) continue;
    clock_assign(&clocks[i], clock);
    g_tree_insert(ready, GUINT_TO_POINTER(i), NULL);
  }
  for (GTreeNode *first; (first = g_tree_node_first(ready));) {
    guint at = GPOINTER_TO_UINT(g_tree_node_key(first));
    g_tree_remove(ready, GUINT_TO_POINTER(at));
    visit_node(walk, &nodes[at], &clocks[at]);
    if (!nodes[at].successors) clock_join(clock, &clocks[at], VIEW_UNSTALLED);
    for (const GSList *edge = nodes[at].successors; edge; edge = edge->next) {
      guint next = GPOINTER_TO_UINT(edge->data);
      clock_join(&clocks[next], &clocks[at], VIEW_UNSTALLED);
      if (++arrived[next] == nodes[next].predecessors) g_tree_insert(ready, edge->data, NULL);
    }
    clock_clear(&clocks[at]);
  }
  for (guint i = 0; i < graph->nodes->len; i++) clock_clear(&clocks[i]);  // those on a cycle
}

GraphContents *graph_walk(const Graph *graph, GHashTable *disabled, Hazards *hazards) {
  static const Clock nothing;
  Walk walk = {.disabled = disabled, .contents = graph_contents_new()};
  if (hazards) walk.history = history_new(&nothing, NULL, collide, hazards);
  Clock clock = {0};
  visit_graph(&walk, graph, &clock);
  clock_clear(&clock);
  walk.contents->has_gaps |= !hazards || history_take_unjudged(walk.history);
  if (hazards) history_free(walk.history);
  if (walk.disabled_met < g_hash_table_size(disabled))
    g_clear_pointer(&walk.contents, graph_contents_unref);
  return walk.contents;
}
// NOLINTEND(misc-no-recursion)
