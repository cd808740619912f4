// Replaces a back end's table by one whose operations first ask the failpoint whether to fail. The
// back end's own allocations go through the table too, so they can fail as well.
#include "core/backend/fault_injection.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/failpoint.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/prices.h"
#include "core/math/problem.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "core/math/yinyang.h"

typedef struct {
  ck_ops ops;
  const ck_ops *inner;
  ck_arena self;
} wrapper;

static const wrapper *wrapper_of(const ck_backend *backend) {
  return (const wrapper *)backend->ops;
}

static ck_status check_failpoint(const ck_backend *backend, ck_event event, const char *name) {
  if (!ck_failpoint_fires(event))
    return CK_OK;
  const ck_status status = event == CK_EVENT_ALLOC  ? CK_ERROR_MEMORY
                           : event == CK_EVENT_COPY ? CK_ERROR_COPY
                                                    : CK_ERROR_RUNTIME;
  return ck_set_failed_gpu(backend->error, backend->gpu,
                           ck_fail(backend->error, status, "A failpoint made `%s` fail.", name));
}

// Every operation of the seven tables that returns a status: its table, its name, its event, and
// the types of its parameters after the back end. The macro that is applied depends on their
// number.
#define OPERATIONS(ONE, TWO, THREE, FOUR, FIVE)                                                    \
  TWO(memory, alloc, ALLOC, int64_t, void **)                                                      \
  ONE(memory, free_bytes, LAUNCH, int64_t *)                                                       \
  THREE(memory, upload, COPY, void *, const void *, int64_t)                                       \
  THREE(memory, download, COPY, void *, const void *, int64_t)                                     \
  THREE(memory, fill, LAUNCH, void *, int, int64_t)                                                \
  ONE(array, map, LAUNCH, const ck_map *)                                                          \
  ONE(array, reduce, LAUNCH, const ck_reduction *)                                                 \
  ONE(array, gather_scatter, LAUNCH, const ck_gather_args *)                                       \
  ONE(array, select, LAUNCH, const ck_select_args *)                                               \
  TWO(array, wait_for, LAUNCH, double, bool *)                                                     \
  ONE(array, overflow_flags, LAUNCH, int32_t **)                                                   \
  ONE(array, gemm, LAUNCH, const ck_gemm_args *)                                                   \
  THREE(matrix, load, COPY, const ck_source *, ck_span, ck_matrix)                                 \
  FOUR(matrix, compress, COPY, ck_scope *, const ck_source *, ck_dtype, ck_matrix *)               \
  THREE(matrix, column_ranges, LAUNCH, ck_matrix, ck_span, ck_range *)                             \
  THREE(matrix, rescale, LAUNCH, ck_matrix, ck_span, int32_t)                                      \
  THREE(matrix, normalise, LAUNCH, ck_matrix, ck_span, int32_t *)                                  \
  THREE(matrix, gather, LAUNCH, ck_matrix, ck_span, double *)                                      \
  THREE(matrix, transpose, LAUNCH, ck_matrix, int32_t, double *)                                   \
  FIVE(filter, open_rows, LAUNCH, ck_scope *, ck_matrix, ck_frame, ck_planned_fit,                 \
       ck_prepared_rows **)                                                                        \
  TWO(filter, set_rows, LAUNCH, ck_prepared_rows *, ck_span)                                       \
  FOUR(filter, open_centres, LAUNCH, ck_scope *, const ck_prepared_rows *, int32_t,                \
       ck_prepared_centres **)                                                                     \
  THREE(filter, set_centres, LAUNCH, ck_prepared_centres *, ck_matrix, const int32_t *)            \
  FOUR(kmeans, assign, LAUNCH, const ck_prepared_rows *, const ck_prepared_centres *, ck_span,     \
       int32_t *)                                                                                  \
  FIVE(kmeans, range_search, LAUNCH, const ck_prepared_rows *, const ck_prepared_centres *,        \
       ck_span, const double *, ck_pairs)                                                          \
  TWO(kmeans, yinyang_drift, LAUNCH, const ck_prepared_centres *, ck_yinyang_bounds)               \
  FIVE(kmeans, assign_yinyang, LAUNCH, const ck_prepared_rows *, const ck_prepared_centres *,      \
       ck_span, ck_yinyang_bounds, int32_t *)                                                      \
  TWO(kmeans, paired_distances, LAUNCH, ck_paired_args, ck_span)                                   \
  THREE(kmeans, accumulate, LAUNCH, ck_update_args, ck_span, ck_cluster_sums)                      \
  FOUR(kmeans, priced_search, LAUNCH, const ck_prepared_rows *, const ck_prepared_centres *,       \
       ck_span, ck_priced_args)                                                                    \
  ONE(kmeans, total_distances, LAUNCH, ck_totals_args)                                             \
  ONE(kmeans, farthest, LAUNCH, ck_farthest_args)                                                  \
  FOUR(kmeans, merge, LAUNCH, const int64_t *, int64_t, int64_t, int64_t *)                        \
  TWO(kmeans, means, LAUNCH, ck_cluster_sums, double *)                                            \
  THREE(kmeans, guarded_means, LAUNCH, ck_cluster_sums, int64_t, double *)                         \
  THREE(kmeans, read_snapshot, COPY, int64_t *, int64_t, bool *)                                   \
  FIVE(kmeans, sample, LAUNCH, ck_sampler, ck_random, int64_t, int32_t *, double *)                \
  THREE(batch, prepare_sets, LAUNCH, const ck_row_set *, const ck_row_set *, int32_t)              \
  THREE(batch, run_problems, LAUNCH, const ck_problem *, ck_problem *, int32_t)                    \
  THREE(search, open_samples, LAUNCH, ck_scope *, ck_samples_args, ck_prepared_centres **)         \
  FIVE(search, knn, LAUNCH, const ck_prepared_rows *, const ck_prepared_centres *, ck_span,        \
       ck_knn_args, int64_t *)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists
#define DEFINE(table, name, event, arguments, ...)                                                 \
  static ck_status wrapped_##name(ck_backend *backend, __VA_ARGS__) {                              \
    CK_TRY(check_failpoint(backend, CK_EVENT_##event, #name));                                     \
    return wrapper_of(backend)->inner->table.name arguments;                                       \
  }
#define DEFINE_1(table, name, event, A) DEFINE(table, name, event, (backend, a), A a)
#define DEFINE_2(table, name, event, A, B) DEFINE(table, name, event, (backend, a, b), A a, B b)
#define DEFINE_3(table, name, event, A, B, C)                                                      \
  DEFINE(table, name, event, (backend, a, b, c), A a, B b, C c)
#define DEFINE_4(table, name, event, A, B, C, D)                                                   \
  DEFINE(table, name, event, (backend, a, b, c, d), A a, B b, C c, D d)
#define DEFINE_5(table, name, event, A, B, C, D, E)                                                \
  DEFINE(table, name, event, (backend, a, b, c, d, e), A a, B b, C c, D d, E e)
#define REPLACE(table, name, ...)                                                                  \
  made->ops.table.name = made->ops.table.name == NULL ? NULL : wrapped_##name;
// NOLINTEND(bugprone-macro-parentheses)

OPERATIONS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_4, DEFINE_5)

static ck_status wrapped_synchronize(ck_backend *backend) {
  CK_TRY(check_failpoint(backend, CK_EVENT_LAUNCH, "synchronize"));
  return wrapper_of(backend)->inner->synchronize(backend);
}

static void wrapped_close(ck_backend *backend) {
  ck_arena self = wrapper_of(backend)->self;
  wrapper_of(backend)->inner->close(backend);
  ck_arena_release(&self);
}

ck_status ck_inject_faults(ck_backend **backend) {
  if (!ck_failpoint_watches(CK_EVENT_ALLOC | CK_EVENT_COPY | CK_EVENT_LAUNCH))
    return CK_OK;
  ck_arena self = {0};
  wrapper *made = ck_arena_alloc(&self, 1, sizeof *made);
  if (made == NULL) {
    const ck_status status = ck_arena_check(&self, (*backend)->error);
    ck_backend_close(*backend);
    *backend = NULL;
    return status;
  }
  *made = (wrapper){*(*backend)->ops, (*backend)->ops, self};
  made->ops.close = wrapped_close;
  made->ops.synchronize = wrapped_synchronize;
  OPERATIONS(REPLACE, REPLACE, REPLACE, REPLACE, REPLACE)
  (*backend)->ops = &made->ops;
  return CK_OK;
}
