// Turns each call into accesses, places them with the vector clocks of order.c, and lets history.c
// find those that collide. Only order counts, never time, so a race is found however it fell.
#include "run/rules/race/races.h"

#include <string.h>

#include "log/effects.h"
#include "run/rules/race/graph.h"
#include "run/rules/race/setup.h"
#include "run/rules/race/staging.h"

struct Races {
  const Process *process;
  Kernels *kernels;
  Order *order;
  History *history;
  Hazards *hazards;
  Staging *staging;
  Graphs *graphs;
  Footprints *footprints;
  Allocations *allocations;
  Setup *setup;
  GHashTable *proofs;  // for uses of freed memory
  uint64_t launches, unjudged;
  // The call in hand.
  const Event *event;
  Position position;
  bool free_never_waits;
};

static void judge_free(Races *races, Hazard hazard, bool certain) {
  // Most programs count on cuMemFree to wait, which it does in practice.
  bool pinned = races->event->dst_kind == MEMORY_PINNED;
  bool signalled = clock_covers(races->position.before, hazard.earlier.epoch, VIEW_SIGNALLED);
  if (!pinned && !races->free_never_waits && races->process->stall_at[races->event->index])
    return;  // `hot-alloc` has it
  hazard.severity = pinned ? SEVERITY_WARNING : SEVERITY_NOTE;
  if (races->free_never_waits)
    hazard.severity = certain && !signalled ? SEVERITY_ERROR : SEVERITY_WARNING;
  hazards_add(races->hazards, hazard);
}

static void collide(void *data, const Access *earlier, const Access *later, bool certain) {
  Races *races = data;
  const Clock *before = races->position.before;
  HazardKind kind = later->epoch.tick             ? HAZARD_UNORDERED
                    : later->origin.op == OP_FREE ? HAZARD_FREED
                                                  : HAZARD_HOST_TOO_EARLY;
  Hazard hazard = {
      kind,     certain && !earlier->origin.may_be_held ? SEVERITY_ERROR : SEVERITY_WARNING,
      *earlier, *later,
      0,        0};
  if (clock_covers(before, earlier->epoch, VIEW_PROMISED)) {
    uint32_t stall = order_reliance(races->order, earlier->epoch, VIEW_PROMISED).stall;
    if (kind != HAZARD_FREED || races->free_never_waits || races->event->dst_kind == MEMORY_PINNED)
      hazards_add_guarded(races->hazards, stall, hazard);
    return;
  }
  if (kind == HAZARD_FREED) {
    judge_free(races, hazard, certain);
    return;
  }
  if (clock_covers(before, earlier->epoch, VIEW_SIGNALLED)) {
    bool by_luck = clock_covers(before, earlier->epoch, VIEW_PRACTICE);
    hazard.kind = by_luck ? HAZARD_ORDERED_BY_LUCK : HAZARD_MAY_BE_SIGNALLED;
    hazard.severity = certain || !by_luck ? SEVERITY_WARNING : SEVERITY_NOTE;
    hazard.lucky_site = order_reliance(races->order, earlier->epoch, VIEW_PRACTICE).site;
  }
  hazards_add(races->hazards, hazard);
}

Races *races_new(const Process *process, Kernels *kernels) {
  Races *races = g_new0(Races, 1);
  races->process = process;
  races->kernels = kernels;
  races->footprints = footprints_new(kernels);
  races->allocations = allocations_new();
  races->order = order_new(process->streams);
  races->history = history_new(order_host(races->order), races->allocations, collide, races);
  races->hazards = hazards_new();
  races->staging = staging_new(process, races->order, races->hazards);
  races->graphs = graphs_new(process, races->footprints, races->hazards);
  races->setup = setup_new(process, races->allocations, races->history);
  races->proofs = g_hash_table_new(NULL, NULL);
  return races;
}

static char *coverage_line(json_int_t launches, json_int_t unjudged) {
  return g_strdup_printf(
      "Races: %lld of %lld launches went unjudged, in whole or in part: they ran "
      "beside other work, and how far they reach is unknown.\n",
      unjudged, launches);
}

// Adds to what the report has of other processes.
static void report_coverage(Report *report, uint64_t launches, uint64_t unjudged) {
  json_int_t all = 0, open = 0;
  json_unpack(report->summary, "{s:{s:I,s:I}}", "race_coverage", "launches", &all, "unjudged",
              &open);
  g_autofree char *old = coverage_line(all, open);
  g_string_replace(report->footer, old, "", 1);
  all += (json_int_t)launches;
  open += (json_int_t)unjudged;
  g_autofree char *line = coverage_line(all, open);
  if (open) g_string_append(report->footer, line);
  json_object_set_new(report->summary, "race_coverage",
                      json_pack("{s:I,s:I}", "launches", all, "unjudged", open));
}

void races_finish(Races *races, Analysis *analysis) {
  staging_finish(races->staging);
  hazards_report(races->hazards, analysis, races->process, races->kernels);
  report_coverage(analysis->report, races->launches,
                  races->unjudged + history_unjudged(races->history));
  g_hash_table_unref(races->proofs);
  setup_free(races->setup);
  graphs_free(races->graphs);
  hazards_free(races->hazards);
  history_free(races->history);
  order_free(races->order);
  allocations_free(races->allocations);
  footprints_free(races->footprints);
  g_free(races);
}

static Origin origin_here(const Races *races, uint32_t kernel) {
  const Event *event = races->event;
  return (Origin){event->site, event->stream, kernel, event->op, races->position.may_be_held};
}

static Access placed(const Races *races, Access access, uint32_t kernel) {
  access.epoch = races->position.epoch;
  access.origin = origin_here(races, kernel);
  return access;
}

static void check_freed(Races *races, const Allocation *memory, const Access *access) {
  Access gone = {exact_touch(memory->start, TOUCH_WRITE), memory->bytes,
                 .origin = memory->freed_by};
  // A pointer without a range may well be a stale one that the kernel never uses.
  Overlap how = access->bytes || access->touch.certain
                    ? accesses_overlap(&gone, access, races->proofs)
                    : APART;
  if (how != APART)
    hazards_add(races->hazards,
                (Hazard){HAZARD_USED_AFTER_FREE, how == MEET ? SEVERITY_ERROR : SEVERITY_WARNING,
                         gone, *access, 0, 0});
}

static void add_access(Races *races, Access access, uint32_t kernel) {
  access = placed(races, access, kernel);
  const Allocation *memory = allocations_at(races->allocations, access.touch.address);
  if (memory && memory->freed) check_freed(races, memory, &access);
  if (!races->position.gated) history_add(races->history, &access, races->position.before);
}

// Work that is given memory which the host can reach may use any of it.
static void note_host_memory(Races *races, const Allocation *memory, uint32_t kernel) {
  if (!memory || memory->kind == MEMORY_DEVICE) return;
  if (memory->kind == MEMORY_PINNED)
    staging_device_writes(races->staging, memory->start, memory->bytes, races->position.epoch);
  Access use = placed(
      races, (Access){exact_touch(memory->start, TOUCH_UNKNOWN), .bytes = memory->bytes}, kernel);
  staging_result(races->staging, &use);
}

static void add_kernel(Races *races, Footprint *footprint) {
  Arguments arguments = footprint_arguments(footprint);
  uint32_t kernel = races->event->op == OP_LAUNCH ? arguments.kernel : 0;
  const Allocation *memory = NULL;
  for (const LogArgument *word = arguments.words; word < arguments.words + arguments.count;
       word++) {
    if (!word->is_pointer) continue;
    if (!memory || word->value - memory->start >= memory->bytes) {
      memory = allocations_at(races->allocations, word->value);
      note_host_memory(races, memory, kernel);
    }
    unsigned count = 0;
    const Extent *extents = memory && memory->freed ? footprint_extents(footprint, &count) : NULL;
    for (unsigned i = 0; i < count; i++) {
      Access access = placed(races, access_of_extent(footprint, &extents[i]), kernel);
      if (extents[i].pointer == word->value) check_freed(races, memory, &access);
    }
  }
  KernelLaunch launch = {footprint, races->position.epoch, origin_here(races, kernel),
                         races->event->index};
  if (!races->position.gated) history_add_launch(races->history, launch, races->position.before);
}

// A collective's ranges are known, which its kernel's are not.
static bool add_collective(Races *races, uint32_t kernel) {
  bool any = false;
  for (const LogHead *record = NULL;
       (record = event_attachment(races->event, LOG_COLLECTIVE, record)); any = true) {
    const LogRange *range = log_payload(record);
    if (record->value != sizeof *range || !range->bytes) continue;
    Touch touch = exact_touch(range->address, range->writes ? TOUCH_WRITE : TOUCH_READ);
    add_access(races, (Access){touch, .bytes = range->bytes}, kernel);
  }
  return any;
}

static void add_launch(Races *races) {
  Arguments arguments = event_arguments(races->event);
  races->launches++;
  races->unjudged += races->position.gated;
  if (add_collective(races, arguments.kernel) || !arguments.count) return;
  g_autoptr(Footprint) footprint = footprint_new(races->footprints, arguments);
  add_kernel(races, footprint);
}

static void add_graph_launch(Races *races) {
  bool due = false;
  const GraphContents *graph = graphs_launch(races->graphs, races->event->handle, &due);
  races->launches++;
  races->unjudged += !graph || races->position.gated;
  if (!graph || !due) {
    staging_device_writes(races->staging, 0, UINT64_MAX, races->position.epoch);
    return;
  }
  for (guint i = 0; i < graph->kernels->len; i++) add_kernel(races, graph->kernels->pdata[i]);
  for (guint i = 0; i < graph->ranges->len; i++) {
    const Access *access = &g_array_index(graph->ranges, Access, i);
    if (access->touch.kind != TOUCH_READ)
      note_host_memory(races, allocations_at(races->allocations, access->touch.address), 0);
    add_access(races, *access, 0);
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
  if (memory < MEMORY_PINNED || memory > MEMORY_MANAGED) return;
  if (!writes && event->flags & CALL_SOURCE_READ) return;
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
  if (event->dst_kind > MEMORY_MANAGED) return;
  history_forget(races->history, event->dst, event->bytes);
  allocations_add(races->allocations, event);
  if (event->flags & CALL_ASYNC) add_side(races, TOUCH_WRITE);
}

// An unmapping has a size, which may span several allocations. After it, and after a stream-ordered
// free, the addresses stay the driver's, so a later use of them can only be a mistake.
static void add_free(Races *races) {
  const Event *event = races->event;
  uint64_t at = event->dst;
  do {
    Allocation *memory = allocations_at(races->allocations, at);
    // Another thread may have got the address again before this call was logged.
    if (!memory || memory->start != at || memory->freed || memory->born_ns > event->start_ns)
      return;
    races->free_never_waits = event->bytes || memory->pooled;
    Access ending =
        placed(races, (Access){exact_touch(at, TOUCH_WRITE), .bytes = memory->bytes}, 0);
    if (ending.epoch.tick)
      add_access(races, ending, 0);
    else
      history_add_free(races->history, &ending, races->position.before,
                       races->free_never_waits || memory->kind == MEMORY_PINNED);
    at += memory->bytes;
    memory->freed = races->free_never_waits;
    memory->freed_by = origin_here(races, 0);
    if (!memory->freed) allocations_forget(races->allocations, memory->start, 1, false);
  } while (at - event->dst < event->bytes);
}

static void add_accesses(Races *races, const Event *event, uint32_t stall) {
  if (races->position.calls_host) staging_host_function(races->staging, &races->position);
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
    case OP_COPY:
      add_side(races, TOUCH_READ);
      add_side(races, TOUCH_WRITE);
      staging_copy(races->staging, event, &races->position, stall);
      break;
    case OP_MEMSET:
      add_side(races, TOUCH_WRITE);
      note_host_memory(races, allocations_at(races->allocations, event->dst), 0);
      break;
    case OP_ALLOC:
      add_allocation(races);
      break;
    case OP_FREE:
      add_free(races);
      break;
    case OP_MODULE_UNLOAD:  // of a whole context
      if (!event->handle) allocations_forget(races->allocations, 0, UINT64_MAX, true);
      break;
    default:
      break;
  }
}

// A stream's write waits for nothing. Like a batch that may hold one, it can signal the host.
static void add_memory_operation(Races *races, const Event *event) {
  const char *call = process_site(races->process, event->site)->call;
  bool writes = call && strstr(call, "WriteValue");
  Event work = *event;
  if (writes) work.op = OP_PREFETCH;
  order_enter(races->order, &work, 0);
  order_leave(races->order, &work, 0);
  const Allocation *flag = allocations_at(races->allocations, event->dst);
  if (writes ? flag && flag->kind != MEMORY_DEVICE : !event->dst)
    order_may_signal(races->order, event->stream);
}

void races_add_event(Races *races, const Event *event) {
  if (event->flags & CALL_CAPTURED) graphs_note_captured(races->graphs, event);
  if (event->flags & CALL_CAPTURED && event->op == OP_ALLOC)
    allocations_forget(races->allocations, event->dst, event->bytes, true);
  if (!event_ran(event)) return;
  setup_add_event(races->setup, event);
  if (event->op == OP_STREAM_MEMORY_OP) {
    add_memory_operation(races, event);
    return;
  }
  uint32_t stall = races->process->stall_at[event->index];
  races->event = event;
  races->free_never_waits = false;
  races->position = order_enter(races->order, event, stall);
  add_accesses(races, event, stall);
  if (!races->free_never_waits || event->flags & CALL_ASYNC)
    order_leave(races->order, event, stall);
  if (event->op != OP_LAUNCH) staging_waited(races->staging, stall);
}

static void add_host_access(Races *races, const LogHostAccess *logged) {
  if (!logged->site || logged->site >= races->process->sites->len) return;
  races->event = &(Event){.site = logged->site, .op = OP_WAKE};
  races->position = (Position){.before = order_host(races->order)};
  Touch touch = exact_touch(logged->address, logged->writes ? TOUCH_WRITE : TOUCH_READ);
  add_access(races, (Access){touch, .bytes = 1}, 0);
  races->event = NULL;
}

void races_add_record(Races *races, const LogHead *record) {
  const void *payload = log_payload(record);
  const LogRange *range = payload;
  order_add_record(races->order, record);
  if (record->type == LOG_PARAMETERS) footprints_add_parameters(races->footprints, record);
  if (record->type == LOG_REWRITTEN && record->value == sizeof(uint64_t))
    staging_rewritten(races->staging, *(const uint64_t *)payload);
  if (record->type == LOG_RELEASED && record->value == sizeof *range)
    allocations_forget(races->allocations, range->address, range->bytes, true);
  if (record->type == LOG_HOST_ACCESS && record->value == sizeof(LogHostAccess))
    add_host_access(races, payload);
  if ((record->type >= LOG_GRAPH && record->type <= LOG_GRAPH_EDGE) ||
      record->type == LOG_GRAPH_ORDER)
    graphs_add_record(races->graphs, record);
}
