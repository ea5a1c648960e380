// Contexts, streams, events, kernels and graphs.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "model.h"

struct Event {
  _Atomic uint64_t ends_ns;
  CUgraph capture;
};

static struct Context contexts[DEVICE_COUNT] = {{0, 0, {.context = &contexts[0]}},
                                                {1, 0, {.context = &contexts[1]}}};
static atomic_uint function_count;
static _Thread_local CUcontext current;
static _Thread_local struct Stream per_thread;

static uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static int wait_until(uint64_t ns) {
  ns = wait_until_settled(ns);
  struct timespec until = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
  while (now_ns() < ns) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
  return 0;
}

static void raise_to(_Atomic uint64_t *time, uint64_t least) {
  least = settled(least);
  for (uint64_t old = *time;;) {
    uint64_t known = settled(old), raised = known > least ? known : least;
    if (raised == old || atomic_compare_exchange_weak(time, &old, raised)) return;
  }
}

CUstream resolve(CUstream stream) {
  CUcontext context = current ? current : contexts;
  if ((uintptr_t)stream <= DRIVER_STREAM_LEGACY) return &context->legacy;
  if ((uintptr_t)stream != DRIVER_STREAM_PER_THREAD) return stream;
  per_thread.context = context;
  return &per_thread;
}

void enqueue(CUstream stream, uint64_t duration_ns) {
  stream = resolve(stream);
  if (stream->capture) {
    stream->capture->duration_ns += duration_ns;
  } else if (duration_ns) {
    raise_to(&stream->ends_ns, now_ns());
    raise_to(&stream->context->ends_ns,
             atomic_fetch_add(&stream->ends_ns, duration_ns) + duration_ns);
  }
}

// Leaves a mark in errno, which the probe must pass on.
int cuInit(unsigned flags) {
  errno = EDOM;
  return flags ? INVALID_VALUE : 0;
}

int cuDriverGetVersion(int *version) {
  enum { STUB_LIBRARY = 34 };
  *version = 13000;
  return getenv("TEST_DRIVER_IS_STUB") ? STUB_LIBRARY : 0;
}

int cuDeviceGetCount(int *count) {
  *count = DEVICE_COUNT;
  return 0;
}

int cuDevicePrimaryCtxRetain(CUcontext *context, int device) {
  *context = &contexts[device];
  return 0;
}

int cuDevicePrimaryCtxReset_v2(int device) {
  function_count = 0;
  return 0;
}

int cuCtxSetCurrent(CUcontext context) {
  current = context;
  return 0;
}

int cuCtxGetCurrent(CUcontext *context) {
  *context = current;
  return 0;
}

int cuCtxGetDevice(int *device) {
  *device = resolve(NULL)->context->device;
  return 0;
}

int cuCtxSynchronize_v2(CUcontext context) {
  return wait_until((context ? context : resolve(NULL)->context)->ends_ns);
}

int cuCtxSynchronize(void) {
  return cuCtxSynchronize_v2(NULL);
}

int cuModuleLoadData(CUmodule *module, const void *image) {
  *module = (CUmodule)image;
  return 0;
}

int cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  static struct Function functions[64];
  *function = &functions[function_count++ % (sizeof functions / sizeof *functions)];
  (*function)->spins = strcmp(name, "spin") == 0;
  (*function)->module = module;
  (*function)->meets = strcmp(name, MEETING_KERNEL) == 0;
  snprintf((*function)->name, sizeof(*function)->name, "%s", name);
  return 0;
}

int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                   CUstream stream, void **params, void **extra) {
  if (!function || grid_x * grid_y * grid_z * block_x * block_y * block_z == 0 || extra) {
    return INVALID_VALUE;
  }
  if (resolve(stream)->capture) capture_kernel(resolve(stream)->capture, function);
  if (function->meets) enqueue_meeting(stream, params[0]);
  enqueue(stream, function->spins ? *(uint64_t *)params[0] : 0);
  return 0;
}

static CUstream or_per_thread(CUstream stream) {
  return stream ? stream : (CUstream)DRIVER_STREAM_PER_THREAD;
}

int cuLaunchKernel_ptsz(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **params, void **extra) {
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                        or_per_thread(stream), params, extra);
}

int cuLaunchKernelEx(const FullLaunchConfig *config, CUfunction function, void **params,
                     void **extra) {
  if (!config) return INVALID_VALUE;
  CUstream stream = NULL;
  memcpy(&stream, &config->start.stream, sizeof stream);
  return cuLaunchKernel(function, config->start.grid[0], 1, 1, 1, 1, 1, 0, stream, params, extra);
}

typedef struct {
  void (*function)(void *), *data;
} HostFunction;

static void *call_host_function(void *given) {
  ((HostFunction *)given)->function(((HostFunction *)given)->data);
  return NULL;
}

// At once, but on a thread of its own, as the real driver has.
int cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *data) {
  pthread_t thread;
  HostFunction call = {function, data};
  return pthread_create(&thread, NULL, call_host_function, &call) ?: pthread_join(thread, NULL);
}

int cuStreamCreate(CUstream *stream, unsigned flags) {
  *stream = calloc(1, sizeof **stream);
  (*stream)->context = resolve(NULL)->context;
  (*stream)->flags = flags;
  return 0;
}

int cuStreamDestroy_v2(CUstream stream) {
  free(stream);
  return 0;
}

int cuStreamGetFlags(CUstream stream, unsigned *flags) {
  *flags = resolve(stream)->flags;
  return 0;
}

int cuStreamGetCtx(CUstream stream, CUcontext *context) {
  *context = resolve(stream)->context;
  return 0;
}

int cuStreamSynchronize(CUstream stream) {
  return wait_until(resolve(stream)->ends_ns);
}

int cuStreamSynchronize_ptsz(CUstream stream) {
  return cuStreamSynchronize(or_per_thread(stream));
}

int cuStreamQuery(CUstream stream) {
  return now_ns() < settled(resolve(stream)->ends_ns) ? DRIVER_NOT_READY : 0;
}

int cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  if (event->capture) resolve(stream)->capture = event->capture;
  raise_to(&resolve(stream)->ends_ns, event->ends_ns);
  return 0;
}

int cuStreamBeginCapture_v2(CUstream stream, int mode) {
  resolve(stream)->capture = calloc(1, sizeof(struct Graph));
  return 0;
}

int cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  *graph = resolve(stream)->capture;
  resolve(stream)->capture = NULL;
  return 0;
}

int cuStreamIsCapturing(CUstream stream, int *status) {
  *status = resolve(stream)->capture != NULL;
  return 0;
}

int cuGraphInstantiateWithFlags(CUgraph *exec, CUgraph graph, unsigned long long flags) {
  *exec = graph;
  return 0;
}

int cuGraphLaunch(CUgraph exec, CUstream stream) {
  enqueue(stream, exec->duration_ns);
  return 0;
}

int cuEventCreate(CUevent *event, unsigned flags) {
  *event = calloc(1, sizeof **event);
  return 0;
}

int cuEventDestroy_v2(CUevent event) {
  free(event);
  return 0;
}

int cuEventRecord(CUevent event, CUstream stream) {
  event->capture = resolve(stream)->capture;
  event->ends_ns = resolve(stream)->ends_ns;
  raise_to(&event->ends_ns, now_ns());
  return 0;
}

int cuEventQuery(CUevent event) {
  return now_ns() < settled(event->ends_ns) ? DRIVER_NOT_READY : 0;
}

int cuEventSynchronize(CUevent event) {
  return wait_until(event->ends_ns);
}

int cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  int result = cuEventQuery(start) ? DRIVER_NOT_READY : cuEventQuery(end);
  *milliseconds = (float)(int64_t)(settled(end->ends_ns) - settled(start->ends_ns)) / 1e6F;
  return result;
}
