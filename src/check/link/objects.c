// Spreads objects over the nodes. It goes in rounds, first adding and then using what was added, so
// that even where a node is cut off for having too many, the result depends on no order.
#include "check/link/linker.h"

enum { LOOK_AHEAD = 12 };

uint32_t add_node(Linker *linker) {
  VECTOR_ADD(&linker->nodes, (Node){0});
  return linker->nodes.len - 1;
}

void add_object(Linker *linker, uint32_t node, Object object) {
  VECTOR_ADD(&linker->pending, ((Flow){node, object}));
}

void add_listed(Linker *linker, uint32_t *first, uint32_t item) {
  VECTOR_ADD(&linker->listed, ((Listed){item, *first}));
  *first = linker->listed.len - 1;
}

static void use_member(Linker *linker, Use use, Object owner) {
  ObjectKind kind = object_kind(owner);
  if (kind == OBJECT_FOREIGN && use.kind == USE_LOAD) add_object(linker, use.target, owner);
  if (kind <= OBJECT_FUNCTION) return;
  if (use.kind == USE_STORE) {
    // What is patched over a method is as a rule a wrapper, and every patched class would share it.
    const Cell *cell =
        kind == OBJECT_MODULE ? NULL : nearest_cell(linker, object_index(owner), use.name);
    if (cell && cell->is_method && !cell->setter) return;
    if (!cell || !cell->setter) {
      uint32_t own = cell_of(linker, owner, use.name);
      cell = AT(linker, cells, Cell, own);
    }
    add_use(linker, use.target, USE_COPY, cell->node, 0);
  } else {
    uint32_t view = view_of(linker, owner, use.name);
    if (kind == OBJECT_MODULE) follow_imports(linker, object_index(owner), view);
    add_use(linker, AT(linker, views, View, view)->node, USE_COPY, use.target, 0);
  }
}

static void apply(Linker *linker, uint32_t index, Object object) {
  Use use = *AT(linker, uses, Use, index);
  if (use.kind == USE_COPY) {
    add_object(linker, use.target, object);
  } else if (!linker->knows_classes && object_kind(object) != OBJECT_MODULE) {
    VECTOR_ADD(&linker->deferred, ((Flow){index, object}));
  } else if (use.kind == USE_INSTANCE) {
    if (object_kind(object) == OBJECT_CLASS)
      add_object(linker, use.target, object_of(OBJECT_FAMILY, object_index(object)));
  } else if (use.kind == USE_RECEIVER) {
    ObjectKind kind = object_kind(object) == OBJECT_CLASS   ? OBJECT_INSTANCE
                      : object_kind(object) == OBJECT_SUPER ? OBJECT_FAMILY
                                                            : object_kind(object);
    if (kind == OBJECT_INSTANCE || kind == OBJECT_FAMILY)
      add_object(linker, use.target, object_of(kind, object_index(object)));
  } else if (use.kind == USE_RETURN) {
    return_object(linker, use.target, use.name, object);
  } else if (use.kind == USE_ELEMENT) {
    if (object_kind(object) == OBJECT_FUNCTION)
      call_returned(linker, use.target, object_index(object));
  } else if (use.kind >= USE_CALL) {
    call_object(linker, use.target, object, use.kind == USE_CONSTRUCT);
  } else {
    use_member(linker, use, object);
  }
}

void add_use(Linker *linker, uint32_t node, UseKind kind, uint32_t target, NameHash name) {
  uint32_t index = linker->uses.len;
  Node *used = AT(linker, nodes, Node, node);
  VECTOR_ADD(&linker->uses, ((Use){name, target, kind, used->first_use}));
  used->first_use = index;
  FOR_EACH_OBJECT(linker, found, node) apply(linker, index, found);
}

// A node's objects lie together, in room that doubles.
static void append_object(Linker *linker, Node *node, Object object) {
  uint32_t count = node->object_count++;
  if (count == 0) {
    node->objects = object;
    return;
  }
  if ((count & (count - 1)) == 0) {
    vector_reserve(&linker->objects, linker->objects.len + 2 * count, sizeof object);
    memcpy(AT(linker, objects, Object, linker->objects.len),
           count == 1 ? &node->objects : AT(linker, objects, Object, node->objects),
           count * sizeof object);
    node->objects = linker->objects.len;
    linker->objects.len += 2 * count;
  }
  *AT(linker, objects, Object, node->objects + count) = object;
}

static bool holds(const Linker *linker, const Node *node, Object object) {
  enum { LANES = 8 };
  if (object_kind(object) == OBJECT_FOREIGN) return node->has_foreign;
  if (node->object_count <= 1) return node->object_count && node->objects == object;
  const Object *held = AT(linker, objects, Object, node->objects);
  const Object *end = held + node->object_count;
  uint32_t matches = 0;
  // With a fixed count and no early exit, the compiler compares several at once.
  for (; end - held >= LANES && !matches; held += LANES) {
    for (int i = 0; i < LANES; i++) matches |= -(uint32_t)(held[i] == object);
  }
  for (; held < end && !matches; held++) matches = *held == object;
  return matches;
}

static bool insert(Linker *linker, Node *node, Object object) {
  if (node->weight > MOST_WEIGHT || holds(linker, node, object)) return false;
  append_object(linker, node, object);
  bool is_instance = object_kind(object) == OBJECT_INSTANCE || object_kind(object) == OBJECT_FAMILY;
  node->has_foreign |= object_kind(object) == OBJECT_FOREIGN;
  node->weight += is_instance ? INSTANCE_WEIGHT : 1;
  return true;
}

typedef struct {
  uint32_t node, first_use;
  Object object;
} Arrival;

// The first three of each arrival's list, one stage after another.
G_ALWAYS_INLINE static inline void prefetch_uses(const Linker *linker, const Arrival *now) {
  const Use *uses = AT(linker, uses, Use, 0);
  __builtin_prefetch(uses + now[3 * LOOK_AHEAD].first_use);
  __builtin_prefetch(uses + uses[now[2 * LOOK_AHEAD].first_use].next);
  __builtin_prefetch(uses + uses[uses[now[LOOK_AHEAD].first_use].next].next);
  __builtin_prefetch(AT(linker, nodes, Node, now[LOOK_AHEAD].node));
}

void propagate(Linker *linker) {
  for (guint i = 0; linker->knows_classes && i < linker->deferred.len; i++)
    apply(linker, AT(linker, deferred, Flow, i)->from, AT(linker, deferred, Flow, i)->to);
  linker->deferred.len = 0;
  g_auto(Vector) arrivals = {0};
  while (linker->pending.len > 0) {
    arrivals.len = 0;
    const Flow *sent = AT(linker, pending, Flow, 0), *end = sent + linker->pending.len;
    for (; sent < end; sent++) {
      if (end - sent > 2 * LOOK_AHEAD) {
        __builtin_prefetch(AT(linker, nodes, Node, sent[2 * LOOK_AHEAD].from));
        const Node *next = AT(linker, nodes, Node, sent[LOOK_AHEAD].from);
        __builtin_prefetch(AT(linker, objects, Object, next->object_count > 1 ? next->objects : 0));
      }
      Node *node = AT(linker, nodes, Node, sent->from);
      if (insert(linker, node, sent->to) && node->first_use)
        VECTOR_ADD(&arrivals, ((Arrival){sent->from, node->first_use, sent->to}));
    }
    linker->pending.len = 0;
    const Arrival *all = (const Arrival *)arrivals.data;
    for (guint i = 0; i < arrivals.len; i++) {
      if (i + 3 * LOOK_AHEAD < arrivals.len) prefetch_uses(linker, all + i);
      if (!object_count(linker, all[i].node)) continue;
      for (uint32_t use = all[i].first_use; use; use = AT(linker, uses, Use, use)->next)
        apply(linker, use, all[i].object);
    }
  }
}
