// A team is the threads that work on one problem of a batch: a thread block on the GPU, and one
// thread on the host. Code that is written with these functions runs on either.
//
// All threads of a team must reach each function here that waits or combines, and all get the same
// result. Such a call also makes the team's earlier writes visible to all its threads.
#ifndef CK_CORE_MATH_TEAM_H
#define CK_CORE_MATH_TEAM_H

#include "core/base/base.h"

#ifdef __CUDA_ARCH__
CK_SHARED int32_t ck_team_rank(void) {
  return (int32_t)threadIdx.x;
}

CK_SHARED int32_t ck_team_size(void) {
  return (int32_t)blockDim.x;
}

CK_SHARED void ck_team_wait(void) {
  __syncthreads();
}

// The sum, or the maximum, of `value` over the threads whose rank is below `end`. With a maximum,
// `end` must be the team's size.
static __device__ __noinline__ int64_t ck_team_fold(int64_t value, bool maximum, int32_t end) {
  __shared__ int64_t warps[32];
  const int32_t lane = ck_team_rank() % 32;
  const int32_t warp = ck_team_rank() / 32;
  const int64_t own = value;
  for (int32_t gap = 1; gap < 32; gap *= 2) {
    const int64_t before = __shfl_up_sync(~0U, value, gap);
    value = lane < gap ? value : maximum ? ck_max(value, before) : value + before;
  }
  __syncthreads();
  if (lane == 31)
    warps[warp] = value;
  __syncthreads();
  int64_t result = maximum ? value : end < ck_team_size() ? value - own : 0;
  for (int32_t i = 0; i < end / 32; i++)
    result = maximum ? ck_max(result, warps[i]) : result + warps[i];
  return result;
}

CK_SHARED bool ck_team_any(bool flag) {
  return __syncthreads_or(flag) != 0;
}

// The lowest rank whose flag is set, or -1.
CK_SHARED int32_t ck_team_first(bool flag) {
  __shared__ uint32_t warps[32];
  const uint32_t own = __ballot_sync(~0U, flag);
  const int32_t lane = ck_team_rank() % 32;
  if (lane == 0)
    warps[ck_team_rank() / 32] = own;
  __syncthreads();
  const uint32_t flags = lane < ck_team_size() / 32 ? warps[lane] : 0;
  const int32_t warp = __ffs((int)__ballot_sync(~0U, flags != 0)) - 1;
  const int32_t first = __ffs((int)__shfl_sync(~0U, flags, warp & 31)) - 1;
  __syncthreads();
  return warp < 0 ? -1 : 32 * warp + first;
}

// Memory that the team reads and writes much sooner than its arrays, or NULL if it has too little.
// On the GPU it is the block's dynamic shared memory.
CK_SHARED double *ck_team_memory(int32_t doubles) {
  extern __shared__ double ck_dynamic_memory[];
  uint32_t bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  return doubles * sizeof(double) <= bytes ? ck_dynamic_memory : NULL;
}

// For values that other threads update at the same time.
CK_SHARED void ck_atomic_add(int64_t *to, int64_t value) {
  atomicAdd((unsigned long long *)to, (unsigned long long)value);
}

CK_SHARED void ck_atomic_max(int64_t *to, int64_t value) {
  atomicMax((long long *)to, (long long)value);
}
#else
CK_SHARED int32_t ck_team_rank(void) {
  return 0;
}

CK_SHARED int32_t ck_team_size(void) {
  return 1;
}

CK_SHARED void ck_team_wait(void) {}

CK_SHARED int64_t ck_team_fold(int64_t value, bool maximum, int32_t end) {
  return maximum || end > 0 ? value : 0;
}

CK_SHARED bool ck_team_any(bool flag) {
  return flag;
}

CK_SHARED int32_t ck_team_first(bool flag) {
  return flag ? 0 : -1;
}

CK_SHARED double *ck_team_memory(int32_t doubles) {
  (void)doubles;
  return NULL;
}

CK_SHARED void ck_atomic_add(int64_t *to, int64_t value) {
  *to += value;
}

CK_SHARED void ck_atomic_max(int64_t *to, int64_t value) {
  *to = ck_max(*to, value);
}
#endif

CK_SHARED int64_t ck_team_sum(int64_t value) {
  return ck_team_fold(value, false, ck_team_size());
}

// The sum over the threads of lower rank.
CK_SHARED int64_t ck_team_sum_before(int64_t value) {
  return ck_team_fold(value, false, ck_team_rank());
}

CK_SHARED int64_t ck_team_max(int64_t value) {
  return ck_team_fold(value, true, ck_team_size());
}

CK_SHARED int64_t ck_team_min(int64_t value) {
  return -ck_team_max(-value);
}

CK_SHARED bool ck_is_first_thread(void) {
  return ck_team_rank() == 0;
}

// Where this thread's run of `count` items starts, or with `offset` 1 where it ends.
CK_SHARED int32_t ck_team_cut(int32_t count, int32_t offset) {
  return (int32_t)((int64_t)count * (ck_team_rank() + offset) / ck_team_size());
}

// Two ways to share out a loop. In the first, neighbouring threads take neighbouring items. In the
// second, each takes a run of consecutive items, and the runs are in the order of the ranks.
// NOLINTBEGIN(bugprone-macro-parentheses): `i` is a name
#define CK_TEAM_FOR(i, count) for (int32_t i = ck_team_rank(); i < (count); i += ck_team_size())
#define CK_TEAM_FOR_RUN(i, count)                                                                  \
  for (int32_t i = ck_team_cut((count), 0), i##_end = ck_team_cut((count), 1); i < i##_end; i++)
// NOLINTEND(bugprone-macro-parentheses)

CK_SHARED void ck_team_copy(double *to, const double *from, int32_t count) {
  CK_TEAM_FOR(i, count) {
    to[i] = from[i];
  }
  ck_team_wait();
}

CK_SHARED void ck_team_fill(int64_t *to, int64_t value, int32_t count) {
  ck_team_wait();
  CK_TEAM_FOR(i, count) {
    to[i] = value;
  }
  ck_team_wait();
}

#endif
