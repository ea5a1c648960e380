// Turns a call's arguments into its record, by the roles in calls.def.
#include <string.h>

#include "probe/driver.h"
#include "probe/probe.h"

// The driver knows every kind of memory, however it was made; what it doesn't know is pageable.
static MemoryKind memory_kind(uint64_t address, LogCall *record, int *device) {
  int attributes[] = {DRIVER_POINTER_ATTRIBUTE_MEMORY_TYPE, DRIVER_POINTER_ATTRIBUTE_IS_MANAGED,
                      DRIVER_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                      DRIVER_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0, managed = 0, synchronous = 0;
  void *values[] = {&type, &managed, &synchronous, device};
  DRIVER_CALL(cuPointerGetAttributes, 4U, attributes, values, address);
  if (synchronous) record->flags |= CALL_SYNC_MEMOPS;
  if (managed) return MEMORY_MANAGED;
  if (type == DRIVER_MEMORYTYPE_HOST) return MEMORY_PINNED;
  return type == DRIVER_MEMORYTYPE_DEVICE ? MEMORY_DEVICE : MEMORY_PAGEABLE;
}

static void find_memory_kinds(ProbeCall *call) {
  LogCall *record = &call->record;
  Op op = call->row->op;
  if (op != OP_COPY && op != OP_MEMSET) return;
  int to = 0, from = 0;
  if (!record->dst_kind) record->dst_kind = memory_kind(record->dst, record, &to);
  if (!record->src_kind && op == OP_COPY)
    record->src_kind = memory_kind(record->src, record, &from);
  if (record->dst_kind == MEMORY_DEVICE && record->src_kind == MEMORY_DEVICE && to != from)
    record->flags |= CALL_ACROSS_DEVICES;
  unsigned flags = 0;
  if (!(record->flags & CALL_ASYNC)) DRIVER_CALL(cuCtxGetFlags, &flags);
  if (flags & DRIVER_CTX_SYNC_MEMOPS) record->flags |= CALL_SYNC_MEMOPS;
}

static void set_extent(ProbeCall *call, size_t width, size_t height, size_t depth) {
  call->shape.width = width;
  call->shape.height = height;
  call->shape.depth = depth;
  call->record.bytes = width * height * depth;
  call->record.flags |= CALL_STRIDED;
}

static uint64_t copy_address(const CopyMemory *memory, size_t offset, uint8_t *kind) {
  if (memory->type == DRIVER_MEMORYTYPE_ARRAY) {
    *kind = MEMORY_ARRAY;
    return memory->array;
  }
  return (memory->type == DRIVER_MEMORYTYPE_HOST ? memory->host : memory->device) + offset;
}

static uint64_t decode_side_2d(const CopySide2D *side, LogStride *stride, uint8_t *kind) {
  *stride = (LogStride){side->pitch, 0};
  return copy_address(&side->memory, side->y * side->pitch + side->x, kind);
}

static uint64_t decode_side_3d(const CopySide3D *side, LogStride *stride, uint8_t *kind) {
  *stride = (LogStride){side->pitch, side->pitch * side->height};
  size_t offset = side->z * stride->slice + side->y * side->pitch + side->x;
  return copy_address(&side->memory, offset, kind);
}

static uint64_t decode_operand(const CopyOperand *side, const Copy3DItem *item, LogStride *stride,
                               uint8_t *kind) {
  *stride = (LogStride){0};
  if (side->type == DRIVER_MEMCPY_OPERAND_TYPE_ARRAY) {
    *kind = MEMORY_ARRAY;
  } else {
    stride->pitch = side->row_length ? side->row_length : item->width;
    stride->slice = stride->pitch * (side->layer_height ? side->layer_height : item->height);
  }
  return side->address;
}

static void decode_copy_2d(ProbeCall *call, const Copy2D *copy) {
  LogCall *record = &call->record;
  record->dst = decode_side_2d(&copy->dst, &call->shape.dst, &record->dst_kind);
  record->src = decode_side_2d(&copy->src, &call->shape.src, &record->src_kind);
  set_extent(call, copy->width, copy->height, 1);
}

void decode_copy_3d(ProbeCall *call, const void *description) {
  const Copy3D *copy = description;
  LogCall *record = &call->record;
  record->dst = decode_side_3d(&copy->dst, &call->shape.dst, &record->dst_kind);
  record->src = decode_side_3d(&copy->src, &call->shape.src, &record->src_kind);
  set_extent(call, copy->width, copy->height, copy->depth);
}

static void set_source_order(LogCall *record, int order) {
  record->flags &= ~CALL_SOURCE_READ;
  if (order == DRIVER_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL) record->flags |= CALL_SOURCE_READ;
}

// The arguments are the attributes, the first item that each is for, and how many there are.
static void decode_batch_attributes(LogCall *record, const uint64_t *arguments, size_t item) {
  const CopyAttributes *attributes = as_pointer(arguments[0]);
  const size_t *firsts = as_pointer(arguments[1]);
  size_t low = 0, high = firsts ? arguments[2] : 0;
  while (high - low > 1) *(firsts[(low + high) / 2] <= item ? &low : &high) = (low + high) / 2;
  if (high) set_source_order(record, attributes[low].order);
}

static void decode_copy_item(ProbeCall *call, const Copy3DItem *item) {
  LogCall *record = &call->record;
  set_source_order(record, item->order);
  record->dst = decode_operand(&item->dst, item, &call->shape.dst, &record->dst_kind);
  record->src = decode_operand(&item->src, item, &call->shape.src, &record->src_kind);
  set_extent(call, item->width, item->height, item->depth);
}

static void set_stream(ProbeCall *call, ProbeStream *stream) {
  call->stream = stream;
  call->record.stream = stream ? stream->id : 0;
}

static void decode_stream(Thread *thread, ProbeCall *call, uint64_t handle) {
  call->record.flags |= CALL_ASYNC;
  set_stream(call, stream_find(thread, handle, call->row->per_thread, 0));
}

static void decode_launch_config(Thread *thread, ProbeCall *call, const LaunchConfig *config) {
  memcpy(&call->geometry, config, sizeof call->geometry);
  decode_stream(thread, call, config->stream);
}

static void decode_launch_item(Thread *thread, ProbeCall *call, const LaunchItem *item) {
  call->record.handle = item->function;
  call->record.flags |= CALL_ACROSS_DEVICES;
  call->params = item->params;
  decode_launch_config(thread, call, &item->config);
}

// The arguments that only copies, memsets, allocations and loads have. A null description is left
// for the driver to refuse.
// clang-format off
static void decode_memory_argument(ProbeCall *call, Role role, uint64_t value) {
  LogCall *record = &call->record;
  switch (role) {
    case ARG_DST: record->dst = value; break;
    case ARG_SRC: record->src = value; break;
    case ARG_DST_ARRAY: record->dst = value; record->dst_kind = MEMORY_ARRAY; break;
    case ARG_SRC_ARRAY: record->src = value; record->src_kind = MEMORY_ARRAY; break;
    case ARG_PATH: record->src = value; record->flags |= CALL_FROM_FILE; break;
    case ARG_BYTES: record->bytes = value; break;
    case ARG_SHORTS: record->bytes = 2 * value; break;
    case ARG_INTS: record->bytes = 4 * value; break;
    case ARG_PITCH: call->shape.dst.pitch = value; break;
    case ARG_ROWS: set_extent(call, record->bytes, value, 1); break;
    case ARG_ITEMS: call->items = value; call->batch = true; break;
    case ARG_ITEMS32: call->items = (uint32_t)value; call->batch = true; break;
    case ARG_COPY_2D: if (value) decode_copy_2d(call, as_pointer(value)); break;
    case ARG_PEER: record->flags |= CALL_ACROSS_DEVICES; break;
    case ARG_COPY_ATTRIBUTES: if (value) set_source_order(record, *(int *)as_pointer(value)); break;
    case ARG_COPY_3D_ITEM: if (value) decode_copy_item(call, as_pointer(value)); break;
    case ARG_COPY_3D_PEER: record->flags |= CALL_ACROSS_DEVICES; __attribute__((fallthrough));
    case ARG_COPY_3D: if (value) decode_copy_3d(call, as_pointer(value)); break;
    default: break;
  }
}
// clang-format on

void decode_item(Thread *thread, ProbeCall *call, size_t item) {
  LogCall *record = &call->record;
  record->dst_kind = call->row->memory;
  record->src_kind = MEMORY_NONE;
  for (size_t i = 0; call->row->roles[i]; i++) {
    const void *list = as_pointer(call->arguments[i]);
    const uint64_t *values = list;
    Role role = list ? call->row->roles[i] : ARG_ANY;
    if (role == ARG_DST_LIST) record->dst = values[item];
    if (role == ARG_SRC_LIST) record->src = values[item];
    if (role == ARG_BYTES_LIST) record->bytes = values[item];
    if (role == ARG_COPY_3D_LIST) decode_copy_item(call, (const Copy3DItem *)list + item);
    if (role == ARG_ATTRIBUTES_LIST) decode_batch_attributes(record, call->arguments + i, item);
    if (role == ARG_LAUNCH_LIST) decode_launch_item(thread, call, (const LaunchItem *)list + item);
  }
  find_memory_kinds(call);
}

static bool implies_default_stream(Op op) {
  return op == OP_COPY || op == OP_MEMSET || op == OP_LAUNCH || op == OP_CONTEXT_SYNC;
}

static OFF_LAUNCH_PATH void decode_memory(Thread *thread, ProbeCall *call) {
  const CallRow *row = call->row;
  call->record.dst_kind = row->memory;
  for (size_t i = 0; row->roles[i]; i++) {
    decode_memory_argument(call, row->roles[i], call->arguments[i]);
  }
  if (!call->batch) {
    find_memory_kinds(call);
  } else if (call->items) {
    decode_item(thread, call, 0);
  }
}

// A launch's arguments are sorted by role without a branch, since the predictor has forgotten the
// probe by the time of the next launch.
void decode_arguments(Thread *thread, ProbeCall *call) {
  const CallRow *row = call->row;
  uint64_t given[ARG_DST + 1] = {0};
  for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
    given[row->roles[i] < ARG_DST ? row->roles[i] : ARG_DST] = call->arguments[i];
  }
  call->record.handle = given[ARG_HANDLE];
  call->params = as_pointer(given[ARG_PARAMS]);
  call->extra = as_pointer(given[ARG_EXTRA]);
  for (int axis = 0; axis < 3; axis++) {
    call->geometry.grid[axis] = given[ARG_GRID_X + axis];
    call->geometry.block[axis] = given[ARG_BLOCK_X + axis];
  }
  const LaunchConfig *config = as_pointer(given[ARG_LAUNCH_CONFIG]);
  if (config) {
    decode_launch_config(thread, call, config);
    call->attributes = (const LaunchAttributes *)(config + 1);
  }
  if (row->role_set & ROLE_BIT(ARG_STREAM)) decode_stream(thread, call, given[ARG_STREAM]);
  if (row->role_set & ROLE_BIT(ARG_CONTEXT)) {
    set_stream(call, stream_find(thread, DRIVER_STREAM_LEGACY, false, given[ARG_CONTEXT]));
  }
  if (row->role_set >= ROLE_BIT(ARG_DST)) decode_memory(thread, call);
  if (!call->stream && !(call->record.flags & CALL_ASYNC) && implies_default_stream(row->op)) {
    set_stream(call, stream_find(thread, 0, row->per_thread, 0));
  }
}

OFF_LAUNCH_PATH void decode_results(ProbeCall *call) {
  LogCall *record = &call->record;
  for (size_t i = 0; call->row->roles[i]; i++) {
    Role role = call->row->roles[i];
    if (role < ARG_NEW_HANDLE || !call->arguments[i]) continue;
    const uint64_t *result = as_pointer(call->arguments[i]);
    if (role == ARG_NEW_HANDLE) record->handle = *result;
    if (role == ARG_NEW_DST) record->dst = *result;
    if (role == ARG_NEW_PITCH) record->bytes = *result;
    if (role == ARG_NEW_ROWS) record->bytes *= call->arguments[i];
  }
}
