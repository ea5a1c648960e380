// The anchor is learned from the steps, so it doesn't depend on how they were chosen.
#include "run/timeline/anchor.h"

#include "run/symbols/known_code.h"
#include "run/timeline/hosts.h"
#include "run/timeline/turns.h"

enum { STEPS_COMPARED = 2048, NEARBY = 4096 };

// The nearest counted event in that direction, from `at` on; `thread` 0 stands for any.
static int64_t counted_near(const CallTree *tree, int64_t at, int direction, uint16_t thread,
                            uint32_t end_event) {
  for (int i = 0; i < NEARBY && at >= 0 && at < end_event; i++, at += direction)
    if (tree->leaves[at] && (!thread || tree->threads[at] == thread)) return at;
  return -1;
}

// Counts the nodes that hold the call on one side of a step's start, and not its thread's next call
// on the other side.
static void vote(const CallTree *tree, int64_t from, int direction, uint32_t end_event,
                 uint32_t *votes) {
  int64_t event = counted_near(tree, from, direction, 0, end_event);
  if (event < 0) return;
  int64_t other =
      counted_near(tree, event - direction, -direction, tree->threads[event], end_event);
  uint32_t node = tree->leaves[event];
  do {
    votes[node]++;
    node = call_node(tree, node)->parent;
  } while (node && (other < 0 || !call_node_is_under(tree, tree->leaves[other], node)));
}

// Of nodes that fit equally well, the one nearest the root is least likely to change.
uint64_t anchor_learn(const CallTree *tree, const GArray *steps, uint32_t end_event) {
  guint stride = 1 + steps->len / STEPS_COMPARED;
  uint64_t anchor = 0;
  double best = 0;
  for (int exits = 0; exits < 2; exits++) {
    g_autofree uint32_t *votes = g_new0(uint32_t, tree->nodes->len);
    double compared = 0;
    for (guint step = 1; step < steps->len; step += stride, compared++)
      vote(tree, (int64_t)g_array_index(steps, uint32_t, step) - exits, exits ? -1 : 1, end_event,
           votes);
    for (guint id = 1; id < tree->nodes->len; id++) {
      const CallNode *node = call_node(tree, id);
      if (!votes[id]) continue;
      double fit = votes[id] / compared * steps->len / MAX(node->count, steps->len) -
                   (node->depth + exits) * 1e-9;
      if (fit <= best) continue;
      best = fit;
      anchor = anchor_of(node, exits ? ANCHOR_EXITS : 0);
    }
  }
  return anchor;
}

// By node: whether it is the anchor or under it. NULL if the tree has no such node.
static bool *nodes_under(const CallTree *tree, uint64_t anchor, bool *is_leaf) {
  bool *under = g_new0(bool, tree->nodes->len), any = false;
  for (guint id = 1; id < tree->nodes->len; id++) {
    const CallNode *node = call_node(tree, id);
    bool is_anchor = anchor_of(node, anchor & ANCHOR_FLAGS) == anchor;
    under[id] = is_anchor || under[node->parent];
    if (is_anchor) *is_leaf = node->kind == NODE_LEAF;
    any |= is_anchor;
  }
  if (!any) g_clear_pointer(&under, g_free);
  return under;
}

static void add_start(const CallTree *tree, GArray *starts, uint32_t start) {
  // Calls that don't count lead up to the next one that does.
  while (start && !tree->leaves[start - 1]) start--;
  if (start > (starts->len ? g_array_index(starts, uint32_t, starts->len - 1) : 0))
    g_array_append_val(starts, start);
}

static uint32_t mark_each(const CallTree *tree, uint64_t anchor, uint32_t end_event,
                          GArray *starts) {
  for (guint id = 1; (anchor & ANCHOR_FLAGS) == ANCHOR_TURNS && id < tree->nodes->len; id++)
    if (anchor_of(call_node(tree, id), ANCHOR_TURNS) == anchor)
      return turns_mark(tree, id, 0, end_event, starts);
  bool is_leaf = false;
  g_autofree bool *under = nodes_under(tree, anchor, &is_leaf);
  uint32_t first = end_event, last = end_event, latest = 0;
  while (under && last && !under[tree->leaves[last - 1]]) last--;
  if (!under || !last) return end_event;
  // Where each GPU's thread runs the loop, that of the first GPU counts the steps.
  const Process *process = tree->process;
  g_auto(Hosts) hosts =
      process->thread_count > 1 ? hosts_find(cursor_start(process), end_event) : (Hosts){0};
  uint8_t host = host_of_thread(&hosts, tree->threads[last - 1]);
  for (uint32_t event = 0; hosts.of_thread && event < last; event++) {
    uint8_t own = host_of_thread(&hosts, tree->threads[event]);
    if (under[tree->leaves[event]] && hosts.list.devices[own] < hosts.list.devices[host])
      host = own;
  }
  bool trained = true;
  g_autofree bool *inside = g_new0(bool, process->thread_count + 1);
  for (uint32_t event = 0; event < last; event++) {
    uint32_t leaf = tree->leaves[event];
    uint16_t thread = tree->threads[event];
    if (!leaf || host_of_thread(&hosts, thread) != host) continue;
    bool enters = under[leaf] && (is_leaf || !inside[thread]);
    inside[thread] = under[leaf];
    enters &= trained || !(anchor & ANCHOR_AFTER_TRAINING);
    trained = !enters && (trained || (call_node(tree, leaf)->traits & CODE_OPTIMIZER));
    if (enters && first < end_event)
      add_start(tree, starts, anchor & ANCHOR_EXITS ? latest + 1 : event);
    if (enters) first = MIN(first, event);
    if (under[leaf]) latest = event;
  }
  return first;
}

uint32_t anchor_mark(const CallTree *tree, uint64_t anchor, uint32_t end_event, GArray *starts) {
  guint period = anchor >> ANCHOR_PERIOD_SHIFT & ANCHOR_MAX_PERIOD, kept = starts->len;
  uint32_t first =
      mark_each(tree, anchor ^ (uint64_t)period << ANCHOR_PERIOD_SHIFT, end_event, starts);
  if (!period) return first;
  for (guint i = kept + period - 1; i < starts->len; i += period)
    g_array_index(starts, uint32_t, kept++) = g_array_index(starts, uint32_t, i);
  starts->len = kept;
  return first;
}
