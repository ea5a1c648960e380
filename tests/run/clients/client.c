#include "client.h"

#include <string.h>

static const char KERNELS[] =
    ".version 7.0\n.target sm_52\n.address_size 64\n"
    ".visible .entry empty() { ret; }\n"
    ".visible .entry spin(.param .u64 ns) {\n"
    "  .reg .u64 length, until, now;\n  .reg .pred early;\n"
    "  ld.param.u64 length, [ns];\n  mov.u64 until, %globaltimer;\n"
    "  add.u64 until, until, length;\n"
    "again:\n  mov.u64 now, %globaltimer;\n  setp.lt.u64 early, now, until;\n"
    "  @early bra again;\n  ret;\n}\n";

CUcontext context;
CUstream stream, other_stream;
CUevent event;
CUfunction spin, empty;
CUdeviceptr device;
char *pinned, *pageable;

static struct {
  const char *name;
  void (*run)(void);
} scenarios[128];
static int scenario_count;

void add_scenario(const char *name, void (*run)(void)) {
  scenarios[scenario_count].name = name;
  scenarios[scenario_count++].run = run;
}

void start_cuda(void) {
  CUmodule module = NULL;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, KERNELS));
  CHECK(cuModuleGetFunction(&spin, module, "spin"));
  CHECK(cuModuleGetFunction(&empty, module, "empty"));
  CHECK(cuStreamCreate(&stream, DRIVER_STREAM_NON_BLOCKING));
  CHECK(cuStreamCreate(&other_stream, DRIVER_STREAM_NON_BLOCKING));
  CHECK(cuEventCreate(&event, 0));
  CHECK(cuMemAlloc_v2(&device, SIZE));
  CHECK(cuMemHostAlloc((void **)&pinned, SIZE, 0));
  pageable = calloc(1, SIZE);
}

void launch_spin(CUstream on, uint64_t ns) {
  CHECK(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, on, (void *[]){&ns}, NULL));
}

// A scenario whose name starts with "cold_" starts CUDA itself.
int main(int argc, char **argv) {
  for (int i = 0; argc == 2 && i < scenario_count; i++) {
    if (strcmp(scenarios[i].name, argv[1]) != 0) continue;
    if (strncmp(argv[1], "cold_", strlen("cold_")) != 0) start_cuda();
    scenarios[i].run();
    return 0;
  }
  fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
  return 64;
}
