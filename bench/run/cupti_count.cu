// Counts driver calls with CUPTI, as a library for CUDA_INJECTION64_PATH. At exit it appends
// "name count" lines to the file that CUPTI_COUNTS names.
#include <cupti.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

static std::atomic<long> counts[CUPTI_DRIVER_TRACE_CBID_SIZE];
static std::atomic<const char *> names[CUPTI_DRIVER_TRACE_CBID_SIZE];

static void count(void *, CUpti_CallbackDomain, CUpti_CallbackId id, const void *data) {
  auto *call = static_cast<const CUpti_CallbackData *>(data);
  if (call->callbackSite != CUPTI_API_ENTER || id >= CUPTI_DRIVER_TRACE_CBID_SIZE) return;
  names[id] = call->functionName;
  counts[id]++;
}

__attribute__((destructor)) static void write_counts() {
  FILE *out = fopen(getenv("CUPTI_COUNTS"), "a");
  if (!out) return;
  for (int id = 0; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
    if (counts[id]) fprintf(out, "%s %ld\n", names[id].load(), counts[id].load());
  }
  fclose(out);
}

extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber;
  return cuptiSubscribe(&subscriber, count, nullptr) == CUPTI_SUCCESS &&
         cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API) == CUPTI_SUCCESS;
}
