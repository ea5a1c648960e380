#include "run/rules/race/allocations.h"

struct Allocations {
  GTree *by_start;  // highest first
};

static int highest_first(const void *a, const void *b, G_GNUC_UNUSED void *data) {
  return (a < b) - (a > b);
}

Allocations *allocations_new(void) {
  Allocations *allocations = g_new(Allocations, 1);
  allocations->by_start = g_tree_new_full(highest_first, NULL, NULL, g_free);
  return allocations;
}

void allocations_free(Allocations *allocations) {
  g_tree_unref(allocations->by_start);
  g_free(allocations);
}

static Allocation *at_or_below(const Allocations *allocations, uint64_t address) {
  GTreeNode *node = g_tree_lower_bound(allocations->by_start, GSIZE_TO_POINTER(address));
  return node ? g_tree_node_value(node) : NULL;
}

Allocation *allocations_at(const Allocations *allocations, uint64_t address) {
  Allocation *found = at_or_below(allocations, address);
  return found && address - found->start < found->bytes ? found : NULL;
}

void allocations_forget(Allocations *allocations, uint64_t start, uint64_t bytes, bool only_freed) {
  uint64_t below = start + MIN(bytes, UINT64_MAX - start);
  for (const Allocation *each; below && (each = at_or_below(allocations, below - 1));) {
    if (each->start < start && start - each->start >= each->bytes) return;
    below = each->start;
    if (each->freed || !only_freed) g_tree_remove(allocations->by_start, GSIZE_TO_POINTER(below));
  }
}

void allocations_add(Allocations *allocations, const Event *allocation, uint64_t index) {
  allocations_forget(allocations, allocation->dst, allocation->bytes, false);
  Allocation *added = g_new(Allocation, 1);
  *added = (Allocation){allocation->dst,
                        allocation->bytes,
                        allocation->end_ns,
                        index,
                        allocation->site,
                        allocation->dst_kind,
                        .pooled = allocation->flags & CALL_ASYNC};
  g_tree_insert(allocations->by_start, GSIZE_TO_POINTER(added->start), added);
}
