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
  Hazards *hazards;  // or NULL, and then the next two are as well
  History *history;
  FlagWaits *flag_waits;
  const Clock *before;  // of the node in hand
  bool has_unplaced;    // a node that got no lane may be a waiter
  uint32_t ticks[MAX_BRANCHES], lanes;
} Walk;

static void collide(void *data, const Access *earlier, const Access *later, bool certain) {
  Walk *walk = data;
  Hazard hazard = {HAZARD_UNORDERED, certain ? SEVERITY_ERROR : SEVERITY_WARNING, *earlier,
                   .later = *later};
  if (certain) hazard.doubt = flag_waits_between(walk->flag_waits, earlier, later, walk->before);
  if (certain && walk->has_unplaced) hazard.doubt = MAX(hazard.doubt, DOUBT_FLAG);
  hazards_add(walk->hazards, hazard);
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

static void place_node(Walk *walk, const Node *node, Epoch epoch, const Clock *before) {
  bool is_launch = node->origin.op == OP_LAUNCH, is_collective = is_launch && node->ranges;
  walk->contents->has_collectives |= is_collective;
  walk->has_unplaced |= !epoch.tick && (is_launch || node->is_unknown);
  if (!epoch.tick) return;
  walk->before = before;
  flag_waits_place(walk->flag_waits, epoch, before);
  if (is_collective) hazards_note_collective(walk->hazards, node->origin.stream);
  Waiter waiter =
      node->footprint ? waiter_of(node->footprint) : (Waiter){.is_collective = is_collective};
  if (is_launch || node->is_unknown) flag_waits_add(walk->flag_waits, epoch, &waiter);
}

// `clock` is what is done before the node, and then after it.
static void visit_node(Walk *walk, const Node *node, Clock *clock) {
  if (g_hash_table_contains(walk->disabled, GSIZE_TO_POINTER(node->handle))) {
    walk->disabled_met++;
    return;
  }
  walk->contents->has_unknown_nodes |= node->is_unknown;
  if (node->child) visit_graph(walk, node->child, clock);
  if (!node->footprint && !node->ranges && !node->is_unknown) return;
  Epoch epoch = next_epoch(walk, clock);
  place_node(walk, node, epoch, clock);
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

GraphContents *graph_walk(const Graph *graph, GHashTable *disabled, Kernels *kernels,
                          Hazards *hazards) {
  static const Clock nothing;
  Walk walk = {.disabled = disabled, .contents = graph_contents_new(), .hazards = hazards};
  if (hazards) walk.history = history_new(&nothing, NULL, collide, &walk);
  if (hazards) walk.flag_waits = flag_waits_new(kernels, false);
  Clock clock = {0};
  visit_graph(&walk, graph, &clock);
  clock_clear(&clock);
  walk.contents->has_gaps |=
      walk.contents->has_unknown_nodes || !hazards || history_take_unjudged(walk.history);
  if (hazards) history_free(walk.history);
  if (hazards) flag_waits_free(walk.flag_waits);
  if (walk.disabled_met < g_hash_table_size(disabled))
    g_clear_pointer(&walk.contents, graph_contents_unref);
  return walk.contents;
}
// NOLINTEND(misc-no-recursion)
