#include "run/rules/memory/holdings.h"

// Memory from cuMemCreate lasts until its handle is released and its mapping is gone, in either
// order. The log doesn't say which handle a mapping is of, so it is the oldest of that size.
typedef struct {
  Store *store;
  uint32_t site, users;
  int64_t bytes;
  bool outside_steps;
  GQueue *waiting;  // the queue of `unmapped` that it is in, or NULL
  GList link;
} Block;

static void *as_key(uint64_t number) {
  return GSIZE_TO_POINTER(number);
}

static void charge(const Block *block, int sign) {
  Store *store = block->store;
  int64_t bytes = sign * block->bytes;
  store->held += bytes;
  store->peak = MAX(store->peak, store->held);
  store->blocks.all += sign;
  store->blocks.outside += block->outside_steps ? sign : 0;
  store->changes++;
  bytes += (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(store->by_site, as_key(block->site)));
  if (bytes)
    g_hash_table_insert(store->by_site, as_key(block->site), as_key(bytes));
  else
    g_hash_table_remove(store->by_site, as_key(block->site));
}

static void block_release(void *element) {
  Block *block = element;
  if (--block->users) return;
  if (block->waiting) g_queue_unlink(block->waiting, &block->link);
  charge(block, -1);
  g_free(block);
}

static void store_free(void *element) {
  g_hash_table_unref(((Store *)element)->by_site);
  g_free(element);
}

static int compare_addresses(const void *a, const void *b, G_GNUC_UNUSED void *data) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

Holdings *holdings_new(const Process *process) {
  Holdings holdings = {process,
                       g_ptr_array_new_with_free_func(store_free),
                       g_hash_table_new_full(NULL, NULL, NULL, block_release),
                       g_hash_table_new_full(NULL, NULL, NULL, block_release),
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free),
                       .mappings = g_tree_new_full(compare_addresses, NULL, NULL, block_release)};
  return g_memdup2(&holdings, sizeof holdings);
}

void holdings_free(Holdings *holdings) {
  g_tree_unref(holdings->mappings);
  g_hash_table_unref(holdings->by_start);
  g_hash_table_unref(holdings->by_handle);
  g_hash_table_unref(holdings->unmapped);
  g_ptr_array_unref(holdings->stores);
  g_free(holdings);
}

const LogMemory *event_memory(const Event *event) {
  enum { MAX_DEVICES = 1024 };
  const LogHead *record = event_attachment(event, LOG_MEMORY, NULL);
  const LogMemory *memory = record && record->value == sizeof *memory ? log_payload(record) : NULL;
  bool sound = memory && (uint32_t)memory->device < MAX_DEVICES && memory->free <= memory->total &&
               memory->total < (uint64_t)1 << 50;
  return sound ? memory : NULL;
}

static Store *store_for(Holdings *holdings, MemoryKind kind, int device) {
  if (kind == MEMORY_PHYSICAL) kind = MEMORY_DEVICE;
  if (kind != MEMORY_DEVICE) device = -1;
  for (guint i = 0; i < holdings->stores->len; i++) {
    Store *store = holdings->stores->pdata[i];
    if (store->kind == kind && store->device == device) return store;
  }
  Store store = {holdings->stores->len, kind, device, .by_site = g_hash_table_new(NULL, NULL)};
  g_ptr_array_add(holdings->stores, g_memdup2(&store, sizeof store));
  return holdings->stores->pdata[store.index];
}

// An address that is given out again was freed unseen, as when its context went.
static void allocate(Holdings *holdings, Store *store, const Event *event) {
  Block *block = g_new(Block, 1);
  *block = (Block){store,
                   event->site,
                   1,
                   (int64_t)MIN(event->bytes, (uint64_t)1 << 40),
                   holdings->outside_steps,
                   .link.data = block};
  charge(block, 1);
  bool is_handle = event->dst_kind == MEMORY_PHYSICAL;
  g_hash_table_insert(is_handle ? holdings->by_handle : holdings->by_start, as_key(event->dst),
                      block);
  if (!is_handle) return;
  block->waiting = g_hash_table_lookup(holdings->unmapped, as_key(event->bytes));
  if (!block->waiting)
    g_hash_table_insert(holdings->unmapped, as_key(event->bytes), block->waiting = g_queue_new());
  g_queue_push_tail_link(block->waiting, &block->link);
}

// Without a block, it is another process's memory, or a second view of this one's.
static void map(Holdings *holdings, const Event *event) {
  GQueue *waiting = g_hash_table_lookup(holdings->unmapped, as_key(event->bytes));
  GList *link = waiting ? g_queue_pop_head_link(waiting) : NULL;
  if (!link) return;
  Block *block = link->data;
  block->waiting = NULL;
  block->users++;
  g_tree_insert(holdings->mappings, as_key(event->dst), block);
}

static void unmap(Holdings *holdings, const Event *event) {
  for (GTreeNode *node; (node = g_tree_lower_bound(holdings->mappings, as_key(event->dst))) &&
                        (uintptr_t)g_tree_node_key(node) - event->dst < event->bytes;)
    g_tree_remove(holdings->mappings, g_tree_node_key(node));
}

static bool is_call(const Holdings *holdings, const Event *event, const char *name) {
  return g_str_equal(process_site(holdings->process, event->site)->call, name);
}

static void release(Holdings *holdings, const Event *event) {
  if (is_call(holdings, event, "cuMemUnmap"))
    unmap(holdings, event);
  else if (event->dst_kind == MEMORY_PHYSICAL)
    g_hash_table_remove(holdings->by_handle, as_key(event->dst));
  else
    g_hash_table_remove(holdings->by_start, as_key(event->dst));
}

const Store *holdings_add_event(Holdings *holdings, const Event *event) {
  // The log has no size for an array.
  if ((event->op != OP_ALLOC && event->op != OP_FREE) || event->dst_kind == MEMORY_ARRAY)
    return NULL;
  if (event->op == OP_FREE) {
    if (event_ran(event)) release(holdings, event);
    return NULL;
  }
  const LogMemory *memory = event_memory(event);
  Store *store = store_for(holdings, event->dst_kind, memory ? memory->device : -1);
  if (event_ran(event) && is_call(holdings, event, "cuMemMap"))
    map(holdings, event);
  else if (event_ran(event))
    allocate(holdings, store, event);
  if (memory && memory->total) {
    Store *card = store_for(holdings, MEMORY_DEVICE, memory->device);
    card->card = (int64_t)memory->total;
    card->room = card->held + (int64_t)memory->free;
  }
  return store;
}

const char *store_kind_name(const Store *store) {
  if (store->kind == MEMORY_DEVICE) return "device";
  return store->kind == MEMORY_PINNED ? "pinned" : "managed";
}

char *store_describe(const Store *store) {
  return store->device < 0 ? g_strconcat(store_kind_name(store), " memory", NULL)
                           : g_strdup_printf("memory on GPU %d", store->device);
}

char *bytes_describe(double bytes) {
  g_autofree char *size = g_format_size((guint64)MAX(bytes, 0));
  GString *text = g_string_new(size);
  g_string_replace(text, "\u00A0", " ", 1);
  return g_string_free(text, FALSE);
}

GHashTable *store_snapshot(const Store *store) {
  GHashTable *copy = g_hash_table_new(NULL, NULL);
  GHashTableIter all;
  g_hash_table_iter_init(&all, store->by_site);
  for (void *site, *bytes; g_hash_table_iter_next(&all, &site, &bytes);)
    g_hash_table_insert(copy, site, bytes);
  return copy;
}

static int largest_first(const void *a, const void *b) {
  const Holder *first = a, *second = b;
  if (first->bytes != second->bytes) return first->bytes < second->bytes ? 1 : -1;
  return (first->site > second->site) - (first->site < second->site);
}

static int64_t bytes_at(GHashTable *by_site, uint32_t site) {
  return by_site ? (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(by_site, as_key(site))) : 0;
}

GArray *holders_list(const Process *process, GHashTable *now, GHashTable *before) {
  GArray *holders = g_array_new(FALSE, FALSE, sizeof(Holder));
  g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);  // place → index, plus 1
  for (uint32_t site = 1; site < process->sites->len; site++) {
    int64_t bytes = bytes_at(now, site) - bytes_at(before, site);
    if (!bytes) continue;
    void *place = (void *)site_place_key(process, site);
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(places, place));
    if (!index) {
      index = g_array_append_vals(holders, &(Holder){site, 0, bytes}, 1)->len;
      g_hash_table_insert(places, place, GUINT_TO_POINTER(index));
    }
    Holder *holder = &g_array_index(holders, Holder, index - 1);
    holder->bytes += bytes;
    if (bytes > holder->site_bytes) *holder = (Holder){site, holder->bytes, bytes};
  }
  g_array_sort(holders, largest_first);
  return holders;
}
