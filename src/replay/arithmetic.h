// The arithmetic of both back ends. It uses only integers and correctly rounded operations, and is
// compiled without fused multiply-adds, so it gives the same bits on every CPU and GPU. It has no
// branches, so that the CPU's loops over it become vector code.
#pragma once

#include <math.h>
#include <string.h>

#include "replay/store.h"

typedef struct {
  uint32_t word[4];
} Random;

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
SHARED Random philox(uint64_t key, uint64_t counter_low, uint64_t counter_high) {
  uint32_t a = counter_low, b = counter_low >> 32, c = counter_high, d = counter_high >> 32;
  uint32_t key_low = key, key_high = key >> 32;
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; round++) {
    uint64_t first = (uint64_t)a * 0xD2511F53u, second = (uint64_t)c * 0xCD9E8D57u;
    a = (uint32_t)(second >> 32) ^ b ^ key_low;
    b = (uint32_t)second;
    c = (uint32_t)(first >> 32) ^ d ^ key_high;
    d = (uint32_t)first;
    key_low += 0x9E3779B9u;
    key_high += 0xBB67AE85u;
  }
  Random random = {{a, b, c, d}};
  return random;
}

// amount * fraction / 2^64, rounded down.
SHARED uint64_t share_of(uint64_t amount, uint64_t fraction) {
#ifdef __CUDACC__
  return __umul64hi(amount, fraction);
#else
  return (uint64_t)(((__uint128_t)amount * fraction) >> 64);
#endif
}

// Where the index-th draw of a batch falls, out of 2^64. Words 2 and 3 are left for hindsight.
SHARED uint64_t draw_fraction(const SampleCall *call, int64_t index, Random random) {
  uint64_t fraction = (uint64_t)random.word[1] << 32 | random.word[0];
  return call->uniform ? fraction : index * call->stratum + share_of(call->stratum, fraction);
}

SHARED uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

SHARED double from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Conversions for whole numbers below 2^52, which AVX2 has no instructions for.
SHARED double from_whole(uint64_t whole) {
  return from_bits(whole | bits_of(0x1p52)) - 0x1p52;
}

SHARED uint64_t to_whole(double value) {
  return bits_of(value + 0x1p52) - bits_of(0x1p52);
}

SHARED double clamp(double value, double low, double high) {
  value = value > low ? value : low;
  return value < high ? value : high;
}

// For x > 0, to about 1e-12: the exponent, plus the atanh series of a mantissa near 1.
SHARED double log_base2(double x) {
  uint64_t exponent = (bits_of(x) + bits_of(1.0) - bits_of(M_SQRT1_2)) >> 52;
  double mantissa = from_bits(bits_of(x) - (exponent << 52) + bits_of(1.0));
  double s = (mantissa - 1) / (mantissa + 1), z = s * s;
  double series = 1.0 / 7 + z * (1.0 / 9 + z * (1.0 / 11 + z * (1.0 / 13)));
  series = 1 + z * (1.0 / 3 + z * (1.0 / 5 + z * series));
  return from_whole(exponent) - 1023 + s * series * (2 / M_LN2);
}

// To about 1e-12: a power of two, times the Taylor series of the rest.
SHARED double exp_base2(double y) {
  y = clamp(y, -1000, 1000);
  uint64_t exponent = to_whole(y + 1023);
  double x = (y - (from_whole(exponent) - 1023)) * M_LN2;
  double series = 1.0 / 5040 + x * (1.0 / 40320 + x * (1.0 / 362880 + x * (1.0 / 3628800)));
  series = 1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720 + x * series));
  series = 1 + x * (1 + x * (0.5 + x * (1.0 / 6 + x * series)));
  return series * from_bits(exponent << 52);
}

// (|error| + eps)^alpha in units. Only a priority of exactly 0 rounds to none.
SHARED uint64_t priority_of(const Scale *scale, float error) {
  double base = fabs((double)error) + scale->eps;
  double units = exp_base2(scale->alpha * log_base2(base) + scale->fraction_bits);
  bool zero = (base == 0) & (scale->alpha != 0);
  return to_whole(zero ? 0 : clamp(units, 1, scale->max_units));
}

// A drawn priority on its way to a weight: the bits of its logarithm, which sort as it does. Never
// 0.
SHARED uint64_t post_of(uint64_t priority) {
  return bits_of(log_base2(from_whole(priority)) + 1);
}

// (size * probability)^-beta, over the same for the lowest priority.
SHARED float weight_of(uint64_t post, uint64_t lowest_post, double beta) {
  return (float)exp_base2(beta * (from_bits(lowest_post) - from_bits(post)));
}
