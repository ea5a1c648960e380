// A process's calls, merged by their stacks. Whatever kernels a step launches, it enters the nodes
// near the root once, so steps are counted there.
#pragma once

#include "run/symbols/stacks.h"
#include "run/timeline/recursion.h"

typedef enum { NODE_FRAME, NODE_SITE, NODE_LEAF } NodeKind;

typedef struct {
  uint64_t key;  // the same in every tree of the process
  uint32_t parent, depth;
  uint32_t site;   // one whose stack passes through it
  uint16_t frame;  // of that site; see site_frame()
  uint8_t kind;    // a leaf is a site with one graph, or kernels of one name
  bool allocates;
  bool ends_call;   // see event_ends_program_call()
  uint8_t weight;   // of a leaf: how many kernels it stands for, roughly
  unsigned traits;  // CodeTraits of its frame and of those above
  uint16_t thread;  // of a root: the last to call under it, for whom helpers then work

  // Of the stretch that was counted last. It is entered when a call under it follows one that
  // is not; a leaf is entered by each call.
  uint32_t count;
  uint32_t first, last;  // the events of its first and last entry
  uint32_t spaced;       // entries that came a fair share of the stretch after the one before
  uint32_t most_above;   // the highest count of its ancestors
} CallNode;

typedef struct {
  const Process *process;
  GArray *nodes;  // of CallNode; element 0 is above the roots
  GHashTable *children;
  Folding *foldings;                   // may be NULL
  uint32_t *site_nodes, *last_leaves;  // by site
  uint64_t *last_handles;
  uint32_t *leaves;        // by event; 0 for one that doesn't count
  uint16_t *threads;       // by event: the thread that it was made by, or for
  uint32_t first, length;  // of the stretch, in events
  GArray *counted;         // of uint32_t: the nodes of the stretch, parents before their children
} CallTree;

CallTree *call_tree_new(const Process *process, bool fold_in_loops);
void call_tree_free(CallTree *tree);
// JAX queues a host function after each compiled call, whichever kernels or graphs that took.
bool event_ends_program_call(const Process *process, const Event *event);
void call_tree_add(CallTree *tree, const Event *event);
// Sets the nodes' counts for the events from `first` to before `end`.
void call_tree_count(CallTree *tree, uint32_t first, uint32_t end);
// Sets only `counted`, which is far quicker.
void call_tree_list(CallTree *tree, uint32_t first, uint32_t end);

typedef void EntryVisitor(void *data, uint32_t node, uint32_t event);
// Visits each entry to a node, in the order of the events and from the leaf upwards.
void call_tree_walk(const CallTree *tree, uint32_t first, uint32_t end, EntryVisitor *visit,
                    void *data);

static inline CallNode *call_node(const CallTree *tree, uint32_t id) {
  return &g_array_index(tree->nodes, CallNode, id);
}

static inline uint32_t call_tree_counted(const CallTree *tree, guint index) {
  return g_array_index(tree->counted, uint32_t, index);
}

bool call_node_is_under(const CallTree *tree, uint32_t node, uint32_t ancestor);
// Has no line for a node that is not a frame.
Frame call_node_frame(const CallTree *tree, uint32_t node);
