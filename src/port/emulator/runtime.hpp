// The runtime API: one device, on which everything finishes before its call returns.
#pragma once

// clang-format off
enum EMU_API(Error_t) {
  EMU_API(Success) = 0, EMU_API(ErrorInvalidValue) = 1, EMU_API(ErrorMemoryAllocation) = 2,
  EMU_API(ErrorInvalidConfiguration) = 9, EMU_API(ErrorNoDevice) = 100,
  EMU_API(ErrorInvalidDevice) = 101, EMU_API(ErrorNotReady) = 600, EMU_API(ErrorAssert) = 710,
  EMU_API(ErrorInvalidMemcpyDirection) = 21, EMU_API(ErrorInsufficientDriver) = 35, EMU_API(ErrorIllegalAddress) = 700,
  EMU_API(ErrorLaunchOutOfResources) = 701, EMU_API(ErrorLaunchFailure) = 719, EMU_API(ErrorNotSupported) = 801, EMU_API(ErrorUnknown) = 999,
};
enum EMU_API(MemcpyKind) {
  EMU_API(MemcpyHostToHost), EMU_API(MemcpyHostToDevice), EMU_API(MemcpyDeviceToHost),
  EMU_API(MemcpyDeviceToDevice), EMU_API(MemcpyDefault),
};
enum {
  EMU_API(StreamDefault) = 0, EMU_API(StreamNonBlocking) = 1, EMU_API(EventDefault) = 0,
  EMU_API(EventBlockingSync) = 1, EMU_API(EventDisableTiming) = 2, EMU_API(MemAttachGlobal) = 1,
  EMU_API(MemAttachHost) = 2, EMU_API(HostRegisterDefault) = 0, EMU_API(HostRegisterMapped) = 2,
  EMU_API(CpuDeviceId) = -1, EMU_API(DeviceMapHost) = 8, EMU_API(DeviceScheduleBlockingSync) = 4,
  EMU_API(ComputeModeDefault) = 0, EMU_API(ComputeModeProhibited) = 2,
  EMU_API(FuncAttributeMaxDynamicSharedMemorySize) = 8, EMU_API(FuncAttributePreferredSharedMemoryCarveout) = 9,
  EMU_API(FuncCachePreferNone) = 0, EMU_API(FuncCachePreferShared), EMU_API(FuncCachePreferL1), EMU_API(FuncCachePreferEqual),
  EMU_API(HostRegisterPortable) = 1, EMU_API(MemAttachSingle) = 4, EMU_API(DeviceScheduleAuto) = 0, EMU_API(DeviceScheduleSpin), EMU_API(DeviceScheduleYield),
  EMU_API(SharedMemBankSizeFourByte) = 1, EMU_API(SharedMemBankSizeEightByte),
  EMU_EITHER(cudaHostAllocDefault, hipHostMallocDefault) = 0,
  EMU_EITHER(cudaHostAllocPortable, hipHostMallocPortable) = 1,
  EMU_EITHER(cudaHostAllocMapped, hipHostMallocMapped) = 2,
  EMU_EITHER(cudaHostAllocWriteCombined, hipHostMallocWriteCombined) = 4,
};
enum EMU_EITHER(cudaLimit, hipLimit_t) { EMU_API(LimitStackSize), EMU_API(LimitPrintfFifoSize), EMU_API(LimitMallocHeapSize) };
enum EMU_API(MemoryAdvise) {
  EMU_API(MemAdviseSetReadMostly) = 1, EMU_API(MemAdviseUnsetReadMostly), EMU_API(MemAdviseSetPreferredLocation),
  EMU_API(MemAdviseUnsetPreferredLocation), EMU_API(MemAdviseSetAccessedBy), EMU_API(MemAdviseUnsetAccessedBy),
};
enum EMU_API(MemLocationType) { EMU_API(MemLocationTypeInvalid), EMU_API(MemLocationTypeDevice), EMU_EITHER(cudaMemLocationTypeHost, ) };
struct EMU_API(MemLocation) { EMU_API(MemLocationType) type; int id; };
#define EMU_TYPE(name) EMU_EITHER(CUDA_##name, HIP_##name)
enum EMU_API(DataType) {
  EMU_TYPE(R_32F), EMU_TYPE(R_64F), EMU_TYPE(R_16F), EMU_TYPE(R_8I), EMU_TYPE(C_32F), EMU_TYPE(C_64F), EMU_TYPE(R_32I) = 10, EMU_TYPE(R_16BF) = 14,
};
struct EMU_API(Extent) { size_t width, height, depth; };
struct EMU_API(PitchedPtr) { void *ptr; size_t pitch, xsize, ysize; };
inline EMU_API(Extent) EMU_EITHER(make_cudaExtent, make_hipExtent)(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
#define EMU_ATTRIBUTE(name) EMU_EITHER(cudaDevAttr##name, hipDeviceAttribute##name)
enum EMU_EITHER(cudaDeviceAttr, hipDeviceAttribute_t) {
  EMU_ATTRIBUTE(WarpSize), EMU_ATTRIBUTE(MaxThreadsPerBlock), EMU_ATTRIBUTE(MaxSharedMemoryPerBlock),
  EMU_ATTRIBUTE(ComputeMode), EMU_ATTRIBUTE(ComputeCapabilityMajor),
  EMU_ATTRIBUTE(ComputeCapabilityMinor), EMU_ATTRIBUTE(ClockRate), EMU_ATTRIBUTE(Integrated),
  EMU_EITHER(cudaDevAttrMultiProcessorCount, hipDeviceAttributeMultiprocessorCount),
  EMU_ATTRIBUTE(MaxThreadsPerMultiProcessor), EMU_ATTRIBUTE(MemoryClockRate), EMU_ATTRIBUTE(L2CacheSize),
  EMU_ATTRIBUTE(ManagedMemory), EMU_ATTRIBUTE(ConcurrentManagedAccess), EMU_ATTRIBUTE(MaxGridDimX),
  EMU_EITHER(cudaDevAttrGlobalMemoryBusWidth, hipDeviceAttributeMemoryBusWidth),
  EMU_EITHER(cudaDevAttrMaxSharedMemoryPerBlockOptin, hipDeviceAttributeSharedMemPerBlockOptin),
};
struct EMU_EITHER(cudaDeviceProp, hipDeviceProp_t) {
  char name[256] = "gpuguard emulator";
  size_t totalGlobalMem = size_t{16} << 30, sharedMemPerBlock = 48 * 1024, totalConstMem = 65536;
  int warpSize = emu_width(), maxThreadsPerBlock = EMU_MAX_THREADS, multiProcessorCount = 4;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {INT_MAX, 65535, 65535};
  int major = 9, minor = 0, regsPerBlock = 65536, maxThreadsPerMultiProcessor = 2048;
  int clockRate = 1000000, computeMode = 0, integrated = 0, canMapHostMemory = 1;
  int memoryClockRate = 1000000, memoryBusWidth = 1024, l2CacheSize = 1 << 20, asyncEngineCount = 2, ECCEnabled = 0;
  int pciBusID = 0, pciDeviceID = 0, pciDomainID = 0, concurrentManagedAccess = 1, regsPerMultiprocessor = 65536;
  size_t sharedMemPerMultiprocessor = 64 * 1024, sharedMemPerBlockOptin = 64 * 1024, memPitch = INT_MAX, textureAlignment = 512;
  int managedMemory = 1, concurrentKernels = 1, unifiedAddressing = 1, cooperativeLaunch = 0;
  int maxBlocksPerMultiProcessor = 32, kernelExecTimeoutEnabled = 0, isMultiGpuBoard = 0, deviceOverlap = 1, pageableMemoryAccess = 0;
};
typedef struct EmuStream *EMU_API(Stream_t);
typedef struct EmuEvent *EMU_API(Event_t);
// clang-format on

namespace emu {
using Error = EMU_API(Error_t);
using Stream = EMU_API(Stream_t);
using Event = EMU_API(Event_t);
using CopyKind = EMU_API(MemcpyKind);
using Properties = EMU_EITHER(cudaDeviceProp, hipDeviceProp_t);
constexpr Error ok = EMU_API(Success);
inline Error last_error;

inline Error fail(Error error) {
  return last_error = error;
}

template <class T>
Error give(T *place, std::common_type_t<T> value) {
  *place = value;
  return ok;
}

template <class T>
Error allocate(T **pointer, size_t size) {
  *pointer = (T *)emu_allocate(size);
  return *pointer ? ok : fail(EMU_API(ErrorMemoryAllocation));
}

template <class T>
Error share(T **pointer, size_t size) {
  emu_note_shared_memory();
  return allocate(pointer, size);
}

inline Error release(void *pointer) {
  return !pointer || emu_free(pointer) ? ok : fail(EMU_API(ErrorInvalidValue));
}

inline Error copy(void *to, const void *from, size_t size, CopyKind kind) {
  if (size && (!to || !from)) return fail(EMU_API(ErrorInvalidValue));
  memmove(to, from, size);
  bool down = kind == EMU_API(MemcpyDefault) ? emu_is_allocated(from) && !emu_is_allocated(to)
                                             : kind == EMU_API(MemcpyDeviceToHost);
  if (down) emu_note_download(to, size);
  return ok;
}

inline Error copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                       size_t height, CopyKind kind) {
  for (size_t row = 0; row < height; row++) {
    copy((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width, kind);
  }
  return ok;
}

// What kernel<<<grid, block, shared, stream>>> leaves for the kernel's own function to run.
inline thread_local EmuLaunch pending;

inline void configure(dim3 grid, dim3 block, size_t shared = 0, Stream = nullptr) {
  pending = {nullptr,     {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared, !EMU_HIP,
             EMU_LOCKSTEP};
}

constexpr size_t most_threads(size_t bound = EMU_MAX_THREADS, size_t = 0, size_t = 0) {
  return bound;
}

template <class Body>
void run(const char *name, size_t bound, Body body) {
  EmuLaunch launch = pending;
  size_t threads = size_t{launch.block.x} * launch.block.y * launch.block.z;
  size_t most_shared = EMU_HIP ? 64 * 1024 : EMU_MAX_DYNAMIC_SHARED;
  if (!threads || threads > bound || threads > EMU_MAX_THREADS || !launch.grid.x ||
      !launch.grid.y || !launch.grid.z || launch.dynamic_shared > most_shared) {
    fail(EMU_API(ErrorInvalidConfiguration));
    return;
  }
  launch.name = name;
  launch.closure = &body;
  launch.thread = [](void *closure) {
    Body own_arguments = *(Body *)closure;
    own_arguments();
  };
  emu_launch(&launch);
}

struct DynamicShared {
  template <class Array>
  operator Array &() const {
    return *(Array *)emu_dynamic_shared;
  }
};
}  // namespace emu

// clang-format off
#define EMU_CALL(name) inline emu::Error EMU_API(name)
#define EMU_GENERIC(name) template <class T> emu::Error EMU_API(name)
#define EMU_NOTHING_TO_DO(name) template <class... T> emu::Error EMU_API(name)(T &&...) { return emu::ok; }

EMU_GENERIC(Malloc)(T **at, size_t size) { return emu::allocate(at, size); }
EMU_GENERIC(MallocManaged)(T **at, size_t size, unsigned = 1) { return emu::share(at, size); }
EMU_GENERIC(MallocAsync)(T **at, size_t size, emu::Stream) { return emu::allocate(at, size); }
EMU_GENERIC(MallocPitch)(T **at, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return emu::allocate(at, *pitch * height);
}
EMU_CALL(Free)(void *at) { return emu::release(at); }
EMU_CALL(FreeAsync)(void *at, emu::Stream) { return emu::release(at); }
EMU_GENERIC(HostGetDevicePointer)(T **at, void *host, unsigned) { return emu_note_shared_memory(), emu::give(at, (T *)host); }
EMU_CALL(MemGetInfo)(size_t *free, size_t *total) {
  return emu::give(free, *total = emu::Properties().totalGlobalMem);
}

EMU_CALL(Memcpy)(void *to, const void *from, size_t size, emu::CopyKind kind) {
  return emu::copy(to, from, size, kind);
}
EMU_CALL(MemcpyAsync)(void *to, const void *from, size_t size, emu::CopyKind kind, emu::Stream = 0) {
  return emu::copy(to, from, size, kind);
}
EMU_CALL(Memcpy2D)(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, emu::CopyKind kind) {
  return emu::copy_rows(to, to_pitch, from, from_pitch, width, height, kind);
}
EMU_GENERIC(MemcpyToSymbol)(T &symbol, const void *from, size_t size, size_t offset = 0,
                            emu::CopyKind kind = EMU_API(MemcpyHostToDevice)) {
  return emu::copy((char *)&symbol + offset, from, size, kind);
}
EMU_GENERIC(MemcpyToSymbolAsync)(T &symbol, const void *from, size_t size, size_t offset = 0,
                                 emu::CopyKind kind = EMU_API(MemcpyHostToDevice), emu::Stream = 0) {
  return emu::copy((char *)&symbol + offset, from, size, kind);
}
EMU_GENERIC(MemcpyFromSymbol)(void *to, T &symbol, size_t size, size_t offset = 0,
                              emu::CopyKind kind = EMU_API(MemcpyDeviceToHost)) {
  return emu::copy(to, (const char *)&symbol + offset, size, kind);
}
EMU_GENERIC(GetSymbolAddress)(void **at, T &symbol) { return emu::give(at, (void *)&symbol); }
EMU_CALL(Memset)(void *at, int byte, size_t size) { return memset(at, byte, size), emu::ok; }
EMU_CALL(MemsetAsync)(void *at, int byte, size_t size, emu::Stream = 0) {
  return EMU_API(Memset)(at, byte, size);
}

EMU_CALL(PeekAtLastError)() { return emu::last_error; }
EMU_CALL(GetLastError)() {
  emu::Error error = emu::last_error;
  emu::last_error = emu::ok;
  return error;
}
inline const char *EMU_API(GetErrorString)(emu::Error error) { return error ? "an error" : "no error"; }
inline const char *EMU_API(GetErrorName)(emu::Error error) { return error ? "Error" : "Success"; }

EMU_CALL(GetDeviceCount)(int *count) { return emu::give(count, 1); }
EMU_CALL(GetDevice)(int *device) { return emu::give(device, 0); }
EMU_CALL(SetDevice)(int device) {
  if (device != 0) emu_lacks("a second device");
  return emu::ok;
}
EMU_CALL(GetDeviceProperties)(emu::Properties *properties, int) { return emu::give(properties, {}); }
EMU_CALL(DeviceGetAttribute)(int *value, EMU_EITHER(cudaDeviceAttr, hipDeviceAttribute_t) which, int) {
  emu::Properties p;
  int values[] = {p.warpSize, p.maxThreadsPerBlock, (int)p.sharedMemPerBlock, p.computeMode, p.major,
                  p.minor, p.clockRate, p.integrated, p.multiProcessorCount, p.maxThreadsPerMultiProcessor,
                  p.memoryClockRate, p.l2CacheSize, p.managedMemory, p.concurrentManagedAccess, p.maxGridSize[0],
                  p.memoryBusWidth, (int)p.sharedMemPerBlockOptin};
  return emu::give(value, values[which]);
}

EMU_CALL(StreamCreate)(emu::Stream *stream, ...) { return emu::give(stream, (emu::Stream)malloc(1)); }
EMU_CALL(StreamCreateWithFlags)(emu::Stream *stream, unsigned) { return EMU_API(StreamCreate)(stream); }
EMU_CALL(EventCreate)(emu::Event *event, ...) { return emu::give(event, (emu::Event)malloc(1)); }
EMU_CALL(EventCreateWithFlags)(emu::Event *event, unsigned) { return EMU_API(EventCreate)(event); }
EMU_CALL(EventElapsedTime)(float *ms, emu::Event, emu::Event) { return emu_milliseconds(), emu::give(ms, 1); }
EMU_CALL(LaunchHostFunc)(emu::Stream, void (*call)(void *), void *data) { return call(data), emu::ok; }

EMU_NOTHING_TO_DO(DeviceSynchronize) EMU_NOTHING_TO_DO(DeviceReset) EMU_NOTHING_TO_DO(SetDeviceFlags)
EMU_NOTHING_TO_DO(StreamSynchronize) EMU_NOTHING_TO_DO(StreamDestroy) EMU_NOTHING_TO_DO(StreamQuery)
EMU_NOTHING_TO_DO(StreamWaitEvent) EMU_NOTHING_TO_DO(EventRecord) EMU_NOTHING_TO_DO(EventQuery)
EMU_NOTHING_TO_DO(EventSynchronize) EMU_NOTHING_TO_DO(EventDestroy) EMU_NOTHING_TO_DO(HostRegister)
EMU_NOTHING_TO_DO(HostUnregister) EMU_NOTHING_TO_DO(MemPrefetchAsync) EMU_NOTHING_TO_DO(ProfilerStart)
EMU_NOTHING_TO_DO(ProfilerStop) EMU_NOTHING_TO_DO(FuncSetAttribute) EMU_NOTHING_TO_DO(FuncSetCacheConfig)
EMU_NOTHING_TO_DO(DeviceSetCacheConfig) EMU_NOTHING_TO_DO(DeviceSetSharedMemConfig) EMU_NOTHING_TO_DO(DeviceSetLimit)
EMU_NOTHING_TO_DO(MemAdvise) EMU_NOTHING_TO_DO(StreamAttachMemAsync)
EMU_CALL(DeviceGetLimit)(size_t *value, EMU_EITHER(cudaLimit, hipLimit_t)) { return emu::give(value, 1 << 16); }
EMU_CALL(DeviceCanAccessPeer)(int *can, int, int) { return emu::give(can, 0); }
EMU_CALL(Malloc3D)(EMU_API(PitchedPtr) *out, EMU_API(Extent) size) {
  *out = {nullptr, 0, size.width, size.height};
  return EMU_API(MallocPitch)(&out->ptr, &out->pitch, size.width, size.height * size.depth);
}
EMU_GENERIC(MemcpyFromSymbolAsync)(void *to, T &symbol, size_t size, size_t offset = 0,
                                   emu::CopyKind kind = EMU_API(MemcpyDeviceToHost), emu::Stream = 0) {
  return EMU_API(MemcpyFromSymbol)(to, symbol, size, offset, kind);
}
EMU_CALL(DriverGetVersion)(int *version) { return emu::give(version, 13000); }
EMU_CALL(RuntimeGetVersion)(int *version) { return emu::give(version, 13000); }
EMU_CALL(DeviceGetStreamPriorityRange)(int *least, int *greatest) { return emu::give(least, *greatest = 0); }
EMU_CALL(StreamCreateWithPriority)(emu::Stream *stream, unsigned, int) { return EMU_API(StreamCreate)(stream); }
EMU_GENERIC(OccupancyMaxActiveBlocksPerMultiprocessor)(int *blocks, T, int, size_t) { return emu::give(blocks, 1); }
EMU_GENERIC(OccupancyMaxPotentialBlockSize)(int *blocks, int *threads, T, size_t = 0, int most = 0) {
  return emu::give(blocks, 4), emu::give(threads, most && most < 256 ? most : 256);
}
EMU_CALL(Memcpy2DAsync)(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                        emu::CopyKind kind, emu::Stream = 0) {
  return emu::copy_rows(to, to_pitch, from, from_pitch, width, height, kind);
}
EMU_CALL(Memset2D)(void *at, size_t pitch, int byte, size_t width, size_t height) {
  for (size_t row = 0; row < height; row++) memset((char *)at + row * pitch, byte, width);
  return emu::ok;
}
static const emu::Stream EMU_API(StreamPerThread) = nullptr;

#if EMU_HIP
EMU_GENERIC(HostMalloc)(T **at, size_t size, unsigned = 0) { return emu::share(at, size); }
EMU_CALL(HostFree)(void *at) { return emu::release(at); }
#define HIP_SYMBOL(symbol) symbol
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) \
  (emu::configure(grid, block, shared, stream), kernel(__VA_ARGS__))
#else
typedef cudaError_t cudaError;
typedef cudaDataType cudaDataType_t;
EMU_NOTHING_TO_DO(ThreadExit)
EMU_GENERIC(MallocHost)(T **at, size_t size, unsigned = 0) { return emu::share(at, size); }
EMU_GENERIC(HostAlloc)(T **at, size_t size, unsigned) { return emu::share(at, size); }
EMU_CALL(FreeHost)(void *at) { return emu::release(at); }
EMU_NOTHING_TO_DO(ThreadSynchronize)
#endif
// clang-format on
