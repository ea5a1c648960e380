#include "run/timeline/call_tree.h"

#include "log/hash.h"
#include "run/symbols/kernel/kernels.h"
#include "run/symbols/known_code.h"

enum { GRAPH_WEIGHT = 8 };

CallTree *call_tree_new(const Process *process, bool fold_in_loops) {
  CallTree *tree = g_new(CallTree, 1);
  *tree = (CallTree){
      .process = process,
      .nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(CallNode)), 1),
      .children = g_hash_table_new(NULL, NULL),
      .foldings = recursion_fold(process, fold_in_loops),
      .site_nodes = g_new0(uint32_t, process->sites->len),
      .last_leaves = g_new0(uint32_t, process->sites->len),
      .last_handles = g_new0(uint64_t, process->sites->len),
      .leaves = g_new0(uint32_t, process->event_count + 1),
      .threads = g_new0(uint16_t, process->event_count + 1),
      .counted = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
  };
  return tree;
}

void call_tree_free(CallTree *tree) {
  g_array_unref(tree->nodes);
  g_hash_table_unref(tree->children);
  g_free(tree->foldings);
  g_free(tree->site_nodes);
  g_free(tree->last_leaves);
  g_free(tree->last_handles);
  g_free(tree->leaves);
  g_free(tree->threads);
  g_array_unref(tree->counted);
  g_free(tree);
}

static uint32_t child_of(CallTree *tree, uint32_t parent, uint64_t key, CallNode node) {
  // A site and a leaf may be siblings, and both have small keys.
  node.key = hash_mix(hash_mix(hash_mix(1, node.kind + 2), key), call_node(tree, parent)->key);
  void *slot = GSIZE_TO_POINTER(node.key);
  uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, slot));
  if (id) return id;
  const Site *site = process_site(tree->process, node.site);
  node.parent = parent;
  node.depth = call_node(tree, parent)->depth + 1;
  node.traits = call_node(tree, parent)->traits;
  if (node.kind == NODE_FRAME && site->record->python_count)
    node.traits |= python_frame_traits(tree->process, &site->python[node.frame]);
  g_hash_table_insert(tree->children, slot, GUINT_TO_POINTER(tree->nodes->len));
  return g_array_append_val(tree->nodes, node)->len - 1;
}

static uint32_t site_node(CallTree *tree, uint32_t id) {
  const Site *site = process_site(tree->process, id);
  uint32_t node = 0;
  for (unsigned i = site_frame_count(site); i-- > 0;)
    node = child_of(tree, node, site_frame_key(site, i), (CallNode){.site = id, .frame = i});
  return child_of(tree, node, id, (CallNode){.site = id, .kind = NODE_SITE});
}

static CallNode *root_of(const CallTree *tree, uint32_t id) {
  while (call_node(tree, id)->parent) id = call_node(tree, id)->parent;
  return call_node(tree, id);
}

bool event_ends_program_call(const Process *process, const Event *event) {
  const LogSite *record = process_site(process, event->site)->record;
  return event->op == OP_HOST_FUNCTION && record->python_count > record->borrowed_count;
}

// The runtime has more than one way to such an end, so it hangs from the runtime's caller.
static uint32_t leaf_for(CallTree *tree, const Event *event, uint64_t handle) {
  uint32_t parent = tree->site_nodes[event->site];
  bool ends_call = event_ends_program_call(tree->process, event);
  for (uint32_t up = parent; ends_call && up; up = call_node(tree, up)->parent) {
    if (call_node_frame(tree, up).owner == OWNER_RUNTIME) continue;
    parent = up;
    break;
  }
  uint8_t weight =
      ends_call || event->op == OP_GRAPH_LAUNCH ? GRAPH_WEIGHT : event_effect(event) == EFFECT_WORK;
  // A kernel that is compiled again keeps its name.
  uint32_t kernel = event->op == OP_LAUNCH ? event_arguments(event).kernel : 0;
  const GArray *names = tree->process->kernel_names;
  uint32_t name = kernel < names->len ? g_array_index(names, uint32_t, kernel) : 0;
  return child_of(tree, parent, name ? name : handle,
                  (CallNode){.site = event->site,
                             .kind = NODE_LEAF,
                             .allocates = event->op == OP_ALLOC,
                             .ends_call = ends_call,
                             .weight = weight});
}

void call_tree_add(CallTree *tree, const Event *event) {
  uint32_t site = event->site;
  bool launches = event->op == OP_LAUNCH || event->op == OP_GRAPH_LAUNCH;
  uint64_t handle = launches ? event->handle : 0;
  bool is_new = !tree->site_nodes[site];
  if (is_new) tree->site_nodes[site] = site_node(tree, site);
  if (is_new || tree->last_handles[site] != handle) {
    tree->last_handles[site] = handle;
    tree->last_leaves[site] = leaf_for(tree, event, handle);
  }
  tree->leaves[event->index] = tree->last_leaves[site];
  tree->threads[event->index] = event->thread;
  const LogSite *record = process_site(tree->process, site)->record;
  if (!record->python_count || tree->process->thread_count == 1) return;
  CallNode *root = root_of(tree, tree->site_nodes[site]);
  if (!record->borrowed_count || !root->thread) root->thread = event->thread;
  tree->threads[event->index] = root->thread;
}

void call_tree_walk(const CallTree *tree, uint32_t first, uint32_t end, EntryVisitor *visit,
                    void *data) {
  g_autofree uint32_t *previous = g_new0(uint32_t, tree->process->thread_count + 1);
  for (uint32_t event = first; event < end; event++) {
    uint32_t now = tree->leaves[event], before = previous[tree->threads[event]];
    if (!now) continue;
    previous[tree->threads[event]] = now;
    if (now == before) visit(data, now, event);
    while (now != before) {
      if (call_node(tree, now)->depth < call_node(tree, before)->depth) {
        before = call_node(tree, before)->parent;
        continue;
      }
      visit(data, now, event);
      now = call_node(tree, now)->parent;
    }
  }
}

static void count_entry(void *data, uint32_t id, uint32_t event) {
  CallTree *tree = data;
  CallNode *node = call_node(tree, id);
  if (node->count++) return;
  node->first = node->last = event;
  g_array_append_val(tree->counted, id);
}

typedef struct {
  const CallTree *tree;
  uint64_t length;
} Spacing;

static void space_entry(void *data, uint32_t id, uint32_t event) {
  const Spacing *spacing = data;
  CallNode *node = call_node(spacing->tree, id);
  node->spaced += 4ULL * (event - node->last) * node->count >= spacing->length;
  node->last = event;
}

static int by_id(const void *a, const void *b) {
  return (*(const uint32_t *)a > *(const uint32_t *)b) -
         (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void forget_counts(CallTree *tree) {
  for (guint i = 0; i < tree->counted->len; i++) {
    CallNode *node = call_node(tree, call_tree_counted(tree, i));
    node->count = node->spaced = 0;
  }
  tree->counted->len = tree->length = 0;
}

void call_tree_list(CallTree *tree, uint32_t first, uint32_t end) {
  forget_counts(tree);
  for (uint32_t event = first; event < end; event++)
    for (uint32_t id = tree->leaves[event]; id && !call_node(tree, id)->count;
         id = call_node(tree, id)->parent)
      count_entry(tree, id, event);
  g_array_sort(tree->counted, by_id);
}

void call_tree_count(CallTree *tree, uint32_t first, uint32_t end) {
  if (tree->length && tree->first == first && tree->length == end - first) return;
  forget_counts(tree);
  tree->first = first;
  tree->length = end - first;
  call_tree_walk(tree, first, end, count_entry, tree);
  call_tree_walk(tree, first, end, space_entry, &(Spacing){tree, end - first});
  g_array_sort(tree->counted, by_id);
  for (guint i = 0; i < tree->counted->len; i++) {
    CallNode *node = call_node(tree, call_tree_counted(tree, i));
    const CallNode *parent = call_node(tree, node->parent);
    node->most_above = MAX(parent->most_above, parent->count);
  }
}

bool call_node_is_under(const CallTree *tree, uint32_t node, uint32_t ancestor) {
  while (node > ancestor) node = call_node(tree, node)->parent;
  return node == ancestor;
}

Frame call_node_frame(const CallTree *tree, uint32_t id) {
  const CallNode *node = call_node(tree, id);
  if (!id || node->kind != NODE_FRAME) return (Frame){.path = ""};
  return site_frame(tree->process, process_site(tree->process, node->site), node->frame);
}
