// Spreads objects over the nodes. It goes in rounds, first adding and then using what was added, so
// that even where a node is cut off for having too many, the result depends on no order.
#include "check/link/linker.h"

// A registry may hold hundreds of classes, and a method have as many overrides. But a variable that
// may be an object of dozens of classes is a general helper's, and says nothing of any one caller.
enum { MOST_WEIGHT = 500, INSTANCE_WEIGHT = 30, MOST_SEARCHED = 8 };

uint32_t add_node(Linker *linker) {
  g_array_set_size(linker->nodes, linker->nodes->len + 1);
  return linker->nodes->len - 1;
}

void add_object(Linker *linker, uint32_t node, Object object) {
  uint32_t last = AT(linker, nodes, Node, node)->first_object;
  if (!last || ITEM(linker, last) != object)
    g_array_append_val(linker->pending, ((Flow){node, object}));
}

void add_listed(Linker *linker, uint32_t *first, uint32_t item) {
  g_array_append_val(linker->listed, ((Listed){item, *first}));
  *first = linker->listed->len - 1;
}

uint32_t first_object(const Linker *linker, uint32_t node) {
  const Node *found = AT(linker, nodes, Node, node);
  return found->weight > MOST_WEIGHT ? 0 : found->first_object;
}

static void use_member(Linker *linker, Use use, Object owner) {
  ObjectKind kind = object_kind(owner);
  if (kind == OBJECT_FOREIGN && use.kind == USE_LOAD) add_object(linker, use.target, owner);
  if (kind <= OBJECT_FUNCTION) return;
  if (use.kind == USE_STORE) {
    // What is patched over a method is as a rule a wrapper, and every patched class would share it.
    if (kind != OBJECT_MODULE && class_has_method(linker, object_index(owner), use.name)) return;
    uint32_t cell = cell_of(linker, owner, use.name);
    add_use(linker, use.target, USE_COPY, AT(linker, cells, Cell, cell)->node, 0);
  } else {
    uint32_t view = view_of(linker, owner, use.name);
    add_use(linker, AT(linker, views, View, view)->node, USE_COPY, use.target, 0);
  }
}

static void apply(Linker *linker, uint32_t index, Object object) {
  Use use = *AT(linker, uses, Use, index);
  if (use.kind == USE_COPY) {
    add_object(linker, use.target, object);
  } else if (!linker->knows_classes && object_kind(object) != OBJECT_MODULE) {
    g_array_append_val(linker->deferred, ((Flow){index, object}));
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
  } else if (use.kind >= USE_CALL) {
    call_object(linker, use.target, object, use.kind == USE_CONSTRUCT);
  } else {
    use_member(linker, use, object);
  }
}

void add_use(Linker *linker, uint32_t node, UseKind kind, uint32_t target, NameHash name) {
  uint32_t index = linker->uses->len;
  Node *used = AT(linker, nodes, Node, node);
  g_array_append_val(linker->uses, ((Use){name, target, kind, used->first_use}));
  used->first_use = index;
  FOR_EACH_OBJECT(linker, at, node) apply(linker, index, ITEM(linker, at));
}

// A node's first objects are found by going through them, and the later ones in the index.
static bool insert(Linker *linker, uint32_t index, Object object) {
  Node *node = AT(linker, nodes, Node, index);
  if (node->weight > MOST_WEIGHT) return false;
  if (node->object_count < MOST_SEARCHED) {
    FOR_EACH_LINKED(linker, at, node->first_object) {
      if (ITEM(linker, at) == object) return false;
    }
  } else {
    uint32_t *has = map_at(&linker->index, map_key(KEY_HAS, index, object));
    if (*has) return false;
    *has = true;
  }
  add_listed(linker, &node->first_object, object);
  bool is_instance = object_kind(object) == OBJECT_INSTANCE || object_kind(object) == OBJECT_FAMILY;
  node->weight += is_instance ? INSTANCE_WEIGHT : 1;
  if (++node->object_count != MOST_SEARCHED) return true;
  FOR_EACH_LINKED(linker, at, node->first_object) {
    *map_at(&linker->index, map_key(KEY_HAS, index, ITEM(linker, at))) = true;
  }
  return true;
}

typedef struct {
  uint32_t node, first_use;
  Object object;
} Arrival;

void propagate(Linker *linker) {
  for (guint i = 0; linker->knows_classes && i < linker->deferred->len; i++)
    apply(linker, AT(linker, deferred, Flow, i)->from, AT(linker, deferred, Flow, i)->to);
  g_array_set_size(linker->deferred, 0);
  g_autoptr(GArray) arrivals = g_array_new(FALSE, FALSE, sizeof(Arrival));
  while (linker->pending->len > 0) {
    g_array_set_size(arrivals, 0);
    for (guint i = 0; i < linker->pending->len; i++) {
      Flow sent = *AT(linker, pending, Flow, i);
      Arrival arrival = {sent.from, AT(linker, nodes, Node, sent.from)->first_use, sent.to};
      if (insert(linker, sent.from, sent.to) && arrival.first_use)
        g_array_append_val(arrivals, arrival);
    }
    g_array_set_size(linker->pending, 0);
    for (guint i = 0; i < arrivals->len; i++) {
      Arrival arrival = g_array_index(arrivals, Arrival, i);
      if (!first_object(linker, arrival.node)) continue;
      for (uint32_t use = arrival.first_use; use; use = AT(linker, uses, Use, use)->next)
        apply(linker, use, arrival.object);
    }
  }
}
