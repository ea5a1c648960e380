// The CUDA back end's kernels: one launch each for add, sample and update. At these sizes time goes
// on memory latency, not bandwidth, so the aim throughout is few dependent loads.
#include "replay/kernel_add.cuh"
#include "replay/kernel_sample.cuh"
#include "replay/kernel_update.cuh"

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define IN const __grid_constant__

KERNEL(THREADS) gg_replay_add_kernel(IN Store store, IN AddCall call) {
  add_entries(store, call);
}

KERNEL(THREADS) gg_replay_sample_kernel(IN Store store, IN SampleCall call) {
  sample_by_warp(store, call);
}

KERNEL(WIDE_THREADS, 1024 / WIDE_THREADS)
gg_replay_sample_wide_kernel(IN Store store, IN SampleCall call) {
  sample_by_block(store, call);
}

KERNEL(THREADS) gg_replay_update_kernel(IN Store store, IN UpdateCall call) {
  update_priorities(store, call);
}

KERNEL(THREADS) gg_replay_lowest_kernel(IN Store store, int64_t groups) {
  find_lowest(store, groups);
}

KERNEL(1) gg_replay_beta_kernel(IN Store store, double2 schedule) {
  store.tables->state.beta = schedule.x;
  store.tables->state.beta_increment = schedule.y;
}
