// Takes the place of the WebGPU back end in a build that lacks wgpu-native's headers.
#include "chips/backends/backend.h"

static bool refuse(gg_chips_engine *engine, const gg_chips_engine_options *options,
                   gg_chips_error *error) {
  (void)engine, (void)options;
  return FAIL(error,
              "this build has no WebGPU back end: wgpu-native was not found when it was made");
}

const Backend WEBGPU_BACKEND = {.name = "webgpu", .open = refuse};
