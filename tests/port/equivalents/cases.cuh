// Runs each CASE of compute() on the same operands, and prints a checksum for each. With an
// argument, it prints every result. NAME.txt beside a program is what an NVIDIA H200 printed.
#include <cstdint>
#include <cstdio>
#include <cstring>

typedef unsigned long long u64;
enum { COUNT = 768, MOST_CASES = 320 };

struct Results {
  u64 values[MOST_CASES][COUNT];
  char names[MOST_CASES][96];
};

template <class To, class From>
__host__ __device__ To as(From from) {
  To to{};
  memcpy((void *)&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

// Which NaN comes out is not compared.
__device__ inline u64 result(float x) { return x != x ? 1 : as<unsigned>(x); }
__device__ inline u64 result(double x) { return x != x ? 1 : as<u64>(x); }
template <class T>
__device__ u64 result(T x) { return as<u64>(x); }

__device__ __noinline__ void record(Results *out, int number, const char *name, u64 value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out->values[number][i] = value;
  for (int at = 0; i == 0 && name[at] && at < 95; at++) out->names[number][at] = name[at];
}
#define CASE(name, ...) record(out, number++, name, result(__VA_ARGS__));

__global__ void compute(Results *out, const u64 *operands);

inline int run_cases(int argc) {
  static const unsigned edges[] = {
      0,          1,          31,         32,         33,         64,         0x7f,       0x80,
      0xffffffff, 0x80000000, 0x7fffffff, 0x7f80ff01, 0x80007fff, 0x7f800000, 0xff800000, 0x3f800000,
      0x3fc00000, 0xc0200000, 0x7f7fffff, 0x3f808000, 0x3f818000, 0x4f000000};
  const unsigned kinds = sizeof edges / sizeof *edges;
  u64 *operands, state = 1;
  Results *results;
  cudaMallocManaged(&operands, 3 * COUNT * sizeof(u64));
  cudaMallocManaged(&results, sizeof *results);
  memset(results, 0, sizeof *results);
  for (unsigned i = 0; i < 3 * COUNT; i++) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    unsigned row = i / 3, edge = edges[(i % 3 == 0 ? row : i % 3 == 1 ? row / kinds : state >> 40) % kinds];
    u64 high = row % 3 ? edge : row % 2 ? 0 : state >> 32;
    operands[i] = row < kinds * kinds ? high << 32 | edge : state ^ state >> 29;
    if (row >= kinds * kinds && row % 2) operands[i] = (operands[i] & ~0x7c000000ull) | 0x40000000;
  }
  compute<<<COUNT / 128, 128>>>(results, operands);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  for (int number = 0; number < MOST_CASES && results->names[number][0]; number++) {
    u64 sum = 0;
    for (int i = 0; i < COUNT; i++) {
      const u64 *in = operands + 3 * i, value = results->values[number][i];
      sum = (sum ^ sum >> 31) * 1000003 + value;
      if (argc > 1) printf("%s %llx %llx %llx: %llx\n", results->names[number], in[0], in[1], in[2], value);
    }
    printf("%s %016llx\n", results->names[number], sum);
  }
  return 0;
}

// The operands, in each type.
#define OPERANDS                                                                 \
  const u64 *in = operands + 3 * (blockIdx.x * blockDim.x + threadIdx.x);        \
  const u64 A = in[0], B = in[1], C = in[2];                                     \
  const unsigned a = A, b = B, c = C;                                            \
  const float x = as<float>(a), y = as<float>(b), z = as<float>(c);              \
  const double X = as<double>(A), Y = as<double>(B), Z = as<double>(C);          \
  int number = 0;
