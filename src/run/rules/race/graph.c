// Keeps each instantiated graph as the records build and edit it. It is walked at its first launch
// after a change.
#include "run/rules/race/graph.h"

#include "run/rules/race/graph_nodes.h"

enum { MAX_DEPTH = 64, MAX_CAPTURED = 1 << 18 };

// An instantiated graph, or a child that no node holds yet.
typedef struct {
  Graph *graph;           // NULL while it is unknown
  GHashTable *disabled;   // nodes' handles; an update leaves them so
  GHashTable *by_handle;  // Node, with those of its children; NULL until an edit needs it
  LogGraphHandle next;    // of the node that the next record holds
  bool edit_is_known;
  bool waits_for_values;  // so its edges are not all of its order
  bool is_walked;
  uint64_t walks;
  GraphContents *contents;
} Exec;

// A node's handle may be used again, so its launch must fit too.
typedef struct {
  uint32_t pointer_count;
  uint64_t launch;  // launch_hash()
  GArray *ranges;
} Collective;

struct Graphs {
  const Process *process;
  Kernels *kernels;
  Footprints *footprints;
  Hazards *hazards;
  GHashTable *execs;
  GHashTable *captured;     // work_hash() -> Origin
  GHashTable *collectives;  // by their node's handle
};

static void graph_free(Graph *graph) {
  if (graph) g_array_unref(graph->nodes);
  g_free(graph);
}

static void clear_work(Node *node) {
  g_clear_pointer(&node->footprint, footprint_unref);
  g_clear_pointer(&node->ranges, g_array_unref);
  g_clear_pointer(&node->child, graph_free);
}

static void node_clear(void *node) {
  clear_work(node);
  g_slist_free(((Node *)node)->successors);
}

static void mark_changed(Exec *exec) {
  g_clear_pointer(&exec->contents, graph_contents_unref);
  exec->is_walked = false;
}

static void forget(Exec *exec) {
  mark_changed(exec);
  g_clear_pointer(&exec->by_handle, g_hash_table_unref);
  g_clear_pointer(&exec->graph, graph_free);
}

static void exec_free(void *pointer) {
  Exec *exec = pointer;
  forget(exec);
  g_hash_table_unref(exec->disabled);
  g_free(exec);
}

static void collective_free(void *collective) {
  g_array_unref(((Collective *)collective)->ranges);
  g_free(collective);
}

Graphs *graphs_new(const Process *process, Kernels *kernels, Footprints *footprints,
                   Hazards *hazards) {
  Graphs *graphs = g_new(Graphs, 1);
  *graphs = (Graphs){process,
                     kernels,
                     footprints,
                     hazards,
                     g_hash_table_new_full(NULL, NULL, NULL, exec_free),
                     g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     g_hash_table_new_full(NULL, NULL, NULL, collective_free)};
  return graphs;
}

void graphs_free(Graphs *graphs) {
  g_hash_table_unref(graphs->execs);
  g_hash_table_unref(graphs->captured);
  g_hash_table_unref(graphs->collectives);
  g_free(graphs);
}

void graphs_forget_all(Graphs *graphs) {
  g_hash_table_remove_all(graphs->execs);
  g_hash_table_remove_all(graphs->collectives);
}

static Exec *exec_of(const Graphs *graphs, uint64_t handle) {
  return g_hash_table_lookup(graphs->execs, GSIZE_TO_POINTER(handle));
}

void graphs_note_edit(Graphs *graphs, uint64_t handle) {
  Exec *exec = exec_of(graphs, handle);
  if (exec && !exec->edit_is_known) forget(exec);
  if (exec) exec->edit_is_known = false;
}

static gpointer work_hash(uint64_t dst, uint64_t src, Arguments arguments) {
  uint64_t hash = hash_mix(hash_mix(arguments.blocks, dst), src);
  for (uint32_t i = 0; i < arguments.count; i++) hash = hash_mix(hash, arguments.words[i].value);
  return GSIZE_TO_POINTER(hash);
}

// Of the first `count` words only, since a node may hold more bytes than its launch was given.
static uint64_t launch_hash(Arguments arguments, uint32_t count) {
  arguments.count = MIN(arguments.count, count);
  return GPOINTER_TO_SIZE(work_hash(0, 0, arguments));
}

static void keep_captured(GHashTable *table, gpointer key, void *value) {
  if (g_hash_table_size(table) == MAX_CAPTURED) g_hash_table_remove_all(table);
  g_hash_table_insert(table, key, value);
}

void graphs_note_captured(Graphs *graphs, const Event *event) {
  Origin origin = {.site = event->site, .stream = event->stream, .op = event->op};
  Arguments arguments = event_arguments(event);
  keep_captured(graphs->captured, work_hash(event->dst, event->src, arguments),
                g_memdup2(&origin, sizeof origin));
  const LogHead *node = event_attachment(event, LOG_CAPTURED_NODE, NULL);
  GArray *ranges = node && node->value == sizeof(uint64_t) ? collective_ranges(event) : NULL;
  if (!ranges) return;
  Collective collective = {arguments.count, launch_hash(arguments, arguments.count), ranges};
  keep_captured(graphs->collectives, GSIZE_TO_POINTER(*(const uint64_t *)log_payload(node)),
                g_memdup2(&collective, sizeof collective));
}

static void add_graph(Graphs *graphs, const LogGraph *record) {
  Exec *exec = record->is_update ? exec_of(graphs, record->exec) : NULL;
  if (!exec && record->is_update) return;  // which of its nodes are disabled is unknown
  if (!exec) {
    exec = g_new0(Exec, 1);
    exec->disabled = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(graphs->execs, GSIZE_TO_POINTER(record->exec), exec);
  }
  forget(exec);
  if (!record->complete || !record->site || record->site >= graphs->process->sites->len) return;
  exec->graph = g_new(Graph, 1);
  *exec->graph = (Graph){.site = record->site, .nodes = g_array_new(FALSE, TRUE, sizeof(Node))};
  g_array_set_clear_func(exec->graph->nodes, node_clear);
}

static void add_range(Node *node, uint64_t address, uint64_t bytes, TouchKind kind) {
  if (!address || !bytes) return;
  if (!node->ranges) node->ranges = g_array_new(FALSE, FALSE, sizeof(Access));
  Access access = {exact_touch(address, kind), .bytes = bytes};
  g_array_append_val(node->ranges, access);
}

// `room` is how deep it may be.
static Graph *take_child(Graphs *graphs, const LogGraphNode *record, unsigned room) {
  Exec *held = record->dst != record->exec ? exec_of(graphs, record->dst) : NULL;
  if (!held) return NULL;
  Graph *child = held->graph && held->graph->depth < room ? g_steal_pointer(&held->graph) : NULL;
  g_hash_table_remove(graphs->execs, GSIZE_TO_POINTER(record->dst));
  return child;
}

static void set_work(Graphs *graphs, Exec *exec, Node *node, const LogHead *head, unsigned room) {
  const LogGraphNode *record = log_payload(head);
  Arguments arguments = arguments_read(record + 1, head->value - sizeof *record);
  const Origin *captured =
      g_hash_table_lookup(graphs->captured, work_hash(record->dst, record->src, arguments));
  const Collective *collective =
      g_hash_table_lookup(graphs->collectives, GSIZE_TO_POINTER(node->handle));
  clear_work(node);
  node->origin = captured ? *captured : (Origin){.site = exec->graph->site};
  node->origin.op = record->op == OP_LAUNCH ? OP_LAUNCH : OP_COPY;
  node->origin.kernel = arguments.kernel;
  if (record->op == OP_GRAPH_LAUNCH) {
    node->child = take_child(graphs, record, room);
  } else if (record->op != OP_LAUNCH) {
    add_range(node, record->src, record->bytes, TOUCH_READ);
    add_range(node, record->dst, record->bytes, TOUCH_WRITE);
  } else if (collective &&
             collective->launch == launch_hash(arguments, collective->pointer_count)) {
    node->ranges = g_array_ref(collective->ranges);
  } else {
    node->footprint = footprint_new(graphs->footprints, arguments);
    footprint_keep_parameters(node->footprint);
  }
  node->is_unknown = record->op == OP_GRAPH_LAUNCH && !node->child;
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH
static void index_nodes(GHashTable *by_handle, const Graph *graph) {
  for (guint i = 0; i < graph->nodes->len; i++) {
    Node *node = &g_array_index(graph->nodes, Node, i);
    // One graph may have been given for two children.
    gpointer handle = GSIZE_TO_POINTER(node->handle);
    g_hash_table_insert(by_handle, handle, g_hash_table_contains(by_handle, handle) ? NULL : node);
    if (node->child) index_nodes(by_handle, node->child);
  }
}

static void replace_node(Graphs *graphs, Exec *exec, const LogHead *record) {
  if (!exec->by_handle) index_nodes(exec->by_handle = g_hash_table_new(NULL, NULL), exec->graph);
  Node *node = g_hash_table_lookup(exec->by_handle, GSIZE_TO_POINTER(exec->next.node));
  exec->edit_is_known = node != NULL;
  if (!node) return;
  if (node->child) g_clear_pointer(&exec->by_handle, g_hash_table_unref);
  set_work(graphs, exec, node, record, node->child ? node->child->depth + 1 : 0);
}

static void add_node(Graphs *graphs, Exec *exec, const LogHead *record) {
  Graph *graph = exec->graph;
  if (exec->next.change == NODE_REPLACED) {
    replace_node(graphs, exec, record);
  } else {
    g_clear_pointer(&exec->by_handle, g_hash_table_unref);
    Node node = {.handle = exec->next.node};
    set_work(graphs, exec, &node, record, MAX_DEPTH);
    if (node.child) graph->depth = MAX(graph->depth, node.child->depth + 1);
    g_array_append_val(graph->nodes, node);
  }
  exec->next = (LogGraphHandle){0};
}

static void add_edge(Graph *graph, const LogGraphEdge *edge) {
  if (edge->from >= graph->nodes->len || edge->to >= graph->nodes->len) return;
  Node *from = &g_array_index(graph->nodes, Node, edge->from);
  from->successors = g_slist_prepend(from->successors, GUINT_TO_POINTER(edge->to));
  g_array_index(graph->nodes, Node, edge->to).predecessors++;
}

static void name_node(Exec *exec, const LogGraphHandle *name) {
  gpointer node = GSIZE_TO_POINTER(name->node);
  if (name->change == NODE_ENABLED) g_hash_table_remove(exec->disabled, node);
  if (name->change == NODE_DISABLED) g_hash_table_add(exec->disabled, node);
  if (name->change <= NODE_REPLACED)
    exec->next = *name;
  else
    exec->edit_is_known = true;
}

void graphs_add_record(Graphs *graphs, const LogHead *record) {
  const void *payload = log_payload(record);
  if (record->value < sizeof(LogGraph)) return;
  if (record->type == LOG_GRAPH) add_graph(graphs, payload);
  if (record->type != LOG_GRAPH_NODE && record->type != LOG_GRAPH_EDGE &&
      record->type != LOG_GRAPH_ORDER && record->type != LOG_GRAPH_HANDLE)
    return;
  Exec *exec = exec_of(graphs, *(const uint64_t *)payload);
  if (!exec) return;
  mark_changed(exec);
  if (record->type == LOG_GRAPH_HANDLE && record->value == sizeof(LogGraphHandle))
    name_node(exec, payload);
  if (record->type == LOG_GRAPH_ORDER && record->value == sizeof(LogGraphOrder))
    exec->waits_for_values |= ((const LogGraphOrder *)payload)->kind == GRAPH_WAITS_FOR_VALUE;
  if (record->type == LOG_GRAPH_EDGE && exec->graph) add_edge(exec->graph, payload);
  if (record->type == LOG_GRAPH_NODE && exec->graph && record->value >= sizeof(LogGraphNode))
    add_node(graphs, exec, record);
}

GraphContents *graphs_launch(Graphs *graphs, uint64_t handle) {
  Exec *exec = exec_of(graphs, handle);
  if (!exec || !exec->graph) return NULL;
  // One that is edited at every step is walked only now and then.
  if (!exec->is_walked && is_sampled(exec->walks++))
    exec->contents = graph_walk(exec->graph, exec->disabled, graphs->kernels,
                                exec->waits_for_values ? NULL : graphs->hazards);
  else if (!exec->is_walked)
    return NULL;
  exec->is_walked = true;
  return exec->contents;
}
