#include "shared.h"

#include <elf.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

void (*while_loading)(void);

__attribute__((constructor)) void end_a_hang(void) {
  timer_t timer;
  struct sigevent kills = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  CHECK(timer_create(CLOCK_MONOTONIC, &kills, &timer));
  CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 120}, NULL));
}

static void *call(void *run) {
  ((void (*)(void))run)();
  return NULL;
}

pthread_t start_thread(void (*run)(void)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, call, (void *)run));
  return thread;
}

void on_another_thread(void (*run)(void)) {
  CHECK(pthread_join(start_thread(run), NULL));
}

bool wait_briefly(sem_t *posted, int ms) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += ms * 1000000L;
  until.tv_sec += until.tv_nsec / 1000000000;
  until.tv_nsec %= 1000000000;
  return sem_timedwait(posted, &until) == 0;
}

bool is_watched(void) {
  return getenv("GPUGUARD_PROBE");
}

// Its kernels take no time, so the test driver never sleeps.
void use_the_driver(void) {
  CUmodule module = NULL;
  CUfunction function = NULL;
  Elf64_Ehdr *image = calloc(1, sizeof *image);
  *image = (Elf64_Ehdr){.e_ident = ELFMAG};
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuModuleLoadData(&module, image));
  CHECK(cuModuleGetFunction(&function, module, "other"));
  CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
  free(image);
  REPEAT(step, 3) {
    CHECK(cuMemcpyHtoDAsync_v2(device, pinned, 8, stream));
    launch_spin(stream, 0);
    CHECK(cuMemcpyDtoHAsync_v2(pageable, device, 8, stream));
    CHECK(cuStreamSynchronize(stream));
  }
}

void reap(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) != child);
  CHECK(status);
}
