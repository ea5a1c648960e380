// The probe's face: one export for each row of calls.def, and cuGetProcAddress, through which the
// CUDA runtime gets every function. All else resolves in the real driver (see settings.h).
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "log/settings.h"
#include "probe/cuda_types.h"
#include "probe/driver.h"
#include "probe/probe.h"

// In the System V ABI, a function may be given more integer arguments than it takes, and reading
// ones that weren't given is harmless. One signature therefore serves every row.
#define PARAMETERS                                                                                \
  uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h, \
      uint64_t i, uint64_t j, uint64_t k

int invoke(void *real, const uint64_t *arguments) {
  const uint64_t *a = arguments;
  return ((int (*)(PARAMETERS))real)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                     a[10]);
}

// ROLES(each, A, B) is each(ARG_A) each(ARG_B), then each(ARG_END) up to MAX_ARGUMENTS.
#define ROLES(...) ROLES_(__VA_ARGS__, END, END, END, END, END, END, END, END, END, END, END)
#define ROLES_(each, a, b, c, d, e, f, g, h, i, j, k, ...)                            \
  each(ARG_##a) each(ARG_##b) each(ARG_##c) each(ARG_##d) each(ARG_##e) each(ARG_##f) \
      each(ARG_##g) each(ARG_##h) each(ARG_##i) each(ARG_##j) each(ARG_##k)
#define IN_LIST(role) role,
#define IN_SET(role) | ROLE_BIT(role)

#define CALL(name, suffix, ...) ROW(name##suffix, name, false, __VA_ARGS__)
#define CALL_DS(name, suffix, ...) \
  CALL(name, suffix, __VA_ARGS__) ROW(name##suffix##_ptds, name, true, __VA_ARGS__)
#define CALL_SZ(name, suffix, ...) \
  CALL(name, suffix, __VA_ARGS__) ROW(name##suffix##_ptsz, name, true, __VA_ARGS__)

enum {
#define ROW(symbol, ...) ROW_##symbol,
#include "probe/calls.def"
#undef ROW
  ROW_COUNT
};

static int dispatch(size_t row, const uint64_t *arguments);

#define ROW(symbol, ...)                                                                \
  static int wrap_##symbol(PARAMETERS) {                                                \
    return dispatch(ROW_##symbol, (const uint64_t[]){a, b, c, d, e, f, g, h, i, j, k}); \
  }                                                                                     \
  EXPORT int symbol(PARAMETERS) __attribute__((alias("wrap_" #symbol)));
#include "probe/calls.def"
#undef ROW

static const CallRow ROWS[] = {
#define ROW(symbol, name, per_thread, version, op, memory, ...) \
  {#name,                                                       \
   #symbol,                                                     \
   version,                                                     \
   per_thread,                                                  \
   OP_##op,                                                     \
   MEMORY_##memory,                                             \
   {ROLES(IN_LIST, __VA_ARGS__)},                               \
   0 ROLES(IN_SET, __VA_ARGS__),                                \
   wrap_##symbol},
#include "probe/calls.def"
#undef ROW
};

static _Atomic(void *) real_functions[ROW_COUNT];

OFF_LAUNCH_PATH void *driver_symbol(const char *symbol) {
  static _Atomic(void *) driver;
  int saved_errno = errno;
  if (!driver) driver = dlopen(DRIVER_LINK, RTLD_LAZY | RTLD_NOLOAD);
  void *address = driver ? dlsym(driver, symbol) : NULL;
  if (!address) dlerror();
  errno = saved_errno;
  return address;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern DriverFunction __start_gg_driver[], __stop_gg_driver[];

void driver_find_all(void) {
  for (DriverFunction *entry = __start_gg_driver; entry < __stop_gg_driver; entry++)
    driver_find(entry);
  for (size_t row = 0; row < ROW_COUNT; row++)
    if (!real_functions[row]) real_functions[row] = driver_symbol(ROWS[row].symbol);
}

static int dispatch(size_t row, const uint64_t *arguments) {
  void *real = atomic_load_explicit(&real_functions[row], memory_order_relaxed);
  if (!real) real_functions[row] = real = driver_symbol(ROWS[row].symbol);
  return real ? intercept(&ROWS[row], real, arguments) : DRIVER_NOT_SUPPORTED;
}

typedef int GetProcAddress(const char *name, void **function, int version, uint64_t flags,
                           int *status);
static GetProcAddress get_proc_address_v1, get_proc_address_v2;

// Whether the driver gives this same function for the row's own version. Asking, rather than
// comparing version numbers, keeps a later signature from ever getting an older wrapper.
static bool row_describes(const CallRow *row, GetProcAddress *real, void *function) {
  enum { FIRST_PER_THREAD_VERSION = 7000 };
  if (function == row->wrapper) return true;
  int version = row->version, status;
  uint64_t flags = DRIVER_GET_PROC_ADDRESS_LEGACY_STREAM;
  if (row->per_thread) {
    flags = DRIVER_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (version < FIRST_PER_THREAD_VERSION) version = FIRST_PER_THREAD_VERSION;
  }
  void *known = NULL;
  return real(row->name, &known, version, flags, &status) == DRIVER_SUCCESS && known == function;
}

static void *wrapper_for(GetProcAddress *real, const char *name, int version, void *function) {
  enum { FIRST_VERSION_WITH_STATUS = 12000 };
  if (strcmp(name, "cuGetProcAddress") == 0) {
    return version < FIRST_VERSION_WITH_STATUS ? get_proc_address_v1 : get_proc_address_v2;
  }
  bool newer_than_a_row = false;
  for (size_t row = 0; row < ROW_COUNT; row++) {
    if (strcmp(ROWS[row].name, name) != 0) continue;
    if (row_describes(&ROWS[row], real, function)) {
      if (function != ROWS[row].wrapper) real_functions[row] = function;
      return ROWS[row].wrapper;
    }
    newer_than_a_row |= version > ROWS[row].version;
  }
  if (newer_than_a_row) log_write(LOG_UNWATCHED, name, strlen(name) + 1);
  return function;
}

static int get_proc_address(GetProcAddress *real, const char *name, void **function, int version,
                            uint64_t flags, int *status) {
  int result = real(name, function, version, flags, status);
  if (result != DRIVER_SUCCESS || !function || !*function) return result;
  int saved_errno = errno;
  Thread *thread = thread_enter();
  if (thread) {
    *function = wrapper_for(real, name, version, *function);
    thread_leave(thread);
  }
  errno = saved_errno;
  return result;
}

#define GET_PROC_ADDRESS(wrapper, symbol)                                            \
  static int wrapper(const char *name, void **function, int version, uint64_t flags, \
                     int *status) {                                                  \
    GetProcAddress *real = (GetProcAddress *)DRIVER_FUNCTION(symbol);                \
    return get_proc_address(real, name, function, version, flags, status);           \
  }                                                                                  \
  EXPORT GetProcAddress symbol __attribute__((alias(#wrapper)));
GET_PROC_ADDRESS(get_proc_address_v1, cuGetProcAddress)
GET_PROC_ADDRESS(get_proc_address_v2, cuGetProcAddress_v2)
