// Written by `gpuguard port`. Free to use and change, under the MIT licence.
//
// NVML's common queries, answered by ROCm SMI in NVML's units. nvmlInit() loads that library, so
// nothing is linked. What AMD's GPUs do not report gives NVML_ERROR_NOT_SUPPORTED.
#ifndef GPUGUARD_NVML_H
#define GPUGUARD_NVML_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// clang-format off
typedef enum {
  NVML_SUCCESS, NVML_ERROR_UNINITIALIZED, NVML_ERROR_INVALID_ARGUMENT, NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_NO_PERMISSION,
  NVML_ERROR_NOT_FOUND = 6, NVML_ERROR_LIBRARY_NOT_FOUND = 12, NVML_ERROR_UNKNOWN = 999
} nvmlReturn_t;
typedef enum { NVML_TEMPERATURE_GPU } nvmlTemperatureSensors_t;
typedef enum { NVML_TEMPERATURE_THRESHOLD_SHUTDOWN, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN } nvmlTemperatureThresholds_t;
typedef enum { NVML_CLOCK_GRAPHICS, NVML_CLOCK_SM, NVML_CLOCK_MEM } nvmlClockType_t;
typedef enum { NVML_GPU_UTILIZATION_SAMPLES = 1, NVML_MEMORY_UTILIZATION_SAMPLES } nvmlSamplingType_t;
typedef enum { NVML_VALUE_TYPE_UNSIGNED_INT = 1 } nvmlValueType_t;
typedef struct nvmlDevice_st *nvmlDevice_t;  // its index, plus one
typedef struct { unsigned long long total, free, used; } nvmlMemory_t;
typedef struct { unsigned gpu, memory; } nvmlUtilization_t;
typedef struct { unsigned long long timeStamp; union { double dVal; unsigned uiVal; } sampleValue; } nvmlSample_t;
#define NVML_DEVICE_NAME_BUFFER_SIZE 64
#define NVML_DEVICE_NAME_V2_BUFFER_SIZE 96
#define nvmlClocksThrottleReasonSwPowerCap 0x4ull
#define nvmlClocksThrottleReasonSwThermalSlowdown 0x20ull
#define nvmlClocksThrottleReasonHwThermalSlowdown 0x40ull
#define nvmlClocksThrottleReasonHwPowerBrakeSlowdown 0x80ull
#define nvmlClocksThrottleReasonAll 0x1ffull

__attribute__((weak)) void *rsmi_library;  // one for the whole program

static inline nvmlReturn_t rsmi_result(int status) {
  return status == 0 ? NVML_SUCCESS : status == 1 ? NVML_ERROR_INVALID_ARGUMENT : status == 2 ? NVML_ERROR_NOT_SUPPORTED
         : status == 4 ? NVML_ERROR_NO_PERMISSION : NVML_ERROR_UNKNOWN;
}
#define RSMI_CALL(name, parameters, arguments)                                   \
  (!rsmi_library ? NVML_ERROR_UNINITIALIZED : !dlsym(rsmi_library, #name) ? NVML_ERROR_NOT_SUPPORTED \
   : rsmi_result(((int(*) parameters)dlsym(rsmi_library, #name)) arguments))
#define RSMI_INDEX(device) ((uint32_t)(uintptr_t)(device) - 1)
// A reading that takes the device and one more number.
#define RSMI_READ(name, which, value) RSMI_CALL(name, (uint32_t, uint32_t, uint64_t *), (RSMI_INDEX(device), which, value))

static inline nvmlReturn_t nvmlInit(void) {
  const char *files[] = {"librocm_smi64.so", "librocm_smi64.so.7", "librocm_smi64.so.1", "/opt/rocm/lib/librocm_smi64.so"};
  for (int i = 0; i < 4 && !rsmi_library; i++) rsmi_library = dlopen(files[i], RTLD_LAZY);
  return rsmi_library ? RSMI_CALL(rsmi_init, (uint64_t), (0)) : NVML_ERROR_LIBRARY_NOT_FOUND;
}
static inline nvmlReturn_t nvmlShutdown(void) { return RSMI_CALL(rsmi_shut_down, (void), ()); }
static inline const char *nvmlErrorString(nvmlReturn_t result) {
  return result == NVML_SUCCESS ? "Success" : result == NVML_ERROR_NOT_SUPPORTED ? "Not Supported"
         : result == NVML_ERROR_LIBRARY_NOT_FOUND ? "ROCm SMI is not installed" : "ROCm SMI failed";
}
static inline nvmlReturn_t nvmlDeviceGetCount(unsigned *count) { return RSMI_CALL(rsmi_num_monitor_devices, (uint32_t *), (count)); }
static inline nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
  unsigned count = 0;
  nvmlReturn_t result = nvmlDeviceGetCount(&count);
  *device = (nvmlDevice_t)((uintptr_t)index + 1);
  return result == NVML_SUCCESS && index >= count ? NVML_ERROR_INVALID_ARGUMENT : result;
}
static inline nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *id, nvmlDevice_t *device) {
  unsigned domain, bus, slot, function, count = 0;
  if (sscanf(id, "%x:%x:%x.%x", &domain, &bus, &slot, &function) != 4) return NVML_ERROR_INVALID_ARGUMENT;
  nvmlReturn_t result = nvmlDeviceGetCount(&count);
  for (unsigned index = 0; result == NVML_SUCCESS && index < count; index++) {
    uint64_t found = 0;
    result = RSMI_CALL(rsmi_dev_pci_id_get, (uint32_t, uint64_t *), (index, &found));
    if (result == NVML_SUCCESS && found >> 32 == domain && (found & 0xffff) == (bus << 8 | slot << 3 | function))
      return nvmlDeviceGetHandleByIndex(index, device);
  }
  return result ? result : NVML_ERROR_NOT_FOUND;
}
#define nvmlDeviceGetHandleByPciBusId_v2 nvmlDeviceGetHandleByPciBusId
#define nvmlInit_v2 nvmlInit
#define nvmlDeviceGetCount_v2 nvmlDeviceGetCount
#define nvmlDeviceGetHandleByIndex_v2 nvmlDeviceGetHandleByIndex
static inline nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
  return RSMI_CALL(rsmi_dev_name_get, (uint32_t, char *, size_t), (RSMI_INDEX(device), name, size));
}

// The edge sensor; where a GPU has none, the junction's.
static inline nvmlReturn_t rsmi_degrees(nvmlDevice_t device, uint32_t metric, unsigned *degrees) {
  int64_t thousandths = 0;
  nvmlReturn_t result = NVML_ERROR_NOT_SUPPORTED;
  for (uint32_t sensor = 0; sensor < 2 && result != NVML_SUCCESS; sensor++)
    result = RSMI_CALL(rsmi_dev_temp_metric_get, (uint32_t, uint32_t, uint32_t, int64_t *), (RSMI_INDEX(device), sensor, metric, &thousandths));
  return *degrees = (unsigned)(thousandths / 1000), result;
}
static inline nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *degrees) {
  return (void)sensor, rsmi_degrees(device, 0, degrees);
}
static inline nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device, nvmlTemperatureThresholds_t which, unsigned *degrees) {
  enum { CRITICAL = 5, EMERGENCY = 7 };
  return rsmi_degrees(device, which == NVML_TEMPERATURE_THRESHOLD_SLOWDOWN ? CRITICAL : EMERGENCY, degrees);
}
static inline nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
  uint64_t micro = 0;
  uint32_t kind;
  nvmlReturn_t result = RSMI_CALL(rsmi_dev_power_get, (uint32_t, uint64_t *, uint32_t *), (RSMI_INDEX(device), &micro, &kind));
  if (result == NVML_ERROR_NOT_SUPPORTED) result = RSMI_READ(rsmi_dev_power_ave_get, 0, &micro);
  return *milliwatts = (unsigned)(micro / 1000), result;
}
static inline nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *milliwatts) {
  uint64_t micro = 0;
  nvmlReturn_t result = RSMI_READ(rsmi_dev_power_cap_get, 0, &micro);
  return *milliwatts = (unsigned)(micro / 1000), result;
}
static inline nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned *percent) {
  uint64_t speed = 0, most = 0;
  nvmlReturn_t result = RSMI_READ(rsmi_dev_fan_speed_get, 0, &speed);
  if (result == NVML_SUCCESS) result = RSMI_READ(rsmi_dev_fan_speed_max_get, 0, &most);
  return *percent = most ? (unsigned)(100 * speed / most) : 0, result;
}
static inline nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  uint64_t total = 0, used = 0;
  nvmlReturn_t result = RSMI_READ(rsmi_dev_memory_total_get, 0, &total);
  if (result == NVML_SUCCESS) result = RSMI_READ(rsmi_dev_memory_usage_get, 0, &used);
  return memory->total = total, memory->used = used, memory->free = total - used, result;
}
static inline nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *busy) {
  nvmlReturn_t result = RSMI_CALL(rsmi_dev_busy_percent_get, (uint32_t, uint32_t *), (RSMI_INDEX(device), &busy->gpu));
  return result ? result : RSMI_CALL(rsmi_dev_memory_busy_percent_get, (uint32_t, uint32_t *), (RSMI_INDEX(device), &busy->memory));
}
// One sample: the present value.
static inline nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t which, unsigned long long since,
                                                nvmlValueType_t *type, unsigned *count, nvmlSample_t *samples) {
  nvmlUtilization_t busy = {0, 0};
  nvmlReturn_t result = nvmlDeviceGetUtilizationRates(device, &busy);
  if (samples) samples->timeStamp = since + 1, samples->sampleValue.uiVal = which == NVML_GPU_UTILIZATION_SAMPLES ? busy.gpu : busy.memory;
  return *type = NVML_VALUE_TYPE_UNSIGNED_INT, *count = 1, result;
}
static inline nvmlReturn_t rsmi_megahertz(nvmlDevice_t device, nvmlClockType_t clock, int highest, unsigned *megahertz) {
  enum { SYSTEM = 0, MEMORY = 4, MOST = 33 };
  union { uint32_t head[4]; uint64_t words[2 + MOST]; } list;
  memset(&list, 0, sizeof list);
  nvmlReturn_t result = RSMI_READ(rsmi_dev_gpu_clk_freq_get, clock == NVML_CLOCK_MEM ? MEMORY : SYSTEM, list.words);
  // ROCm 6 put a flag before the count and the index. Without it, the third word is a frequency's.
  int flagged = list.head[2] < MOST;
  uint32_t index = highest ? list.head[flagged] - 1 : list.head[flagged + 1];
  return *megahertz = index < MOST ? (unsigned)(list.words[1 + flagged + index] / 1000000) : 0, result;
}
static inline nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t clock, unsigned *megahertz) {
  return rsmi_megahertz(device, clock, 0, megahertz);
}
static inline nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t clock, unsigned *megahertz) {
  return rsmi_megahertz(device, clock, 1, megahertz);
}
static inline nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *reasons) {
  return (void)device, *reasons = 0, NVML_ERROR_NOT_SUPPORTED;
}
// clang-format on
#endif  // GPUGUARD_NVML_H
