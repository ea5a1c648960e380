#include "replay/cpu_loops.h"

#ifdef __AVX2__
#include <immintrin.h>

static inline __m256i running_sums(const uint64_t *four) {
  __m256i sums = _mm256_load_si256((const __m256i *)four);
  sums = _mm256_add_epi64(sums, _mm256_slli_si256(sums, 8));
  __m256i carry = _mm256_permute4x64_epi64(sums, 0x55);
  return _mm256_add_epi64(sums, _mm256_blend_epi32(_mm256_setzero_si256(), carry, 0xF0));
}

static inline int lanes_above(__m256i sums, __m256i target) {
  return _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(sums, target)));
}

// The child that holds the target, which is made relative to that child.
static inline int choose_child(const uint64_t *children, uint64_t *target) {
  __m256i low = running_sums(children);
  __m256i high = _mm256_add_epi64(running_sums(children + 4), _mm256_permute4x64_epi64(low, 0xFF));
  __m256i wanted = _mm256_set1_epi64x((int64_t)*target);
  int child = __builtin_ctz(lanes_above(low, wanted) | lanes_above(high, wanted) << 4);
  _Alignas(32) uint64_t through[CPU_FANOUT];
  _mm256_store_si256((__m256i *)through, low);
  _mm256_store_si256((__m256i *)through + 1, high);
  *target -= through[child] - children[child];
  return child;
}
#else
static inline int choose_child(const uint64_t *children, uint64_t *target) {
  uint64_t through = 0, before = 0;
  int child = 0;
  for (int i = 0; i < CPU_FANOUT - 1; i++) {
    through += children[i];
    bool passed = through <= *target;
    child += passed;
    before += children[i] & -(uint64_t)passed;
  }
  *target -= before;
  return child;
}
#endif

// Level by level, so that the cache misses of all the draws overlap.
static void descend(const Tree *tree, int64_t count, uint64_t *targets, int64_t *slots) {
  memset(slots, 0, count * sizeof *slots);
  for (int level = tree->level_count - 1; level >= 0; level--) {
    const uint64_t *nodes = tree->levels[level], *below = level ? tree->levels[level - 1] : NULL;
    for (int64_t i = 0; i < count; i++) {
      int64_t first = slots[i] * CPU_FANOUT;
      slots[i] = first + choose_child(nodes + first, &targets[i]);
      if (below) __builtin_prefetch(below + slots[i] * CPU_FANOUT);
    }
  }
}

static void randoms(const State *state, int64_t first, int64_t count, Random *out) {
  uint64_t seed = state->seed, samples = state->samples;
  for (int32_t i = 0; i < (int32_t)count; i++) {
    Random random = philox(seed, (uint32_t)(first + i), samples);
    for (int word = 0; word < 4; word++) out[i].word[word] = random.word[word];
  }
}

static void priorities(Scale scale, const float *errors, int64_t count, uint64_t *out) {
  for (int64_t i = 0; i < count; i++) out[i] = priority_of(&scale, errors[i]);
}

static void posts(uint64_t *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] = post_of(values[i]);
}

static void weights(const uint64_t *drawn, int64_t count, uint64_t least, double beta, float *out) {
  for (int64_t i = 0; i < count; i++) out[i] = weight_of(drawn[i], least, beta);
}

static uint64_t lowest(const uint64_t *values, int64_t count) {
  uint64_t least = NO_PRIORITY - 1;  // less 1 throughout, which turns 0 into the largest
  for (int64_t i = 0; i < count; i++) least = values[i] - 1 < least ? values[i] - 1 : least;
  return least + 1;
}

const CpuLoops LOOPS = {randoms, descend, priorities, posts, weights, lowest};
