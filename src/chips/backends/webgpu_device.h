// A WebGPU device through wgpu-native, which is loaded when it is first asked for. WebGPU reports
// errors through a callback, so calls here return none: after the first, they do nothing, and
// webgpu_check or webgpu_read reports it.
#pragma once

#include <wgpu.h>

#include "chips/support.h"

enum { WEBGPU_BINDINGS = 5, WEBGPU_JOB_WORDS = 12 };

typedef struct {
  const struct WebGpuApi *api;
  WGPUInstance instance;
  WGPUAdapter adapter;
  WGPUDevice device;
  WGPUQueue queue;
  WGPUBuffer job, readback;
  size_t max_buffer_bytes;
  bool emulated, failed;
  char name[200];
  gg_chips_error failure;
} WebGpu;

// Call webgpu_device_close whether or not this succeeds.
bool webgpu_device_open(WebGpu *gpu, gg_chips_error *error);
void webgpu_device_close(WebGpu *gpu);
// Reports an error once, and clears it.
bool webgpu_check(WebGpu *gpu, gg_chips_error *error);

WGPUComputePipeline webgpu_compile(WebGpu *gpu, const char *wgsl, const char *entry);
void webgpu_release_pipeline(const WebGpu *gpu, WGPUComputePipeline pipeline);

// Leaves *buffer as it is if it is large enough, and otherwise replaces it.
void webgpu_reserve(WebGpu *gpu, WGPUBuffer *buffer, size_t size);
void webgpu_release_buffer(const WebGpu *gpu, WGPUBuffer buffer);
// Reserves, too.
void webgpu_write(WebGpu *gpu, WGPUBuffer *buffer, const void *bytes, size_t size);
bool webgpu_read(WebGpu *gpu, WGPUBuffer buffer, void *bytes, size_t size, gg_chips_error *error);

// Binding 0 is a uniform holding `job`, and the buffers follow.
void webgpu_dispatch(WebGpu *gpu, WGPUComputePipeline pipeline,
                     const uint32_t job[WEBGPU_JOB_WORDS],
                     const WGPUBuffer buffers[WEBGPU_BINDINGS], uint32_t workgroups);
