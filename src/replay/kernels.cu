// The CUDA back end's kernels: one launch each for add, sample and update. At these sizes time goes
// on memory latency, not bandwidth, so the aim throughout is few dependent loads.
#include "replay/kernel_add.cuh"
#include "replay/kernel_gather.cuh"
#include "replay/kernel_sample.cuh"
#include "replay/kernel_tracks.cuh"
#include "replay/kernel_update.cuh"

#define KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define IN const __grid_constant__

KERNEL(THREADS) gg_replay_add_kernel(IN Store store, IN AddCall call) {
  add_entries(store, call);
}

KERNEL(THREADS, 2) gg_replay_sample_kernel(IN Store store, IN SampleCall call) {
  sample_by_warp(store, call);
}

KERNEL(WIDE_THREADS, 1024 / WIDE_THREADS)
gg_replay_sample_wide_kernel(IN Store store, IN SampleCall call) {
  sample_by_block(store, call);
}

KERNEL(THREADS) gg_replay_update_kernel(IN Store store, IN UpdateCall call) {
  update_priorities(store, call, false);
}

KERNEL(THREADS, 4) gg_replay_add_tracks_kernel(IN Store store, IN TrackCall call) {
  add_to_track(store, call);
}

KERNEL(WIDE_THREADS, 1024 / WIDE_THREADS)
gg_replay_sample_tracks_kernel(IN Store store, IN GatherCall call) {
  sample_tracks(store, call);
}

KERNEL(THREADS) gg_replay_update_tracks_kernel(IN Store store, IN UpdateCall call) {
  update_priorities(store, call, true);
}

KERNEL(THREADS) gg_replay_combine_kernel(IN Store store, IN StepsCall call) {
  combine_errors(store, call);
}

KERNEL(WIDE_THREADS, 1024 / WIDE_THREADS) gg_replay_get_kernel(IN Store store, IN GatherCall call) {
  get_entries(store, call);
}

KERNEL(THREADS) gg_replay_clear_kernel(IN Store store, IN ClearCall call) {
  int64_t first = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  for (int64_t i = first; i < call.count; i += (int64_t)gridDim.x * THREADS) call.words[i] = 0;
  if (first == 0) finish_clear(&store);
}

KERNEL(THREADS) gg_replay_lowest_kernel(IN Store store, int64_t groups) {
  find_lowest(store, groups);
}

KERNEL(1) gg_replay_beta_kernel(IN Store store, double2 schedule) {
  store.tables->state.beta = schedule.x;
  store.tables->state.beta_increment = schedule.y;
}
