#include "gpu/gpu.h"

#include <stdio.h>

bool gpu_check(const Gpu *gpu, CuResult result, const char *doing, GpuError *error) {
  if (result == DRIVER_SUCCESS) return true;
  const char *text = NULL;
  gpu->cu->error_string(result, &text);
  snprintf(error->message, sizeof error->message, "%s: %s (CUDA error %d)", doing,
           text ? text : "unknown error", result);
  return false;
}

static int attribute(const Gpu *gpu, int which) {
  int value = 0;
  gpu->cu->device_attribute(&value, which, gpu->device);
  return value;
}

static void describe(Gpu *gpu) {
  gpu->cu->device_name(gpu->name, sizeof gpu->name, gpu->device);
  gpu->cu->device_memory(&gpu->memory_bytes, gpu->device);
  gpu->multiprocessors = attribute(gpu, DRIVER_DEVICE_MULTIPROCESSORS);
  gpu->max_shared_bytes = attribute(gpu, DRIVER_DEVICE_MAX_SHARED_OPTIN);
  gpu->capability = 10 * attribute(gpu, DRIVER_DEVICE_CAPABILITY_MAJOR) +
                    attribute(gpu, DRIVER_DEVICE_CAPABILITY_MINOR);
}

bool gpu_open(Gpu *gpu, int ordinal, GpuError *error) {
  *gpu = (Gpu){.cu = driver_load(error)};
  if (!gpu->cu) return false;
  int count = 0;
  if (!gpu_check(gpu, gpu->cu->device_count(&count), "counting CUDA devices", error)) {
    return false;
  }
  if (ordinal < 0 || ordinal >= count) {
    snprintf(error->message, sizeof error->message, "there is no CUDA device %d (%d found)",
             ordinal, count);
    return false;
  }
  CuResult result = gpu->cu->device_get(&gpu->device, ordinal);
  if (!result) result = gpu->cu->context_retain(&gpu->context, gpu->device);
  if (!gpu_check(gpu, result, "opening the CUDA device", error)) return false;
  describe(gpu);
  return true;
}

void gpu_close(Gpu *gpu) {
  if (gpu->context) gpu->cu->context_release(gpu->device);
  gpu->context = NULL;
}

bool gpu_enter(const Gpu *gpu) {
  CuContext current = NULL;
  gpu->cu->context_current(&current);
  return current != gpu->context && gpu->cu->context_push(gpu->context) == DRIVER_SUCCESS;
}

void gpu_leave(const Gpu *gpu, bool switched) {
  CuContext ours;
  if (switched) gpu->cu->context_pop(&ours);
}

bool gpu_load_kernels(const Gpu *gpu, const char *image, size_t image_size,
                      const char *const *names, size_t count, CuModule *module, CuFunction *kernels,
                      GpuError *error) {
  if (image_size == 0) {
    snprintf(error->message, sizeof error->message,
             "this build has no CUDA kernels: nvcc was not found when it was made");
    return false;
  }
  if (!gpu_check(gpu, gpu->cu->module_load(module, image), "loading the kernels", error)) {
    return false;
  }
  for (size_t i = 0; i < count; i++) {
    CuResult result = gpu->cu->module_function(&kernels[i], *module, names[i]);
    if (!gpu_check(gpu, result, names[i], error)) return false;
  }
  return true;
}
