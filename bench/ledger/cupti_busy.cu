// How long the GPU ran a kernel, a copy or a memset between two calls, as CUPTI saw it.
#include <cupti.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

static std::mutex lock;
static std::vector<std::pair<uint64_t, uint64_t>> spans;
static const CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};

static void give_buffer(uint8_t **buffer, size_t *size, size_t *records) {
  *size = 8 << 20;
  *buffer = static_cast<uint8_t *>(malloc(*size));
  *records = 0;
}

template <typename Record>
static void add_span(const CUpti_Activity *record) {
  auto *typed = reinterpret_cast<const Record *>(record);
  spans.emplace_back(typed->start, typed->end);
}

static void take_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t size) {
  std::lock_guard<std::mutex> held(lock);
  for (CUpti_Activity *record = nullptr;
       cuptiActivityGetNextRecord(buffer, size, &record) == CUPTI_SUCCESS;) {
    if (record->kind == KINDS[0]) add_span<CUpti_ActivityKernel9>(record);
    if (record->kind == KINDS[1]) add_span<CUpti_ActivityMemcpy5>(record);
    if (record->kind == KINDS[2]) add_span<CUpti_ActivityMemset4>(record);
  }
  free(buffer);
}

extern "C" void busy_start() {
  cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
  for (auto kind : KINDS) cuptiActivityEnable(kind);
}

// In seconds, since the last call. The device must be idle.
extern "C" double busy_seconds() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::lock_guard<std::mutex> held(lock);
  std::sort(spans.begin(), spans.end());
  uint64_t busy = 0, until = 0;
  for (auto [start, end] : spans) {
    if (start && end > until) busy += end - std::max(start, until);
    until = std::max(until, end);
  }
  spans.clear();
  return busy / 1e9;
}
