// A library shaped like libcudf where streams are concerned, with one function for each mistake.
#include <cstdlib>
#include <memory>
#include <vector>

#include "../driver/cuda_api.h"

#pragma GCC visibility push(default)
// Weak, so that the compiler leaves the calls to the loader, as they are across libcudf's files.
#define REPLACEABLE __attribute__((weak))

namespace cudf {
struct stream_view {
  CUstream value;
};

REPLACEABLE stream_view get_default_stream() {
  return {nullptr};
}

namespace test {
REPLACEABLE stream_view get_default_stream() {
  return {nullptr};
}
}  // namespace test

namespace detail {
struct old_pool {
  virtual ~old_pool() = default;
  virtual stream_view get_stream() = 0;
  virtual stream_view get_stream(size_t id) = 0;
  virtual std::vector<stream_view> get_streams(size_t count) = 0;
  virtual size_t get_stream_pool_size() const = 0;
};

struct pool {
  virtual ~pool() = default;
  virtual stream_view get_stream() = 0;
  virtual std::vector<stream_view> get_streams(size_t count) = 0;
};

REPLACEABLE old_pool *create_global_cuda_stream_pool() {
  return nullptr;
}

REPLACEABLE pool *create_cuda_stream_pool() {
  return nullptr;
}
}  // namespace detail

static void check(int error) {
  if (error) exit(70);
}

__attribute__((noinline)) void fill(stream_view stream) {
  static CUdeviceptr column;
  CUcontext context;
  check(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
  if (!column) check(cuMemAlloc_v2(&column, 64));
  check(cuMemsetD8Async(column, 0, 64, stream.value));
}
}  // namespace cudf

extern "C" {
void uses_given_stream() {
  cudf::fill(cudf::test::get_default_stream());
}

void uses_library_default() {
  cudf::fill(cudf::get_default_stream());
}

void uses_null_stream() {
  cudf::fill({nullptr});
}

void uses_stream_of_its_own() {
  CUstream stream;
  cudf::test::get_default_stream();
  cudf::get_default_stream();
  cudf::check(cuStreamCreate(&stream, 0));
  cudf::fill({stream});
}

void uses_pools() {
  std::unique_ptr<cudf::detail::pool> pool(cudf::detail::create_cuda_stream_pool());
  auto *old = cudf::detail::create_global_cuda_stream_pool();
  cudf::check(pool->get_streams(3).size() != 3 || old->get_stream_pool_size() != 1);
  for (auto stream : {pool->get_stream(), pool->get_streams(2)[1], old->get_stream(),
                      old->get_stream(5), old->get_streams(4)[3]}) {
    cudf::fill(stream);
  }
}
}
