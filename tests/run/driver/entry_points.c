// cuGetProcAddress, with the versions that the real driver has, and one that none has yet.
#include <string.h>

#include "model.h"

int cuFromTheFuture(int a, int b) {
  return a + b;
}

int cuStreamSynchronize_v9(int a, int b) {
  return a + b;
}

// Oldest version first.
static const struct {
  const char *name;
  int version;
  void *legacy, *per_thread;
} ENTRIES[] = {
    {"cuGetProcAddress", 11030, cuGetProcAddress, NULL},
    {"cuGetProcAddress", 12000, cuGetProcAddress_v2, NULL},
    {"cuLaunchKernel", 4000, cuLaunchKernel, NULL},
    {"cuLaunchKernel", 7000, cuLaunchKernel, cuLaunchKernel_ptsz},
    {"cuStreamSynchronize", 2000, cuStreamSynchronize, NULL},
    {"cuStreamSynchronize", 7000, cuStreamSynchronize, cuStreamSynchronize_ptsz},
    {"cuStreamSynchronize", 99000, cuStreamSynchronize_v9, NULL},
    {"cuCtxSynchronize", 2000, cuCtxSynchronize, NULL},
    {"cuCtxSynchronize", 13000, cuCtxSynchronize_v2, NULL},
    {"cuMemcpyBatchAsync", 12080, cuMemcpyBatchAsync, NULL},
    {"cuMemcpyBatchAsync", 13000, cuMemcpyBatchAsync_v2, NULL},
    {"cuFromTheFuture", 99000, cuFromTheFuture, NULL},
};

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        int *status) {
  *function = NULL;
  for (size_t i = 0; i < sizeof ENTRIES / sizeof *ENTRIES; i++) {
    if (strcmp(ENTRIES[i].name, name) != 0 || ENTRIES[i].version > version) continue;
    bool per_thread = flags == DRIVER_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    *function = per_thread && ENTRIES[i].per_thread ? ENTRIES[i].per_thread : ENTRIES[i].legacy;
  }
  if (status) *status = !*function;
  return 0;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, NULL);
}
