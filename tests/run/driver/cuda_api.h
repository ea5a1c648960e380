// The part of the CUDA driver API that the test driver has and the test clients use. The clients
// run on the real driver too, so these are the real names and signatures.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "probe/cuda_types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct Context *CUcontext;
typedef struct Stream *CUstream;
typedef struct Event *CUevent;
typedef struct Function *CUfunction;
typedef struct Module *CUmodule;
typedef struct Graph *CUgraph;
typedef uint64_t CUdeviceptr;

// A CUlaunchConfig without attributes.
typedef struct {
  LaunchConfig start;
  void *attributes;
  unsigned attribute_count;
} FullLaunchConfig;

int cuInit(unsigned flags);
int cuDriverGetVersion(int *version);
int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        int *status);
int cuDeviceGetCount(int *count);
int cuDevicePrimaryCtxRetain(CUcontext *context, int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuCtxSetCurrent(CUcontext context);
int cuCtxGetCurrent(CUcontext *context);
int cuCtxGetDevice(int *device);
int cuCtxGetId(CUcontext context, unsigned long long *id);
int cuCtxSynchronize(void);
int cuCtxSynchronize_v2(CUcontext context);

int cuModuleLoadData(CUmodule *module, const void *image);
int cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
int cuFuncGetName(const char **name, CUfunction function);
int cuFuncGetModule(CUmodule *module, CUfunction function);
int cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size);
int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                   CUstream stream, void **params, void **extra);
__typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
int cuLaunchKernelEx(const FullLaunchConfig *config, CUfunction function, void **params,
                     void **extra);
int cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *data);

int cuStreamCreate(CUstream *stream, unsigned flags);
int cuStreamDestroy_v2(CUstream stream);
int cuStreamGetFlags(CUstream stream, unsigned *flags);
int cuStreamGetCtx(CUstream stream, CUcontext *context);
int cuStreamSynchronize(CUstream stream);
int cuStreamSynchronize_ptsz(CUstream stream);
int cuStreamQuery(CUstream stream);
int cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags);
int cuStreamBeginCapture_v2(CUstream stream, int mode);
int cuStreamEndCapture(CUstream stream, CUgraph *graph);
int cuStreamIsCapturing(CUstream stream, int *status);
int cuGraphInstantiateWithFlags(CUgraph *exec, CUgraph graph, unsigned long long flags);
int cuGraphLaunch(CUgraph exec, CUstream stream);
int cuGraphCreate(CUgraph *graph, unsigned flags);
int cuStreamGetCaptureInfo_v2(CUstream stream, int *status, uint64_t *id, CUgraph *graph,
                              AnyNode ***last, size_t *count);
int cuGraphAddMemsetNode(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                         const MemsetNode *set, CUcontext context);
int cuGraphAddNode(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                   const AnyNode *node);
int cuGraphAddChildGraphNode(AnyNode **added, CUgraph graph, AnyNode *const *after, size_t count,
                             CUgraph child);
int cuGraphGetNodes(CUgraph graph, AnyNode **nodes, size_t *count);
int cuGraphGetEdges(CUgraph graph, AnyNode **from, AnyNode **to, size_t *count);
int cuGraphNodeGetType(AnyNode *node, int *type);
int cuGraphKernelNodeGetParams_v2(AnyNode *node, KernelNode *kernel);
int cuGraphMemsetNodeGetParams(AnyNode *node, MemsetNode *set);
int cuGraphChildGraphNodeGetGraph(AnyNode *node, CUgraph *child);
int cuGraphExecUpdate_v2(CUgraph exec, CUgraph graph, void *result);
int cuGraphExecMemsetNodeSetParams(CUgraph exec, AnyNode *node, const MemsetNode *set,
                                   CUcontext context);
int cuGraphExecChildGraphNodeSetParams(CUgraph exec, AnyNode *node, CUgraph child);
int cuGraphExecNodeSetParams(CUgraph exec, AnyNode *node, AnyNode *becomes);
int cuGraphNodeSetEnabled(CUgraph exec, AnyNode *node, unsigned enabled);

int cuEventCreate(CUevent *event, unsigned flags);
int cuEventDestroy_v2(CUevent event);
int cuEventRecord(CUevent event, CUstream stream);
int cuEventQuery(CUevent event);
int cuEventSynchronize(CUevent event);
int cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total);
int cuMemAlloc_v2(CUdeviceptr *address, size_t size);
int cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                       unsigned element);
int cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags);
int cuMemHostAlloc(void **address, size_t size, unsigned flags);
int cuMemHostRegister_v2(void *address, size_t size, unsigned flags);
int cuMemHostUnregister(void *address);
int cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream);
int cuMemFree_v2(CUdeviceptr address);
int cuMemFreeHost(void *address);
int cuMemFreeAsync(CUdeviceptr address, CUstream stream);
int cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address);
int cuPointerGetAttributes(unsigned count, const int *attributes, void **values,
                           CUdeviceptr address);

int cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t size);
int cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream);
int cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t size);
int cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t size);
int cuMemcpyDtoD_v2(CUdeviceptr dst, CUdeviceptr src, size_t size);
int cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t size, CUstream stream);
int cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t size, CUstream stream);
int cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src,
                      CUcontext src_context, size_t size, CUstream stream);
int cuMemcpy2D_v2(const Copy2D *copy);
int cuMemcpy3DAsync_v2(const Copy3D *copy, CUstream stream);
int cuMemcpyBatchAsync(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                       void *attributes, size_t *indexes, size_t attribute_count, size_t *failed,
                       CUstream stream);
int cuMemcpyBatchAsync_v2(CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count,
                          void *attributes, size_t *indexes, size_t attribute_count,
                          CUstream stream);
int cuMemsetD8_v2(CUdeviceptr dst, unsigned char value, size_t count);
int cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t count, CUstream stream);
int cuMemPrefetchAsync(CUdeviceptr address, size_t size, int device, CUstream stream);

int cuMemcpyPeer(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext src_context,
                 size_t size);
int cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags);
int cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value, unsigned flags);
int cuSignalExternalSemaphoresAsync(void *semaphores, void *values, unsigned count,
                                    CUstream stream);
int cuMemMap(CUdeviceptr address, size_t size, size_t offset, uint64_t handle, uint64_t flags);
int cuMemUnmap(CUdeviceptr address, size_t size);
int cuMemAddressFree(CUdeviceptr address, size_t size);
// From CUDA 13.2; weak, so that the clients start on an earlier driver.
__attribute__((weak)) int cuMemcpyWithAttributesAsync(CUdeviceptr dst, CUdeviceptr src, size_t size,
                                                      const CopyAttributes *attributes,
                                                      CUstream stream);
__attribute__((weak)) int cuLaunchHostFunc_v2(CUstream stream, void (*function)(void *), void *data,
                                              unsigned mode);

// Only in the test driver: an export that no header knows, and version 99000 of
// cuStreamSynchronize, which has another signature. Each returns the sum of its arguments.
int cuFromTheFuture(int a, int b);
int cuStreamSynchronize_v9(int a, int b);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
