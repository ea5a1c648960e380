// Scores chips. A warp interprets one chip on one tile, each thread holding 128 samples of a row.
// The limit is shared memory's bandwidth, so the last result stays in registers and is stored only
// if a later op needs it.
#include "chips/backends/cuda_launch.h"

#define EACH_WORD(f) make_uint4(f(x), f(y), f(z), f(w))
#define AND_WORD(i) (a.i & b.i & c.i)
#define OR_WORD(i) (a.i | b.i | c.i)
#define MAJORITY_WORD(i) ((a.i & b.i) | (c.i & (a.i | b.i)))
#define XOR_WORD(i) (a.i ^ b.i ^ c.i)
#define NOT_WORD(i) (~a.i & keep)
#define CORRECT_WORD(i) __popc(SELECT(output.i, positive.i, negative.i))

// Runs one op on `a`, the last result. `row` turns an operand into this thread's part of its row.
template <typename Row>
static __device__ uint4 execute(Op op, uint4 a, Row row) {
  uint32_t kind = op.code & OP_KIND_MASK;
  if (!(op.code & OP_A_IS_LAST)) a = *row(op.a);
  if (kind >= OP_NOT) {
    uint32_t keep = kind == OP_NOT ? ~0U : 0;
    a = EACH_WORD(NOT_WORD);
  } else {
    uint4 b = *row(op.b), c = *row(op.c);
    if (kind < OP_MAJORITY) {
      a = kind == OP_AND ? EACH_WORD(AND_WORD) : EACH_WORD(OR_WORD);
    } else {
      a = kind == OP_MAJORITY ? EACH_WORD(MAJORITY_WORD) : EACH_WORD(XOR_WORD);
    }
  }
  if (!(op.code & OP_UNSTORED)) *row(op.code >> OP_TARGET_SHIFT) = a;
  return a;
}

static __device__ void add_correct(uint32_t *total, uint4 output, uint4 positive, uint4 negative) {
  uint32_t sum = team_sum(CORRECT_WORD(x) + CORRECT_WORD(y) + CORRECT_WORD(z) + CORRECT_WORD(w));
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

static __device__ uint4 *data_part(const ScoreLaunch &job, uint32_t row, uint32_t tile) {
  return (uint4 *)job.bits + ((size_t)row * job.tiles + tile) * WARP + threadIdx.x;
}

// Shared memory, in tiles: the features; then for each warp, 32 staged ops and its slots.
extern __shared__ uint4 tiles[];

// The warp fetches 32 ops at once and turns their rows into byte offsets, which keeps both the
// wait for global memory and that arithmetic out of the inner loop.
static __device__ uint4 run_in_shared(const ScoreLaunch &job, uint32_t chip) {
  uint32_t own_tiles = threadIdx.y * (job.slot_count + 1);
  uint4 *staged = tiles + (job.features + own_tiles) * WARP;
  auto offset = [&](uint32_t row) {
    return (row < job.features ? row : row + own_tiles + 1) * TILE_BYTES;
  };
  auto row = [](uint32_t bytes) { return (uint4 *)((char *)(tiles + threadIdx.x) + bytes); };
  uint4 result = {};
  for (uint32_t next = job.starts[chip], end = job.starts[chip + 1]; next < end; next += WARP) {
    uint32_t count = min(end - next, WARP);
    __syncwarp();
    if (threadIdx.x < count) {
      uint4 op = ((const uint4 *)job.ops)[next + threadIdx.x];
      uint32_t code = (op.w & 0xff) | offset(op.w >> OP_TARGET_SHIFT) << OP_TARGET_SHIFT;
      staged[threadIdx.x] = make_uint4(offset(op.x), offset(op.y), offset(op.z), code);
    }
    __syncwarp();
    uint4 upcoming = staged[0];
#pragma unroll 2
    for (uint32_t i = 1; i <= count; i++) {
      uint4 op = upcoming;
      upcoming = staged[i];  // the last one reads a slot, and is not used
      result = execute(Op{op.x, op.y, op.z, op.w}, result, row);
    }
  }
  return result;
}

// The (tile, chip) pairs are shared evenly between the blocks, in order of tile, so a block loads
// few tiles and all its warps use each.
extern "C" __global__ void __launch_bounds__(MAX_SCORE_WARPS *WARP)
    score_in_shared(const __grid_constant__ ScoreLaunch job) {
  uint64_t pairs = (uint64_t)job.tiles * job.chips, end = pairs * (blockIdx.x + 1) / gridDim.x;
  for (uint64_t pair = pairs * blockIdx.x / gridDim.x; pair < end;) {
    uint32_t tile = pair / job.chips, first = pair % job.chips;
    uint32_t count = min((uint64_t)(job.chips - first), end - pair);
    __syncthreads();
    for (uint32_t f = threadIdx.y; f < job.features; f += blockDim.y) {
      tiles[f * WARP + threadIdx.x] = *data_part(job, f, tile);
    }
    uint4 positive = *data_part(job, job.features, tile);
    uint4 negative = *data_part(job, job.features + 1, tile);
    __syncthreads();
    for (uint32_t chip = first + threadIdx.y; chip < first + count; chip += blockDim.y) {
      add_correct(&job.correct[chip], run_in_shared(job, chip), positive, negative);
    }
    pair += count;
  }
}

// For chips whose features and slots are too many for shared memory.
extern "C" __global__ void score_in_global(const __grid_constant__ ScoreLaunch job) {
  size_t warp = blockIdx.x * blockDim.y + threadIdx.y;
  uint4 *slots = (uint4 *)job.slots + warp * job.slot_count * WARP + threadIdx.x;
  for (uint64_t pair = warp; pair < (uint64_t)job.tiles * job.chips;
       pair += gridDim.x * blockDim.y) {
    uint32_t tile = pair / job.chips, chip = pair % job.chips;
    auto row = [&](uint32_t index) {
      return index < job.features ? data_part(job, index, tile)
                                  : slots + (index - job.features) * WARP;
    };
    uint4 result = {};
    for (uint32_t i = job.starts[chip], end = job.starts[chip + 1]; i < end; i++) {
      result = execute(job.ops[i], result, row);
    }
    add_correct(&job.correct[chip], result, *data_part(job, job.features, tile),
                *data_part(job, job.features + 1, tile));
  }
}

// Moves the counts to the host. This is queued while the scoring runs, where a memset before it and
// a copy after it would each add their latency.
extern "C" __global__ void hand_over(const __grid_constant__ ScoreLaunch job) {
  uint32_t chip = (blockIdx.x * blockDim.y + threadIdx.y) * WARP + threadIdx.x;
  if (chip >= job.chips) return;
  job.handed[chip] = job.correct[chip];
  job.correct[chip] = 0;
}
