// Stands in for cuDF's libcudf_identify_stream_usage_mode_{cudf,testing}.so. When preloaded, it
// starts the program again under `gpuguard run`, turns on the default-stream check, and replaces
// the library's default stream with a created one. With STREAM_MODE_TESTING, only that stream is
// allowed.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "log/settings.h"

#define EXPORT __attribute__((visibility("default")))

static void *probe, *stream;

static _Noreturn void fail(const char *what, const char *why) {
  fprintf(stderr, "gpuguard: %s: %s\n", what, why);
  _exit(2);
}

// Each of the functions that this calls takes at most two integers or pointers.
static int call(const char *symbol, const void *first, const void *second) {
  int (*function)(const void *, const void *) = dlsym(probe, symbol);
  if (!function) fail(symbol, "the driver doesn't have it");
  return function(first, second);
}

// The command is two folders up: in bin/ once installed, at the top of a build folder before.
static void exec_command(char **arguments) {
  Dl_info self;
  char folder[PATH_MAX], path[PATH_MAX + 32];
  if (dladdr(&probe, &self) && realpath(self.dli_fname, folder)) {
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/../../bin/gpuguard", folder);
    execv(path, arguments);
    snprintf(path, sizeof path, "%s/../../gpuguard", folder);
    execv(path, arguments);
  }
  execvp("gpuguard", arguments);
}

// The probe can only go in front of the driver before the program is loaded.
static _Noreturn void restart_under_gpuguard(int argc, char **argv) {
  const char *preload = getenv("LD_PRELOAD");
  char *program = realpath("/proc/self/exe", NULL);
  char *options[] = {"gpuguard",
                     "run",
                     "--only-abort",
                     "--preload",
                     strdup(preload ? preload : ""),
                     "--executable",
                     program,
                     "--"};
  enum { OPTION_COUNT = sizeof options / sizeof *options };
  char **arguments = calloc(OPTION_COUNT + argc + 1, sizeof *arguments);
  if (arguments && program) {
    memcpy(arguments, options, sizeof options);
    memcpy(arguments + OPTION_COUNT, argv, argc * sizeof *argv);
    unsetenv("LD_PRELOAD");
    exec_command(arguments);
  }
  fail("cannot start the gpuguard command", strerror(errno));
}

// Returns whether the program may go on.
static bool on_wrong_stream(void) {
  const char *mode = getenv("GTEST_CUDF_STREAM_ERROR_MODE");
  bool print = mode && strcmp(mode, "print") == 0;
  fputs("cudf_identify_stream_usage found unexpected stream!\n", print ? stdout : stderr);
  return print;
}

static void allow_only(const void *allowed) {
#ifdef STREAM_MODE_TESTING
  call("gg_probe_allow_only_stream", allowed, NULL);
#else
  (void)allowed;
#endif
}

static void connect_to_probe(void) {
  const char *path = getenv(PROBE_VARIABLE);
  probe = path ? dlopen(path, RTLD_LAZY) : NULL;
  if (!probe)
    fail("cannot load the probe", path ? dlerror() : "the program did not start under it");
  call("gg_probe_forbid_default_streams", on_wrong_stream, NULL);
  // Until the stream exists, none is the right one.
  allow_only(&stream);
}

static pthread_once_t connected = PTHREAD_ONCE_INIT;

// glibc gives constructors the program's arguments.
__attribute__((constructor)) static void start(int argc, char **argv) {
  if (!getenv(PROBE_VARIABLE)) restart_under_gpuguard(argc, argv);
  pthread_once(&connected, connect_to_probe);
}

// In the current context or, as the runtime would, in the first device's primary one.
static void create_stream(void) {
  pthread_once(&connected, connect_to_probe);
  void *context = NULL;
  int error = call("cuInit", NULL, NULL);
  if (!error) error = call("cuCtxGetCurrent", &context, NULL);
  if (!error && !context) error = call("cuDevicePrimaryCtxRetain", &context, NULL);
  if (!error) error = call("cuCtxSetCurrent", context, NULL);
  if (!error) error = call("cuStreamCreate", &stream, NULL);
  if (error) fail("cannot create a stream", "the CUDA driver returned an error");
  allow_only(stream);
}

// rmm::cuda_stream_view and cuda::stream_ref are both returned as a bare stream is.
#ifdef STREAM_MODE_TESTING
EXPORT void *get_default_stream(void) __asm__("_ZN4cudf4test18get_default_streamEv");
#else
EXPORT void *get_default_stream(void) __asm__("_ZN4cudf18get_default_streamEv");
#endif

void *get_default_stream(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_stream);
  return stream;
}

#ifdef STREAM_MODE_TESTING
// A cudf::detail::cuda_stream_pool that hands out only that stream, laid out by the C++ ABI.
typedef struct {
  void *const *methods;
} Pool;
static Pool pool;

// A std::vector of streams.
typedef struct {
  void **begin, **end, **capacity;
} Streams;

static void destroy(void) {}

static size_t get_size(void) {
  return 1;
}

static Streams *get_streams(Streams *result, Pool *self, size_t count) {
  (void)self;
  void *(*operator_new)(size_t) = dlsym(RTLD_DEFAULT, "_Znwm");
  void **streams = (operator_new ? operator_new : malloc)(count * sizeof *streams);
  for (size_t i = 0; i < count; i++) streams[i] = get_default_stream();
  *result = (Streams){streams, streams + count, streams + count};
  return result;
}

// Some versions of cuDF have get_stream(id) in this place, and others get_streams(count), whose
// first argument is where to put the result rather than the pool.
static void *get_stream_or_streams(void *first, void *second, size_t third) {
  return first == &pool ? get_default_stream() : get_streams(first, second, third);
}

static void *const METHODS[] = {destroy,     destroy, get_default_stream, get_stream_or_streams,
                                get_streams, get_size};
static Pool pool = {METHODS};

EXPORT Pool *create_pool(void) __asm__("_ZN4cudf6detail23create_cuda_stream_poolEv");
EXPORT Pool *create_global_pool(void) __asm__("_ZN4cudf6detail30create_global_cuda_stream_poolEv");

Pool *create_pool(void) {
  return &pool;
}

Pool *create_global_pool(void) {
  return &pool;
}
#endif
