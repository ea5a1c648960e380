// Which repetition is the steady state, and which is loading, warm-up, logging or shutdown.
#include <gpuguard/hot.h>

#include "client.h"

// Twelve launch sites, as a model has many.
#define THRICE(call) \
  call;              \
  call;              \
  call
static __attribute__((noinline)) void forward(void) {
  THRICE(THRICE(launch_spin(stream, 1000)));
  THRICE(launch_spin(stream, 1000));
  CHECK(cuMemsetD8Async(device, 0, 4, stream));
}

SCENARIO(loading_warm_up_and_saving) {
  CUdeviceptr weights[100];
  REPEAT(layer, 100) {
    CHECK(cuMemAlloc_v2(&weights[layer], 4096));
    CHECK(cuMemcpyHtoD_v2(weights[layer], pageable, 4096));
    launch_spin(stream, KERNEL_NS);
  }
  REPEAT(step, 5) {
    forward();
    CHECK(cuCtxSynchronize());
  }
  REPEAT(step, STEPS) forward();
  CHECK(cuCtxSynchronize());
  REPEAT(layer, 100) CHECK(cuMemcpyDtoH_v2(pageable, weights[layer], 4096));
  REPEAT(layer, 100) CHECK(cuMemFree_v2(weights[layer]));
}

SCENARIO(warm_up_inside_the_loop) {
  CUdeviceptr cache = 0;
  REPEAT(step, 100) {
    forward();
    if (step < 5) {
      REPEAT(layer, 6) CHECK(cuMemAlloc_v2(&cache, 4096));
      CHECK(cuCtxSynchronize());
    }
  }
}

SCENARIO(no_loop_at_all) {
  REPEAT(layer, 20) CHECK(cuMemcpyHtoD_v2(device + layer * 64UL, pageable, 64));
  forward();
  CHECK(cuMemcpyDtoH_v2(pageable, device, 4));
}

SCENARIO(loop_of_nothing_but_readbacks) {
  REPEAT(step, STEPS) CHECK(cuMemcpyDtoH_v2(pageable, device + step * 4UL, 4));  // expect: readback
}

SCENARIO(loop_of_nothing_but_allocations) {
  REPEAT(step, STEPS) {
    CUdeviceptr scratch = 0;
    CHECK(cuMemAlloc_v2(&scratch, 64UL << step % 8));  // expect: hot-alloc
    CHECK(cuMemFree_v2(scratch));                      // expect: hot-alloc
  }
}

SCENARIO(loop_of_nothing_but_uploads) {
  REPEAT(step, STEPS) CHECK(cuMemcpyHtoD_v2(device, pageable, 64));  // expect: blocking-upload
}

SCENARIO(logging_now_and_then) {
  REPEAT(step, 300) {
    forward();
    if (step % 10 == 0) {
      launch_spin(stream, 1000);
      REPEAT(metric, 4) CHECK(cuMemcpyDtoH_v2(pageable, device, 4));  // note: readback
    }
  }
}

SCENARIO(layers_within_a_step) {
  REPEAT(step, STEPS) {
    REPEAT(layer, 24) forward();
    CHECK(cuStreamSynchronize(stream));  // expect: sync
  }
}

SCENARIO(many_launches_then_a_wait) {
  REPEAT(step, 60) {
    REPEAT(launch, 50) launch_spin(stream, 1000);
    CHECK(cuStreamSynchronize(stream));  // expect: sync
  }
}

SCENARIO(epochs_with_evaluation) {
  REPEAT(epoch, 4) {
    REPEAT(step, 200) forward();
    CHECK(cuMemcpyDtoH_v2(pageable, device, 4));  // note: readback
    REPEAT(batch, 20) {
      forward();
      CHECK(cuMemcpyDtoH_v2(pageable, device, 4));  // expect: readback
    }
  }
}

SCENARIO(training_then_evaluation) {
  REPEAT(step, STEPS) {
    forward();
    CHECK(cuStreamSynchronize(stream));  // expect: sync
  }
  REPEAT(batch, STEPS) {
    forward();
    CHECK(cuMemcpyDtoH_v2(pageable, device + batch * 4UL, 4));  // expect: readback
  }
}

SCENARIO(stall_in_the_second_half) {
  REPEAT(step, 100) {
    forward();
    if (step >= 70) CHECK(cuStreamSynchronize(stream));  // expect: sync
  }
}

SCENARIO(marked_steps) {
  REPEAT(step, STEPS) {
    gg_hot_begin_named("step");
    forward();
    gg_hot_begin_named("update");
    CHECK(cuStreamSynchronize(stream));  // expect: sync
    gg_hot_end();
    if (step == 7) CHECK(cuMemcpyDtoH_v2(pageable, device, 4));  // expect: readback
    gg_hot_end();
    CHECK(cuCtxSynchronize());
  }
}

SCENARIO(marked_loop) {
  REPEAT(step, 100) CHECK(cuMemcpyDtoH_v2(pageable, device, 4));
  gg_hot_begin();
  REPEAT(step, STEPS) {
    forward();
    CHECK(cuMemcpyDtoHAsync_v2(pinned, device, 4, stream));  // expect: readback
    CHECK(cuStreamSynchronize(stream));
  }
  gg_hot_end();
  gg_hot_end();
}

SCENARIO(marked_once) {
  gg_hot_begin();
  CHECK(cuMemcpyHtoD_v2(device, pageable, 64));  // expect: blocking-upload
}

// By the host's clock alone, the report would take longer than the loop.
SCENARIO(report_after_a_loop_that_never_waits) {
  REPEAT(step, 5 * STEPS) launch_spin(stream, 10ULL * KERNEL_NS);
  CHECK(cuCtxSynchronize());
  REPEAT(layer, 10) {
    launch_spin(stream, 1);
    CHECK(cuMemcpyDtoH_v2(pageable, device, 4));
  }
}

// A cache that fills in the first step doesn't make the loop one that loads.
SCENARIO(loop_that_allocates_at_first_then_a_short_one) {
  REPEAT(step, STEPS) {
    CUdeviceptr block;
    REPEAT(layer, step ? 0 : 3) CHECK(cuMemAlloc_v2(&block, SIZE));
    forward();
    CHECK(cuStreamSynchronize(stream));  // expect: sync
  }
  REPEAT(metric, 4) launch_spin(stream, 1);
}

SCENARIO(loop_over_new_memory_then_a_short_one) {
  REPEAT(step, 500) {
    CHECK(cuMemcpyHtoD_v2(device + step * 8UL, pageable, 4));  // expect: blocking-upload
    launch_spin(stream, 1);
  }
  REPEAT(metric, 4) launch_spin(other_stream, 1);
}
