// Keys made with this are in logs, so it must never change.
#pragma once

#include <stdint.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  __uint128_t product = (__uint128_t)(hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}
