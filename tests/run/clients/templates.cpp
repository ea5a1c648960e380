// C++: inlined frames, names, library templates, and exceptions that pass the probe by.
#include <algorithm>
#include <stdexcept>
#include <vector>

#include "client.h"

SCENARIO(inlined_in_a_library_algorithm) {
  std::vector<int> steps(STEPS);
  std::for_each(steps.begin(), steps.end(), [](int &step) {
    launch_spin(stream, 1000);
    CHECK(cuMemcpyDtoH_v2(&step, device, sizeof step));  // expect: readback
  });
}

SCENARIO(inlined_member_of_a_template) {
  struct Trainer {
    __attribute__((always_inline)) void wait() {
      CHECK(cuStreamSynchronize(stream));  // expect: sync
    }
  };
  REPEAT(step, STEPS) {
    try {
      launch_spin(stream, 1000);
      Trainer().wait();
      throw std::runtime_error("caught below");
    } catch (const std::runtime_error &) {
    }
  }
}

// One return address at many depths, and many at one depth, with frames of changing size.
SCENARIO(stacks_that_look_alike) {
  struct Deep {
    static __attribute__((noinline)) void descend(int depth, int which) {
      volatile char *padding = static_cast<char *>(__builtin_alloca(16 * (depth + which) + 1));
      padding[0] = 0;
      if (depth) {
        descend(depth - 1, which);
      } else if (which == 0) {
        CHECK(cuMemcpyDtoH_v2(pageable, device, 1));  // expect: readback
      } else {
        CHECK(cuMemcpyDtoH_v2(pinned, device + 8, 1000));  // expect: readback
      }
      padding[0] = 1;
    }
  };
  REPEAT(step, STEPS) {
    launch_spin(stream, 1000);
    REPEAT(which, 3) Deep::descend(step * 7 % 150, which);
  }
}

namespace torch::CachingHostAllocator {
static bool has_free_block();
}

// Each allocation asks whether an earlier copy is done with its block, and goes on either way.
SCENARIO(allocator_that_asks_about_an_event) {
  REPEAT(step, STEPS) {
    launch_spin(stream, KERNEL_NS);
    CHECK(cuEventRecord(event, stream));
    while (!torch::CachingHostAllocator::has_free_block()) continue;
  }
}

#line 1 "/site-packages/torch/include/allocator.h"
__attribute__((noinline)) bool torch::CachingHostAllocator::has_free_block() {
  return cuEventQuery(event) == 0;
}
