// Random numbers from a counter (SplitMix64), so that any thread can compute any draw directly.
#ifndef CK_CORE_MATH_RNG_H
#define CK_CORE_MATH_RNG_H

#include "core/base/base.h"
#include "core/math/float_bits.h"

typedef struct {
  uint64_t counter;
} ck_random;

// The finaliser of SplitMix64 (Steele, Lea and Flood, with Stafford's constants).
CK_SHARED uint64_t ck_mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

CK_SHARED ck_random ck_random_stream(uint64_t seed, int32_t stream) {
  const ck_random random = {ck_mix(ck_mix(seed) + (uint64_t)stream)};
  return random;
}

CK_SHARED uint64_t ck_random_bits(ck_random *random) {
  random->counter += 0x9e3779b97f4a7c15U;
  return ck_mix(random->counter);
}

// In [0, 1).
CK_SHARED double ck_random_uniform(ck_random *random) {
  return (double)(ck_random_bits(random) >> 11) * 0x1p-53;
}

// From 0 to before `count`.
CK_SHARED int32_t ck_random_below(ck_random *random, int32_t count) {
  return (int32_t)ck_mulhi(ck_random_bits(random), (uint64_t)count);
}

// What ck_random_bits() would return after `index` earlier calls on `random`.
CK_SHARED uint64_t ck_random_at(ck_random random, int64_t index) {
  random.counter += (uint64_t)index * 0x9e3779b97f4a7c15U;
  return ck_random_bits(&random);
}

#endif
