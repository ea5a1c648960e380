// Turns each call into accesses, places them with the vector clocks of order.c, and lets history.c
// find those that collide. Only order counts, never time, so a race is found however it fell.
#include "run/rules/race/races.h"

#include "log/effects.h"
#include "run/rules/race/graph.h"
#include "run/rules/race/staging.h"

struct Races {
  const Process *process;
  Kernels *kernels;
  Order *order;
  History *history;
  Hazards *hazards;
  Staging *staging;
  Graphs *graphs;
  GHashTable *sizes;  // address -> bytes, of live allocations
  GTree *pinned;      // the same for pinned ones, last address first
  bool many_streams;  // with one, the device can't race with itself
  // The call in hand.
  const Event *event;
  Position position;
};

static void collide(void *data, const Access *earlier, const Access *later, bool certain) {
  Races *races = data;
  Hazard hazard = {
      HAZARD_UNORDERED, certain ? SEVERITY_ERROR : SEVERITY_WARNING, *earlier, *later, 0, 0};
  bool host_frees = !later->epoch.tick;
  if (clock_covers(races->position.before, earlier->epoch, VIEW_PROMISED)) {
    uint32_t stall = order_reliance(races->order, earlier->epoch, VIEW_PROMISED).stall;
    if (certain && !host_frees) hazards_add_guarded(races->hazards, stall, hazard);
    return;
  }
  if (host_frees) {  // most programs count on cuMemFree to wait, which it does in practice
    bool pinned = races->event->dst_kind == MEMORY_PINNED;
    if (!pinned && races->process->stall_at[races->event->index]) return;  // `hot-alloc` has it
    hazard.kind = HAZARD_FREED;
    hazard.severity = pinned ? SEVERITY_WARNING : SEVERITY_NOTE;
  } else if (clock_covers(races->position.before, earlier->epoch, VIEW_PRACTICE)) {
    hazard.kind = HAZARD_ORDERED_BY_LUCK;
    hazard.severity = certain ? SEVERITY_WARNING : SEVERITY_NOTE;
    hazard.lucky_site = order_reliance(races->order, earlier->epoch, VIEW_PRACTICE).site;
  }
  hazards_add(races->hazards, hazard);
}

static int last_address_first(const void *a, const void *b) {
  return (a < b) - (a > b);
}

Races *races_new(const Process *process, Kernels *kernels) {
  Races *races = g_new0(Races, 1);
  races->process = process;
  races->kernels = kernels;
  races->order = order_new(process->streams);
  races->history = history_new(order_host(races->order), collide, races);
  races->hazards = hazards_new();
  races->staging = staging_new(process, races->order, races->hazards);
  races->graphs = graphs_new(process, kernels, races->hazards);
  races->sizes = g_hash_table_new(NULL, NULL);
  races->pinned = g_tree_new(last_address_first);
  races->many_streams = process->streams->len > 2;
  return races;
}

void races_finish(Races *races, Analysis *analysis) {
  staging_finish(races->staging);
  hazards_report(races->hazards, analysis, races->process, races->kernels);
  g_tree_unref(races->pinned);
  g_hash_table_unref(races->sizes);
  graphs_free(races->graphs);
  hazards_free(races->hazards);
  history_free(races->history);
  order_free(races->order);
  g_free(races);
}

static void add_access(Races *races, Access access, uint32_t kernel) {
  const Event *event = races->event;
  access.epoch = races->position.epoch;
  access.origin = (Origin){event->site, event->stream, kernel, event->op};
  history_add(races->history, &access, races->position.before);
}

// A kernel that is given pinned memory may write anywhere in it.
static void note_pinned_pointer(Races *races, uint64_t address) {
  GTreeNode *node = g_tree_lower_bound(races->pinned, GSIZE_TO_POINTER(address));
  if (!node) return;
  uint64_t start = GPOINTER_TO_SIZE(g_tree_node_key(node));
  uint64_t bytes = GPOINTER_TO_SIZE(g_tree_node_value(node));
  if (address - start < bytes)
    staging_device_writes(races->staging, start, bytes, races->position.epoch);
}

static void add_launch(Races *races) {
  Arguments arguments = event_arguments(races->event);
  for (uint32_t i = 0; i < arguments.count; i++)
    if (arguments.words[i].is_pointer) note_pinned_pointer(races, arguments.words[i].value);
  if (!races->many_streams) return;
  Touch touches[MAX_ARGUMENT_WORDS];
  unsigned count = kernels_touches(races->kernels, arguments, touches);
  for (unsigned i = 0; i < count; i++)
    add_access(races, (Access){.touch = touches[i]}, arguments.kernel);
}

static void add_graph_launch(Races *races) {
  const GArray *accesses = graphs_launch(races->graphs, races->event->handle);
  if (!accesses) staging_device_writes(races->staging, 0, UINT64_MAX, races->position.epoch);
  for (guint i = 0; accesses && i < accesses->len; i++) {
    const Access *access = &g_array_index(accesses, Access, i);
    if (access->touch.kind != TOUCH_READ) note_pinned_pointer(races, access->touch.address);
    if (races->many_streams) add_access(races, *access, 0);
  }
}

// Of a 3D range whose planes have gaps between them, only the first plane counts.
static void shape_range(Access *access, const LogShape *shape, LogStride stride) {
  bool one_grid = stride.slice == stride.pitch * shape->height;
  uint64_t rows = shape->height * (one_grid ? MAX(shape->depth, 1) : 1);
  bool regular = rows > 1 && stride.pitch >= shape->width && stride.pitch <= UINT32_MAX;
  access->bytes = regular ? (rows - 1) * stride.pitch + shape->width : shape->width;
  if (!regular || stride.pitch == shape->width) return;
  access->width = shape->width;
  access->pitch = stride.pitch;
}

static void add_side(Races *races, TouchKind kind) {
  const Event *event = races->event;
  bool writes = kind == TOUCH_WRITE;
  MemoryKind memory = writes ? event->dst_kind : event->src_kind;
  bool on_device = memory == MEMORY_DEVICE || memory == MEMORY_MANAGED;
  if (memory != MEMORY_PINNED && !(on_device && races->many_streams)) return;
  Access access = {.touch = exact_touch(writes ? event->dst : event->src, kind),
                   .bytes = event->bytes};
  if (event->flags & CALL_STRIDED) {
    const LogHead *record = event_attachment(event, LOG_SHAPE, NULL);
    if (!record || record->value != sizeof(LogShape)) return;
    const LogShape *shape = log_payload(record);
    shape_range(&access, shape, writes ? shape->dst : shape->src);
  }
  if (access.bytes) add_access(races, access, 0);
}

// Whoever hands memory out again has waited for its last users, so their accesses are forgotten.
static void add_allocation(Races *races) {
  const Event *event = races->event;
  gpointer key = GSIZE_TO_POINTER(event->dst), size = GSIZE_TO_POINTER(event->bytes);
  if (event->dst_kind > MEMORY_MANAGED) return;
  history_forget(races->history, event->dst, event->bytes);
  g_hash_table_insert(races->sizes, key, size);
  if (event->dst_kind == MEMORY_PINNED) g_tree_insert(races->pinned, key, size);
  if (event->flags & CALL_ASYNC) add_side(races, TOUCH_WRITE);
}

static void add_free(Races *races) {
  gpointer key = GSIZE_TO_POINTER(races->event->dst), size;
  if (!g_hash_table_steal_extended(races->sizes, key, NULL, &size) || !size) return;
  g_tree_remove(races->pinned, key);
  add_access(races,
             (Access){.touch = exact_touch(races->event->dst, TOUCH_WRITE),
                      .bytes = GPOINTER_TO_SIZE(size)},
             0);
}

static void add_accesses(Races *races, const Event *event, uint32_t stall) {
  switch (event->op) {
    case OP_LAUNCH:
      add_launch(races);
      break;
    case OP_GRAPH_LAUNCH:
      add_graph_launch(races);
      break;
    case OP_GRAPH_EDIT:
      graphs_forget(races->graphs, event->handle);
      break;
    case OP_HOST_FUNCTION:  // it counts as done once queued, so only later work proves that it ran
      staging_device_writes(races->staging, 0, UINT64_MAX,
                            (Epoch){races->position.epoch.lane, races->position.epoch.tick + 1});
      break;
    case OP_COPY:
      add_side(races, TOUCH_READ);
      add_side(races, TOUCH_WRITE);
      staging_copy(races->staging, event, races->position.epoch, stall);
      break;
    case OP_MEMSET:
      add_side(races, TOUCH_WRITE);
      note_pinned_pointer(races, event->dst);
      break;
    case OP_ALLOC:
      add_allocation(races);
      break;
    case OP_FREE:
      add_free(races);
      break;
    default:
      break;
  }
}

void races_add_event(Races *races, const Event *event) {
  if (event->flags & CALL_CAPTURED) graphs_note_captured(races->graphs, event);
  if (!event_ran(event)) return;
  uint32_t stall = races->process->stall_at[event->index];
  races->event = event;
  races->position = order_enter(races->order, event, stall);
  add_accesses(races, event, stall);
  order_leave(races->order, event, stall);
}

void races_add_record(Races *races, const LogHead *record) {
  if (record->type == LOG_REWRITTEN && record->value == sizeof(uint64_t))
    staging_rewritten(races->staging, *(const uint64_t *)log_payload(record));
  if (record->type >= LOG_GRAPH && record->type <= LOG_GRAPH_EDGE)
    graphs_add_record(races->graphs, record);
}
