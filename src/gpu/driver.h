// The CUDA driver, loaded with dlopen so that every binary starts without one. The few types and
// constants of its ABI that we need are declared here, so that no toolkit is needed to build.
// To call another entry point, add a row to driver.def.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int CuResult;
typedef unsigned long long CuPointer;
typedef struct CUctx_st *CuContext;
typedef struct CUmod_st *CuModule;
typedef struct CUfunc_st *CuFunction;
typedef struct CUstream_st *CuStream;
typedef struct CUevent_st *CuEvent;
typedef struct CUgraph_st *CuGraph;
typedef struct CUgraphExec_st *CuGraphExec;

enum {
  DRIVER_SUCCESS = 0,
  DRIVER_OUT_OF_MEMORY = 2,
  DRIVER_NOT_READY = 600,

  DRIVER_HOST_MAPPED = 2,
  DRIVER_STREAM_NON_BLOCKING = 1,
  DRIVER_EVENT_BLOCKING_SYNC = 1,
  DRIVER_EVENT_DISABLE_TIMING = 2,
  DRIVER_CAPTURE_THREAD_LOCAL = 1,

  DRIVER_DEVICE_MULTIPROCESSORS = 16,
  DRIVER_DEVICE_CAPABILITY_MAJOR = 75,
  DRIVER_DEVICE_CAPABILITY_MINOR = 76,
  DRIVER_DEVICE_MAX_SHARED_OPTIN = 97,
  DRIVER_FUNCTION_PTX_VERSION = 5,
  DRIVER_FUNCTION_MAX_DYNAMIC_SHARED = 8,
  DRIVER_LAUNCH_OVERLAPS = 6,  // programmatic stream serialization
};

typedef struct {
  int id;
  uint64_t value[8];
} CuLaunchAttribute;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  CuStream stream;
  const CuLaunchAttribute *attributes;
  unsigned attribute_count;
} CuLaunchConfig;

typedef struct {
#define ENTRY(field, symbol, parameters) CuResult(*field) parameters;  // NOLINT
#include "gpu/driver.def"
#undef ENTRY
} Driver;

typedef struct {
  char message[256];
} GpuError;

// Loads and initialises the driver, once, from any thread. Returns NULL and says why if it can't.
const Driver *driver_load(GpuError *error);
