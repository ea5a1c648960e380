// Calls that matter only for what they order. They do their work at once.
#include "model.h"

int cuMemcpyPeer(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext src_context,
                 size_t size) {
  return cuMemcpyAsync(dst, src, size, NULL);
}

int cuMemcpyWithAttributesAsync(CUdeviceptr dst, CUdeviceptr src, size_t size,
                                const CopyAttributes *attributes, CUstream stream) {
  return cuMemcpyAsync(dst, src, size, stream);
}

int cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
  return 0;
}

int cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags) {
  return 0;
}

int cuSignalExternalSemaphoresAsync(void *semaphores, void *values, unsigned count,
                                    CUstream stream) {
  return 0;
}

int cuMemMap(CUdeviceptr address, size_t size, size_t offset, uint64_t handle, uint64_t flags) {
  return 0;
}

int cuMemUnmap(CUdeviceptr address, size_t size) {
  return 0;
}

int cuMemAddressFree(CUdeviceptr address, size_t size) {
  return 0;
}

// Behind unfinished work, the function never runs.
int cuLaunchHostFunc_v2(CUstream stream, void (*function)(void *), void *data, unsigned mode) {
  if (cuStreamQuery(stream) == 0) function(data);
  return 0;
}
