// The calls form a graph of functions, which is walked backwards from those that have findings.
#include "check/gate/reach.h"

#include <string.h>

#include "report/suppression.h"

enum { LONGEST_TRACE = 12 };

typedef struct Link Link;

typedef struct {
  const char *path, *title;
  Link *callers, *callees;
  const Finding *finding;  // the gravest that it reaches, or NULL
  const Link *way;         // the call that leads there; NULL if the finding is its own
  bool is_known;           // it was called, or made calls, before
  bool is_newly_called;
  bool is_covered;  // a call that is reported leads here
} Node;

struct Link {
  Node *from, *to;
  Link *next_caller, *next_callee;
  bool is_barred;
};

// It borrows the strings.
typedef struct {
  GHashTable *nodes;
  Link *links;  // one for each call, in their order
} Graph;

static guint node_hash(const void *node) {
  return g_str_hash(((const Node *)node)->title) * 31 + (guint)strlen(((const Node *)node)->path);
}

static gboolean node_equal(const void *left, const void *right) {
  const Node *a = left, *b = right;
  return strcmp(a->title, b->title) == 0 && strcmp(a->path, b->path) == 0;
}

static Graph graph_new(size_t call_count) {
  return (Graph){g_hash_table_new_full(node_hash, node_equal, g_free, NULL),
                 g_new0(Link, call_count + 1)};
}

static void graph_clear(Graph *graph) {
  g_hash_table_unref(graph->nodes);
  g_free(graph->links);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Graph, graph_clear)

static Node *node_at(Graph *graph, const char *path, const char *title) {
  Node key = {.path = path, .title = title ? title : ""};
  Node *node = g_hash_table_lookup(graph->nodes, &key);
  if (!node) g_hash_table_add(graph->nodes, node = g_memdup2(&key, sizeof key));
  return node;
}

static void join(Link *link, Node *from, Node *to) {
  *link = (Link){.from = from, .to = to, .next_caller = to->callers, .next_callee = from->callees};
  to->callers = from->callees = link;
}

static Graph graph_of(const GPtrArray *calls) {
  Graph graph = graph_new(calls->len);
  for (guint i = calls->len; i-- > 0;) {
    const StallingCall *call = calls->pdata[i];
    join(&graph.links[i], node_at(&graph, call->path, call->scope),
         node_at(&graph, call->callee_path, call->callee));
  }
  return graph;
}

// Gives each function the nearest error that it reaches, or else the nearest warning.
static void spread(Graph *graph, const GPtrArray *findings) {
  for (int severity = SEVERITY_ERROR; severity > SEVERITY_NOTE; severity--) {
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    for (guint i = 0; i < findings->len; i++) {
      const Finding *finding = findings->pdata[i];
      if ((int)finding->severity != severity || !finding->scope) continue;
      Node *node = node_at(graph, finding->path, finding->scope);
      if (node->finding) continue;
      node->finding = finding;
      g_ptr_array_add(queue, node);
    }
    for (guint i = 0; i < queue->len; i++) {
      const Node *node = queue->pdata[i];
      for (const Link *link = node->callers; link; link = link->next_caller) {
        if (link->from->finding || link->is_barred) continue;
        link->from->finding = node->finding;
        link->from->way = link;
        g_ptr_array_add(queue, link->from);
      }
    }
  }
}

static int compare_calls(const void *left, const void *right) {
  const StallingCall *a = *(StallingCall *const *)left, *b = *(StallingCall *const *)right;
  int order = strcmp(a->path, b->path);
  if (!order) order = a->line - b->line;
  if (!order) order = strcmp(a->callee_path, b->callee_path);
  return order ? order : strcmp(a->callee, b->callee);
}

GPtrArray *reach_collect(const CheckAnalysis *analysis, const Report *report, bool with_cold) {
  g_autoptr(GArray) found = query_calls(analysis, with_cold);
  const ProjectCall *all = (const ProjectCall *)found->data;
  g_auto(Graph) graph = graph_new(found->len);
  for (guint i = 0; i < found->len; i++) {
    join(&graph.links[i], node_at(&graph, all[i].path, all[i].caller),
         node_at(&graph, all[i].callee_path, all[i].callee));
  }
  spread(&graph, report->findings);
  GPtrArray *calls = calls_new();
  for (guint i = 0; i < found->len; i++) {
    if (!graph.links[i].to->finding || graph.links[i].to == graph.links[i].from) continue;
    calls_add(calls, (StallingCall){.path = (char *)all[i].path,
                                    .scope = (char *)all[i].caller,
                                    .callee_path = (char *)all[i].callee_path,
                                    .callee = (char *)all[i].callee,
                                    .line = all[i].line,
                                    .loops = all[i].loops,
                                    .is_cold = all[i].is_cold,
                                    .is_sure = all[i].is_sure});
  }
  g_ptr_array_sort(calls, compare_calls);
  return calls;
}

// Keeps the order, in time that grows only with the length.
static void remove_marked(GPtrArray *calls, const bool *marked) {
  guint kept = 0;
  for (guint i = 0; i < calls->len; i++) {
    if (marked[i]) continue;
    void *call = calls->pdata[i];
    calls->pdata[i] = calls->pdata[kept];
    calls->pdata[kept++] = call;
  }
  g_ptr_array_set_size(calls, (int)kept);
}

// The first call at or after this line.
static guint first_call_from(const GPtrArray *calls, const char *path, int line) {
  guint low = 0;
  for (guint high = calls->len; low < high;) {
    guint middle = low + (high - low) / 2;
    const StallingCall *call = calls->pdata[middle];
    int order = strcmp(call->path, path);
    if (order < 0 || (order == 0 && call->line < line)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void reach_suppress(GPtrArray *calls, const GPtrArray *suppressions) {
  g_autofree bool *covered = g_new0(bool, calls->len + 1);
  for (guint i = 0; i < suppressions->len; i++) {
    Suppression *comment = suppressions->pdata[i];
    if (!comment->reason || !*comment->reason) continue;
    guint end = first_call_from(calls, comment->path, comment->last_line + 1);
    for (guint at = first_call_from(calls, comment->path, comment->first_line); at < end; at++) {
      if (!((StallingCall *)calls->pdata[at])->is_cold) covered[at] = comment->covers_call = true;
    }
  }
  remove_marked(calls, covered);
}

void reach_keep_leading_to(GPtrArray *calls, const GPtrArray *findings) {
  g_auto(Graph) graph = graph_of(calls);
  spread(&graph, findings);
  g_autofree bool *idle = g_new(bool, calls->len + 1);
  for (guint i = 0; i < calls->len; i++) idle[i] = !graph.links[i].to->finding;
  remove_marked(calls, idle);
}

void reach_mark_leading_to(GPtrArray *calls, const GPtrArray *asked) {
  g_auto(Graph) graph = graph_of(calls);
  spread(&graph, asked);
  for (guint i = 0; i < calls->len; i++)
    ((StallingCall *)calls->pdata[i])->leads_to_asked = graph.links[i].to->finding != NULL;
}

static Finding *finding_at(const GPtrArray *calls, const Graph *graph, guint index) {
  const StallingCall *call = calls->pdata[index];
  const Node *callee = graph->links[index].to;
  const Finding *stall = callee->finding;
  Finding *finding = finding_new(stall->rule, stall->severity, call->path, call->line);
  bool is_sure = call->is_sure;
  for (const Link *way = callee->way; way; way = way->to->way) {
    const StallingCall *next = calls->pdata[way - graph->links];
    is_sure &= next->is_sure;
    g_autofree char *note =
        g_strconcat(next->is_sure ? "calls `" : "may call `", next->callee, "`", NULL);
    if (finding->trace->len < LONGEST_TRACE)
      finding_add_trace(finding, next->path, next->line, note);
  }
  finding_add_trace(finding, stall->path, stall->line, stall->message);
  finding->priority = stall->priority;
  if (!is_sure) finding->severity = SEVERITY_WARNING;
  finding->column = (int)strspn(call->source, " \t") + 1;
  finding->source = g_strdup(call->source);
  finding->scope = *call->scope ? g_strdup(call->scope) : NULL;
  finding->message =
      g_strdup_printf("this call of `%s` is new to the step, and adds a stall to it", call->callee);
  finding->hint = g_strdup_printf(
      "remove the stall from `%s`, reuse an earlier result, or accept this call with `gpu-ok: "
      "reason`",
      stall->scope);
  return finding;
}

static void cover(Node *first) {
  g_autoptr(GPtrArray) queue = g_ptr_array_new();
  g_ptr_array_add(queue, first);
  for (guint i = 0; i < queue->len; i++) {
    Node *node = queue->pdata[i];
    if (node->is_known || node->is_covered) continue;
    node->is_covered = true;
    for (const Link *link = node->callees; link; link = link->next_callee)
      g_ptr_array_add(queue, link->to);
  }
}

// One line may call several functions, or one of several.
static void add_once(Report *added, GHashTable *lines, const GPtrArray *calls, const Graph *graph,
                     guint index) {
  const StallingCall *call = calls->pdata[index];
  if (g_hash_table_add(lines, g_strdup_printf("%d %s", call->line, call->path)))
    report_add(added, finding_at(calls, graph, index));
}

// A call that leads to no stall is not on record, so of a chain of calls that all seem new only the
// last one surely is. Of a chain that no step made before, the first is what has changed.
void reach_report_new(const GPtrArray *calls, const CallNovelty *novelty, const GPtrArray *accepted,
                      Report *added) {
  g_auto(Graph) graph = graph_of(calls);
  for (guint i = 0; i < calls->len; i++) {
    Link *link = &graph.links[i];
    bool is_cold = ((const StallingCall *)calls->pdata[i])->is_cold;
    link->is_barred = is_cold || novelty[i] == CALL_NEW;
    if (is_cold) continue;
    link->to->is_newly_called |= novelty[i] >= CALL_NEWLY_HOT;
    if (novelty[i] == CALL_KNOWN) link->from->is_known = link->to->is_known = true;
  }
  spread(&graph, accepted);
  g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  // The second round is for functions that only call each other.
  for (int round = 0; round < 2; round++) {
    for (guint i = 0; i < calls->len; i++) {
      const Link *link = &graph.links[i];
      bool is_inner =
          novelty[i] == CALL_NEWLY_HOT &&
          (round ? link->from->is_covered : link->from->is_newly_called && !link->from->is_known);
      if (novelty[i] == CALL_KNOWN || ((const StallingCall *)calls->pdata[i])->is_cold ||
          !link->to->finding || is_inner)
        continue;
      add_once(added, lines, calls, &graph, i);
      cover(link->to);
    }
  }
}
