// What the driver tells about kernels, contexts and pointers. A kernel's parameters are all eight
// bytes long, and its name says how many there are.
#include <string.h>

#include "model.h"

int cuFuncGetName(const char **name, CUfunction function) {
  *name = function->name;
  return 0;
}

int cuFuncGetModule(CUmodule *module, CUfunction function) {
  *module = function->module;
  return 0;
}

int cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  size_t count = function->spins;
  for (const char *at = function->name; (at = strchr(at, 'P')); at++) count++;  // mangled pointers
  *offset = 8 * index;
  *size = 8;
  return index < count ? 0 : INVALID_VALUE;
}

int cuCtxGetId(CUcontext context, unsigned long long *id) {
  *id = 1 + (context ? context : resolve(NULL)->context)->device;
  return 0;
}

int cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address) {
  cuPointerGetAttributes(1, &attribute, &value, address);
  return attribute == DRIVER_POINTER_ATTRIBUTE_MEMORY_TYPE && !*(unsigned *)value ? INVALID_VALUE
                                                                                  : 0;
}
