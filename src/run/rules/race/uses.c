// Turns each call into accesses, and each collision that history.c finds among them into a hazard.
#include "run/rules/race/uses.h"

#include "log/effects.h"

// Unless a kernel's flags may order the two.
static void add_hazard(Races *races, Hazard hazard) {
  if (hazard.severity == SEVERITY_ERROR)
    hazard.doubt = flag_waits_between(races->flag_waits, &hazard.earlier, &hazard.later,
                                      races->position.before);
  hazards_add(races->hazards, hazard);
}

static void judge_free(Races *races, Hazard hazard, bool certain) {
  // Most programs count on cuMemFree to wait, which it does in practice.
  bool pinned = races->event->dst_kind == MEMORY_PINNED;
  bool signalled = clock_covers(races->position.before, hazard.earlier.epoch, VIEW_SIGNALLED);
  if (!pinned && !races->free_never_waits && races->process->stall_at[races->event->index])
    return;  // `hot-alloc` has it
  hazard.severity = pinned ? SEVERITY_WARNING : SEVERITY_NOTE;
  if (races->free_never_waits)
    hazard.severity = certain && !signalled ? SEVERITY_ERROR : SEVERITY_WARNING;
  add_hazard(races, hazard);
}

// Where the host's use is unknown, the finding stands at the work. A kernel may mean the host to
// watch that memory, so it is never an error.
static void judge_touch(Races *races, const Access *work) {
  Hazard hazard = {HAZARD_HOST_TOO_EARLY, SEVERITY_WARNING, *work, .later = *work};
  if (clock_covers(races->position.before, work->epoch, VIEW_PROMISED)) {
    uint32_t stall = order_reliance(races->order, work->epoch, VIEW_PROMISED).stall;
    hazards_add_guarded(races->hazards, stall, hazard);
  } else if (!clock_covers(races->position.before, work->epoch, VIEW_SIGNALLED) &&
             !access_awaits_flag(work) && !is_own_touch(races->process, work, races->touched_by)) {
    hazard.kind = HAZARD_RESULT_TOUCHED;
    hazards_add(races->hazards, hazard);
  }
}

void uses_collide(void *data, const Access *earlier, const Access *later, bool certain) {
  Races *races = data;
  const Clock *before = races->position.before;
  if (later->origin.op == OP_WAKE && (!later->origin.site || earlier->origin.op != OP_COPY)) {
    judge_touch(races, earlier);
    return;
  }
  HazardKind kind = later->epoch.tick             ? HAZARD_UNORDERED
                    : later->origin.op == OP_FREE ? HAZARD_FREED
                                                  : HAZARD_HOST_TOO_EARLY;
  bool is_sure = certain && !earlier->origin.may_be_held;
  Hazard hazard = {kind, is_sure ? SEVERITY_ERROR : SEVERITY_WARNING, *earlier, .later = *later};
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
    Reliance luck = order_reliance(races->order, earlier->epoch, VIEW_PRACTICE);
    hazard.lucky_site = luck.site;
    if (by_luck && certain)
      hazards_add_guarded(races->hazards, luck.stall,
                          (Hazard){kind, .earlier = *earlier, .later = *later});
  }
  add_hazard(races, hazard);
}

static Origin origin_here(const Races *races, uint32_t kernel) {
  const Event *event = races->event;
  return (Origin){event->site, event->stream, kernel, event->op, races->position.may_be_held};
}

static inline G_ALWAYS_INLINE Access placed(const Races *races, Access access, uint32_t kernel) {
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
  if (how == APART) return;
  Hazard hazard = {HAZARD_USED_AFTER_FREE, how == MEET ? SEVERITY_ERROR : SEVERITY_WARNING, gone,
                   .later = *access};
  // A stream's free that is not yet known to be done may be held back until after this use.
  Access queued = {.epoch = memory->freed_in, .origin = memory->freed_by};
  if (how == MEET && memory->freed_at > races->restarted_at &&
      !clock_covers(races->position.before, queued.epoch, VIEW_PROMISED))
    hazard.doubt = flag_waits_between(races->flag_waits, &queued, access, races->position.before);
  hazards_add(races->hazards, hazard);
}

static void add_access(Races *races, Access access, uint32_t kernel) {
  access = placed(races, access, kernel);
  const Allocation *memory = allocations_at(races->allocations, access.touch.address);
  if (memory && memory->freed) check_freed(races, memory, &access);
  if (!races->position.gated) history_add(races->history, &access, races->position.before);
}

// Work that is given memory which the host can reach may use any of it. But a `footprint`'s pointer
// may be a stale one.
static void note_host_memory(Races *races, const Allocation *memory, const Footprint *footprint,
                             uint32_t kernel) {
  if (!memory || memory->kind == MEMORY_DEVICE) return;
  if (memory->kind == MEMORY_PINNED)
    staging_device_writes(races->staging, memory->start, memory->bytes, races->position.epoch);
  Access use = placed(
      races, (Access){exact_touch(memory->start, TOUCH_UNKNOWN), .bytes = memory->bytes}, kernel);
  use.touch.certain =
      !footprint || footprint_use_within(footprint, memory->start, memory->bytes, &(Touch){0});
  staging_result(races->staging, &use);
}

// Every thread that stores through the pointer stores to the same few bytes.
static bool sets_flag(const Footprint *footprint, uint64_t pointer) {
  Touch use;
  return footprint_use_within(footprint, pointer, 1, &use) && use.kind >= TOUCH_ATOMIC && use.end;
}

// The kernel is given memory that the host can watch. A store there can tell of the work before the
// kernel, and after a fence of its own work too.
static void note_signals(Races *races, const Footprint *footprint, uint64_t pointer) {
  unsigned uses = footprint_flag_uses(footprint);
  races->may_signal |= (uses & FLAG_FOR_HOST) != 0;
  if (!(uses & FLAG_STORED_FOR_HOST) && !sets_flag(footprint, pointer) &&
      kernels_code(races->kernels, footprint_arguments(footprint).kernel))
    return;
  if (races->event->op == OP_GRAPH_LAUNCH)
    races->may_signal = true;
  else
    order_may_signal(races->order, races->event->stream);
}

// Whether they lead to memory that is freed, or that the host can reach.
static void check_pointers(Races *races, Footprint *footprint) {
  Arguments arguments = footprint_arguments(footprint);
  uint32_t kernel = races->event->op == OP_LAUNCH ? arguments.kernel : 0;
  const Allocation *memory = NULL;
  for (const LogArgument *word = arguments.words; word < arguments.words + arguments.count;
       word++) {
    if (!word->is_pointer) continue;
    if (!memory || word->value - memory->start >= memory->bytes) {
      memory = allocations_at(races->allocations, word->value);
      note_host_memory(races, memory, footprint, kernel);
    }
    if (memory && memory->kind != MEMORY_DEVICE) note_signals(races, footprint, word->value);
    unsigned count = 0;
    const Extent *extents = memory && memory->freed ? footprint_extents(footprint, &count) : NULL;
    for (unsigned i = 0; i < count; i++) {
      Access access = placed(races, access_of_extent(footprint, &extents[i]), kernel);
      if (extents[i].pointer == word->value) check_freed(races, memory, &access);
    }
  }
}

static void queue_launch(Races *races, Launch launch, uint32_t kernel) {
  launch.epoch = races->position.epoch;
  launch.origin = origin_here(races, kernel);
  launch.index = races->index;
  if (!races->position.gated) history_add_launch(races->history, launch, races->position.before);
}

static void add_launch(Races *races) {
  Arguments arguments = event_arguments(races->event);
  races->launches++;
  races->unjudged += races->position.gated;
  // A collective's ranges are known, which its kernel's are not.
  g_autoptr(GArray) ranges = collective_ranges(races->event);
  // Reading a kernel's code takes time, which a process on one stream is spared.
  bool may_be_gate = !ranges && arguments.blocks == 1 && order_has_several_lanes(races->order);
  // With a key alone, emulation may still show that the launch waits for no flag.
  g_autoptr(Footprint) footprint = !ranges && (arguments.count || arguments.key)
                                       ? footprint_new(races->footprints, arguments)
                                       : NULL;
  bool has_pointer = arguments_have_pointer(arguments);
  Waiter waiter = {.footprint = footprint,
                   .kernel = arguments.kernel,
                   .may_be_gate = may_be_gate && arguments.count,
                   .is_collective = ranges,
                   .has_pointer = has_pointer};
  flag_waits_add(races->flag_waits, races->position.epoch, &waiter);
  if (ranges) hazards_note_collective(races->hazards, races->event->stream);
  for (guint i = 0; ranges && i < ranges->len; i++)
    add_access(races, g_array_index(ranges, Access, i), arguments.kernel);
  if (ranges || !arguments.count) return;
  if (has_pointer) check_pointers(races, footprint);
  races->is_gate = may_be_gate && footprint_flag_uses(footprint) & FLAG_ONLY_AWAITED;
  races->unjudged += races->is_gate && !races->position.gated;
  if (races->is_gate) return;
  queue_launch(races, (Launch){.footprint = footprint}, arguments.kernel);
}

static void check_graph_pointers(Races *races, const GraphContents *graph) {
  for (guint i = 0; i < graph->kernels->len; i++) check_pointers(races, graph->kernels->pdata[i]);
  for (guint i = 0; i < graph->ranges->len; i++) {
    Access access = placed(races, g_array_index(graph->ranges, Access, i), 0);
    const Allocation *memory = allocations_at(races->allocations, access.touch.address);
    if (access.touch.kind != TOUCH_READ) note_host_memory(races, memory, NULL, 0);
    if (memory && memory->freed) check_freed(races, memory, &access);
  }
}

static void add_graph_launch(Races *races) {
  GraphContents *graph = graphs_launch(races->graphs, races->event->handle);
  races->launches++;
  races->unjudged += !graph || graph->has_gaps || races->position.gated;
  races->unknown_graphs += graph && graph->has_unknown_nodes;
  flag_waits_add(races->flag_waits, races->position.epoch, &(Waiter){.graph = graph});
  if (graph && graph->has_collectives)
    hazards_note_collective(races->hazards, races->event->stream);
  bool is_checked = graph && is_sampled(graph->launches++);
  if (is_checked) check_graph_pointers(races, graph);
  if (is_checked) graph->may_signal = races->may_signal;
  races->may_signal = !graph || graph->has_unknown_nodes || graph->may_signal;
  if (!is_checked || graph->has_gaps)
    staging_device_writes(races->staging, 0, UINT64_MAX, races->position.epoch);
  if (graph) queue_launch(races, (Launch){.graph = graph}, 0);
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
  allocations_add(races->allocations, event, races->index);
  if (races->is_skimming) return;
  history_forget(races->history, event->dst, event->bytes);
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
    else if (!races->is_skimming)
      history_add_free(races->history, &ending, races->position.before,
                       races->free_never_waits || memory->kind == MEMORY_PINNED);
    at += memory->bytes;
    memory->freed = races->free_never_waits;
    memory->freed_by = ending.origin;
    memory->freed_in = ending.epoch;
    memory->freed_at = races->index;
    if (!memory->freed) allocations_forget(races->allocations, memory->start, 1, false);
  } while (at - event->dst < event->bytes);
}

static bool changes_what_exists(Op op) {
  return op == OP_ALLOC || op == OP_FREE || op == OP_GRAPH_EDIT || op == OP_MODULE_UNLOAD;
}

void uses_add_call(Races *races, uint32_t stall) {
  const Event *event = races->event;
  if (races->is_skimming && !changes_what_exists(event->op)) return;
  if (races->position.calls_host) staging_host_function(races->staging, event, &races->position);
  switch (event->op) {
    case OP_LAUNCH:
      add_launch(races);
      break;
    case OP_GRAPH_LAUNCH:
      add_graph_launch(races);
      break;
    case OP_GRAPH_EDIT:
      graphs_note_edit(races->graphs, event->handle);
      break;
    case OP_COPY:
      add_side(races, TOUCH_READ);
      add_side(races, TOUCH_WRITE);
      staging_copy(races->staging, event, allocations_at(races->allocations, event->src),
                   &races->position, stall);
      break;
    case OP_MEMSET:
      add_side(races, TOUCH_WRITE);
      note_host_memory(races, allocations_at(races->allocations, event->dst), NULL, 0);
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

void uses_add_host_access(Races *races, const LogHostAccess *logged, uint32_t module) {
  races->touched_by = module;
  races->event = &(Event){.site = logged->site, .op = OP_WAKE};
  races->position = (Position){.before = order_host(races->order)};
  Touch touch = exact_touch(logged->address, logged->writes ? TOUCH_WRITE : TOUCH_READ);
  Access access = placed(races, (Access){touch, .bytes = 1}, 0);
  history_add(races->history, &access, races->position.before);
  races->event = NULL;
}
