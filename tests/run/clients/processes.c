// What a program may do to its process: threads, forks, signals, and ending badly.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gpuguard/hot.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

static __attribute__((noinline)) void stall(CUstream on, int steps) {
  REPEAT(step, steps) {
    launch_spin(on, 0);
    CHECK(cuStreamSynchronize(on));
  }
}

static void *work_on_device(void *index) {
  int count = 0;
  CUcontext own = NULL;
  CUstream own_stream = NULL;
  CHECK(cuDeviceGetCount(&count));
  CHECK(cuDevicePrimaryCtxRetain(&own, getenv("GG_REAL_DRIVER") ? 0 : *(int *)index % count));
  CHECK(cuCtxSetCurrent(own));
  CHECK(cuStreamCreate(&own_stream, 0));
  stall(own_stream, 2000);
  CHECK(cuStreamDestroy_v2(own_stream));
  return NULL;
}

SCENARIO(threads) {
  pthread_t threads[4];
  int indexes[] = {0, 1, 2, 3};
  for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, work_on_device, &indexes[i]));
  for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL));
}

// The real driver works in a child only if the parent had not started it.
SCENARIO(cold_forks) {
  gg_hot_begin();
  gg_hot_end();
  for (int child = 0; child < 2; child++) {
    if (fork() != 0) continue;
    start_cuda();
    stall(stream, STEPS);
    _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) CHECK(status);
}

SCENARIO(forks_a_loader) {
  stall(stream, STEPS);
  if (fork() == 0) exit(0);
  wait(NULL);
  stall(stream, STEPS);
}

SCENARIO(crashes) {
  stall(stream, STEPS);
  signal(SIGSEGV, SIG_DFL);
  raise(SIGSEGV);
}

SCENARIO(is_killed) {
  stall(stream, 10000);
  raise(SIGKILL);
}

SCENARIO(waits_for_a_signal) {
  stall(stream, STEPS);
  puts("ready");
  fflush(stdout);
  pause();
}

SCENARIO(long_run) {
  stall(stream, 50000);
  puts("finished");
}

SCENARIO(runs_out_of_room) {
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}));
  REPEAT(step, 50000) launch_spin(stream, 0);
  puts("finished");
}

// The log's descriptor would be taken by the program's file.
SCENARIO(closes_every_descriptor) {
  closefrom(3);
  int file = open("own", O_CREAT | O_RDWR, 0600);
  stall(stream, 10000);
  struct stat status;
  CHECK(fstat(file, &status) || status.st_size);
}

SCENARIO(cold_errno) {
  CHECK(cuInit(1) != 1 || errno != EDOM);
  start_cuda();
  errno = EXDEV;
  launch_spin(stream, 0);
  CHECK(errno != EXDEV);
}

SCENARIO(newer_driver) {
  int (*add)(int, int) = dlsym(dlopen("libcuda.so", RTLD_NOW), "cuFromTheFuture");
  CHECK(!add || add(2, 3) != 5);
  CHECK(cuGetProcAddress("cuFromTheFuture", (void **)&add, 99000, 0) || add(3, 4) != 7);
  CHECK(cuGetProcAddress("cuStreamSynchronize", (void **)&add, 99000, 0) || add(4, 5) != 9);
  CHECK(cuGetProcAddress("cuNoSuchCall", (void **)&add, 13000, 0) || add != NULL);
}

SCENARIO(one_allowed_stream) {
  launch_spin(other_stream, 0);
  gg_allow_only_stream(stream);
  launch_spin(stream, 0);
  puts("allowed");
  CHECK(cuMemsetD8Async(device, 0, 64, other_stream));
  puts("forbidden");
}
