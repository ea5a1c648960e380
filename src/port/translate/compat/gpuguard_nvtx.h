// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// NVTX's marks and ranges as ROCTx's. Like NVTX, it needs nothing linked: ROCTx is loaded when it
// is first used, and where it is not installed the calls do nothing. ROCTx has no colours,
// payloads, domains or names for resources.
#ifndef GPUGUARD_NVTX_H
#define GPUGUARD_NVTX_H

#include <dlfcn.h>
#include <stdint.h>

// clang-format off
#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))
enum { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB };
enum { NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII, NVTX_MESSAGE_TYPE_REGISTERED = 3 };
enum { NVTX_PAYLOAD_UNKNOWN, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, NVTX_PAYLOAD_TYPE_INT64, NVTX_PAYLOAD_TYPE_DOUBLE };
typedef uint64_t nvtxRangeId_t;
typedef const char *nvtxDomainHandle_t, *nvtxStringHandle_t;
typedef struct {
  uint16_t version, size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t payloadType, reserved0;
  union { uint64_t ullValue; int64_t llValue; double dValue; } payload;
  int32_t messageType;
  union { const char *ascii; nvtxStringHandle_t registered; } message;
} nvtxEventAttributes_t;

// Both libraries have the same calls. rocprofv3 listens to the first, and older tools to the second.
static inline void *roctx_find(const char *name) {
  static void *library;
  static int tried;
  if (!__atomic_load_n(&tried, __ATOMIC_ACQUIRE)) {
    const char *files[] = {"librocprofiler-sdk-roctx.so.1", "librocprofiler-sdk-roctx.so", "libroctx64.so.4", "libroctx64.so"};
    void *found = 0;
    for (int i = 0; i < 4 && !found; i++) found = dlopen(files[i], RTLD_LAZY);
    __atomic_store_n(&library, found, __ATOMIC_RELAXED);
    __atomic_store_n(&tried, 1, __ATOMIC_RELEASE);
  }
  void *loaded = __atomic_load_n(&library, __ATOMIC_RELAXED);
  return loaded ? dlsym(loaded, name) : 0;
}
#define ROCTX_CALL(Result, name, parameters, arguments, otherwise) \
  void *call = roctx_find(#name);                                  \
  return call ? ((Result(*) parameters)call) arguments : (Result)otherwise

static inline void nvtxMarkA(const char *text) { ROCTX_CALL(void, roctxMarkA, (const char *), (text), 0); }
static inline int nvtxRangePushA(const char *text) { ROCTX_CALL(int, roctxRangePushA, (const char *), (text), -2); }
static inline int nvtxRangePop(void) { ROCTX_CALL(int, roctxRangePop, (void), (), -2); }
static inline nvtxRangeId_t nvtxRangeStartA(const char *text) { ROCTX_CALL(uint64_t, roctxRangeStartA, (const char *), (text), 0); }
static inline void nvtxRangeEnd(nvtxRangeId_t range) { ROCTX_CALL(void, roctxRangeStop, (uint64_t), (range), 0); }

static inline const char *roctx_text(const nvtxEventAttributes_t *event) { return event->messageType ? event->message.ascii : ""; }
#define nvtxMark nvtxMarkA
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMarkEx(event) nvtxMarkA(roctx_text(event))
#define nvtxRangePushEx(event) nvtxRangePushA(roctx_text(event))
#define nvtxRangeStartEx(event) nvtxRangeStartA(roctx_text(event))
#define nvtxDomainCreateA(name) (name)
#define nvtxDomainDestroy(domain) ((void)(domain))
#define nvtxDomainRegisterStringA(domain, text) ((void)(domain), __builtin_strdup(text))
#define nvtxDomainMarkEx(domain, event) ((void)(domain), nvtxMarkEx(event))
#define nvtxDomainRangePushEx(domain, event) ((void)(domain), nvtxRangePushEx(event))
#define nvtxDomainRangePop(domain) ((void)(domain), nvtxRangePop())
#define nvtxDomainRangeStartEx(domain, event) ((void)(domain), nvtxRangeStartEx(event))
#define nvtxDomainRangeEnd(domain, range) ((void)(domain), nvtxRangeEnd(range))
#define ROCTX_UNNAMED(resource, name) ((void)(resource), (void)(name))
#define nvtxNameCudaStreamA ROCTX_UNNAMED
#define nvtxNameCudaEventA ROCTX_UNNAMED
#define nvtxNameCudaDeviceA ROCTX_UNNAMED
#define nvtxNameCategoryA ROCTX_UNNAMED
#define nvtxNameOsThreadA ROCTX_UNNAMED
#define nvtxNameOsThread ROCTX_UNNAMED

#ifdef __cplusplus
extern "C++" {
namespace nvtx3 {
struct scoped_range {
  explicit scoped_range(const char *text) { nvtxRangePushA(text); }
  template <class String> explicit scoped_range(const String &text, decltype(text.c_str()) = 0) { nvtxRangePushA(text.c_str()); }
  scoped_range(const scoped_range &) = delete;
  ~scoped_range() { nvtxRangePop(); }
};
static inline void mark(const char *text) { nvtxMarkA(text); }
}  // namespace nvtx3
}
#define NVTX3_FUNC_RANGE() nvtx3::scoped_range nvtx3_function_range(__func__)
#endif
// clang-format on
#endif  // GPUGUARD_NVTX_H
