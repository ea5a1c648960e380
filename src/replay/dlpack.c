// Lends an output array to a framework. The tensor counts as an owner of the buffer.
#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <string.h>

#include "replay/buffer.h"

typedef struct {
  DLManagedTensor managed;
  int64_t shape[GG_REPLAY_MAX_DIMENSIONS + 1];
  int64_t strides[GG_REPLAY_MAX_DIMENSIONS + 1];
} Loan;

static void end_loan(DLManagedTensor *managed) {
  gg_replay_destroy(managed->manager_ctx);
  free(managed);
}

static bool lies_within(const gg_replay *buffer, const void *array, size_t bytes) {
  size_t offset = (uintptr_t)array - (uintptr_t)buffer->memory;
  return offset <= buffer->memory_bytes && bytes <= buffer->memory_bytes - offset;
}

gg_replay_result gg_replay_to_dlpack(gg_replay *buffer, void *array, int64_t rows,
                                     const gg_replay_column *layout, DLManagedTensor **tensor) {
  int64_t row_bytes;
  TRY(check_column(layout, &row_bytes));
  REQUIRE(rows >= 0 && rows <= buffer->max_batch && lies_within(buffer, array, rows * row_bytes),
          "the array is not one of the buffer's outputs");
  Loan *loan = calloc(1, sizeof *loan);
  if (!loan) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  loan->shape[0] = rows;
  memcpy(loan->shape + 1, layout->shape, layout->ndim * sizeof *layout->shape);
  loan->strides[layout->ndim] = 1;
  for (int i = layout->ndim; i > 0; i--) loan->strides[i - 1] = loan->strides[i] * loan->shape[i];

  const Dtype *dtype = &dtypes[layout->dtype];
  DLDevice device = {buffer->backend == &cpu_backend ? kDLCPU : kDLCUDA, buffer->device_index};
  loan->managed =
      (DLManagedTensor){.dl_tensor = {.data = array,
                                      .device = device,
                                      .ndim = layout->ndim + 1,
                                      .dtype = {dtype->dlpack_code, 8 * dtype->bytes, 1},
                                      .shape = loan->shape,
                                      .strides = loan->strides},
                        .manager_ctx = buffer,
                        .deleter = end_loan};
  atomic_fetch_add(&buffer->owners, 1);
  *tensor = &loan->managed;
  return GG_REPLAY_OK;
}
