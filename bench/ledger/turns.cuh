// turns.py, for programs in CUDA C++.
#pragma once

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

struct Turn {
  static constexpr int WARM_UP = 3;
  void *cupti = getenv("TURNS_CUPTI") ? dlopen(getenv("TURNS_CUPTI"), RTLD_NOW) : nullptr;
  int timed, steps, done = 0;
  double start = 0, step_us = 0;

  explicit Turn(int count) : timed(count), steps(WARM_UP + count * (cupti ? 2 : 1)) {}

  static double now_us() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::micro>(now).count();
  }

  void tick() {
    if (++done != WARM_UP && done != WARM_UP + timed && done != steps) return;
    cudaDeviceSynchronize();
    if (done == WARM_UP && getenv("TURNS")) puts("ready"), fflush(stdout), getchar();
    if (done == WARM_UP) start = now_us();
    if (done == WARM_UP + timed) step_us = (now_us() - start) / timed;
    if (done == WARM_UP + timed && cupti)
      reinterpret_cast<void (*)()>(dlsym(cupti, "busy_start"))();
    if (done != steps) return;
    double busy = cupti ? reinterpret_cast<double (*)()>(dlsym(cupti, "busy_seconds"))() : 0;
    printf("result {\"steps\": %d, \"step_us\": %f, \"busy_us\": %f}\n", WARM_UP + timed, step_us,
           busy * 1e6 / timed);
    fflush(stdout);
  }
};
