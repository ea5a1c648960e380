// The C interface on a GPU, against the CPU back end. It runs every kernel and starts quickly, so
// it is also what compute-sanitizer checks.
#include "gpu/gpu.h"
#include "workout.h"

#define CU(call) assert_int_equal(gpu.cu->call, DRIVER_SUCCESS)

static Gpu gpu;
static Rows rows, *device_rows;

static int open_gpu(void **state) {
  (void)state;
  GpuError error;
  if (!gpu_open(&gpu, 0, &error)) fail_msg("%s", error.message);
  gpu_enter(&gpu);
  fill_rows(&rows, 0);
  CuPointer memory;
  CU(alloc(&memory, sizeof rows));
  CU(upload_async(memory, &rows, sizeof rows, NULL));
  CU(context_synchronize());
  device_rows = (Rows *)memory;
  return 0;
}

static const void *download(const void *array, size_t bytes) {
  static char copy[ROWS * IMAGE_BYTES];
  CU(context_synchronize());
  CU(download_async(copy, (CuPointer)array, bytes, NULL));
  CU(context_synchronize());
  return copy;
}

static void streams_may_change_and_be_destroyed(void **state) {
  (void)state;
  for (Kind kind = 0; kind < KIND_COUNT; kind++) {
    gg_replay *on_gpu = new_workout(GG_REPLAY_CUDA, kind, 0);
    gg_replay *on_cpu = new_workout(GG_REPLAY_CPU, kind, 0);
    for (unsigned round = 0; round < 6; round++) {
      CuStream stream;
      CU(stream_create(&stream, DRIVER_STREAM_NON_BLOCKING));
      if (round == 3) OK(gg_replay_clear(on_gpu, stream));
      if (round == 3) OK(gg_replay_clear(on_cpu, NULL));
      work_out(on_gpu, kind, device_rows, round % 3, stream);
      work_out(on_cpu, kind, &rows, round % 3, NULL);
      OK(gg_replay_leave_stream(on_gpu));
      CU(stream_destroy(stream));
      if (round % 2) assert_same_batch(on_gpu, on_cpu, download);
    }
    gg_replay_destroy(on_gpu);
    gg_replay_destroy(on_cpu);
  }
}

static void replay_a_graph(Kind kind) {
  gg_replay *on_gpu = new_workout(GG_REPLAY_CUDA, kind, 0);
  gg_replay *on_cpu = new_workout(GG_REPLAY_CPU, kind, 0);
  CuStream stream;
  CuGraph graph;
  CuGraphExec step;
  CU(stream_create(&stream, DRIVER_STREAM_NON_BLOCKING));
  OK(gg_replay_set_beta(on_gpu, 0.3, 0.1, stream));
  OK(gg_replay_set_beta(on_cpu, 0.3, 0.1, NULL));
  CU(capture_begin(stream, DRIVER_CAPTURE_THREAD_LOCAL));
  work_out(on_gpu, kind, device_rows, 0, stream);
  CU(capture_end(stream, &graph));
  CU(graph_instantiate(&step, graph, 0));
  for (int round = 0; round < 4; round++) {
    CU(graph_launch(step, stream));
    work_out(on_cpu, kind, &rows, 0, NULL);
    assert_same_batch(on_gpu, on_cpu, download);
  }
  CU(graph_exec_destroy(step));
  CU(graph_destroy(graph));
  CU(stream_destroy(stream));
  gg_replay_destroy(on_gpu);
  gg_replay_destroy(on_cpu);
}

static void each_replay_of_a_graph_is_a_new_step(void **state) {
  (void)state;
  for (Kind kind = 0; kind < KIND_COUNT; kind++) replay_a_graph(kind);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(streams_may_change_and_be_destroyed),
                                     cmocka_unit_test(each_replay_of_a_graph_is_a_new_step)};
  return cmocka_run_group_tests(tests, open_gpu, NULL);
}
