#include "chips/backends/webgpu_device.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct WebGpuApi {
#define CALL(name) __typeof__(wgpu##name) *name;  // NOLINT(bugprone-macro-parentheses)
#include "chips/backends/webgpu_calls.def"
#undef CALL
} WebGpuApi;

// Beside the library; beside the installed command; in the build folder; wherever the system has
// it.
static const char *const PLACES[] = {"$ORIGIN/gpuguard/libwgpu_native.so",
                                     "$ORIGIN/../lib/gpuguard/libwgpu_native.so",
                                     "$ORIGIN/lib/gpuguard/libwgpu_native.so", "libwgpu_native.so"};

static WebGpuApi loaded_api;
static gg_chips_error load_failure;

static void *find_function(void *library, const char *name) {
  void *function = dlsym(library, name);
  if (!function) chips_set_error(&load_failure, "this wgpu-native has no %s", name);
  return function;
}

static void load_library(void) {
  const char *chosen = secure_getenv("GPUGUARD_WGPU");
  void *library = chosen ? dlopen(chosen, RTLD_NOW) : NULL;
  for (size_t i = 0; !chosen && !library && i < COUNT_OF(PLACES); i++) {
    library = dlopen(PLACES[i], RTLD_NOW);
  }
  if (!library) {
    chips_set_error(&load_failure, "cannot load wgpu-native 27 (GPUGUARD_WGPU can name it): %s",
                    dlerror());
    return;
  }
#define CALL(name) loaded_api.name = find_function(library, "wgpu" #name);
#include "chips/backends/webgpu_calls.def"
#undef CALL
}

static WGPUStringView view(const char *text) {
  return (WGPUStringView){text, strlen(text)};
}

static void fail(WebGpu *gpu, const char *what, WGPUStringView why) {
  if (!gpu->failed) {
    chips_set_error(&gpu->failure, "WebGPU: %s%.*s", what, (int)why.length,
                    why.data ? why.data : "");
  }
  gpu->failed = true;
}

bool webgpu_check(WebGpu *gpu, gg_chips_error *error) {
  if (!gpu->failed) return true;
  gpu->failed = false;
  return FAIL(error, "%s", gpu->failure.message);
}

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message,
                       void *gpu, void *unused) {
  (void)unused, (void)message;
  ((WebGpu *)gpu)->adapter = adapter;
  if (status != WGPURequestAdapterStatus_Success) {
    fail(gpu, "no adapter was found; it needs the Vulkan loader and a Vulkan driver", view(""));
  }
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *gpu, void *unused) {
  (void)unused;
  ((WebGpu *)gpu)->device = device;
  if (status != WGPURequestDeviceStatus_Success) fail(gpu, "cannot open the device: ", message);
}

static void on_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                     void *gpu, void *unused) {
  (void)device, (void)type, (void)unused;
  fail(gpu, "", message);
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *gpu, void *unused) {
  (void)unused;
  if (status != WGPUMapAsyncStatus_Success) fail(gpu, "cannot read the result: ", message);
}

// wgpu-native answers a request before it returns from it.
static void open_adapter(WebGpu *gpu) {
  WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                               .backends = WGPUInstanceBackend_Primary};
  gpu->instance = gpu->api->CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
  gpu->api->InstanceRequestAdapter(
      gpu->instance,
      &(WGPURequestAdapterOptions){.powerPreference = WGPUPowerPreference_HighPerformance},
      (WGPURequestAdapterCallbackInfo){
          .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_adapter, .userdata1 = gpu});
  if (gpu->failed) return;
  WGPUAdapterInfo info = {0};
  gpu->api->AdapterGetInfo(gpu->adapter, &info);
  snprintf(gpu->name, sizeof gpu->name, "%.*s", (int)info.device.length, info.device.data);
  gpu->emulated = info.adapterType == WGPUAdapterType_CPU;
  gpu->api->AdapterInfoFreeMembers(info);
}

static void open_device(WebGpu *gpu) {
  WGPULimits limits = {0};
  gpu->api->AdapterGetLimits(gpu->adapter, &limits);
  gpu->max_buffer_bytes = MIN_OF(limits.maxStorageBufferBindingSize, limits.maxBufferSize);
  WGPUDeviceDescriptor wanted = {
      .requiredLimits = &limits,
      .uncapturedErrorCallbackInfo = {.callback = on_error, .userdata1 = gpu}};
  gpu->api->AdapterRequestDevice(
      gpu->adapter, &wanted,
      (WGPURequestDeviceCallbackInfo){
          .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_device, .userdata1 = gpu});
  if (!gpu->failed) gpu->queue = gpu->api->DeviceGetQueue(gpu->device);
}

bool webgpu_device_open(WebGpu *gpu, gg_chips_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_library);
  if (*load_failure.message) return FAIL(error, "%s", load_failure.message);
  gpu->api = &loaded_api;
  open_adapter(gpu);
  if (!gpu->failed) open_device(gpu);
  return webgpu_check(gpu, error);
}

void webgpu_device_close(WebGpu *gpu) {
  webgpu_release_buffer(gpu, gpu->job);
  webgpu_release_buffer(gpu, gpu->readback);
  if (gpu->queue) gpu->api->QueueRelease(gpu->queue);
  if (gpu->device) gpu->api->DeviceRelease(gpu->device);
  if (gpu->adapter) gpu->api->AdapterRelease(gpu->adapter);
  if (gpu->instance) gpu->api->InstanceRelease(gpu->instance);
}

WGPUComputePipeline webgpu_compile(WebGpu *gpu, const char *wgsl, const char *entry) {
  WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL, .code = view(wgsl)};
  WGPUShaderModule module = gpu->api->DeviceCreateShaderModule(
      gpu->device, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
  WGPUComputePipeline pipeline = gpu->api->DeviceCreateComputePipeline(
      gpu->device,
      &(WGPUComputePipelineDescriptor){.compute = {.module = module, .entryPoint = view(entry)}});
  gpu->api->ShaderModuleRelease(module);
  return pipeline;
}

void webgpu_release_pipeline(const WebGpu *gpu, WGPUComputePipeline pipeline) {
  if (pipeline) gpu->api->ComputePipelineRelease(pipeline);
}

void webgpu_release_buffer(const WebGpu *gpu, WGPUBuffer buffer) {
  if (buffer) gpu->api->BufferRelease(buffer);
}

static void reserve_for(WebGpu *gpu, WGPUBuffer *buffer, size_t size, WGPUBufferUsage usage) {
  if (gpu->failed || (*buffer && gpu->api->BufferGetSize(*buffer) >= size)) return;
  if (size > gpu->max_buffer_bytes) {
    fail(gpu, "the job needs a larger buffer than this adapter allows; use another back end",
         view(""));
    return;
  }
  webgpu_release_buffer(gpu, *buffer);
  *buffer = gpu->api->DeviceCreateBuffer(
      gpu->device, &(WGPUBufferDescriptor){.usage = usage | WGPUBufferUsage_CopyDst, .size = size});
  if (!gpu->failed) return;
  webgpu_release_buffer(gpu, *buffer);
  *buffer = NULL;
}

void webgpu_reserve(WebGpu *gpu, WGPUBuffer *buffer, size_t size) {
  reserve_for(gpu, buffer, size, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc);
}

void webgpu_write(WebGpu *gpu, WGPUBuffer *buffer, const void *bytes, size_t size) {
  webgpu_reserve(gpu, buffer, size);
  if (!gpu->failed) gpu->api->QueueWriteBuffer(gpu->queue, *buffer, 0, bytes, size);
}

static void submit(WebGpu *gpu, WGPUCommandEncoder encoder) {
  WGPUCommandBuffer commands = gpu->api->CommandEncoderFinish(encoder, NULL);
  if (!gpu->failed) gpu->api->QueueSubmit(gpu->queue, 1, &commands);
  gpu->api->CommandBufferRelease(commands);
  gpu->api->CommandEncoderRelease(encoder);
}

bool webgpu_read(WebGpu *gpu, WGPUBuffer buffer, void *bytes, size_t size, gg_chips_error *error) {
  const WebGpuApi *api = gpu->api;
  reserve_for(gpu, &gpu->readback, size, WGPUBufferUsage_MapRead);
  if (gpu->failed) return webgpu_check(gpu, error);
  WGPUCommandEncoder encoder = api->DeviceCreateCommandEncoder(gpu->device, NULL);
  api->CommandEncoderCopyBufferToBuffer(encoder, buffer, 0, gpu->readback, 0, size);
  submit(gpu, encoder);
  api->BufferMapAsync(
      gpu->readback, WGPUMapMode_Read, 0, size,
      (WGPUBufferMapCallbackInfo){
          .mode = WGPUCallbackMode_AllowSpontaneous, .callback = on_mapped, .userdata1 = gpu});
  api->DevicePoll(gpu->device, true, NULL);
  if (gpu->failed) return webgpu_check(gpu, error);
  memcpy(bytes, api->BufferGetConstMappedRange(gpu->readback, 0, size), size);
  api->BufferUnmap(gpu->readback);
  return true;
}

static WGPUBindGroup bind(WebGpu *gpu, WGPUComputePipeline pipeline, const WGPUBuffer *buffers) {
  WGPUBindGroupEntry entries[1 + WEBGPU_BINDINGS];
  for (uint32_t i = 0; i < COUNT_OF(entries); i++) {
    entries[i] = (WGPUBindGroupEntry){
        .binding = i, .buffer = i ? buffers[i - 1] : gpu->job, .size = WGPU_WHOLE_SIZE};
  }
  WGPUBindGroupLayout layout = gpu->api->ComputePipelineGetBindGroupLayout(pipeline, 0);
  WGPUBindGroup group = gpu->api->DeviceCreateBindGroup(
      gpu->device, &(WGPUBindGroupDescriptor){
                       .layout = layout, .entryCount = COUNT_OF(entries), .entries = entries});
  gpu->api->BindGroupLayoutRelease(layout);
  return group;
}

void webgpu_dispatch(WebGpu *gpu, WGPUComputePipeline pipeline,
                     const uint32_t job[WEBGPU_JOB_WORDS],
                     const WGPUBuffer buffers[WEBGPU_BINDINGS], uint32_t workgroups) {
  const WebGpuApi *api = gpu->api;
  reserve_for(gpu, &gpu->job, WEBGPU_JOB_WORDS * sizeof *job, WGPUBufferUsage_Uniform);
  webgpu_write(gpu, &gpu->job, job, WEBGPU_JOB_WORDS * sizeof *job);
  if (gpu->failed) return;
  WGPUBindGroup group = bind(gpu, pipeline, buffers);
  WGPUCommandEncoder encoder = api->DeviceCreateCommandEncoder(gpu->device, NULL);
  WGPUComputePassEncoder pass = api->CommandEncoderBeginComputePass(encoder, NULL);
  api->ComputePassEncoderSetPipeline(pass, pipeline);
  api->ComputePassEncoderSetBindGroup(pass, 0, group, 0, NULL);
  api->ComputePassEncoderDispatchWorkgroups(pass, workgroups, 1, 1);
  api->ComputePassEncoderEnd(pass);
  api->ComputePassEncoderRelease(pass);
  submit(gpu, encoder);
  api->BindGroupRelease(group);
}
