// The CPU back end's state, and the helpers that its operations share.
#ifndef CK_CPU_STATE_H
#define CK_CPU_STATE_H

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/host.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"

typedef struct {
  ck_backend base;
  ck_arena self; // holds this struct
  const ck_kernel *kernel;
  const ck_int8_kernel *int8; // or NULL; read it through ck_cpu_int8()
  bool forces_int8;           // on every shape and all data, because a test has named the kernel
} ck_cpu;

static inline const ck_kernel *ck_cpu_kernel(const ck_backend *backend) {
  return ((const ck_cpu *)backend)->kernel;
}

// The 8-bit kernel for rows of so many columns, or NULL.
static inline const ck_int8_kernel *ck_cpu_int8(const ck_cpu *cpu, int32_t columns) {
  const ck_int8_kernel *int8 = cpu->int8;
  return int8 == NULL || cpu->forces_int8 || columns >= int8->min_columns ? int8
                                                                          : int8->for_fewer_columns;
}

// The number of threads to use on `cells` cells that each cost about `work` simple operations.
static inline int32_t ck_cpu_threads(const ck_backend *backend, int64_t cells, double work) {
  return ck_threads_for(backend->threads, (double)cells * work);
}

// Cuts a span into `count` nearly equal shares, and returns the one numbered `index`.
static inline ck_span ck_cpu_share(ck_span span, int64_t index, int64_t count) {
  const int64_t first = span.count * index / count;
  return (ck_span){span.first + first, span.count * (index + 1) / count - first, span.list};
}

// Writes one result of `paired_distances`.
static inline void ck_record_distance(const ck_paired_args *paired, int64_t slot, double distance) {
  double *out = paired->distances + slot;
  *out = paired->keep_minimum && *out < distance ? *out : distance;
}

#endif
