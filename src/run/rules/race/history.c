// A kernel's pointer has no extent, so it meets only the same pointer, or a range that holds it.
// Each such pointer has a cell with the last access of each kind from each lane. A range is entered
// in the cells that it covers and in a short list, so a launch only ever looks at its own cells.
#include "run/rules/race/history.h"

enum { MAX_IN_CELL = 16, MAX_CELLS = 1 << 19, RANGES = 128, MAX_ROWS = 4096, MAX_COVERED = 4096 };

typedef struct {
  Access *accesses;
  uint32_t count, evictions;
} Cell;

typedef struct {
  uint64_t start, end;
} Span;

struct History {
  CollisionFunc collide;
  void *data;
  const Clock *host;
  GHashTable *cells;  // address -> Cell
  GTree *sorted;      // the same, for ranges
  Access ranges[RANGES];
  Span spans[RANGES];  // theirs, packed for scanning
  uint32_t range_count, evictions;
};

static void cell_free(void *pointer) {
  Cell *cell = pointer;
  g_free(cell->accesses);
  g_free(cell);
}

static int compare_addresses(const void *a, const void *b) {
  return (a > b) - (a < b);
}

History *history_new(const Clock *host, CollisionFunc collide, void *data) {
  History *history = g_new0(History, 1);
  history->collide = collide;
  history->data = data;
  history->host = host;
  history->cells = g_hash_table_new_full(NULL, NULL, NULL, cell_free);
  history->sorted = g_tree_new(compare_addresses);
  return history;
}

void history_free(History *history) {
  g_tree_unref(history->sorted);
  g_hash_table_unref(history->cells);
  g_free(history);
}

static bool range_meets(const Access *range, uint64_t address, uint64_t bytes) {
  uint64_t start = range->touch.address;
  if (address >= start + range->bytes || start >= address + bytes) return false;
  if (!range->pitch || address <= start) return true;
  uint64_t column = (address - start) % range->pitch;
  return column < range->width || column + bytes > range->pitch;
}

static bool ranges_meet(const Access *a, const Access *b) {
  if (!range_meets(b, a->touch.address, a->bytes)) return false;
  for (uint64_t row = 0; a->pitch && row < MAX_ROWS && row * a->pitch < a->bytes; row++)
    if (range_meets(b, a->touch.address + row * a->pitch, a->width)) return true;
  return !a->pitch;
}

typedef enum { APART, MAY_MEET, MEET } Overlap;

static Overlap pointers_overlap(const Touch *a, const Touch *b) {
  if (a->shift != b->shift) return APART;
  if (a->end && b->end) return a->first < b->end && b->first < a->end ? MEET : APART;
  return a->first || b->first ? MAY_MEET : MEET;
}

static Overlap overlap(const Access *a, const Access *b) {
  if (a->bytes && b->bytes) return ranges_meet(a, b) ? MEET : APART;
  if (!a->bytes && !b->bytes) return pointers_overlap(&a->touch, &b->touch);
  const Access *range = a->bytes ? a : b;
  const Touch *touch = a->bytes ? &b->touch : &a->touch;
  bool whole_allocation = range->origin.op == OP_ALLOC || range->origin.op == OP_FREE;
  if (touch->shift && !whole_allocation) return APART;
  uint64_t bytes = MAX(touch->end - touch->first, 1);
  return range_meets(range, touch->address + touch->first, bytes) ? MEET : APART;
}

static bool kinds_clash(TouchKind a, TouchKind b) {
  return MAX(a, b) == TOUCH_WRITE || (MAX(a, b) == TOUCH_ATOMIC && MIN(a, b) == TOUCH_READ);
}

static void check(History *history, const Access *earlier, const Access *later,
                  const Clock *before) {
  bool same_lane = later->epoch.tick && earlier->epoch.lane == later->epoch.lane;
  if (same_lane || clock_covers(before, earlier->epoch, VIEW_UNSTALLED) ||
      !kinds_clash(earlier->touch.kind, later->touch.kind))
    return;
  Overlap how = overlap(earlier, later);
  if (how != APART)
    history->collide(history->data, earlier, later,
                     how == MEET && earlier->touch.certain && later->touch.certain);
}

static bool supersedes(const Access *later, const Access *earlier) {
  const Touch *a = &later->touch, *b = &earlier->touch;
  return later->epoch.lane == earlier->epoch.lane && a->kind == b->kind &&
         a->address == b->address && later->bytes == earlier->bytes && a->shift == b->shift &&
         a->first == b->first && a->end == b->end && a->certain == b->certain;
}

static void cell_store(Cell *cell, const Access *access) {
  uint32_t place = 0;
  while (place < cell->count && !supersedes(access, &cell->accesses[place])) place++;
  if (place == MAX_IN_CELL)
    place = cell->evictions++ % MAX_IN_CELL;
  else if (place == cell->count)
    cell->accesses = g_renew(Access, cell->accesses, ++cell->count);
  cell->accesses[place] = *access;
}

static Cell *cell_at(History *history, uint64_t address) {
  Cell *cell = g_hash_table_lookup(history->cells, GSIZE_TO_POINTER(address));
  if (cell) return cell;
  if (g_hash_table_size(history->cells) == MAX_CELLS) {
    g_tree_remove_all(history->sorted);
    g_hash_table_remove_all(history->cells);
  }
  cell = g_new0(Cell, 1);
  g_hash_table_insert(history->cells, GSIZE_TO_POINTER(address), cell);
  g_tree_insert(history->sorted, GSIZE_TO_POINTER(address), cell);
  for (const Access *range = history->ranges; range < history->ranges + history->range_count;
       range++)
    if (address - range->touch.address < range->bytes) cell_store(cell, range);
  return cell;
}

static GTreeNode *node_within(GTreeNode *node, uint64_t address, uint64_t bytes) {
  return node && GPOINTER_TO_SIZE(g_tree_node_key(node)) - address < bytes ? node : NULL;
}

static void drop_range(History *history, uint32_t index) {
  history->ranges[index] = history->ranges[--history->range_count];
  history->spans[index] = history->spans[history->range_count];
}

static uint32_t room_for_range(History *history) {
  if (history->range_count == RANGES && history->evictions % (RANGES / 4) == 0) {
    for (uint32_t i = RANGES; i-- > 0;)
      if (clock_covers(history->host, history->ranges[i].epoch, VIEW_UNSTALLED))
        drop_range(history, i);
  }
  return history->range_count < RANGES ? history->range_count++ : history->evictions++ % RANGES;
}

static void add_among_ranges(History *history, const Access *range, const Clock *before) {
  Span span = {range->touch.address, range->touch.address + range->bytes};
  uint32_t place = RANGES;
  for (uint32_t i = 0; i < history->range_count; i++) {
    if (history->spans[i].start >= span.end || span.start >= history->spans[i].end) continue;
    check(history, &history->ranges[i], range, before);
    if (supersedes(range, &history->ranges[i])) place = i;
  }
  if (!range->epoch.tick) return;
  if (place == RANGES) place = room_for_range(history);
  history->ranges[place] = *range;
  history->spans[place] = span;
}

static void add_range(History *history, const Access *range, const Clock *before) {
  add_among_ranges(history, range, before);
  uint64_t address = range->touch.address;
  GTreeNode *node = g_tree_lower_bound(history->sorted, GSIZE_TO_POINTER(address));
  for (int n = 0; n < MAX_COVERED && node_within(node, address, range->bytes); n++) {
    Cell *cell = g_tree_node_value(node);
    for (uint32_t i = 0; i < cell->count; i++)
      if (!cell->accesses[i].bytes) check(history, &cell->accesses[i], range, before);
    if (range->epoch.tick) cell_store(cell, range);
    node = g_tree_node_next(node);
  }
}

void history_add(History *history, const Access *access, const Clock *before) {
  if (access->bytes) {
    add_range(history, access, before);
    return;
  }
  Cell *cell = cell_at(history, access->touch.address);
  for (uint32_t i = 0; i < cell->count; i++) check(history, &cell->accesses[i], access, before);
  cell_store(cell, access);
}

void history_forget(History *history, uint64_t address, uint64_t bytes) {
  for (uint32_t i = history->range_count; i-- > 0;)
    if (range_meets(&history->ranges[i], address, bytes)) drop_range(history, i);
  for (GTreeNode *node;
       (node = node_within(g_tree_lower_bound(history->sorted, GSIZE_TO_POINTER(address)), address,
                           bytes));) {
    gpointer key = g_tree_node_key(node);
    g_tree_remove(history->sorted, key);
    g_hash_table_remove(history->cells, key);
  }
}
