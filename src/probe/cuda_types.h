// The few driver types that the probe reads, so that it builds without a CUDA toolkit.
// tests/run/test_tables.py compares them with the real headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
  DRIVER_SUCCESS = 0,
  DRIVER_NOT_READY = 600,
  DRIVER_NOT_SUPPORTED = 801,

  DRIVER_STREAM_LEGACY = 1,
  DRIVER_STREAM_PER_THREAD = 2,
  DRIVER_STREAM_NON_BLOCKING = 1,
  DRIVER_CTX_SYNC_MEMOPS = 0x80,

  DRIVER_GET_PROC_ADDRESS_LEGACY_STREAM = 1,
  DRIVER_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2,

  DRIVER_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
  DRIVER_POINTER_ATTRIBUTE_SYNC_MEMOPS = 6,
  DRIVER_POINTER_ATTRIBUTE_IS_MANAGED = 8,
  DRIVER_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,

  DRIVER_MEMORYTYPE_HOST = 1,
  DRIVER_MEMORYTYPE_DEVICE = 2,
  DRIVER_MEMORYTYPE_ARRAY = 3,
  DRIVER_MEMCPY_OPERAND_TYPE_ARRAY = 2,
  DRIVER_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL = 2,

  DRIVER_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT = 7,
  DRIVER_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT = 12,
  DRIVER_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE = 13,
  DRIVER_EVENT_DISABLE_TIMING = 2,

  DRIVER_GRAPH_NODE_TYPE_KERNEL = 0,
  DRIVER_GRAPH_NODE_TYPE_MEMCPY = 1,
  DRIVER_GRAPH_NODE_TYPE_MEMSET = 2,
  DRIVER_GRAPH_NODE_TYPE_HOST = 3,
  DRIVER_GRAPH_NODE_TYPE_GRAPH = 4,
  DRIVER_GRAPH_NODE_TYPE_WAIT_EVENT = 6,
  DRIVER_GRAPH_NODE_TYPE_EVENT_RECORD = 7,
  DRIVER_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL = 8,
  DRIVER_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT = 9,
  DRIVER_GRAPH_NODE_TYPE_BATCH_MEM_OP = 12,
  DRIVER_GRAPH_NODE_TYPE_CONDITIONAL = 13,

  DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
};

typedef struct {
  int type;
  uint64_t host, device, array;
} CopyMemory;

typedef struct {
  size_t x, y;
  CopyMemory memory;
  size_t pitch;
} CopySide2D;

// CUDA_MEMCPY2D
typedef struct {
  CopySide2D src, dst;
  size_t width, height;
} Copy2D;

typedef struct {
  size_t x, y, z, level;
  CopyMemory memory;
  uint64_t context;
  size_t pitch, height;
} CopySide3D;

// CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER
typedef struct {
  CopySide3D src, dst;
  size_t width, height, depth;
} Copy3D;

// CUmemcpy3DOperand
typedef struct {
  int type;
  uint64_t address;  // or the array
  size_t row_length, layer_height;
  uint64_t hint;
} CopyOperand;

// CUDA_MEMCPY3D_BATCH_OP
typedef struct {
  CopyOperand src, dst;
  size_t width, height, depth;
  int order;
  unsigned flags;
} Copy3DItem;

// The start of CUlaunchConfig.
typedef struct {
  uint32_t grid[3], block[3], shared_bytes;
  uint64_t stream;
} LaunchConfig;

// CUlaunchAttribute
typedef struct {
  int id;
  uint64_t value[8];
} LaunchAttribute;

// The rest of CUlaunchConfig.
typedef struct {
  const LaunchAttribute *items;
  unsigned count;
} LaunchAttributes;

// CUmemcpyAttributes
typedef struct {
  int order, hints[4];
  unsigned flags;
} CopyAttributes;

// CUDA_LAUNCH_PARAMS
typedef struct {
  uint64_t function;
  LaunchConfig config;
  void **params;
} LaunchItem;

// CUDA_KERNEL_NODE_PARAMS_v2
typedef struct {
  uint64_t function;
  uint32_t grid[3], block[3], shared_bytes;
  void **params, **extra;
  uint64_t kernel, context;
} KernelNode;

// CUDA_MEMSET_NODE_PARAMS
typedef struct {
  uint64_t dst, pitch;
  uint32_t value, element_size;
  uint64_t width, height;
} MemsetNode;

// CUgraphNodeParams
typedef struct {
  int type, reserved[3];
  union {
    KernelNode kernel;
    struct {
      uint64_t flags, context;
      Copy3D copy;
    };
    MemsetNode set;
    void *child;
    uint64_t event;
    uint64_t room[30];
  };
} AnyNode;
