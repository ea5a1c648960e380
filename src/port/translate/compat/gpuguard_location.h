// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// The calls on managed memory that take a location since CUDA 13.
#if !defined(GPUGUARD_LOCATION_H) && defined(__cplusplus)
#define GPUGUARD_LOCATION_H

extern "C++" {
#include <hip/hip_runtime.h>

// HIP names the host with a device number. Before ROCm 7 it has no type of location for it.
static const hipMemLocationType portable_location_host = (hipMemLocationType)0;

inline int portable_device_of(hipMemLocation location) {
  return location.type == hipMemLocationTypeDevice ? location.id : hipCpuDeviceId;
}

inline hipError_t hipMemPrefetchAsync(const void *at, size_t size, hipMemLocation to, unsigned,
                                      hipStream_t stream = 0) {
  return hipMemPrefetchAsync(at, size, portable_device_of(to), stream);
}

inline hipError_t hipMemAdvise(const void *at, size_t size, hipMemoryAdvise advice,
                               hipMemLocation location) {
  return hipMemAdvise(at, size, advice, portable_device_of(location));
}
}
#endif  // GPUGUARD_LOCATION_H
