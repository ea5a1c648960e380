// A libcuda.so.1 that runs the replay kernels on the CPU, so that the CUDA back end is tested
// without a GPU. Blocks run in turn. A block's threads are coroutines that switch at barriers and
// shuffles. Device memory is host memory, and every call is finished when it returns, unless a test
// holds its stream back.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace {

struct Index {
  unsigned x, y;
} threadIdx, blockIdx, gridDim;

struct Barrier {
  unsigned waiting, round;
};

constexpr int kMaxThreads = 1024, kStackBytes = 32 << 10;
jmp_buf scheduler, threads[kMaxThreads];
bool running[kMaxThreads];
unsigned block_size;
Barrier block_barrier, warp_barriers[kMaxThreads / 32];
uint64_t offered[2][kMaxThreads];
std::function<void()> body;

void yield() {
  if (!_setjmp(threads[threadIdx.x])) _longjmp(scheduler, 1);
}

void wait_at(Barrier &barrier, unsigned size) {
  unsigned round = barrier.round;
  if (++barrier.waiting == size) barrier = {0, round + 1};
  while (barrier.round == round) yield();
}

// Every lane offers a value, and gets the warp's 32.
const uint64_t *exchange(uint64_t value) {
  Barrier &barrier = warp_barriers[threadIdx.x / 32];
  uint64_t *values = offered[barrier.round % 2];
  values[threadIdx.x] = value;
  wait_at(barrier, 32);
  return values + threadIdx.x / 32 * 32;
}

void thread_main() {
  for (;;) {
    yield();
    body();
    running[threadIdx.x] = false;
  }
}

// ucontext only starts the coroutines: its own switch makes a system call.
bool start_threads() {
  static char stacks[kMaxThreads][kStackBytes];
  for (threadIdx.x = 0; threadIdx.x < kMaxThreads; threadIdx.x++) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[threadIdx.x], 0, kStackBytes};
    makecontext(&context, thread_main, 0);
    if (!_setjmp(scheduler)) setcontext(&context);
  }
  return true;
}

void resume() {
  if (!_setjmp(scheduler)) _longjmp(threads[threadIdx.x], 1);
}

void run_block() {
  [[maybe_unused]] static bool started = start_threads();
  std::fill_n(running, block_size, true);
  while (std::count(running, running + block_size, true)) {
    for (threadIdx.x = 0; threadIdx.x < block_size; threadIdx.x++) {
      if (running[threadIdx.x]) resume();
    }
  }
}

}  // namespace

// ---- CUDA C, as far as the kernels use it ----

#define __CUDACC__
#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static
#define __ldg(address) (*(address))
#define __ldcs(address) (*(address))
#define __ffs __builtin_ffs
#define __popc __builtin_popcount
#define __umul64hi(a, b) ((uint64_t)((__uint128_t)(a) * (b) >> 64))
#define __syncthreads() wait_at(block_barrier, block_size)
#define __syncwarp() exchange(0)
#define __shfl_sync(mask, value, lane) ((decltype(+(value)))exchange(value)[lane])
#define __shfl_xor_sync(mask, value, gap) __shfl_sync(mask, value, threadIdx.x % 32 ^ (gap))
#define __shfl_up_sync(mask, value, gap) __shfl_sync(mask, value, (threadIdx.x - (gap)) % 32)
#define atomicAdd(address, value) (*(address) += (value))
#define atomicMax(address, value) (*(address) = *(address) > (value) ? *(address) : (value))

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) ulonglong2 {
  uint64_t x, y;
};
struct double2 {
  double x, y;
};

static unsigned __ballot_sync(unsigned, bool vote) {
  const uint64_t *votes = exchange(vote);
  unsigned mask = 0;
  for (int lane = 0; lane < 32; lane++) mask |= votes[lane] << lane;
  return mask;
}

static bool __syncthreads_or(bool vote) {
  static bool votes[kMaxThreads];
  votes[threadIdx.x] = vote;
  __syncthreads();
  bool any = std::count(votes, votes + block_size, true);
  __syncthreads();
  return any;
}

static uint64_t atomicCAS(unsigned long long *address, uint64_t expected, uint64_t value) {
  uint64_t old = *address;
  if (old == expected) *address = value;
  return old;
}

static unsigned atomicInc(unsigned *address, unsigned last) {
  unsigned old = *address;
  *address = old >= last ? 0 : old + 1;
  return old;
}

#include "gpu/driver.h"
#include "replay/kernels.cu"

// ---- The driver ----

using Work = std::function<void()>;
using Kernel = std::function<Work(void **)>;  // copies the arguments, as a launch does

template <typename Call>
static Kernel bind(void (*kernel)(Store, Call)) {
  return [=](void **arguments) -> Work {
    return std::bind(kernel, *(Store *)arguments[0], *(Call *)arguments[1]);
  };
}

static std::map<std::string, Kernel> kernels = {
#undef KERNEL
#define KERNEL(constant, name, threads, follows) {#name, bind(name)},
#include "replay/kernels.def"
};

// Streams that are held back, events that were recorded in them, and their work in order.
static std::set<const void *> held;
static std::vector<Work> backlog;

static int submit(const void *stream, const Work &work) {
  if (held.count(stream)) {
    backlog.push_back(work);
  } else {
    work();
  }
  return 0;
}

template <typename Value>
static int give(Value *to, Value value) {
  *to = value;
  return 0;
}

static int copy(void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

// The calls that the back end makes. The rest of driver.def is in emulated_stubs.c.
#pragma GCC visibility push(default)
extern "C" {
int cuDeviceGetCount(int *count) {
  return give(count, 1);
}

int cuDeviceGetAttribute(int *value, int, int) {
  return give(value, 1);
}

int cuDeviceTotalMem_v2(size_t *bytes, int) {
  return give(bytes, size_t{8} << 30);
}

int cuModuleLoadData(const void **module, const void *image) {
  return give(module, image);
}

int cuModuleGetFunction(Kernel **kernel, void *, const char *name) {
  return give(kernel, &kernels.at(name));
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
  return give(memory, std::aligned_alloc(256, bytes));
}

int cuMemFree_v2(void *memory) {
  std::free(memory);
  return 0;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *) {
  std::memset(to, value, bytes);
  return 0;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *) {
  return copy(to, from, bytes);
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *) {
  return copy(to, from, bytes);
}

int cuLaunchKernelEx(const CuLaunchConfig *config, Kernel *kernel, void **arguments, void **) {
  return submit(config->stream, [shape = *config, call = (*kernel)(arguments)] {
    gridDim = {shape.grid[0], shape.grid[1]};
    block_size = shape.block[0];
    body = call;
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block();
    }
  });
}

int cuEventCreate(char **event, unsigned) {
  return give(event, new char);
}

int cuEventDestroy_v2(const char *event) {
  delete event;
  return 0;
}

int cuEventRecord(void *event, void *stream) {
  held.erase(event);
  if (held.count(stream)) held.insert(event);
  return 0;
}

int cuEventQuery(void *event) {
  return held.count(event) ? DRIVER_NOT_READY : 0;
}

int cuStreamWaitEvent(void *stream, void *event, unsigned) {
  if (held.count(event)) held.insert(stream);
  return 0;
}

int cuCtxSynchronize() {
  held.clear();
  for (const Work &work : backlog) work();
  backlog.clear();
  return 0;
}

// For tests. The stream, and all that come to wait for it, stand still until cuCtxSynchronize.
void emulated_hold(void *stream) {
  held.insert(stream);
}

void emulated_fill(float *array, size_t count, float value, void *stream) {
  submit(stream, [=] { std::fill_n(array, count, value); });
}
}
#pragma GCC visibility pop
