// At a graph's first launch its nodes are visited in dependency order. A node continues the lane of
// a predecessor that has no successor yet, or starts a new one, and is checked like any other work.
#include "run/rules/race/graph.h"

enum { MAX_LANES = 64, ALWAYS_CHECKED = 64, CHECK_PERIOD = 256, CHECKED_IN_PERIOD = 4 };

typedef struct {
  LogGraphNode record;
  Footprint *footprint;  // of a kernel
  Origin origin;
  GSList *successors;
  uint32_t waiting;  // predecessors not yet visited
  Clock clock;
} Node;

typedef struct {
  uint32_t site;
  uint64_t launches;
  GArray *nodes;           // of Node
  bool waits_for_values;   // so its edges are not all of its order
  GraphContents contents;  // NULLs before the first launch
} Graph;

struct Graphs {
  const Process *process;
  Footprints *footprints;
  Hazards *hazards;
  GHashTable *by_exec;
  GHashTable *captured;  // work_hash() -> Origin
};

static void node_clear(void *pointer) {
  Node *node = pointer;
  footprint_unref(node->footprint);
  g_slist_free(node->successors);
  clock_clear(&node->clock);
}

static void graph_free(void *pointer) {
  Graph *graph = pointer;
  g_array_unref(graph->nodes);
  g_clear_pointer(&graph->contents.ranges, g_array_unref);
  g_clear_pointer(&graph->contents.kernels, g_ptr_array_unref);
  g_free(graph);
}

Graphs *graphs_new(const Process *process, Footprints *footprints, Hazards *hazards) {
  Graphs *graphs = g_new(Graphs, 1);
  *graphs =
      (Graphs){process, footprints, hazards, g_hash_table_new_full(NULL, NULL, NULL, graph_free),
               g_hash_table_new_full(NULL, NULL, NULL, g_free)};
  return graphs;
}

void graphs_free(Graphs *graphs) {
  g_hash_table_unref(graphs->by_exec);
  g_hash_table_unref(graphs->captured);
  g_free(graphs);
}

void graphs_forget(Graphs *graphs, uint64_t exec) {
  g_hash_table_remove(graphs->by_exec, GSIZE_TO_POINTER(exec));
}

static gpointer work_hash(uint64_t dst, uint64_t src, Arguments arguments) {
  uint64_t hash = hash_mix(hash_mix(arguments.blocks, dst), src);
  for (uint32_t i = 0; i < arguments.count; i++) hash = hash_mix(hash, arguments.words[i].value);
  return GSIZE_TO_POINTER(hash);
}

void graphs_note_captured(Graphs *graphs, const Event *event) {
  Origin origin = {.site = event->site, .stream = event->stream, .op = event->op};
  g_hash_table_insert(graphs->captured, work_hash(event->dst, event->src, event_arguments(event)),
                      g_memdup2(&origin, sizeof origin));
}

static void add_graph(Graphs *graphs, const LogGraph *record) {
  graphs_forget(graphs, record->exec);
  if (!record->complete || !record->site || record->site >= graphs->process->sites->len) return;
  Graph *graph = g_new(Graph, 1);
  *graph = (Graph){.site = record->site, .nodes = g_array_new(FALSE, FALSE, sizeof(Node))};
  g_array_set_clear_func(graph->nodes, node_clear);
  g_hash_table_insert(graphs->by_exec, GSIZE_TO_POINTER(record->exec), graph);
}

static void add_node(Graphs *graphs, Graph *graph, const LogGraphNode *record, size_t size) {
  Arguments arguments = arguments_read(record + 1, size - sizeof *record);
  Node node = {.record = *record};
  if (record->op == OP_LAUNCH) node.footprint = footprint_new(graphs->footprints, arguments);
  const Origin *captured =
      g_hash_table_lookup(graphs->captured, work_hash(record->dst, record->src, arguments));
  node.origin = captured ? *captured : (Origin){.site = graph->site};
  node.origin.op = record->op == OP_LAUNCH ? OP_LAUNCH : OP_COPY;
  node.origin.kernel = arguments.kernel;
  g_array_append_val(graph->nodes, node);
}

static void add_edge(Graph *graph, const LogGraphEdge *edge) {
  if (edge->from >= graph->nodes->len || edge->to >= graph->nodes->len) return;
  Node *from = &g_array_index(graph->nodes, Node, edge->from);
  from->successors = g_slist_prepend(from->successors, GUINT_TO_POINTER(edge->to));
  g_array_index(graph->nodes, Node, edge->to).waiting++;
}

void graphs_add_record(Graphs *graphs, const LogHead *record) {
  const void *payload = log_payload(record);
  if (record->value < sizeof(LogGraph)) return;
  Graph *graph = g_hash_table_lookup(graphs->by_exec, GSIZE_TO_POINTER(*(const uint64_t *)payload));
  if (record->type == LOG_GRAPH)
    add_graph(graphs, payload);
  else if (graph && record->type == LOG_GRAPH_ORDER)
    graph->waits_for_values |= record->value == sizeof(LogGraphOrder) &&
                               ((const LogGraphOrder *)payload)->kind == GRAPH_WAITS_FOR_VALUE;
  else if (graph && record->type == LOG_GRAPH_EDGE)
    add_edge(graph, payload);
  else if (graph && record->value >= sizeof(LogGraphNode))
    add_node(graphs, graph, payload, record->value);
}

typedef struct {
  Graph *graph;
  History *history;
  uint32_t ticks[MAX_LANES], lanes;
} Visit;

static void collide(void *data, const Access *earlier, const Access *later, bool certain) {
  hazards_add(data, (Hazard){.kind = HAZARD_UNORDERED,
                             .severity = certain ? SEVERITY_ERROR : SEVERITY_WARNING,
                             .earlier = *earlier,
                             .later = *later});
}

// Any lane that the node has seen to its end will do. Past MAX_LANES, a node is not checked.
static Epoch next_epoch(Visit *visit, const Node *node) {
  uint32_t lane = 0;
  while (lane < visit->lanes &&
         !clock_covers(&node->clock, (Epoch){lane, visit->ticks[lane]}, VIEW_PRACTICE))
    lane++;
  if (lane == MAX_LANES || visit->graph->waits_for_values) return (Epoch){0};
  visit->lanes = MAX(visit->lanes, lane + 1);
  return (Epoch){lane, ++visit->ticks[lane]};
}

static void add_range(Visit *visit, const Node *node, Epoch epoch, Touch touch) {
  Access access = {touch, node->record.bytes, .epoch = epoch, .origin = node->origin};
  if (!touch.address || !access.bytes) return;
  if (epoch.tick) history_add(visit->history, &access, &node->clock);
  g_array_append_val(visit->graph->contents.ranges, access);
}

static void visit_node(Visit *visit, Node *node) {
  Epoch epoch = next_epoch(visit, node);
  if (node->footprint) g_ptr_array_add(visit->graph->contents.kernels, node->footprint);
  if (node->footprint && epoch.tick)
    history_add_launch(visit->history, (KernelLaunch){node->footprint, epoch, node->origin, 0},
                       &node->clock);
  add_range(visit, node, epoch, exact_touch(node->record.src, TOUCH_READ));
  add_range(visit, node, epoch, exact_touch(node->record.dst, TOUCH_WRITE));
  if (epoch.tick) clock_set(&node->clock, epoch);
}

static int earlier_node_first(const void *a, const void *b) {
  return (a > b) - (a < b);
}

static void visit_graph(Graphs *graphs, Graph *graph) {
  static const Clock nothing;
  g_autoptr(GTree) ready = g_tree_new(earlier_node_first);
  Visit visit = {graph, history_new(&nothing, NULL, collide, graphs->hazards), {0}, 0};
  Node *nodes = (Node *)graph->nodes->data;
  graph->contents = (GraphContents){g_array_new(FALSE, FALSE, sizeof(Access)), g_ptr_array_new()};
  for (guint i = 0; i < graph->nodes->len; i++)
    if (!nodes[i].waiting) g_tree_insert(ready, &nodes[i], NULL);
  for (GTreeNode *first; (first = g_tree_node_first(ready));) {
    Node *node = g_tree_node_key(first);
    g_tree_remove(ready, node);
    visit_node(&visit, node);
    for (const GSList *edge = node->successors; edge; edge = edge->next) {
      Node *next = &nodes[GPOINTER_TO_UINT(edge->data)];
      clock_join(&next->clock, &node->clock, VIEW_UNSTALLED);
      if (--next->waiting == 0) g_tree_insert(ready, next, NULL);
    }
    clock_clear(&node->clock);
  }
  history_free(visit.history);
}

const GraphContents *graphs_launch(Graphs *graphs, uint64_t exec, bool *due) {
  Graph *graph = g_hash_table_lookup(graphs->by_exec, GSIZE_TO_POINTER(exec));
  if (!graph) return NULL;
  if (!graph->contents.ranges) visit_graph(graphs, graph);
  uint64_t launch = graph->launches++;
  *due = launch < ALWAYS_CHECKED || launch % CHECK_PERIOD < CHECKED_IN_PERIOD;
  return &graph->contents;
}
