// A treap, ordered by first address. Each node knows the highest end and the latest tick below it,
// so a search skips both what lies elsewhere and what is already ordered.
// NOLINTBEGIN(misc-no-recursion): a treap's depth is logarithmic
#include "run/rules/race/access_tree.h"

typedef struct AccessNode {
  struct AccessNode *children[2];
  uint64_t identity;  // also its priority
  uint64_t highest_end;
  uint32_t last_tick;
  Access access;
} Node;

static Node *updated(Node *node) {
  node->highest_end = access_end(&node->access);
  node->last_tick = node->access.epoch.tick;
  for (int side = 0; side < 2; side++) {
    const Node *child = node->children[side];
    if (!child) continue;
    node->highest_end = MAX(node->highest_end, child->highest_end);
    node->last_tick = MAX(node->last_tick, child->last_tick);
  }
  return node;
}

static int side_for(const Node *node, uint64_t address, uint64_t identity) {
  uint64_t here = node->access.touch.address;
  return address == here ? identity % 65521 > node->identity % 65521 : address > here;
}

static Node *insert(Node *node, Node *added) {
  if (!node) return updated(added);
  int side = side_for(node, added->access.touch.address, added->identity);
  Node *child = node->children[side] = insert(node->children[side], added);
  if (child->identity < node->identity) return updated(node);
  node->children[side] = child->children[!side];
  child->children[!side] = updated(node);
  return updated(child);
}

void access_tree_add(AccessTree *tree, const Access *access) {
  uint64_t identity = hash_mix(hash_mix(access_pattern(access), access->touch.address),
                               access->touch.kind << 8 | access->origin.op);
  // In a loop it usually replaces its like, which leaves the tree's shape alone.
  Node *node = tree->root;
  for (; node; node = node->children[side_for(node, access->touch.address, identity)]) {
    node->last_tick = MAX(node->last_tick, access->epoch.tick);
    if (node->identity == identity && access_end(&node->access) == access_end(access)) break;
  }
  if (node && node->access.epoch.tick > access->epoch.tick) return;
  if (access->footprint) footprint_ref(access->footprint);
  if (node) {
    footprint_unref(node->access.footprint);
    node->access = *access;
    return;
  }
  node = g_new(Node, 1);
  *node = (Node){.identity = identity, .access = *access};
  tree->root = insert(tree->root, node);
  tree->count++;
}

uint32_t access_tree_last_tick(const AccessTree *tree) {
  return tree->root ? tree->root->last_tick : 0;
}

static bool may_hold_any(const Node *node, const AccessFilter *filter) {
  return node && node->highest_end > filter->start && node->last_tick > filter->after;
}

static bool matches(const Access *access, const AccessFilter *filter) {
  return access->touch.address < filter->end && access_end(access) > filter->start &&
         access->epoch.tick > filter->after && access->epoch.tick <= filter->until;
}

static void visit_below(const Node *node, const AccessFilter *filter,
                        void (*visit)(void *, const Access *), void *data) {
  for (; may_hold_any(node, filter); node = node->children[1]) {
    visit_below(node->children[0], filter, visit, data);
    if (node->access.touch.address >= filter->end) return;
    if (matches(&node->access, filter)) visit(data, &node->access);
  }
}

void access_tree_visit(const AccessTree *tree, AccessFilter filter,
                       void (*visit)(void *data, const Access *access), void *data) {
  visit_below(tree->root, &filter, visit, data);
}

static Node *joined(Node *left, Node *right) {
  if (!left || !right) return left ? left : right;
  if (left->identity > right->identity) {
    left->children[1] = joined(left->children[1], right);
    return updated(left);
  }
  right->children[0] = joined(left, right->children[0]);
  return updated(right);
}

static Node *remove_below(AccessTree *tree, Node *node, const AccessFilter *filter) {
  if (!may_hold_any(node, filter)) return node;
  node->children[0] = remove_below(tree, node->children[0], filter);
  if (node->access.touch.address < filter->end)
    node->children[1] = remove_below(tree, node->children[1], filter);
  if (!matches(&node->access, filter)) return updated(node);
  Node *rest = joined(node->children[0], node->children[1]);
  footprint_unref(node->access.footprint);
  g_free(node);
  tree->count--;
  return rest;
}

void access_tree_remove(AccessTree *tree, AccessFilter filter) {
  tree->root = remove_below(tree, tree->root, &filter);
}
// NOLINTEND(misc-no-recursion)
